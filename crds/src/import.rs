use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{is_default, users_secret};

/// The operator sends what is in such a Secret to the source, so it must have been made for that.
pub const IMPORT_SECRET_TYPE: &str = "shardpost.io/import";

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    /// The IMAP server that has the accounts now.
    pub source: ImportSource,
    /// Of the type `shardpost.io/import`. It has `password`, of the master user or of the only account, or
    /// `passwords`, with lines of `USER:PASSWORD`. With `ca.crt`, only that is trusted.
    #[schemars(length(min = 1, max = 253))]
    #[x_kube(validation = users_secret())]
    pub secret_name: String,
    /// By their canonical names. They are created if need be.
    #[schemars(length(min = 1, max = 1000), inner(length(min = 1, max = 255)))]
    pub accounts: Vec<String>,
    /// By account, where its name at the source is another.
    #[schemars(extend("maxProperties" = 1000))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub source_users: BTreeMap<String, String>,
    /// Accounts at a time. The default is the configuration's `scrub.parallel`.
    #[schemars(range(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<i32>,
    /// From the end of one pass of the pre-copy to the next. The default is 360, and at most 10 after a failure.
    #[schemars(range(min = 1, max = 100_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat_minutes: Option<i32>,
}

#[derive(JsonSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportSource {
    /// As the runners reach it, and as its certificate names it.
    #[schemars(length(min = 1, max = 253))]
    pub host: String,
    /// Connects to the plain ports, and starts TLS there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_tls: bool,
    /// The default is 993, or 143 with `startTls`.
    #[schemars(range(min = 1, max = 65535))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
    /// For POP3's UIDLs and order. The default is 995, or 110 with `startTls`; 0 does without.
    #[schemars(range(min = 0, max = 65535))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pop3_port: Option<i32>,
    /// ManageSieve, for the scripts. The default is 4190; 0 does without.
    #[schemars(range(min = 0, max = 65535))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sieve_port: Option<i32>,
    /// Logs in as this user on behalf of each account.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub master_user: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportStatus {
    /// What the present pass is.
    pub phase: ImportPhase,
    /// Passes of the pre-copy before the present one.
    pub earlier_passes: i32,
    /// The accounts that the last pass to end has not left equal to their source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<ImportFailure>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImportPhase {
    #[default]
    PreCopy,
    Cutover,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportFailure {
    /// Its canonical name.
    pub account: String,
    /// The first problem. `shardpostctl import report` has the others.
    pub message: String,
}
