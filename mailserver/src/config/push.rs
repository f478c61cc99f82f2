//! The group `jmap.push`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use access::Networks;
use anyhow::{Context, ensure};
use push::{Guard, Https, Limits, SystemResolver};
use serde::{Deserialize, Serialize};

use super::auth::Seconds;
use super::maintenance::DAY_SECONDS;
use super::validate::within;
use super::{Config, Role};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Push {
    /// Whether servers with JMAP [push](push.md). Turn it off where processes of the role `push` run.
    pub in_servers: bool,
    /// How many accounts one process watches. It polls the rest.
    pub max_watched_accounts: u32,
    /// For those, and for accounts that others share.
    pub poll_interval: Seconds,
    /// Of one account; at most 64.
    pub max_subscriptions: u32,
    /// The latest expiry that a client can set; from 48 hours to 90 days.
    pub max_lifetime: Seconds,
    /// A `mailto:` or `https:` URI at which push services can reach you.
    /// Default: `jmap.public_url`.
    pub contact: Option<String>,
    /// Where push URLs may lead, beside public addresses.
    pub allowed_networks: Vec<String>,
    /// The authorities to trust for push services.
    /// Default: the system's.
    pub ca_file: Option<PathBuf>,
}

impl Default for Push {
    fn default() -> Self {
        Self {
            in_servers: true,
            max_watched_accounts: 10_000,
            poll_interval: Seconds(30),
            max_subscriptions: 16,
            max_lifetime: Seconds(7 * DAY_SECONDS),
            contact: None,
            allowed_networks: Vec::new(),
            ca_file: None,
        }
    }
}

impl Push {
    pub(crate) fn guard(&self) -> anyhow::Result<Guard> {
        Ok(Guard { also_allowed: Networks::parse(&self.allowed_networks).context("jmap.push.allowed_networks")? })
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits { per_account: self.max_subscriptions as usize, lifetime: Duration::from_secs(self.max_lifetime.0) }
    }
}

impl Config {
    pub(crate) fn has_jmap(&self) -> bool {
        self.jmap.addr.is_some() || self.jmap.tls_addr.is_some()
    }

    pub(super) fn validate_push(&self) -> anyhow::Result<()> {
        let push = &self.jmap.push;
        let why = "server.role is push, but JMAP is off; give it the servers' jmap.addr or jmap.tls_addr";
        ensure!(self.server.role != Role::Push || self.has_jmap(), why);
        within("jmap.push.max_watched_accounts", push.max_watched_accounts.into(), 1..=1_000_000)?;
        within("jmap.push.poll_interval", push.poll_interval.0, 1..=3600)?;
        within("jmap.push.max_subscriptions", push.max_subscriptions.into(), 1..=64)?;
        // RFC 8620 §7.2 asks for 48 hours at least.
        within("jmap.push.max_lifetime", push.max_lifetime.0, 2 * DAY_SECONDS..=90 * DAY_SECONDS)?;
        if let Some(contact) = &push.contact {
            let is_uri = ["mailto:", "https://"].iter().any(|scheme| contact.starts_with(scheme));
            ensure!(is_uri, "jmap.push.contact is {contact:?}, but must start with mailto: or https://");
        }
        push.guard().map(drop)
    }

    /// `None` unless this process pushes.
    pub(crate) fn push_client(&self) -> anyhow::Result<Option<Arc<Https>>> {
        let (push, role) = (&self.jmap.push, self.server.role);
        if !self.has_jmap() || role == Role::Runner {
            return Ok(None);
        }
        // A server that does not push still checks the file, as a rollout tries servers only.
        let client = Https::open(push.guard()?, Arc::new(SystemResolver), push.ca_file.as_deref())?;
        Ok((role == Role::Push || push.in_servers).then(|| Arc::new(client)))
    }

    pub(crate) fn push_contact(&self) -> Option<String> {
        self.jmap.push.contact.clone().or_else(|| self.jmap.public_url.clone().filter(|url| url.starts_with("https:")))
    }

    pub(crate) fn push_settings(&self) -> push::Settings {
        push::Settings {
            host: self.server.hostname.clone(),
            max_watched_accounts: self.jmap.push.max_watched_accounts as usize,
            poll_interval: Duration::from_secs(self.jmap.push.poll_interval.0),
        }
    }
}
