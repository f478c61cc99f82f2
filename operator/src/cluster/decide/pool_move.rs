//! Moving the store-wide state for a Migration: stop the pods, run a Job, start them on the new pool.
//!
//! A phase is acted on only once it is in the cluster's status, so a move outlives the operator and the
//! Migration. It is the store that keeps the state safe: it refuses a pod on the wrong pool.

use crds::{MovePhase, PoolMove};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;

use super::{Situation, Wanted};
use crate::cluster::children::mover;
use crate::cluster::pods::{SERVER_FAILED, Trouble};
use crate::cluster::revision::{Release, Revision};
use crate::cluster::{Role, pools};
use crate::conditions::Verdict;
use crate::object::short_hash;
use crate::{migration, time};

/// The reason of a cluster that runs all of its spec but the system pool.
pub const WAITING_FOR_MIGRATION: &str = "WaitingForMigration";
/// Outlasts the registration of a pod that was killed, and the kubelet's waits.
const GIVE_UP_SECONDS: i64 = 600;
/// After this the pods start even if the Job has not succeeded, since there may be nothing to put back.
const RESTORE_SECONDS: i64 = 120;

pub struct Turn {
    pub status: PoolMove,
    pub release: Release,
    pub stops_pods: bool,
    /// `None` once it has ended.
    pub verdict: Option<Verdict>,
}

enum Attempt {
    Succeeded,
    UnderWay(String),
    /// It may pass.
    Held(String),
    Refused(String),
}

pub fn pool_in_use(situation: &Situation<'_>) -> Option<String> {
    let cluster = situation.names.cluster;
    match &situation.released {
        Some(released) => Some(released.revision.system_pool.clone().unwrap_or(pools::of(cluster)?.index)),
        None => cluster.status.as_ref()?.system_pool.clone(),
    }
}

pub fn on_pool(situation: &Situation<'_>, revision: Revision, pool: &str) -> Revision {
    let is_index = pools::of(situation.names.cluster).is_some_and(|pools| pools.index == pool);
    Revision { system_pool: (!is_index).then(|| pool.to_owned()), ..revision }
}

/// The pool in use and that of the spec, if they differ.
fn pending(situation: &Situation<'_>) -> Option<(String, String)> {
    let wanted = pools::of(situation.names.cluster)?.store_wide().clone();
    Some((pool_in_use(situation)?, wanted)).filter(|(from, to)| from != to)
}

pub fn waiting(situation: &Situation<'_>) -> Option<Verdict> {
    let (from, to) = pending(situation)?;
    let message = format!("the store-wide state stays in {from} until a Migration with systemPool: {to} moves it");
    Some(Verdict::reconciling(WAITING_FOR_MIGRATION, message))
}

/// For a cluster that has nothing else to do.
pub fn begin(situation: &Situation<'_>) -> Option<PoolMove> {
    let ((from, to), cluster, last) = (pending(situation)?, situation.names.cluster, situation.last_move());
    let asking = situation.observed.migrations.iter().filter(|it| migration::asks_for(it, cluster, &to, situation.now));
    let migration_uid =
        asking.filter_map(ResourceExt::uid).find(|uid| last.is_none_or(|last| last.migration_uid != *uid))?;
    let since = time::to_kube(situation.now);
    Some(PoolMove { migration_uid, from, to, phase: MovePhase::Moving, since, failure: None })
}

/// `None` unless a move is under way.
pub fn advance(situation: &Situation<'_>, wanted: &mut Wanted) -> Option<Turn> {
    let (status, released) = (situation.last_move().filter(|last| !last.has_ended())?, situation.released.as_ref()?);
    let (PoolMove { from, to, .. }, since) = (status, time::from_kube(&status.since));
    let has_lasted = |seconds| situation.now >= time::seconds_after(since, seconds);
    let entering = |phase| PoolMove { phase, since: time::to_kube(situation.now), ..status.clone() };
    let moving = |what: &str| Some(Verdict::reconciling("MovingSystemPool", format!("from {from} to {to}: {what}")));
    let turn = Turn { status: status.clone(), release: released.clone(), stops_pods: true, verdict: None };

    if status.phase == MovePhase::Restoring {
        let failed = |outcome: String| {
            let failure = status.failure.as_ref().map(|why| format!("{outcome}: {why}"));
            let status = PoolMove { failure, ..entering(MovePhase::Failed) };
            Turn { status, release: released.clone(), stops_pods: false, verdict: None }
        };
        return Some(match attempt(situation, wanted, status, released) {
            Attempt::Succeeded => failed(format!("the store-wide state is back in {from}")),
            Attempt::Held(why) | Attempt::Refused(why) if has_lasted(GIVE_UP_SECONDS) => {
                failed(format!("the way back to {from} failed too ({why})"))
            }
            Attempt::UnderWay(what) | Attempt::Held(what) | Attempt::Refused(what) => {
                let verdict = Verdict::reconciling("RestoringSystemPool", format!("back to {from}: {what}"));
                Turn { verdict: Some(verdict), stops_pods: !has_lasted(RESTORE_SECONDS), ..turn }
            }
        });
    }
    if pool_in_use(situation).as_ref() == Some(to) {
        return Some(Turn { status: entering(MovePhase::Done), stops_pods: false, ..turn });
    }
    let drain = released.revision.setting("server", "drain_seconds").unwrap_or(0);
    let giving_up = |why: String| Turn {
        verdict: moving(&why),
        status: PoolMove { failure: Some(why), ..entering(MovePhase::Restoring) },
        release: released.clone(),
        stops_pods: true,
    };
    Some(match attempt(situation, wanted, status, released) {
        Attempt::Succeeded => {
            let revision = on_pool(situation, released.revision.clone(), to);
            let release = Release { id: revision.id(), revision, image: released.image.clone(), towards: None };
            Turn { release, stops_pods: false, verdict: moving("starting the pods"), ..turn }
        }
        Attempt::Refused(why) => giving_up(why),
        Attempt::Held(why) if has_lasted(GIVE_UP_SECONDS.saturating_add(drain)) => giving_up(why),
        Attempt::UnderWay(what) | Attempt::Held(what) => Turn { verdict: moving(&what), ..turn },
    })
}

fn attempt(situation: &Situation<'_>, wanted: &mut Wanted, status: &PoolMove, release: &Release) -> Attempt {
    let (names, observed, is_forward) = (&situation.names, situation.observed, status.phase == MovePhase::Moving);
    let to = if is_forward { &status.to } else { &status.from };
    let name = format!("{}-{}", names.workload(Role::Move), short_hash(&(&status.migration_uid, to)));
    let job: Option<Job> = observed.ours(names, name.clone());
    let (own, others): (Vec<_>, Vec<_>) = observed.pods.iter().partition(|pod| pod.name.starts_with(&name));

    // On the way back, only the other Job's pod matters: it would make the move again.
    let is_in_the_way = |role: Role| if is_forward { role != Role::Check } else { role == Role::Move };
    let has_replicas =
        |role| observed.deployment(names, role).is_some_and(|it| it.spec.and_then(|spec| spec.replicas) != Some(0));
    let has_other_job = observed.all::<Job>().any(|job| job.reference.name.starts_with(&names.workload(Role::Move)));
    if job.is_none() {
        if let Some(pod) = others.iter().find(|pod| is_in_the_way(pod.role)) {
            return Attempt::Held(format!("pod {} has not stopped", pod.name));
        }
        if has_other_job || is_forward && Role::LASTING.into_iter().any(has_replicas) {
            return Attempt::Held("stopping the pods".to_owned());
        }
    }
    let has_passed = job.is_some() && own.iter().any(|pod| pod.checked_image.is_some());
    wanted.run_once(observed, job.as_ref(), has_passed, mover::build(names, name.clone(), release, to));
    match own.iter().find_map(|pod| pod.trouble.as_ref()) {
        _ if has_passed => Attempt::Succeeded,
        Some(Trouble { reason: SERVER_FAILED, detail }) => Attempt::Refused(detail.clone()),
        Some(trouble) => Attempt::Held(format!("Job {name}: {}", trouble.detail)),
        None if own.iter().any(|pod| pod.ready) => Attempt::UnderWay(format!("Job {name} runs")),
        None => Attempt::Held(format!("Job {name} has no running pod")),
    }
}
