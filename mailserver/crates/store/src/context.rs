//! What all the accounts of one open store share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use objects::{Clock, Objects, Random};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use crate::blob::shared::BodyKey;
use crate::cache::Cache;
use crate::metrics::Metrics;
use crate::schema::Conversions;
use crate::system::StoreWide;
use crate::{Error, Pools, Settings, StoreId};

pub(crate) struct Context {
    pub id: StoreId,
    /// Tells this process's notifies from those of others.
    pub process: u64,
    /// Seconds since 1970.
    pub opened: i64,
    pub objects: Arc<dyn Objects>,
    pub pools: Pools,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
    pub settings: Settings,
    pub metrics: Metrics,
    pub cache: Cache,
    pub wide: StoreWide,
    pub body_key: BodyKey,
    pub conversions: Conversions,
    /// As Ceph last said.
    pub is_full: AtomicBool,
    /// Work that outlives the call that started it.
    pub tasks: TaskTracker,
    /// Bounds the memory of large chunks on their way to the data pool.
    pub large_chunks: Semaphore,
    /// Bounds the memory of blocks that are being folded.
    pub folds: Semaphore,
    /// Bounds the notifies that wait for dead watchers.
    pub notifies: Arc<Semaphore>,
}

impl Context {
    /// Seconds since 1970.
    pub fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.settings.patience
    }

    /// For what can simply be refused and tried again by the client, which should not have to sit
    /// through a second time-out for that.
    pub fn early_deadline(&self) -> Instant {
        Instant::now() + self.settings.patience / 3
    }

    /// A random wait that grows with the rounds lost, so that rivals fall out of step.
    pub async fn back_off(&self, rounds_lost: u32) {
        let millis = (1 + self.random.next_u64() % 10) * u64::from(rounds_lost.min(16));
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

/// Runs work that would hold up the other tasks of a thread.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unavailable(error.to_string()))
}
