//! A bounded number of connections to the directory, each used for one question at a time.

use std::sync::Arc;

use ldap3::{LdapConnAsync, LdapConnSettings, LdapResult};
use parking_lot::Mutex;
use remote::{Followed, MAX_IDLE};
use reqwest::Url;
use rustls::ClientConfig;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::{LdapSettings, SetupError, settings};

pub(super) struct Pool {
    url: Url,
    start_tls: bool,
    tls: Followed<ClientConfig>,
    /// Both empty for an anonymous search.
    bind_dn: String,
    bind_password: Followed<String>,
    places: Semaphore,
    idle: Mutex<Vec<(Instant, Connection)>>,
}

/// Dropping it closes it.
pub(super) struct Connection {
    pub ldap: ldap3::Ldap,
    /// A user's bind ends that, whether or not it succeeds (RFC 4511 §4.2.1).
    may_search: bool,
}

impl Connection {
    pub async fn bind(&mut self, dn: &str, password: &str) -> Result<LdapResult, String> {
        self.may_search = false;
        self.ldap.simple_bind(dn, password).await.map_err(|error| error.to_string())
    }
}

impl Pool {
    pub fn new(settings: &LdapSettings) -> Result<Self, SetupError> {
        let invalid = |why| SetupError::new("auth.ldap.url", why);
        let url = remote::parse_url(&settings.url, ["ldaps", "ldap"]).map_err(invalid)?;
        if !matches!(url.path(), "" | "/") || url.query().is_some() {
            return Err(invalid("give only the host and the port here, and the DN in base_dn".into()));
        }
        let uses_tls = url.scheme() == "ldaps" || settings.start_tls;
        if !uses_tls {
            remote::check_unencrypted(&url, settings.allow_unencrypted).map_err(invalid)?;
        }
        let (bind_dn, bind_password) = match (&settings.bind_dn, &settings.bind_password_file) {
            (Some(dn), Some(file)) => (dn.clone(), remote::secret("auth.ldap.bind_password_file", file)?),
            (None, None) => (String::new(), Followed::fixed(String::new())),
            _ => return Err(SetupError::new("auth.ldap", "set both bind_dn and bind_password_file, or neither")),
        };
        Ok(Self {
            url,
            start_tls: settings.start_tls,
            tls: remote::trusting("auth.ldap.ca_file", settings.ca_file.as_deref(), uses_tls, Ok)?,
            bind_dn,
            bind_password,
            places: settings::connections("auth.ldap.max_connections", settings.max_connections)?,
            idle: Mutex::default(),
        })
    }

    /// The leave to have one connection.
    pub async fn place(&self) -> Result<SemaphorePermit<'_>, String> {
        self.places.acquire().await.map_err(|error| error.to_string())
    }

    pub fn idle(&self) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(since, _)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(_, connection)| connection)
    }

    pub async fn connect(&self) -> Result<Connection, String> {
        let tls = Arc::clone(&self.tls.current().await.value);
        let settings = LdapConnSettings::new().set_config(tls).set_starttls(self.start_tls);
        let connected = LdapConnAsync::from_url_with_settings(settings, &self.url).await;
        let (driver, ldap) = connected.map_err(|error| format!("cannot connect to {}: {error}", self.url))?;
        // It ends with the last handle, and its errors reach whoever asks.
        tokio::spawn(driver.drive());
        Ok(Connection { ldap, may_search: false })
    }

    pub async fn bind_for_search(&self, connection: &mut Connection) -> Result<(), String> {
        if !connection.may_search {
            let result = connection.bind(&self.bind_dn, &self.bind_password.current().await.value).await?;
            result.success().map_err(|error| format!("the bind as {:?} failed: {error}", self.bind_dn))?;
            connection.may_search = true;
        }
        Ok(())
    }

    pub fn put_back(&self, connection: Connection) {
        self.idle.lock().push((Instant::now(), connection));
    }

    pub async fn has_broken_file(&self) -> bool {
        self.bind_password.is_broken().await || self.tls.is_broken().await
    }
}
