//! The section `jmap`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use access::{Networks, SendingRate, Sessions, Spool};
use anyhow::ensure;
use axum::http::Uri;
use serde::{Deserialize, Serialize};

use crate::config::maintenance::DAY_SECONDS;
use crate::config::push::Push;
use crate::config::validate::within;
use crate::config::{Config, Size};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Jmap {
    /// [JMAP](jmap.md) over HTTP.
    pub addr: Option<SocketAddr>,
    /// JMAP over HTTPS.
    pub tls_addr: Option<SocketAddr>,
    /// Expects a PROXY header from `edge.trusted_proxies`.
    pub proxy_protocol: bool,
    /// Believes `X-Forwarded-For` and `X-Forwarded-Proto` from `edge.trusted_proxies`.
    pub forwarded_headers: bool,
    /// Where clients reach it, such as `https://mail.example.org`. Without it, the session's URLs follow the request's
    /// `Host`.
    pub public_url: Option<String>,
    /// The origins of web clients, such as `https://webmail.example.org`, or `*`.
    pub cors_origins: Vec<String>,
    /// How long a connection may wait between requests.
    pub idle_timeout_seconds: u64,
    /// Of one upload. `server.max_message_size` bounds it too.
    pub max_upload_size: Size,
    /// Of one account's uploads. Beyond it the oldest go.
    pub max_upload_total: Size,
    /// The messages and uploads that the calls of one request can read, at least twice `server.max_message_size`.
    pub max_request_reads: Size,
    /// How long an upload is kept.
    pub upload_expiry_hours: u64,
    /// See [Push](push.md).
    pub push: Push,
}

impl Default for Jmap {
    fn default() -> Self {
        Self {
            addr: None,
            tls_addr: None,
            proxy_protocol: false,
            forwarded_headers: false,
            public_url: None,
            cors_origins: Vec::new(),
            // Longer than proxies keep an idle connection, or they would send requests into closed ones.
            idle_timeout_seconds: 620,
            max_upload_size: Size(50 << 20),
            max_upload_total: Size(1 << 30),
            max_request_reads: Size(4 << 30),
            upload_expiry_hours: 24,
            push: Push::default(),
        }
    }
}

/// The path of an HTTP URL that has nothing after it, and no user.
fn path_of(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok().filter(|_| !url.contains(['?', '#', '@', '{', '}']))?;
    (matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some()).then(|| uri.path().into())
}

impl Config {
    pub(crate) fn jmap_settings(
        &self,
        sessions: &Sessions,
        spool: &Spool,
        rate: &SendingRate,
    ) -> anyhow::Result<jmap::Settings> {
        let (Self { jmap, server, .. }, imap) = (self, self.imap.options()?);
        Ok(jmap::Settings {
            public_url: jmap.public_url.as_ref().map(|url| url.trim_end_matches('/').into()),
            forwarding_proxies: if jmap.forwarded_headers { self.edge.trusted_proxies()? } else { Networks::default() },
            cors_origins: jmap.cors_origins.clone(),
            allow_plaintext: self.auth.allow_plaintext,
            hostname: server.hostname.clone(),
            max_message_size: server.max_message_size.0,
            max_upload_size: jmap.max_upload_size.0.min(server.max_message_size.0),
            uploads: store::UploadLimits {
                lifetime: Duration::from_hours(jmap.upload_expiry_hours),
                max_bytes: jmap.max_upload_total.0,
            },
            shared_prefix: imap.shared_prefix,
            sharing: imap.sharing,
            max_request_reads: jmap.max_request_reads.0,
            spool: spool.clone(),
            sending_rate: rate.clone(),
            sessions: sessions.clone(),
            random: Arc::new(objects::SystemRandom),
        })
    }

    pub(super) fn validate_jmap(&self) -> anyhow::Result<()> {
        let jmap = &self.jmap;
        within("jmap.idle_timeout_seconds", jmap.idle_timeout_seconds, 1..=DAY_SECONDS)?;
        within("jmap.max_upload_size", jmap.max_upload_size.0, 1024..=2 << 30)?;
        within("jmap.max_upload_total", jmap.max_upload_total.0, jmap.max_upload_size.0..=1 << 40)?;
        within("jmap.max_request_reads", jmap.max_request_reads.0, 2 * self.server.max_message_size.0..=1 << 40)?;
        // RFC 8620 §6 asks for an hour at least.
        within("jmap.upload_expiry_hours", jmap.upload_expiry_hours, 1..=30 * 24)?;
        for (key, is_on) in [("proxy_protocol", jmap.proxy_protocol), ("forwarded_headers", jmap.forwarded_headers)] {
            ensure!(!is_on || !self.edge.trusted_proxies.is_empty(), "jmap.{key} needs edge.trusted_proxies");
        }
        let has_certificate = self.tls.pairs().next().is_some();
        ensure!(jmap.tls_addr.is_none() || has_certificate, "jmap.tls_addr needs tls.cert_file and tls.key_file");
        if let Some(url) = &jmap.public_url {
            ensure!(path_of(url).is_some(), "jmap.public_url is {url:?}, but must be like https://mail.example.org");
        }
        for origin in &jmap.cors_origins {
            let is_origin =
                origin == "*" || (path_of(origin).is_some_and(|path| path == "/") && !origin.ends_with('/'));
            ensure!(is_origin, r#"jmap.cors_origins: {origin:?} is neither "*" nor like https://webmail.example.org"#);
        }
        Ok(())
    }
}
