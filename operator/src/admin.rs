//! The way to a cluster's admin API: straight to one of its pods, with the cluster's own certificates.

use std::net::SocketAddr;
use std::time::Duration;

use admin_api::{Client, ClientError};
use crds::ShardPostCluster;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use crate::cluster::{ADMIN, Names, SeenPod, certificates, pods_of};
use crate::error::Error;
use crate::kubernetes::Kubernetes;

/// For a call that reads or writes a few records.
pub const QUICK: Duration = Duration::from_secs(10);
const SECONDS_ON_ONE_POD: i64 = 15;

/// The error says why the API cannot be called.
pub type Access = Result<Client, String>;

pub fn of_pod(names: &Names<'_>, secret: Option<&Secret>, pod: &SeenPod, timeout: Duration) -> Access {
    let ours = secret.filter(|secret| names.is_ours(&secret.metadata));
    let (trusted, identity) = ours.and_then(certificates::for_client).ok_or("its certificates are not issued yet")?;
    let address = SocketAddr::new(pod.address.ok_or("the pod has no address")?, ADMIN.container);
    Client::over_tls_at(&names.admin_host(), address, &trusted, &identity, timeout).map_err(|error| error.to_string())
}

/// The pods take turns, so that one which is ready but cut off does not hold everything up.
pub fn of_any(
    names: &Names<'_>,
    secret: Option<&Secret>,
    pods: &[SeenPod],
    now: Timestamp,
    timeout: Duration,
) -> Access {
    let working: Vec<_> = pods.iter().filter(|pod| pod.is_working()).collect();
    let turn = usize::try_from(now.as_second() / SECONDS_ON_ONE_POD).unwrap_or_default();
    let pod = turn.checked_rem(working.len()).and_then(|index| working.get(index)).ok_or("no pod is ready")?;
    of_pod(names, secret, pod, timeout)
}

/// A job that has ended meanwhile is no failure.
pub async fn cancel(admin: &Client, job: &str) -> Result<(), ClientError> {
    match admin.cancel(job).await {
        Err(ClientError::Refused(_)) => Ok(()),
        result => result.map(drop),
    }
}

/// A cluster as the resources that refer to it see it.
pub struct Target {
    pub cluster: ShardPostCluster,
    pub pods: Vec<SeenPod>,
    pub admin: Access,
}

impl Target {
    /// Only in the namespace of the resource that asks.
    pub async fn find(
        kubernetes: &Kubernetes,
        namespace: &str,
        name: &str,
        now: Timestamp,
        timeout: Duration,
    ) -> Result<Option<Self>, Error> {
        let Some(cluster) = kubernetes.get::<ShardPostCluster>(namespace, name).await? else { return Ok(None) };
        let names = Names::of(&cluster);
        let secret = kubernetes.get::<Secret>(namespace, &names.admin_secret()).await?;
        let pods = pods_of(kubernetes, &names).await?;
        let admin = of_any(&names, secret.as_ref(), &pods, now, timeout);
        Ok(Some(Self { cluster, pods, admin }))
    }
}
