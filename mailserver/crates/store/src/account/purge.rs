//! Emptying an account for good. The first commit puts everything out of reach, under a lock that
//! does not expire; bounded commits remove it; the last makes the account as good as new. The
//! registry stays and `seq` goes on, so nothing from before can land afterwards.

use crate::account::delete::forget_expunges;
use crate::account::first_mailboxes;
use crate::error::Attempt;
use crate::journal::{Access, AccountLock, Change, Event, Held, Transaction};
use crate::mailbox::TreeSource;
use crate::system::Backlog;
use crate::{
    Account, Error, Mailbox, MailboxId, MailboxTree, Usage, annotations, documents, layout, sieve, tombstones,
};

/// Only a damaged account needs a second round.
const MAX_ROUNDS: usize = 3;
const FINISH_ANYWAY_SECONDS: i64 = 300;

impl Account {
    /// Removes all mail, held mail too, all mailboxes and all settings. There is no way back.
    /// Calling it again with the same `token` finishes that purge, and never starts another.
    pub async fn purge(&self, token: &str) -> Result<(), Error> {
        // Whatever becomes of this process or its job, the account must not stay locked.
        self.visit_at(self.journal.context.now() + FINISH_ANYWAY_SECONDS).await?;
        if self.journal.commit(Access::Housekeeping, Begin(token.into())).await? {
            self.holding(token).finish_purge().await?;
        }
        Ok(())
    }

    /// Returns whether a purge had been begun.
    pub(crate) async fn finish_any_purge(&self) -> Result<bool, Error> {
        match self.journal.refresh(&[]).await?.snapshot.head.lock.clone().filter(|lock| lock.purging) {
            Some(lock) => self.holding(&lock.owner).finish_purge().await.map(|()| true),
            None => Ok(false),
        }
    }

    /// Any number of processes may do this at once, on a handle that holds the purge's lock.
    async fn finish_purge(&self) -> Result<(), Error> {
        self.disconnect_users().await;
        match self.remove_everything().await {
            // Another process has finished it, or a later purge has taken it over.
            Err(Error::Locked) => Ok(()),
            result => result,
        }
    }

    async fn remove_everything(&self) -> Result<(), Error> {
        // Refused once another process has finished the purge, as the queues may then hold new mail.
        self.usage().await?;
        for backlog in Backlog::all(&self.journal.context) {
            backlog.purge(self.name()).await?;
        }
        crate::Pushes::of(&self.journal.context).edit(self.name(), |record| *record = Default::default()).await?;
        for _ in 0..MAX_ROUNDS {
            // Mail that a damaged mailbox has lost would else survive, and come back with a scrub.
            self.empty_deleted_mailboxes().await?;
            self.recount().await?;
            let tree = self.mailboxes().await?;
            let tops = tree.children(None).chain(tree.children(Some(MailboxId::INBOX))).map(|(_, id)| id);
            for top in tops.filter(|id| *id != MailboxId::INBOX).collect::<Vec<_>>() {
                self.delete_tree(top).await?;
            }
            self.empty_deleted_mailboxes().await?;
            self.open(MailboxId::INBOX).remove(None).await?;
            self.release_removed(None).await?;
            self.trim_uploads(i64::MAX, 0).await?;
            self.empty_search_index().await?;
            self.commit(Unsubscribe(Held::default())).await?;
            if self.commit(Finish(Held::default())).await? {
                let mut objects = self.journal.refresh(&[]).await?.snapshot.head.numbered_objects();
                objects.extend(tree.get(MailboxId::INBOX).into_iter().flat_map(Mailbox::objects));
                return tombstones::bury_emptied(self, objects).await;
            }
        }
        Err(Error::Damaged(format!("{} cannot be emptied", self.name())))
    }
}

struct Begin(String);

impl Change for Begin {
    /// Whether there is work to do.
    type Outcome = bool;
    const EVENT: Event = Event::Purge;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<bool> {
        match txn.head.live_lock(txn.now()) {
            Some(held) if held.owner == self.0 && held.purging => return Ok(true),
            _ if txn.head.purges.contains(&self.0) => return Ok(false),
            Some(held) if held.owner != self.0 && !held.purging => return Err(Error::Locked.into()),
            _ => {}
        }
        txn.head.lock = Some(AccountLock { owner: self.0.clone(), reason: "purge".into(), until: 0, purging: true });
        txn.head.remember_purge(&self.0);
        txn.keep_head();
        Ok(true)
    }
}

/// Apart from the last commit, whose record stays in the log and must name nothing of the user's.
struct Unsubscribe(Held<MailboxTree>);

impl Change for Unsubscribe {
    type Outcome = ();
    const EVENT: Event = Event::Purge;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        for path in txn.reader.project(&TreeSource, &self.0).await?.subscriptions() {
            txn.remove(layout::subscription(path.leaves()));
        }
        txn.head.subscriptions = 0;
        Ok(())
    }
}

struct Finish(Held<MailboxTree>);

impl Change for Finish {
    /// False if something is left.
    type Outcome = bool;
    const EVENT: Event = Event::Purge;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<bool> {
        let tree = txn.reader.project(&TreeSource, &self.0).await?;
        let inbox = tree.get(MailboxId::INBOX).filter(|inbox| inbox.messages == 0 && tree.iter().count() == 1);
        let Some(inbox) = inbox.filter(|_| txn.head.trash_floor == txn.head.last_trash) else { return Ok(false) };
        forget_expunges(txn, inbox);
        txn.head.retire(inbox);
        (txn.head.imports, txn.head.last_pass) = (Vec::new(), 0);
        let uid_validity = txn.head.next_uid_validity(txn.now())?;
        let renewed = Mailbox {
            uid_validity,
            highest_modseq: txn.modseq(),
            expunge_batches: 0,
            sort_order: 0,
            origin: None,
            ..inbox.without_additions()
        };
        txn.put(layout::header(inbox.id), &renewed);
        annotations::forget_the_rest(txn);
        sieve::forget(txn);
        documents::forget(txn).await?;
        let (modseq, now) = (txn.modseq(), txn.now());
        for (key, value) in first_mailboxes::keys(&mut txn.head, &txn.reader.journal.context.settings, modseq, now)? {
            txn.put_encoded(key, value);
        }
        (txn.head.used, txn.head.held) = (Usage::default(), Usage::default());
        (txn.head.lock, txn.head.quota, txn.head.quota_warning) = (None, None, None);
        txn.forget_log();
        Ok(true)
    }
}
