//! A back end under test, with a namespace that no other test uses.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use objects::{
    Embedded, Error, Fault, KeyRange, Namespace, ObjectId, Objects, Pool, Random, ReadOp, ReadReply, Simulated,
    SystemClock, SystemRandom, Version, Watch, WriteOp, WriteStep,
};
use tempfile::TempDir;

/// Far beyond what anything takes; it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

pub enum Backend {
    Simulated(Simulated),
    Embedded {
        _dir: TempDir,
    },
    #[cfg(feature = "ceph")]
    Ceph(crate::lab::Lab),
}

pub struct Fixture {
    pub objects: Arc<dyn Objects>,
    pub backend: Backend,
    pub pool: Pool,
    pub erasure_coded_pool: Pool,
    pub namespace: Namespace,
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", SystemRandom.next_u64())
}

impl Fixture {
    pub fn new(objects: impl Objects, backend: Backend) -> Self {
        Self {
            objects: Arc::new(objects),
            backend,
            pool: Pool::new("shardpost-index"),
            erasure_coded_pool: Pool::new("shardpost-data"),
            namespace: Namespace::new(&unique("conformance")),
        }
    }

    pub fn simulated() -> Self {
        let cluster = Simulated::new(1);
        let fixture = Self::new(cluster.clone(), Backend::Simulated(cluster.clone()));
        cluster.add_pool(&fixture.pool);
        cluster.add_erasure_coded_pool(&fixture.erasure_coded_pool);
        fixture
    }

    pub fn embedded() -> Self {
        let dir = TempDir::new().unwrap();
        Self::new(Embedded::open(dir.path(), Arc::new(SystemClock)).unwrap(), Backend::Embedded { _dir: dir })
    }

    /// The embedded store has only one.
    pub async fn another_client(&self) -> Arc<dyn Objects> {
        match &self.backend {
            Backend::Simulated(cluster) => Arc::new(cluster.client()),
            Backend::Embedded { .. } => self.objects.clone(),
            #[cfg(feature = "ceph")]
            Backend::Ceph(lab) => Arc::new(objects::Rados::connect(lab.admin_config()).await.unwrap()),
        }
    }

    pub fn id(&self, name: &str) -> ObjectId {
        ObjectId::new(&self.pool, &self.namespace, name)
    }

    pub async fn write(&self, name: &str, op: WriteOp) -> Result<Version, Error> {
        self.objects.write(&self.id(name), op).await
    }

    pub async fn read(&self, name: &str, op: ReadOp) -> Result<ReadReply, Error> {
        self.objects.read(&self.id(name), op).await
    }

    pub async fn keys(&self, name: &str) -> Vec<String> {
        let mut reply = self.read(name, ReadOp::default().range(range("", "", 1000))).await.unwrap();
        reply.pages.remove(0).entries.into_iter().map(|(key, _)| key).collect()
    }
}

/// What an administrator or an accident can do to a cluster.
impl Backend {
    pub fn add_pool(&self, pool: &Pool) {
        match self {
            Self::Simulated(cluster) => cluster.add_pool(pool),
            Self::Embedded { .. } => unreachable!("not a cluster"),
            #[cfg(feature = "ceph")]
            Self::Ceph(lab) => drop(lab.ceph(&["osd", "pool", "create", pool.as_str(), "2", "2"])),
        }
    }

    pub fn delete_pool(&self, pool: &Pool) {
        match self {
            Self::Simulated(cluster) => cluster.delete_pool(pool),
            Self::Embedded { .. } => unreachable!("not a cluster"),
            #[cfg(feature = "ceph")]
            Self::Ceph(lab) => lab.delete_pool(pool),
        }
    }

    pub fn set_full(&self, full: bool) {
        match self {
            Self::Simulated(cluster) => cluster.set_full(full),
            Self::Embedded { .. } => unreachable!("not a cluster"),
            #[cfg(feature = "ceph")]
            Self::Ceph(lab) => lab.set_full(full),
        }
    }

    /// A client with [`SHORT_TIMEOUT`], and a function that makes its operations on `object` stall or go on.
    pub async fn stalling_client(&self, object: &ObjectId) -> (Arc<dyn Objects>, Box<dyn Fn(bool)>) {
        match self {
            Self::Simulated(cluster) => {
                let (client, object) = (cluster.client(), object.clone());
                client.set_timeout(SHORT_TIMEOUT);
                let objects = Arc::new(client.clone());
                let stall = move |stalled: bool| {
                    let object = object.clone();
                    let hook = move |call: &objects::Call<'_>| {
                        (stalled && call.object == Some(&object)).then_some(Fault::LandLate(SHORT_TIMEOUT * 2))
                    };
                    client.set_hook(hook);
                };
                (objects, Box::new(stall))
            }
            Self::Embedded { .. } => unreachable!("not a cluster"),
            #[cfg(feature = "ceph")]
            Self::Ceph(lab) => lab.stalling_client(object).await,
        }
    }
}

pub fn op() -> WriteOp {
    WriteOp::default()
}

pub fn range(prefix: &str, after: &str, max: usize) -> KeyRange {
    KeyRange { prefix: prefix.to_owned(), after: after.to_owned(), max }
}

pub fn set_xattr(name: &str, value: &'static [u8]) -> WriteStep {
    WriteStep::SetXattr { name: name.to_owned(), value: Bytes::from_static(value) }
}

pub fn is_refused<T>(outcome: &Result<T, Error>) -> bool {
    matches!(outcome, Err(Error::Refused(_)))
}

pub async fn next(watch: &mut Watch) -> Option<Bytes> {
    tokio::time::timeout(PATIENCE, watch.next()).await.unwrap()
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(PATIENCE, poll).await.unwrap();
}
