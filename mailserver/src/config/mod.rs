//! The configuration's keys and defaults. `docs/keys.md` is generated from them and their comments.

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
mod reference;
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
    /// The store on one host. Set exactly one of `embedded` and `ceph`.
    pub embedded: Option<Embedded>,
    /// The store on Ceph. It needs a binary built with `--features ceph`.
    pub ceph: Option<Ceph>,
    /// `serve` initialises a store when every pool is empty and `store.id` is not set. Set `store.id` after the first
    /// start, from the log or `/status`: without it, pools that have *all* been re-created look like a new
    /// installation.
    pub store: Store,
    /// The process as a whole. See [Running a server](operations.md).
    pub server: Server,
    /// Mail from the MTA.
    pub lmtp: Lmtp,
    /// See [IMAP](imap.md).
    pub imap: Imap,
    /// See [POP3](pop3.md).
    pub pop3: Pop3,
    /// Where users keep their scripts.
    pub managesieve: ManageSieve,
    /// See [JMAP](jmap.md).
    pub jmap: Jmap,
    /// See [Edge](edge.md). Limits count the connections of one process. A network is `192.0.2.0/24`, `2001:db8::/32`
    /// or one address.
    pub edge: Edge,
    /// What a new account starts with.
    pub mailboxes: Mailboxes,
    /// The certificates of the mail protocols.
    pub tls: Tls,
    /// See [Users](users.md#keys).
    pub auth: Auth,
    /// Limits for each account, and the warnings before them.
    pub quota: Quota,
    /// See [Sieve](sieve.md). A script is the path of a file, or `{name: …, script: …}` with its text.
    pub sieve: Sieve,
    /// See [Outgoing mail](outgoing.md). Give all processes the same.
    pub outgoing: Outgoing,
    /// See [Spam learning](spam.md). Give all processes the same.
    pub learning: Learning,
    /// See [Maintenance](maintenance.md). Give all processes the same: the lowest cap counts.
    pub undelete: Undelete,
    /// See [Administration](admin.md).
    pub admin: Admin,
    /// Work in the background.
    pub workers: Workers,
    /// See [Maintenance](maintenance.md).
    pub jobs: Jobs,
    /// See [The scrub](maintenance.md#the-scrub).
    pub scrub: Scrub,
    /// See [Backup](backup.md). Give all processes the same, with either a folder or a bucket.
    pub backup: Backup,
    /// See [Search](search.md). Give all processes the same.
    pub fts: Fts,
    /// See the [log events](operations.md#log-events).
    pub log: Log,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Embedded {
    /// A folder for the [embedded store](rados.md#the-embedded-store), which one process at a time can use.
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Ceph {
    /// A `ceph.conf`. Nothing under `/etc/ceph` is read unless it is named.
    pub conf: Option<PathBuf>,
    /// The monitors, in place of `ceph.conf` or over what it says.
    pub mon_host: Option<String>,
    /// A file with only the monitors, on one line, in place of `ceph.mon_host`.
    pub mon_host_file: Option<PathBuf>,
    /// The user's keyring.
    pub keyring: Option<PathBuf>,
    /// A file with only the key, in place of a keyring.
    pub key_file: Option<PathBuf>,
    /// Without `client.`. It needs `mon 'allow r'`, and `allow rwx` on each pool.
    pub user: String,
    /// A file with only the user. It counts in place of `ceph.user`.
    pub user_file: Option<PathBuf>,
    /// Replicated, and best on fast disks.
    pub index_pool: String,
    /// Message bytes. It may be erasure coded, and needs no overwrites.
    pub data_pool: String,
    /// Replicated, for the store-wide state. To change it, [move the state](migrations.md#the-system-pool).
    pub system_pool: String,
    /// Bytes of a message in one object, from `64k` to `32M`. Stored mail keeps its own.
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
    /// The store to expect. With it, `serve` never initialises a store and refuses any other.
    pub id: Option<String>,
    /// The [marks](admin.md#cluster-marks) that a new store starts with.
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
    /// A `runner` opens no mail port, needs no users, and always runs the workers. `push` opens none either, and only
    /// serves [push](push.md#who-pushes).
    pub role: Role,
    /// How long a process counts as running after it last registered. Give all processes the same.
    pub registration_seconds: u64,
    /// The [HTTP endpoints](operations.md#endpoints). They have no login.
    pub http_addr: Option<SocketAddr>,
    /// For the LMTP greeting, the `Received` line and the process's registration.
    /// Default: the machine's.
    pub hostname: String,
    /// Holds messages over 1 MiB while they arrive, in files without a name. Nothing in it is needed after a crash.
    /// Default: `$TMPDIR` or `/tmp`.
    pub spool_dir: PathBuf,
    /// Of the messages that arrive there, at least four times `server.max_message_size`. One account gets a quarter,
    /// and a quarter is kept for the MTA.
    pub max_spool_size: Size,
    /// How long SIGTERM [takes](operations.md#stopping) to send clients away and finish work in progress.
    pub drain_seconds: u32,
    /// For LMTP and APPEND, at most `2G`. Keep it above the MTA's limit, or the MTA bounces what it has accepted.
    pub max_message_size: Size,
    /// Memory for the cached state of all accounts, and for small messages that were just fetched. A selected mailbox
    /// stays in memory beyond it: see [Sizing](sizing.md).
    pub cache_size: Size,
    /// UIDs in one object, at most 100,000. A mailbox keeps the value that it was created with.
    pub mbox_shard_size: u32,
    /// Changes kept in an account's log, at most 100,000.
    pub account_log_retention: u64,
    /// For rehearsing upgrades: behave as an older release that lacks these [marks](admin.md#cluster-marks).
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
    /// `text` or `json`, on standard error.
    pub format: LogFormat,
    /// `error`, `warn`, `info`, `debug` or `trace`. Libraries say no more than at `info`.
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
