//! Counts and times the operations of any back end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use crate::{
    Error, Health, ListCursor, ListPage, Lock, LockMode, Namespace, ObjectId, Objects, OpKind, Pool, ReadOp, ReadReply,
    Version, Watch, WriteOp,
};

/// Operations started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpCounts {
    pub reads: u64,
    pub writes: u64,
    pub notifies: u64,
    pub watches: u64,
    /// Unlocks too.
    pub locks: u64,
    pub listings: u64,
}

impl OpCounts {
    pub fn total(&self) -> u64 {
        self.reads + self.writes + self.notifies + self.watches + self.locks + self.listings
    }
}

pub struct Metered {
    inner: Arc<dyn Objects>,
    in_flight: Gauge,
    /// By `OpKind as usize`.
    meters: [Meter; 6],
}

struct Meter {
    started: AtomicU64,
    seconds: Histogram,
}

/// Records on drop, so that a cancelled operation counts too.
struct Running<'a> {
    in_flight: &'a Gauge,
    seconds: &'a Histogram,
    since: Instant,
}

impl Metered {
    pub fn new(inner: Arc<dyn Objects>, registry: &mut Registry) -> Self {
        // From 250 µs to 65 s, past the time-out.
        let seconds = Family::<[(&str, &str); 1], Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.000_25, 2.0, 19))
        });
        let meters = OpKind::ALL.map(|kind| Meter {
            started: AtomicU64::new(0),
            seconds: seconds.get_or_create(&[("op", kind.as_str())]).clone(),
        });
        let in_flight = Gauge::default();
        registry.register("imapceph_rados_op_seconds", "Duration of storage operations", seconds);
        registry.register("imapceph_rados_inflight_ops", "Storage operations under way", in_flight.clone());
        Self { inner, in_flight, meters }
    }

    pub fn counts(&self) -> OpCounts {
        let started = |kind: OpKind| self.meters[kind as usize].started.load(Ordering::Relaxed);
        OpCounts {
            reads: started(OpKind::Read),
            writes: started(OpKind::Write),
            notifies: started(OpKind::Notify),
            watches: started(OpKind::Watch),
            locks: started(OpKind::Lock),
            listings: started(OpKind::List),
        }
    }

    fn start(&self, kind: OpKind) -> Running<'_> {
        let meter = &self.meters[kind as usize];
        meter.started.fetch_add(1, Ordering::Relaxed);
        self.in_flight.inc();
        Running { in_flight: &self.in_flight, seconds: &meter.seconds, since: Instant::now() }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.seconds.observe(self.since.elapsed().as_secs_f64());
        self.in_flight.dec();
    }
}

#[async_trait]
impl Objects for Metered {
    async fn read(&self, object: &ObjectId, op: ReadOp) -> Result<ReadReply, Error> {
        let _running = self.start(OpKind::Read);
        self.inner.read(object, op).await
    }

    async fn write(&self, object: &ObjectId, op: WriteOp) -> Result<Version, Error> {
        let _running = self.start(OpKind::Write);
        self.inner.write(object, op).await
    }

    async fn watch(&self, object: &ObjectId) -> Result<Watch, Error> {
        let _running = self.start(OpKind::Watch);
        self.inner.watch(object).await
    }

    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error> {
        let _running = self.start(OpKind::Notify);
        self.inner.notify(object, payload).await
    }

    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error> {
        let _running = self.start(OpKind::Lock);
        self.inner.lock(object, lock, mode).await
    }

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error> {
        let _running = self.start(OpKind::Lock);
        self.inner.unlock(object, lock).await
    }

    fn is_only_client(&self) -> bool {
        self.inner.is_only_client()
    }

    async fn health(&self) -> Result<Health, Error> {
        self.inner.health().await
    }

    async fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error> {
        let _running = self.start(OpKind::List);
        self.inner.list(pool, namespace, from, max).await
    }
}
