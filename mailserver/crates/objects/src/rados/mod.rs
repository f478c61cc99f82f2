//! Ceph, through librados. The only `unsafe` code of the workspace is below here.

#![expect(unsafe_code, reason = "calls into librados")]

mod completion;
mod connection;
mod ffi;
mod health;
#[cfg(target_env = "gnu")]
mod heap;
mod listing;
mod locks;
mod read;
mod throttle;
mod watch;
mod write;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::RwLock;

pub use self::connection::RadosConfig;
use self::connection::{Connection, Context, Target, c_string};
use self::locks::{LockCall, Locks};
use self::throttle::Throttle;
use crate::{
    Error, Health, ListCursor, ListPage, Lock, LockMode, Namespace, ObjectId, Objects, Pool, ReadOp, ReadReply,
    Version, Watch, WriteOp, WriteStep, limits,
};

const PROBE_TIME: Duration = Duration::from_secs(10);

/// A client of a Ceph cluster. A clone is the same client.
#[derive(Clone)]
pub struct Rados(Arc<Client>);

struct Client {
    config: RadosConfig,
    connection: tokio::sync::watch::Sender<Arc<Connection>>,
    /// Ceph never reuses a pool's id, so a pool that was made again under the same name stays missing.
    pinned_pools: RwLock<HashMap<Pool, i64>>,
    throttle: Throttle,
    /// Apart, so that notifies which wait for a dead watcher cannot hold up reads and writes.
    notify_throttle: Throttle,
    locks: Locks,
}

impl Rados {
    /// Fails with `Refused` if the settings or the key are wrong, and `Unavailable` if no monitor answers.
    pub async fn connect(config: RadosConfig) -> Result<Self, Error> {
        #[cfg(target_env = "gnu")]
        heap::give_back_what_is_freed();
        let connection = tokio::sync::watch::Sender::new(open(&config).await?);
        let (throttle, notify_throttle) = (Throttle::new(), Throttle::new());
        let (pinned_pools, locks) = Default::default();
        Ok(Self(Arc::new(Client { config, connection, pinned_pools, throttle, notify_throttle, locks })))
    }

    /// Reads the files again and replaces the connection; on failure the old one stays. Running
    /// operations finish on the old one. Watches move at once, and each lock at its next renewal.
    pub async fn reconnect(&self) -> Result<(), Error> {
        let connection = open(&self.0.config).await?;
        if connection.fsid() != self.0.current().fsid() {
            return Err(Error::Refused("the new settings lead to another Ceph cluster".to_owned()));
        }
        let pools = self.0.pinned_pools.read().clone();
        for (pool, id) in pools {
            if self.is_kept_out(connection.clone(), &pool, id).await
                && !self.is_kept_out(self.0.current(), &pool, id).await
            {
                return Err(Error::Refused(format!("the new user's capabilities do not allow writing to pool {pool}")));
            }
        }
        self.0.connection.send_replace(connection);
        Ok(())
    }

    /// Tries to remove an object that never exists. No answer counts as no refusal, so that a key can
    /// be replaced while an OSD is down.
    async fn is_kept_out(&self, connection: Arc<Connection>, pool: &Pool, id: i64) -> bool {
        let Ok(context) = Context::new(connection, pool, id, "~admin") else { return false };
        let target = Arc::new(Target { context, name: c"probe/write".into() });
        let removal = write::write(&target, &self.0.throttle, WriteOp::default().then(WriteStep::Remove));
        matches!(tokio::time::timeout(PROBE_TIME, removal).await, Ok(Err(Error::Refused(_))))
    }

    /// It cannot tell one that allows overwrites from a replicated one.
    pub async fn is_erasure_coded(&self, pool: &Pool) -> Result<bool, Error> {
        let context = self.0.context(pool, "").await?;
        blocking(move || context.requires_alignment()).await
    }

    /// librados has the same time-out, but does not count the wait for the throttle.
    async fn in_time<T>(&self, operation: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::time::timeout(self.0.config.timeout, operation).await.unwrap_or(Err(Error::TimedOut))
    }

    /// Takes or renews the lock, or with no mode releases it.
    async fn change_lock(&self, object: &ObjectId, lock: &Lock, mode: Option<LockMode>) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        self.in_time(async {
            let call = LockCall { target: &self.0.target(object).await?, throttle: &self.0.throttle, object, lock };
            match mode {
                Some(mode) => self.0.locks.lock(call, mode).await,
                None => self.0.locks.unlock(call).await,
            }
        })
        .await
    }
}

async fn open(config: &RadosConfig) -> Result<Arc<Connection>, Error> {
    let config = config.clone();
    blocking(move || Connection::open(&config)).await.map(Arc::new)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unavailable(error.to_string()))?
}

impl Client {
    fn current(&self) -> Arc<Connection> {
        self.connection.borrow().clone()
    }

    async fn context(&self, pool: &Pool, namespace: &str) -> Result<Context, Error> {
        let pinned = self.pinned_pools.read().get(pool).copied();
        let pool_id = match pinned {
            Some(id) => id,
            None => {
                let (connection, name) = (self.current(), pool.clone());
                let id = blocking(move || connection.pool_id(&name)).await?;
                *self.pinned_pools.write().entry(pool.clone()).or_insert(id)
            }
        };
        Context::new(self.current(), pool, pool_id, namespace)
    }

    /// An ioctx costs about a microsecond, so each operation has its own.
    async fn target(&self, object: &ObjectId) -> Result<Arc<Target>, Error> {
        let context = self.context(&object.pool, object.namespace.as_str()).await?;
        Ok(Arc::new(Target { context, name: c_string(&object.name)? }))
    }
}

#[async_trait]
impl Objects for Rados {
    async fn read(&self, object: &ObjectId, op: ReadOp) -> Result<ReadReply, Error> {
        limits::check_read(object, &op)?;
        self.in_time(async { read::read(&self.0.target(object).await?, &self.0.throttle, op).await }).await
    }

    async fn write(&self, object: &ObjectId, op: WriteOp) -> Result<Version, Error> {
        limits::check_write(object, &op)?;
        self.in_time(async { write::write(&self.0.target(object).await?, &self.0.throttle, op).await }).await
    }

    async fn watch(&self, object: &ObjectId) -> Result<Watch, Error> {
        limits::check_object(object)?;
        self.in_time(watch::watch(self.0.clone(), object.clone())).await
    }

    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error> {
        limits::check_object(object)?;
        self.in_time(async { watch::notify(&self.0.target(object).await?, &self.0.notify_throttle, payload).await })
            .await
    }

    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error> {
        self.change_lock(object, lock, Some(mode)).await
    }

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error> {
        self.change_lock(object, lock, None).await
    }

    async fn health(&self) -> Result<Health, Error> {
        let connection = self.0.current();
        self.in_time(blocking(move || health::health(&connection))).await
    }

    async fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error> {
        limits::check_listing(pool, namespace, max)?;
        self.in_time(async {
            let context = self.0.context(pool, namespace.map_or(limits::ALL_NAMESPACES, Namespace::as_str)).await?;
            let pool = pool.clone();
            blocking(move || listing::list(&context, &pool, from, max)).await
        })
        .await
    }
}
