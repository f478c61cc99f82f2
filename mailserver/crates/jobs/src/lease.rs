//! One runner's hold on one job: the claim, the heartbeats, and letting go.

use std::time::Duration;

use admin_api::JobState;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::batch::{Batch, Progress};
use crate::gate::Wait;
use crate::record::{JobRecord, Lease, item};
use crate::{Error, Runner};

/// A job that takes its runner down each time must not do so for ever.
const MAX_FRUITLESS_TAKEOVERS: u32 = 50;
const MAX_HEARTBEAT_GAP: Duration = Duration::from_secs(2);
const RETRY_AFTER_ERROR: Duration = Duration::from_secs(15);

fn after(now: Timestamp, duration: Duration) -> Timestamp {
    now.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Resuming it has it looked at sooner.
fn paused(now: Timestamp) -> Wait {
    Wait { reason: "it is paused".into(), until: after(now, Duration::from_mins(1)) }
}

/// Why a job's work has returned.
enum Ending {
    Complete,
    Pause(Wait),
    /// Cancelled or paused, or this runner is stopping.
    Interrupted,
}

struct RunningTime {
    /// Milliseconds under earlier leases.
    before: u64,
    since: Instant,
}

impl RunningTime {
    fn stamp(&self, progress: &Mutex<Progress>) -> Progress {
        let mut progress = progress.lock().clone();
        progress.totals.milliseconds = self.before + self.since.elapsed().as_millis() as u64;
        progress
    }
}

impl Runner {
    pub(crate) fn heartbeat_gap(&self) -> Duration {
        MAX_HEARTBEAT_GAP.min(self.settings.lease / 4)
    }

    /// Takes the lease if the job is still claimable, or lets the job wait. Returns the record as it
    /// then is, and whether it is ours.
    pub(crate) async fn claim(&self, seen: &JobRecord) -> Result<Option<(JobRecord, bool)>, Error> {
        let wait = self.gate(&seen.job.spec).await?;
        let (now, token) = (self.board.store.now(), self.board.random.next_u64());
        let claim = |mut record: JobRecord| {
            if record.job.state.has_ended() || record.claimable_at().as_second() > now.as_second() {
                return None;
            }
            if record.lease.take().is_some() {
                record.job.takeovers += 1;
                record.fruitless_takeovers += 1;
            }
            record.job.reason = None;
            if record.job.cancel_requested {
                record.end(JobState::Cancelled, now);
            } else if record.fruitless_takeovers > MAX_FRUITLESS_TAKEOVERS {
                record.job.reason =
                    Some(format!("{MAX_FRUITLESS_TAKEOVERS} runners in a row were lost without getting any further"));
                record.end(JobState::Failed, now);
            } else if let Some(wait) = record.job.paused.then(|| paused(now)).as_ref().or(wait.as_ref()) {
                (record.job.state, record.job.reason, record.not_before) =
                    (JobState::Waiting, Some(wait.reason.clone()), wait.until);
            } else {
                (record.job.state, record.job.runner) = (JobState::Running, Some(self.settings.host.clone()));
                record.job.started.get_or_insert(now);
                record.lease = Some(Lease { token, until: after(now, self.settings.lease) });
            }
            Some(record)
        };
        let Some(record) = self.board.change(&seen.job.id, claim).await? else { return Ok(None) };
        let is_ours = record.lease.as_ref().is_some_and(|lease| lease.token == token);
        if is_ours {
            let (job, takeover) = (&record.job, seen.lease.is_some());
            self.metrics.claim_wait.observe(now.duration_since(seen.claimable_at()).as_secs_f64().max(0.0));
            self.metrics.takeovers.inc_by(takeover.into());
            tracing::info!(event = "job_started", job = job.id, kind = job.spec.work.kind(), takeover, "running a job");
        }
        Ok(Some((record, is_ours)))
    }

    pub(crate) async fn run_job(&self, record: JobRecord, shutdown: CancellationToken) {
        let job = &record.job;
        let progress = Mutex::new(Progress {
            checkpoint: record.checkpoint.clone(),
            totals: job.totals.clone(),
            per_mille: job.per_mille,
        });
        let (stop, pause) = (shutdown.child_token(), Mutex::new(None));
        let batch = Batch {
            runner: self,
            record: &record,
            progress: &progress,
            stop: &stop,
            paid_until: Instant::now().into(),
            pace: Default::default(),
        };
        let clock = RunningTime { before: job.totals.milliseconds, since: Instant::now() };
        let watch_gate = async {
            loop {
                sleep(MAX_HEARTBEAT_GAP).await;
                if let Ok(Some(wait)) = self.gate(&job.spec).await {
                    *pause.lock() = Some(wait);
                    stop.cancel();
                }
            }
        };
        self.metrics.running.inc();
        let result = tokio::select! {
            biased;
            result = batch.run() => Some(result),
            () = self.keep_lease(&record, || clock.stamp(&progress), &stop) => None,
            () = watch_gate => None,
        };
        self.metrics.running.dec();
        let ending = match result {
            None => {
                return tracing::warn!(event = "job_lease_lost", job = job.id, "another runner will go on with a job");
            }
            Some(Ok(true)) => Ending::Complete,
            Some(Ok(false)) => pause.into_inner().map_or(Ending::Interrupted, Ending::Pause),
            Some(Err(Error::Store(error @ store::Error::Damaged(_)))) => {
                let totals = &mut progress.lock().totals;
                totals.failed += 1;
                totals.problems.push(error.to_string());
                Ending::Complete
            }
            Some(Err(error)) => Ending::Pause(Wait {
                reason: error.to_string(),
                until: after(self.board.store.now(), RETRY_AFTER_ERROR),
            }),
        };
        if let Err(error) = self.let_go(&record, clock.stamp(&progress), ending).await {
            tracing::warn!(event = "job_lease_lost", job = job.id, %error, "another runner will go on with a job");
        }
    }

    /// Returns when the lease is lost, or cannot be renewed before it ends.
    async fn keep_lease(&self, ours: &JobRecord, progress: impl Fn() -> Progress, stop: &CancellationToken) {
        let mut held_until = Instant::now() + self.settings.lease;
        while Instant::now() < held_until {
            sleep(self.heartbeat_gap()).await;
            let (asked, until, now) = (Instant::now(), after(self.board.store.now(), self.settings.lease), progress());
            let renew = |record: &mut JobRecord| record.lease.iter_mut().for_each(|lease| lease.until = until);
            match timeout_at(held_until, self.write(ours, &now, renew)).await {
                Ok(Ok(Some(record))) => {
                    held_until = asked + self.settings.lease;
                    if record.job.cancel_requested || record.job.paused {
                        stop.cancel();
                    }
                }
                Ok(Err(error)) => tracing::warn!(job = ours.job.id, %error, "a heartbeat failed"),
                Ok(Ok(None)) | Err(_) => return,
            }
        }
    }

    async fn let_go(&self, ours: &JobRecord, progress: Progress, ending: Ending) -> Result<(), Error> {
        let now = self.board.store.now();
        let release = |record: &mut JobRecord| {
            record.lease = None;
            match &ending {
                Ending::Complete => {
                    record.job.per_mille = 1000;
                    record.end(if record.job.totals.failed == 0 { JobState::Done } else { JobState::Failed }, now);
                }
                _ if record.job.cancel_requested => record.end(JobState::Cancelled, now),
                Ending::Pause(wait) => {
                    (record.job.state, record.job.reason, record.not_before) =
                        (JobState::Waiting, Some(wait.reason.clone()), wait.until);
                }
                Ending::Interrupted => (record.job.state, record.not_before) = (JobState::Queued, now),
            }
        };
        let Some(record) = self.write(ours, &progress, release).await? else { return Ok(()) };
        let (job, kind, state) = (&record.job, record.job.spec.work.kind(), record.job.state.name());
        if job.state.has_ended() {
            self.metrics.ended.get_or_create(&[("kind", kind), ("state", state)]).inc();
            let admin_api::Totals { accounts, failed, unrepaired, .. } = job.totals;
            tracing::info!(
                event = "job_ended",
                job = job.id,
                kind,
                state,
                accounts,
                failed,
                unrepaired,
                "a job has ended"
            );
            return self.board.after_end(job).await;
        }
        tracing::info!(event = "job_paused", job = job.id, kind, reason = job.reason, "a job is paused");
        Ok(self.board.claimable.push(&item(record.not_before, &job.id)).await?)
    }

    /// Saves the progress and makes the change, if the lease is still ours.
    async fn write(
        &self,
        ours: &JobRecord,
        progress: &Progress,
        change: impl Fn(&mut JobRecord),
    ) -> Result<Option<JobRecord>, Error> {
        let token = |record: &JobRecord| record.lease.as_ref().map(|lease| lease.token);
        let mut was_ours = false;
        let save = |mut record: JobRecord| {
            was_ours = token(&record) == token(ours);
            if (&record.checkpoint, record.job.per_mille) != (&progress.checkpoint, progress.per_mille) {
                record.fruitless_takeovers = 0;
            }
            Progress { checkpoint: record.checkpoint, totals: record.job.totals, per_mille: record.job.per_mille } =
                progress.clone();
            change(&mut record);
            was_ours.then_some(record)
        };
        let record = self.board.change(&ours.job.id, save).await?;
        Ok(record.filter(|_| was_ours))
    }
}
