//! What a change reads and writes through while it decides.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use prost::Message;

use crate::error::Attempt;
use crate::ids::{Guid, Seq};
use crate::journal::puts::Put;
use crate::journal::{Event, Head, Reader, Record};
use crate::layout::Key;
use crate::mailbox::EntryChanges;
use crate::{Error, ModSeq, Settings, format};

/// With the journal's cap, this keeps each write of a checkpoint under the limit of one operation.
const MAX_RECORD_BYTES: u64 = 64 << 20;

pub(crate) struct Transaction {
    /// Sees the earlier changes of the same write, but not this one's own.
    pub reader: Reader,
    pub head: Head,
    now: i64,
    puts: BTreeMap<Key, Option<Bytes>>,
    entries: Vec<EntryChanges>,
    head_changed: bool,
    /// Before the current change.
    log_floor: Seq,
    last_mailbox: u64,
}

impl Transaction {
    pub(super) fn new(reader: Reader) -> Self {
        let (head, now) = (reader.snapshot.head.clone(), reader.journal.context.now());
        Self {
            reader,
            log_floor: head.log.floor,
            last_mailbox: head.last_mailbox,
            head,
            now,
            puts: BTreeMap::new(),
            entries: Vec::new(),
            head_changed: false,
        }
    }

    pub fn modseq(&self) -> ModSeq {
        self.head.modseq(self.seq())
    }

    /// Seconds since 1970.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// For what can add many keys without first writing data, which a full cluster would refuse by itself.
    pub fn require_room(&self) -> Result<(), Error> {
        if self.reader.journal.context.is_full.load(Ordering::Relaxed) {
            Err(objects::Error::Full.into())
        } else {
            Ok(())
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.reader.journal.context.settings
    }

    /// Sees this change's own puts too.
    pub async fn get<T: Message + Default>(&mut self, key: Key) -> Attempt<Option<T>> {
        match self.puts.get(&key) {
            Some(value) => Ok(value.as_ref().map(format::decode).transpose()?),
            None => self.reader.get(key).await,
        }
    }

    pub fn put(&mut self, key: Key, value: &impl Message) {
        self.put_encoded(key, format::encode(value));
    }

    pub fn put_encoded(&mut self, key: Key, value: Bytes) {
        self.puts.insert(key, Some(value));
    }

    pub fn remove(&mut self, key: Key) {
        self.puts.insert(key, None);
    }

    pub fn change_entries(&mut self, changes: EntryChanges) {
        self.entries.push(changes);
    }

    /// Makes a commit of a change that touches only the head.
    pub fn keep_head(&mut self) {
        self.head_changed = true;
    }

    /// Takes all earlier records out of the log.
    pub fn forget_log(&mut self) {
        self.head.log.floor = Seq(self.seq().0 - 1);
    }

    /// Ends the current change and makes its record pending, if it has written anything.
    pub(super) fn seal(&mut self, event: Event) -> Result<(), Error> {
        if !std::mem::take(&mut self.head_changed) && self.puts.is_empty() && self.entries.is_empty() {
            return Ok(());
        }
        let mut record = Record {
            seq: self.seq(),
            transaction: Guid::random(&*self.reader.journal.context.random),
            time: self.now,
            event: event.into(),
            puts: std::mem::take(&mut self.puts).into_iter().map(|(key, value)| Put { key, value }).collect(),
            entries: std::mem::take(&mut self.entries),
            trim_after: self.log_floor,
            mailboxes_before: self.last_mailbox,
            ..Record::default()
        };
        let size = record.weight();
        if size > MAX_RECORD_BYTES {
            return Err(Error::Limit("the change is too large to be made at once".into()));
        }
        let (retention, inline) = (self.settings().log_retention, self.settings().bounds.inline_record_bytes);
        self.head.log.add(record.seq, record.for_log(inline).weight(), retention);
        (record.trim_through, self.log_floor) = (self.head.log.floor, self.head.log.floor);
        record.size = size;
        self.last_mailbox = self.head.last_mailbox;
        self.head.turns.note(&record);
        self.reader.pending.push(Arc::new(record));
        Ok(())
    }

    /// Forgets the current change.
    pub(super) fn roll_back(&mut self, head: Head) {
        (self.head, self.head_changed) = (head, false);
        self.puts.clear();
        self.entries.clear();
    }

    /// Of the current change.
    pub fn seq(&self) -> Seq {
        Seq(self.reader.snapshot.seq().0 + self.reader.pending.len() as u64 + 1)
    }
}
