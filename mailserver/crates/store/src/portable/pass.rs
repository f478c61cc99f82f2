//! An account has one pass of an import or a restore at a time. A new one displaces the one before,
//! so a pass that has died is resumed at once, and one that only stalled can change nothing more.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Attempt;
use crate::journal::{Access, AccountLock, Change, Event, Transaction};
use crate::{Account, Error};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassToken {
    /// The commit that began it.
    pub(crate) number: u64,
    /// Of the account's lock, if the pass holds it.
    pub(crate) owner: Option<String>,
}

impl PassToken {
    /// So long can a pass that has died keep users out.
    pub const LOCK_LIFE: Duration = Duration::from_secs(45);
}

impl Account {
    /// With an owner and a reason, it takes the lock too. Fails with `Locked` while another owner has that.
    pub async fn begin_pass(&self, lock: Option<(String, String)>) -> Result<PassToken, Error> {
        let lock = lock.map(|(owner, reason)| AccountLock { owner, reason, ..AccountLock::default() });
        let token = self.journal.commit(Access::Housekeeping, Begin(lock)).await?;
        if token.owner.is_some() {
            self.disconnect_users().await;
        }
        Ok(token)
    }

    /// The handle that works until the pass is displaced, or has lost its lock.
    pub fn in_pass(&self, token: PassToken) -> Self {
        Self { access: Access::Pass(token.into()), ..self.clone() }
    }

    /// Renews or gives back the lock of the pass that this handle is in.
    pub async fn keep_pass_lock(&self, keeps: bool) -> Result<(), Error> {
        self.commit(Keep(keeps)).await
    }
}

fn renewed(lock: AccountLock, txn: &Transaction) -> AccountLock {
    AccountLock { until: txn.now() + PassToken::LOCK_LIFE.as_secs().cast_signed(), ..lock }
}

struct Begin(Option<AccountLock>);

impl Change for Begin {
    type Outcome = PassToken;
    const EVENT: Event = Event::Lock;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<PassToken> {
        let owner = self.0.as_ref().map(|lock| lock.owner.clone());
        txn.head.check_lock(owner.as_deref(), txn.now())?;
        if let Some(lock) = self.0.clone() {
            txn.head.lock = Some(renewed(lock, txn));
        }
        txn.head.last_pass = txn.seq().0;
        txn.keep_head();
        Ok(PassToken { number: txn.head.last_pass, owner })
    }
}

struct Keep(bool);

impl Change for Keep {
    type Outcome = ();
    const EVENT: Event = Event::Lock;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        txn.head.lock = txn.head.lock.take().filter(|_| self.0).map(|lock| renewed(lock, txn));
        txn.keep_head();
        Ok(())
    }
}
