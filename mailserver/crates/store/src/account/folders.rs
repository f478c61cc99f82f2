//! Creating, renaming and subscribing to mailboxes.

use crate::error::Attempt;
use crate::journal::{Change, Event, Head, Held, Transaction};
use crate::mailbox::{Grant, TreeSource};
use crate::{Account, Error, Mailbox, MailboxId, MailboxPath, MailboxTree, ModSeq, Settings, SpecialUse, Uid, layout};

/// Each takes up to four keys of the registry, which must stay well below 200,000.
const MAX_MAILBOXES: u32 = 20_000;

impl Account {
    /// Creates missing parents too. All get the access control list of the nearest that exists.
    pub async fn create_mailbox(&self, path: &MailboxPath) -> Result<MailboxId, Error> {
        self.create_mailbox_for(path, None).await
    }

    /// The same, with a use that no other mailbox may have.
    pub async fn create_mailbox_for(&self, path: &MailboxPath, role: Option<SpecialUse>) -> Result<MailboxId, Error> {
        self.commit(Create { path: path.clone(), role, inherits: true, tree: Held::default() }).await
    }

    /// A mailbox that has had this use loses it.
    pub async fn set_special_use(&self, mailbox: MailboxId, role: Option<SpecialUse>) -> Result<(), Error> {
        self.commit(SetSpecialUse { mailbox, role, tree: Held::default() }).await
    }

    /// Takes along all that lies below, and creates missing parents. Renaming the inbox moves its
    /// messages to a new mailbox instead, and leaves its children (RFC 3501, 6.3.5).
    pub async fn rename_mailbox(&self, from: &MailboxPath, to: &MailboxPath) -> Result<(), Error> {
        if !from.is_inbox() {
            return self.commit(Rename { from: from.clone(), to: to.clone(), tree: Held::default() }).await;
        }
        // A rename shows mail to nobody new.
        let target =
            self.commit(Create { path: to.clone(), role: None, inherits: false, tree: Held::default() }).await?;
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
pub(crate) fn add(
    txn: &mut Transaction,
    parent: Option<MailboxId>,
    leaf: &str,
    adjust: impl FnOnce(&mut Mailbox),
) -> Attempt<MailboxId> {
    txn.require_room()?;
    add_even_when_full(txn, parent, leaf, adjust)
}

pub(super) fn add_even_when_full(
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

fn ensure_parent(
    txn: &mut Transaction,
    tree: &MailboxTree,
    path: &MailboxPath,
    grants: &[Grant],
) -> Attempt<Option<MailboxId>> {
    let mut parent = None;
    for leaf in path.parent().iter().flat_map(MailboxPath::leaves) {
        parent = Some(
            tree.child(parent, leaf).map_or_else(|| add(txn, parent, leaf, |new| new.grants = grants.into()), Ok)?,
        );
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
    grants: &[Grant],
) -> Attempt<MailboxId> {
    let role = special_use.filter(|wanted| tree.with_use(*wanted).is_none()).map_or(0, i32::from);
    match tree.find(path) {
        // It has never held a message, and its UIDVALIDITY has never been shown.
        Some(name_only) => {
            txn.put(
                layout::header(name_only.id),
                &Mailbox { selectable: true, role, grants: grants.into(), ..name_only.clone() },
            );
            Ok(name_only.id)
        }
        None => {
            let parent = ensure_parent(txn, tree, path, grants)?;
            add(txn, parent, path.leaf(), |new| (new.role, new.grants) = (role, grants.into()))
        }
    }
}

struct Create {
    path: MailboxPath,
    role: Option<SpecialUse>,
    inherits: bool,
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
        if self.role.is_some_and(|role| tree.with_use(role).is_some()) {
            return Err(Error::UseTaken.into());
        }
        // A client that makes Trash or Sent anew means it for the same use.
        let role = self.role.or(txn.settings().first_mailboxes.get(&self.path).copied().flatten());
        let parent = tree.nearest_above(&self.path).filter(|_| self.inherits);
        ensure_mailbox(txn, &tree, &self.path, role, parent.map_or(&[], |parent| &parent.grants))
    }
}

struct SetSpecialUse {
    mailbox: MailboxId,
    role: Option<SpecialUse>,
    tree: Held<MailboxTree>,
}

impl Change for SetSpecialUse {
    type Outcome = ();
    const EVENT: Event = Event::SpecialUse;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let tree = txn.reader.project(&TreeSource, &self.tree).await?;
        let mailbox = tree.get(self.mailbox).filter(|mailbox| mailbox.selectable).ok_or(Error::NoSuchMailbox)?;
        if mailbox.special_use() != self.role {
            if let Some(earlier) = self.role.and_then(|role| tree.with_use(role)) {
                txn.put(layout::header(earlier.id), &Mailbox { role: 0, ..earlier.clone() });
            }
            txn.put(layout::header(mailbox.id), &Mailbox { role: self.role.map_or(0, i32::from), ..mailbox.clone() });
        }
        Ok(())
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
        let parent = ensure_parent(txn, &tree, &self.to, &[])?;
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
        subscribe(txn, &self.path, self.subscribed).await
    }
}

pub(super) async fn subscribe(txn: &mut Transaction, path: &MailboxPath, subscribed: bool) -> Attempt<()> {
    let key = layout::subscription(path.leaves());
    match (txn.get::<()>(key.clone()).await?, subscribed) {
        (None, true) if txn.head.subscriptions >= MAX_MAILBOXES => {
            return Err(Error::Limit(format!("an account can have at most {MAX_MAILBOXES} subscriptions")).into());
        }
        (None, true) => {
            txn.require_room()?;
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
