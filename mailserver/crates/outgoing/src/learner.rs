//! The worker of the learning queue, and its client of rspamd's controller.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use remote::{Followed, SetupError};
use reqwest::header::HeaderValue;
use reqwest::{Client, Url};
use store::{Error, Lesson, Store, Verdict};
use tokio_util::sync::CancellationToken;

use crate::{Metrics, Schedule};

const REQUEST_TIME: Duration = Duration::from_secs(60);
const MAX_QUOTED_CHARACTERS: usize = 200;
/// Some releases send these with a status that is otherwise worth another try.
const FINAL_REFUSALS: [&str; 2] = ["less tokens than required", "learn conditions denied"];

#[derive(Clone, Debug)]
pub struct RspamdSettings {
    pub url: String,
    pub password_file: Option<PathBuf>,
    /// Without it, the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub allow_unencrypted: bool,
}

/// It looks at its files again for each request.
pub struct Rspamd {
    url: Url,
    client: Followed<Client>,
    password: Option<Followed<String>>,
}

impl Rspamd {
    /// Connects to nothing.
    pub fn open(settings: RspamdSettings) -> Result<Self, SetupError> {
        let bad_url = |why| SetupError::new("learning.url", why);
        let url = remote::parse_url(&settings.url, ["https", "http"]).map_err(bad_url)?;
        let (uses_tls, host) = (url.scheme() == "https", url.host_str().unwrap_or_default());
        if !uses_tls && !settings.allow_unencrypted && !remote::is_loopback(host) {
            return Err(bad_url(format!("mail would go to {host} in the clear; use TLS, or set allow_unencrypted")));
        }
        let client = remote::trusting("learning.ca_file", settings.ca_file.as_deref(), uses_tls, remote::http_client)?;
        let password = settings.password_file.map(|file| remote::secret("learning.password_file", &file));
        Ok(Self { url, client, password: password.transpose()? })
    }

    /// Whether a file has changed into something that cannot be used.
    pub async fn has_broken_file(&self) -> bool {
        let password = async { Some(self.password.as_ref()?.is_broken().await) };
        self.client.is_broken().await || password.await == Some(true)
    }

    /// The outcome if it is final, and else why it is worth another try.
    async fn learn(&self, lesson: &Lesson) -> Result<&'static str, String> {
        let mut message = Vec::with_capacity(lesson.content.size() as usize);
        for index in 0..lesson.content.chunks() {
            message.extend_from_slice(&lesson.content.chunk(index).await.map_err(|error| error.to_string())?);
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{}/learn{}", self.url.path().trim_end_matches('/'), name(lesson.verdict)));
        let value = |text: &str| HeaderValue::from_bytes(text.as_bytes()).map_err(|error| error.to_string());
        let request = self.client.current().await.value.post(url).timeout(REQUEST_TIME).body(message);
        let mut request = request.header("Deliver-To", value(lesson.account.as_str())?);
        if let Some(password) = &self.password {
            let mut password = value(&password.current().await.value)?;
            password.set_sensitive(true);
            request = request.header("Password", password);
        }
        let response = request.send().await.map_err(remote::with_causes)?;
        let (status, body) = (response.status(), remote::body(response).await?);
        let body = String::from_utf8_lossy(&body);
        match status.as_u16() {
            200 if body.contains("\"success\"") => Ok("learned"),
            208 => Ok("known"),
            204 | 413 => Ok("declined"),
            _ if lesson.content.size() == 0 || FINAL_REFUSALS.iter().any(|text| body.contains(text)) => Ok("declined"),
            _ => Err(format!("{status}: {:?}", body.chars().take(MAX_QUOTED_CHARACTERS).collect::<String>())),
        }
    }
}

fn name(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Spam => "spam",
        Verdict::Ham => "ham",
    }
}

pub struct Learner {
    store: Store,
    rspamd: Arc<Rspamd>,
    schedule: Schedule,
    metrics: Metrics,
}

impl Learner {
    pub fn new(store: Store, rspamd: Arc<Rspamd>, schedule: Schedule, metrics: Metrics) -> Self {
        Self { store, rspamd, schedule, metrics }
    }

    /// Returns after `drain`, when the copies in hand are dealt with.
    pub async fn run(self, drain: CancellationToken) {
        let (report, pause) = (|census| self.metrics.learning.show(census), |count| self.schedule.pause_after(count));
        self.store.lessons().serve(&drain, report, pause, |lesson| self.work(lesson)).await;
    }

    async fn work(&self, lesson: Lesson) -> Result<(), Error> {
        let result = self.rspamd.learn(&lesson).await;
        let has_expired = self.schedule.has_expired(lesson.queued, self.store.now());
        let outcome = *result.as_ref().unwrap_or(if has_expired { &"expired" } else { &"deferred" });
        let (account, kind) = (lesson.account.as_str(), name(lesson.verdict));
        self.metrics.learning.count(kind, outcome);
        match &result {
            Ok(_) => tracing::info!(event = "learning", account, kind, outcome, "handed a message to rspamd"),
            Err(error) => tracing::warn!(event = "learning", account, kind, outcome, error, "rspamd has not learned"),
        }
        if result.is_ok() || has_expired { self.store.lessons().finish(&lesson).await } else { Ok(()) }
    }
}
