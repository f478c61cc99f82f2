//! The keys of the admin API and of background work.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Size;

pub(super) const DAY_SECONDS: u64 = 86_400;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Admin {
    /// The [admin API](admin.md) on a Unix socket, which only the server's own user can open.
    pub socket: Option<PathBuf>,
    /// The admin API over mutual TLS. It needs the next three.
    pub addr: Option<SocketAddr>,
    /// The server's certificate and its chain, in PEM.
    pub cert_file: Option<PathBuf>,
    /// Its key.
    pub key_file: Option<PathBuf>,
    /// One or more CAs, in PEM. Any of their certificates may do everything, so use them for this alone.
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Workers {
    /// Whether a server runs jobs and ends undelete periods. Some process must.
    pub run: bool,
}

impl Default for Workers {
    fn default() -> Self {
        Self { run: true }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Jobs {
    /// Jobs at a time in this process.
    pub max_running: u32,
    /// A job is taken over this long after its runner's last heartbeat, and up to ten seconds more.
    pub lease_seconds: u64,
    /// How long a job can be shown after it has ended.
    pub retention_days: u64,
    /// Ceph's health checks that pause batches.
    pub unhealthy_checks: Vec<String>,
}

impl Default for Jobs {
    fn default() -> Self {
        let jobs = jobs::Settings::default();
        Self {
            max_running: jobs.max_running as u32,
            lease_seconds: jobs.lease.as_secs(),
            retention_days: jobs.retention.as_secs() / DAY_SECONDS,
            unhealthy_checks: jobs.unhealthy_checks,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Scrub {
    /// Accounts at a time in a job that does not say.
    pub parallel: u32,
    /// The age at which a blob without a commit is given up. Too little fails deliveries, but loses none.
    pub intent_grace_seconds: u64,
    /// How long the nightly scrub skips an idle account.
    pub interval_days: u64,
}

impl Default for Scrub {
    fn default() -> Self {
        let store = store::Settings::default();
        Self {
            parallel: jobs::Settings::default().parallel,
            intent_grace_seconds: store.intent_grace.as_secs(),
            interval_days: store.scrub_interval.as_secs() / DAY_SECONDS,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Undelete {
    /// How long removed mail is held. Fractions and 0 are allowed.
    pub days: f64,
    /// Held bytes of one account. Beyond this, the oldest are released.
    pub max_size: Size,
    /// Held messages, likewise.
    pub max_messages: u64,
}

impl Default for Undelete {
    fn default() -> Self {
        let store = store::Settings::default();
        Self {
            days: store.undelete_period.as_secs_f64() / DAY_SECONDS as f64,
            max_size: Size(store.undelete_cap.bytes.unwrap_or(u64::MAX)),
            max_messages: store.undelete_cap.messages.unwrap_or(u64::MAX),
        }
    }
}
