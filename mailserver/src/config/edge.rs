//! The sections `edge`, `tls`, `lmtp`, `pop3` and `managesieve`: how connections come in.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use access::{Limits, Networks, Timeouts};
use anyhow::{Context, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_yaml::Value;

use crate::config::Config;
use crate::config::maintenance::DAY_SECONDS;
use crate::config::validate::within;

const MAX_CONNECTIONS: u64 = 10_000_000;
const MAX_CERTIFICATES: usize = 1000;
/// Room for a large office behind one address.
const PER_PUBLIC_ADDRESS: u64 = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Edge {
    /// The networks whose PROXY headers are believed. `0.0.0.0/0` and `::/0` are refused.
    pub trusted_proxies: Vec<String>,
    /// Of all clients' protocols together.
    pub max_connections: u64,
    /// Likewise, from one address or IPv6 /64. If it is not set: 2,000 from a public address, and no limit from a
    /// [private](edge.md#limits) one.
    #[serde(deserialize_with = "number_or_its_text")]
    pub max_connections_per_address: Option<u64>,
    /// Networks that have no limit by address.
    pub exempt_networks: Vec<String>,
    /// Logins of one account, of all protocols together.
    pub max_connections_per_account: u64,
    /// For a PROXY header, and for a TLS handshake.
    pub handshake_timeout_seconds: u64,
    /// From the connection to the login, whatever is sent meanwhile.
    pub login_timeout_seconds: u64,
    /// To finish a command or send its next 4 KiB, and to take more of a response.
    pub stall_timeout_seconds: u64,
}

impl Default for Edge {
    fn default() -> Self {
        let Timeouts { handshake, login, stall, .. } = Timeouts::default();
        Self {
            trusted_proxies: Vec::new(),
            max_connections: 50_000,
            max_connections_per_address: None,
            exempt_networks: Vec::new(),
            max_connections_per_account: 5000,
            handshake_timeout_seconds: handshake.as_secs(),
            login_timeout_seconds: login.as_secs(),
            stall_timeout_seconds: stall.as_secs(),
        }
    }
}

/// A variable gives text for a key whose default does not show it to be a number.
fn number_or_its_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = value.as_u64().or_else(|| value.as_str()?.trim().parse().ok());
    number.map(Some).ok_or_else(|| D::Error::custom("expected a whole number"))
}

impl Edge {
    pub(crate) fn trusted_proxies(&self) -> anyhow::Result<Networks> {
        let proxies = Networks::parse(&self.trusted_proxies).context("edge.trusted_proxies")?;
        ensure!(
            !proxies.has_everyone(),
            "edge.trusted_proxies has all addresses, so any client could pass for another; name only the proxies"
        );
        Ok(proxies)
    }

    pub(crate) fn timeouts(&self, idle_seconds: u64) -> Timeouts {
        Timeouts {
            handshake: Duration::from_secs(self.handshake_timeout_seconds),
            login: Duration::from_secs(self.login_timeout_seconds),
            idle: Duration::from_secs(idle_seconds),
            stall: Duration::from_secs(self.stall_timeout_seconds),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Lmtp {
    /// [LMTP](lmtp.md). It has no login: let only the MTA reach it.
    pub addr: Option<SocketAddr>,
    /// The [policy service](lmtp.md#the-policy-service) for Postfix. It has no login either, and tells who has an
    /// account.
    pub policy_addr: Option<SocketAddr>,
    /// The trusted proxies must send a PROXY header, but not on the policy service's port.
    pub proxy_protocol: bool,
    /// The only limit of LMTP and the policy service, together.
    pub max_connections: u64,
    /// Of silence. RFC 5321 asks for at least 300.
    pub idle_timeout_seconds: u64,
    /// Each of these characters starts the [detail](lmtp.md#recipients) of an address. `""` is none.
    pub recipient_delimiter: String,
    /// Keeps mail for `user+detail` in the mailbox `detail`, if there is one.
    pub detail_mailboxes: bool,
}

impl Default for Lmtp {
    fn default() -> Self {
        Self {
            addr: None,
            policy_addr: None,
            proxy_protocol: false,
            max_connections: 2000,
            // RFC 5321 §4.5.3.2.7.
            idle_timeout_seconds: 300,
            recipient_delimiter: auth::Settings::default().detail_separators,
            detail_mailboxes: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct ManageSieve {
    /// [ManageSieve](sieve.md#managesieve), with STARTTLS if there is a certificate.
    pub addr: Option<SocketAddr>,
    /// The trusted proxies must send a PROXY header.
    pub proxy_protocol: bool,
    /// Of silence. RFC 5804 asks for at least 1800.
    pub idle_timeout_seconds: u64,
}

impl Default for ManageSieve {
    fn default() -> Self {
        // RFC 5804 §1.2.
        Self { addr: None, proxy_protocol: false, idle_timeout_seconds: 1800 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Pop3 {
    /// [POP3](pop3.md), with STLS if there is a certificate.
    pub addr: Option<SocketAddr>,
    /// POP3 with implicit TLS.
    pub tls_addr: Option<SocketAddr>,
    /// The trusted proxies must send a PROXY header, on both ports.
    pub proxy_protocol: bool,
    /// Of silence. RFC 1939 asks for at least 600.
    pub idle_timeout_seconds: u64,
}

impl Default for Pop3 {
    fn default() -> Self {
        // RFC 1939 §3.
        Self { addr: None, tls_addr: None, proxy_protocol: false, idle_timeout_seconds: 600 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tls {
    /// The default certificate and its chain, in PEM.
    pub cert_file: Option<PathBuf>,
    /// Its key, in PEM.
    pub key_file: Option<PathBuf>,
    /// Up to 1,000 more, each `{cert_file: …, key_file: …}`, chosen by their names. Without `tls.cert_file`, the first
    /// is the default.
    pub certificates: Vec<Pair>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pair {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl Tls {
    /// Each certificate and its key, with their place in the configuration. The first is the default.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (String, &PathBuf, &PathBuf)> {
        let first = self.cert_file.as_ref().zip(self.key_file.as_ref()).map(|(cert, key)| ("tls".into(), cert, key));
        let listed = self.certificates.iter().enumerate();
        let listed = listed.map(|(at, pair)| (format!("tls.certificates[{at}]"), &pair.cert_file, &pair.key_file));
        first.into_iter().chain(listed)
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = Option<&mut PathBuf>> {
        let listed = self.certificates.iter_mut().flat_map(|pair| [&mut pair.cert_file, &mut pair.key_file]);
        listed.map(Some).chain([self.cert_file.as_mut(), self.key_file.as_mut()])
    }
}

impl Config {
    pub(crate) fn limits(&self) -> anyhow::Result<Limits> {
        let edge = &self.edge;
        let limit = |key, value| within(key, value, 1..=MAX_CONNECTIONS).map(|()| value as usize);
        let private = Networks::PRIVATE.into_iter().filter(|_| edge.max_connections_per_address.is_none());
        let exempt = edge.exempt_networks.iter().map(String::as_str).chain(private);
        let per_address = edge.max_connections_per_address.unwrap_or(PER_PUBLIC_ADDRESS);
        Ok(Limits {
            clients: limit("edge.max_connections", edge.max_connections)?,
            mta: limit("lmtp.max_connections", self.lmtp.max_connections)?,
            per_address: limit("edge.max_connections_per_address", per_address)?,
            exempt: Networks::parse(exempt).context("edge.exempt_networks")?,
            per_account: limit("edge.max_connections_per_account", edge.max_connections_per_account)?,
        })
    }

    pub(super) fn validate_edge(&self) -> anyhow::Result<()> {
        let Self { edge, tls, lmtp, imap, pop3, managesieve, .. } = self;
        self.limits()?;
        edge.trusted_proxies()?;
        for (key, seconds) in [
            ("edge.handshake_timeout_seconds", edge.handshake_timeout_seconds),
            ("edge.login_timeout_seconds", edge.login_timeout_seconds),
            ("edge.stall_timeout_seconds", edge.stall_timeout_seconds),
            ("lmtp.idle_timeout_seconds", lmtp.idle_timeout_seconds),
            ("imap.idle_timeout_seconds", imap.idle_timeout_seconds),
            ("pop3.idle_timeout_seconds", pop3.idle_timeout_seconds),
            ("managesieve.idle_timeout_seconds", managesieve.idle_timeout_seconds),
        ] {
            within(key, seconds, 1..=DAY_SECONDS)?;
        }
        let proxied = [
            ("lmtp", lmtp.proxy_protocol),
            ("imap", imap.proxy_protocol),
            ("pop3", pop3.proxy_protocol),
            ("managesieve", managesieve.proxy_protocol),
        ];
        for (section, is_on) in proxied {
            ensure!(!is_on || !edge.trusted_proxies.is_empty(), "{section}.proxy_protocol needs edge.trusted_proxies");
        }

        let is_paired = tls.cert_file.is_some() == tls.key_file.is_some();
        ensure!(is_paired, "set both tls.cert_file and tls.key_file, or neither");
        ensure!(tls.certificates.len() <= MAX_CERTIFICATES, "tls.certificates can have at most {MAX_CERTIFICATES}");
        for (section, address) in [("imap", imap.tls_addr), ("pop3", pop3.tls_addr)] {
            let has_certificate = tls.pairs().next().is_some();
            ensure!(address.is_none() || has_certificate, "{section}.tls_addr needs tls.cert_file and tls.key_file");
        }
        Ok(())
    }
}
