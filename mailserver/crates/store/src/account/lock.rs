//! The account lock, which keeps the protocols out during maintenance. It is part of the head, so
//! taking it is a commit, and no commit of a user can land after that.

use std::time::Duration;

use crate::error::Attempt;
use crate::journal::{Access, AccountLock, Change, Event, Transaction};
use crate::{Account, Broadcast, Error};

impl Account {
    /// Takes the lock, or renews it for the same owner, and returns the handle that can work under
    /// it. Fails with `Locked` while another owner has it. Open connections are told to close.
    pub async fn lock(&self, owner: &str, reason: &str, time_to_live: Duration) -> Result<Self, Error> {
        let until = self.journal.context.now() + time_to_live.as_secs().cast_signed();
        let lock = AccountLock { owner: owner.into(), reason: reason.into(), until, purging: false };
        self.journal.commit(Access::Housekeeping, Take(lock)).await?;
        let holder = self.holding(owner);
        if self.access != holder.access {
            self.disconnect_users().await;
        }
        Ok(holder)
    }

    /// Does nothing unless this handle came from [`Self::lock`] and the lock is still its owner's.
    pub async fn unlock(&self) -> Result<(), Error> {
        match &self.access {
            Access::Holder(owner) => self.journal.commit(Access::Housekeeping, Release(owner.to_string())).await,
            Access::User | Access::Pass(_) | Access::Housekeeping => Ok(()),
        }
    }

    pub(crate) fn holding(&self, owner: &str) -> Self {
        Self { access: Access::Holder(owner.into()), ..self.clone() }
    }

    /// Connections that do not hear this are refused at their next command.
    pub(crate) async fn disconnect_users(&self) {
        let sent = self.journal.context.clock.now().as_microsecond();
        let notice = Broadcast { topic: Broadcast::ACCOUNT_LOCKED.into(), text: self.name().to_string(), sent };
        if let Err(error) = self.journal.context.broadcast(&notice).await {
            tracing::warn!(account = %self.name(), %error, "open connections were not told of the lock");
        }
    }
}

struct Take(AccountLock);

impl Change for Take {
    type Outcome = ();
    const EVENT: Event = Event::Lock;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        txn.head.check_lock(Some(&self.0.owner), txn.now())?;
        txn.head.lock = Some(self.0.clone());
        txn.keep_head();
        Ok(())
    }
}

struct Release(String);

impl Change for Release {
    type Outcome = ();
    const EVENT: Event = Event::Lock;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        if txn.head.lock.take_if(|held| held.owner == self.0 && !held.purging).is_some() {
            txn.keep_head();
        }
        Ok(())
    }
}
