//! All that one viewer sees of an account, ordered by date and by thread, and counted. It is read
//! once from the entries, kept in the shared cache, and brought up to date from the records.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::cache::Slot;
use crate::context::off_thread;
use crate::email::sorted::Sorted;
use crate::email::{Email, Scope, Topic, Viewer, is_shown};
use crate::ids::Seq;
use crate::journal::{Held, Journal, Reader, Record, Source};
use crate::layout::{self, REGISTRY};
use crate::{Account, Entries, Entry, Error, MailboxId, MessageNumber, ThreadId};

/// Fewer are not worth a thread, whose timing would also keep a simulation from repeating.
const LARGE_ENTRIES: usize = 1000;
const MAILBOXES_AT_ONCE: usize = 8;
/// No mailbox has this id.
const ALL: MailboxId = MailboxId(0);
const ALL_NUMBERS: [MessageNumber; 2] = [MessageNumber(0), MessageNumber(u64::MAX)];
/// Of the maps below, for a message and for each of its entries.
const BYTES_PER_EMAIL: u64 = 160;
const BYTES_PER_ENTRY: u64 = 120;

/// As in RFC 8621, 2. A thread is unread in a mailbox if one of its messages there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub emails: u32,
    pub unread_emails: u32,
    pub threads: u32,
    pub unread_threads: u32,
    entries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub number: MessageNumber,
    pub thread: ThreadId,
}

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Catalog {
    emails: Sorted<MessageNumber, Email>,
    by_thread: Sorted<(ThreadId, i64, MessageNumber), ()>,
    by_date: Sorted<(MailboxId, i64, MessageNumber), ThreadId>,
    /// A thread's messages in a mailbox, and those of them that are unread.
    tallies: Sorted<(MailboxId, ThreadId), (u32, u32)>,
    counts: Sorted<MailboxId, Counts>,
}

impl Catalog {
    pub fn get(&self, number: MessageNumber) -> Option<&Email> {
        self.emails.get(number)
    }

    /// Of a mailbox or of them all, by the time of arrival and then by number.
    pub fn by_date(&self, mailbox: Option<MailboxId>) -> impl DoubleEndedIterator<Item = Listed> {
        let (mailbox, [low, high]) = (mailbox.unwrap_or(ALL), ALL_NUMBERS);
        let within = self.by_date.range((mailbox, i64::MIN, low)..=(mailbox, i64::MAX, high));
        within.map(|&((.., number), thread)| Listed { number, thread })
    }

    /// In the same order.
    pub fn thread(&self, thread: ThreadId) -> impl Iterator<Item = MessageNumber> {
        let [low, high] = ALL_NUMBERS;
        self.by_thread.range((thread, i64::MIN, low)..=(thread, i64::MAX, high)).map(|((.., number), ())| *number)
    }

    /// Of a mailbox or of them all.
    pub fn counts(&self, mailbox: Option<MailboxId>) -> Counts {
        self.counts.get(mailbox.unwrap_or(ALL)).copied().unwrap_or_default()
    }

    /// Unless it `exists`, only its message and UID count.
    fn set_entry(&mut self, mailbox: MailboxId, entry: &Entry, exists: bool) {
        let before = self.get(entry.message()).cloned();
        let mut after = before.clone().unwrap_or_else(|| Email::of(entry));
        after.set_place(mailbox, entry.uid(), (exists && is_shown(entry)).then_some(entry.flags()));
        self.replace(before, after);
    }

    fn drop_mailbox(&mut self, mailbox: MailboxId) {
        for Listed { number, .. } in self.clone().by_date(Some(mailbox)) {
            let Some(before) = self.get(number).cloned() else { continue };
            let mut after = before.clone();
            after.places.retain(|place| place.mailbox != mailbox);
            self.replace(Some(before), after);
        }
    }

    fn replace(&mut self, before: Option<Email>, after: Email) {
        before.iter().for_each(|before| self.index(before, false));
        let (number, after) = (after.number, Some(after).filter(|after| !after.places.is_empty()));
        after.iter().for_each(|after| self.index(after, true));
        self.emails.set(number, after);
    }

    fn index(&mut self, email: &Email, is_in: bool) {
        let (Email { number, thread, received, .. }, is_unread) = (email, email.is_unread());
        let step = |count: &mut u32, by: usize| {
            *count = if is_in { count.saturating_add(by as u32) } else { count.saturating_sub(by as u32) };
        };
        self.by_thread.set((*thread, *received, *number), is_in.then_some(()));
        for copies in email.places.chunk_by(|a, b| a.mailbox == b.mailbox).map(Some).chain([None]) {
            let (mailbox, entries) =
                copies.map_or((ALL, email.places.len()), |copies| (copies[0].mailbox, copies.len()));
            self.by_date.set((mailbox, *received, *number), is_in.then_some(*thread));
            let before = self.tallies.get((mailbox, *thread)).copied().unwrap_or_default();
            let (mut after, mut counts) = (before, self.counts(Some(mailbox)));
            step(&mut after.0, 1);
            step(&mut after.1, is_unread.into());
            step(&mut counts.entries, entries);
            step(&mut counts.emails, 1);
            step(&mut counts.unread_emails, is_unread.into());
            step(&mut counts.threads, ((before.0 == 0) != (after.0 == 0)).into());
            step(&mut counts.unread_threads, ((before.1 == 0) != (after.1 == 0)).into());
            self.tallies.set((mailbox, *thread), Some(after).filter(|after| after.0 > 0));
            self.counts.set(mailbox, Some(counts).filter(|counts| counts.emails > 0));
        }
    }
}

/// Guests with the same mailboxes share a catalog, which has nothing of any other mailbox in it.
impl Source for Scope {
    type Value = Catalog;

    fn slot(&self) -> Slot {
        Slot::Catalog(self.epoch(Topic::Emails))
    }

    async fn load(&self, journal: &Journal) -> Result<(Catalog, Seq), Error> {
        let reads: Vec<_> = self.readable().map(|mailbox| mailbox.load(journal)).collect();
        let loaded: Vec<(Entries, Seq)> = stream::iter(reads).buffered(MAILBOXES_AT_ONCE).try_collect().await?;
        let newest = loaded.iter().map(|(_, stamp)| *stamp).max().unwrap_or_default();
        let mailboxes: Vec<MailboxId> = self.readable().map(|mailbox| mailbox.id).collect();
        let is_large = loaded.iter().map(|(entries, _)| entries.len()).sum::<usize>() > LARGE_ENTRIES;
        let build = move || {
            let mut catalog = Catalog::default();
            for (mailbox, (entries, _)) in mailboxes.into_iter().zip(loaded) {
                entries.iter().for_each(|entry| catalog.set_entry(mailbox, entry, true));
            }
            catalog
        };
        Ok((if is_large { off_thread(build).await? } else { build() }, newest))
    }

    fn apply(&self, catalog: &mut Catalog, records: &[Arc<Record>]) -> Result<(), Error> {
        let mut deleted = BTreeSet::new();
        for record in records {
            for changes in record.entries.iter().filter(|changes| self.covers(changes.mailbox)) {
                let set = changes.added.iter().chain(changes.changed.iter()).map(|entry| (entry, true));
                for (entry, exists) in set.chain(changes.removed.iter().map(|entry| (entry, false))) {
                    catalog.set_entry(changes.mailbox, entry, exists);
                }
            }
            let removals = record.puts_in(REGISTRY).iter().filter(|put| put.value.is_none());
            deleted.extend(removals.filter_map(|put| layout::parse_header(&put.key.name)));
        }
        // Their entries leave in later commits, but are out of reach already.
        deleted.into_iter().for_each(|mailbox| catalog.drop_mailbox(mailbox));
        Ok(())
    }

    fn bytes(catalog: &Catalog) -> u64 {
        let Counts { emails, entries, .. } = catalog.counts(None);
        u64::from(emails) * BYTES_PER_EMAIL + u64::from(entries) * BYTES_PER_ENTRY
    }
}

impl Account {
    /// One operation when it is cached. Otherwise it reads the entries of every mailbox in the scope.
    pub async fn catalog(&self, viewer: &Viewer) -> Result<(Scope, Catalog), Error> {
        let held = &parking_lot::Mutex::new((None, Held::default()));
        let read = |reader: Reader| async move {
            let scope = Scope::read(&reader, &reader.snapshot.head, viewer).await?;
            let held = {
                // What an earlier attempt has loaded is of use only for the same mailboxes.
                let (mut held, slot) = (held.lock(), Some(scope.slot()));
                if held.0 != slot {
                    *held = (slot, Held::default());
                }
                held.1.clone()
            };
            let catalog = {
                // A client opens with several requests at once, and one load serves them all.
                let _loading = self.journal.cataloguing.lock().await;
                reader.project(&scope, &held).await?
            };
            // An object that has vanished reads as empty, and a client would delete its copies.
            for mailbox in scope.readable() {
                let (found, counted) =
                    (catalog.counts(Some(mailbox.id)).entries, mailbox.messages.saturating_sub(mailbox.deleted));
                if found != counted {
                    let (id, account) = (mailbox.id, self.name());
                    let why =
                        format!("mailbox {id} of {account} shows {found} entries, but its header counts {counted}");
                    return Err(Error::Damaged(why).into());
                }
            }
            Ok((scope, catalog))
        };
        self.read(&[], read).await
    }
}
