use std::sync::Arc;

use futures::FutureExt;
use objects::{Metered, Objects, OpCounts, ReadOp};
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;

use crate::fixture::op;
use crate::simulated_only::cluster;

#[tokio::test(start_paused = true)]
async fn operations_count_from_their_start_even_if_they_fail_or_are_dropped() {
    let ((cluster, id), mut registry) = (cluster(1), Registry::default());
    let metered = Metered::new(Arc::new(cluster), &mut registry);
    let shows = |line: &str| {
        let mut text = String::new();
        encode(&mut text, &registry).unwrap();
        assert!(text.lines().any(|shown| shown == line), "no {line} in\n{text}");
    };
    metered.read(&id, ReadOp::default()).await.unwrap_err();
    let mut write = metered.write(&id, op().create());
    assert!((&mut write).now_or_never().is_none());
    assert_eq!(metered.counts(), OpCounts { reads: 1, writes: 1, ..OpCounts::default() });
    shows("imapceph_rados_inflight_ops 1");
    drop(write);
    shows("imapceph_rados_inflight_ops 0");
    shows("imapceph_rados_op_seconds_count{op=\"read\"} 1");
    shows("imapceph_rados_op_seconds_count{op=\"write\"} 1");
}
