//! Single faults at chosen operations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use objects::{Call, Fault, Namespace, ObjectId, Objects, ReadOp, WriteOp, WriteStep};
use store::testing::{self, Process};
use store::{Error, Uid};
use tokio::time::sleep;

use crate::support::*;

const LONG_AFTER: Duration = Duration::from_secs(600);

fn guards(call: &Call<'_>, guarded: &str) -> bool {
    let is_guard = |step: &WriteStep| matches!(step, WriteStep::CompareKey { key, .. } if key == guarded);
    call.write.is_some_and(|op| op.steps.iter().any(is_guard))
}

fn is_commit(call: &Call<'_>) -> bool {
    guards(call, "seq")
}

fn is_blob(call: &Call<'_>) -> bool {
    call.write.is_some() && call.pool.as_str() == "data"
}

fn once(process: &Process, chosen: fn(&Call<'_>) -> bool, fault: Fault) {
    let spent = AtomicBool::new(false);
    process.client.set_hook(move |call| (chosen(call) && !spent.swap(true, Ordering::Relaxed)).then(|| fault.clone()));
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_times_out_is_made_exactly_once() {
    let faults = [Fault::LoseReply, Fault::LandLate(Duration::from_secs(5)), Fault::Fail(objects::Error::TimedOut)];
    // While it waits, the other process commits nothing, a little, or enough for a checkpoint.
    for (fault, others) in faults.iter().flat_map(|fault| [0, 3, 100].map(|others| (fault, others))) {
        let (cluster, first, second) = two(small()).await;
        once(&first, is_commit, fault.clone());
        let meanwhile = async {
            sleep(Duration::from_secs(1)).await;
            fill(&second, INBOX, others).await
        };
        let ours = mail("ours");
        let (uid, _) = futures::join!(deliver(&first, &ours), meanwhile);
        sleep(LONG_AFTER).await;

        let stored = contents(&alice(&second), INBOX).await;
        assert_eq!((stored.len(), &stored[uid.unwrap().0 as usize - 1]), (others + 1, &ours), "{fault:?}");
        close(&cluster).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_has_left_the_log_is_unknown_and_its_blob_is_spared() {
    let (cluster, first, second) = two(small()).await;
    once(&first, is_commit, Fault::LoseReply);
    let meanwhile = async {
        sleep(Duration::from_secs(1)).await;
        fill(&second, INBOX, 300).await
    };
    let ours = mail("ours");
    assert_eq!(futures::join!(deliver(&first, &ours), meanwhile).0, Err(Error::OutcomeUnknown));
    sleep(LONG_AFTER).await;
    assert_eq!(contents(&alice(&second), INBOX).await[0], ours);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_cannot_land_after_its_blob_was_given_up() {
    let (cluster, first, second) = two(small()).await;
    first.client.set_hook(|call| is_commit(call).then_some(Fault::LandLate(Duration::from_secs(200))));
    assert_eq!(deliver(&first, &mail("ours")).await, Err(Error::OutcomeUnknown));
    sleep(LONG_AFTER).await;
    assert_eq!(entries(&alice(&second), INBOX).await, []);
    assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_blob_that_lands_late_meets_a_tombstone() {
    let (cluster, process, _) = two(small()).await;
    process.client.set_timeout(Duration::from_secs(5));
    once(&process, is_blob, Fault::LandLate(Duration::from_secs(30)));
    assert_eq!(deliver(&process, &mail("ours")).await, Ok(Uid(1)));
    sleep(LONG_AFTER).await;

    let mut empty = Vec::new();
    for object in objects_of_alice(&cluster, &cluster.pools.data).await {
        empty.push(cluster.simulated.read(&object, ReadOp::default().size()).await.unwrap().size == Some(0));
    }
    empty.sort();
    assert_eq!(empty, [false, true]);
    assert_eq!(testing::intents(&alice(&process)).await.unwrap(), [""; 0]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_that_lands_late_changes_nothing() {
    let writes: [fn(&Call<'_>) -> bool; 3] = [
        |call| guards(call, "applied"),
        |call| guards(call, "stamp") && call.object.is_some_and(|object| object.name == "mbox/1"),
        |call| guards(call, "stamp") && call.object.is_some_and(|object| object.name == "meta/0"),
    ];
    for late in writes {
        let (cluster, first, second) = two(small()).await;
        once(&first, late, Fault::LandLate(Duration::from_secs(100)));
        let uids = fill(&first, INBOX, 33).await;
        sleep(Duration::from_secs(1)).await;
        let other = alice(&second).create_mailbox(&path("Other")).await.unwrap();
        alice(&second).open(INBOX).move_to(&uids[..10], other).await.unwrap();
        // Once round the ring, so that live records are in the slots that the late write removes.
        fill(&second, INBOX, 230).await;
        sleep(LONG_AFTER).await;
        assert_eq!(entries(&alice(&second), INBOX).await.len(), 253);
        close(&cluster).await;
    }
}

#[tokio::test(start_paused = true)]
async fn reaping_spares_an_emptied_object_that_is_written_again_meanwhile() {
    let (cluster, reaper, other) = two(small()).await;
    fill(&other, INBOX, 2).await;
    alice(&other).purge("token").await.unwrap();
    sleep(Duration::from_hours(9 * 24)).await;

    let removals = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&removals);
    reaper.client.set_hook(move |call| {
        let is_removal = call.write.is_some_and(|op| matches!(op.steps.last(), Some(WriteStep::Remove)));
        counted.fetch_add(is_removal.into(), Ordering::Relaxed);
        is_removal.then_some(Fault::Delay(Duration::from_secs(10)))
    });
    let meanwhile = async {
        sleep(Duration::from_secs(1)).await;
        assert!(removals.load(Ordering::Relaxed) > 0);
        deliver(&other, &mail("new")).await.unwrap();
        testing::checkpoint(&alice(&other)).await.unwrap();
    };
    futures::join!(reaper.store.do_due_work(), meanwhile).0.unwrap();
    assert_eq!(contents(&alice(&cluster.start(small()).await.unwrap()), INBOX).await, [mail("new")]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn the_journal_stops_growing_while_checkpoints_fail() {
    let (cluster, process, _) = two(store::Settings::default()).await;
    process.client.set_hook(|call| guards(call, "stamp").then_some(Fault::Fail(objects::Error::TimedOut)));
    fill(&process, INBOX, 256).await;
    assert!(matches!(deliver(&process, &mail("more")).await, Err(Error::Unavailable(_))));
    process.client.clear_hook();
    assert_eq!(deliver(&process, &mail("more")).await, Ok(Uid(257)));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_full_cluster_defers_mail_and_still_serves_it() {
    let (cluster, process, _) = two(small()).await;
    fill(&process, INBOX, 2).await;
    cluster.simulated.set_full(true);
    assert!(matches!(deliver(&process, &mail("more")).await, Err(Error::Unavailable(_))));

    let restarted = alice(&cluster.start(small()).await.unwrap());
    restarted.open(INBOX).claim_recent(Uid(3)).await.unwrap();
    assert_eq!(contents(&restarted, INBOX).await, [mail(0), mail(1)]);
    assert_eq!(testing::intents(&restarted).await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn nobody_can_fill_a_full_cluster_further_with_keys() {
    let (cluster, process, _) = two(small()).await;
    fill(&process, INBOX, 3).await;
    let (account, store) = (alice(&process), process.store.clone());
    let (inbox, old) = (account.open(INBOX), account.create_mailbox(&path("Old")).await.unwrap());
    let script = store::ScriptName::new("rules").unwrap();
    account.put_script(&script, "keep;".into()).await.unwrap();
    account.set_subscribed(&path("Old"), true).await.unwrap();
    tokio::spawn(async move { store.watch_room().await });
    let report = async |check: &str| {
        cluster.simulated.set_health(objects::Health { is_error: false, checks: vec![check.into()] });
        sleep(Duration::from_secs(31)).await;
    };

    report("OSD_FULL").await;
    assert!(matches!(inbox.copy_to(&[Uid(1)], old).await, Err(Error::Unavailable(_))));
    assert!(matches!(account.create_mailbox(&path("more")).await, Err(Error::Unavailable(_))));
    assert!(matches!(account.rename_mailbox(&path("Old"), &path("new/parent")).await, Err(Error::Unavailable(_))));
    assert!(matches!(account.set_subscribed(&path("more"), true).await, Err(Error::Unavailable(_))));
    assert!(matches!(account.put_script(&script, "stop;".into()).await, Err(store::ScriptError::Store(_))));
    inbox.move_to(&[Uid(2)], old).await.unwrap();
    assert_eq!(inbox.remove(Some(&[Uid(3)])).await, Ok(vec![Uid(3)]));
    account.rename_mailbox(&path("Old"), &path("Older")).await.unwrap();
    account.set_subscribed(&path("Old"), false).await.unwrap();
    // These two share a commit.
    let (copied, deleted) = tokio::join!(inbox.copy_to(&[Uid(1)], old), account.delete_script(&script));
    assert_eq!((copied.is_ok(), deleted), (false, Ok(())));
    let status = [("sent".into(), Some("cancelled".into()))].into();
    assert_eq!(account.put_documents(store::Collection::Submissions, 0, status).await, Ok(1));

    // It may be anybody's pool.
    report("POOL_FULL").await;
    inbox.copy_to(&[Uid(1)], old).await.unwrap();
    assert_eq!(contents(&account, old).await, [mail(1), mail(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_index_object_is_an_error_and_not_an_empty_mailbox() {
    for (lost, count) in [("mbox/1", 40), ("mailboxes", 1)] {
        let (cluster, first, second) = two(small()).await;
        fill(&first, INBOX, count).await;
        first.store.settle().await;
        let object = ObjectId::new(&cluster.pools.index, &Namespace::new(ALICE), lost);
        cluster.simulated.write(&object, WriteOp::default().then(WriteStep::Remove)).await.unwrap();
        assert!(matches!(alice(&second).open(INBOX).view().await, Err(Error::Damaged(_))), "{lost}");
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_a_delivery_waits_for_one_time_out_only() {
    let (_, process, _) = two(small()).await;
    fill(&process, INBOX, 1).await;
    process.store.settle().await;
    process.client.set_hook(|_| Some(Fault::Delay(LONG_AFTER)));
    let writes = process.meter.counts().writes;
    assert!(matches!(deliver(&process, &mail("more")).await, Err(Error::Unavailable(_))));
    assert_eq!(process.meter.counts().writes, writes + 1);
    assert!(!process.store.is_reachable().await);
    process.client.clear_hook();
    assert!(process.store.is_reachable().await);
}
