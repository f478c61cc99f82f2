//! Reads all that a decision depends on.

use std::fmt::Debug;

use crds::{ShardPostCluster, StoreId};
use futures::{StreamExt, TryFutureExt, stream};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Event, PersistentVolumeClaim, Pod, Service};
use kube::api::ListParams;
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::children::{Child, Names, store_record};
use super::pods::{self, Trouble};
use crate::error::Error;

/// Pods asked for their store at once, and pods whose events are read.
const PODS_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// Looked up by name, so these may belong to someone else.
    pub deployment: Option<Deployment>,
    pub services: Vec<Service>,
    pub claim: Option<PersistentVolumeClaim>,
    pub store_record: Option<ConfigMap>,
    /// The current configuration and earlier ones.
    pub configs: Vec<ConfigMap>,
    pub pods: Vec<ServerPod>,
}

#[derive(Clone, Debug, Default)]
pub struct ServerPod {
    pub name: String,
    /// The ConfigMap that it mounts.
    pub config: Option<String>,
    pub trouble: Option<Trouble>,
    /// Only ready pods are asked, and only while there is no record of the store.
    pub store: Option<Result<StoreId, String>>,
}

impl Observed {
    pub fn children(&self) -> Vec<Child> {
        let config_maps = self.store_record.iter().chain(&self.configs).cloned().map(Child::from);
        let services = self.services.iter().cloned().map(Child::from);
        let others = self.claim.clone().map(Child::from).into_iter().chain(self.deployment.clone().map(Child::from));
        config_maps.chain(services).chain(others).collect()
    }
}

struct Reader<'a> {
    client: &'a Client,
    namespace: String,
}

trait Readable: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned {}
impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned> Readable for K {}

impl Reader<'_> {
    async fn get<K: Readable>(&self, name: String) -> Result<Option<K>, Error> {
        let found = Api::<K>::namespaced(self.client.clone(), &self.namespace).get_opt(&name).await;
        found.map_err(|error| Error::from_kube(&format!("read {} {name}", K::kind(&())), error))
    }

    async fn list<K: Readable>(&self, params: ListParams) -> Result<Vec<K>, Error> {
        let found = Api::<K>::namespaced(self.client.clone(), &self.namespace).list(&params).await;
        Ok(found.map_err(|error| Error::from_kube(&format!("list {}", K::plural(&())), error))?.items)
    }

    /// Only an Event says that a volume's Secret is missing.
    async fn trouble(&self, pod: &Pod) -> Option<Trouble> {
        if !pods::awaits_volumes(pod) {
            return pods::trouble(pod);
        }
        let params = ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.uid()?));
        let events = self.list::<Event>(params).inspect_err(|error| tracing::warn!(%error)).await.ok()?;
        pods::trouble_in_events(events)
    }
}

pub async fn observe(client: &Client, http: &reqwest::Client, cluster: &ShardPostCluster) -> Result<Observed, Error> {
    let reader = Reader { client, namespace: cluster.namespace().unwrap_or_default() };
    let names = Names::of(cluster);
    let labelled = |component| ListParams::default().labels(&names.selector(component));
    let (deployment, claim, record, configs, pods, services) = tokio::try_join!(
        reader.get(names.deployment()),
        reader.get(names.claim()),
        reader.get(names.store_record()),
        reader.list(labelled(Names::CONFIG)),
        reader.list::<Pod>(labelled(Names::SERVER)),
        futures::future::try_join_all(names.services().map(|name| reader.get(name))),
    )?;
    let services = services.into_iter().flatten().collect();
    let mut observed = Observed { deployment, services, claim, store_record: record, configs, pods: Vec::new() };

    let ask = store_record::recorded(&names, &observed).is_none();
    let reader = &reader;
    let look_at = |pod: Pod| async move {
        let address = pods::http_address(&pod).filter(|_| ask);
        ServerPod {
            name: pod.name_any(),
            config: pods::config(&pod),
            trouble: reader.trouble(&pod).await,
            store: futures::future::OptionFuture::from(address.map(|address| pods::ask_for_store(http, address))).await,
        }
    };
    observed.pods = stream::iter(pods).map(look_at).buffered(PODS_AT_ONCE).collect().await;
    Ok(observed)
}
