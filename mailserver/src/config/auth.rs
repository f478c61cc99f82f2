//! The `auth` section.

use std::path::PathBuf;
use std::time::Duration;

use ::auth::{LdapSettings, NauthilusSettings, OidcSettings, Settings};
use access::Networks;
use anyhow::Context;
use jiff::SignedDuration;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_yaml::Value;

use super::validate::within;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Auth {
    /// A password file.
    pub passwd_file: Option<PathBuf>,
    /// A directory as a source of users.
    pub ldap: Option<LdapSettings>,
    /// Nauthilus as a source of users.
    pub nauthilus: Option<NauthilusSettings>,
    /// Logins with a token.
    pub oidc: Option<OidcSettings>,
    /// A password file of master users, who can log in as anyone.
    pub master_passwd_file: Option<PathBuf>,
    /// Allow logins without TLS from outside loopback.
    pub allow_plaintext: bool,
    /// Addresses or networks that many users share, such as a webmail server's. Their failed logins are slowed by name
    /// only.
    pub shared_networks: Vec<String>,
    /// What each process remembers of the sources' answers.
    pub cache: Cache,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Cache {
    /// How long an accepted login is remembered, up to `1h`. 0 is not at all.
    pub ttl: Seconds,
    /// The same for a recipient that was found.
    pub lookup_ttl: Seconds,
    /// Answers at most, from 100 to 10,000,000.
    pub max_entries: u32,
}

impl Default for Cache {
    fn default() -> Self {
        let Settings { login_ttl, lookup_ttl, max_entries, .. } = Settings::default();
        Self {
            ttl: Seconds(login_ttl.as_secs()),
            lookup_ttl: Seconds(lookup_ttl.as_secs()),
            max_entries: max_entries as u32,
        }
    }
}

/// Written as a number or as text such as `30s` or `5m`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Seconds(pub u64);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let with_unit = |text: &str| {
            let time = Duration::try_from(text.parse::<SignedDuration>().ok()?).ok()?;
            (time.subsec_nanos() == 0).then_some(time.as_secs())
        };
        let seconds = match Value::deserialize(deserializer)? {
            Value::String(text) => text.trim().parse().ok().or_else(|| with_unit(text.trim())),
            other => other.as_u64(),
        };
        seconds.map(Self).ok_or_else(|| D::Error::custom("expected whole seconds, such as 30, 30s or 5m"))
    }
}

impl Auth {
    /// With every optional group, for the list of known keys.
    pub(super) fn complete() -> Self {
        let (ldap, nauthilus, oidc) = Default::default();
        Self { ldap: Some(ldap), nauthilus: Some(nauthilus), oidc: Some(oidc), ..Self::default() }
    }

    pub(super) fn paths(&mut self) -> Vec<Option<&mut PathBuf>> {
        let mut paths = vec![&mut self.passwd_file, &mut self.master_passwd_file];
        if let Some(LdapSettings { ca_file, bind_password_file, .. }) = &mut self.ldap {
            paths.extend([ca_file, bind_password_file]);
        }
        if let Some(NauthilusSettings { ca_file, password_file, token_file, .. }) = &mut self.nauthilus {
            paths.extend([ca_file, password_file, token_file]);
        }
        paths.extend(self.oidc.as_mut().map(|oidc| &mut oidc.ca_file));
        paths.into_iter().map(Option::as_mut).collect()
    }

    pub(super) fn validate(&self) -> anyhow::Result<()> {
        within("auth.cache.ttl", self.cache.ttl.0, 0..=3600)?;
        within("auth.cache.lookup_ttl", self.cache.lookup_ttl.0, 0..=3600)?;
        within("auth.cache.max_entries", self.cache.max_entries.into(), 100..=10_000_000)?;
        self.settings().map(drop)
    }

    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        Ok(Settings {
            login_ttl: Duration::from_secs(self.cache.ttl.0),
            lookup_ttl: Duration::from_secs(self.cache.lookup_ttl.0),
            max_entries: self.cache.max_entries as usize,
            shared_networks: Networks::parse(&self.shared_networks).context("auth.shared_networks")?,
            ..Settings::default()
        })
    }
}
