//! What all connections share.

use std::sync::Arc;

use access::{Connection, Sessions, Spool, Tls};
use auth::{Sharing, Users};
use prometheus_client::registry::Registry;
use store::{AccountName, MailboxPath, Separator, Store};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::session::Session;

#[derive(Clone)]
pub struct Settings {
    /// Offered by STARTTLS.
    pub tls: Option<Tls>,
    /// Allows login without TLS from outside loopback.
    pub allow_plaintext: bool,
    /// For APPEND, in bytes.
    pub max_message_size: u64,
    /// Where logins are entered.
    pub sessions: Sessions,
    pub spool: Spool,
    pub options: Options,
}

/// What a site chooses of the protocol.
#[derive(Clone)]
pub struct Options {
    pub separator: Separator,
    /// Other users' mailboxes are below it. Without it, nothing is shared.
    pub shared_prefix: Option<MailboxPath>,
    pub sharing: Sharing,
    pub unauthenticate: bool,
    /// They may change the annotations that all users see on the server.
    pub metadata_admins: Vec<AccountName>,
}

impl Options {
    pub const SHARED_PREFIX: &str = "Other Users";
}

impl Default for Options {
    fn default() -> Self {
        Self {
            separator: Separator::default(),
            shared_prefix: MailboxPath::new([Self::SHARED_PREFIX]).ok(),
            sharing: Sharing::default(),
            unauthenticate: true,
            metadata_admins: Vec::new(),
        }
    }
}

#[derive(Clone)]
pub struct Server(Arc<Shared>);

pub(crate) struct Shared {
    pub store: Store,
    pub users: Users,
    pub settings: Settings,
    pub metrics: Metrics,
}

impl Server {
    /// In place of the greeting (RFC 9051 §7.1.5).
    pub const BUSY: &str = "* BYE [UNAVAILABLE] Too many connections; try again later";

    pub fn new(store: Store, users: Users, settings: Settings, registry: &mut Registry) -> Self {
        Self(Arc::new(Shared { store, users, settings, metrics: Metrics::new(registry) }))
    }

    /// Talks to one client until it leaves. On `shutdown` it finishes the running command and says BYE.
    pub async fn serve(&self, connection: Connection, shutdown: CancellationToken) {
        let _counted = self.0.metrics.count_connection();
        let presence = self.0.settings.sessions.presence(&shutdown);
        tokio::select! {
            biased;
            () = Session::new(&self.0, connection, &presence).run() => {}
            () = presence.out_of_grace() => {}
        }
    }
}
