//! What all connections share.

use std::sync::{Arc, OnceLock};

use access::{Connection, Networks, SendingRate, Sessions, Spool};
use auth::{Sharing, Users};
use objects::Random;
use prometheus_client::registry::Registry;
use store::{MailboxPath, Store, UploadLimits};
use tokio_util::sync::CancellationToken;

use crate::caller::{InFlight, Sharers};
use crate::http;
use crate::metrics::Metrics;
use crate::subscription::PushOffer;

#[derive(Clone)]
pub struct Settings {
    /// The start of the session's URLs, with no `/` at its end. Without it, they follow `Host`.
    pub public_url: Option<String>,
    /// Those whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed.
    pub forwarding_proxies: Networks,
    /// Origins, or `*`.
    pub cors_origins: Vec<String>,
    /// Allows login without TLS from outside loopback.
    pub allow_plaintext: bool,
    /// For the Message-ID of a message without a sender.
    pub hostname: String,
    pub max_message_size: u64,
    pub max_upload_size: u64,
    /// The bytes of messages and uploads that one request may read.
    pub max_request_reads: u64,
    pub uploads: UploadLimits,
    pub spool: Spool,
    pub sending_rate: SendingRate,
    /// As in IMAP, whose subscriptions to others' mailboxes are below it. Without it, nothing is shared.
    pub shared_prefix: Option<MailboxPath>,
    pub sharing: Sharing,
    /// Where logins are entered.
    pub sessions: Sessions,
    pub random: Arc<dyn Random>,
}

#[derive(Clone)]
pub struct Server(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub store: Store,
    pub users: Users,
    pub settings: Settings,
    pub metrics: Metrics,
    pub sharers: Sharers,
    pub requests: InFlight,
    pub uploads: InFlight,
    pub push: OnceLock<PushOffer>,
}

impl Server {
    /// In place of a response. The gate adds the empty line.
    pub const BUSY: &str =
        "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\nContent-Length: 0\r\n";

    pub fn new(store: Store, users: Users, settings: Settings, registry: &mut Registry) -> Self {
        let (metrics, (sharers, requests, uploads)) = (Metrics::new(registry), Default::default());
        Self(Arc::new(Shared { store, users, settings, metrics, sharers, requests, uploads, push: OnceLock::new() }))
    }

    /// Turns push subscriptions on. Call it before serving.
    pub fn offer_push(&self, offer: PushOffer) {
        self.0.push.get_or_init(|| offer);
    }

    /// Talks to one client until it leaves. On `shutdown` it finishes the running request.
    pub async fn serve(&self, connection: Connection, shutdown: CancellationToken) {
        let _counted = self.0.metrics.count_connection();
        Box::pin(http::serve(&self.0, connection, &shutdown)).await;
    }
}

impl Shared {
    /// 32 hex digits.
    pub fn token(&self) -> String {
        format!("{:016x}{:016x}", self.settings.random.next_u64(), self.settings.random.next_u64())
    }
}
