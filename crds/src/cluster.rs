use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::LocalObjectReference;
use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::rules::is_default;
use crate::{
    Auth, Backup, ClusterStatus, Edge, Jmap, Learning, Lmtp, Maintenance, Outgoing, Quota, Runners, Servers,
    ServiceSpec, Sieve, Storage, Switch, Tls,
};

/// Sections of the server's configuration file, each with its keys.
pub type ServerConfig = BTreeMap<String, BTreeMap<String, serde_json::Value>>;

/// What the cluster should be.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "shardpost.io",
    version = "v1alpha1",
    kind = "ShardPostCluster",
    namespaced,
    shortname = "spc",
    category = "shardpost",
    status = "ClusterStatus",
    scale(
        spec_replicas_path = ".spec.servers.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    doc = "A ShardPost mail server: its pods, its Services and the store that they share.",
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Image", type_ = "string", json_path = ".status.image", priority = "1"),
    printcolumn(name = "Store", type_ = "string", json_path = ".status.storeId", priority = "1"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    ),
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')").message(
        "the name is also that of a Service: at most 40 lower-case letters, digits and dashes, starting with a letter"
    )
)]
#[x_kube(validation = Rule::new(
    "!has(self.storage.embedded) || self.?servers.?replicas.orValue(1) <= 1 && self.?runners.?replicas.orValue(0) == 0"
).message("embedded storage serves one pod; use storage.rook or storage.ceph for more"))]
#[serde(rename_all = "camelCase")]
pub struct ShardPostClusterSpec {
    /// The server's container image. A tag is resolved to a digest once, when it is first checked.
    #[schemars(length(min = 1, max = 512), pattern(r"^\S+$"))]
    pub image: String,
    /// Secrets in this namespace for pulling the image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<LocalObjectReference>,
    /// Where the mail is kept. Deleting this resource deletes none of it.
    pub storage: Storage,
    /// The pods that serve mail.
    #[serde(default)]
    pub servers: Servers,
    /// Pods that only run jobs, to keep that load off the servers.
    #[serde(default)]
    pub runners: Runners,
    /// Who can log in and receive mail.
    pub auth: Auth,
    /// Turns on STARTTLS and the ports 993 and 995. Without it, login works only through `kubectl port-forward`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// POP3 on port 110, and with TLS on 995. It is off by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pop3: Switch,
    /// ManageSieve on port 4190, through which users keep their scripts. It is off by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manage_sieve: Switch,
    /// Turns on JMAP, with a Service of its own: HTTP on port 80, and with `tls` HTTPS on 443.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jmap: Option<Jmap>,
    /// How recipients are read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lmtp: Lmtp,
    /// Global scripts, and what all scripts may do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sieve: Sieve,
    /// The default quota, and warnings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quota: Quota,
    /// The relay for redirects, automatic replies and JMAP. Without it, no mail is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outgoing: Option<Outgoing>,
    /// The rspamd that learns from what users move into and out of Junk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learning: Option<Learning>,
    /// Proxies in front of the servers, and the limits on connections.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edge: Edge,
    /// The Service for mail clients. It never carries LMTP or metrics.
    #[serde(default)]
    pub service: ServiceSpec,
    /// Who may reach LMTP, which has no login, and the admin API.
    #[serde(default)]
    pub network_policy: NetworkPolicySpec,
    /// When the scrub and the sweep run.
    #[serde(default)]
    pub maintenance: Maintenance,
    /// Nightly backups of all accounts, and the restore of a whole cluster from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// The marks that a new store starts with; by default, all that the image has but `blob/shared`. For a store that
    /// exists, use a ClusterMark.
    #[schemars(length(max = 64), inner(length(max = 64), pattern(r"^[a-z0-9_]+/[a-z0-9_]+$")))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_marks: Option<Vec<String>>,
    /// The operator changes nothing, and starts no job, mark or migration. It still renews certificates and follows
    /// Rook's key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// Runs no pod. Everything else stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// Further server configuration, by section and key as in the configuration file. Addresses, paths and the store
    /// belong to the operator. A change is rolled out like an image.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "sections")]
    pub config: ServerConfig,
}

fn sections(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    })
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPolicySpec {
    /// Makes no NetworkPolicy, for those who write their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,
    /// May deliver mail, beside pods of this namespace with the label `shardpost.io/lmtp-client: "true"`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lmtp_from: Vec<NetworkPolicyPeer>,
    /// If it is set, only these may reach JMAP over plain HTTP. Name the Ingress controller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jmap_from: Vec<NetworkPolicyPeer>,
    /// May reach the admin API, beside the operator. They still need its client certificate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admin_from: Vec<NetworkPolicyPeer>,
}
