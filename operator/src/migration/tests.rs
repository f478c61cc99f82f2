use admin_api::{JobState, SchemaStep, StoreFormat, Work};
use crds::{ClusterStatus, Migration};
use serde_json::{Value, from_value, json};

use super::decide::{Decision, InStore, Observed, Step, decide};
use super::idempotency_key;
use crate::cluster::examples::{at, cluster, store_job, trial};
use crate::conditions::{Conditions, Verdict};

/// The migrations are named `0`, `1` and so on, oldest first.
fn world(specs: &[Value]) -> Observed {
    let migration = |(number, spec): (usize, &Value)| {
        let metadata = json!({"name": number.to_string(), "namespace": "post", "uid": number.to_string()});
        let mut resource = json!({"metadata": metadata, "spec": spec});
        resource["spec"]["cluster"] = "mail".into();
        from_value::<Migration>(resource).unwrap()
    };
    let steps = vec![SchemaStep { version: 2, mark: "blob/shared".into() }];
    let format = StoreFormat { schema_version: 1, marks: vec!["blob/shared".into()], steps };
    let mut cluster = cluster(json!({"storage": {"ceph": {"secretName": "ceph", "systemPool": "new"}}}));
    cluster.status =
        Some(ClusterStatus { schema_version: Some(1), system_pool: Some("old".into()), ..Default::default() });
    let all = specs.iter().enumerate().map(migration).collect();
    let mut world = Observed { cluster, store: Ok(InStore { format, job: None, failures: None }), all };
    report(&mut world, "WaitingForMigration");
    world
}

fn known(world: &mut Observed) -> &mut ClusterStatus {
    world.cluster.status.as_mut().unwrap()
}

fn store(world: &mut Observed) -> &mut InStore {
    world.store.as_mut().unwrap()
}

fn report(world: &mut Observed, reason: &'static str) {
    known(world).conditions =
        Conditions { previous: &[], generation: 3, now: at(0) }.of(&Verdict::reconciling(reason, ""), &[]);
}

fn look(world: &mut Observed, number: usize) -> Decision {
    let decision = decide(&world.all[number], world, at(0));
    let status = world.all[number].status.insert(decision.status.clone());
    status.conditions = Conditions { previous: &[], generation: 1, now: at(0) }.of(&decision.verdict, &[]);
    decision
}

#[test]
#[rustfmt::skip]
fn it_says_what_it_waits_for() {
    type Change = fn(&mut Observed);
    let cases: [(Value, Change, &str); 12] = [
        (json!({"schema": 2}), |_| {}, "Starting"),
        (json!({"schema": 2}), |w| report(w, "Checking"), "WaitingForRollout"),
        (json!({"schema": 2}), |w| w.cluster.metadata.generation = Some(4), "WaitingForRollout"),
        (json!({"schema": 2}), |w| store(w).format.marks.clear(), "WaitingForMark"),
        (json!({"schema": 2}), |w| w.store = Err("away".into()), "WaitingForCluster"),
        (json!({"schema": 3}), |_| {}, "UnknownVersion"),
        (json!({"schema": 1}), |_| {}, "Done"),
        (json!({"ftsLayout": {}, "window": "03:00-04:00"}), |_| {}, "WaitingForWindow"),
        (json!({"ftsLayout": {}, "paused": true}), |_| {}, "Paused"),
        (json!({"systemPool": "other"}), |_| {}, "WaitingForSpec"),
        (json!({"systemPool": "new"}), |w| known(w).system_pool = Some("new".into()), "Done"),
        (json!({"systemPool": "new"}), |w| w.cluster = trial(), "InvalidSpec"),
    ];
    for (spec, change, reason) in cases {
        let mut world = world(std::slice::from_ref(&spec));
        change(&mut world);
        let Decision { status, verdict, step } = look(&mut world, 0);
        assert_eq!((verdict.reason, status.has_turn, step), (reason, reason == "Starting", None), "{spec}");
    }
}

#[test]
fn a_job_is_submitted_followed_paused_and_resumed() {
    let mut world = world(&[json!({"schema": 2, "messagesPerSecond": 9})]);
    let key = idempotency_key(&world.all[0]);
    look(&mut world, 0);
    let Some(Step::Submit(spec)) = look(&mut world, 0).step else { panic!("not submitted") };
    assert_eq!(spec.work, Work::Schema { version: 2, messages_per_second: Some(9) });

    let mut job = store_job();
    (job.per_mille, job.totals.messages, job.totals.unrepaired, job.totals.milliseconds) = (250, 100, 1, 10_000);
    store(&mut world).job = Some(job);
    let Decision { status, step, .. } = look(&mut world, 0);
    assert_eq!(
        (status.failed, status.messages_per_hour, status.seconds_left, step),
        (Some(1), Some(36_000), Some(30), None)
    );
    for (paused, reason) in [(true, "Paused"), (false, "Running")] {
        world.all[0].spec.paused = paused;
        assert_eq!(idempotency_key(&world.all[0]), key);
        assert_eq!(look(&mut world, 0).step, Some(Step::SetPaused { job: "1".into(), paused }));
        store(&mut world).job.as_mut().unwrap().paused = paused;
        assert_eq!(look(&mut world, 0).verdict.reason, reason);
    }
    store(&mut world).job.as_mut().unwrap().state = JobState::Failed;
    let Decision { status, verdict, .. } = look(&mut world, 0);
    assert_eq!((verdict.reason, status.has_turn), ("Failed", false));
}

#[test]
fn those_that_conflict_queue_in_order_of_age() {
    let specs =
        [json!({"schema": 2}), json!({"ftsLayout": {}}), json!({"systemPool": "new"}), json!({"ftsLayout": {}})];
    let mut world = world(&specs);
    let turns = |world: &mut Observed, order: &[usize]| {
        order.iter().map(|it| look(world, *it).status.has_turn).collect::<Vec<_>>()
    };
    assert_eq!(turns(&mut world, &[0, 1, 2, 3, 1, 0]), [true, true, false, false, true, true]);
    world.all.drain(..2);
    assert_eq!(turns(&mut world, &[1, 0, 1]), [false, true, false]);

    for (phase, reason) in [("Moving", "Running"), ("Restoring", "Restoring"), ("Failed", "Failed")] {
        let pool_move = json!({"migrationUid": "2", "from": "old", "to": "new", "phase": phase, "since": at(0)});
        known(&mut world).pool_move = from_value(pool_move).unwrap();
        assert_eq!(look(&mut world, 0).verdict.reason, reason);
        assert_eq!(look(&mut world, 1).status.has_turn, phase == "Failed");
    }
}

fn an_import() -> Value {
    let import =
        json!({"source": {"host": "old.example.org", "pop3Port": 0}, "secretName": "old", "accounts": ["a@x"]});
    json!({"import": import, "messagesPerSecond": 9})
}

/// Looks until it submits, and lets the job run.
fn next_pass(world: &mut Observed) -> (String, admin_api::ImportPass) {
    store(world).job = None;
    let step = (0..4).find_map(|_| look(world, 0).step);
    let Some(Step::Submit(admin_api::JobSpec { work: Work::Import { pass }, .. })) = step else { panic!("{step:?}") };
    store(world).job = Some(store_job());
    (idempotency_key(&world.all[0]).rsplit('/').next().unwrap().into(), *pass)
}

fn end_pass(world: &mut Observed, state: JobState, seconds_ago: i64) -> Verdict {
    let job = store(world).job.as_mut().unwrap();
    (job.state, job.ended, job.totals.failed) = (state, Some(at(-seconds_ago)), (state == JobState::Failed).into());
    look(world, 0).verdict
}

#[test]
fn an_import_repeats_its_pre_copy_until_the_cutover_overtakes_it() {
    let mut world = world(&[an_import()]);
    let (key, first) = next_pass(&mut world);
    assert_eq!((key.as_str(), first.is_final, first.quick, first.messages_per_second), ("0", false, false, Some(9)));
    assert_eq!((first.server.imap.port, first.server.pop3, first.server.sieve.unwrap().port), (993, None, 4190));
    assert_eq!(end_pass(&mut world, JobState::Done, 6 * 3600 - 1).reason, "PreCopied");
    assert!(!world.all[0].status.as_ref().unwrap().has_turn);

    let failure = crds::ImportFailure { account: "a@x".into(), message: "wrong password".into() };
    store(&mut world).failures = Some(vec![failure.clone()]);
    assert_eq!(end_pass(&mut world, JobState::Failed, 599).reason, "PreCopyFailed");
    assert_eq!(world.all[0].status.as_ref().unwrap().import.as_ref().unwrap().failures, [failure]);
    assert_eq!(end_pass(&mut world, JobState::Failed, 600).reason, "Starting");
    let (key, second) = next_pass(&mut world);
    assert_eq!((key.as_str(), second.is_final, second.quick), ("1", false, true));

    (world.all[0].spec.cutover, world.all[0].spec.window) = (true, Some("03:00-03:01".into()));
    assert_eq!(look(&mut world, 0).step, Some(Step::Cancel("1".into())));
    assert_eq!(end_pass(&mut world, JobState::Cancelled, 0).reason, "Starting");
    let (key, last) = next_pass(&mut world);
    assert_eq!((key.as_str(), last.is_final, last.messages_per_second), ("cutover", true, None));
    assert_eq!(end_pass(&mut world, JobState::Done, 1_000_000).reason, "Done");
    assert!(super::decide::result(world.all[0].status.as_ref().unwrap()).is_some());
}

#[test]
fn imports_run_beside_all_but_a_move() {
    let mut world = world(&[an_import(), an_import(), json!({"ftsLayout": {}}), json!({"systemPool": "new"})]);
    let reasons = [0, 1, 2, 3].map(|number| look(&mut world, number).verdict.reason);
    assert_eq!(reasons, ["Starting", "Starting", "Starting", "WaitingForTurn"]);
}

#[test]
fn only_a_secret_that_was_made_for_an_import_is_sent_to_its_source() {
    let secret =
        |kind: &str| from_value(json!({"type": kind, "data": {"password": "cGFzcwo=", "ca.crt": "Y2E="}})).unwrap();
    let mut world = world(&[an_import()]);
    let Some(Step::Submit(spec)) = (0..2).find_map(|_| look(&mut world, 0).step) else { panic!() };
    let request = |kind| super::import::with_secret(spec.clone(), "old", Some(&secret(kind)));
    assert_eq!(request("Opaque").unwrap_err(), "the Secret old is not of the type shardpost.io/import");
    let request = request("shardpost.io/import").unwrap();
    assert_eq!(request.passwords.of("a@x"), Some("pass"));
    assert!(matches!(request.spec.work, Work::Import { pass } if pass.server.ca.as_deref() == Some("ca")));
}
