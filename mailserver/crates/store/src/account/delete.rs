//! Deleting a mailbox. One commit takes the name away and leaves the intent `dm:`; bounded commits
//! then move the entries to the trash, and the last of them removes the intent.

use crate::account::folders::{add, parent_of};
use crate::account::trash::{self, REMOVALS_PER_COMMIT};
use crate::error::Attempt;
use crate::journal::{Change, Event, Held, Transaction};
use crate::layout::{self, DELETED_MAILBOX_PREFIX, EXPUNGE_SLOTS, REGISTRY};
use crate::mailbox::{MailboxEdit, TreeSource};
use crate::{Account, Entries, Entry, Error, Mailbox, MailboxId, MailboxPath, MailboxTree, format};

#[derive(Clone, prost::Message)]
struct DeletedMailbox {
    /// Counts the entries that are left.
    #[prost(message, required, tag = "1")]
    header: Mailbox,
    #[prost(string, repeated, tag = "2")]
    path: Vec<String>,
}

impl Account {
    /// A mailbox with others below it loses its messages, and its name stays as one that is not
    /// selectable (RFC 3501, 6.3.4). This also finishes deletions that a crash cut short.
    pub async fn delete_mailbox(&self, path: &MailboxPath) -> Result<(), Error> {
        if path.is_inbox() {
            return Err(Error::Forbidden("the inbox cannot be deleted"));
        }
        self.journal.commit(Unlink { path: path.clone(), tree: Held::default() }).await?;
        // For the user the mailbox is gone, whatever happens from here on.
        if let Err(error) = self.empty_deleted_mailboxes().await {
            tracing::warn!(account = %self.name(), %error, "a deleted mailbox keeps its intent");
        }
        Ok(())
    }

    async fn empty_deleted_mailboxes(&self) -> Result<(), Error> {
        let (intents, _) = self.journal.read_all(REGISTRY, &[DELETED_MAILBOX_PREFIX]).await?;
        for (_, intent) in intents {
            let (mailbox, entries) = (format::decode::<DeletedMailbox>(&intent)?.header.id, Held::default());
            while self.journal.commit(EmptyStep { mailbox, entries: entries.clone() }).await? == Emptied::Partly {}
        }
        Ok(())
    }
}

struct Unlink {
    path: MailboxPath,
    tree: Held<MailboxTree>,
}

impl Change for Unlink {
    type Outcome = ();
    const EVENT: Event = Event::DeleteMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        let header = tree.find(&self.path).ok_or(Error::NoSuchMailbox)?;
        let (id, parent) = (header.id, parent_of(&tree, &self.path));
        if !header.selectable && tree.has_children(id) {
            return Err(Error::HasChildren.into());
        }
        txn.head.mailboxes = txn.head.mailboxes.saturating_sub(1);
        txn.remove(layout::name(parent, self.path.leaf()));
        txn.remove(layout::header(id));
        txn.remove(layout::recent(id));
        for batch in 0..header.expunge_batches.min(EXPUNGE_SLOTS) {
            txn.remove(layout::expunge_slot(id, batch));
        }
        if header.messages > 0 {
            let intent = DeletedMailbox { header: header.clone(), path: self.path.leaves().to_vec() };
            txn.put(layout::deleted_mailbox(id), &intent);
        }
        if tree.has_children(id) {
            let stand_in = add(txn, parent, self.path.leaf(), false)?;
            for (leaf, child) in tree.children(Some(id)) {
                txn.remove(layout::name(Some(id), leaf));
                txn.put(layout::name(Some(stand_in), leaf), &child);
            }
        }
        Ok(())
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
        let leaving: Vec<&Entry> = entries.iter().take(REMOVALS_PER_COMMIT).collect();
        let mut edit = MailboxEdit::of(txn, header);
        trash::remove(txn, &mut edit, &path, &leaving).await?;
        let header = edit.finish_entries(txn);
        if leaving.len() < entries.len() {
            txn.put(key, &DeletedMailbox { header, path });
            return Ok(Emptied::Partly);
        }
        txn.remove(key);
        Ok(Emptied::Wholly)
    }
}
