//! What all connections share.

use std::sync::Arc;

use access::{Authenticator, Connection, Tls};
use prometheus_client::registry::Registry;
use store::Store;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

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
}

#[derive(Clone)]
pub struct Server(Arc<Shared>);

pub(crate) struct Shared {
    pub store: Store,
    pub users: Arc<dyn Authenticator>,
    pub settings: Settings,
    pub metrics: Metrics,
}

impl Server {
    pub fn new(store: Store, users: Arc<dyn Authenticator>, settings: Settings, registry: &mut Registry) -> Self {
        Self(Arc::new(Shared { store, users, settings, metrics: Metrics::new(registry) }))
    }

    /// Talks to one client until it leaves. On `shutdown` it finishes the running command and says BYE.
    pub async fn serve(&self, connection: Connection, shutdown: CancellationToken) {
        let span = tracing::info_span!("imap", peer = %connection.peer(), account = tracing::field::Empty);
        let _counted = self.0.metrics.count_connection();
        Session::new(&self.0, connection, shutdown).run().instrument(span).await;
    }
}
