//! The controller of ShardPostClusters.

mod apply;
mod children;
mod decide;
#[cfg(test)]
mod examples;
mod observe;
mod pods;

use std::sync::Arc;
use std::time::Duration;

use crds::ShardPostCluster;
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::{self, Action};
use kube::runtime::events::Recorder;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};

use self::children::{INSTANCE_LABEL, MANAGED_BY_LABEL, OPERATOR};
use crate::conditions::{Progress, Verdict};
use crate::error::{Backoff, Error};
use crate::metrics::Metrics;

const CONCURRENT_RECONCILES: u16 = 8;
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(60);
/// Lets the burst of changes that one apply sets off make one reconcile.
const DEBOUNCE: Duration = Duration::from_millis(200);

/// Only metadata is watched. Each reconcile reads afresh, so it never decides on a stale cache, and
/// a resource that cannot be decoded fails by itself.
type Trigger = PartialObjectMeta<ShardPostCluster>;

pub struct Controller {
    client: Client,
    namespace: Option<String>,
    http: reqwest::Client,
    events: Recorder,
    backoff: Backoff,
    metrics: Metrics,
}

impl Controller {
    pub fn new(client: Client, namespace: Option<String>, metrics: Metrics) -> reqwest::Result<Self> {
        let events = Recorder::new(client.clone(), OPERATOR.into());
        Ok(Self { client, namespace, http: pods::http_client()?, events, backoff: Backoff::default(), metrics })
    }

    pub async fn check_access(&self) -> kube::Result<()> {
        self.watched::<ShardPostCluster>().list(&ListParams::default().limit(1)).await.map(drop)
    }

    /// Until SIGTERM or SIGINT.
    pub async fn run(self) {
        let ours = || watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"));
        let config = controller::Config::default().concurrency(CONCURRENT_RECONCILES).debounce(DEBOUNCE);
        let results = controller::Controller::new(self.watched::<ShardPostCluster>(), watcher::Config::default())
            .with_config(config)
            .watches(self.watched::<ConfigMap>(), ours(), labelled_cluster)
            .watches(self.watched::<Deployment>(), ours(), labelled_cluster)
            .watches(self.watched::<PersistentVolumeClaim>(), ours(), labelled_cluster)
            .watches(self.watched::<Pod>(), ours(), labelled_cluster)
            .watches(self.watched::<Service>(), ours(), labelled_cluster)
            .shutdown_on_signal()
            .run(on_trigger, on_error, Arc::new(self));
        let log = async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "a watch failed and will be set again");
            }
        };
        results.for_each(log).await;
    }

    fn watched<K>(&self) -> Api<PartialObjectMeta<K>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    async fn reconcile(&self, namespace: &str, name: &str) -> Result<Action, Error> {
        let cluster = Api::<ShardPostCluster>::namespaced(self.client.clone(), namespace).get_opt(name).await;
        let cluster = cluster.map_err(|error| Error::from_kube("read the resource", error))?;
        // There is no finalizer: Kubernetes removes what the resource owns, and the rest is meant to stay.
        let Some(cluster) = cluster.filter(|cluster| cluster.meta().deletion_timestamp.is_none()) else {
            return Ok(Action::await_change());
        };
        let observed = observe::observe(&self.client, &self.http, &cluster).await?;
        let mut decision = decide::decide(&cluster, &observed);
        let applied = self.apply(namespace, &decision.steps).await;
        match &applied {
            Ok(()) | Err(Error::Outdated(_)) => {}
            Err(Error::Rejected(message)) => decision.verdict = Verdict::new(Progress::Stalled, "Rejected", message),
            Err(Error::Transient(message)) => {
                decision.verdict = Verdict::new(Progress::Reconciling, "Retrying", message)
            }
        }
        #[expect(clippy::disallowed_methods, reason = "the operator's one real clock")]
        let status = decision.status(&cluster, Timestamp::now());
        self.report(&cluster, status, &decision.verdict).await?;
        applied.map(|()| Action::requeue(decision.look_again_in()))
    }
}

fn labelled_cluster<K: Resource>(child: K) -> Option<ObjectRef<Trigger>> {
    Some(ObjectRef::new(child.labels().get(INSTANCE_LABEL)?).within(&child.namespace()?))
}

fn key(cluster: &Trigger) -> String {
    format!("{}/{}", cluster.namespace().unwrap_or_default(), cluster.name_any())
}

async fn on_trigger(cluster: Arc<Trigger>, controller: Arc<Controller>) -> Result<Action, Error> {
    let (namespace, name) = (cluster.namespace().unwrap_or_default(), cluster.name_any());
    let result = tokio::time::timeout(RECONCILE_TIMEOUT, controller.reconcile(&namespace, &name)).await;
    let result = result.unwrap_or_else(|_| Err(Error::Transient("the API server is too slow".to_owned())));
    controller.metrics.reconciled(result.is_ok());
    result.inspect(|_| controller.backoff.succeeded(&key(&cluster)))
}

fn on_error(cluster: Arc<Trigger>, error: &Error, controller: Arc<Controller>) -> Action {
    let delay = controller.backoff.failed(key(&cluster), error);
    tracing::warn!(%error, ?delay, "the reconcile failed and will be tried again");
    Action::requeue(delay)
}
