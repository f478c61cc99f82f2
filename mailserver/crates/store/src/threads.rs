//! Threads, by the rule of RFC 8621, 3: two messages belong together if they have a Message-ID in
//! common and the same base subject. A message's thread never changes.
//!
//! The keys are one sorted space, cut into ranges with an object each:
//!
//! - `i:<subject hash><id hash>` gives the thread, for as long as a message mentions that id. The subject comes first, so that the keys of one
//!   message are neighbours and one read finds them, however many objects there are.
//! - `t:<thread><message>` marks a member.

use message::Description;
use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::error::Attempt;
use crate::journal::{Change, Event, Reader, Transaction};
use crate::layout::{self, Key};
use crate::{MessageNumber, ThreadId};

#[derive(Clone, prost::Message)]
pub(crate) struct ThreadObjects {
    /// In the order of their keys.
    #[prost(message, repeated, tag = "1")]
    parts: Vec<Part>,
}

/// Owns the keys above `after`, up to and including the next part's.
#[derive(Clone, prost::Message)]
struct Part {
    #[prost(uint32, tag = "1")]
    object: u32,
    #[prost(string, tag = "2")]
    after: String,
    #[prost(uint64, tag = "3")]
    keys: u64,
    /// It is still taking keys from the next part.
    #[prost(bool, tag = "4")]
    filling: bool,
}

#[derive(Clone, prost::Message)]
pub(crate) struct ThreadKey {
    #[prost(message, required, tag = "1")]
    thread: ThreadId,
    #[prost(uint64, tag = "2")]
    mentions: u64,
}

impl ThreadObjects {
    pub fn first() -> Self {
        Self { parts: vec![Part::default()] }
    }

    pub fn key(&self, name: &str) -> Key {
        let object = self.parts.get(self.owner(name)).map_or(0, |part| part.object);
        Key { object: layout::thread_object(object), name: name.to_owned() }
    }

    pub fn objects(&self) -> impl Iterator<Item = String> {
        self.parts.iter().map(|part| layout::thread_object(part.object))
    }

    pub fn needs_split(&self, max_keys: u64) -> bool {
        self.parts.iter().any(|part| part.filling || part.keys > max_keys)
    }

    fn owner(&self, name: &str) -> usize {
        self.parts.partition_point(|part| part.after.as_str() < name).saturating_sub(1)
    }
}

/// The names of the keys under which a message looks for its thread.
pub(crate) fn lookup_names(description: &Description) -> Vec<String> {
    let hash = |text: &str, digits: usize| blake3::hash(text.as_bytes()).to_hex()[..digits].to_owned();
    let keys = description.thread_keys();
    let subject = hash(&keys.base_subject, 12);
    keys.message_ids.iter().map(|id| format!("i:{subject}{}", hash(id, 20))).collect()
}

fn member_prefix(thread: ThreadId) -> String {
    format!("t:{:020}", thread.0)
}

fn member_name(thread: ThreadId, message: MessageNumber) -> String {
    format!("{}{:020}", member_prefix(thread), message.0)
}

pub(crate) async fn prefetch(txn: &mut Transaction, names: &[String]) -> Attempt<()> {
    let keys: Vec<Key> = names.iter().map(|name| txn.head.threads.key(name)).collect();
    Ok(txn.reader.prefetch(&keys).await?)
}

/// Finds or starts the thread of a new message, and lets later ones find it.
pub(crate) async fn join(txn: &mut Transaction, message: MessageNumber, names: &[String]) -> Attempt<ThreadId> {
    prefetch(txn, names).await?;
    let mut known = Vec::new();
    for name in names {
        known.push(txn.get::<ThreadKey>(txn.head.threads.key(name)).await?);
    }
    let thread = known.iter().flatten().next().map_or(ThreadId(message.0), |key| key.thread);
    for (name, known) in names.iter().zip(known) {
        let key = known.unwrap_or_else(|| {
            count_key(txn, name, 1);
            ThreadKey { thread, mentions: 0 }
        });
        txn.put(txn.head.threads.key(name), &ThreadKey { mentions: key.mentions + 1, ..key });
    }
    let member = member_name(thread, message);
    txn.put(txn.head.threads.key(&member), &message);
    count_key(txn, &member, 1);
    Ok(thread)
}

/// For a message that is no longer stored.
pub(crate) async fn leave(
    txn: &mut Transaction,
    message: MessageNumber,
    thread: ThreadId,
    names: &[String],
) -> Attempt<()> {
    let mut unused = vec![member_name(thread, message)];
    for name in names {
        let key = txn.head.threads.key(name);
        match txn.get::<ThreadKey>(key.clone()).await? {
            Some(known) if known.mentions > 1 => txn.put(key, &ThreadKey { mentions: known.mentions - 1, ..known }),
            Some(_) => unused.push(name.clone()),
            None => {}
        }
    }
    for name in unused {
        txn.remove(txn.head.threads.key(&name));
        count_key(txn, &name, -1);
    }
    Ok(())
}

fn count_key(txn: &mut Transaction, name: &str, change: i64) {
    let owner = txn.head.threads.owner(name);
    if let Some(part) = txn.head.threads.parts.get_mut(owner) {
        part.keys = part.keys.saturating_add_signed(change);
    }
}

/// The messages of a thread, oldest first.
pub(crate) async fn members(reader: &Reader, thread: ThreadId) -> Attempt<Vec<MessageNumber>> {
    let (objects, prefix) = (&reader.snapshot.head.threads, member_prefix(thread));
    let mut members = Vec::new();
    for part in objects.parts.get(objects.owner(&prefix)..=objects.owner(&format!("{prefix}~"))).unwrap_or_default() {
        let mut next = Some(part.after.clone().max(prefix.clone()));
        while let Some(after) = next {
            let range = KeyRange { prefix: prefix.clone(), after, max: MAX_RANGE_KEYS };
            let (values, more) = reader.scan(&layout::thread_object(part.object), range).await?;
            for value in values.values() {
                members.push(crate::format::decode(value)?);
            }
            next = more;
        }
    }
    Ok(members)
}

/// One bounded step of a split: moves the lowest keys of a full object into the new one before it,
/// and the boundary with them. Every commit on the way leaves the ranges right.
pub(crate) struct SplitStep;

impl Change for SplitStep {
    type Outcome = ();
    const EVENT: Event = Event::Housekeeping;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let max_keys = txn.settings().bounds.thread_object_keys;
        let mut parts = txn.head.threads.parts.clone();
        let due =
            parts.iter().position(|part| part.filling).or_else(|| parts.iter().position(|part| part.keys > max_keys));
        let Some(at) = due else { return Ok(()) };
        if !parts[at].filling {
            let object = parts.iter().map(|part| part.object).max().unwrap_or(0) + 1;
            parts.insert(at, Part { object, after: parts[at].after.clone(), keys: 0, filling: true });
        }
        let Ok([new, full]) = parts.get_disjoint_mut([at, at + 1]) else { return Ok(()) };
        let (from, to) = (layout::thread_object(full.object), layout::thread_object(new.object));

        let wanted = (full.keys.saturating_sub(new.keys) / 2).clamp(1, MAX_RANGE_KEYS as u64) as usize;
        let mut values = std::collections::BTreeMap::new();
        let mut next = Some(full.after.clone());
        while let Some(after) = next {
            (values, next) = txn.reader.scan(&from, KeyRange { prefix: String::new(), after, max: wanted }).await?;
            next = next.filter(|_| values.is_empty());
        }
        let moved = values.len().min(wanted);
        for (name, value) in values.into_iter().take(wanted) {
            txn.remove(Key { object: from.clone(), name: name.clone() });
            txn.put_encoded(Key { object: to.clone(), name: name.clone() }, value);
            (new.keys, full.keys) = (new.keys + 1, full.keys.saturating_sub(1));
            full.after = name;
        }
        // A part that is empty whatever its count says must not be split for ever.
        if moved == 0 {
            full.keys = 0;
        }
        new.filling = new.keys + 1 < full.keys;
        if new.after == full.after {
            parts.remove(at);
        }
        txn.head.threads.parts = parts;
        txn.keep_head();
        Ok(())
    }
}
