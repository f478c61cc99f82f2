use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use objects::{Fault, Namespace, ObjectId, Objects, OpKind, WriteOp};
use parking_lot::Mutex;
use store::{
    AccountName, Cancellation, Census, EnqueueError, Enqueued, EnvelopeAddress, NewSubmission, RecipientState,
    Settings, Store, SubmissionId, SubmissionKind, SubmissionLimits,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::support::*;

const BOB: &[&str] = &["bob@example.net"];
const SECOND: Duration = Duration::from_secs(1);

async fn delayed(store: &Store, tag: &str, delay: Duration) -> NewSubmission {
    NewSubmission { send_at: Some(store.now() + delay), ..mail(store, tag, BOB, TEXT).await }
}

#[test]
fn an_address_cannot_leave_its_brackets() {
    let good =
        ["a@b", "MAILER-DAEMON", "\"a b>\"@c", "\"a\\\"@b\"", "jörg@bücher.example", "a@[IPv6:::1]", "SRS0=x=y+z@b"];
    assert_eq!(good.map(|text| EnvelopeAddress::new(text).is_ok()), [true; 7]);
    let long = format!("{}@b", "a".repeat(511));
    for bad in [
        "",
        "a@",
        "@b",
        "a@b\r\nRSET",
        "a@b> NOTIFY=NEVER",
        "a b@c",
        "a@b,c@d",
        "\"a\\\"@b",
        "\"a\"> X=\"@b",
        "a\0@b",
        &long,
    ] {
        assert!(EnvelopeAddress::new(bad).is_err(), "{bad:?}");
    }
    assert_ne!(SubmissionId::of(&[b"ab", b"c"]), SubmissionId::of(&[b"a", b"bc"]));
    assert_eq!(id("a").to_string().parse(), Ok(id("a")));
}

#[tokio::test(start_paused = true)]
async fn an_id_is_sent_once_from_any_server_and_known_for_a_week() {
    let (cluster, first, second) = two(settings()).await;
    let (sent, again) = (Sent::default(), async |store: &Store| {
        store.submissions().enqueue(mail(store, "a", BOB, TEXT).await).await.unwrap()
    });
    let (one, other) = tokio::join!(again(&first.store), again(&second.store));
    assert!(one != other);
    let run_a_while = async || {
        let _workers = [&first, &second].map(|process| courier(&process.store, &sent, SECOND));
        sleep(10 * SECOND).await;
    };
    run_a_while().await;
    assert_eq!((chunks(&cluster).await, sent.lock().len()), (vec![], 1));

    sleep(167 * HOUR).await;
    run_a_while().await;
    assert_eq!(again(&second.store).await, Enqueued::Known);
    sleep(3 * HOUR).await;
    run_a_while().await;
    assert_eq!((keys(&cluster).await, sent.lock().len()), (vec![], 1));
}

#[tokio::test(start_paused = true)]
async fn mail_leaves_when_it_is_due_or_hurried_even_from_a_process_without_a_worker() {
    let (_cluster, first, second) = two(settings()).await;
    let (queue, sent) = (first.store.submissions(), Sent::default());
    let _worker = courier(&second.store, &sent, Duration::ZERO);
    sleep(SECOND).await;
    for tag in ["hurried", "patient"] {
        queue.enqueue(delayed(&first.store, tag, HOUR).await).await.unwrap();
    }
    assert!(!queue.retry(&alice(), id("patient")).await.unwrap());
    queue.hurry(&alice(), id("hurried")).await.unwrap();
    sleep(SECOND / 10).await;
    assert_eq!(sent.lock().len(), 1);
    sleep(HOUR - SECOND).await;
    assert_eq!(sent.lock().len(), 1);
    sleep(2 * SECOND).await;
    assert_eq!(sent.lock().len(), 2);

    first.client.set_hook(|_| Some(Fault::LoseNotify));
    enqueue(&first.store, "unheard", BOB, TEXT).await;
    sleep(130 * SECOND).await;
    assert_eq!(sent.lock().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn only_the_last_who_queued_it_withdraws_it_and_nobody_once_it_is_hurried() {
    let (cluster, first, _) = two(settings()).await;
    let (queue, new) = (first.store.submissions(), delayed(&first.store, "a", HOUR).await);
    let withdraw = async || queue.withdraw(&alice(), id("a")).await.unwrap();
    assert_eq!(queue.enqueue(new.clone()).await, Ok(Enqueued::New));
    assert_eq!(queue.enqueue(new.clone()).await, Ok(Enqueued::Known));
    assert_eq!([withdraw().await, withdraw().await], [false, true]);
    assert_eq!((keys(&cluster).await, chunks(&cluster).await), (vec![], vec![]));

    assert_eq!(queue.enqueue(new).await, Ok(Enqueued::New));
    queue.hurry(&alice(), id("a")).await.unwrap();
    assert!(!withdraw().await);
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_that_races_the_worker_tells_the_truth() {
    let (_cluster, first, second) = two(settings()).await;
    let latency = Duration::from_millis(1)..Duration::from_millis(20);
    for process in [&first, &second] {
        process.client.set_faults(objects::Faults { latency: latency.clone(), ..Default::default() });
    }
    let (queue, sent) = (first.store.submissions(), Sent::default());
    let _worker = courier(&second.store, &sent, SECOND);
    sleep(5 * SECOND).await;
    let mut too_late = 0;
    for round in 0..60 {
        let tag = &round.to_string();
        enqueue(&first.store, tag, BOB, TEXT).await;
        sleep(Duration::from_millis(round)).await;
        let answer = queue.cancel(&alice(), id(tag)).await.unwrap();
        sleep(3 * SECOND).await;
        too_late += usize::from(answer == Cancellation::TooLate);
        assert_eq!(sent.lock().len(), too_late);
        assert_eq!(queue.cancel(&alice(), id(tag)).await.unwrap(), answer);
    }
    assert!((1..60).contains(&too_late), "{too_late}");
}

#[tokio::test(start_paused = true)]
async fn scripts_leave_a_quarter_of_the_queue_to_the_user() {
    for (max_waiting, max_waiting_bytes) in [(4, 1 << 20), (100, 4000)] {
        let limits = SubmissionLimits { max_waiting, max_waiting_bytes, ..SubmissionLimits::default() };
        let (_cluster, first, _) = two(Settings { submissions: Some(limits), ..settings() }).await;
        let mut queued = Vec::new();
        for kind in [[SubmissionKind::Vacation; 4].as_slice(), &[SubmissionKind::Submission; 2]].concat() {
            let new = mail(&first.store, &queued.len().to_string(), BOB, &[b'x'; 1000]).await;
            queued.push(first.store.submissions().enqueue(NewSubmission { kind, ..new }).await.is_ok());
        }
        assert_eq!(queued, [true, true, true, false, true, false]);
    }
}

#[tokio::test(start_paused = true)]
async fn limits_defer_or_refuse_and_count_for_each_account_alone() {
    let limits = SubmissionLimits { max_waiting: 3, max_waiting_bytes: 5000, max_recipients: 2, max_delay: HOUR };
    let (cluster, first, _) = two(Settings { submissions: Some(limits), ..settings() }).await;
    let (store, queue) = (&first.store, first.store.submissions());
    for refused in [
        mail(store, "x", &[], TEXT).await,
        mail(store, "x", &["a@b", "b@b", "c@b"], TEXT).await,
        mail(store, "x", &["root"], TEXT).await,
        delayed(store, "x", 2 * HOUR).await,
    ] {
        assert!(matches!(queue.enqueue(refused).await, Err(EnqueueError::Refused(_))));
    }
    enqueue(store, "large", &["a@b", "a@b", "a@b"], &[b'x'; 6000]).await;
    assert_eq!(queue.enqueue(mail(store, "x", BOB, TEXT).await).await, Err(EnqueueError::Full));
    assert_eq!(queue.cancel(&alice(), id("large")).await, Ok(Cancellation::Cancelled));

    let mut racing = tokio::task::JoinSet::new();
    for number in 0..8 {
        let (queue, new) = (queue.clone(), mail(store, &number.to_string(), BOB, TEXT).await);
        racing.spawn(async move { queue.enqueue(new).await });
    }
    let answers = racing.join_all().await;
    assert_eq!(answers.iter().filter(|answer| **answer == Err(EnqueueError::Full)).count(), 5);
    assert_eq!(chunks(&cluster).await.len(), 3);

    let other = AccountName::new("alice@example.org.uk").unwrap();
    assert_eq!(queue.status(&other, id("large")).await, Ok(None));
    let same_id = NewSubmission { account: other.clone(), ..mail(store, "large", BOB, TEXT).await };
    assert_eq!(queue.enqueue(same_id).await, Ok(Enqueued::New));
    assert_eq!(queue.of_account(&other, None).await.unwrap().len(), 1);

    account(store).purge("token").await.unwrap();
    assert_eq!(queue.of_account(&alice(), None).await, Ok(vec![]));
    assert_eq!((queue.waiting(None).await.unwrap(), chunks(&cluster).await.len()), (vec![(other, id("large"))], 1));

    let without = cluster.start(Settings { submissions: None, ..settings() }).await.unwrap();
    let refused = without.store.submissions().enqueue(mail(store, "x", BOB, TEXT).await).await;
    assert!(matches!(refused, Err(EnqueueError::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_has_lost_its_lock_sends_nothing_more() {
    let (_cluster, first, second) = two(settings()).await;
    let (by_first, by_second) = (Sent::default(), Sent::default());
    enqueue(&first.store, "a", BOB, TEXT).await;
    let _slow = courier(&first.store, &by_first, 45 * SECOND);
    sleep(SECOND).await;
    first.client.set_hook(|call| (call.kind == OpKind::Lock).then_some(Fault::Fail(objects::Error::TimedOut)));
    let _other = courier(&second.store, &by_second, SECOND);
    sleep(200 * SECOND).await;
    assert_eq!((by_first.lock().len(), by_second.lock().len()), (0, 1));
    assert_eq!(states(&status(&first.store, "a").await), [RecipientState::Sent]);
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_reads_once_in_two_seconds_and_knows_the_whole_queue() {
    let (_cluster, first, second) = two(settings()).await;
    enqueue(&first.store, "stuck", BOB, TEXT).await;
    first.store.submissions().enqueue(delayed(&first.store, "later", 9 * HOUR).await).await.unwrap();
    let (queue, census) = (second.store.submissions(), Arc::new(Mutex::new(Census::default())));
    let shown = Arc::clone(&census);
    let _worker = Worker::spawn(async move {
        let report = |now| *shown.lock() = now;
        queue.serve(&CancellationToken::new(), report, |_| HOUR, |_| async { Ok(()) }).await;
    });
    sleep(SECOND).await;
    let before = second.meter.counts();
    sleep(600 * SECOND).await;
    let after = second.meter.counts();
    assert_eq!((after.reads - before.reads, after.total() - before.total()), (300, 300));
    assert_eq!(*census.lock(), Census { waiting: 2, oldest_seconds: 600 });
}

#[tokio::test(start_paused = true)]
async fn a_redirect_costs_eighteen_operations() {
    let (_cluster, first, _) = two(settings()).await;
    let (queue, sent) = (first.store.submissions(), Sent::default());
    let _worker = courier(&first.store, &sent, Duration::ZERO);
    sleep(SECOND / 2).await;
    let before = first.meter.counts();
    queue.enqueue(delayed(&first.store, "a", HOUR).await).await.unwrap();
    queue.hurry(&alice(), id("a")).await.unwrap();
    sleep(SECOND).await;
    let after = first.meter.counts();
    assert_eq!((sent.lock().len(), after.total() - before.total(), after.writes - before.writes), (1, 18, 8));
}

#[tokio::test(start_paused = true)]
async fn the_sweep_leaves_queued_mail_and_reports_content_that_no_queue_knows() {
    let (cluster, first, _) = two(settings()).await;
    enqueue(&first.store, "a", BOB, TEXT).await;
    let sweep = async || first.store.sweep(|_| ControlFlow::Continue(())).await.unwrap().unwrap();
    assert_eq!(sweep().await.unrepaired, 0);
    let stray =
        ObjectId::new(&cluster.pools.data, &Namespace::new("~submission"), format!("submission/00/{}/0", id("x")));
    cluster.simulated.write(&stray, WriteOp::default().create().write_full("mail")).await.unwrap();
    assert_eq!((sweep().await.unrepaired, chunks(&cluster).await.len()), (1, 2));
}
