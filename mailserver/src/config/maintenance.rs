//! The keys of the admin API and of background work.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Size;

pub(super) const DAY_SECONDS: u64 = 86_400;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Admin {
    pub socket: Option<PathBuf>,
    pub addr: Option<SocketAddr>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Workers {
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
    pub max_running: u32,
    pub lease_seconds: u64,
    pub retention_days: u64,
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
    pub parallel: u32,
    pub intent_grace_seconds: u64,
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
    pub days: f64,
    pub max_size: Size,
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
