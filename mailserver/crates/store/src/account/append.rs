//! Storing new messages: intent, blob, commit.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Slot;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use tokio::time::Instant;

use crate::account::reserve::{Turn, reserve};
use crate::account::{Link, MessageRecord, Pop3Facts};
use crate::blob::{self, BlobRef, Intent, Written};
use crate::error::Attempt;
use crate::fts;
use crate::journal::{Access, Change, Event, Head, Prefetched, Transaction};
use crate::mailbox::MailboxEdit;
use crate::threads::{self, SplitStep};
use crate::{
    Account, Batch, Entry, Error, Flags, Incoming, InternalDate, MailboxId, MessageNumber, Quota, ThreadId, Uid,
    UidValidity, format, layout,
};

const BLOBS_AT_ONCE: usize = 48;
const MAX_BLOB_ATTEMPTS: u32 = 3;
/// Mail does not depend on the store-wide state. It is converted when it is read.
const WAIT_FOR_BODY_KEY: Duration = Duration::from_secs(1);
const NO_MESSAGE: Error = Error::Forbidden("there is no message to store");

#[derive(Clone)]
pub struct NewMessage {
    pub content: Incoming,
    pub flags: Flags,
    /// Now, if not given.
    pub received: Option<InternalDate>,
}

impl From<Incoming> for NewMessage {
    fn from(content: Incoming) -> Self {
        Self { content, flags: Flags::default(), received: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Appended {
    pub uid_validity: UidValidity,
    /// One for each message, in order.
    pub uids: Vec<Uid>,
}

/// One blob for one mailbox or several.
#[derive(Clone)]
pub struct Filing {
    pub content: Incoming,
    /// At least one, each with the flags that its entry gets.
    pub targets: BTreeMap<MailboxId, Flags>,
    /// Now, if not given.
    pub received: Option<InternalDate>,
}

impl Filing {
    fn sizes(&self) -> impl Iterator<Item = u64> {
        self.targets.keys().map(|_| self.content.size())
    }
}

/// What a [`Filing`] has become.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filed {
    pub message: MessageNumber,
    pub thread: ThreadId,
    pub uids: BTreeMap<MailboxId, (UidValidity, Uid)>,
}

/// What else the commit that stores messages checks or changes.
pub(crate) trait Rider: Send + Sync + 'static {
    /// It puts mail into the trash, and so makes room.
    const REMOVES: bool = false;
    const IGNORES_QUOTA: bool = false;

    /// Asked before the blobs are written, to spare them, and again in the commit.
    fn admit(&self, _head: &Head) -> Result<(), Error> {
        Ok(())
    }

    /// Before the messages are added.
    fn decide(&self, _txn: &mut Transaction) -> impl Future<Output = Attempt<()>> + Send {
        async { Ok(()) }
    }

    /// Puts an entry of the message with this index into a mailbox.
    fn place(&self, _index: usize, edit: &mut MailboxEdit, entry: Entry) -> Result<Uid, Error> {
        edit.add(entry)
    }
}

impl Rider for () {}

impl Account {
    /// Stores all the messages or none. They are durable when this returns.
    pub async fn append(&self, mailbox: MailboxId, messages: Vec<NewMessage>) -> Result<Appended, Error> {
        self.append_with((), mailbox, messages).await
    }

    pub(crate) async fn append_with(
        &self,
        rider: impl Rider,
        mailbox: MailboxId,
        messages: Vec<NewMessage>,
    ) -> Result<Appended, Error> {
        let filing =
            |NewMessage { content, flags, received }| Filing { content, targets: [(mailbox, flags)].into(), received };
        let filed = self.file_with(rider, messages.into_iter().map(filing).collect()).await?;
        let (validities, uids): (Vec<_>, _) = filed.into_iter().flat_map(|filed| filed.uids.into_values()).unzip();
        Ok(Appended { uid_validity: *validities.first().ok_or(NO_MESSAGE)?, uids })
    }

    /// Stores all the messages in all their mailboxes, or nothing.
    pub async fn file(&self, messages: Vec<Filing>) -> Result<Vec<Filed>, Error> {
        self.file_with((), messages).await
    }

    /// With no message, only the rider is committed.
    pub(crate) async fn file_with<R: Rider>(&self, rider: R, messages: Vec<Filing>) -> Result<Vec<Filed>, Error> {
        Batch::check_count(messages.len())?;
        if messages.iter().any(|message| message.targets.is_empty()) {
            return Err(Error::NoSuchTarget);
        }
        messages.iter().flat_map(|message| message.targets.values()).try_for_each(Flags::check_size)?;
        let names: Vec<_> =
            messages.iter().map(|message| threads::lookup_names(&message.content.description)).collect();

        let word_lists = self.word_lists(&messages).await;

        // After a time-out the old intent or blob can still land, so each attempt has new GUIDs.
        let (deadline, mut attempts) = (self.journal.context.early_deadline(), 1);
        let (written, prefetched, _turn) = loop {
            if messages.is_empty() {
                break Default::default();
            }
            match self.write_blobs(&rider, &messages, names.concat()).await {
                Err(Error::Unavailable(_)) if attempts < MAX_BLOB_ATTEMPTS && Instant::now() < deadline => {
                    self.journal.context.back_off(attempts).await;
                    attempts += 1;
                }
                result => break result?,
            }
        };

        let stored = messages.into_iter().zip(names.into_iter().zip(word_lists)).zip(&written);
        let stored = stored.map(|((message, (thread_names, words)), written)| Stored {
            words,
            pop3: Pop3Facts::of(&message.content),
            description: format::encode(&*message.content.description),
            blob: written.blob.clone(),
            targets: message.targets,
            received: message.received,
            thread_names,
        });
        let intents = written.iter().map(|written| written.intent.clone()).collect();
        let change = Append { quota: self.quota, messages: stored.collect(), rider, intents, prefetched };
        let committed = if R::REMOVES { self.commit_removal(change).await } else { self.commit(change).await };
        let (filed, split_due) = committed.inspect_err(|_| self.give_up(written))?;
        if let (Some(first), Some(last)) = (filed.first(), filed.last()) {
            self.fold_if_due(first.message.0..=last.message.0);
        }
        if split_due {
            let journal = Arc::clone(&self.journal);
            // If this fails, the next append asks again.
            self.journal
                .context
                .tasks
                .spawn(async move { drop(journal.commit(Access::Housekeeping, SplitStep).await) });
        }
        Ok(filed)
    }

    /// A message without one is scanned, so nothing here is an error.
    async fn word_lists(&self, messages: &[Filing]) -> Vec<Option<Bytes>> {
        let has_no_index = self.journal.cached().is_some_and(|snapshot| snapshot.head.search.current.is_none());
        let (mut lists, mut bytes) = (Vec::new(), 0);
        for message in messages {
            let is_wanted = !has_no_index && bytes < fts::MAX_LIST_BYTES_PER_COMMIT;
            let list = if is_wanted { fts::words_of(&message.content).await.ok() } else { None };
            bytes += list.as_ref().map_or(0, Bytes::len);
            lists.push(list);
            tokio::task::coop::consume_budget().await;
        }
        lists
    }

    async fn write_blobs<R: Rider>(
        &self,
        rider: &R,
        messages: &[Filing],
        thread_names: Vec<String>,
    ) -> Result<(Vec<Written>, Prefetched, Option<Turn>), Error> {
        let journal = &self.journal;
        let (mut intents, deadline) = (Vec::new(), Instant::now() + WAIT_FOR_BODY_KEY);
        for Filing { content, .. } in messages {
            let body = content.body_name(&journal.context, deadline).await.unwrap_or(None);
            intents.push(Intent::for_message(&journal.context, content, body));
        }
        let mailboxes = messages.iter().flat_map(|message| message.targets.keys().copied()).collect();
        let reserved = reserve(journal, mailboxes, intents.clone(), thread_names).await?;

        // The commit decides; this only spares writing a blob that it is sure to refuse.
        let admits = |head: &Head| {
            head.admit(&self.access, journal.context.now())?;
            rider.admit(head)?;
            let sizes = messages.iter().flat_map(Filing::sizes);
            if R::REMOVES || R::IGNORES_QUOTA { Ok(()) } else { head.check_quota(self.quota, sizes) }
        };
        if admits(&reserved.snapshot.head).is_err() {
            let confirmed = journal.refresh(&[]).await.and_then(|reader| admits(&reader.snapshot.head));
            confirmed.inspect_err(|_| blob::withdraw(journal, intents.clone()))?;
        }

        let writes = intents.into_iter().zip(messages);
        let writes: Vec<_> =
            writes.map(|(intent, message)| blob::write_message(journal, intent, &message.content)).collect();
        let writes = stream::iter(writes).buffered(BLOBS_AT_ONCE).collect::<Vec<_>>();
        let (results, prefetched) = futures::join!(writes, reserved.lookup);
        let failure = results.iter().find_map(|result| result.as_ref().err().cloned());
        let written = results.into_iter().flatten().collect();
        match failure {
            None => Ok((written, prefetched, Some(reserved.turn))),
            Some(error) => {
                self.give_up(written);
                Err(error)
            }
        }
    }

    fn give_up(&self, blobs: Vec<Written>) {
        blobs.into_iter().for_each(|written| blob::give_up(&self.journal, written));
    }
}

/// A message whose blob is written.
struct Stored {
    blob: BlobRef,
    description: Bytes,
    words: Option<Bytes>,
    pop3: Option<Pop3Facts>,
    targets: BTreeMap<MailboxId, Flags>,
    received: Option<InternalDate>,
    thread_names: Vec<String>,
}

struct Append<R> {
    quota: Quota,
    messages: Vec<Stored>,
    rider: R,
    intents: Vec<Intent>,
    prefetched: Prefetched,
}

impl<R: Rider> Change for Append<R> {
    /// With whether a thread object is due to be split.
    type Outcome = (Vec<Filed>, bool);
    const EVENT: Event = Event::Append;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Self::Outcome> {
        self.rider.admit(&txn.head)?;
        self.rider.decide(txn).await?;
        let (mut edits, mut filed) = (BTreeMap::new(), Vec::new());
        for (index, message) in self.messages.iter().enumerate() {
            txn.head.last_message += 1;
            let number = MessageNumber(txn.head.last_message);
            let thread = threads::join(txn, number, &message.thread_names).await?;
            let mut uids = BTreeMap::new();
            for (mailbox, flags) in &message.targets {
                let edit = match edits.entry(*mailbox) {
                    Slot::Occupied(open) => open.into_mut(),
                    Slot::Vacant(slot) => slot.insert(MailboxEdit::open(txn, *mailbox, Error::NoSuchTarget).await?),
                };
                let entry = Entry {
                    message: number.0,
                    thread: thread.0,
                    flags: flags.clone(),
                    size: message.blob.size,
                    received: message.received.map_or(txn.now(), |date| date.time.as_second()),
                    received_offset: message.received.map_or(0, |date| date.offset.seconds()),
                    pop3: message.pop3,
                    ..Entry::default()
                };
                let uid = self.rider.place(index, edit, entry)?;
                uids.insert(*mailbox, (edit.header().uid_validity, uid));
            }
            let links = uids.iter().map(|(mailbox, (_, uid))| Link { mailbox: *mailbox, uid: *uid }).collect();
            txn.put(
                layout::message(number),
                &MessageRecord { blob: message.blob.clone(), links, trash: Vec::new(), thread, pop3: message.pop3 },
            );
            txn.put_encoded(layout::description(number), message.description.clone());
            message.words.iter().for_each(|list| fts::record_message(txn, number, list.clone()));
            filed.push(Filed { message: number, thread, uids });
        }
        edits.into_values().for_each(|edit| edit.finish(txn));
        if !R::IGNORES_QUOTA && !filed.is_empty() {
            txn.head.check_quota(self.quota, [])?;
        }
        Ok((filed, txn.head.threads.needs_split(txn.settings().bounds.thread_object_keys)))
    }

    fn intents(&self) -> &[Intent] {
        &self.intents
    }

    fn prefetched(&self) -> Prefetched {
        self.prefetched.clone()
    }
}
