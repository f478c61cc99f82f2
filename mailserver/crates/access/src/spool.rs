//! Room on the disk for messages that are arriving, which their senders can keep there for a long time.
//!
//! An account gets a quarter of it, and all accounts together three quarters, so that the MTA always has some.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use store::AccountName;

/// So much stays in memory, and is never refused.
const UNCOUNTED_BYTES: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("too many large messages are arriving; try again later")]
pub struct SpoolFull;

/// Clones share the room. The default has no limit.
#[derive(Clone)]
pub struct Spool {
    size: u64,
    taken: Arc<Mutex<Taken>>,
}

#[derive(Default)]
struct Taken {
    in_all: u64,
    by_accounts: u64,
    by_each: BTreeMap<AccountName, u64>,
}

/// Holds its room until it is dropped.
pub struct SpoolClaim {
    spool: Spool,
    account: Option<AccountName>,
    bytes: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self::new(u64::MAX)
    }
}

impl Spool {
    pub const SHARES: u64 = 4;

    pub fn new(size: u64) -> Self {
        Self { size, taken: Arc::default() }
    }

    /// For no room yet. The MTA has no account.
    pub fn claim(&self, account: Option<&AccountName>) -> SpoolClaim {
        SpoolClaim { spool: self.clone(), account: account.cloned(), bytes: 0 }
    }
}

impl SpoolClaim {
    /// Whether it could grow so far now. It takes nothing, as announcing a size costs a client nothing.
    pub fn check(&self, bytes: u64) -> Result<(), SpoolFull> {
        self.lacking(bytes).map_or(Ok(()), |more| self.fit(&self.spool.taken.lock(), more))
    }

    /// After a refusal it holds what it held before.
    pub fn grow_to(&mut self, bytes: u64) -> Result<(), SpoolFull> {
        let Some(more) = self.lacking(bytes) else { return Ok(()) };
        let mut taken = self.spool.taken.lock();
        self.fit(&taken, more)?;
        taken.in_all += more;
        if let Some(account) = &self.account {
            taken.by_accounts += more;
            *taken.by_each.entry(account.clone()).or_default() += more;
        }
        self.bytes = bytes;
        Ok(())
    }

    fn lacking(&self, bytes: u64) -> Option<u64> {
        (bytes > self.bytes.max(UNCOUNTED_BYTES)).then(|| bytes - self.bytes)
    }

    fn fit(&self, taken: &Taken, more: u64) -> Result<(), SpoolFull> {
        let (size, share) = (self.spool.size, self.spool.size / Spool::SHARES);
        let fits = |held: u64, most| held.checked_add(more).is_some_and(|sum| sum <= most);
        let account_has_room = self.account.as_ref().is_none_or(|account| {
            fits(taken.by_each.get(account).copied().unwrap_or(0), share) && fits(taken.by_accounts, size - share)
        });
        (account_has_room && fits(taken.in_all, size)).then_some(()).ok_or(SpoolFull)
    }
}

impl Drop for SpoolClaim {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut taken = self.spool.taken.lock();
        taken.in_all -= self.bytes;
        if let Some(account) = self.account.take() {
            taken.by_accounts -= self.bytes;
            if let Some(own) = taken.by_each.remove(&account).filter(|own| *own > self.bytes) {
                taken.by_each.insert(account, own - self.bytes);
            }
        }
    }
}
