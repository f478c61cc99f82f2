//! Creating, renaming and subscribing to mailboxes.

use crate::account::create::FIRST_MAILBOXES;
use crate::error::Attempt;
use crate::journal::{Change, Event, Head, Held, Transaction};
use crate::mailbox::TreeSource;
use crate::{Account, Error, Mailbox, MailboxId, MailboxPath, MailboxTree, ModSeq, Settings, SpecialUse, Uid, layout};

/// Each takes up to four keys of the registry, which must stay well below 200,000.
const MAX_MAILBOXES: u32 = 20_000;

impl Account {
    /// Creates missing parents too.
    pub async fn create_mailbox(&self, path: &MailboxPath) -> Result<MailboxId, Error> {
        self.commit(Create { path: path.clone(), tree: Held::default() }).await
    }

    /// Takes along all that lies below, and creates missing parents. Renaming the inbox moves its
    /// messages to a new mailbox instead, and leaves its children (RFC 3501, 6.3.5).
    pub async fn rename_mailbox(&self, from: &MailboxPath, to: &MailboxPath) -> Result<(), Error> {
        if !from.is_inbox() {
            return self.commit(Rename { from: from.clone(), to: to.clone(), tree: Held::default() }).await;
        }
        let target = self.create_mailbox(to).await?;
        let inbox = self.open(MailboxId::INBOX);
        let uids: Vec<Uid> = inbox.view().await?.entries.iter().map(|entry| entry.uid()).collect();
        inbox.move_to(&uids, target).await.map(drop)
    }

    /// The mailbox need not exist, and repeating this changes nothing.
    pub async fn set_subscribed(&self, path: &MailboxPath, subscribed: bool) -> Result<(), Error> {
        self.commit(Subscribe { path: path.clone(), subscribed }).await
    }
}

/// An empty header with a new id, counted in the head.
pub(super) fn new_mailbox(head: &mut Head, settings: &Settings, modseq: ModSeq, now: i64) -> Result<Mailbox, Error> {
    if head.mailboxes >= MAX_MAILBOXES {
        return Err(Error::Limit(format!("an account can have at most {MAX_MAILBOXES} mailboxes")));
    }
    let uid_validity = head.next_uid_validity(now)?;
    head.last_mailbox += 1;
    head.mailboxes += 1;
    Ok(Mailbox {
        id: MailboxId(head.last_mailbox),
        selectable: true,
        uid_validity,
        uid_next: Uid(1),
        highest_modseq: modseq,
        shard_size: settings.mailbox_shard_size.get(),
        ..Mailbox::default()
    })
}

/// Writes a new mailbox under a name that is free.
pub(super) fn add(
    txn: &mut Transaction,
    parent: Option<MailboxId>,
    leaf: &str,
    adjust: impl FnOnce(&mut Mailbox),
) -> Attempt<MailboxId> {
    let (modseq, now) = (txn.modseq(), txn.now());
    let mut mailbox = new_mailbox(&mut txn.head, &txn.reader.journal.context.settings, modseq, now)?;
    adjust(&mut mailbox);
    txn.put(layout::name(parent, leaf), &mailbox.id);
    txn.put(layout::header(mailbox.id), &mailbox);
    Ok(mailbox.id)
}

pub(super) fn parent_of(tree: &MailboxTree, path: &MailboxPath) -> Option<MailboxId> {
    Some(tree.find(&path.parent()?)?.id)
}

fn ensure_parent(txn: &mut Transaction, tree: &MailboxTree, path: &MailboxPath) -> Attempt<Option<MailboxId>> {
    let mut parent = None;
    for leaf in path.parent().iter().flat_map(MailboxPath::leaves) {
        parent = Some(tree.child(parent, leaf).map_or_else(|| add(txn, parent, leaf, |_| ()), Ok)?);
    }
    Ok(parent)
}

/// Makes a name that cannot hold messages yet into one that can. It gets the special use unless
/// another mailbox has that.
pub(crate) fn ensure_mailbox(
    txn: &mut Transaction,
    tree: &MailboxTree,
    path: &MailboxPath,
    special_use: Option<SpecialUse>,
) -> Attempt<MailboxId> {
    let is_free = |wanted: &SpecialUse| tree.iter().all(|(_, other)| other.special_use() != Some(*wanted));
    let role = special_use.filter(is_free).map_or(0, i32::from);
    match tree.find(path) {
        // It has never held a message, and its UIDVALIDITY has never been shown.
        Some(name_only) => {
            txn.put(layout::header(name_only.id), &Mailbox { selectable: true, role, ..name_only.clone() });
            Ok(name_only.id)
        }
        None => {
            let parent = ensure_parent(txn, tree, path)?;
            add(txn, parent, path.leaf(), |new| new.role = role)
        }
    }
}

struct Create {
    path: MailboxPath,
    tree: Held<MailboxTree>,
}

impl Change for Create {
    type Outcome = MailboxId;
    const EVENT: Event = Event::CreateMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<MailboxId> {
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        if tree.find(&self.path).is_some_and(|existing| existing.selectable) {
            return Err(Error::MailboxExists.into());
        }
        // A client that makes Trash or Sent anew means it for the same use.
        let usual = FIRST_MAILBOXES.into_iter().find(|(leaf, _)| self.path.leaves() == [*leaf]);
        ensure_mailbox(txn, &tree, &self.path, usual.and_then(|(_, special_use)| special_use))
    }
}

struct Rename {
    from: MailboxPath,
    to: MailboxPath,
    tree: Held<MailboxTree>,
}

impl Change for Rename {
    type Outcome = ();
    const EVENT: Event = Event::RenameMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        let mailbox = tree.find(&self.from).ok_or(Error::NoSuchMailbox)?;
        if tree.find(&self.to).is_some() {
            return Err(Error::MailboxExists.into());
        }
        if self.to.starts_with(&self.from) {
            return Err(Error::Forbidden("a mailbox cannot be moved below itself").into());
        }
        for (path, _) in tree.below(Some(mailbox.id), self.to.leaves()) {
            MailboxPath::new(path.leaves()).map_err(|why| Error::Limit(why.to_string()))?;
        }
        let parent = ensure_parent(txn, &tree, &self.to)?;
        txn.remove(layout::name(parent_of(&tree, &self.from), self.from.leaf()));
        txn.put(layout::name(parent, self.to.leaf()), &mailbox.id);
        // Unchanged, but it names the mailbox in the log and the notify.
        txn.put(layout::header(mailbox.id), mailbox);
        Ok(())
    }
}

struct Subscribe {
    path: MailboxPath,
    subscribed: bool,
}

impl Change for Subscribe {
    type Outcome = ();
    const EVENT: Event = Event::Subscription;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let key = layout::subscription(self.path.leaves());
        match (txn.get::<()>(key.clone()).await?, self.subscribed) {
            (None, true) if txn.head.subscriptions >= MAX_MAILBOXES => {
                return Err(Error::Limit(format!("an account can have at most {MAX_MAILBOXES} subscriptions")).into());
            }
            (None, true) => {
                txn.head.subscriptions += 1;
                txn.put(key, &());
            }
            (Some(()), false) => {
                txn.head.subscriptions = txn.head.subscriptions.saturating_sub(1);
                txn.remove(key);
            }
            (Some(()), true) | (None, false) => {}
        }
        Ok(())
    }
}
