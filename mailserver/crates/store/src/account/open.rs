//! A mailbox that a connection works in.

use std::collections::BTreeSet;

use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::error::Attempt;
use crate::journal::{Held, Reader, Transaction};
use crate::layout::{self, EXPUNGE_PREFIX};
use crate::mailbox::{ExpungeBatch, MailboxEdit};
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

    /// The UIDs removed after a MODSEQ, ascending, or `None` if the mailbox does not remember that
    /// far back (RFC 7162, 3.2.6).
    pub async fn expunged_since(&self, since: ModSeq) -> Result<Option<Vec<Uid>>, Error> {
        let read = |mut reader: Reader| async move {
            let slots = layout::expunge_slots(self.account.bounds());
            let header = self.header_of(&mut reader).await?;
            if since.0 < header.expunges_known_from {
                return Ok(None);
            }
            let has_forgotten = header.expunge_batches > slots;
            let range = KeyRange { prefix: EXPUNGE_PREFIX.into(), after: String::new(), max: MAX_RANGE_KEYS };
            let (values, _) = reader.scan(&layout::shard(self.id, 0), range).await?;
            let batches: Vec<ExpungeBatch> = values.values().map(format::decode).collect::<Result<_, _>>()?;
            if has_forgotten && batches.iter().all(|batch| batch.modseq > since) {
                return Ok(None);
            }
            let later = batches.into_iter().filter(|batch| batch.modseq > since);
            Ok(Some(ascending(&later.flat_map(|batch| batch.uids).map(Uid).collect::<Vec<_>>())))
        };
        self.read(read).await
    }

    pub(crate) async fn read<T, F: Future<Output = Attempt<T>>>(&self, work: impl Fn(Reader) -> F) -> Result<T, Error> {
        self.account.read(&[layout::header(self.id)], work).await
    }

    pub(crate) async fn view_of(&self, reader: &mut Reader) -> Attempt<MailboxView> {
        let mailbox = self.header_of(reader).await?;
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

pub(super) fn ascending(uids: &[Uid]) -> Vec<Uid> {
    uids.iter().copied().collect::<BTreeSet<_>>().into_iter().collect()
}
