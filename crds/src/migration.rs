use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{exactly_one, is_default, unchanged, window};
use crate::{FtsLayout, Import, ImportStatus, JobRun};

/// Exactly one of `schema`, `ftsLayout`, `systemPool` and `import`. Only `paused` and `cutover` can change.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "shardpost.io",
    version = "v1alpha1",
    kind = "Migration",
    namespaced,
    shortname = "spmig",
    category = "shardpost",
    status = "MigrationStatus",
    doc = "Changes how or where a store keeps its data, or imports accounts. Deleting it does not stop a migration that has started.",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Done", type_ = "integer", json_path = ".status.run.counts.messages"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.failed"),
    printcolumn(name = "Per-Hour", type_ = "integer", json_path = ".status.messagesPerHour"),
    printcolumn(name = "Seconds-Left", type_ = "integer", json_path = ".status.secondsLeft"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
// `import` is a reserved word in CEL, which Kubernetes escapes with underscores.
#[x_kube(
    validation = exactly_one(&["schema", "ftsLayout", "systemPool", "__import__"]).message("set exactly one of schema, ftsLayout, systemPool, import"),
    validation = Rule::new("has(self.schema) || has(self.__import__) || !has(self.messagesPerSecond)")
        .message("messagesPerSecond goes with schema or import"),
    validation = Rule::new("has(self.__import__) || !has(self.cutover) || !self.cutover").message("cutover goes with import"),
    validation = Rule::new("!has(oldSelf.cutover) || !oldSelf.cutover || has(self.cutover) && self.cutover")
        .message("a cutover cannot be taken back"),
    validation = unchanged(&["cluster", "schema", "ftsLayout", "systemPool", "__import__", "window", "messagesPerSecond"])
        .message("a Migration runs once, and only paused and cutover can change; make another with a new name")
)]
#[serde(rename_all = "camelCase")]
pub struct MigrationSpec {
    /// The name of a ShardPostCluster in this namespace.
    #[schemars(length(max = 40), pattern(r"^[a-z][-a-z0-9]*$"))]
    pub cluster: String,
    /// Converts what is stored to this schema version, online. It waits for the marks of the steps.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<i32>,
    /// Gives each account's full-text index a new generation of the right size, online.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fts_layout: Option<FtsLayout>,
    /// Stops all pods, moves the store-wide state to this pool, and starts them again. It must be the system pool of
    /// the cluster's spec, or its index pool if that names none.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_pool: Option<String>,
    /// Copies accounts from an IMAP server, again and again while that is in use, until `cutover`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<Import>,
    /// Set it once the source takes no more mail or logins. The last pass of `import` then starts, whatever the
    /// window, and locks each account while it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cutover: bool,
    /// Hours such as `01:00-05:00`, in the cluster's time zone. It starts in them. An online one pauses at their end.
    #[schemars(length(max = 16))]
    #[x_kube(validation = window())]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
    /// The most that `schema` converts, by default 500, or that the pre-copy of `import` reads.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages_per_second: Option<i32>,
    /// Holds it where it is. A move of the system pool that has begun goes on, since mail is down until it ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
}

/// What the operator last saw.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MigrationStatus {
    /// The generation of the spec that this status describes; -1 until the operator has seen the resource.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready`: it is done, or pre-copied as the spec asks. `Reconciling`: it waits or runs. `Stalled`: it has failed, or cannot start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,
    /// It is starting or under way, and those that conflict with it wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_turn: bool,
    /// The store's job, unless it is a move. For `import`, that of the present pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<JobRun>,
    /// The messages and accounts that it could not convert or import.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<i64>,
    /// Of the time that it has worked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages_per_hour: Option<i64>,
    /// Of work, if the accounts that are left are like those that are done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_left: Option<i64>,
    /// For `systemPool`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool_move: Option<PoolMove>,
    /// For `import`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<ImportStatus>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolMove {
    /// Of the Migration that asked for it.
    pub migration_uid: String,
    /// The pool that had the store-wide state.
    pub from: String,
    /// The pool that is to have it.
    pub to: String,
    /// `Restoring` puts everything back, and ends in `Failed`.
    pub phase: MovePhase,
    /// When that phase began.
    pub since: Time,
    /// Why it was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MovePhase {
    Moving,
    Done,
    Restoring,
    Failed,
}

impl PoolMove {
    pub fn has_ended(&self) -> bool {
        matches!(self.phase, MovePhase::Done | MovePhase::Failed)
    }
}
