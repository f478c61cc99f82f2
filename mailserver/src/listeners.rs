//! The mail ports, each with its protocol.

use std::net::SocketAddr;
use std::sync::Arc;

use access::{Connection, Listener, Sessions};
use anyhow::Context;
use objects::SystemClock;
use prometheus_client::registry::Registry;
use store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Site;

/// Where the server really listens, which matters for port 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    pub http: Option<SocketAddr>,
    pub lmtp: Option<SocketAddr>,
    pub imap: Option<SocketAddr>,
}

pub(crate) struct Listeners {
    pub addresses: Addresses,
    /// Each ends when it has been told to drain and its last connection has closed.
    pub tasks: JoinSet<()>,
    drain: CancellationToken,
}

impl Listeners {
    pub async fn start(
        site: &Site,
        store: &Store,
        sessions: &Sessions,
        metrics: &mut Registry,
        drain: &CancellationToken,
    ) -> anyhow::Result<Self> {
        let mut listeners = Self { addresses: Addresses::default(), tasks: JoinSet::new(), drain: drain.clone() };
        let Some(users) = &site.users else { return Ok(listeners) };
        let (config, max_message_size) = (&site.config, site.config.server.max_message_size.0);

        let settings = delivery::Settings { hostname: config.server.hostname.clone(), max_message_size };
        let lmtp = delivery::Server::new(store.clone(), users.clone(), Arc::new(SystemClock), settings, metrics);
        let serve_lmtp = move |connection: Connection, drain| {
            let (lmtp, peer) = (lmtp.clone(), connection.peer());
            async move { lmtp.serve(connection, peer, drain).await }
        };
        listeners.addresses.lmtp = listeners.open("lmtp.addr", config.lmtp.addr, None, serve_lmtp).await?;

        let settings = imap::Settings {
            tls: site.tls.clone(),
            allow_plaintext: config.auth.allow_plaintext,
            max_message_size,
            sessions: sessions.clone(),
        };
        let imap = imap::Server::new(store.clone(), users.clone(), settings, metrics);
        let serve_imap = move |connection, drain| {
            let imap = imap.clone();
            async move { imap.serve(connection, drain).await }
        };
        listeners.addresses.imap = listeners.open("imap.addr", config.imap.addr, None, serve_imap.clone()).await?;
        listeners.open("imap.tls_addr", config.imap.tls_addr, site.tls.clone(), serve_imap).await?;
        Ok(listeners)
    }

    async fn open<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        key: &'static str,
        address: Option<SocketAddr>,
        implicit_tls: Option<access::Tls>,
        serve: impl Fn(Connection, CancellationToken) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<Option<SocketAddr>> {
        let Some(address) = address else { return Ok(None) };
        let mut listener =
            Listener::bind(address).await.with_context(|| format!("{key}: cannot listen on {address}"))?;
        if let Some(tls) = implicit_tls {
            listener = listener.with_implicit_tls(tls);
        }
        let (address, drain) = (listener.local_addr(), self.drain.clone());
        tracing::info!(event = "listening", key, %address, "listening");
        self.tasks.spawn(listener.serve(drain.clone(), move |connection| serve(connection, drain.clone())));
        Ok(Some(address))
    }
}
