//! The request to a push service (RFC 8030 §5).

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use objects::{Clock, Random};
use remote::{Followed, SetupError};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response};
use store::PushTarget;
use tokio::time::timeout;

use crate::turns::Turns;
use crate::{Courier, Guard, Outcome, Resolver, Vapid, encrypt};

const CONNECT_TIME: Duration = Duration::from_secs(5);
const REQUEST_TIME: Duration = Duration::from_secs(10);
const WAIT_FOR_TURN: Duration = Duration::from_secs(5);
const REQUESTS_AT_ONCE: usize = 2048;
/// So that a push service which hangs leaves room for the others.
const REQUESTS_AT_ONCE_TO_ONE_HOST: usize = 128;
/// A look-up that hangs keeps a thread, of which the process has 512.
const LOOKUPS_AT_ONCE: usize = 128;
const LOOKUPS_AT_ONCE_OF_ONE_HOST: usize = 4;
const MAX_RESPONSE_BYTES: usize = 8192;
/// For how long a push service is to keep a message for a device that is away.
const TIME_TO_LIVE_SECONDS: u32 = 2 * 24 * 3600;

/// The client connects to the addresses that this gives it, so a name cannot change between check and use.
#[derive(Clone)]
struct GuardedResolver {
    guard: Guard,
    resolver: Arc<dyn Resolver>,
    turns: Arc<Turns>,
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let Self { guard, resolver, turns } = self.clone();
        Box::pin(async move {
            let turn = turns.take(name.as_str()).await?;
            // A look-up cannot be cancelled, so it keeps its turn after the request has given up.
            let (addresses, _) = tokio::spawn(async move { (resolver.resolve(name.as_str()).await, turn) }).await?;
            let addresses = addresses?;
            if !addresses.iter().all(|address| guard.allows(*address)) {
                return Err("the host has an address that is not public".into());
            }
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

/// A client that reaches only what its guard allows. It looks at its CA file again for each request.
pub struct Https {
    guard: Guard,
    client: Followed<Client>,
    turns: Turns,
}

impl Https {
    /// Connects to nothing. Without a file, it trusts the system's authorities.
    pub fn open(guard: Guard, resolver: Arc<dyn Resolver>, ca_file: Option<&Path>) -> Result<Self, SetupError> {
        let turns = Arc::new(Turns::new(LOOKUPS_AT_ONCE, LOOKUPS_AT_ONCE_OF_ONE_HOST));
        let resolver = GuardedResolver { guard: guard.clone(), resolver, turns };
        let make = move |tls| {
            let builder = remote::http_client_builder(tls).dns_resolver(resolver.clone()).https_only(true);
            builder.connect_timeout(CONNECT_TIME).timeout(REQUEST_TIME).build().map_err(remote::with_causes)
        };
        // A system without authorities can still serve the rest of JMAP.
        let client = remote::trusting("jmap.push.ca_file", ca_file, false, make)?;
        Ok(Self { guard, client, turns: Turns::new(REQUESTS_AT_ONCE, REQUESTS_AT_ONCE_TO_ONE_HOST) })
    }

    pub async fn has_broken_file(&self) -> bool {
        self.client.is_broken().await
    }
}

/// Encrypts, signs and posts.
pub struct WebPush {
    pub https: Arc<Https>,
    pub vapid: Arc<Vapid>,
    /// A `mailto:` or `https:` URI at which a push service can reach the administrator.
    pub contact: Option<String>,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
}

#[async_trait]
impl Courier for WebPush {
    async fn deliver(&self, target: &PushTarget, json: Vec<u8>) -> Outcome {
        self.post(target, json).await.unwrap_or_else(Outcome::Unsent)
    }
}

impl WebPush {
    /// The error says why no request was made.
    async fn post(&self, target: &PushTarget, json: Vec<u8>) -> Result<Outcome, String> {
        // Again, as the configuration may have changed since the subscription was made.
        let url = self.https.guard.parse(&target.url).map_err(|why| format!("the URL is refused: {why}"))?;
        let (host, origin) = (url.host_str().unwrap_or_default().to_owned(), url.origin().ascii_serialization());
        let turn = timeout(WAIT_FOR_TURN, self.https.turns.take(&host)).await;
        let _turn = turn.map_err(|_| format!("{host}: too many requests are under way"))?;

        let authorization = self.vapid.authorize(&origin, self.contact.as_deref(), self.clock.now());
        let request = (self.https.client.current().await.value.post(url))
            .header(AUTHORIZATION, authorization.map_err(|_| "cannot sign the request")?)
            .header(CONTENT_TYPE, "application/json")
            .header("TTL", TIME_TO_LIVE_SECONDS);
        let request = match &target.keys {
            Some(keys) => {
                let body = encrypt(keys, &json, &*self.random).map_err(|why| why.to_string())?;
                request.header(CONTENT_ENCODING, "aes128gcm").body(body)
            }
            None => request.body(json),
        };
        Ok(match request.send().await {
            Ok(response) => judge(response, &host, self.clock.now()).await,
            Err(error) => {
                let outcome = if error.is_connect() { Outcome::Unsent } else { Outcome::Failed };
                outcome(format!("{host}: {}", remote::with_causes(error.without_url())))
            }
        })
    }
}

async fn judge(mut response: Response, host: &str, now: Timestamp) -> Outcome {
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, now));
    let outcome = match response.status().as_u16() {
        200..=299 => Outcome::Accepted,
        404 | 410 => Outcome::Gone,
        429 => Outcome::Throttled(asked),
        503 if asked.is_some() => Outcome::Throttled(asked),
        status => Outcome::Failed(format!("{host}: status {status}")),
    };
    // Only so that the connection can be used again. A body may quote the URL, and is never shown.
    let mut read = 0;
    while read < MAX_RESPONSE_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        read += chunk.len();
    }
    outcome
}

/// RFC 9110 §10.2.3.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let date = || jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(now).try_into().ok();
    value.trim().parse().ok().map(Duration::from_secs).or_else(date)
}
