//! What the clients of other services share: their address, their TLS, their secret, and HTTP.
//!
//! A secret and a CA come from files, which are [`Followed`]. No error quotes a secret or a URL.

mod followed;

use std::error::Error;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::{Response, Url};
use rustls::{ClientConfig, RootCertStore};

pub use crate::followed::{Followed, Version};

const MAX_BODY: usize = 1 << 20;
/// Shorter than a server or a firewall keeps an idle connection.
pub const MAX_IDLE: Duration = Duration::from_secs(15);

/// The configuration, or a file that it names, has to be changed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{key}: {why}")]
pub struct SetupError {
    key: String,
    why: String,
}

impl SetupError {
    pub fn new(key: &str, why: impl ToString) -> Self {
        Self { key: key.into(), why: why.to_string() }
    }
}

/// Never quotes the text, which may have a password in it.
pub fn parse_url(text: &str, [secure, plain]: [&str; 2]) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| [secure, plain].contains(&url.scheme()));
    let url = url.filter(|url| url.host_str().is_some_and(|host| !host.is_empty()));
    let url = url.ok_or_else(|| format!("expected one URL that starts with {secure}:// or {plain}://"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL cannot hold a user or a password".into());
    }
    Ok(url)
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// For a URL that is used without TLS.
pub fn check_unencrypted(url: &Url, is_allowed: bool) -> Result<(), String> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if is_allowed || is_loopback(host) {
        return Ok(());
    }
    Err(format!("logins would depend on an unencrypted connection to {host}; use TLS, or set allow_unencrypted"))
}

pub fn http_url(text: &str, allow_unencrypted: bool) -> Result<Url, String> {
    let url = parse_url(text, ["https", "http"])?;
    if url.scheme() == "http" {
        check_unencrypted(&url, allow_unencrypted)?;
    }
    Ok(url)
}

pub fn secret(key: &str, path: &Path) -> Result<Followed<String>, SetupError> {
    Followed::open(key, path, |bytes, _| {
        let text = str::from_utf8(bytes).map_err(|_| "it is not in UTF-8")?;
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
            "" => Err("it is empty".into()),
            text if text.contains(char::is_control) => Err("it must have only the secret, on one line".into()),
            text => Ok(text.to_owned()),
        }
    })
}

/// Something made from a TLS client that trusts only `ca_file`, or else the system's authorities.
pub fn trusting<T: Send + Sync + 'static>(
    key: &str,
    ca_file: Option<&Path>,
    uses_tls: bool,
    make: impl Fn(ClientConfig) -> Result<T, String> + Send + Sync + 'static,
) -> Result<Followed<T>, SetupError> {
    let Some(path) = ca_file else {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if uses_tls && roots.is_empty() {
            return Err(SetupError::new(key, "it is required, as this system trusts no authority"));
        }
        return tls_client(roots).and_then(make).map(Followed::fixed).map_err(|why| SetupError::new(key, why));
    };
    Followed::open(key, path, move |pem, _| {
        let mut roots = RootCertStore::empty();
        for certificate in access::parse_pem(pem).map_err(|why| format!("cannot read a certificate: {why}"))? {
            roots.add(certificate).map_err(|error| error.to_string())?;
        }
        make(tls_client(roots)?)
    })
}

fn tls_client(roots: RootCertStore) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// No proxy and no redirect, so that a password goes only where the configuration says.
pub fn http_client_builder(tls: ClientConfig) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.tls_backend_preconfigured(tls).pool_idle_timeout(MAX_IDLE).user_agent("ShardPost")
}

pub fn http_client(tls: ClientConfig) -> Result<reqwest::Client, String> {
    http_client_builder(tls).build().map_err(with_causes)
}

pub async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(with_causes)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY {
            return Err(format!("the answer has more than {MAX_BODY} bytes"));
        }
    }
    Ok(body)
}

pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    // Boxed, or the state of a request would be part of every connection's task.
    let outcome = tokio::time::timeout(limit, Box::pin(work)).await;
    outcome.unwrap_or_else(|_| Err(format!("no answer within {} seconds", limit.as_secs())))
}

pub fn with_causes(error: impl Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
