//! State that belongs to the whole store, in namespaces whose names start with `~`. All that has to
//! be found again is in an index or a queue, so that no routine work lists a pool.

mod auth_flush;
mod backlog;
mod broadcast;
mod directory;
mod due;
mod essentials;
mod index;
mod listing;
mod marks;
mod placement;
mod records;
mod relocation;
mod room;
mod servers;
mod worker_lock;

use std::sync::Arc;

pub use auth_flush::{AuthFlush, AuthFlushes};
pub(crate) use backlog::{Backlog, Bell, Item, Shape, Tally, Ticket};
pub use backlog::{Census, QueuedContent};
pub use broadcast::{Broadcast, Broadcasts};
pub use directory::LastScrub;
pub(crate) use directory::{DirectoryEntry, is_established, register_account};
pub use due::{Due, DueQueue};
pub use essentials::Essentials;
pub(crate) use index::spread;
pub use index::{Index, IndexCursor};
pub(crate) use listing::Listing;
pub use marks::{Mark, MarkRefusal};
use objects::{Namespace, Objects};
pub use placement::OpenError;
pub(crate) use placement::{Placement, require_schema};
pub use records::{Records, Revision};
pub use relocation::{Phase as MovePhase, Relocation, Run as MoveRun, Whereabouts};
pub use servers::Registration;
pub(crate) use worker_lock::renew_until_lost;

use crate::learning::Collectors;
use crate::{Error, Pools};

pub(crate) const ADMIN: &str = "~admin";
pub(crate) const ACCOUNTS: &str = "~accounts";

/// The store's own indexes and queues.
pub(crate) struct StoreWide {
    pub directory: Index,
    pub servers: Index,
    /// Accounts whose oldest held message reaches the end of the undelete period.
    pub trash_due: DueQueue,
    pub tombstones: DueQueue,
    /// Accounts with an upload that expires.
    pub uploads_due: DueQueue,
    /// Accounts whose full-text index needs a new generation, or is capped.
    pub search_due: Index,
    pub submission_bell: Bell,
    pub learning_bell: Bell,
    pub collectors: Collectors,
}

impl StoreWide {
    pub async fn open(objects: &Arc<dyn Objects>, pools: &Pools) -> Result<Self, Error> {
        let open =
            |namespace, name, shards| Index::open(objects, pools.store_wide(), Namespace::new(namespace), name, shards);
        Ok(Self {
            directory: open(ACCOUNTS, "accounts", 256).await?,
            search_due: open(ACCOUNTS, "fts_due", 8).await?,
            servers: servers::index(objects, pools).await?,
            trash_due: DueQueue::on(open(ACCOUNTS, "trash_due", 16).await?),
            uploads_due: DueQueue::on(open(ACCOUNTS, "uploads", 16).await?),
            tombstones: DueQueue::on(open(ACCOUNTS, "tombstones", 16).await?),
            submission_bell: Bell::default(),
            learning_bell: Bell::default(),
            collectors: Collectors::default(),
        })
    }
}
