//! The one commit point of an account.
//!
//! ```text
//!            change log            journal, in the registry
//!   ──┬───────────────────────┬────────────────────────────┬──▶
//!   floor                  applied                        seq
//!     └ also in the other objects ┘└ laid over them by readers ┘
//! ```
//!
//! A commit is one write to the registry, guarded by `seq`. Its record holds the *final value* of
//! all that it changes, so laying a record over an object, or writing it there, can be repeated
//! without harm. Each object carries a stamp, the commit up to which it is written.

mod checkpoint;
mod commit;
mod head;
mod log;
mod projection;
mod puts;
mod reader;
mod record;
mod refresh;
mod send;
mod snapshot;
mod spill;
mod transaction;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use objects::{Namespace, ObjectId};
use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) use commit::Change;
pub use head::AccountLock;
pub(crate) use head::{Access, Head};
pub(crate) use projection::{Held, Source};
pub(crate) use reader::{Prefetched, Reader};
pub(crate) use record::{Event, Record};
pub(crate) use snapshot::{Position, Snapshot};
pub(crate) use transaction::Transaction;

use crate::account::Reservations;
use crate::cache::Slot;
use crate::context::Context;
use crate::hub::Doorbell;
use crate::queue::Queue;
use crate::{AccountName, Bounds, layout};

const RIVALRY_LASTS: Duration = Duration::from_secs(1);

/// One for each account that this process is using.
pub(crate) struct Journal {
    pub context: Arc<Context>,
    pub account: AccountName,
    pub doorbell: Doorbell,
    pub reservations: Reservations,
    /// A task is releasing held mail.
    pub releasing: AtomicBool,
    /// A task is folding the full-text index.
    pub folding: AtomicBool,
    /// Held while a catalog is loaded or brought up to date.
    pub cataloguing: tokio::sync::Mutex<()>,
    /// When this process last lost a commit to another.
    rivalry: Mutex<Option<Instant>>,
    namespace: Namespace,
    commits: Queue<commit::Request>,
    checkpointing: Arc<tokio::sync::Mutex<()>>,
    /// The furthest that this process has seen; the snapshot itself can be evicted.
    seen: Mutex<Option<Position>>,
}

impl Journal {
    pub fn new(context: Arc<Context>, account: AccountName) -> Self {
        Self {
            context,
            namespace: Namespace::new(account.as_str()),
            account,
            doorbell: Doorbell::default(),
            reservations: Reservations::default(),
            releasing: AtomicBool::new(false),
            folding: AtomicBool::new(false),
            rivalry: Mutex::default(),
            cataloguing: Default::default(),
            commits: Queue::default(),
            checkpointing: Arc::default(),
            seen: Mutex::default(),
        }
    }

    pub fn index_object(&self, name: &str) -> ObjectId {
        ObjectId::new(&self.context.pools.index, &self.namespace, name)
    }

    pub fn data_object(&self, name: String) -> ObjectId {
        ObjectId::new(&self.context.pools.data, &self.namespace, name)
    }

    pub fn registry(&self) -> ObjectId {
        self.index_object(layout::REGISTRY)
    }

    pub fn bounds(&self) -> Bounds {
        self.context.settings.bounds
    }

    fn slot(&self, seq: crate::ids::Seq) -> String {
        layout::journal_slot(seq, self.bounds().journal_slots)
    }

    fn has_rival(&self) -> bool {
        self.rivalry.lock().is_some_and(|since| since.elapsed() < RIVALRY_LASTS)
    }

    /// While this holds, the cached snapshot is as good as one just read.
    pub fn is_committing(&self) -> bool {
        self.commits.has_worker()
    }

    /// The newest snapshot that this process has seen, which other processes may have outdated.
    pub fn cached(&self) -> Option<Arc<Snapshot>> {
        let seen = *self.seen.lock();
        let snapshot = self.context.cache.get::<Snapshot>(&self.account, Slot::Snapshot)?;
        seen.is_none_or(|seen| !snapshot.position.is_before(seen)).then_some(snapshot)
    }

    /// Merges what was just read or written with what is cached, and returns the newest of both.
    fn install(&self, offered: Snapshot) -> Arc<Snapshot> {
        let mut seen = self.seen.lock();
        let cached = self.context.cache.get::<Snapshot>(&self.account, Slot::Snapshot);
        let newest = match cached.filter(|cached| cached.position.incarnation == offered.position.incarnation) {
            Some(cached) if cached.seq() >= offered.seq() && cached.applied >= offered.applied => return cached,
            Some(cached) if cached.seq() >= offered.seq() => {
                Snapshot::clone(&cached).applied_to(offered.applied, self.bounds())
            }
            Some(cached) => offered.applied_to(cached.applied, self.bounds()),
            None => offered,
        };
        if seen.is_none_or(|seen| !newest.position.is_before(seen)) {
            *seen = Some(newest.position);
        }
        let newest = Arc::new(newest);
        self.context.cache.put(&self.account, Slot::Snapshot, Arc::clone(&newest), newest.bytes());
        newest
    }
}
