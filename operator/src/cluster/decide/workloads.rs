//! Servers, runners and push pods, such that some pod always runs the workers.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;

use super::{SERVING, Situation, Wanted, progress, secrets};
use crate::cluster::Role;
use crate::cluster::children::budget;
use crate::cluster::children::deployment::{self, Applied};
use crate::cluster::revision::Release;
use crate::conditions::Verdict;

/// There is no release before the first check has passed.
pub fn plan(
    situation: &Situation<'_>,
    release: Option<&Release>,
    push_pods: Option<i32>,
    is_stopped: bool,
    wanted: &mut Wanted,
) -> Result<Verdict, Verdict> {
    let (names, observed, spec) = (&situation.names, situation.observed, &situation.names.cluster.spec);
    let reference = |role| names.here::<Deployment>(names.workload(role));
    let Some(release) = release else {
        wanted.kept.extend(Role::LASTING.map(reference));
        return Ok(if spec.stopped {
            at_rest(situation, 0, 0)
        } else {
            Verdict::reconciling("Checking", "no release yet")
        });
    };
    wanted.add_config(situation, release)?;
    let (servers, runners) = match spec.storage.embedded {
        _ if is_stopped => (0, 0),
        Some(_) => (spec.servers.replicas.unwrap_or(1).min(1), 0),
        None => (spec.servers.replicas.unwrap_or(2), spec.runners.replicas),
    };

    let wants_runners = spec.runners.replicas > 0;
    let servers_ran_workers = observed.applied(names, Role::Server).map(|applied| applied.runs_workers);
    let runners_state = match wants_runners {
        true => run(situation, wanted, Role::Runner, release, true, runners),
        false => Ok(()),
    };
    // Once handed over, the workers stay with the runners: a runner's crash must not restart the servers.
    let are_runners_up = runners_state.is_ok() && runners > 0;
    let servers_run_workers = !wants_runners || servers_ran_workers == Some(true) && !are_runners_up;
    let servers_state = run(situation, wanted, Role::Server, release, servers_run_workers, servers);
    let push_pods = push_pods.map(|pods| if is_stopped { 0 } else { pods });
    let push_state = push_pods.map_or(Ok(()), |pods| run(situation, wanted, Role::Push, release, false, pods));

    if !wants_runners && let Some(leaving) = observed.applied(names, Role::Runner) {
        if servers_state.is_ok() || is_stopped {
            return Ok(Verdict::reconciling("RollingOut", "removing the runners"));
        }
        wanted.kept.extend([reference(Role::Runner), names.here::<ConfigMap>(names.config(&leaving.release.id))]);
    }
    Ok(servers_state.and(runners_state).and(push_state).err().unwrap_or_else(|| at_rest(situation, servers, runners)))
}

/// The error says why the pods are not yet as wanted.
fn run(
    situation: &Situation<'_>,
    wanted: &mut Wanted,
    role: Role,
    release: &Release,
    runs_workers: bool,
    replicas: i32,
) -> Result<(), Verdict> {
    let (names, observed) = (&situation.names, situation.observed);
    let (existing, earlier) = (observed.deployment(names, role), observed.applied(names, role));
    let running = existing.as_ref().and_then(|existing| existing.spec.as_ref()?.replicas);
    if replicas > running.unwrap_or(0)
        && let Err(verdict) = secrets::check(situation, &release.revision)
    {
        let workload = names.workload(role);
        wanted.kept.extend([names.here::<Deployment>(workload.clone()), names.here::<PodDisruptionBudget>(workload)]);
        return Err(verdict);
    }
    let has_served = observed.applied(names, Role::Server).is_some_and(|servers| !servers.awaits_restore);
    let applied = Applied::new(names, role, release, runs_workers, earlier.clone(), has_served);
    let is_lifted = existing.as_ref().is_some_and(|existing| progress::has_long_lacked_a_pod(existing, situation.now));
    wanted.add(deployment::build(names, role, &applied, replicas));
    wanted.add(budget::build(names, role, is_lifted));
    if earlier != Some(applied) || running != Some(replicas) {
        let message =
            format!("running {replicas} {} pods of revision {} from {}", role.name(), release.id, release.image);
        return Err(Verdict::reconciling("RollingOut", message));
    }
    progress::settled(situation, role)
}

fn at_rest(situation: &Situation<'_>, servers: i32, runners: i32) -> Verdict {
    match (situation.names.cluster.spec.stopped, situation.observed.pods.len()) {
        (true, 0) => Verdict::ready("Stopped", "no pod runs"),
        (true, left) => Verdict::reconciling("Stopping", format!("{left} pods are left")),
        _ if servers + runners == 0 => Verdict::ready("Stopped", "it is scaled to 0"),
        _ => Verdict::ready(SERVING, format!("{servers} servers and {runners} runners are ready")),
    }
}
