//! Every write that the controller makes.

use std::fmt::Debug;

use crds::{ClusterStatus, ShardPostCluster};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::runtime::events::{Event, EventType};
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Controller;
use super::children::{Child, OPERATOR};
use super::decide::Step;
use crate::conditions::{Progress, Verdict};
use crate::error::Error;

impl Controller {
    /// In order, and none after one that fails.
    pub(super) async fn apply(&self, namespace: &str, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            tracing::info!("{step}");
            self.metrics.wrote();
            let result = match step {
                Step::Apply(Child::Claim(claim)) => self.apply_one(namespace, &**claim).await,
                Step::Apply(Child::ConfigMap(config_map)) => self.apply_one(namespace, &**config_map).await,
                Step::Apply(Child::Deployment(deployment)) => self.apply_one(namespace, &**deployment).await,
                Step::Apply(Child::Service(service)) => self.apply_one(namespace, &**service).await,
                Step::DeleteConfigMap(name) => {
                    let config_maps = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
                    match config_maps.delete(name, &DeleteParams::default()).await {
                        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                        result => result.map(drop),
                    }
                }
            };
            result.map_err(|error| Error::from_kube(&step.to_string(), error))?;
        }
        Ok(())
    }

    async fn apply_one<K>(&self, namespace: &str, object: &K) -> kube::Result<()>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Serialize + DeserializeOwned,
    {
        let api = Api::<K>::namespaced(self.client.clone(), namespace);
        api.patch(&object.name_any(), &PatchParams::apply(OPERATOR).force(), &Patch::Apply(object)).await.map(drop)
    }

    /// Writes the status if it changed, and an Event if the reason did.
    pub(super) async fn report(
        &self,
        cluster: &ShardPostCluster,
        status: ClusterStatus,
        verdict: &Verdict,
    ) -> Result<(), Error> {
        if cluster.status.as_ref() == Some(&status) {
            return Ok(());
        }
        // This carries the resource's version, so it fails if the resource is no longer what was judged.
        let updated = ShardPostCluster { status: Some(status), ..cluster.clone() };
        let api = Api::<ShardPostCluster>::namespaced(self.client.clone(), &cluster.namespace().unwrap_or_default());
        let params = PostParams { field_manager: Some(OPERATOR.to_owned()), ..PostParams::default() };
        self.metrics.wrote();
        let written = api.replace_status(&cluster.name_any(), &params, &updated).await;
        written.map_err(|error| Error::from_kube("write the status", error))?;

        let mut previous = cluster.status.iter().flat_map(|status| &status.conditions);
        if !previous.any(|condition| condition.type_ == "Ready" && condition.reason == verdict.reason) {
            self.announce(cluster, verdict).await;
        }
        Ok(())
    }

    async fn announce(&self, cluster: &ShardPostCluster, verdict: &Verdict) {
        tracing::info!(reason = verdict.reason, "{}", verdict.message);
        let event = Event {
            type_: if verdict.progress == Progress::Stalled { EventType::Warning } else { EventType::Normal },
            reason: verdict.reason.to_owned(),
            note: Some(verdict.message.clone()),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        if let Err(error) = self.events.publish(&event, &cluster.object_ref(&())).await {
            tracing::warn!(%error, "cannot record an event");
        }
    }
}
