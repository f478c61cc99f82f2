//! To how many recipients each account may send in an hour, from this process.
//!
//! What scripts send is counted apart from the user's own mail, as anybody can set a script off.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use store::{AccountName, EnqueueError, Enqueued, Error, NewSubmission, SubmissionKind, Submissions};
use tokio::time::Instant;

const HOUR: Duration = Duration::from_hours(1);
const MAX_BUDGETS: usize = 200_000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Budget {
    account: AccountName,
    is_for_scripts: bool,
}

impl Budget {
    fn of(account: &AccountName, kind: SubmissionKind) -> Self {
        Self { account: account.clone(), is_for_scripts: kind != SubmissionKind::Submission }
    }
}

/// An hour's worth can be used at once, and comes back evenly. Clones share the counts. The default has no limit.
#[derive(Clone, Default)]
pub struct SendingRate {
    /// The time in which one comes back.
    interval: Duration,
    /// When each budget is whole again.
    restored: Arc<Mutex<BTreeMap<Budget, Instant>>>,
}

impl SendingRate {
    pub fn new(per_hour: NonZeroU32) -> Self {
        Self { interval: HOUR / per_hour.get(), restored: Arc::default() }
    }

    /// Only mail that is new to the queue counts, or may be.
    pub async fn enqueue(&self, queue: &Submissions, new: NewSubmission) -> Result<Enqueued, EnqueueError> {
        let (account, kind, count) = (new.account.clone(), new.kind, new.recipients.len());
        if !self.take(&account, kind, count) {
            return Err(EnqueueError::Full);
        }
        let outcome = queue.enqueue(new).await;
        if !matches!(outcome, Ok(Enqueued::New) | Err(EnqueueError::Store(Error::OutcomeUnknown))) {
            self.give_back(&Budget::of(&account, kind), count);
        }
        outcome
    }

    /// False, with nothing taken, if the account has less left.
    pub fn take(&self, account: &AccountName, kind: SubmissionKind, count: usize) -> bool {
        let (budget, now, mut restored) = (Budget::of(account, kind), Instant::now(), self.restored.lock());
        let owed = restored.get(&budget).map_or(Duration::ZERO, |at| at.saturating_duration_since(now));
        let owed = owed.saturating_add(self.time_for(count));
        if owed > HOUR {
            return false;
        }
        if restored.len() >= MAX_BUDGETS {
            // Those that owe least are forgotten first.
            let mut times = Vec::from_iter(restored.values().copied());
            let median = *times.select_nth_unstable(MAX_BUDGETS / 2).1;
            restored.retain(|_, at| *at > median);
        }
        restored.insert(budget, now + owed);
        true
    }

    fn give_back(&self, budget: &Budget, count: usize) {
        if let Some(at) = self.restored.lock().get_mut(budget) {
            *at = at.checked_sub(self.time_for(count)).unwrap_or_else(Instant::now);
        }
    }

    fn time_for(&self, count: usize) -> Duration {
        self.interval.saturating_mul(count.try_into().unwrap_or(u32::MAX))
    }
}
