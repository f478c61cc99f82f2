//! What a store is opened with.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use objects::{Clock, Objects, Pool, Random};

use crate::StoreId;

/// The world outside the store.
#[derive(Clone)]
pub struct Backend {
    pub objects: Arc<dyn Objects>,
    pub pools: Pools,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
}

#[derive(Clone, Debug)]
pub struct Pools {
    /// Replicated, as it holds omap.
    pub index: Pool,
    /// Message bytes; may be erasure coded.
    pub data: Pool,
    /// Store-wide state. Without it, that lives in the index pool.
    pub system: Option<Pool>,
}

impl Pools {
    pub(crate) fn store_wide(&self) -> &Pool {
        self.system.as_ref().unwrap_or(&self.index)
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// With this, the store is never initialised, and any other store is refused.
    pub expected_id: Option<StoreId>,
    /// Bytes of a message in one object. Each blob records its own, so it may change at any time.
    pub chunk_size: NonZeroU32,
    /// UIDs in one object, for new mailboxes. At most [`Settings::MAX_SHARD_SIZE`].
    pub mailbox_shard_size: NonZeroU32,
    /// Commits kept in an account's change log. At most [`Settings::MAX_LOG_RETENTION`].
    pub log_retention: u64,
    /// Keys in one thread object before it is split.
    pub thread_object_keys: u64,
    /// Memory for the cached state of all accounts together.
    pub cache_bytes: u64,
    /// Where a large message waits, in a file without a name, while it arrives.
    pub spool_dir: PathBuf,
    /// No new attempt at an operation starts after this long.
    pub patience: Duration,
}

impl Settings {
    pub const MAX_SHARD_SIZE: u32 = 100_000;
    pub const MAX_LOG_RETENTION: u64 = 100_000;
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            expected_id: None,
            chunk_size: const { NonZeroU32::new(4 << 20).unwrap() },
            mailbox_shard_size: const { NonZeroU32::new(Self::MAX_SHARD_SIZE).unwrap() },
            log_retention: 10_000,
            thread_object_keys: 100_000,
            cache_bytes: 256 << 20,
            spool_dir: std::env::temp_dir(),
            // Longer than one RADOS time-out, so that a commit whose answer is lost is sent again.
            patience: Duration::from_secs(90),
        }
    }
}
