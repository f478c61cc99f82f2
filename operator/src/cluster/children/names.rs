//! Names and labels of a cluster's objects.

use std::collections::BTreeMap;

use crds::ShardPostCluster;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

pub const OPERATOR: &str = "shardpost-operator";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

pub struct Names<'a> {
    cluster: &'a ShardPostCluster,
    name: String,
}

impl<'a> Names<'a> {
    pub const SERVER: &'static str = "server";
    pub const CONFIG: &'static str = "config";
    pub const STORAGE: &'static str = "storage";

    pub fn of(cluster: &'a ShardPostCluster) -> Self {
        Self { cluster, name: cluster.name_any() }
    }

    pub fn deployment(&self) -> String {
        format!("{}-server", self.name)
    }

    pub fn claim(&self) -> String {
        format!("{}-data", self.name)
    }

    pub fn config(&self, hash: &str) -> String {
        format!("{}-config-{hash}", self.name)
    }

    /// By kind of storage, so that a cluster on Ceph can take the name of a trial that was deleted.
    pub fn store_record(&self) -> String {
        let kind = if self.cluster.spec.storage.embedded.is_some() { "embedded" } else { "ceph" };
        format!("{}-store-{kind}", self.name)
    }

    /// For mail clients, for LMTP and for metrics.
    pub fn services(&self) -> [String; 3] {
        ["", "-lmtp", "-metrics"].map(|suffix| format!("{}{suffix}", self.name))
    }

    pub fn labels(&self, component: &str) -> BTreeMap<String, String> {
        let labels = [
            ("app.kubernetes.io/name", "shardpost"),
            ("app.kubernetes.io/component", component),
            (INSTANCE_LABEL, &self.name),
            (MANAGED_BY_LABEL, OPERATOR),
        ];
        labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
    }

    pub fn selector(&self, component: &str) -> String {
        self.labels(component).iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }

    /// By label and not by owner, so that what an earlier resource of this name left is taken over.
    pub fn is_ours(&self, object: &ObjectMeta) -> bool {
        let label = |key| object.labels.as_ref()?.get(key).map(String::as_str);
        label(MANAGED_BY_LABEL) == Some(OPERATOR) && label(INSTANCE_LABEL) == Some(&self.name)
    }

    /// For an object that stays when the resource is deleted.
    pub fn lasting(&self, name: String, component: &str) -> ObjectMeta {
        let labels = Some(self.labels(component));
        ObjectMeta { name: Some(name), namespace: self.cluster.namespace(), labels, ..ObjectMeta::default() }
    }

    /// For an object that goes with the resource.
    pub fn owned(&self, name: String, component: &str) -> ObjectMeta {
        let owner_references = self.cluster.controller_owner_ref(&()).map(|owner| vec![owner]);
        ObjectMeta { owner_references, ..self.lasting(name, component) }
    }
}
