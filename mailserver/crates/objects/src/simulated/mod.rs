//! A cluster in memory. On tokio's paused clock, the same seed gives the same run.

mod cluster;
mod faults;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use self::cluster::{Cluster, PoolId};
pub use self::faults::{Call, Fault, Faults};
use crate::local::{self, Mutation, PoolKind};
use crate::{
    DEFAULT_TIMEOUT, Error, Health, ListCursor, ListPage, Lock, LockMode, Namespace, ObjectId, Objects, OpKind, Pool,
    ReadOp, ReadReply, Version, Watch, WriteOp, limits,
};

type Hook = Arc<dyn Fn(&Call<'_>) -> Option<Fault> + Send + Sync>;

/// One client of a simulated cluster. A clone is the same client.
#[derive(Clone)]
pub struct Simulated {
    cluster: Arc<Mutex<Cluster>>,
    client: Arc<Mutex<Client>>,
}

#[derive(Default)]
struct Client {
    faults: Faults,
    hook: Option<Hook>,
    timeout: Option<Duration>,
    pinned_pools: BTreeMap<Pool, PoolId>,
}

impl Simulated {
    /// A cluster with no pools, no faults and no latency.
    pub fn new(seed: u64) -> Self {
        Self { cluster: Arc::new(Mutex::new(Cluster::new(seed))), client: Arc::default() }
    }

    /// Another client of the same cluster, with no faults yet.
    pub fn client(&self) -> Self {
        Self { cluster: self.cluster.clone(), client: Arc::default() }
    }

    pub fn add_pool(&self, pool: &Pool) {
        self.cluster.lock().add_pool(pool, PoolKind::Replicated);
    }

    pub fn add_erasure_coded_pool(&self, pool: &Pool) {
        self.cluster.lock().add_pool(pool, PoolKind::ErasureCoded);
    }

    /// To clients that have used the pool it stays missing, even if it is added again.
    pub fn delete_pool(&self, pool: &Pool) {
        self.cluster.lock().delete_pool(pool);
    }

    /// While the cluster is full, a write that adds an object or data fails.
    pub fn set_full(&self, full: bool) {
        self.cluster.lock().full = full;
    }

    /// Changes only what is reported.
    pub fn set_health(&self, health: Health) {
        self.cluster.lock().health = health;
    }

    /// Ends the watches of every client.
    pub fn break_watches(&self) {
        self.cluster.lock().watchers.end_where(|_| true);
    }

    pub fn set_faults(&self, faults: Faults) {
        self.client.lock().faults = faults;
    }

    /// Shows `hook` each operation of this client as it starts. Where it returns no fault, chance decides.
    pub fn set_hook(&self, hook: impl Fn(&Call<'_>) -> Option<Fault> + Send + Sync + 'static) {
        self.client.lock().hook = Some(Arc::new(hook));
    }

    pub fn clear_hook(&self) {
        self.client.lock().hook = None;
    }

    /// Replaces [`DEFAULT_TIMEOUT`] for this client.
    pub fn set_timeout(&self, timeout: Duration) {
        self.client.lock().timeout = Some(timeout);
    }

    /// Decides the operation's fate.
    fn depart(&self, call: Call<'_>) -> Result<Flight, Error> {
        // The hook runs with no lock held, so that it may change the cluster.
        let hook = self.client.lock().hook.clone();
        let scripted = hook.and_then(|hook| hook(&call));
        let (mut client, mut cluster) = (self.client.lock(), self.cluster.lock());
        let (current, _) = cluster.pool(call.pool)?;
        let pool_id = *client.pinned_pools.entry(call.pool.clone()).or_insert(current);
        let timeout = client.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let journey = client.faults.journey(scripted, timeout, &mut cluster.random);
        Ok(Flight { cluster: self.cluster.clone(), pool: call.pool.clone(), pool_id, journey, timeout })
    }

    async fn change_lock(&self, object: &ObjectId, lock: &Lock, mutation: Mutation) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        let flight = self.depart(Call::on(OpKind::Lock, object))?;
        let object = object.clone();
        flight.run(move |cluster| cluster.mutate(&object, mutation).map(drop)).await
    }
}

struct Flight {
    cluster: Arc<Mutex<Cluster>>,
    pool: Pool,
    pool_id: PoolId,
    journey: faults::Journey,
    timeout: Duration,
}

impl Flight {
    async fn run<T: Send + 'static>(
        self,
        effect: impl FnOnce(&mut Cluster) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let Self { cluster, pool, pool_id, journey, timeout } = self;
        // A task of its own, so that it lands whatever becomes of the caller.
        let arrival = tokio::spawn(async move {
            travel(journey.outbound).await;
            let mut cluster = cluster.lock();
            match journey.failure {
                Some(error) => Err(error),
                None if cluster.pool(&pool)?.0 != pool_id => Err(Error::NoSuchPool(pool)),
                None => effect(&mut cluster),
            }
        });
        let reply = async {
            let outcome = arrival.await.map_err(|error| Error::Unavailable(error.to_string()))?;
            travel(journey.inbound).await;
            outcome
        };
        tokio::time::timeout(timeout, reply).await.unwrap_or(Err(Error::TimedOut))
    }
}

/// Even a sleep of zero would wait for the timer's next millisecond.
async fn travel(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}

#[async_trait]
impl Objects for Simulated {
    async fn read(&self, object: &ObjectId, op: ReadOp) -> Result<ReadReply, Error> {
        limits::check_read(object, &op)?;
        let flight = self.depart(Call::on(OpKind::Read, object))?;
        let object = object.clone();
        flight.run(move |cluster| local::read(cluster.object(&object)?, op)).await
    }

    async fn write(&self, object: &ObjectId, op: WriteOp) -> Result<Version, Error> {
        limits::check_write(object, &op)?;
        let flight = self.depart(Call { write: Some(&op), ..Call::on(OpKind::Write, object) })?;
        let object = object.clone();
        flight.run(move |cluster| cluster.mutate(&object, Mutation::Write(op))).await
    }

    async fn watch(&self, object: &ObjectId) -> Result<Watch, Error> {
        limits::check_object(object)?;
        let flight = self.depart(Call::on(OpKind::Watch, object))?;
        let object = object.clone();
        flight.run(move |cluster| cluster.object(&object).map(|_| cluster.watchers.add(&object))).await
    }

    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error> {
        limits::check_object(object)?;
        let flight = self.depart(Call::on(OpKind::Notify, object))?;
        let (object, lost) = (object.clone(), flight.journey.loses_notify);
        let effect = move |cluster: &mut Cluster| {
            cluster.object(&object)?;
            if !lost {
                cluster.watchers.notify(&object, &payload);
            }
            Ok(())
        };
        flight.run(effect).await
    }

    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error> {
        self.change_lock(object, lock, Mutation::Lock(lock.clone(), mode)).await
    }

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error> {
        self.change_lock(object, lock, Mutation::Unlock(lock.clone())).await
    }

    async fn health(&self) -> Result<Health, Error> {
        Ok(self.cluster.lock().health.clone())
    }

    async fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error> {
        limits::check_listing(pool, namespace, max)?;
        let flight = self.depart(Call { kind: OpKind::List, pool, object: None, write: None })?;
        let (pool, namespace) = (pool.clone(), namespace.cloned());
        flight.run(move |cluster| cluster.list(&pool, namespace.as_ref(), from, max)).await
    }
}
