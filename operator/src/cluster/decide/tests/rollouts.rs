use serde_json::json;

use super::world::World;
use super::{CHECK, CONFIG, SERVERS};
use crate::cluster::Role::{Canary, Check, Server};
use crate::cluster::examples::{cluster, trial};
use crate::conditions::Progress::{Ready, Reconciling, Stalled};
use crate::conditions::Verdict;

#[test]
#[rustfmt::skip]
fn each_stage_is_checked_tried_and_then_rolled() {
    let mut world = World::new(cluster(json!({})));
    // The digest is the tag and the time at which it was resolved.
    for (second, change, history) in [
        (0, json!({}), &["check shardpost:1", "server shardpost@1.0"][..]),
        (1, json!({"config": {"log": {"a": 1}}}), &["check shardpost@1.0 a", "canary shardpost@1.0 a", "server shardpost@1.0 a"]),
        (2, json!({"image": "shardpost:2", "config": {"log": {"a": 1, "b": 1}}}), &[
            "check shardpost:2 a b", "check shardpost@2.2 a",
            "canary shardpost@2.2 a", "server shardpost@2.2 a",
            "canary shardpost@2.2 a b", "server shardpost@2.2 a b",
        ]),
        (3, json!({"image": "shardpost:1", "config": {"log": {"a": 1}}}), &[
            "check shardpost:1 a", "check shardpost@2.2 a",
            "canary shardpost@2.2 a", "server shardpost@2.2 a",
            "canary shardpost@1.3 a", "server shardpost@1.3 a",
        ]),
    ] {
        world.second = second;
        world.change(change);
        assert_eq!(world.settle(), history);
        let left: Vec<_> = world.observed.objects.iter().map(|object| &*object.reference.name).collect();
        assert_eq!(left.iter().filter(|name| ["-config", "-check", "-canary"].iter().any(|part| name.contains(part))).count(), 1, "only the configuration: {left:?}");
    }
    let status = world.cluster.status.unwrap();
    assert_eq!((status.image.as_deref(), status.pinned_image.as_deref()), (Some("shardpost:1"), Some("shardpost@1.3")));
}

#[test]
fn a_trial_is_checked_and_then_restarted_once() {
    let mut world = World::settled(trial());
    world.change(json!({"image": "shardpost:2", "config": {"log": {"a": 1}}}));
    assert!(world.reconcile().steps.is_empty(), "nothing is checked before the store's format is known");
    let status = world.cluster.status.as_mut().unwrap();
    (status.marks, status.schema_version) = (vec!["fts/online".into()], Some(2));
    let mut checking = world.clone();
    assert_eq!(world.settle(), ["check shardpost:2 a", "server shardpost@2.0 a"]);
    checking.reconcile();
    let arguments = checking.object("mail-check")["spec"]["template"]["spec"]["containers"][0]["args"].take();
    assert_eq!(arguments.as_array().unwrap()[3..], ["--mark=fts/online", "--schema=2"]);
}

#[test]
#[rustfmt::skip]
fn a_rollout_that_fails_leaves_the_servers_alone() {
    let mut world = World::settled(cluster(json!({})));
    world.change(json!({"image": "shardpost:2"}));
    world.check(&[
        ("a bad key", |w| w.fail(Check, "ServerFailed"), Stalled, "CheckFailed", &[]),
        ("no such image", |w| w.fail(Check, "ImageUnavailable"), Reconciling, "ImageUnavailable", &[]),
        ("for ten minutes", |w| { w.fail(Check, "ImageUnavailable"); w.second = 600 }, Stalled, "ImageUnavailable", &[]),
        ("the check's pod is gone", |w| {
            w.until_pod(Check).leaving = true;
            w.object("mail-check")["status"] = json!({"conditions": [{"type": "Complete", "status": "True"}]});
        }, Reconciling, "Checking", &["-Job mail-check"]),
        ("a crash", |w| w.fail(Canary, "ServerFailed"), Stalled, "CanaryFailed", &[]),
        ("not ready", |w| w.until_pod(Canary).smoke_test = None, Reconciling, "SmokeTesting", &[]),
        ("never ready", |w| { w.until_pod(Canary).smoke_test = None; w.second = 600 }, Stalled, "SmokeTesting", &[]),
        ("no mail", |w| w.until_pod(Canary).smoke_test = Some(Verdict::stalled("SmokeTestFailed", "")), Stalled, "SmokeTestFailed", &[]),
        ("scaling goes on", |w| { w.fail(Canary, "ServerFailed"); w.change(json!({"servers": {"replicas": 3}})) }, Stalled, "CanaryFailed", &[SERVERS]),
        ("taken back", |w| { w.fail(Canary, "ServerFailed"); w.change(json!({"image": "shardpost:1"})) }, Ready, "Serving", &["-Deployment mail-canary", "-Job mail-check"]),
        ("a pass does not count for the next spec", |w| { w.until_pod(Canary); w.change(json!({"image": "shardpost:3"})) }, Reconciling, "Checking", &[CONFIG, CHECK, "-Deployment mail-canary", "-Job mail-check"]),
    ]);
}

#[test]
fn a_stage_is_complete_before_the_next_begins() {
    let mut world = World::settled(cluster(json!({})));
    world.change(json!({"image": "shardpost:2", "config": {"log": {"a": 1}}}));
    world.until_pod(Canary);
    world.reconcile();
    world.servers_are([3, 1, 2], json!([]));
    world.reconcile();
    let decision = world.reconcile();
    assert!(decision.steps.is_empty());
    assert_eq!(decision.verdict.message, "new config: 2 server pods wanted, 1 up to date, 2 ready");
    // The old pods' configuration, that of this stage, and the target's.
    assert_eq!(world.observed.objects.iter().filter(|object| object.reference.name.contains("-config-")).count(), 3);
}

#[test]
fn servers_that_do_not_work_are_replaced_in_one_stage() {
    let mut world = World::settled(cluster(json!({"config": {"log": {"bad": 1}}})));
    world.change(json!({"image": "shardpost:2", "config": {}}));
    world.until_pod(Check);
    world.observed.pods.iter_mut().for_each(|pod| pod.ready = pod.role != Server);
    world.reconcile();
    assert_eq!(world.object("mail-canary")["spec"]["template"]["spec"]["containers"][0]["image"], "shardpost@2.0");
}

fn to_a_bucket(restore: serde_json::Value) -> serde_json::Value {
    json!({"backup": {"s3": {"bucket": "backups", "credentialsSecretName": "s3"}, "restore": restore}})
}

#[test]
fn pods_that_restore_take_a_new_revision_with_no_canary() {
    let mut world = World::new(cluster(to_a_bucket(json!({}))));
    world.add_secret("s3", Some("*"));
    world.settle();
    world.change(json!({"config": {"log": {"a": 1}}}));
    assert_eq!(world.settle(), ["check shardpost@1.0 a", "server shardpost@1.0 a"]);
}

#[test]
fn a_backup_claim_that_is_missing_stops_no_pod() {
    let mut world = World::settled(cluster(json!({})));
    world.change(json!({"backup": {"claimName": "misspelt"}}));
    let decision = world.reconcile();
    assert_eq!((decision.verdict.reason, decision.steps.len()), ("ClaimMissing", 0));
}
