//! Storing, refiling, flagging and removing whole messages, each in all its mailboxes at once.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::account::{Link, MAX_LINKS, Rider};
use crate::email::lookup::{Found, find};
use crate::email::{Guard, Scope, Step, Topic};
use crate::error::Attempt;
use crate::journal::{Change, Event, Transaction};
use crate::mailbox::MailboxEdit;
use crate::{
    Account, Entry, Error, Filed, Filing, FlagUpdate, Flags, MailboxId, MessageNumber, Quota, Rights, SystemFlag,
    layout, trash,
};

#[derive(Clone, Debug)]
pub enum EmailEdit {
    Update {
        flags: Vec<FlagUpdate>,
        mailboxes: MailboxPatch,
    },
    /// Takes it out of every mailbox in which the viewer sees it.
    Destroy,
}

#[derive(Clone, Debug, Default)]
pub struct MailboxPatch {
    /// It leaves all that are not among `add`.
    pub replaces: bool,
    pub add: BTreeSet<MailboxId>,
    pub remove: BTreeSet<MailboxId>,
}

/// Why one message was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmailRefusal {
    NotFound,
    /// It would be in no mailbox, or in one that does not exist.
    InvalidMailboxes,
    Forbidden,
    TooManyKeywords,
    TooManyMailboxes,
    OverQuota,
}

impl Scope {
    /// The flags that a new entry in this mailbox gets (RFC 4314, 4).
    pub fn admit(&self, mailbox: MailboxId, flags: &Flags) -> Result<Flags, EmailRefusal> {
        let rights = self.rights(mailbox).filter(|_| self.tree.get(mailbox).is_some_and(|header| header.selectable));
        let rights = rights.ok_or(EmailRefusal::InvalidMailboxes)?;
        flags.check_size().map_err(|_| EmailRefusal::TooManyKeywords)?;
        if rights.has(Rights::INSERT) { Ok(rights.permitted(flags)) } else { Err(EmailRefusal::Forbidden) }
    }
}

impl Account {
    /// The most mailboxes that one call can put a message into.
    pub const MAX_MAILBOXES_PER_EMAIL: usize = 100;

    /// As [`Self::file`], with the viewer's rights.
    pub async fn file_guarded(&self, guard: Guard, filing: Filing) -> Result<(Filed, Step), Error> {
        let step = Arc::new(Mutex::new(None));
        let rider = Admission { guard, targets: filing.targets.clone(), step: Arc::clone(&step) };
        let filed = self.file_with(rider, vec![filing]).await?.pop();
        filed.zip(*step.lock()).ok_or(Error::OutcomeUnknown)
    }

    /// One commit, for some hundred messages at most. It makes all the edits that are not refused.
    pub async fn edit_emails(
        &self,
        guard: Guard,
        edits: BTreeMap<MessageNumber, EmailEdit>,
    ) -> Result<(BTreeMap<MessageNumber, EmailRefusal>, Step), Error> {
        let may_remove = edits.values().any(|edit| match edit {
            EmailEdit::Update { mailboxes, .. } => mailboxes.replaces || !mailboxes.remove.is_empty(),
            EmailEdit::Destroy => true,
        });
        let change = EditEmails { guard, quota: self.quota, edits };
        let edited = if may_remove { self.commit_removal(change).await } else { self.commit(change).await }?;
        edited.refiled.into_iter().for_each(|((from, to), messages)| self.learn_from_filing(from, to, messages));
        Ok((edited.refused, edited.step))
    }
}

struct Admission {
    guard: Guard,
    targets: BTreeMap<MailboxId, Flags>,
    /// Of the last decision, which is the one that was committed.
    step: Arc<Mutex<Option<Step>>>,
}

impl Rider for Admission {
    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let (scope, before) = self.guard.check(txn, Topic::Emails).await?;
        for (mailbox, flags) in &self.targets {
            match scope.admit(*mailbox, flags) {
                Ok(permitted) if permitted == *flags => {}
                Err(EmailRefusal::InvalidMailboxes) => return Err(Error::NoSuchTarget.into()),
                _ => return Err(Error::Forbidden("the mailbox's rights do not allow this").into()),
            }
        }
        *self.step.lock() = Some(Step::of(txn, before, self.targets.keys().any(|mailbox| scope.covers(*mailbox))));
        Ok(())
    }
}

struct EditEmails {
    guard: Guard,
    quota: Quota,
    edits: BTreeMap<MessageNumber, EmailEdit>,
}

struct Edited {
    refused: BTreeMap<MessageNumber, EmailRefusal>,
    step: Step,
    /// By the mailbox that they were in and the one that they came to.
    refiled: BTreeMap<(MailboxId, MailboxId), Vec<MessageNumber>>,
}

/// What becomes of one message's entries.
#[derive(Default)]
struct Plan {
    flagged: Vec<(MailboxId, Entry, Flags)>,
    leaving: Vec<(MailboxId, Entry)>,
    arriving: Vec<(MailboxId, Flags)>,
}

fn rights_to_change(before: &Flags, after: &Flags) -> Rights {
    let seen = SystemFlag::Seen;
    let needed = |differs: bool, right| if differs { right } else { Rights::NONE };
    needed(before.has(seen) != after.has(seen), Rights::KEEP_SEEN)
        | needed(before.clone().with(seen) != after.clone().with(seen), Rights::WRITE)
}

impl Plan {
    fn new(scope: &Scope, found: &Found, edit: &EmailEdit) -> Result<Self, EmailRefusal> {
        let mut plan = Self::default();
        match edit {
            EmailEdit::Destroy => plan.leaving.clone_from(&found.entries),
            EmailEdit::Update { flags, mailboxes } => plan.update(scope, found, flags, mailboxes)?,
        }
        let may_leave =
            plan.leaving.iter().all(|(mailbox, _)| scope.may(*mailbox, Rights::MARK_DELETED | Rights::EXPUNGE));
        if may_leave { Ok(plan) } else { Err(EmailRefusal::Forbidden) }
    }

    fn update(
        &mut self,
        scope: &Scope,
        found: &Found,
        updates: &[FlagUpdate],
        patch: &MailboxPatch,
    ) -> Result<(), EmailRefusal> {
        let updated = |flags: &Flags| updates.iter().fold(flags.clone(), |flags, update| update.apply(&flags));
        let email = found.email().ok_or(EmailRefusal::NotFound)?;
        let present: BTreeSet<MailboxId> = email.mailboxes().collect();
        let wanted = if patch.replaces { patch.add.clone() } else { &(&present | &patch.add) - &patch.remove };
        if wanted.is_empty() {
            return Err(EmailRefusal::InvalidMailboxes);
        }
        let flags = updated(&email.flags());
        for mailbox in wanted.difference(&present) {
            self.arriving.push((*mailbox, scope.admit(*mailbox, &flags)?));
        }
        let is_crowded = wanted.len() > Account::MAX_MAILBOXES_PER_EMAIL
            || found.record.links.len() + self.arriving.len() > MAX_LINKS;
        if is_crowded && !self.arriving.is_empty() {
            return Err(EmailRefusal::TooManyMailboxes);
        }
        let mut needed = Rights::NONE;
        for (mailbox, entry) in &found.entries {
            if !wanted.contains(mailbox) {
                self.leaving.push((*mailbox, entry.clone()));
                continue;
            }
            // An entry that leaves must not take a keyword along that only it had.
            let flags = if wanted.is_superset(&present) { updated(entry.flags()) } else { flags.clone() };
            flags.check_size().map_err(|_| EmailRefusal::TooManyKeywords)?;
            needed = needed | rights_to_change(entry.flags(), &flags);
            if flags != *entry.flags() {
                self.flagged.push((*mailbox, entry.clone(), flags));
            }
        }
        // RFC 8621, 2: it takes the right in all of them.
        if present.intersection(&wanted).all(|mailbox| scope.may(*mailbox, needed)) {
            Ok(())
        } else {
            Err(EmailRefusal::Forbidden)
        }
    }
}

/// The mailboxes that one commit changes.
struct Edits<'a> {
    scope: &'a Scope,
    open: BTreeMap<MailboxId, MailboxEdit>,
}

impl Edits<'_> {
    fn of(&mut self, txn: &Transaction, mailbox: MailboxId) -> Result<&mut MailboxEdit, Error> {
        Ok(match self.open.entry(mailbox) {
            Slot::Occupied(open) => open.into_mut(),
            Slot::Vacant(slot) => {
                slot.insert(MailboxEdit::of(txn, self.scope.tree.get(mailbox).ok_or(Error::NoSuchTarget)?.clone()))
            }
        })
    }

    fn carry_out(
        &mut self,
        txn: &mut Transaction,
        Found { mut record, entries }: Found,
        plan: Plan,
    ) -> Result<(), Error> {
        for (mailbox, entry, flags) in plan.flagged {
            self.of(txn, mailbox)?.set_flags(&entry, flags);
        }
        let Some((_, model)) = entries.first().filter(|_| plan.leaving.len() + plan.arriving.len() > 0) else {
            return Ok(());
        };
        for (at, (mailbox, entry)) in plan.leaving.iter().enumerate() {
            let path = self.scope.tree.path(*mailbox).ok_or(Error::NoSuchMailbox)?;
            let edit = self.of(txn, *mailbox)?;
            edit.remove(entry);
            record.links.retain(|link| *link != Link { mailbox: *mailbox, uid: entry.uid() });
            // The others have moved, which leaves nothing to undelete.
            if at >= plan.arriving.len() {
                record.trash.push(trash::hold(txn, edit.header(), path.leaves(), Some(entry)));
            }
        }
        for (mailbox, flags) in plan.arriving {
            record.links.push(Link { mailbox, uid: self.of(txn, mailbox)?.add(Entry { flags, ..model.clone() })? });
        }
        txn.put(layout::message(model.message()), &record);
        Ok(())
    }
}

impl Change for EditEmails {
    type Outcome = Edited;
    const EVENT: Event = Event::Emails;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Edited> {
        let (scope, before) = self.guard.check(txn, Topic::Emails).await?;
        let mut all = find(&mut txn.reader, &scope, &Vec::from_iter(self.edits.keys().copied())).await?;
        let mut edits = Edits { scope: &scope, open: BTreeMap::new() };
        let (mut refused, mut refiled, mut added) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (number, edit) in &self.edits {
            let planned = all.remove(number).ok_or(EmailRefusal::NotFound).and_then(|found| {
                let plan = Plan::new(&scope, &found, edit)?;
                // A move is allowed over the quota.
                let copies = vec![found.record.blob.size; plan.arriving.len().saturating_sub(plan.leaving.len())];
                if !copies.is_empty() && txn.head.check_quota(self.quota, added.iter().chain(&copies).copied()).is_err()
                {
                    return Err(EmailRefusal::OverQuota);
                }
                added.extend(copies);
                Ok((found, plan))
            });
            match planned {
                Ok((found, plan)) => {
                    let sources = plan.leaving.first().or(found.entries.first()).map(|(mailbox, _)| *mailbox);
                    for (from, (to, _)) in sources.into_iter().cycle().zip(&plan.arriving) {
                        refiled.entry((from, *to)).or_default().push(*number);
                    }
                    edits.carry_out(txn, found, plan)?;
                }
                Err(refusal) => drop(refused.insert(*number, refusal)),
            }
        }
        if !added.is_empty() {
            txn.require_room()?;
        }
        let step = Step::of(txn, before, edits.open.keys().any(|mailbox| scope.covers(*mailbox)));
        edits.open.into_values().for_each(|edit| edit.finish(txn));
        Ok(Edited { refused, step, refiled })
    }
}
