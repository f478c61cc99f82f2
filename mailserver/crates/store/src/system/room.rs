//! A full cluster refuses only data, so that the work which makes room can go on. What would fill the
//! OSDs with keys is held back by `Transaction::require_room` instead.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::Store;

const LOOK_INTERVAL: Duration = Duration::from_secs(30);
const LOOK_INTERVAL_WHILE_FULL: Duration = Duration::from_secs(5);

impl Store {
    /// Asks Ceph, and goes by its last answer if there is none. A pool's quota does not count, as keys are outside it.
    pub async fn is_cluster_full(&self) -> bool {
        if let Ok(health) = self.cluster_health().await {
            self.context.is_full.store(health.checks.iter().any(|check| check == "OSD_FULL"), Ordering::Relaxed);
        }
        self.context.is_full.load(Ordering::Relaxed)
    }

    /// Never returns.
    pub async fn watch_room(&self) {
        loop {
            tokio::time::sleep(if self.is_cluster_full().await { LOOK_INTERVAL_WHILE_FULL } else { LOOK_INTERVAL })
                .await;
        }
    }
}
