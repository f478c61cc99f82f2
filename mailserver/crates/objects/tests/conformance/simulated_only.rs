use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use objects::{
    DEFAULT_TIMEOUT, Error, Fault, Faults, Namespace, ObjectId, Objects, OpKind, Pool, ReadOp, Simulated, Version,
};
use tokio::time::{Instant, sleep};

use crate::fixture::{next, op};

pub fn cluster(seed: u64) -> (Simulated, ObjectId) {
    let (cluster, id) = (Simulated::new(seed), ObjectId::new(&Pool::new("p"), &Namespace::new("n"), "o"));
    cluster.add_pool(&id.pool);
    (cluster, id)
}

fn history(seed: u64) -> Vec<(Result<Version, Error>, Duration)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let ((cluster, id), start) = (cluster(seed), Instant::now());
        let latency = Duration::ZERO..Duration::from_millis(50);
        cluster.set_faults(Faults { latency, fail: 0.1, land_late: 0.1, lose_reply: 0.1, lose_notify: 0.1 });
        join_all((0..100).map(|_| async { (cluster.write(&id, op().create()).await, start.elapsed()) })).await
    })
}

#[test]
fn the_seed_decides_the_run() {
    assert_eq!(history(7), history(7));
    assert_ne!(history(7), history(8));
}

#[tokio::test(start_paused = true)]
async fn each_fault_does_what_the_model_says() {
    // The error, and whether the write is there at once and in the end.
    for (faults, timed_out, at_once, in_the_end) in [
        (Faults { fail: 1.0, ..Faults::default() }, false, false, false),
        (Faults { lose_reply: 1.0, ..Faults::default() }, true, true, true),
        (Faults { land_late: 1.0, ..Faults::default() }, true, false, true),
    ] {
        let (cluster, id) = cluster(1);
        let (faulty, exists) = (cluster.client(), async || cluster.read(&id, ReadOp::default()).await.is_ok());
        faulty.set_faults(faults.clone());
        let error = faulty.write(&id, op().create()).await.unwrap_err();
        assert_eq!((error == Error::TimedOut, exists().await), (timed_out, at_once), "{faults:?}");
        sleep(DEFAULT_TIMEOUT * 2).await;
        assert_eq!(exists().await, in_the_end, "{faults:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hook_picks_its_operation() {
    let (cluster, id) = cluster(1);
    cluster.set_hook(|call| (call.kind == OpKind::Read).then_some(Fault::Fail(Error::Full)));
    cluster.write(&id, op().create()).await.unwrap();
    assert_eq!(cluster.read(&id, ReadOp::default()).await.err(), Some(Error::Full));
    cluster.clear_hook();
    cluster.read(&id, ReadOp::default()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn notifies_and_watches_can_be_lost() {
    let (cluster, id) = cluster(1);
    cluster.write(&id, op().create()).await.unwrap();
    let mut watch = cluster.watch(&id).await.unwrap();
    cluster.set_faults(Faults { lose_notify: 1.0, ..Faults::default() });
    cluster.notify(&id, "lost".into()).await.unwrap();
    assert_eq!(next(&mut watch).now_or_never(), None);
    cluster.break_watches();
    assert_eq!(next(&mut watch).await, None);
}
