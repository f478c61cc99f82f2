//! Deleting mailboxes. One commit takes the names away and leaves an intent `dm:` for each; bounded
//! commits then move the entries to the trash, and the last of them removes the intent.

use crate::account::folders::{add_even_when_full, parent_of};
use crate::error::Attempt;
use crate::journal::{Change, Event, Held, Transaction};
use crate::layout::{self, DELETED_MAILBOX_PREFIX, REGISTRY};
use crate::mailbox::{MailboxEdit, TreeSource};
use crate::{
    Account, Entries, Entry, Error, Mailbox, MailboxId, MailboxPath, MailboxTree, Uid, annotations, format, tombstones,
    trash,
};

const KEEP_INBOX: Error = Error::Forbidden("the inbox cannot be deleted");

#[derive(Clone, prost::Message)]
pub(crate) struct DeletedMailbox {
    /// Counts the entries that are left.
    #[prost(message, required, tag = "1")]
    pub header: Mailbox,
    #[prost(string, repeated, tag = "2")]
    path: Vec<String>,
}

impl Account {
    /// A mailbox with others below it loses its messages, and its name stays as one that is not
    /// selectable (RFC 3501, 6.3.4).
    pub async fn delete_mailbox(&self, path: &MailboxPath) -> Result<(), Error> {
        self.delete_mailbox_at(path, None).await
    }

    /// The same, but it fails with `Outdated` unless the mailbox has this UIDNEXT, and so has had no mail since.
    pub async fn delete_mailbox_at(&self, path: &MailboxPath, uid_next: Option<Uid>) -> Result<(), Error> {
        let deleted = self.commit_removal(UnlinkOne { path: path.clone(), uid_next, tree: Held::default() }).await?;
        self.finish_deleting(&deleted).await;
        Ok(())
    }

    /// For the user the mailbox is gone, whatever happens here.
    pub(super) async fn finish_deleting(&self, deleted: &Mailbox) {
        self.withdraw_from(deleted.grantees().collect()).await;
        if let Err(error) = self.empty_deleted_mailboxes().await {
            tracing::warn!(account = %self.name(), %error, "a deleted mailbox keeps its intent");
        }
    }

    /// Deletes a mailbox and all below it. One commit takes them all out of reach, so none can get
    /// new mail or children halfway. Returns their headers; none if the mailbox is gone already.
    pub async fn delete_tree(&self, top: MailboxId) -> Result<Vec<Mailbox>, Error> {
        let deleted = self.commit_removal(UnlinkTree { top, tree: Held::default() }).await?;
        self.withdraw_from(deleted.iter().flat_map(Mailbox::grantees).collect()).await;
        self.empty_deleted_mailboxes().await?;
        Ok(deleted)
    }

    /// Also those that a crash cut short. Returns how many there were.
    pub(crate) async fn empty_deleted_mailboxes(&self) -> Result<usize, Error> {
        let (intents, _) = self.journal.read_all(REGISTRY, &[DELETED_MAILBOX_PREFIX]).await?;
        let mut emptied = Vec::new();
        for (_, intent) in &intents {
            let (header, entries) = (format::decode::<DeletedMailbox>(intent)?.header, Held::default());
            while self.commit_removal(EmptyStep { mailbox: header.id, entries: entries.clone() }).await?
                == Emptied::Partly
            {}
            emptied.extend(header.objects());
        }
        tombstones::bury_emptied(self, emptied).await?;
        Ok(intents.len())
    }
}

pub(super) fn unlink(txn: &mut Transaction, tree: &MailboxTree, path: &MailboxPath, header: &Mailbox) {
    txn.head.mailboxes = txn.head.mailboxes.saturating_sub(1);
    txn.head.retire(header);
    txn.remove(layout::name(parent_of(tree, path), path.leaf()));
    txn.remove(layout::header(header.id));
    txn.remove(layout::recent(header.id));
    annotations::forget(txn, header);
    if header.selectable {
        trash::hold(txn, header, path.leaves(), None);
    }
    if !header.shards.is_empty() {
        txn.put(
            layout::deleted_mailbox(header.id),
            &DeletedMailbox { header: header.without_additions(), path: path.leaves().to_vec() },
        );
    }
}

struct UnlinkOne {
    path: MailboxPath,
    uid_next: Option<Uid>,
    tree: Held<MailboxTree>,
}

impl Change for UnlinkOne {
    type Outcome = Mailbox;
    const EVENT: Event = Event::DeleteMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Mailbox> {
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        let header = tree.find(&self.path).ok_or(Error::NoSuchMailbox)?;
        if header.id == MailboxId::INBOX {
            return Err(KEEP_INBOX.into());
        }
        if self.uid_next.is_some_and(|seen| seen != header.uid_next) {
            return Err(Error::Outdated.into());
        }
        if !header.selectable && tree.has_children(header.id) {
            return Err(Error::HasChildren.into());
        }
        unlink(txn, &tree, &self.path, header);
        if tree.has_children(header.id) {
            let stand_in =
                add_even_when_full(txn, parent_of(&tree, &self.path), self.path.leaf(), |new| new.selectable = false)?;
            for (leaf, child) in tree.children(Some(header.id)) {
                txn.remove(layout::name(Some(header.id), leaf));
                txn.put(layout::name(Some(stand_in), leaf), &child);
            }
        }
        Ok(header.clone())
    }
}

struct UnlinkTree {
    top: MailboxId,
    tree: Held<MailboxTree>,
}

impl Change for UnlinkTree {
    type Outcome = Vec<Mailbox>;
    const EVENT: Event = Event::DeleteMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Vec<Mailbox>> {
        if self.top == MailboxId::INBOX {
            return Err(KEEP_INBOX.into());
        }
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        let Some((path, header)) = tree.path(self.top).zip(tree.get(self.top)) else { return Ok(Vec::new()) };
        let below = tree.below(Some(self.top), path.leaves());
        let mut deleted = Vec::new();
        for (path, header) in std::iter::once((path, header)).chain(below) {
            unlink(txn, &tree, &path, header);
            deleted.push(header.clone());
        }
        Ok(deleted)
    }
}

#[derive(PartialEq)]
enum Emptied {
    Partly,
    Wholly,
}

struct EmptyStep {
    mailbox: MailboxId,
    entries: Held<Entries>,
}

impl Change for EmptyStep {
    type Outcome = Emptied;
    const EVENT: Event = Event::DeleteMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Emptied> {
        let key = layout::deleted_mailbox(self.mailbox);
        let Some(DeletedMailbox { header, path }) = txn.get(key.clone()).await? else { return Ok(Emptied::Wholly) };
        let entries = txn.reader.project(&header, &self.entries).await?;
        let leaving: Vec<&Entry> = entries.iter().take(txn.settings().bounds.entries_per_commit).collect();
        let mut edit = MailboxEdit::of(txn, header);
        trash::remove(txn, &mut edit, &path, &leaving).await?;
        let header = edit.finish_entries(txn);
        if leaving.len() < entries.len() {
            txn.put(key, &DeletedMailbox { header, path });
            return Ok(Emptied::Partly);
        }
        forget_expunges(txn, &header);
        // Anything still counted belongs to entries that were lost.
        txn.head.used.bytes = txn.head.used.bytes.saturating_sub(header.bytes);
        txn.head.used.messages = txn.head.used.messages.saturating_sub(header.messages.into());
        txn.remove(key);
        Ok(Emptied::Wholly)
    }
}

pub(crate) fn forget_expunges(txn: &mut Transaction, mailbox: &Mailbox) {
    let bounds = txn.settings().bounds;
    for batch in 0..mailbox.expunge_batches.min(layout::expunge_slots(bounds)) {
        txn.remove(layout::expunge_slot(mailbox.id, batch, bounds));
    }
}
