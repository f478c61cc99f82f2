//! What a site chooses. The groups `auth.ldap`, `auth.nauthilus` and `auth.oidc` of the
//! configuration, whose comments make `docs/keys.md`, are checked when their source is opened.

use std::path::PathBuf;
use std::time::Duration;

use access::Networks;
use remote::SetupError;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

const TIMEOUT_SECONDS: u64 = 5;

pub(crate) fn timeout(key: &str, seconds: u64) -> Result<Duration, SetupError> {
    let timeout = (1..=60).contains(&seconds).then(|| Duration::from_secs(seconds));
    timeout.ok_or_else(|| SetupError::new(key, "it must be from 1 to 60"))
}

pub(crate) fn connections(key: &str, most: u32) -> Result<Semaphore, SetupError> {
    let places = (1..=1024).contains(&most).then(|| Semaphore::new(most as usize));
    places.ok_or_else(|| SetupError::new(key, "it must be from 1 to 1024"))
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub login_ttl: Duration,
    pub lookup_ttl: Duration,
    /// Of the cache.
    pub max_entries: usize,
    /// Failed logins from these are slowed by name only.
    pub shared_networks: Networks,
    /// For the first few failed logins. It grows to four times that.
    pub failure_delay: Duration,
    /// Any of these characters starts the detail of an address.
    pub detail_separators: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            login_ttl: Duration::from_secs(30),
            lookup_ttl: Duration::from_secs(30),
            max_entries: 100_000,
            detail_separators: "+".into(),
            shared_networks: Networks::default(),
            failure_delay: Duration::from_secs(2),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct LdapSettings {
    /// `ldaps://host` or `ldap://host`, with an optional port. Required.
    pub url: String,
    /// Whether `ldap://` uses StartTLS.
    pub start_tls: bool,
    /// Allow `start_tls: false` to a host other than loopback.
    pub allow_unencrypted: bool,
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Who searches. Without it, the search is anonymous.
    pub bind_dn: Option<String>,
    /// Required with `bind_dn`.
    pub bind_password_file: Option<PathBuf>,
    /// The subtree to search. Required.
    pub base_dn: String,
    /// What every user's entry matches. It has no placeholders.
    pub filter: String,
    /// What an entry must match too for a login. Others still receive mail.
    pub login_filter: Option<String>,
    /// Its one value is the account, and a name of the user.
    pub account_attribute: String,
    /// Attributes with the user's other names and addresses.
    pub alias_attributes: Vec<String>,
    /// Bytes, a size such as `5G`, or a rule such as `*:storage=5G:messages=100000`.
    pub quota_attribute: Option<String>,
    /// The user's groups, such as `memberOf`.
    pub groups_attribute: Option<String>,
    /// With it, `cn=sales,<this DN>` is the group `sales`, and other values are ignored.
    pub groups_base_dn: Option<String>,
    /// At a time, from 1 to 1,024.
    pub max_connections: u32,
    /// For one question, with the wait for a connection. From 1 to 60.
    pub timeout_seconds: u64,
}

impl Default for LdapSettings {
    fn default() -> Self {
        Self {
            url: String::new(),
            start_tls: true,
            allow_unencrypted: false,
            ca_file: None,
            bind_dn: None,
            bind_password_file: None,
            base_dn: String::new(),
            filter: "(objectClass=person)".into(),
            login_filter: None,
            account_attribute: "mail".into(),
            alias_attributes: Vec::new(),
            quota_attribute: None,
            groups_attribute: None,
            groups_base_dn: None,
            max_connections: 16,
            timeout_seconds: TIMEOUT_SECONDS,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct NauthilusSettings {
    /// Such as `https://nauthilus.example.org:9443`. Required.
    pub url: String,
    /// Allow `http://` to a host other than loopback.
    pub allow_unencrypted: bool,
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// For HTTP Basic.
    pub user: Option<String>,
    /// Required with `user`.
    pub password_file: Option<PathBuf>,
    /// A bearer token, in place of those two.
    pub token_file: Option<PathBuf>,
    /// As for LDAP.
    pub quota_attribute: Option<String>,
    /// The names of the user's groups.
    pub groups_attribute: Option<String>,
    /// At a time, from 1 to 1,024.
    pub max_connections: u32,
    /// As for LDAP.
    pub timeout_seconds: u64,
}

impl Default for NauthilusSettings {
    fn default() -> Self {
        Self {
            url: String::new(),
            allow_unencrypted: false,
            ca_file: None,
            user: None,
            password_file: None,
            token_file: None,
            quota_attribute: None,
            groups_attribute: None,
            max_connections: 64,
            timeout_seconds: TIMEOUT_SECONDS,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct OidcSettings {
    /// Exactly as tokens have it in `iss`. Required.
    pub issuer: String,
    /// A token's `aud` must have one of them. Required.
    pub audiences: Vec<String>,
    /// The claim with the user's name.
    pub claim: String,
    /// Also possible: `RS384`, `RS512`, `PS384`, `PS512` and `ES384`.
    pub algorithms: Vec<String>,
    /// Where the keys are, in place of discovery.
    pub jwks_url: Option<String>,
    /// Allow `http://` to a host other than loopback.
    pub allow_unencrypted: bool,
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// For each request. From 1 to 60.
    pub timeout_seconds: u64,
}

impl Default for OidcSettings {
    fn default() -> Self {
        Self {
            issuer: String::new(),
            audiences: Vec::new(),
            claim: "email".into(),
            algorithms: ["RS256", "PS256", "ES256", "EdDSA"].map(String::from).into(),
            jwks_url: None,
            allow_unencrypted: false,
            ca_file: None,
            timeout_seconds: TIMEOUT_SECONDS,
        }
    }
}
