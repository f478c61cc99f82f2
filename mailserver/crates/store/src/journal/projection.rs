//! Large values, such as all the entries of a mailbox: read once, then kept current from records.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Error;
use crate::cache::Slot;
use crate::error::{Attempt, Interrupted};
use crate::ids::Seq;
use crate::journal::{Journal, Position, Reader, Record};

/// How to read a value and how records change it.
pub(crate) trait Source: Sync {
    /// Cheap to clone.
    type Value: Clone + Send + Sync + 'static;

    fn slot(&self) -> Slot;

    /// Reads the objects alone, and gives the highest stamp that it met.
    fn load(&self, journal: &Journal) -> impl Future<Output = Result<(Self::Value, Seq), Error>> + Send;

    fn apply(&self, value: &mut Self::Value, records: &[Arc<Record>]) -> Result<(), Error>;

    fn bytes(value: &Self::Value) -> u64;
}

/// Pages read while others write are of different moments: each reflects every commit up to
/// `oldest`, and none after `newest`. Applying the records from `oldest` to any commit at or after
/// `newest` makes them all of that one.
struct Projection<V> {
    value: V,
    oldest: Position,
    newest: Seq,
}

/// A user's own hold on a projection, which outlasts eviction from the shared cache.
pub(crate) struct Held<V> {
    own: Arc<Mutex<Option<Arc<Projection<V>>>>>,
    shares: bool,
}

impl<V> Held<V> {
    /// Neither takes from the shared cache nor adds to it.
    pub fn uncached() -> Self {
        Self { own: Arc::default(), shares: false }
    }
}

impl<V> Default for Held<V> {
    fn default() -> Self {
        Self { own: Arc::default(), shares: true }
    }
}

impl<V> Clone for Held<V> {
    fn clone(&self) -> Self {
        Self { own: Arc::clone(&self.own), shares: self.shares }
    }
}

impl Journal {
    /// Whatever is cached, however old.
    pub fn last_projection<S: Source>(&self, source: &S) -> Option<S::Value> {
        Some(self.context.cache.get::<Projection<S::Value>>(&self.account, source.slot())?.value.clone())
    }
}

impl Reader {
    /// The value as of this reader's snapshot.
    pub async fn project<S: Source>(&self, source: &S, held: &Held<S::Value>) -> Attempt<S::Value> {
        let projection = match self.caught_up(source, held).await? {
            Some(projection) => projection,
            None => {
                let (value, newest) = source.load(&self.journal).await?;
                let oldest = self.snapshot.position.at(self.snapshot.applied);
                let loaded = Arc::new(Projection { value, oldest, newest });
                *held.own.lock() = Some(Arc::clone(&loaded));
                if newest > self.snapshot.seq() {
                    return Err(Interrupted::Stale);
                }
                self.advance(source, held, &loaded, self.snapshot.tail())?
            }
        };
        let mut value = projection.value.clone();
        *held.own.lock() = Some(projection);
        source.apply(&mut value, &self.pending)?;
        Ok(value)
    }

    /// `None` if there is nothing to start from, or the log no longer reaches back to it.
    async fn caught_up<S: Source>(
        &self,
        source: &S,
        held: &Held<S::Value>,
    ) -> Attempt<Option<Arc<Projection<S::Value>>>> {
        let position = self.snapshot.position;
        let shared = self.journal.context.cache.get::<Projection<S::Value>>(&self.journal.account, source.slot());
        let mut candidates: Vec<_> =
            [held.own.lock().clone(), shared.filter(|_| held.shares)].into_iter().flatten().collect();
        candidates.retain(|candidate| candidate.oldest.incarnation == position.incarnation);
        let too_new = candidates.iter().any(|candidate| candidate.newest > position.seq);
        candidates.retain(|candidate| candidate.newest <= position.seq);

        if let Some(start) = candidates.into_iter().max_by_key(|candidate| candidate.oldest.seq) {
            if start.oldest == position && start.newest == position.seq {
                return Ok(Some(start));
            }
            if let Some(records) = self.journal.records_after(&self.snapshot, start.oldest.seq).await?
                && !records.iter().any(|record| record.abridged)
            {
                return self.advance(source, held, &start, &records).map(Some);
            }
        }
        if too_new { Err(Interrupted::Stale) } else { Ok(None) }
    }

    fn advance<S: Source>(
        &self,
        source: &S,
        held: &Held<S::Value>,
        start: &Projection<S::Value>,
        records: &[Arc<Record>],
    ) -> Attempt<Arc<Projection<S::Value>>> {
        let mut value = start.value.clone();
        source.apply(&mut value, records)?;
        let (position, bytes) = (self.snapshot.position, S::bytes(&value));
        let projection = Arc::new(Projection { value, oldest: position, newest: position.seq });

        let (cache, account) = (&self.journal.context.cache, &self.journal.account);
        let shared = cache.get::<Projection<S::Value>>(account, source.slot());
        if held.shares && shared.is_none_or(|shared| !position.is_before(shared.oldest)) {
            cache.put(account, source.slot(), Arc::clone(&projection), bytes);
        }
        Ok(projection)
    }
}
