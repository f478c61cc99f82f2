//! The issuer's public keys (RFC 7517 §5), and when to fetch them again.

use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use remote::{Followed, with_causes};
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::{OidcSettings, SetupError, settings};

/// Between two fetches, however many tokens ask for one.
const MIN_PAUSE: Duration = Duration::from_secs(2);
/// How long a key that the issuer has withdrawn is still trusted,
const FRESH_FOR: Duration = Duration::from_mins(5);
/// and how long if the issuer cannot be reached.
const USABLE_FOR: Duration = Duration::from_hours(6);
const RETRY_AFTER: Duration = Duration::from_mins(1);
const MAX_KEYS: usize = 64;

pub(super) struct Key {
    pub public: DecodingKey,
    id: Option<String>,
    algorithm: Option<String>,
}

pub(super) struct Keys {
    issuer: String,
    location: Location,
    allow_unencrypted: bool,
    http: Followed<reqwest::Client>,
    timeout: Duration,
    known: parking_lot::Mutex<Option<(Instant, Arc<[Key]>)>>,
    /// Held during a fetch.
    last_fetch: tokio::sync::Mutex<Option<Fetch>>,
}

enum Location {
    Given(Url),
    Discovered(Url),
}

struct Fetch {
    started: Instant,
    outcome: Result<Arc<[Key]>, String>,
}

impl Key {
    fn parse(key: Value) -> Option<Self> {
        let algorithm = key.get("alg").and_then(Value::as_str).map(String::from);
        let key: Jwk = serde_json::from_value(key).ok()?;
        matches!(key.common.public_key_use, None | Some(PublicKeyUse::Signature)).then_some(())?;
        Some(Self { public: DecodingKey::from_jwk(&key).ok()?, id: key.common.key_id, algorithm })
    }

    pub fn may_have_signed(&self, header: &Header) -> bool {
        self.public.family() == header.alg.family()
            && (header.kid.is_none() || self.id.is_none() || header.kid == self.id)
            && self.algorithm.as_ref().is_none_or(|name| name.parse().ok() == Some(header.alg))
    }
}

impl Keys {
    pub fn new(settings: &OidcSettings) -> Result<Self, SetupError> {
        let url = |key, text: &str, is_used: bool| {
            remote::http_url(text, settings.allow_unencrypted || !is_used).map_err(|why| SetupError::new(key, why))
        };
        // OpenID Connect Discovery §4.
        let discovery = format!("{}/.well-known/openid-configuration", settings.issuer.trim_end_matches('/'));
        let discovery = url("auth.oidc.issuer", &discovery, settings.jwks_url.is_none())?;
        let location = match &settings.jwks_url {
            Some(text) => Location::Given(url("auth.oidc.jwks_url", text, true)?),
            None => Location::Discovered(discovery),
        };
        let (Location::Given(first) | Location::Discovered(first)) = &location;
        let (ca_file, uses_tls) = (settings.ca_file.as_deref(), first.scheme() == "https");
        Ok(Self {
            issuer: settings.issuer.clone(),
            location,
            allow_unencrypted: settings.allow_unencrypted,
            http: remote::trusting("auth.oidc.ca_file", ca_file, uses_tls, remote::http_client)?,
            timeout: settings::timeout("auth.oidc.timeout_seconds", settings.timeout_seconds)?,
            known: Default::default(),
            last_fetch: Default::default(),
        })
    }

    /// When they have grown old, one caller waits for new ones and the others go on.
    pub async fn known(&self) -> Arc<[Key]> {
        let is_old = self.known.lock().as_ref().is_some_and(|(fetched, _)| fetched.elapsed() > FRESH_FOR);
        if is_old
            && let Ok(mut last) = self.last_fetch.try_lock()
            && last.as_ref().is_none_or(|last| last.started.elapsed() > RETRY_AFTER)
        {
            drop(self.fetch(&mut last).await);
        }
        let known = self.known.lock().clone();
        known.filter(|(fetched, _)| fetched.elapsed() < USABLE_FOR).map(|(_, keys)| keys).unwrap_or_default()
    }

    /// All who wait share one fetch.
    pub async fn fetched_since(&self, time: Instant) -> Result<Arc<[Key]>, String> {
        let mut last = self.last_fetch.lock().await;
        match &*last {
            Some(last) if last.started >= time => return last.outcome.clone(),
            Some(last) => sleep_until(last.started + MIN_PAUSE).await,
            None => {}
        }
        self.fetch(&mut last).await
    }

    pub async fn has_broken_file(&self) -> bool {
        self.http.is_broken().await
    }

    async fn fetch(&self, last: &mut Option<Fetch>) -> Result<Arc<[Key]>, String> {
        // Noted first, so that callers who hang up cannot cause more fetches.
        let fetch = last.insert(Fetch { started: Instant::now(), outcome: Err("the fetch was cut short".into()) });
        fetch.outcome = self.download().await;
        match &fetch.outcome {
            Ok(keys) => *self.known.lock() = Some((fetch.started, Arc::clone(keys))),
            Err(error) => tracing::warn!(event = "oidc_keys_unavailable", error, "cannot fetch the issuer's keys"),
        }
        fetch.outcome.clone()
    }

    async fn download(&self) -> Result<Arc<[Key]>, String> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = match &self.location {
            Location::Given(url) => url.clone(),
            Location::Discovered(url) => match self.get(url).await? {
                // OpenID Connect Discovery §4.3.
                Discovery { issuer, .. } if issuer != self.issuer => {
                    return Err(format!("the issuer calls itself {issuer:?}, which auth.oidc.issuer must equal"));
                }
                // Not even on loopback, which is ours and not the issuer's.
                Discovery { jwks_uri, .. } if url.scheme() == "https" && !jwks_uri.starts_with("https://") => {
                    return Err("an issuer with TLS must have a jwks_uri with TLS".into());
                }
                Discovery { jwks_uri, .. } => {
                    remote::http_url(&jwks_uri, self.allow_unencrypted).map_err(|why| format!("jwks_uri: {why}"))?
                }
            },
        };
        // Keys of a kind that is not known are passed over.
        let keys: Arc<[_]> =
            self.get::<KeySet>(&url).await?.keys.into_iter().filter_map(Key::parse).take(MAX_KEYS).collect();
        if keys.is_empty() { Err(format!("{url} has no key for signatures")) } else { Ok(keys) }
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T, String> {
        let request = self.http.current().await.value.get(url.clone());
        let body = remote::within(self.timeout, async {
            match request.send().await.map_err(|error| with_causes(error.without_url()))? {
                response if response.status().is_success() => remote::body(response).await,
                response => Err(format!("it answered {}", response.status())),
            }
        });
        let parsed = body.await.and_then(|body| serde_json::from_slice(&body).map_err(with_causes));
        parsed.map_err(|why| format!("{url}: {why}"))
    }
}
