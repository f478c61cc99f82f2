//! Names and labels of a cluster's objects.

use std::collections::BTreeMap;

use crds::{OPERATORS_SECRET_SUFFIX, ShardPostCluster};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};

use super::revision::Revision;
use crate::kubernetes::OPERATOR;
use crate::object::Reference;

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
pub const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
pub const REVISION_LABEL: &str = "shardpost.io/revision";
/// `NAMESPACE/NAME` of the cluster that may use an object in Rook's namespace.
pub const CLUSTER_ANNOTATION: &str = "shardpost.io/cluster";
/// The names of the clusters that may use a Secret of their namespace, with commas between, or `*`.
pub const CLUSTERS_ANNOTATION: &str = "shardpost.io/clusters";

/// What a pod is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Server,
    Runner,
    /// Serves JMAP push.
    Push,
    /// A server of the next revision, outside the Services.
    Canary,
    /// Checks a revision and ends.
    Check,
    /// Moves the store-wide state and ends.
    Move,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Server, Self::Runner, Self::Push, Self::Canary, Self::Check, Self::Move];
    /// Those that run the released revision.
    pub const LASTING: [Self; 3] = [Self::Server, Self::Runner, Self::Push];

    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Runner => "runner",
            Self::Push => "push",
            Self::Canary => "canary",
            Self::Check => "check",
            Self::Move => "move",
        }
    }

    /// It belongs to a Kubernetes Job, and is not registered in the store.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Check | Self::Move)
    }
}

pub struct Names<'a> {
    pub cluster: &'a ShardPostCluster,
    pub namespace: String,
    pub name: String,
}

impl<'a> Names<'a> {
    pub const CONFIG: &'static str = "config";
    pub const STORAGE: &'static str = "storage";
    pub const ACCESS: &'static str = "access";

    pub fn of(cluster: &'a ShardPostCluster) -> Self {
        Self { cluster, namespace: cluster.namespace().unwrap_or_default(), name: cluster.name_any() }
    }

    pub fn here<K: Resource<DynamicType = ()>>(&self, name: String) -> Reference {
        Reference::to::<K>(&self.namespace, name)
    }

    /// Of the Deployment, and of its disruption budget.
    pub fn workload(&self, role: Role) -> String {
        format!("{}-{}", self.name, role.name())
    }

    pub fn check(&self, revision: &str) -> String {
        format!("{}-check-{revision}", self.name)
    }

    pub fn claim(&self) -> String {
        format!("{}-data", self.name)
    }

    pub fn config(&self, revision: &str) -> String {
        format!("{}-config-{revision}", self.name)
    }

    pub fn network_policy(&self) -> String {
        format!("{}-shardpost", self.name)
    }

    pub fn admin_secret(&self) -> String {
        format!("{}.admin{OPERATORS_SECRET_SUFFIX}", self.name)
    }

    /// The copy of what Rook keeps in its own namespace.
    pub fn rook_secret(&self) -> String {
        format!("{}.ceph{OPERATORS_SECRET_SUFFIX}", self.name)
    }

    pub fn backup_claim_of(&self, revision: &Revision) -> Option<Reference> {
        Some(self.here::<PersistentVolumeClaim>(revision.backup.as_ref()?.claim_name.clone()?))
    }

    pub fn secrets_of(&self, revision: &Revision) -> Vec<Reference> {
        revision.secrets().into_iter().map(|name| self.here::<Secret>(name.clone())).collect()
    }

    /// Neither a namespace nor a cluster has a dot in its name, so no two clusters get the same.
    pub fn in_ceph(&self) -> String {
        format!("shardpost.{}.{}", self.namespace, self.name)
    }

    pub fn qualified(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// By kind of storage, so that a cluster on Ceph can take the name of a trial that was deleted.
    pub fn store_record(&self) -> String {
        let kind = if self.cluster.spec.storage.embedded.is_some() { "embedded" } else { "ceph" };
        format!("{}-store-{kind}", self.name)
    }

    /// For mail clients, LMTP, metrics, the admin API and JMAP.
    pub fn services(&self) -> [String; 5] {
        ["", "-lmtp", "-metrics", "-admin", "-jmap"].map(|suffix| format!("{}{suffix}", self.name))
    }

    /// The name in the admin API's certificate.
    pub fn admin_host(&self) -> String {
        format!("{}-admin.{}.svc", self.name, self.namespace)
    }

    /// Of everything that belongs to this cluster.
    pub fn common_labels(&self) -> BTreeMap<String, String> {
        let labels =
            [("app.kubernetes.io/name", "shardpost"), (INSTANCE_LABEL, &self.name), (MANAGED_BY_LABEL, OPERATOR)];
        labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
    }

    pub fn labels(&self, component: &str) -> BTreeMap<String, String> {
        self.common_labels().into_iter().chain([(COMPONENT_LABEL.to_owned(), component.to_owned())]).collect()
    }

    /// By label and not by owner, so that what an earlier resource of this name left is taken over.
    pub fn is_ours(&self, object: &ObjectMeta) -> bool {
        let label = |key| object.labels.as_ref()?.get(key).map(String::as_str);
        label(MANAGED_BY_LABEL) == Some(OPERATOR) && label(INSTANCE_LABEL) == Some(&self.name)
    }

    /// For an object that stays when the resource is deleted. With no owner and that label for its
    /// instance, Argo CD could take it for one of an Application's own, and prune it.
    pub fn lasting(&self, name: String, component: &str) -> ObjectMeta {
        let kept = [
            ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
            ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
        ];
        let annotations = Some(kept.map(|(key, value)| (key.to_owned(), value.to_owned())).into());
        ObjectMeta { annotations, owner_references: None, ..self.owned(name, component) }
    }

    /// For an object that goes with the resource.
    pub fn owned(&self, name: String, component: &str) -> ObjectMeta {
        let (namespace, labels) = (Some(self.namespace.clone()), Some(self.labels(component)));
        let owner_references = self.cluster.controller_owner_ref(&()).map(|owner| vec![owner]);
        ObjectMeta { name: Some(name), namespace, labels, owner_references, ..ObjectMeta::default() }
    }
}

pub fn selector(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}
