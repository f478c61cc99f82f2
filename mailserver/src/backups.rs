//! What every process does about backups, whether or not it makes them.

use std::time::Duration;

use admin_api::RestoreState;
use anyhow::ensure;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use store::Store;

use crate::config::Role;

const LOOK_INTERVAL: Duration = Duration::from_secs(30);

/// Mail that arrived in a half restored store would take the UIDs of mail that is still to come.
pub(crate) async fn refuse_while_restoring(store: &Store, role: Role) -> anyhow::Result<()> {
    let restored = if role == Role::Runner { None } else { backup::status(store).await?.restored };
    ensure!(
        restored.is_none_or(|restored| restored.state != RestoreState::Begun),
        "the store is being restored from a backup; until that has ended, only server.role: runner can run"
    );
    Ok(())
}

/// From the store, so that every process says the same, also after a restart.
pub(crate) fn measure(store: &Store, is_enabled: bool, metrics: &mut Registry) {
    let (enabled, last_good, store) = (<Gauge>::default(), <Gauge>::default(), store.clone());
    enabled.set(is_enabled.into());
    metrics.register("imapceph_backup_enabled", "1 if a backup repository is configured", enabled);
    let help = "When the last good backup began, or 0";
    metrics.register("imapceph_backup_last_good_timestamp_seconds", help, last_good.clone());
    if is_enabled {
        tokio::spawn(async move {
            loop {
                if let Ok(status) = backup::status(&store).await {
                    last_good.set(status.last_good.map_or(0, |backup| backup.started.as_second()));
                }
                tokio::time::sleep(LOOK_INTERVAL).await;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use backup::object_store::memory::InMemory;
    use backup::{Backups, Location, Settings};
    use store::testing::Cluster;

    use super::*;

    #[tokio::test]
    async fn only_runners_start_in_a_half_restored_store() {
        let store = Cluster::new(1).start(store::Settings::default()).await.unwrap().store;
        let backups = Backups::new(store.clone(), Settings::new(Location::Other(Arc::new(InMemory::new()))));
        backups.begin().await.unwrap().finish(0, &Default::default()).await.unwrap();
        let snapshot = backups.snapshot(None).await.unwrap();
        snapshot.begin_whole().await.unwrap();
        for role in [Role::Server, Role::Push, Role::Runner] {
            assert_eq!(refuse_while_restoring(&store, role).await.is_ok(), role == Role::Runner);
        }
        snapshot.end_whole(false).await.unwrap();
        refuse_while_restoring(&store, Role::Server).await.unwrap();
    }
}
