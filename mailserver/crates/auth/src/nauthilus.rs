//! Users from Nauthilus, by its JSON endpoint.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use remote::{Followed, with_causes};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;
use store::Quota;
use tokio::sync::Semaphore;

use crate::attributes::Attributes;
use crate::{Answer, Backend, NauthilusSettings, Origin, Purpose, SetupError, Unavailable, settings};

const ENDPOINT: &str = "/api/v1/auth/json";

pub struct Nauthilus {
    url: Url,
    http: Followed<reqwest::Client>,
    /// The password of `settings.user`, or else a bearer token.
    secret: Followed<String>,
    settings: NauthilusSettings,
    default_quota: Quota,
    places: Semaphore,
    timeout: Duration,
}

#[derive(Default, Deserialize)]
struct Body {
    account_field: Option<String>,
    attributes: Option<HashMap<String, Option<Vec<Value>>>>,
}

impl Nauthilus {
    /// Reads its files, and does not connect.
    pub fn open(settings: NauthilusSettings, default_quota: Quota) -> Result<Self, SetupError> {
        let invalid = |why| SetupError::new("auth.nauthilus.url", why);
        let mut url = remote::http_url(&settings.url, settings.allow_unencrypted).map_err(invalid)?;
        // `mode=no-auth` there would accept every password.
        if url.query().is_some() {
            return Err(invalid("the URL cannot have a query".into()));
        }
        url.set_path(&format!("{}{ENDPOINT}", url.path().trim_end_matches('/').trim_end_matches(ENDPOINT)));
        let secret = match (&settings.user, &settings.password_file, &settings.token_file) {
            (Some(_), Some(file), None) => remote::secret("auth.nauthilus.password_file", file)?,
            (None, None, Some(file)) => remote::secret("auth.nauthilus.token_file", file)?,
            _ => return Err(SetupError::new("auth.nauthilus", "set either user and password_file, or token_file")),
        };
        let (ca_file, uses_tls) = (settings.ca_file.as_deref(), url.scheme() == "https");
        Ok(Self {
            http: remote::trusting("auth.nauthilus.ca_file", ca_file, uses_tls, remote::http_client)?,
            places: settings::connections("auth.nauthilus.max_connections", settings.max_connections)?,
            timeout: settings::timeout("auth.nauthilus.timeout_seconds", settings.timeout_seconds)?,
            url,
            secret,
            settings,
            default_quota,
        })
    }

    async fn request(&self, fields: &HashMap<&str, String>) -> RequestBuilder {
        let (request, secret) = (self.http.current().await.value.post(self.url.clone()), self.secret.current().await);
        let request = if fields.contains_key("password") { request } else { request.query(&[("mode", "no-auth")]) };
        match &self.settings.user {
            Some(user) => request.basic_auth(user, Some(secret.value)).json(fields),
            None => request.bearer_auth(secret.value).json(fields),
        }
    }

    async fn send(&self, fields: &HashMap<&str, String>, purpose: Purpose<'_>) -> Result<Answer, String> {
        let _place = self.places.acquire().await.map_err(with_causes)?;
        let response = self.request(fields).await.send().await.map_err(with_causes)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = remote::body(response).await?;
        match (status, header(&headers, "Auth-Status")?) {
            (StatusCode::OK, Some("OK")) => {
                self.attributes(&headers, &body)?.user(purpose, self.default_quota).map(Answer::Accepted)
            }
            // A wrong password, an unknown user and a block look alike.
            (StatusCode::FORBIDDEN, Some(_)) => {
                let wait = header(&headers, "Auth-Wait")?.and_then(|seconds| seconds.parse().ok());
                Ok(Answer::Refused { wait: Duration::from_secs(wait.unwrap_or(0)) })
            }
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Err(format!("it does not accept this server's own credentials: {status}"))
            }
            (StatusCode::OK, _) => Err("it answered 200 without Auth-Status: OK".into()),
            _ => Err(format!("it answered {status}")),
        }
    }

    fn attributes(&self, headers: &HeaderMap, body: &[u8]) -> Result<Attributes, String> {
        let NauthilusSettings { quota_attribute, groups_attribute, .. } = &self.settings;
        let body = match serde_json::from_slice(body) {
            Ok(body) => body,
            Err(_) if quota_attribute.is_none() && groups_attribute.is_none() => Body::default(),
            Err(_) => return Err("the answer is not JSON with attributes".into()),
        };
        let in_body = body.values(&body.account_field);
        let account = header(headers, "Auth-User")?.or(in_body.first().map(String::as_str));
        let (quotas, groups) = (body.values(quota_attribute), body.values(groups_attribute));
        Ok(Attributes { account: account.ok_or("the answer names no account")?.into(), quotas, groups })
    }
}

impl Body {
    fn values(&self, attribute: &Option<String>) -> Vec<String> {
        let values = attribute.as_ref().and_then(|name| self.attributes.as_ref()?.get(name)?.as_ref());
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        values.into_iter().flatten().filter_map(text).collect()
    }
}

/// An empty one counts as absent.
fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, String> {
    let value = headers.get(name).filter(|value| !value.is_empty());
    value.map(|value| str::from_utf8(value.as_bytes()).map_err(|_| format!("{name} is not in UTF-8"))).transpose()
}

/// Nauthilus takes only strings, and only the fields that it knows.
fn describe(Origin { client, protocol, method }: Origin) -> Vec<(&'static str, String)> {
    let mut fields = vec![
        ("protocol", protocol.name().into()),
        ("method", method.into()),
        ("client_ip", client.peer.ip().to_string()),
        ("client_port", client.peer.port().to_string()),
    ];
    if let Some(local) = client.local {
        fields.extend([("local_ip", local.ip().to_string()), ("local_port", local.port().to_string())]);
    }
    if let Some(tls) = client.tls {
        let details = [("ssl", "on"), ("ssl_protocol", tls.protocol), ("ssl_cipher", tls.cipher)];
        fields.extend(details.map(|(field, value)| (field, value.into())));
    }
    fields
}

#[async_trait]
impl Backend for Nauthilus {
    fn refuses_strangers(&self) -> bool {
        true
    }

    fn name(&self) -> &'static str {
        "nauthilus"
    }

    async fn ask(&self, name: &str, purpose: Purpose<'_>) -> Result<Answer, Unavailable> {
        let mut fields = HashMap::from([("username", name.to_owned())]);
        match purpose {
            // There is no password to be seen, and a refusal as clear text would bounce the mail.
            Purpose::Lookup => fields.extend([("protocol", "lmtp".into()), ("ssl", "on".into())]),
            Purpose::Token(origin) => fields.extend(describe(origin)),
            Purpose::Password(password, origin) => match str::from_utf8(password) {
                Ok("") | Err(_) => return Ok(Answer::REFUSED),
                Ok(password) => fields.extend(describe(origin).into_iter().chain([("password", password.into())])),
            },
        }
        remote::within(self.timeout, self.send(&fields, purpose)).await.map_err(Unavailable)
    }

    async fn has_broken_file(&self) -> bool {
        self.secret.is_broken().await || self.http.is_broken().await
    }
}
