//! From the spec and what was observed to the next steps and the status. No I/O and no clock.

mod pool_move;
mod progress;
mod push;
mod rollout;
mod secrets;
mod storage;
#[cfg(test)]
mod tests;
mod workloads;

use crds::{ClusterStatus, PoolMove, PushStatus, ShardPostCluster, StoreId};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;

pub use self::push::Count as PushCount;
use super::children::{config, network_policy, services, store_record};
use super::maintenance::Schedule;
use super::names::{Names, Role, selector};
use super::observe::Observed;
use super::revision::{Release, Revision};
use super::{certificates, rook};
use crate::conditions::{Progress, Verdict, ready_condition};
use crate::object::{Object, Reference};

/// The reason of a cluster whose pods all run its spec.
const SERVING: &str = "Serving";

pub enum Step {
    Apply(Object),
    /// Applies what no pod may start without. If that fails, no later step is taken.
    Require(Object),
    Delete(Object),
    /// From the Secret as it is.
    RenewCertificates(Option<Box<Secret>>),
}

pub struct Decision {
    pub steps: Vec<Step>,
    /// Marks and maintenance are as they were.
    pub status: ClusterStatus,
    pub verdict: Verdict,
    pub further: Vec<(&'static str, Verdict)>,
    pub news: Vec<Verdict>,
    /// A new revision is on its way to the pods, and has not halted.
    pub is_rolling_out: bool,
}

struct Plan {
    steps: Vec<Step>,
    verdict: Verdict,
    is_rolling_out: bool,
    push: Option<PushStatus>,
    pool_move: Option<PoolMove>,
}

struct Situation<'a> {
    names: Names<'a>,
    observed: &'a Observed,
    now: Timestamp,
    store_id: Option<StoreId>,
    /// What the servers' Deployment has been given. It is the only record of a rollout's progress.
    released: Option<Release>,
}

/// The children that there should be. Others of their kinds are deleted.
#[derive(Default)]
struct Wanted {
    /// In the order of applying.
    objects: Vec<Object>,
    /// Those of them that no pod may start without.
    required: Vec<Reference>,
    /// Left as they are.
    kept: Vec<Reference>,
}

impl Wanted {
    fn add(&mut self, object: impl Into<Object>) {
        self.objects.push(object.into());
    }

    fn require(&mut self, object: impl Into<Object>) {
        let object = object.into();
        self.required.push(object.reference.clone());
        self.objects.push(object);
    }

    /// For what cannot change, and what a later operator may build differently.
    fn add_once(&mut self, observed: &Observed, object: impl Into<Object>) {
        let object = object.into();
        match observed.find(&object.reference) {
            Some(_) => self.kept.push(object.reference),
            None => self.objects.push(object),
        }
    }

    /// A Job's result goes with its pod. One that has ended without that is deleted, and then made again.
    fn run_once(&mut self, observed: &Observed, seen: Option<&Job>, has_passed: bool, job: Job) {
        let mut conditions = seen.and_then(|job| job.status.as_ref()?.conditions.as_ref()).into_iter().flatten();
        let has_ended = conditions.any(|it| matches!(&*it.type_, "Complete" | "Failed") && it.status == "True");
        if has_passed || !has_ended {
            self.add_once(observed, job);
        }
    }

    fn add_config(&mut self, situation: &Situation<'_>, release: &Release) -> Result<(), Verdict> {
        let reference = situation.names.here::<ConfigMap>(situation.names.config(&release.id));
        if situation.observed.find(&reference).is_some() {
            self.kept.push(reference);
        } else if !self.has(&reference) {
            self.add(config::build(&situation.names, release).map_err(|why| Verdict::stalled("InvalidSpec", why))?);
        }
        Ok(())
    }

    fn has(&self, reference: &Reference) -> bool {
        self.kept.contains(reference) || self.objects.iter().any(|object| object.reference == *reference)
    }
}

pub fn decide(cluster: &ShardPostCluster, observed: &Observed, now: Timestamp) -> Decision {
    let names = Names::of(cluster);
    // The record is what pods obey. The status restores a lost record, as the record does a lost status.
    let store_id = store_record::recorded(&names, observed).or_else(|| cluster.status.as_ref()?.store_id.clone());
    let released = observed.applied(&names, Role::Server).map(|applied| applied.release);
    let rook = cluster.spec.storage.rook.as_ref().map(|storage| rook::plan(&names, storage, observed));
    let situation = Situation { names, observed, now, store_id, released };

    // Credentials are kept current whatever else is held up, as mail and jobs would stop without them.
    let before = cluster.status.as_ref().and_then(|status| status.push.as_ref());
    let only = |steps, verdict| Plan {
        steps,
        verdict,
        is_rolling_out: false,
        push: before.cloned(),
        pool_move: situation.last_move().cloned(),
    };
    let Plan { steps, verdict, is_rolling_out, push, pool_move } = match situation.credentials(rook.as_ref()) {
        Err(stalled) => only(Vec::new(), stalled),
        Ok(first) => match situation.plan(rook.as_ref()) {
            Err(stalled) => only(first, stalled),
            Ok(plan) if cluster.spec.paused => {
                Plan { push: plan.push, ..only(first, paused(&plan.steps, &plan.verdict)) }
            }
            Ok(plan) => Plan { steps: first.into_iter().chain(plan.steps).collect(), ..plan },
        },
    };
    let status = ClusterStatus { push, pool_move, ..situation.status(rook.as_ref()) };
    let available = match status.ready_replicas {
        0 => Verdict::reconciling("NoPodReady", "no server pod is ready"),
        _ => Verdict::ready(SERVING, "at least one server pod is ready"),
    };
    let further =
        [("Available", available)].into_iter().chain(rook.map(|rook| ("StorageReady", rook.verdict))).collect();
    let news = push::news(before, status.push.as_ref()).into_iter().collect();
    Decision { steps, status, verdict, further, news, is_rolling_out }
}

/// Why the pods may not yet be those that will stay.
pub fn unsettled(cluster: &ShardPostCluster) -> Option<String> {
    let ready = cluster.status.as_ref().and_then(|status| ready_condition(&status.conditions));
    match ready.filter(|ready| ready.observed_generation == cluster.metadata.generation) {
        None => Some("the operator has not yet looked at the cluster's spec".to_owned()),
        Some(ready) if [SERVING, pool_move::WAITING_FOR_MIGRATION].contains(&&*ready.reason) => None,
        Some(ready) => Some(format!("the cluster reports {}", ready.reason)),
    }
}

fn paused(held_back: &[Step], otherwise: &Verdict) -> Verdict {
    if held_back.is_empty() && otherwise.is_ready() {
        Verdict::ready("Paused", "the operator changes nothing")
    } else {
        Verdict::reconciling("Paused", "the cluster is not as its spec says, and the operator changes nothing")
    }
}

impl Situation<'_> {
    fn credentials(&self, rook: Option<&rook::Plan>) -> Result<Vec<Step>, Verdict> {
        let copy = rook.and_then(|rook| rook.secret.clone()).map(Object::from);
        let mut steps = self.steps_towards(Wanted { objects: copy.into_iter().collect(), ..Wanted::default() })?;
        self.claim_name(&self.names.here::<Secret>(self.names.admin_secret()))?;
        let secret = self.observed.admin_secret(&self.names);
        if certificates::are_due(secret.as_ref(), self.now) {
            steps.push(Step::RenewCertificates(secret.map(Box::new)));
        }
        steps.extend(secrets::claims(self));
        Ok(steps)
    }

    /// An error means that it is not safe to touch anything.
    fn plan(&self, rook: Option<&rook::Plan>) -> Result<Plan, Verdict> {
        let (names, spec) = (&self.names, &self.names.cluster.spec);
        let mut wanted = Wanted::default();
        storage::plan(self, &mut wanted)?;
        let served = self.released.as_ref().map_or_else(|| Revision::of(names.cluster), |it| it.revision.clone());
        services::build(names, &served).into_iter().for_each(|service| wanted.add(service));
        if !spec.network_policy.disabled {
            wanted.require(network_policy::build(names, &self.observed.operators_namespace));
        }

        // Once pods run, a Rook that is busy or away holds nothing up.
        let storage = rook
            .map(|rook| self.with_patience("StorageReady", rook.verdict.clone()))
            .filter(|verdict| !verdict.is_ready());
        let mut is_under_way = false;
        let moving = pool_move::advance(self, &mut wanted);
        let is_stopped = spec.stopped || moving.as_ref().is_some_and(|turn| turn.stops_pods);
        let (release, halt) = match (&storage, secrets::check(self, &Revision::of(names.cluster))) {
            _ if moving.is_some() => (
                moving.as_ref().map(|turn| turn.release.clone()),
                moving.as_ref().and_then(|turn| turn.verdict.clone()),
            ),
            _ if spec.stopped => (self.released.clone(), None),
            (_, Err(verdict)) => (self.released.clone(), Some(verdict)),
            (Some(verdict), _) if self.released.is_none() => (None, Some(verdict.clone())),
            _ => match rollout::advance(self, &mut wanted) {
                Ok(release) => (Some(release), None),
                Err(verdict) => {
                    is_under_way = verdict.progress == Progress::Reconciling;
                    (self.released.clone(), Some(verdict))
                }
            },
        };
        let push = release.as_ref().and_then(|release| push::plan(self, &release.revision));
        let pods =
            workloads::plan(self, release.as_ref(), push.as_ref().map(|push| push.replicas), is_stopped, &mut wanted)?;
        let windows = Schedule::both(&spec.maintenance)
            .err()
            .or(Schedule::backup(spec).err())
            .map(|why| Verdict::stalled("InvalidSpec", why.to_string()));
        let storage =
            storage.filter(|verdict| verdict.progress == Progress::Stalled || verdict.reason == rook::CHANGE_PENDING);

        let deletions = self.deletions(&wanted, pods.is_ready());
        let steps: Vec<_> =
            self.steps_towards(wanted)?.into_iter().chain(deletions).chain(self.changes_in_rook(rook)).collect();
        let is_rolling_out = is_under_way
            || pods.progress == Progress::Reconciling && (release != self.released || progress::has_old_pods(self));
        let unready = Some(pods.clone()).filter(|pods| !pods.is_ready());
        // The pods need not work: it may be the move that mends them.
        let is_idle = halt.is_none()
            && !is_rolling_out
            && steps.is_empty()
            && self.store_id.is_some()
            && rook.is_none_or(|rook| rook.verdict.is_ready());
        let trouble = halt.or(unready).or(storage).or(windows).or_else(|| storage::unrecorded(self));
        let pool_move = match moving {
            Some(turn) => Some(turn.status),
            None => pool_move::begin(self).filter(|_| is_idle).or_else(|| self.last_move().cloned()),
        };
        let verdict = trouble.or_else(|| pool_move::waiting(self).filter(|_| !is_stopped)).unwrap_or(pods);
        Ok(Plan { steps, verdict, is_rolling_out, push, pool_move })
    }

    fn last_move(&self) -> Option<&PoolMove> {
        self.names.cluster.status.as_ref()?.pool_move.as_ref()
    }

    /// Counted from when this condition became false.
    fn with_patience(&self, type_: &str, verdict: Verdict) -> Verdict {
        let mut conditions = self.names.cluster.status.iter().flat_map(|status| &status.conditions);
        let failing = conditions.find(|condition| condition.type_ == type_ && condition.status == "False");
        progress::since(failing.map(|condition| &condition.last_transition_time), self.now, verdict)
    }

    fn claim_name(&self, reference: &Reference) -> Result<(), Verdict> {
        match self.observed.find(reference) {
            Some(existing) if !self.names.is_ours(&existing.metadata()) => {
                Err(Verdict::stalled("NameTaken", format!("{reference} exists and does not belong to this cluster")))
            }
            _ => Ok(()),
        }
    }

    fn unless_met(&self, object: Object) -> Option<Object> {
        let object = object.with_applied_hash();
        let is_met = self.observed.find(&object.reference).is_some_and(|existing| object.is_met_by(existing));
        (!is_met).then_some(object)
    }

    fn steps_towards(&self, Wanted { objects, required, .. }: Wanted) -> Result<Vec<Step>, Verdict> {
        objects.iter().try_for_each(|object| self.claim_name(&object.reference))?;
        let step = |object: Object| {
            if required.contains(&object.reference) { Step::Require(object) } else { Step::Apply(object) }
        };
        Ok(objects.into_iter().filter_map(|object| self.unless_met(object)).map(step).collect())
    }

    fn changes_in_rook(&self, rook: Option<&rook::Plan>) -> Vec<Step> {
        rook.iter()
            .flat_map(|rook| &rook.wanted)
            .filter_map(|object| self.unless_met(object.clone()))
            .map(Step::Apply)
            .collect()
    }

    /// A configuration stays until the Deployments have settled: an old ReplicaSet may still have to make a pod.
    fn deletions(&self, wanted: &Wanted, is_settled: bool) -> Vec<Step> {
        let (names, observed) = (&self.names, self.observed);
        let is_unused = |config: &&Object| {
            let name = &config.reference.name;
            is_settled
                && *name != names.store_record()
                && !observed.pods.iter().any(|pod| *name == names.config(&pod.revision))
        };
        let candidates = (observed.all::<Deployment>().chain(observed.all::<Job>()))
            .chain(observed.all::<PodDisruptionBudget>().chain(observed.all::<NetworkPolicy>()))
            .chain(observed.all::<Service>())
            .chain(observed.all::<ConfigMap>().filter(is_unused));
        let is_unwanted = |object: &&Object| {
            let metadata = object.metadata();
            !wanted.has(&object.reference) && names.is_ours(&metadata) && metadata.deletion_timestamp.is_none()
        };
        candidates.filter(is_unwanted).cloned().map(Step::Delete).collect()
    }

    fn status(&self, rook: Option<&rook::Plan>) -> ClusterStatus {
        let counts =
            |role| self.observed.deployment(&self.names, role).and_then(|ours| ours.status).unwrap_or_default();
        let (servers, released) = (counts(Role::Server), self.released.as_ref());
        ClusterStatus {
            store_id: self.store_id.clone(),
            replicas: servers.replicas.unwrap_or(0),
            ready_replicas: servers.ready_replicas.unwrap_or(0),
            ready_runners: counts(Role::Runner).ready_replicas.unwrap_or(0),
            selector: Some(selector(&self.names.labels(Role::Server.name()))),
            image: released.map(|released| released.revision.image.clone()),
            pinned_image: released.map(|released| released.image.clone()).filter(|image| image.contains('@')),
            system_pool: pool_move::pool_in_use(self),
            ceph_health: rook.and_then(|rook| rook.health.clone()),
            ..self.names.cluster.status.clone().unwrap_or_default()
        }
    }
}
