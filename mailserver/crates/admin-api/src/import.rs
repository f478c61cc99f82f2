use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The server that accounts are imported from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImapServer {
    /// Its certificate must be for this name or address.
    pub host: String,
    pub imap: Endpoint,
    /// For the UIDLs and the order of POP3.
    pub pop3: Option<Endpoint>,
    /// ManageSieve, for the scripts.
    pub sieve: Option<Endpoint>,
    /// Certificates in PEM that are trusted in place of the system's.
    pub ca: Option<String>,
    /// Logs in as this user on behalf of each account (RFC 4616, 2).
    pub master_user: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub port: u16,
    pub security: Security,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Security {
    Tls,
    Starttls,
    /// Only to a loopback address.
    None,
}
