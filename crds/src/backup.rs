//! Where backups go, when they are made, and the restore of a whole cluster.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::maintenance::window_or_never;
use crate::rules::{exactly_one, is_default, users_secret};
use crate::{JobRun, SecretKey};

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = exactly_one(&["s3", "claimName"]))]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// A bucket, which should not be on the same Ceph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3>,
    /// A PersistentVolumeClaim that all server, runner and push pods can mount at once. They see only its folder
    /// `shardpost-backup/<the cluster's name>`.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_name: Option<String>,
    /// The hours in which a backup starts each day, in `maintenance.timeZone`, or `never`. It pauses at their end.
    #[schemars(length(max = 16))]
    #[x_kube(validation = window_or_never())]
    #[serde(default = "default_window")]
    pub window: String,
    /// Every backup is kept for so many days; by default 14. The newest and the last good one are always kept.
    #[schemars(range(min = 0, max = 3660))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_days: Option<i32>,
    /// One backup of each week is kept for so many weeks; by default 8.
    #[schemars(range(min = 0, max = 1040))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_weeks: Option<i32>,
    /// Accounts that each backup restores as a test; by default 3.
    #[schemars(range(min = 0, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<i32>,
    /// Fills a new cluster on empty pools from a backup. Its mail ports stay closed until that is done, or has failed
    /// and this is removed. It does nothing to a cluster that serves already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
}

fn default_window() -> String {
    "22:00-06:00".to_owned()
}

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new(
    "!has(self.endpoint) || self.endpoint.startsWith('https://') || self.?allowUnencrypted.orValue(false)"
).message("plain HTTP needs allowUnencrypted"))]
#[serde(rename_all = "camelCase")]
pub struct S3 {
    /// Such as `https://s3.example.org`. By default, Amazon's for the region.
    #[schemars(length(max = 300), pattern(r"^https?://[^/@\s]+/?$"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// By default `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// It must exist.
    #[schemars(length(min = 1, max = 255))]
    pub bucket: String,
    /// The repository's place in the bucket. Each store needs its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// A Secret in this namespace with the keys `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = users_secret())]
    pub credentials_secret_name: String,
    /// The authorities to trust, in place of the image's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret: Option<SecretKey>,
    /// Allows an `http://` endpoint, to which all mail then goes in the clear.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_unencrypted: bool,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The backup's number. By default, the newest.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<i64>,
    /// Afterwards this cluster backs up into the same repository, and the one that made the backup no longer can.
    /// Leave it out for a drill.
    #[serde(default, skip_serializing_if = "is_default")]
    pub take_over: bool,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestoreStatus {
    /// Every account is as in the backup.
    #[serde(default)]
    pub complete: bool,
    /// The job that the operator has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<JobRun>,
}
