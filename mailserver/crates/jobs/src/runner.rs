//! The workers of one process: it claims jobs, and takes its turn at what falls due with time.

use std::sync::Arc;
use std::time::Duration;

use admin_api::Window;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prometheus_client::registry::Registry;
use store::Due;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::record::{JobRecord, RECORD_AWAITED_SECONDS, item};
use crate::silence::Silences;
use crate::{Board, Error};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60);
const ITEMS_PER_LOOK: usize = 64;
const MISSED_HEARTBEATS: u32 = 3;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Shown as a job's runner.
    pub host: String,
    /// Jobs at a time on this runner.
    pub max_running: usize,
    /// Accounts at a time in a job that does not say.
    pub parallel: u32,
    /// How long after its runner's last heartbeat a job is taken over.
    pub lease: Duration,
    /// How long a job is kept after it has ended. At least a day.
    pub retention: Duration,
    /// Ceph's health checks that pause batches, as HEALTH_ERR does.
    pub unhealthy_checks: Vec<String>,
    /// When reshards that are not urgent may start, and batches of them run. Without one, always.
    pub reshard_window: Option<Window>,
    /// Those at a time in the whole store.
    pub max_reshards: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let checks = [
            "OSD_DOWN",
            "PG_AVAILABILITY",
            "PG_DEGRADED",
            "PG_BACKFILLING",
            "SLOW_OPS",
            "OSD_FULL",
            "OSD_BACKFILLFULL",
            "POOL_FULL",
        ];
        Self {
            host: String::new(),
            max_running: 4,
            parallel: 4,
            lease: Duration::from_secs(30),
            retention: Duration::from_hours(30 * 24),
            unhealthy_checks: checks.map(String::from).into(),
            reshard_window: None,
            max_reshards: 1,
        }
    }
}

#[derive(Clone)]
pub struct Runner {
    pub(crate) board: Board,
    pub(crate) settings: Arc<Settings>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Runner {
    pub fn new(board: Board, settings: Settings, registry: &mut Registry) -> Self {
        Self { board, settings: Arc::new(settings), metrics: Arc::new(Metrics::new(registry)) }
    }

    /// On `shutdown` it finishes the accounts that it has begun, and hands its jobs back.
    pub async fn run(self, shutdown: CancellationToken) {
        let workers = async { tokio::join!(biased; self.keep_house(), self.keep_resharding()) };
        tokio::join!(biased; self.run_jobs(&shutdown), shutdown.run_until_cancelled(workers));
    }

    async fn run_jobs(&self, shutdown: &CancellationToken) {
        let (mut running, mut silences) = (FuturesUnordered::new(), Silences::default());
        while !shutdown.is_cancelled() {
            let has_room = running.len() < self.settings.max_running;
            // The running jobs must go on beating while the next is looked for.
            let mut look = std::pin::pin!(self.claim_one(has_room, &mut silences));
            let mut some_ended = false;
            let claimed = loop {
                tokio::select! {
                    biased;
                    claimed = &mut look => break claimed,
                    Some(()) = running.next() => some_ended = true,
                }
            };
            if let Some(record) = claimed {
                running.push(self.run_job(record, shutdown.clone()));
            } else if !some_ended {
                tokio::select! {
                    biased;
                    () = shutdown.cancelled() => {}
                    Some(()) = running.next() => {}
                    _ = timeout(POLL_INTERVAL, self.board.submitted.notified()) => {}
                }
            }
        }
        running.count().await;
    }

    /// One at a time, as its lease is running from the moment of the claim.
    async fn claim_one(&self, has_room: bool, silences: &mut Silences) -> Option<JobRecord> {
        if !has_room {
            return None;
        }
        let mut claimed = None;
        let due = self.board.claimable.due(self.board.store.now().as_second(), ITEMS_PER_LOOK).await;
        let due = due.inspect_err(|error| tracing::warn!(%error, "cannot look for jobs")).unwrap_or_default();
        silences.keep_only(&due);
        for due in due {
            if let Err(error) = self.look_at(&due, silences, &mut claimed).await {
                tracing::warn!(job = due.id, %error, "cannot claim a job");
            }
            if claimed.is_some() {
                break;
            }
        }
        claimed
    }

    /// Claims the job if it can, and moves its item to when it is next to be looked at.
    async fn look_at(
        &self,
        due: &Due<()>,
        silences: &mut Silences,
        claimed: &mut Option<JobRecord>,
    ) -> Result<(), Error> {
        let (board, now) = (&self.board, self.board.store.now().as_second());
        let mut record = match board.record(&due.id).await {
            Ok(Some(record)) => record,
            Ok(None) if now < due.time + RECORD_AWAITED_SECONDS => return Ok(()),
            Ok(None) => {
                board.forget_passwords(&due.id).await?;
                return Ok(board.claimable.remove(due).await?);
            }
            // Perhaps it is of a kind that only a newer runner knows. It must not block the queue.
            Err(error @ Error::Store(store::Error::Damaged(_))) => {
                board.claimable.push(&Due { time: now + 60, ..due.clone() }).await?;
                return board.claimable.remove(due).await.map_err(Error::from).and(Err(error));
            }
            Err(error) => return Err(error),
        };
        if !record.job.state.has_ended() && record.claimable_at().as_second() <= now {
            if let Some(lease) = &record.lease
                && silences.of(&due.id, lease.until) < MISSED_HEARTBEATS * self.heartbeat_gap()
            {
                return Ok(());
            }
            let Some((current, is_ours)) = self.claim(&record).await? else { return Ok(()) };
            *claimed = is_ours.then(|| current.clone());
            record = current;
        }
        if record.job.state.has_ended() {
            self.expire_later(&record).await?;
        } else {
            // Its creator may have died before listing it.
            board.list.insert(&record.list_key(), &record.job.id).await?;
            let next = item(record.claimable_at(), &due.id);
            // Only a later item is sure not to be one that another runner is about to remove.
            if next.time <= now.max(due.time) {
                return Ok(());
            }
            board.claimable.push(&next).await?;
        }
        Ok(board.claimable.remove(due).await?)
    }

    async fn keep_house(&self) {
        loop {
            let chores = async {
                while self.board.store.do_due_work().await? + self.expire().await? > 0 {}
                Ok::<(), Error>(())
            };
            let done = self.board.store.exclusively("housekeeping", chores).await;
            if let Err(error) = done.map_err(Error::from).and_then(Option::transpose) {
                tracing::warn!(event = "due_work_failed", %error, "due work is put off");
            }
            sleep(HOUSEKEEPING_INTERVAL).await;
        }
    }
}
