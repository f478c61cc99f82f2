//! The configuration's keys and defaults. `docs/configuration.md` describes each.

pub(crate) mod auth;
mod backup;
mod delivery;
mod edge;
mod imap;
mod jmap;
mod load;
mod maintenance;
mod outgoing;
mod proofread;
mod push;
mod search;
mod size;
mod validate;

#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::auth::Auth;
pub use self::backup::Backup;
pub use self::delivery::{Quota, ScriptSource, Sieve};
pub use self::edge::{Edge, Lmtp, ManageSieve, Pop3, Tls};
pub use self::imap::{Imap, Mailboxes};
pub use self::jmap::Jmap;
pub(crate) use load::environment;
pub use maintenance::{Admin, Jobs, Scrub, Undelete, Workers};
pub use outgoing::{Learning, Outgoing};
pub use search::Fts;
pub use size::Size;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub embedded: Option<Embedded>,
    pub ceph: Option<Ceph>,
    pub store: Store,
    pub server: Server,
    pub lmtp: Lmtp,
    pub imap: Imap,
    pub pop3: Pop3,
    pub managesieve: ManageSieve,
    pub jmap: Jmap,
    pub edge: Edge,
    pub mailboxes: Mailboxes,
    pub tls: Tls,
    pub auth: Auth,
    pub quota: Quota,
    pub sieve: Sieve,
    pub outgoing: Outgoing,
    pub learning: Learning,
    pub undelete: Undelete,
    pub admin: Admin,
    pub workers: Workers,
    pub jobs: Jobs,
    pub scrub: Scrub,
    pub backup: Backup,
    pub fts: Fts,
    pub log: Log,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Embedded {
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Ceph {
    pub conf: Option<PathBuf>,
    pub mon_host: Option<String>,
    pub mon_host_file: Option<PathBuf>,
    pub keyring: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub user: String,
    pub user_file: Option<PathBuf>,
    pub index_pool: String,
    pub data_pool: String,
    /// Empty for none.
    pub system_pool: String,
    pub chunk_size: Size,
}

impl Ceph {
    /// The files that a connection is made from, each with its key.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let files = [
            ("ceph.conf", &self.conf),
            ("ceph.mon_host_file", &self.mon_host_file),
            ("ceph.user_file", &self.user_file),
            ("ceph.keyring", &self.keyring),
            ("ceph.key_file", &self.key_file),
        ];
        files.into_iter().filter_map(|(key, path)| Some((key, path.as_ref()?)))
    }

    /// The keys to look at when there is no connection.
    pub(crate) fn connection_keys(&self) -> String {
        let values = [("ceph.mon_host", self.mon_host.is_some()), ("ceph.user", self.user_file.is_none())];
        let values = values.into_iter().filter_map(|(key, counts)| counts.then_some(key));
        values.chain(self.files().map(|(key, _)| key)).collect::<Vec<_>>().join(", ")
    }
}

impl Default for Ceph {
    fn default() -> Self {
        Self {
            conf: None,
            mon_host: None,
            mon_host_file: None,
            keyring: None,
            key_file: None,
            user: "shardpost".into(),
            user_file: None,
            index_pool: "shardpost-index".into(),
            data_pool: "shardpost-data".into(),
            system_pool: String::new(),
            chunk_size: Size(store::Settings::default().chunk_size.get().into()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Store {
    pub id: Option<String>,
    pub initial_marks: Vec<String>,
}

impl Default for Store {
    fn default() -> Self {
        Self { id: None, initial_marks: store::Mark::USUAL.map(|mark| mark.to_string()).into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Server,
    /// Runs the workers, and opens no mail port.
    Runner,
    /// Serves JMAP push, and opens no mail port.
    Push,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Runner => "runner",
            Self::Push => "push",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    pub role: Role,
    pub registration_seconds: u64,
    pub http_addr: Option<SocketAddr>,
    pub hostname: String,
    pub spool_dir: PathBuf,
    pub max_spool_size: Size,
    pub drain_seconds: u32,
    pub max_message_size: Size,
    pub cache_size: Size,
    pub mbox_shard_size: u32,
    pub account_log_retention: u64,
    pub withhold_capabilities: Vec<String>,
}

impl Default for Server {
    fn default() -> Self {
        let store = store::Settings::default();
        Self {
            role: Role::Server,
            registration_seconds: store.registration_fresh.as_secs(),
            http_addr: None,
            hostname: gethostname::gethostname().to_string_lossy().into_owned(),
            spool_dir: store.spool_dir,
            max_spool_size: Size(8 << 30),
            drain_seconds: 20,
            max_message_size: Size(100 << 20),
            cache_size: Size(store.cache_bytes),
            mbox_shard_size: store.mailbox_shard_size.get(),
            account_log_retention: store.log_retention,
            withhold_capabilities: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}
