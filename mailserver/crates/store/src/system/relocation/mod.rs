//! Moving the store-wide state from one pool to another, with no process running.
//!
//! ```text
//! Copying: copy, quarantine, compare, mark ──fence──▶ Clearing: remove the originals ──▶ Done
//!    └──abort──▶ Discarding: remove the copies
//! ```
//!
//! The pool that the fence names always has the whole state, and nothing here writes to its objects.
//! Each phase can be repeated, so whoever finds a run unfinished goes on with it.
//!
//! A process registers and then reads the fence; a run writes the fence and then reads the
//! registrations. So one of the two sees the other, unless the process could not register.

mod fence;
mod shelf;

use std::time::Duration;

use objects::{Pool, Version, WriteOp, WriteStep};

pub(super) use self::fence::{FENCE, Fence};
pub use self::fence::{Phase, Run};
use self::shelf::Shelf;
use super::placement::{MARK, Placement, object, refuse};
use super::{servers, worker_lock};
use crate::{Backend, OpenError, Pools, Settings, StoreId, format};

const QUARANTINE_SECONDS: i64 = 7 * 24 * 3600;
const MAX_RUNS: usize = 16;
const LOCK: &str = "system.move/lock";
const LOCK_POLL: Duration = Duration::from_secs(1);
const STOP_ALL: &str = "stop every process of the store, and try again";

/// Where the store-wide state is.
#[derive(Debug)]
pub struct Whereabouts {
    pub pool: Pool,
    /// Oldest first: the moves that still have a quarantine, and one that is unfinished.
    pub runs: Vec<Run>,
}

/// It goes by the fence, and ignores which system pool is configured.
pub struct Relocation<'a> {
    backend: &'a Backend,
    settings: &'a Settings,
    pools: Pools,
    id: StoreId,
    fence: Fence,
    /// `None` until there is a fence.
    version: Option<Version>,
}

impl<'a> Relocation<'a> {
    pub async fn open(backend: &'a Backend, settings: &'a Settings) -> Result<Self, OpenError> {
        let pools = Pools { system: None, ..backend.pools.clone() };
        let id = Placement { objects: &*backend.objects, pools: &pools, settings }.identify().await?;
        let mut relocation = Self { backend, settings, pools, id, fence: Fence::new(id.0, None), version: None };
        relocation.read_fence().await.map(|()| relocation)
    }

    pub fn whereabouts(&self) -> Whereabouts {
        Whereabouts { pool: self.home().clone(), runs: self.fence.runs.clone() }
    }

    /// Leaves the state in `to`, which can be the index pool, whatever was under way.
    pub async fn migrate(&mut self, to: &Pool) -> Result<(), OpenError> {
        self.alone(async |this| this.move_to(to).await).await
    }

    /// Undoes a run that has not reached the fence.
    pub async fn abort(&mut self) -> Result<(), OpenError> {
        self.alone(async |this| match this.fence.unfinished() {
            Some(run) if run.phase() == Phase::Clearing => refuse(format!(
                "run {} has taken effect; finish it with `system migrate --to {}`, or undo it with `system revert`",
                run.id, run.to
            )),
            _ => this.move_to(&this.home().clone()).await,
        })
        .await
    }

    /// Moves the state, as it is now, back to where this run found it.
    pub async fn revert(&mut self, run: &str) -> Result<(), OpenError> {
        self.alone(async |this| {
            let (Run { from, to, .. }, home) = (this.run(run)?, this.home());
            if ![from.as_str(), &to].contains(&home.as_str()) {
                return refuse(format!("since run {run}, the state has moved to {home}; use `system migrate --to`"));
            }
            this.move_to(&Pool::new(&from)).await
        })
        .await
    }

    /// Removes the quarantine of a run, and forgets the run.
    pub async fn clean_up(&mut self, run: &str) -> Result<(), OpenError> {
        self.alone(async |this| {
            let run = this.run(run)?;
            if run.phase() != Phase::Done {
                return refuse(format!("run {} is unfinished; use `system migrate` or `system abort`", run.id));
            }
            let left = run.since + QUARANTINE_SECONDS - this.now();
            if left > 0 {
                let hours = left.unsigned_abs().div_ceil(3600);
                return refuse(format!("a quarantine is kept for seven days; try again in {hours} hours"));
            }
            this.quarantine(&run).clear().await.map_err(failure)?;
            this.fence.runs.retain(|other| other.id != run.id);
            this.write_fence().await
        })
        .await
    }

    /// Waits for the lock of one that was killed.
    async fn alone(&mut self, work: impl AsyncFn(&mut Self) -> Result<(), OpenError>) -> Result<(), OpenError> {
        let (Backend { objects, random, .. }, lock) = (self.backend, object(&self.pools.index, LOCK));
        let deadline = tokio::time::Instant::now() + worker_lock::TIME_TO_LIVE * 2;
        while tokio::time::Instant::now() < deadline {
            let afresh = async {
                self.read_fence().await?;
                // A write of the fence that an earlier process has left on its way now misses its version.
                self.write_fence().await?;
                work(self).await
            };
            match worker_lock::exclusively(&**objects, &**random, &lock, afresh).await? {
                Some(result) => return result,
                None => tokio::time::sleep(LOCK_POLL).await,
            }
        }
        Err(OpenError::Unavailable("another `shardpost system` command is at work".into()))
    }

    async fn move_to(&mut self, to: &Pool) -> Result<(), OpenError> {
        loop {
            match self.fence.unfinished().cloned() {
                None if self.home() == to => return Ok(()),
                None => self.begin(to).await?,
                Some(run) => match run.phase() {
                    Phase::Copying if run.to == to.as_str() => self.copy(run).await?,
                    Phase::Copying => self.enter(Phase::Discarding, run).await?,
                    Phase::Discarding => self.discard(&run).await?,
                    Phase::Clearing | Phase::Done => {
                        self.vacate(&run.from).await?;
                        self.enter(Phase::Done, run).await?;
                    }
                },
            }
        }
    }

    async fn begin(&mut self, to: &Pool) -> Result<(), OpenError> {
        let is_way_back = self.fence.runs.last().is_some_and(|last| last.from == to.as_str());
        if self.fence.runs.len() >= MAX_RUNS + usize::from(is_way_back) {
            return refuse(format!("{MAX_RUNS} runs have a quarantine; remove one with `system cleanup`"));
        }
        self.placement().verify(self.id).await?;
        let is_ours = *to == self.pools.index || self.placement().is_claimed(to, self.id).await?;
        if !is_ours && !self.placement().is_empty(to).await? {
            return refuse(format!(
                "pool {to} is not empty; the state can move to an empty pool, an earlier system pool or the index pool"
            ));
        }
        self.require_quiet().await?;
        let (id, from) = (format!("{:016x}", self.backend.random.next_u64()), self.home().to_string());
        self.enter(Phase::Copying, Run { id, from, to: to.to_string(), ..Run::default() }).await
    }

    async fn copy(&mut self, run: Run) -> Result<(), OpenError> {
        self.require_quiet().await?;
        let system = Some(Pool::new(&run.to)).filter(|to| *to != self.pools.index);
        if let Some(system) = &system {
            self.placement().claim(system, "system", self.id).await?;
        }
        let (source, target, quarantine) = (self.shelf(&run.from), self.shelf(&run.to), self.quarantine(&run));
        source.copy_to([&target, &quarantine]).await.map_err(failure)?;
        let (original, copy, spare) =
            tokio::try_join!(source.digest(), target.digest(), quarantine.digest()).map_err(failure)?;
        if original != copy || original != spare {
            return Err(OpenError::Unavailable(format!("the copy differs from pool {}: {STOP_ALL}", run.from)));
        }
        if let Some(system) = &system {
            self.placement().mark(system, self.id).await?;
        }
        self.fence.system_pool = system.as_ref().map(Pool::to_string);
        self.enter(Phase::Clearing, Run { objects: original.objects, digest: original.hash.to_string(), ..run })
            .await?;
        self.pools.system = system;
        Ok(())
    }

    async fn discard(&mut self, run: &Run) -> Result<(), OpenError> {
        self.vacate(&run.to).await?;
        self.quarantine(run).clear().await.map_err(failure)?;
        self.fence.runs.pop();
        self.write_fence().await
    }

    /// A system pool keeps its id, so the state can come back whatever a late write has left there.
    async fn vacate(&self, pool: &str) -> Result<(), OpenError> {
        let (shelf, pool) = (self.shelf(pool), Pool::new(pool));
        if pool == self.pools.index {
            return shelf.clear().await.map_err(failure);
        }
        if self.placement().is_claimed(&pool, self.id).await? {
            shelf::remove(&*self.backend.objects, &object(&pool, MARK)).await.map_err(failure)?;
            shelf.clear().await.map_err(failure)?;
        }
        Ok(())
    }

    async fn require_quiet(&self) -> Result<(), OpenError> {
        let index = servers::index(&self.backend.objects, &self.pools).await?;
        let registered = servers::fresh(&index, self.settings, self.now()).await?;
        let Some(first) = registered.first() else { return Ok(()) };
        Err(OpenError::Unavailable(format!(
            "processes are registered ({}, the first on {}): {STOP_ALL}. One that was killed counts for {} seconds",
            registered.len(),
            first.host,
            self.settings.registration_fresh.as_secs()
        )))
    }

    async fn enter(&mut self, phase: Phase, run: Run) -> Result<(), OpenError> {
        let (id, from, to) = (&run.id, &run.from, &run.to);
        tracing::info!(event = "system_move", run = id, from, to, phase = phase.name(), "moving the store-wide state");
        self.fence.runs.retain(|other| other.id != run.id);
        self.fence.runs.push(Run { phase: phase.into(), since: self.now(), ..run });
        self.write_fence().await
    }

    async fn read_fence(&mut self) -> Result<(), OpenError> {
        let found = self.placement().read(&self.pools.index, FENCE).await?;
        self.version = found.as_ref().map(|(_, version)| *version);
        self.fence = found.map_or_else(|| Fence::new(self.id.0, None), |(fence, _)| fence);
        self.pools.system = self.fence.system_pool.as_deref().map(Pool::new);
        Ok(())
    }

    async fn write_fence(&mut self) -> Result<(), OpenError> {
        let guard = self.version.map_or(WriteStep::Create { exclusive: true }, WriteStep::AssertVersion);
        let op = WriteOp::default().then(guard).write_full(format::encode(&self.fence));
        self.version = Some(self.backend.objects.write(&object(&self.pools.index, FENCE), op).await.map_err(failure)?);
        Ok(())
    }

    fn run(&self, id: &str) -> Result<Run, OpenError> {
        let found = self.fence.runs.iter().find(|run| run.id == id).cloned();
        found.ok_or_else(|| OpenError::Refused(format!("there is no run {id}; `system status` lists them")))
    }

    fn home(&self) -> &Pool {
        self.pools.store_wide()
    }

    fn now(&self) -> i64 {
        self.backend.clock.now().as_second()
    }

    fn placement(&self) -> Placement<'_> {
        Placement { objects: &*self.backend.objects, pools: &self.pools, settings: self.settings }
    }

    fn shelf(&self, pool: &str) -> Shelf<'a> {
        Shelf::pool(&*self.backend.objects, pool)
    }

    fn quarantine(&self, run: &Run) -> Shelf<'a> {
        Shelf::quarantine(&*self.backend.objects, &self.pools.index, &run.id)
    }
}

fn failure(error: objects::Error) -> OpenError {
    match error {
        objects::Error::NotFound | objects::Error::Exists | objects::Error::GuardFailed { .. } => {
            OpenError::Unavailable(format!("an object changed during the move: {STOP_ALL}"))
        }
        error => error.into(),
    }
}
