use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::cluster::examples::{cluster, store, trial};
use crate::cluster::observe::ServerPod;
use crate::cluster::pods::Trouble;
use crate::conditions::Progress::{Ready, Reconciling, Stalled};

/// A resource and its surroundings.
#[derive(Clone)]
struct World {
    cluster: ShardPostCluster,
    observed: Observed,
}

impl World {
    fn new(cluster: ShardPostCluster) -> Self {
        Self { cluster, observed: Observed::default() }
    }

    /// Ready, on store `a`.
    fn settled(cluster: ShardPostCluster) -> Self {
        let mut world = Self::new(cluster);
        world.reconcile(Timestamp::UNIX_EPOCH);
        world.start_pods();
        world.reconcile(Timestamp::UNIX_EPOCH);
        world.observed.pods.iter_mut().for_each(|pod| pod.store = None);
        world.reconcile(Timestamp::UNIX_EPOCH);
        world
    }

    /// Plays the API server's part.
    fn reconcile(&mut self, now: Timestamp) -> Decision {
        let decision = decide(&self.cluster, &self.observed);
        let observed = &mut self.observed;
        for step in &decision.steps {
            match step {
                Step::Apply(Child::Claim(claim)) => {
                    observed.claim.insert(*claim.clone()).metadata.uid = Some("c".into())
                }
                Step::Apply(Child::ConfigMap(map)) if map.name_any().contains("-store-") => {
                    observed.store_record = Some(*map.clone());
                }
                Step::Apply(Child::ConfigMap(map)) => observed.configs.push(*map.clone()),
                Step::Apply(Child::Deployment(deployment)) => observed.deployment = Some(*deployment.clone()),
                Step::Apply(Child::Service(service)) => observed.services.push(*service.clone()),
                Step::DeleteConfigMap(name) => observed.configs.retain(|map| map.name_any() != *name),
            }
        }
        self.cluster.status = Some(decision.status(&self.cluster, now));
        decision
    }

    fn start_pods(&mut self) {
        let (count, config) = (deployment::replicas(&self.cluster), self.observed.configs.last().unwrap().name_any());
        self.rollout([count; 3], json!([]));
        let pod = ServerPod { name: "p".into(), config: Some(config), store: Some(Ok(store('a'))), trouble: None };
        self.observed.pods = vec![pod; count as usize];
    }

    fn rollout(&mut self, [all, updated, ready]: [i32; 3], conditions: Value) {
        let status = json!({
            "replicas": all, "updatedReplicas": updated, "availableReplicas": ready, "readyReplicas": ready,
            "conditions": conditions,
        });
        self.deployment().status = serde_json::from_value(status).unwrap();
    }

    fn deployment(&mut self) -> &mut k8s_openapi::api::apps::v1::Deployment {
        self.observed.deployment.as_mut().unwrap()
    }

    fn forget_store(&mut self) {
        (self.cluster.status, self.observed.store_record) = (None, None);
    }

    fn crash(&mut self, conditions: Value) {
        self.rollout([3, 1, 2], conditions);
        self.observed.pods[1].trouble = Some(Trouble { reason: "ServerFailed", detail: "wrong pool".into() });
    }

    fn configure(&mut self, section: &str, key: &str) {
        self.cluster.spec.config = serde_json::from_value(json!({section: {key: "x"}})).unwrap();
    }
}

fn steps(decision: &Decision) -> Vec<String> {
    let without_hash = |step: String| step.split_inclusive("-config").next().unwrap().to_owned();
    decision.steps.iter().map(ToString::to_string).map(without_hash).collect()
}

const RECORD: &str = "apply ConfigMap mail-store-ceph";
const CONFIG: &str = "apply ConfigMap mail-config";
const DEPLOYMENT: &str = "apply Deployment mail-server";
const SERVICES: [&str; 3] = ["apply Service mail", "apply Service mail-lmtp", "apply Service mail-metrics"];

type Case = (&'static str, fn(&mut World), Progress, &'static str, &'static [&'static str]);

fn check(start: &World, cases: &[Case]) {
    for (name, change, progress, reason, expected) in cases {
        let mut world = start.clone();
        change(&mut world);
        let decision = decide(&world.cluster, &world.observed);
        assert_eq!((decision.verdict.progress, decision.verdict.reason), (*progress, *reason), "{name}");
        assert_eq!(steps(&decision), *expected, "{name}");
    }
}

#[test]
#[rustfmt::skip]
fn changes_to_the_spec_and_the_children() {
    check(&World::settled(cluster(json!({}))), &[
        ("nothing", |_| {}, Ready, "Serving", &[]),
        ("image", |w| w.cluster.spec.image = "new".into(), Reconciling, "RollingOut", &[DEPLOYMENT]),
        ("config", |w| w.configure("log", "level"), Reconciling, "RollingOut", &[CONFIG, DEPLOYMENT]),
        ("reserved key", |w| w.configure("store", "id"), Stalled, "InvalidSpec", &[]),
        ("service deleted", |w| drop(w.observed.services.remove(0)), Ready, "Serving", &[SERVICES[0]]),
        ("scaled by hand", |w| w.deployment().spec.as_mut().unwrap().replicas = Some(7), Reconciling, "RollingOut", &[DEPLOYMENT]),
        ("field added by others", |w| w.deployment().spec.as_mut().unwrap().min_ready_seconds = Some(1), Ready, "Serving", &[]),
        ("a stranger's service", |w| w.observed.services[1].metadata.labels = None, Stalled, "NameTaken", &[]),
    ]);
    check(&World::settled(cluster(json!({"service": {"annotations": {"a": "b"}}}))), &[
        ("annotation removed", |w| w.cluster.spec.service.annotations.clear(), Ready, "Serving", &[SERVICES[0]]),
    ]);
}

#[test]
#[rustfmt::skip]
fn rollouts() {
    check(&World::settled(cluster(json!({}))), &[
        ("not seen yet", |w| w.deployment().metadata.generation = Some(2), Reconciling, "RollingOut", &[]),
        ("an old pod left", |w| w.rollout([3, 2, 3], json!([])), Reconciling, "RollingOut", &[]),
        ("a pod not ready", |w| w.rollout([2, 2, 1], json!([])), Reconciling, "WaitingForPods", &[]),
        ("crashing", |w| w.crash(json!([])), Reconciling, "ServerFailed", &[]),
        ("past the deadline", |w| w.crash(json!([{"type": "Progressing", "status": "False"}])), Stalled, "ServerFailed", &[]),
        ("over quota", |w| w.rollout([0; 3], json!([{"type": "ReplicaFailure", "status": "True"}])), Reconciling, "PodRejected", &[]),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_store_is_recorded_once_and_never_forgotten() {
    check(&World::settled(cluster(json!({}))), &[
        ("first answer", |w| { w.forget_store(); w.start_pods() }, Reconciling, "WaitingForStore", &[RECORD]),
        ("no answer", |w| { w.forget_store(); w.observed.pods[0].store = Some(Err("refused".into())) }, Reconciling, "WaitingForStore", &[]),
        ("two answers", |w| { w.forget_store(); w.start_pods(); w.observed.pods[0].store = Some(Ok(store('b'))) }, Stalled, "StoreMismatch", &[]),
        ("status lost", |w| w.cluster.status = None, Ready, "Serving", &[]),
        ("record lost", |w| w.observed.store_record = None, Ready, "Serving", &[RECORD]),
        ("record lost, other store", |w| { w.observed.store_record = None; w.observed.pods[0].store = Some(Ok(store('b'))) }, Stalled, "StoreMismatch", &[]),
        ("all but the status lost", |w| w.observed = Observed::default(), Reconciling, "RollingOut", &[RECORD, CONFIG, SERVICES[0], SERVICES[1], SERVICES[2], DEPLOYMENT]),
    ]);
    check(&World::settled(trial()), &[
        ("trial", |_| {}, Ready, "Serving", &[]),
        ("claim lost", |w| w.observed.claim = None, Stalled, "ClaimLost", &[]),
        ("a stranger's claim", |w| w.observed.claim.as_mut().unwrap().metadata.labels = None, Stalled, "NameTaken", &[]),
        ("starting afresh", |w| (w.observed.claim, w.cluster.status) = (None, None), Reconciling, "WaitingForStore", &["apply PersistentVolumeClaim mail-data"]),
    ]);
}

#[test]
fn an_old_configuration_goes_only_after_its_last_pod() {
    let mut world = World::settled(cluster(json!({})));
    let old_pod = world.observed.pods[0].clone();
    world.configure("log", "level");
    world.reconcile(Timestamp::UNIX_EPOCH);
    world.observed.pods.clear();
    world.rollout([3, 1, 0], json!([]));
    assert!(world.reconcile(Timestamp::UNIX_EPOCH).steps.is_empty());
    world.start_pods();
    world.observed.pods.push(old_pod.clone());
    assert!(world.reconcile(Timestamp::UNIX_EPOCH).steps.is_empty());
    world.observed.pods.pop();
    let steps = world.reconcile(Timestamp::UNIX_EPOCH).steps;
    assert!(matches!(&steps[..], [Step::DeleteConfigMap(name)] if Some(name) == old_pod.config.as_ref()));
}

#[test]
fn the_status_changes_only_with_what_it_says() {
    let (mut world, later) =
        (World::settled(cluster(json!({}))), Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1));
    let before = world.cluster.status.clone().unwrap();
    assert_eq!((before.observed_generation, &before.store_id, before.ready_replicas), (3, &Some(store('a')), 2));
    world.reconcile(later);
    assert_eq!(world.cluster.status, Some(before));

    world.crash(json!([]));
    world.reconcile(later);
    let conditions = world.cluster.status.unwrap().conditions;
    let shown: Vec<_> = conditions.iter().map(|c| (&*c.type_, &*c.status, c.last_transition_time.0)).collect();
    let since_the_start = ("Available", "True", Timestamp::UNIX_EPOCH);
    assert_eq!(shown, [("Ready", "False", later), ("Reconciling", "True", later), since_the_start]);
    assert_eq!(conditions[0].message, "pod p: wrong pool");
}
