use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{PoolMove, PushStatus, ReshardStatus, RestoreStatus, ScheduleStatus};

/// What the operator last saw.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The generation of the spec that this status describes; -1 until the operator has seen the resource.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready`: all pods run this spec and the store's id is recorded. `Available`: at least one pod serves.
    /// `Reconciling`: on the way to `Ready`. `Stalled`: it will not get there without help. `AdminReachable`: the
    /// operator can run jobs and marks. `StorageReady`: Rook's pools and client are ready. `BackedUp`: the last
    /// good backup began less than 48 hours ago.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// The id of the store. Once it is known, pods refuse any other store, and never initialise one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store_id: Option<StoreId>,
    /// Server pods that are ready, of this spec or an earlier one.
    #[serde(default)]
    pub ready_replicas: i32,
    /// Server pods, ready or not.
    #[serde(default)]
    pub replicas: i32,
    /// Runner pods that are ready.
    #[serde(default)]
    pub ready_runners: i32,
    /// How many push pods there are, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push: Option<PushStatus>,
    /// Selects the server pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The image that has passed its checks and is run, as the spec named it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// That image by the digest which was checked. Absent if the node reported none for its repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned_image: Option<String>,
    /// The marks that are enabled in the store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<String>,
    /// The store's schema version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_version: Option<i64>,
    /// The pool in which the pods look for the store-wide state. Only a Migration changes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_pool: Option<String>,
    /// The last move of that state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_move: Option<PoolMove>,
    /// What Rook last said of Ceph, such as `HEALTH_WARN: OSD_DOWN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceph_health: Option<String>,
    /// The nightly scrub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scrub: Option<ScheduleStatus>,
    /// Of full-text indexes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reshards: Option<ReshardStatus>,
    /// The weekly sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<ScheduleStatus>,
    /// The nightly backup. Its `lastSuccess` is when the last good one began, whoever started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<ScheduleStatus>,
    /// Of `spec.backup.restore`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<RestoreStatus>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[0-9a-f]{32}$"))]
pub struct StoreId(String);

impl TryFrom<String> for StoreId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.len() == 32 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if valid { Ok(Self(text)) } else { Err("a store id is 32 lower-case hexadecimal digits") }
    }
}

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
