//! A mailbox that a connection works in.

use std::sync::Arc;

use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::error::Attempt;
use crate::ids::Seq;
use crate::journal::{Held, Reader, Record, Transaction};
use crate::layout::{self, EXPUNGE_PREFIX, REGISTRY};
use crate::mailbox::{ExpungeBatch, MailboxEdit, TreeSource};
use crate::{Account, Entries, Error, Mailbox, MailboxId, MailboxView, ModSeq, Uid, format};

/// Follows its mailbox through renames. Once that is deleted, every call gives `NoSuchMailbox`.
/// The calls that take UIDs take them in any order, and ignore repeats.
#[derive(Clone)]
pub struct OpenMailbox {
    pub(crate) account: Account,
    pub(crate) id: MailboxId,
    entries: Held<Entries>,
}

impl OpenMailbox {
    pub(super) fn new(account: Account, id: MailboxId) -> Self {
        Self { account, id, entries: Held::default() }
    }

    pub fn id(&self) -> MailboxId {
        self.id
    }

    /// The mailbox as it is now. After the first call this is normally one operation.
    pub async fn view(&self) -> Result<MailboxView, Error> {
        self.read(|mut reader| async move { self.view_of(&mut reader).await }).await
    }

    /// As new as the last [`Account::mailboxes`], or newer. It costs no operation if the entries are cached.
    pub async fn view_as_listed(&self) -> Result<MailboxView, Error> {
        let read = |reader: Reader| async move { self.with_entries(self.listed_header(&reader).await?, &reader).await };
        self.account.read_as_known(read).await
    }

    /// The UIDs removed after a MODSEQ, up to the last view at least, ascending. `None` if the mailbox does
    /// not remember that far back (RFC 7162, 3.2.6).
    pub async fn expunged_since(&self, since: ModSeq) -> Result<Option<Vec<Uid>>, Error> {
        let uids_in = |batches: Vec<ExpungeBatch>| {
            let later = batches.into_iter().filter(|batch| batch.modseq > since);
            ascending(&later.flat_map(|batch| batch.uids).map(Uid).collect::<Vec<_>>())
        };
        let read = |reader: Reader| async move {
            let slots = layout::expunge_slots(self.account.bounds());
            let header = self.listed_header(&reader).await?;
            if since.0 < header.expunges_known_from {
                return Ok(None);
            }
            let after = Seq(since.0.saturating_sub(reader.snapshot.head.modseq_offset));
            if let Some(records) = reader.journal.known_records_after(&reader.snapshot, after)
                && let Some(batches) =
                    expunges_among(&records, &header).filter(|batches| (batches.len() as u64) < slots)
            {
                return Ok(Some(uids_in(batches)));
            }
            let has_forgotten = header.expunge_batches > slots;
            let range = KeyRange { prefix: EXPUNGE_PREFIX.into(), after: String::new(), max: MAX_RANGE_KEYS };
            let (values, _) = reader.scan(&layout::shard(self.id, 0), range).await?;
            let batches: Vec<ExpungeBatch> = values.values().map(format::decode).collect::<Result<_, _>>()?;
            if has_forgotten && batches.iter().all(|batch| batch.modseq > since) {
                return Ok(None);
            }
            Ok(Some(uids_in(batches)))
        };
        self.account.read_as_known(read).await
    }

    pub(crate) async fn read<T, F: Future<Output = Attempt<T>>>(&self, work: impl Fn(Reader) -> F) -> Result<T, Error> {
        self.account.read(&[layout::header(self.id)], work).await
    }

    pub(crate) async fn view_of(&self, reader: &mut Reader) -> Attempt<MailboxView> {
        self.with_entries(self.header_of(reader).await?, reader).await
    }

    async fn listed_header(&self, reader: &Reader) -> Attempt<Mailbox> {
        let tree = reader.project(&TreeSource, &Held::default()).await?;
        Ok(tree.get(self.id).filter(|header| header.selectable).cloned().ok_or(Error::NoSuchMailbox)?)
    }

    async fn with_entries(&self, mailbox: Mailbox, reader: &Reader) -> Attempt<MailboxView> {
        let entries = reader.project(&mailbox, &self.entries).await?;
        // An object that has vanished reads as empty, and a client would delete its copies.
        if entries.len() != mailbox.messages as usize {
            let (account, found, counted) = (self.account.name(), entries.len(), mailbox.messages);
            let why = format!("mailbox {} of {account} has {found} entries, but its header counts {counted}", self.id);
            return Err(Error::Damaged(why).into());
        }
        Ok(MailboxView { mailbox, entries })
    }

    pub(super) async fn edit(&self, txn: &mut Transaction) -> Attempt<(MailboxEdit, Entries)> {
        let MailboxView { mailbox, entries } = self.view_of(&mut txn.reader).await?;
        Ok((MailboxEdit::of(txn, mailbox), entries))
    }

    pub(crate) async fn header_of(&self, reader: &mut Reader) -> Attempt<Mailbox> {
        let header = reader.get::<Mailbox>(layout::header(self.id)).await?;
        Ok(header.filter(|header| header.selectable).ok_or(Error::NoSuchMailbox)?)
    }
}

/// What these commits have put into the mailbox's expunge log. `None` if they do not say.
fn expunges_among(records: &[Arc<Record>], mailbox: &Mailbox) -> Option<Vec<ExpungeBatch>> {
    let (key, mut batches, mut count) = (layout::header(mailbox.id), Vec::new(), 0);
    for record in records {
        let put = (!record.abridged).then(|| record.puts_in(REGISTRY).iter().find(|put| put.key == key))?;
        let Some(put) = put else { continue };
        let then: Mailbox = format::decode(put.value.as_ref()?).ok()?;
        // An import or a purge can start the log again.
        let is_same_log = then.uid_validity == mailbox.uid_validity && then.expunge_batches >= count;
        count = is_same_log.then_some(then.expunge_batches)?;
        let removed = record
            .entries
            .iter()
            .filter(|changes| changes.mailbox == mailbox.id)
            .flat_map(|changes| changes.removed.iter());
        let uids = Vec::from_iter(removed.map(|entry| entry.uid().0));
        batches.extend((!uids.is_empty()).then_some(ExpungeBatch { modseq: then.highest_modseq, uids }));
    }
    Some(batches)
}

pub(super) fn ascending(uids: &[Uid]) -> Vec<Uid> {
    let mut uids = uids.to_vec();
    uids.sort_unstable();
    uids.dedup();
    uids
}
