//! The one place where entries change, so that the header, the quota and the expunge log follow.

use jiff::Timestamp;

use crate::error::Attempt;
use crate::journal::Transaction;
use crate::mailbox::{EntryChanges, Pack};
use crate::{Entry, Error, Flags, Mailbox, MailboxId, ModSeq, SystemFlag, Uid, layout};

/// The UIDs that one commit removed from a mailbox.
#[derive(Clone, prost::Message)]
pub(crate) struct ExpungeBatch {
    #[prost(message, required, tag = "1")]
    pub modseq: ModSeq,
    #[prost(uint32, repeated, tag = "2")]
    pub uids: Vec<u32>,
}

pub(crate) struct MailboxEdit {
    header: Mailbox,
    bytes_before: u64,
    added: Vec<Entry>,
    changed: Vec<Entry>,
    removed: Vec<Entry>,
    toggled: Vec<u32>,
    modseq: ModSeq,
    now: i64,
}

impl MailboxEdit {
    /// Fails with `missing` unless the mailbox can hold messages.
    pub async fn open(txn: &mut Transaction, id: MailboxId, missing: Error) -> Attempt<Self> {
        let header = txn.get::<Mailbox>(layout::header(id)).await?;
        Ok(Self::of(txn, header.filter(|header| header.selectable).ok_or(missing)?))
    }

    pub fn of(txn: &Transaction, header: Mailbox) -> Self {
        let (added, changed, removed, toggled) = Default::default();
        Self {
            bytes_before: header.bytes,
            header,
            added,
            changed,
            removed,
            toggled,
            modseq: txn.modseq(),
            now: txn.now(),
        }
    }

    pub fn header(&self) -> &Mailbox {
        &self.header
    }

    /// Gives the entry the next UID.
    pub fn add(&mut self, entry: Entry) -> Result<Uid, Error> {
        let uid = self.header.uid_next;
        let next = uid.0.checked_add(1).ok_or_else(|| Error::Limit("the mailbox has used up its UIDs".into()))?;
        self.header.uid_next = Uid(next);
        self.insert(Entry { uid: uid.0, ..entry.with_pop3_order(None) }, None, None);
        Ok(uid)
    }

    /// Under the entry's own UID, which must be free and below the next. By default it is of this commit.
    pub fn insert(&mut self, entry: Entry, modseq: Option<ModSeq>, saved: Option<Timestamp>) {
        let shard = layout::shard_of(entry.uid(), self.header.shard_size);
        if let Err(at) = self.header.shards.binary_search(&shard) {
            self.header.shards.insert(at, shard);
        }
        let (modseq, saved) = (modseq.unwrap_or(self.modseq).0, saved.map_or(self.now, Timestamp::as_second));
        let entry = Entry { modseq, saved, ..entry };
        self.count(&entry, 1);
        self.header.remember_keywords(&entry.flags);
        self.added.push(entry);
    }

    pub fn set_flags(&mut self, entry: &Entry, flags: Flags) -> Entry {
        self.set_flags_at(entry, flags, None)
    }

    pub fn set_flags_at(&mut self, entry: &Entry, flags: Flags, modseq: Option<ModSeq>) -> Entry {
        let changed = Entry { flags, modseq: modseq.unwrap_or(self.modseq).0, ..entry.clone() };
        self.count(entry, -1);
        self.count(&changed, 1);
        if changed.flags.keywords != entry.flags.keywords {
            self.header.remember_keywords(&changed.flags);
        }
        if entry.flags.has(SystemFlag::Deleted) != changed.flags.has(SystemFlag::Deleted) {
            self.toggled.push(entry.uid);
        }
        self.changed.push(changed.clone());
        changed
    }

    /// Writes an entry that was lost, and that the header may still count.
    pub fn reinstate(&mut self, entry: Entry) {
        self.changed.push(Entry { modseq: self.modseq.0, saved: self.now, ..entry });
    }

    pub fn remove(&mut self, entry: &Entry) {
        self.count(entry, -1);
        self.removed.push(entry.clone());
    }

    /// Writes nothing if no entry changed.
    pub fn finish(mut self, txn: &mut Transaction) {
        if self.added.is_empty() && self.changed.is_empty() && self.removed.is_empty() {
            return;
        }
        if !self.removed.is_empty() {
            let uids = self.removed.iter().map(|entry| entry.uid).collect();
            let slot = layout::expunge_slot(self.header.id, self.header.expunge_batches, txn.settings().bounds);
            txn.put(slot, &ExpungeBatch { modseq: self.modseq, uids });
            self.header.expunge_batches += 1;
        }
        let header = self.finish_entries(txn);
        txn.put(layout::header(header.id), &header);
    }

    /// Leaves the header to the caller, for a mailbox that is being deleted.
    pub fn finish_entries(mut self, txn: &mut Transaction) -> Mailbox {
        let used = &mut txn.head.used;
        used.bytes = (used.bytes + self.header.bytes).saturating_sub(self.bytes_before);
        used.messages = (used.messages + self.added.len() as u64).saturating_sub(self.removed.len() as u64);
        self.header.highest_modseq = self.modseq;
        self.toggled.sort_unstable();
        let [added, changed, removed] = [self.added, self.changed, self.removed].map(Pack::from);
        let (mailbox, shard_size, toggled) = (self.header.id, self.header.shard_size, self.toggled);
        txn.change_entries(EntryChanges { mailbox, shard_size, added, changed, removed, toggled });
        self.header
    }

    fn count(&mut self, entry: &Entry, sign: i32) {
        let header = &mut self.header;
        let step = |counts: bool| if counts { sign } else { 0 };
        header.messages = header.messages.saturating_add_signed(sign);
        header.unseen = header.unseen.saturating_add_signed(step(!entry.flags.has(SystemFlag::Seen)));
        header.deleted = header.deleted.saturating_add_signed(step(entry.flags.has(SystemFlag::Deleted)));
        header.bytes = header.bytes.saturating_add_signed(i64::from(sign) * entry.size as i64);
    }
}
