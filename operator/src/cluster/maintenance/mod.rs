//! The nightly scrub and backup, and the weekly sweep.
//!
//! The operator only starts them. Each is submitted with its window, so the runners pause it at the
//! window's end and while Ceph is unhealthy, also when the operator is away.

mod backups;
mod schedule;
#[cfg(test)]
mod tests;

use admin_api::{Client, ClientError, Hold, Idempotency};
use crds::{ClusterStatus, ScheduleStatus, ShardPostCluster};
use jiff::Timestamp;

pub use self::backups::awaits_restore;
pub use self::schedule::Schedule;
use self::schedule::{Seen, Step};
use crate::admin::Access;
use crate::conditions::Verdict;
use crate::controller::Outcome;
use crate::kubernetes::Kubernetes;
use crate::{job, time};

const ROLLOUT: &str = "a rollout runs";
/// Renewed with each look, so it ends by itself after the rollout, or if the operator dies.
const HOLD_SECONDS: u32 = 30;

/// A failure here is told in the schedule's status, and leaves the cluster `Ready`.
pub async fn tend(
    kubernetes: &Kubernetes,
    cluster: &ShardPostCluster,
    admin: &Access,
    is_rolling_out: bool,
    is_closed: bool,
    outcome: &mut Outcome<ClusterStatus>,
    now: Timestamp,
) {
    let hold = hold(cluster, is_rolling_out, outcome.status.ceph_health.as_deref());
    let backups = backups::tend(kubernetes, cluster, admin, is_closed, outcome).await;
    // The cluster's verdict names a window that is not valid.
    let (Ok([scrub, sweep]), Ok(backup)) = (Schedule::both(&cluster.spec.maintenance), Schedule::backup(&cluster.spec))
    else {
        return;
    };
    let known_good = outcome.status.backup.as_ref().and_then(|status| status.last_success.clone());
    for (schedule, status, hold) in [
        (scrub, &mut outcome.status.scrub, hold.as_deref()),
        (sweep, &mut outcome.status.sweep, hold.as_deref()),
        (backup, &mut outcome.status.backup, hold.as_deref().or(backups.hold.as_deref())),
    ] {
        let before = status.take().unwrap_or_default();
        let seen = match admin {
            Ok(admin) => observe(admin, &schedule, &before, now).await.map_err(|error| error.to_string()),
            Err(why) => Err(why.clone()),
        };
        let (mut after, step) = schedule.decide(&before, seen.as_ref().map_err(String::as_str), hold, now);
        if let (Some(step), Ok(admin)) = (step, admin) {
            take(kubernetes, admin, step, &mut after).await;
        }
        if let Some(last) = after.last.as_ref().filter(|_| after.last != before.last) {
            let Verdict { progress, message, .. } = job::judge(last, true);
            outcome.news.push(Verdict::new(progress, "MaintenanceEnded", format!("{}: {message}", schedule.name())));
        }
        *status = Some(after).filter(|after| *after != ScheduleStatus::default());
    }
    if cluster.spec.backup.is_some() {
        // The store also knows of backups that were started by hand.
        let last_good = backups.status.map_or(known_good, |it| it.last_good.map(|good| time::to_kube(good.started)));
        outcome.further.push(("BackedUp", backups::age(last_good.as_ref().map(time::from_kube), now)));
        outcome.status.backup.get_or_insert_default().last_success = last_good;
    }
    let schedules = [&outcome.status.scrub, &outcome.status.sweep, &outcome.status.backup];
    let has_work = schedules.into_iter().flatten().any(|status| status.current.is_some());
    if let Some(admin) = admin.as_ref().ok().filter(|_| has_work && hold.as_deref() == Some(ROLLOUT)) {
        kubernetes.begin("hold the batches back".to_owned());
        if let Err(error) = admin.hold_batches(&Hold { reason: ROLLOUT.to_owned(), seconds: HOLD_SECONDS }).await {
            tracing::warn!(%error, "the batches go on during the rollout");
        }
    }
}

/// Why nothing may be started now.
fn hold(cluster: &ShardPostCluster, is_rolling_out: bool, ceph_health: Option<&str>) -> Option<String> {
    if cluster.spec.paused {
        Some("the cluster is paused".to_owned())
    } else if is_rolling_out {
        Some(ROLLOUT.to_owned())
    } else {
        ceph_health.filter(|health| health.starts_with("HEALTH_ERR")).map(|health| format!("Ceph is in {health}"))
    }
}

async fn observe(
    admin: &Client,
    schedule: &Schedule,
    before: &ScheduleStatus,
    now: Timestamp,
) -> Result<Seen, ClientError> {
    let mut seen = Seen::default();
    if let Some(current) = &before.current {
        seen.current = match admin.job(&current.id).await {
            Err(ClientError::NotFound(_)) => None,
            found => Some(found?),
        };
    }
    if let Some(key) = schedule.latest_key(now) {
        seen.latest = admin.job_by_key(&key).await?;
    }
    Ok(seen)
}

async fn take(kubernetes: &Kubernetes, admin: &Client, step: Step, status: &mut ScheduleStatus) {
    let result = match step {
        Step::Submit { key, spec } => {
            kubernetes.begin(format!("start {key}"));
            admin.submit(&spec, &Idempotency { key: Some(key) }).await
        }
        Step::Cancel(id) => {
            kubernetes.begin(format!("cancel job {id}, whose window is no longer the spec's"));
            admin.cancel(&id).await
        }
    };
    match result {
        Ok(job) => status.current = Some(job::describe_run(&job)),
        Err(error) => status.waiting_for = Some(error.to_string()),
    }
}
