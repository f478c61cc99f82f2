//! The `outgoing` and `learning` sections.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use access::SendingRate;
use anyhow::ensure;
use outgoing::{Login, Relay, RelaySettings, Rspamd, RspamdSettings, Schedule, Security};
use serde::{Deserialize, Serialize};
use store::{LearningLimits, SubmissionLimits};

use super::auth::Seconds;
use super::maintenance::DAY_SECONDS;
use super::validate::within;
use super::{Role, Server, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RelayTls {
    Starttls,
    Implicit,
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Outgoing {
    /// The relay's name or IP address. Without it, no mail is queued or sent.
    pub host: Option<String>,
    /// 587 for `starttls`, 465 for `implicit`, 25 for `none`.
    /// Default: by `outgoing.tls`.
    pub port: u16,
    /// `starttls`, `implicit` or `none`. With the first two, nothing is sent unless the certificate is valid for the
    /// host.
    pub tls: RelayTls,
    /// The authorities to trust, in PEM.
    /// Default: the system's.
    pub ca_file: Option<PathBuf>,
    /// For AUTH PLAIN or LOGIN. With `tls: none`, the host must be loopback.
    pub user: Option<String>,
    /// A file with only the password.
    pub password_file: Option<PathBuf>,
    /// The processes that send: `server`, `runner` or both. Only they read the two files.
    pub roles: Vec<Role>,
    /// The pauses between attempts. The last is repeated.
    pub retry: Vec<Seconds>,
    /// Mail fails at the first attempt that is this long after it was due.
    pub lifetime: Seconds,
    /// Messages of one account in the queue. More are deferred, those of scripts from three quarters on.
    pub max_waiting: u64,
    /// Their bytes, likewise. One message alone may be larger.
    pub max_waiting_size: Size,
    /// Of one message.
    pub max_recipients: u32,
    /// Of one account through one process, from JMAP, and as many again from Sieve. They can be used at once, and come
    /// back evenly.
    pub max_recipients_per_hour: u32,
    /// How far ahead sending can be asked for.
    pub max_delay: Seconds,
}

fn usual_retry() -> Vec<Seconds> {
    [60, 300, 900, 1800, 3600].map(Seconds).into()
}

impl Default for Outgoing {
    fn default() -> Self {
        let limits = SubmissionLimits::default();
        Self {
            host: None,
            port: 0,
            tls: RelayTls::Starttls,
            ca_file: None,
            user: None,
            password_file: None,
            roles: vec![Role::Server],
            retry: usual_retry(),
            lifetime: Seconds(5 * DAY_SECONDS),
            max_waiting: limits.max_waiting,
            max_waiting_size: Size(limits.max_waiting_bytes),
            max_recipients: limits.max_recipients as u32,
            max_recipients_per_hour: 2000,
            max_delay: Seconds(limits.max_delay.as_secs()),
        }
    }
}

fn validate_schedule(section: &str, roles: &[Role], retry: &[Seconds], lifetime: Seconds) -> anyhow::Result<()> {
    ensure!(!roles.is_empty(), "{section}.roles cannot be empty, or nothing would leave the queue");
    ensure!((1..=100).contains(&retry.len()), "{section}.retry must have from 1 to 100 pauses");
    retry.iter().try_for_each(|pause| within(&format!("{section}.retry"), pause.0, 1..=DAY_SECONDS))?;
    within(&format!("{section}.lifetime"), lifetime.0, 1..=30 * DAY_SECONDS)
}

fn schedule(retry: &[Seconds], lifetime: Seconds) -> Schedule {
    let pauses = retry.iter().map(|pause| Duration::from_secs(pause.0)).collect();
    Schedule { pauses, lifetime: Duration::from_secs(lifetime.0) }
}

impl Outgoing {
    /// `None` unless this process sends.
    pub(crate) fn relay(&self, server: &Server) -> anyhow::Result<Option<Arc<Relay>>> {
        let Some(host) = self.host.clone().filter(|_| self.roles.contains(&server.role)) else { return Ok(None) };
        let (security, usual_port) = match self.tls {
            RelayTls::Starttls => (Security::StartTls, 587),
            RelayTls::Implicit => (Security::Implicit, 465),
            RelayTls::None => (Security::None, 25),
        };
        let login = self.user.clone().zip(self.password_file.clone());
        let relay = Relay::open(RelaySettings {
            host,
            port: if self.port == 0 { usual_port } else { self.port },
            security,
            ca_file: self.ca_file.clone(),
            login: login.map(|(user, password_file)| Login { user, password_file }),
            own_name: server.hostname.clone(),
        })?;
        Ok(Some(Arc::new(relay)))
    }

    pub(crate) fn schedule(&self) -> Schedule {
        schedule(&self.retry, self.lifetime)
    }

    pub(crate) fn rate(&self) -> SendingRate {
        self.max_recipients_per_hour.try_into().map(SendingRate::new).unwrap_or_default()
    }

    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let names_more = self.port != 0 || self.user.is_some() || self.ca_file.is_some();
        ensure!(self.host.is_some() || !names_more, "outgoing.host is missing");
        ensure!(
            self.user.is_some() == self.password_file.is_some(),
            "outgoing.user and outgoing.password_file need each other"
        );
        within("outgoing.max_waiting", self.max_waiting, 1..=10_000)?;
        within("outgoing.max_waiting_size", self.max_waiting_size.0, 1024..=1 << 40)?;
        within("outgoing.max_recipients", self.max_recipients.into(), 1..=1000)?;
        let one_message = self.max_recipients.into();
        within("outgoing.max_recipients_per_hour", self.max_recipients_per_hour.into(), one_message..=100_000_000)?;
        // Delivery holds its mail for a moment, until the account's commit.
        within("outgoing.max_delay", self.max_delay.0, 3600..=366 * DAY_SECONDS)?;
        validate_schedule("outgoing", &self.roles, &self.retry, self.lifetime)
    }

    pub(super) fn limits(&self) -> Option<SubmissionLimits> {
        self.host.as_ref().map(|_| SubmissionLimits {
            max_waiting: self.max_waiting,
            max_waiting_bytes: self.max_waiting_size.0,
            max_recipients: self.max_recipients as usize,
            max_delay: Duration::from_secs(self.max_delay.0),
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Learning {
    /// rspamd's controller, such as `http://127.0.0.1:11334`. Without it, nothing is copied or learned.
    pub url: Option<String>,
    /// A file with only the controller's `enable_password`.
    pub password_file: Option<PathBuf>,
    /// The authorities to trust for `https`, in PEM.
    /// Default: the system's.
    pub ca_file: Option<PathBuf>,
    /// Allows `http` to a host that is not loopback. The password and the mail then travel in the clear.
    pub allow_unencrypted: bool,
    /// The processes that take turns as the worker: `server`, `runner` or both.
    pub roles: Vec<Role>,
    /// The pauses between attempts. The last is repeated.
    pub retry: Vec<Seconds>,
    /// A copy that could not be learned for this long is removed.
    pub lifetime: Seconds,
    /// Of one move or copy, the last this many are learned.
    pub max_per_command: u32,
    /// Larger messages are left out.
    pub max_message_size: Size,
    /// Copies of one account in the queue. More are left out.
    pub max_waiting: u64,
}

impl Default for Learning {
    fn default() -> Self {
        let limits = LearningLimits::default();
        Self {
            url: None,
            password_file: None,
            ca_file: None,
            allow_unencrypted: false,
            roles: vec![Role::Server],
            retry: usual_retry(),
            lifetime: Seconds(3 * DAY_SECONDS),
            max_per_command: limits.max_per_command as u32,
            max_message_size: Size(limits.max_message_bytes),
            max_waiting: limits.max_waiting,
        }
    }
}

impl Learning {
    /// `None` unless this process takes its turn as the worker.
    pub(crate) fn rspamd(&self, server: &Server) -> anyhow::Result<Option<Arc<Rspamd>>> {
        let Some(url) = self.url.clone().filter(|_| self.roles.contains(&server.role)) else { return Ok(None) };
        let (password_file, ca_file) = (self.password_file.clone(), self.ca_file.clone());
        let settings = RspamdSettings { url, password_file, ca_file, allow_unencrypted: self.allow_unencrypted };
        Ok(Some(Arc::new(Rspamd::open(settings)?)))
    }

    pub(crate) fn schedule(&self) -> Schedule {
        schedule(&self.retry, self.lifetime)
    }

    pub(super) fn validate(&self) -> anyhow::Result<()> {
        let names_more = self.password_file.is_some() || self.ca_file.is_some();
        ensure!(self.url.is_some() || !names_more, "learning.url is missing");
        within("learning.max_per_command", self.max_per_command.into(), 1..=1000)?;
        within("learning.max_message_size", self.max_message_size.0, 1024..=50 << 20)?;
        within("learning.max_waiting", self.max_waiting, 1..=10_000)?;
        validate_schedule("learning", &self.roles, &self.retry, self.lifetime)
    }

    pub(super) fn limits(&self) -> Option<LearningLimits> {
        self.url.as_ref().map(|_| LearningLimits {
            max_per_command: self.max_per_command as usize,
            max_message_bytes: self.max_message_size.0,
            max_waiting: self.max_waiting,
        })
    }
}
