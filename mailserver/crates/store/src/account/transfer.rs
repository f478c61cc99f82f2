//! Copying and moving within an account. Both change links, and neither touches a blob.

use crate::account::Link;
use crate::account::messages::MessageRecords;
use crate::account::open::ascending;
use crate::error::Attempt;
use crate::journal::{Change, Event, Transaction};
use crate::mailbox::MailboxEdit;
use crate::{Entry, Error, MailboxId, MessageNumber, OpenMailbox, Rights, Uid, UidValidity};

const MAX_COPIES_AT_ONCE: usize = 250_000;
/// Keeps a message's record small.
pub(crate) const MAX_LINKS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copied {
    /// Of the target.
    pub uid_validity: UidValidity,
    /// Each source UID with its new one, ascending in both.
    pub uids: Vec<(Uid, Uid)>,
}

impl OpenMailbox {
    /// Copies all or none (RFC 3501, 6.4.7): if one is gone, the answer is `Expunged`.
    pub async fn copy_to(&self, uids: &[Uid], target: MailboxId) -> Result<Copied, Error> {
        self.copy_keeping(uids, target, Rights::ALL).await
    }

    /// The same, with only the flags that these rights permit.
    pub async fn copy_keeping(&self, uids: &[Uid], target: MailboxId, kept: Rights) -> Result<Copied, Error> {
        let uids = ascending(uids);
        if uids.len() > MAX_COPIES_AT_ONCE {
            return Err(Error::Limit(format!("at most {MAX_COPIES_AT_ONCE} messages can be copied at once")));
        }
        let (copied, messages) = self.account.commit(CopyAll { source: self.clone(), uids, target, kept }).await?;
        self.account.learn_from_filing(self.id, target, messages);
        Ok(copied)
    }

    /// Moves those that still exist, whatever the quota. Each is always in exactly one of the two
    /// mailboxes, but after an error the first of them may have moved (RFC 6851, 3.3).
    pub async fn move_to(&self, uids: &[Uid], target: MailboxId) -> Result<Copied, Error> {
        self.move_keeping(uids, target, Rights::ALL).await
    }

    /// The same, with only the flags that these rights permit.
    pub async fn move_keeping(&self, uids: &[Uid], target: MailboxId, kept: Rights) -> Result<Copied, Error> {
        let uids = ascending(uids);
        let mut steps = uids.chunks(2 * self.account.bounds().entries_per_commit);
        let step =
            |uids: &[Uid]| self.account.commit(MoveSome { source: self.clone(), uids: uids.to_vec(), target, kept });
        let (mut moved, mut messages) = step(steps.next().unwrap_or_default()).await?;
        for uids in steps {
            let (more, numbers) = step(uids).await?;
            moved.uids.extend(more.uids);
            messages.extend(numbers);
        }
        self.account.learn_from_filing(self.id, target, messages);
        Ok(moved)
    }
}

/// With the messages that got a new entry.
type Linked = (Copied, Vec<MessageNumber>);

async fn link(
    txn: &mut Transaction,
    target: MailboxId,
    kept: Rights,
    entries: &[&Entry],
    mut records: MessageRecords,
) -> Attempt<Linked> {
    let mut edit = MailboxEdit::open(txn, target, Error::NoSuchTarget).await?;
    let mut copied = Copied { uid_validity: edit.header().uid_validity, uids: Vec::new() };
    for &entry in entries {
        let links = &mut records.of(entry)?.links;
        if links.len() >= MAX_LINKS {
            return Err(Error::Limit(format!("a message can have at most {MAX_LINKS} copies")).into());
        }
        let uid = edit.add(Entry { flags: kept.permitted(entry.flags()), ..entry.clone() })?;
        links.push(Link { mailbox: target, uid });
        copied.uids.push((entry.uid(), uid));
    }
    edit.finish(txn);
    records.write(txn);
    Ok((copied, entries.iter().map(|entry| entry.message()).collect()))
}

struct CopyAll {
    source: OpenMailbox,
    uids: Vec<Uid>,
    target: MailboxId,
    kept: Rights,
}

impl Change for CopyAll {
    type Outcome = Linked;
    const EVENT: Event = Event::Copy;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Linked> {
        txn.require_room()?;
        let present = self.source.view_of(&mut txn.reader).await?.entries;
        let entries: Vec<&Entry> =
            self.uids.iter().map(|uid| present.get(*uid)).collect::<Option<_>>().ok_or(Error::Expunged)?;
        if !entries.is_empty() {
            txn.head.check_quota(self.source.account.quota, entries.iter().map(|entry| entry.size()))?;
        }
        let records = MessageRecords::read(txn, &entries).await?;
        link(txn, self.target, self.kept, &entries, records).await
    }
}

struct MoveSome {
    source: OpenMailbox,
    uids: Vec<Uid>,
    target: MailboxId,
    kept: Rights,
}

impl Change for MoveSome {
    type Outcome = Linked;
    const EVENT: Event = Event::Move;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Linked> {
        let (mut edit, present) = self.source.edit(txn).await?;
        let entries: Vec<&Entry> = self.uids.iter().filter_map(|uid| present.get(*uid)).collect();
        let mut records = MessageRecords::read(txn, &entries).await?;
        for &entry in &entries {
            edit.remove(entry);
            records.of(entry)?.links.retain(|link| *link != Link { mailbox: self.source.id, uid: entry.uid() });
        }
        edit.finish(txn);
        link(txn, self.target, self.kept, &entries, records).await
    }
}
