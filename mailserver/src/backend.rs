//! Opening the store on the configured back end.

use std::sync::Arc;
use std::time::Duration;

use objects::{Embedded, Metered, Objects, Pool, SystemClock, SystemRandom};
use prometheus_client::registry::Registry;
use store::{Backend, OpenError, Pools, Settings, Store};
use tokio::time::Instant;

use crate::{Config, config};

pub(crate) const BUILT_WITHOUT_CEPH: &str = "this binary has no Ceph support; build it with `--features ceph`";

/// After this long the process ends, and whatever supervises it shows that.
const WAIT_FOR_CEPH: Duration = Duration::from_secs(600);
const RETRY_DELAY: Duration = Duration::from_secs(3);

pub(crate) struct Opened {
    pub store: Store,
    /// Of the store and its back end.
    pub metrics: Registry,
    pub link: Link,
}

/// The connection to Ceph, if there is one.
#[derive(Default)]
pub(crate) struct Link {
    #[cfg(feature = "ceph")]
    rados: Option<objects::Rados>,
}

impl Link {
    /// Connects anew with what the key and `ceph.conf` say now. No client notices, and if it fails
    /// the old connection stays.
    pub async fn renew(&self) {
        #[cfg(feature = "ceph")]
        if let Some(rados) = &self.rados {
            match rados.reconnect().await {
                Ok(()) => tracing::info!(event = "ceph_reconnected", "replaced the connection to Ceph"),
                Err(error) => tracing::warn!(event = "ceph_reconnect_failed", %error, "kept the connection to Ceph"),
            }
        }
    }
}

/// Waits for a Ceph that is away.
pub(crate) async fn open_store(config: &Config, settings: &Settings) -> Result<Opened, OpenError> {
    let deadline = Instant::now() + WAIT_FOR_CEPH;
    loop {
        match attempt(config, settings).await {
            Err(OpenError::Unavailable(error)) if config.ceph.is_some() && Instant::now() < deadline => {
                tracing::warn!(event = "store_unavailable", error, "cannot open the store yet");
                tokio::time::sleep(RETRY_DELAY).await;
            }
            result => return result,
        }
    }
}

async fn attempt(config: &Config, settings: &Settings) -> Result<Opened, OpenError> {
    let ((objects, link), pools) = match &config.ceph {
        Some(ceph) => (connect(ceph).await?, ceph_pools(ceph)),
        None => {
            let path = config.embedded.clone().unwrap_or_default().path;
            let opened = tokio::task::spawn_blocking(move || Embedded::open(&path, Arc::new(SystemClock))).await;
            let embedded = opened.map_err(|error| OpenError::Unavailable(error.to_string()))??;
            (
                (Arc::new(embedded) as _, Link::default()),
                Pools { index: Pool::new("index"), data: Pool::new("data"), system: None },
            )
        }
    };
    let mut metrics = Registry::default();
    let objects = Arc::new(Metered::new(objects, &mut metrics));
    let backend = Backend { objects, pools, clock: Arc::new(SystemClock), random: Arc::new(SystemRandom) };
    let store = Store::open(backend, settings.clone(), &mut metrics).await?;
    Ok(Opened { store, metrics, link })
}

fn ceph_pools(ceph: &config::Ceph) -> Pools {
    let system = (!ceph.system_pool.is_empty()).then(|| Pool::new(&ceph.system_pool));
    Pools { index: Pool::new(&ceph.index_pool), data: Pool::new(&ceph.data_pool), system }
}

#[cfg(feature = "ceph")]
async fn connect(ceph: &config::Ceph) -> Result<(Arc<dyn Objects>, Link), OpenError> {
    let config::Ceph { conf, mon_host, keyring, key_file, user, .. } = ceph.clone();
    let config = objects::RadosConfig { conf, keyring, key_file, mon_host, user, timeout: objects::DEFAULT_TIMEOUT };
    let rados = objects::Rados::connect(config).await?;
    Ok((Arc::new(rados.clone()), Link { rados: Some(rados) }))
}

#[cfg(not(feature = "ceph"))]
async fn connect(_: &config::Ceph) -> Result<(Arc<dyn Objects>, Link), OpenError> {
    Err(OpenError::Refused(BUILT_WITHOUT_CEPH.into()))
}
