//! The trait that every back end implements.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use crate::{Error, Namespace, ObjectId, Pool, ReadOp, ReadReply, Version, WriteOp, WriteStep};

/// The payloads of the notifies on one object. An empty payload means that some may have been
/// missed. The stream ends when the watch is lost, and stays lost until it is set again. Dropping
/// it removes the watch.
pub type Watch = BoxStream<'static, Bytes>;

/// An exclusive cls_lock.
#[derive(Clone, Debug)]
pub struct Lock {
    pub name: String,
    /// Tells this holder from others.
    pub cookie: String,
    pub time_to_live: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Fails with `LockBusy` while anyone holds the lock, this holder included.
    Acquire,
    /// Fails with `LockLost` once the lock has expired.
    Renew,
}

/// Where a listing goes on; meaningful only to the back end that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListCursor(pub Bytes);

impl ListCursor {
    pub(crate) fn at(next: &ObjectId) -> Self {
        Self(format!("{}\0{}", next.namespace, next.name).into())
    }

    pub(crate) fn object(&self, pool: &Pool) -> Result<ObjectId, Error> {
        let parts = str::from_utf8(&self.0).ok().and_then(|cursor| cursor.split_once('\0'));
        let (namespace, name) = parts.ok_or_else(|| Error::Refused("the cursor is not from a listing".to_owned()))?;
        Ok(ObjectId::new(pool, &Namespace::new(namespace), name))
    }
}

#[derive(Clone, Debug, Default)]
pub struct ListPage {
    /// In no particular order.
    pub objects: Vec<ObjectId>,
    pub next: Option<ListCursor>,
}

/// The methods of [`Objects`]; `Lock` stands for `unlock` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKind {
    Read,
    Write,
    Watch,
    Notify,
    Lock,
    List,
}

impl OpKind {
    pub(crate) const ALL: [Self; 6] = [Self::Read, Self::Write, Self::Watch, Self::Notify, Self::Lock, Self::List];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Watch => "watch",
            Self::Notify => "notify",
            Self::Lock => "lock",
            Self::List => "list",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// HEALTH_ERR.
    pub is_error: bool,
    /// The codes of Ceph's failing checks that are not muted. Ceph has none for backfill, which is
    /// given as `PG_BACKFILLING`.
    pub checks: Vec<String>,
}

/// A client of one cluster. Every operation ends within the back end's time-out.
#[async_trait]
pub trait Objects: Send + Sync + 'static {
    async fn read(&self, object: &ObjectId, op: ReadOp) -> Result<ReadReply, Error>;

    async fn write(&self, object: &ObjectId, op: WriteOp) -> Result<Version, Error>;

    /// False if the object is gone already, or is no longer at the version given.
    async fn remove(&self, object: &ObjectId, only_at: Option<Version>) -> Result<bool, Error> {
        let guarded =
            WriteOp { steps: only_at.map(WriteStep::AssertVersion).into_iter().collect(), is_preparation: false };
        match self.write(object, guarded.then(WriteStep::Remove)).await {
            Ok(_) => Ok(true),
            Err(Error::NotFound | Error::GuardFailed { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The object must exist.
    async fn watch(&self, object: &ObjectId) -> Result<Watch, Error>;

    /// Can take seconds when a watcher has died, so never await it on a user's path.
    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error>;

    /// Creates the object if it is missing, and changes its version.
    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error>;

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error>;

    /// Lists one namespace, or all. This visits every placement group: keep it off users' paths.
    async fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error>;

    /// Whether nobody else can write to these objects.
    fn is_only_client(&self) -> bool {
        false
    }

    /// A back end that is no cluster is always healthy.
    async fn health(&self) -> Result<Health, Error> {
        Ok(Health::default())
    }
}
