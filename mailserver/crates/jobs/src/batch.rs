//! A job's work over its accounts, some at a time, in memory that does not depend on their number.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Duration;

use admin_api::{Accounts, Totals, Work};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use store::{IndexCursor, SweepReport};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::record::{Checkpoint, JobRecord};
use crate::work::{self, Task};
use crate::{Error, Runner, existing_account};

const ENOUGH_PENDING: usize = 128;
/// With their pauses, these outlast the lock of a runner that has died.
pub(crate) const ATTEMPTS_PER_ACCOUNT: u32 = 8;

/// What the heartbeat writes into the record. The totals are exactly those of the accounts that the
/// checkpoint has passed.
#[derive(Clone, PartialEq)]
pub(crate) struct Progress {
    pub checkpoint: Checkpoint,
    pub totals: Totals,
    pub per_mille: u32,
}

pub(crate) struct Batch<'a> {
    pub runner: &'a Runner,
    pub record: &'a JobRecord,
    pub progress: &'a Mutex<Progress>,
    /// No further account is begun.
    pub stop: &'a CancellationToken,
    /// Up to when a migration has used up its rate.
    pub paid_until: Mutex<Instant>,
    /// An import's, for all its accounts.
    pub pace: OnceLock<transfer::Pace>,
}

fn decode(cursor: &[u8]) -> Result<IndexCursor, store::Error> {
    IndexCursor::decode(cursor).map_err(|error| store::Error::Damaged(error.to_string()))
}

impl Batch<'_> {
    /// Returns whether all is done.
    pub async fn run(&self) -> Result<bool, Error> {
        let board = &self.runner.board;
        match self.record.job.spec.work {
            Work::Sweep {} => self.sweep().await,
            Work::Backfill {} => {
                let both = async { Ok::<_, Error>((board.store.backfill_accounts().await?, board.backfill().await?)) };
                let Some((accounts, _)) = self.stop.run_until_cancelled(both).await.transpose()? else {
                    return Ok(false);
                };
                self.progress.lock().totals.accounts = accounts;
                Ok(true)
            }
            Work::Schema { version, .. } => self.migrate(version).await,
            Work::Backup {} | Work::Restore { .. } | Work::RestoreAll { .. } => self.with_repository().await,
            _ => self.each_account().await,
        }
    }

    async fn sweep(&self) -> Result<bool, Error> {
        let note = |report: &SweepReport| {
            let SweepReport { accounts, repaired, unrepaired, .. } = *report;
            let mut progress = self.progress.lock();
            let (problems, milliseconds) = (report.problems.clone(), progress.totals.milliseconds);
            progress.totals = Totals { accounts, repaired, unrepaired, problems, milliseconds, ..Totals::default() };
            progress.per_mille = 1000 * report.steps_done / SweepReport::STEPS;
            if self.stop.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let report = self.runner.board.store.sweep(note).await?;
        Ok(report.ok_or_else(|| Error::Conflict("another process is sweeping".into()))?.steps_done
            == SweepReport::STEPS)
    }

    pub fn parallel(&self) -> usize {
        self.record.job.spec.parallel.unwrap_or(self.runner.settings.parallel).max(1) as usize
    }

    pub async fn each_account(&self) -> Result<bool, Error> {
        while !self.stop.is_cancelled() {
            let pending = self.refill().await?;
            if pending.is_empty() {
                return Ok(true);
            }
            stream::iter(pending).for_each_concurrent(self.parallel(), |name| self.account(name)).await;
        }
        Ok(false)
    }

    /// The accounts to do next.
    pub async fn refill(&self) -> Result<Vec<String>, Error> {
        let Checkpoint { mut pending, cursor, .. } = self.progress.lock().checkpoint.clone();
        if pending.is_empty() && self.record.job.spec.accounts == Accounts::All {
            let mut cursor = decode(&cursor)?;
            let per_mille = self.runner.board.store.walked_per_mille(&cursor);
            let walk = async {
                while pending.len() < ENOUGH_PENDING {
                    let names = self.runner.board.store.walk_accounts(&mut cursor, ENOUGH_PENDING).await?;
                    if names.is_empty() {
                        break;
                    }
                    pending.extend(names.iter().map(ToString::to_string));
                }
                Ok::<_, Error>(())
            };
            // What was found before a time-out is kept, or a small store might never get through its 256 shards.
            let (walked, mut progress) = (walk.await, self.progress.lock());
            (progress.checkpoint.pending, progress.checkpoint.cursor) = (pending.clone(), cursor.encode_to_vec());
            progress.per_mille = per_mille;
            walked?;
        }
        Ok(pending)
    }

    async fn account(&self, name: String) {
        let (spec, mut totals) = (&self.record.job.spec, Totals { accounts: 1, ..Totals::default() });
        let Some(result) = self.attempts(&name, &mut totals).await else { return };
        match result {
            // The directory can name an account whose creation was cut short.
            Err(Error::NotFound(_)) if spec.accounts == Accounts::All => totals.skipped = 1,
            Err(error) => {
                tracing::error!(event = "job_account_failed", job = self.record.job.id, account = name, %error, "a job failed for an account");
                totals.failed = 1;
                totals.problems.push(format!("{name}: {error}"));
            }
            Ok(()) => {}
        }
        self.pass(&name, totals);
    }

    /// Moves the checkpoint past an account.
    pub fn pass(&self, name: &str, totals: Totals) {
        let spec = &self.record.job.spec;
        let outcome =
            [(totals.failed, "failed"), (totals.skipped, "skipped")].into_iter().find(|(count, _)| *count > 0);
        self.runner
            .metrics
            .accounts
            .get_or_create(&[("kind", spec.work.kind()), ("outcome", outcome.map_or("done", |(_, name)| name))])
            .inc();

        let mut progress = self.progress.lock();
        progress.checkpoint.pending.retain(|pending| pending != name);
        progress.checkpoint.positions.remove(name);
        work::add(&mut progress.totals, totals);
        if let Accounts::Named(all) = &spec.accounts {
            progress.per_mille = (1000 * progress.totals.accounts / all.len().max(1) as u64) as u32;
        } else if let Ok(cursor) = decode(&progress.checkpoint.cursor) {
            // Each of the pending accounts is an equal part of the way to the cursor.
            let ahead = self.runner.board.store.walked_per_mille(&cursor).saturating_sub(progress.per_mille);
            progress.per_mille += ahead / (progress.checkpoint.pending.len() as u32 + 1);
        }
    }

    /// `None` if the job was stopped first, so that the account stays pending.
    async fn attempts(&self, name: &str, totals: &mut Totals) -> Option<Result<(), Error>> {
        let (store, job) = (&self.runner.board.store, &self.record.job);
        let task = Task {
            store,
            job_id: &job.id,
            work: &job.spec.work,
            is_batch: job.spec.accounts == Accounts::All,
            scope: &self.record.scope,
        };
        let mut attempts = 0;
        while !self.stop.is_cancelled() {
            let position = || self.progress.lock().checkpoint.positions.get(name).copied();
            let (before, account) = (position(), existing_account(store, name));
            let attempt = async {
                match job.spec.work {
                    Work::Schema { messages_per_second, .. } => {
                        self.convert(&account.await?, messages_per_second).await
                    }
                    Work::Import { ref pass } => self.import(pass, name, totals).await,
                    _ => task.run(&account.await?, totals).await.map(|()| true),
                }
            };
            // A scrub can be long and holds no lock. Other work is not left half done if that can be helped.
            let is_scrub = matches!(job.spec.work, Work::Scrub { .. });
            let result = if is_scrub { self.stop.run_until_cancelled(attempt).await? } else { attempt.await };
            attempts = if position() == before { attempts + 1 } else { 1 };
            match result {
                Err(
                    Error::Unavailable(_)
                    | Error::Store(store::Error::Unavailable(_) | store::Error::OutcomeUnknown | store::Error::Locked),
                ) if attempts < ATTEMPTS_PER_ACCOUNT => {
                    self.stop.run_until_cancelled(tokio::time::sleep(Duration::from_millis(250 << attempts))).await?;
                }
                Ok(false) => break,
                result => return Some(result.map(drop)),
            }
        }
        None
    }
}
