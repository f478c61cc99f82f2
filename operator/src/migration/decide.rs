//! What to do next about a Migration. No I/O and no clock.

use admin_api::{Accounts, JobSpec, StoreFormat, Window, Work};
use crds::{ImportFailure, JobRun, Migration, MigrationStatus, MovePhase, PoolMove, ShardPostCluster};
use jiff::Timestamp;
use kube::ResourceExt;

use super::import;
use crate::cluster::{self, pools};
use crate::conditions::{Progress, Verdict, ready_condition};
use crate::job::{describe_run, judge, require_open};
use crate::time;

const QUEUED: &str = "WaitingForTurn";

#[derive(Clone)]
pub struct Observed {
    pub cluster: ShardPostCluster,
    /// The error says why the store cannot be asked.
    pub store: Result<InStore, String>,
    /// The cluster's Migrations.
    pub all: Vec<Migration>,
}

#[derive(Clone)]
pub struct InStore {
    pub format: StoreFormat,
    /// What it has under this resource's key.
    pub job: Option<admin_api::Job>,
    /// If that is an import, and has ended since the last look.
    pub failures: Option<Vec<ImportFailure>>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Submit(JobSpec),
    SetPaused { job: String, paused: bool },
    Cancel(String),
}

pub struct Decision {
    pub status: MigrationStatus,
    pub verdict: Verdict,
    pub step: Option<Step>,
}

/// Of one that has ended. Nothing changes it any more.
pub fn result(status: &MigrationStatus) -> Option<Verdict> {
    match (&status.run, &status.pool_move) {
        (Some(run), _) if run.has_ended() && !import::is_pre_copy(status) => Some(judge(run, false)),
        (_, Some(PoolMove { phase: MovePhase::Done, to, .. })) => {
            Some(Verdict::ready("Done", format!("the store-wide state is in {to}")))
        }
        (_, Some(PoolMove { phase: MovePhase::Failed, failure, .. })) => {
            Some(Verdict::stalled("Failed", failure.as_deref().unwrap_or_default()))
        }
        _ => None,
    }
}

/// Whether the cluster's controller is to begin a move to this pool now.
pub fn asks_for(migration: &Migration, cluster: &ShardPostCluster, pool: &str, now: Timestamp) -> bool {
    migration.spec.system_pool.as_deref() == Some(pool)
        && migration.status.as_ref().is_some_and(|status| status.has_turn && status.pool_move.is_none())
        && is_time(migration, cluster, now).is_ok()
}

pub fn decide(migration: &Migration, observed: &Observed, now: Timestamp) -> Decision {
    let mut status = migration.status.clone().unwrap_or_default();
    let had_turn = std::mem::take(&mut status.has_turn);
    status.import = migration.spec.import.as_ref().map(|_| status.import.take().unwrap_or_default());
    let under_way = match &migration.spec.system_pool {
        Some(_) => follow_move(migration, &observed.cluster, &mut status, now).map(|verdict| (verdict, None)),
        None => follow_job(migration, observed, &mut status),
    };
    if import::is_pre_copy(&status)
        && observed.store.is_ok()
        && status.run.as_ref().is_none_or(JobRun::has_ended)
        && let Some(verdict) = import::between_passes(&migration.spec, &mut status, now)
    {
        return Decision { status, verdict, step: None };
    }
    if let Some((verdict, step)) = under_way {
        let ended = result(&status);
        status.has_turn = ended.is_none() && verdict.progress != Progress::Stalled;
        return Decision { status, verdict: ended.unwrap_or(verdict), step };
    }
    match may_start(migration, observed, had_turn, now) {
        Err(verdict) => Decision { status, verdict, step: None },
        Ok(()) => {
            let step = job_spec(migration, &observed.cluster, &status).filter(|_| had_turn).map(Step::Submit);
            let verdict = match cluster::unsettled(&observed.cluster) {
                Some(why) => Verdict::reconciling("WaitingForRollout", why),
                None => Verdict::reconciling("Starting", "it has its turn"),
            };
            Decision { status: MigrationStatus { has_turn: true, ..status }, verdict, step }
        }
    }
}

fn follow_move(
    migration: &Migration,
    cluster: &ShardPostCluster,
    status: &mut MigrationStatus,
    now: Timestamp,
) -> Option<Verdict> {
    let theirs = cluster.status.as_ref()?;
    status.pool_move = theirs.pool_move.clone().filter(|it| Some(&it.migration_uid) == migration.metadata.uid.as_ref());
    // Recorded as done, lest it set off a move when the spec names its pool again.
    let (pool, uid) = (migration.spec.system_pool.clone()?, migration.uid()?);
    let is_settled = theirs.pool_move.as_ref().is_none_or(PoolMove::has_ended);
    let is_wanted = pools::of(cluster).is_some_and(|pools| *pools.store_wide() == pool);
    if is_settled && is_wanted && theirs.system_pool.as_ref() == Some(&pool) {
        let (phase, since) = (MovePhase::Done, time::to_kube(now));
        status.pool_move.get_or_insert(PoolMove {
            migration_uid: uid,
            from: pool.clone(),
            to: pool,
            phase,
            since,
            failure: None,
        });
    }
    let reason = if status.pool_move.as_ref()?.phase == MovePhase::Moving { "Running" } else { "Restoring" };
    Some(Verdict::reconciling(reason, ready_condition(&theirs.conditions).map_or("", |ready| &ready.message)))
}

fn follow_job(
    migration: &Migration,
    observed: &Observed,
    status: &mut MigrationStatus,
) -> Option<(Verdict, Option<Step>)> {
    let (job, failures) = match &observed.store {
        Ok(InStore { job: Some(job), failures, .. }) => (job, failures),
        _ if status.run.is_none() => return None,
        Ok(_) => {
            return Some((
                Verdict::stalled("Lost", "the cluster's store is not the one in which this was started"),
                None,
            ));
        }
        Err(why) => return Some((Verdict::reconciling("WaitingForCluster", why), None)),
    };
    let (run, paused) = (describe_run(job), migration.spec.paused);
    let count = |number: Option<u64>| number.and_then(|number| number.try_into().ok());
    (status.messages_per_hour, status.seconds_left) = (count(job.messages_per_hour()), count(job.seconds_left()));
    status.failed = Some(run.failed.saturating_add(run.unrepaired));
    let verdict = match job.paused {
        true => Verdict::reconciling("Paused", format!("job {} is held at {}%", run.id, run.percent)),
        false => judge(&run, false),
    };
    let step = (job.paused != paused && !run.has_ended()).then(|| Step::SetPaused { job: run.id.clone(), paused });
    let is_overtaken = migration.spec.cutover && import::is_pre_copy(status) && !job.cancel_requested;
    let step = if is_overtaken && !run.has_ended() { Some(Step::Cancel(run.id.clone())) } else { step };
    if let Some((state, failures)) = status.import.as_mut().zip(failures.clone()) {
        state.failures = failures;
    }
    status.run = Some(run);
    Some((verdict, step))
}

/// The error says what it waits for, or that there is nothing to do.
fn may_start(migration: &Migration, observed: &Observed, had_turn: bool, now: Timestamp) -> Result<(), Verdict> {
    let (spec, cluster) = (&migration.spec, &observed.cluster);
    let known = cluster.status.clone().unwrap_or_default();
    if let Some(version) = known.schema_version.filter(|at| spec.schema.is_some_and(|wanted| *at >= wanted.into())) {
        return Err(Verdict::ready("Done", format!("the store has schema version {version}")));
    }
    let turn = wait_for_turn(migration, &observed.all, had_turn);
    if let Some(pool) = &spec.system_pool {
        let Some(pools) = pools::of(cluster) else {
            return Err(Verdict::stalled("InvalidSpec", "a trial has no pools"));
        };
        if pools.store_wide() != pool {
            let message =
                format!("the cluster's spec keeps the store-wide state in {}, not in {pool}", pools.store_wide());
            return Err(Verdict::reconciling("WaitingForSpec", message));
        }
        // The cluster's controller waits for a rollout.
        return is_time(migration, cluster, now).and(turn);
    }
    if let Some(why) = cluster::unsettled(cluster) {
        // A move unsettles the cluster, and is the better reason.
        let is_moving = known.pool_move.is_some_and(|last| !last.has_ended());
        return Err(turn.err().filter(|_| is_moving).unwrap_or_else(|| Verdict::reconciling("WaitingForRollout", why)));
    }
    let store = observed.store.as_ref().map_err(|why| Verdict::reconciling("WaitingForCluster", why))?;
    spec.schema.map_or(Ok(()), |version| has_marks(&store.format, version.unsigned_abs()))?;
    is_time(migration, cluster, now).and(turn)
}

fn has_marks(format: &StoreFormat, version: u32) -> Result<(), Verdict> {
    if version > format.schema_version && !format.steps.iter().any(|step| step.version == version) {
        return Err(Verdict::stalled("UnknownVersion", format!("the image knows no schema version {version}")));
    }
    match format.steps.iter().find(|step| step.version <= version && !format.marks.contains(&step.mark)) {
        Some(step) => {
            let message = format!("version {} needs the mark {}; apply a ClusterMark", step.version, step.mark);
            Err(Verdict::reconciling("WaitingForMark", message))
        }
        None => Ok(()),
    }
}

fn is_time(migration: &Migration, cluster: &ShardPostCluster, now: Timestamp) -> Result<(), Verdict> {
    if migration.spec.paused {
        return Err(Verdict::reconciling("Paused", "it has not started"));
    }
    require_open(window(migration, cluster).as_ref(), now)
}

/// A move conflicts with all, an import with no other, and the rest with their own kind. Of those that wait only for the turn, the
/// oldest is next.
fn wait_for_turn(migration: &Migration, all: &[Migration], had_turn: bool) -> Result<(), Verdict> {
    let age = |it: &Migration| (it.creation_timestamp(), it.name_any());
    let conflicts = |other: &&Migration| {
        let (ours, theirs) = (&migration.spec, &other.spec);
        let has_move = ours.system_pool.is_some() || theirs.system_pool.is_some();
        let is_alike =
            ours.schema.and(theirs.schema).is_some() || ours.fts_layout.is_some() && theirs.fts_layout.is_some();
        other.name_any() != migration.name_any() && (has_move || is_alike)
    };
    let is_ahead = |other: &&Migration| {
        other.status.as_ref().is_some_and(|status| {
            let is_queued = ready_condition(&status.conditions).is_some_and(|ready| ready.reason == QUEUED);
            status.has_turn || is_queued && !had_turn && age(other) < age(migration)
        })
    };
    match all.iter().filter(conflicts).find(is_ahead) {
        Some(other) => Err(Verdict::reconciling(QUEUED, format!("Migration {} comes first", other.name_any()))),
        None => Ok(()),
    }
}

fn window(migration: &Migration, cluster: &ShardPostCluster) -> Option<Window> {
    let hours = migration.spec.window.clone().filter(|_| !migration.spec.cutover)?;
    Some(Window { hours, time_zone: cluster.spec.maintenance.time_zone.clone() })
}

/// `None` for a move.
fn job_spec(migration: &Migration, cluster: &ShardPostCluster, status: &MigrationStatus) -> Option<JobSpec> {
    let spec = &migration.spec;
    if let Some((work, accounts, parallel)) = status.import.as_ref().and_then(|state| import::work(spec, state)) {
        return Some(JobSpec { work, accounts, window: window(migration, cluster), parallel });
    }
    let messages_per_second = spec.messages_per_second.map(i32::unsigned_abs);
    let work = match spec.schema {
        Some(version) => Work::Schema { version: version.unsigned_abs(), messages_per_second },
        None => Work::FtsLayout { due_only: spec.fts_layout.as_ref()?.due_only },
    };
    Some(JobSpec { work, accounts: Accounts::All, window: window(migration, cluster), parallel: None })
}
