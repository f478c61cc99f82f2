//! The restore of a new cluster, and the age of the last good backup.

use admin_api::{Accounts, BackupStatus, Client, ClientError, Idempotency, JobSpec, RestoreState, Restored, Work};
use crds::{ClusterStatus, Restore, RestoreStatus, ShardPostCluster};
use jiff::Timestamp;

use crate::admin::Access;
use crate::conditions::{Progress, Verdict};
use crate::controller::Outcome;
use crate::job;
use crate::kubernetes::Kubernetes;

/// One night's backup may fail.
const MAX_AGE_HOURS: i64 = 48;
const RESTORING: &str = "Restoring";

fn wanted_restore(cluster: &ShardPostCluster) -> Option<&Restore> {
    cluster.spec.backup.as_ref()?.restore.as_ref()
}

/// Whether pods that have never served must still keep their mail ports closed.
pub fn awaits_restore(cluster: &ShardPostCluster) -> bool {
    let restore = cluster.status.as_ref().and_then(|status| status.restore.as_ref());
    wanted_restore(cluster).is_some() && !restore.is_some_and(|restore| restore.complete)
}

pub struct Backups {
    /// `None` if the store could not be asked.
    pub status: Option<BackupStatus>,
    /// Why no backup may start.
    pub hold: Option<String>,
}

/// `is_closed` says that the pods wait for a restore.
pub async fn tend(
    kubernetes: &Kubernetes,
    cluster: &ShardPostCluster,
    admin: &Access,
    is_closed: bool,
    outcome: &mut Outcome<ClusterStatus>,
) -> Backups {
    let mut status = match admin {
        Ok(admin) if cluster.spec.backup.is_some() => admin.backup_status().await.map_err(|error| error.to_string()),
        Ok(_) => Err("the spec has no backup".to_owned()),
        Err(why) => Err(why.clone()),
    };
    let Some(restore) = wanted_restore(cluster) else { return Backups { status: status.ok(), hold: None } };
    let may_act = !cluster.spec.paused && outcome.verdict.is_ready();
    let mut hold = (is_closed || status.is_err()).then(|| "the cluster is being restored".to_owned());
    let mut verdict = Verdict::reconciling(RESTORING, status.as_ref().err().map_or("it has ended", String::as_str));
    if let (Ok(admin), Ok(known)) = (admin, &mut status) {
        let seen = outcome.status.restore.get_or_insert_default();
        seen.complete = known.restored.as_ref().is_some_and(|restored| fulfils(restored, restore));
        if is_closed {
            let submits = may_act && !seen.complete;
            let followed = follow(kubernetes, admin, restore, submits, seen).await;
            verdict = judge(seen, followed);
        }
        if seen.complete && restore.take_over && known.last.is_none() && !cluster.spec.paused {
            kubernetes.begin("take the backup repository over".to_owned());
            match admin.take_over_backups().await {
                Ok(taken) => *known = taken,
                Err(error) => hold = Some(error.to_string()),
            }
        }
    }
    if is_closed && !cluster.spec.stopped {
        let closed = Verdict::reconciling(RESTORING, "the mail ports are closed until the restore has ended");
        outcome.further.iter_mut().filter(|(type_, _)| *type_ == "Available").for_each(|it| it.1 = closed.clone());
        if may_act {
            outcome.look_again_in = Outcome::new((), verdict.clone()).look_again_in;
            outcome.verdict = verdict;
        }
    }
    Backups { status: status.ok(), hold }
}

/// The spec's number may have been changed while another backup was being restored.
fn fulfils(restored: &Restored, wanted: &Restore) -> bool {
    restored.state == RestoreState::Whole && wanted.number.is_none_or(|number| number.unsigned_abs() == restored.backup)
}

async fn follow(
    kubernetes: &Kubernetes,
    admin: &Client,
    restore: &Restore,
    submits: bool,
    seen: &mut RestoreStatus,
) -> Result<(), ClientError> {
    let backup = restore.number.map(i64::unsigned_abs);
    let key = format!("restore/{}", backup.map_or_else(|| "newest".to_owned(), |number| number.to_string()));
    let mut job = admin.job_by_key(&key).await?;
    if job.is_none() && submits {
        kubernetes.begin(format!("start {key}"));
        let spec = JobSpec { work: Work::RestoreAll { backup }, accounts: Accounts::All, window: None, parallel: None };
        job = Some(admin.submit(&spec, &Idempotency { key: Some(key) }).await?);
    }
    seen.run = job.as_ref().map(job::describe_run);
    Ok(())
}

fn judge(seen: &RestoreStatus, followed: Result<(), ClientError>) -> Verdict {
    let (progress, message) = match (followed, &seen.run) {
        _ if seen.complete => (Progress::Reconciling, "it has ended, and the mail ports are about to open".to_owned()),
        (Err(error @ ClientError::Unavailable(_)), _) => (Progress::Reconciling, error.to_string()),
        (Err(error), _) => (Progress::Stalled, error.to_string()),
        (Ok(()), None) => (Progress::Reconciling, "it has not started".to_owned()),
        (Ok(()), Some(run)) => {
            let Verdict { progress, message, .. } = job::judge(run, false);
            (progress, message)
        }
    };
    match progress {
        Progress::Stalled => Verdict::stalled("RestoreFailed", message),
        _ => Verdict::reconciling(RESTORING, message),
    }
}

/// The condition `BackedUp`. Whole hours, so that the status is not written at each look.
pub fn age(last_good: Option<Timestamp>, now: Timestamp) -> Verdict {
    let Some(time) = last_good else { return Verdict::reconciling("NoGoodBackup", "there is no good backup yet") };
    let hours = now.duration_since(time).as_hours().max(0);
    let message = format!("the last good backup began {hours} hours ago, at {time:.0}");
    if hours < MAX_AGE_HOURS { Verdict::ready("Recent", message) } else { Verdict::stalled("Overdue", message) }
}

#[cfg(test)]
mod tests {
    use admin_api::{Job, JobState};

    use super::*;
    use crate::cluster::examples::{at, store_job};

    #[test]
    fn a_backup_is_overdue_after_two_days() {
        let reasons = [None, Some(at(1)), Some(at(0))].map(|time| age(time, at(48 * 3600)).reason);
        assert_eq!(reasons, ["NoGoodBackup", "Recent", "Overdue"]);
        assert_eq!(
            age(Some(at(0)), at(7300)).message,
            "the last good backup began 2 hours ago, at 2030-01-10T00:00:00Z"
        );
    }

    #[test]
    fn only_the_backup_that_the_spec_names_opens_the_ports() {
        let restored = Restored { backup: 42, store: String::new(), state: RestoreState::Whole };
        let opens = |number| fulfils(&restored, &Restore { number, take_over: true });
        assert_eq!([None, Some(42), Some(41)].map(opens), [true, true, false]);
    }

    #[test]
    fn a_restore_stalls_only_if_it_needs_a_person() {
        let after =
            |state, complete| RestoreStatus { complete, run: Some(job::describe_run(&Job { state, ..store_job() })) };
        for (seen, followed, expected) in [
            (after(JobState::Running, false), Ok(()), RESTORING),
            (after(JobState::Done, false), Ok(()), RESTORING),
            (after(JobState::Failed, false), Ok(()), "RestoreFailed"),
            (after(JobState::Failed, true), Ok(()), RESTORING),
            (RestoreStatus::default(), Err(ClientError::Unavailable("away".into())), RESTORING),
            (RestoreStatus::default(), Err(ClientError::Refused("not empty".into())), "RestoreFailed"),
        ] {
            let verdict = judge(&seen, followed);
            assert_eq!((verdict.reason, verdict.is_ready()), (expected, false));
        }
    }
}
