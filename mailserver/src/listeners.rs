//! The mail ports, each with its protocol.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use access::{Callers, Connection, Edge, Listener, PacedDrain, Port, Sessions, Spool};
use anyhow::Context;
use futures::future::BoxFuture;
use objects::SystemClock;
use prometheus_client::registry::Registry;
use store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, ManageSieve, Role};
use crate::{Site, pushing};

/// For all but the mail ports' connections: Ceph's, the admin API's, those that are being refused.
const OTHER_DESCRIPTORS: u64 = 4096;
/// Postfix closes an idle one after 300.
const POLICY_IDLE_SECONDS: u64 = 600;

/// Where the server really listens, which matters for port 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    pub http: Option<SocketAddr>,
    pub lmtp: Option<SocketAddr>,
    pub imap: Option<SocketAddr>,
    pub jmap: Option<SocketAddr>,
}

pub(crate) struct Listeners {
    pub addresses: Addresses,
    /// Each ends when it has been told to drain and its last connection has closed.
    pub tasks: JoinSet<()>,
    pub lmtp: Option<delivery::Server>,
    edge: Edge,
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
        let (config, max_message_size) = (&site.config, site.config.server.max_message_size.0);
        let edge = Edge::new(limits(config)?, config.edge.trusted_proxies()?, metrics);
        let (addresses, tasks) = Default::default();
        let mut listeners = Self { addresses, tasks, lmtp: None, edge, drain: drain.clone() };
        let Some(users) = site.logins.as_ref().map(|logins| &logins.users) else { return Ok(listeners) };
        let (spool, rate) = (Spool::new(config.server.max_spool_size.0), config.outgoing.rate());
        let jmap =
            jmap::Server::new(store.clone(), users.clone(), config.jmap_settings(sessions, &spool, &rate)?, metrics);
        if let Some(worker) = pushing::prepare(site, store, &jmap, metrics).await? {
            listeners.tasks.spawn(worker.run(drain.clone()));
        }
        if config.server.role == Role::Push {
            return Ok(listeners);
        }
        let port = |protocol, busy, proxy_protocol, idle_seconds| {
            let timeouts = config.edge.timeouts(idle_seconds);
            Port { protocol, callers: Callers::Clients, proxy_protocol, implicit_tls: None, timeouts, busy }
        };
        let secure = |plain: &Port| Port { implicit_tls: site.tls.clone(), ..plain.clone() };

        let settings = config.delivery_settings(site.global_scripts.clone())?;
        let settings = delivery::Settings { spool: spool.clone(), sending_rate: rate, ..settings };
        let lmtp = delivery::Server::new(store.clone(), users.clone(), Arc::new(SystemClock), settings, metrics);
        listeners.lmtp = Some(lmtp.clone());
        let (server, stop) = (lmtp.clone(), drain.clone());
        let serve = move |connection| {
            let (lmtp, stop) = (server.clone(), stop.clone());
            async move { lmtp.serve(connection, stop).await }
        };
        let plain = port("lmtp", delivery::Server::BUSY, config.lmtp.proxy_protocol, config.lmtp.idle_timeout_seconds);
        let plain = Port { callers: Callers::Mta, ..plain };
        listeners.addresses.lmtp = listeners.open("lmtp.addr", config.lmtp.addr, plain, serve).await?;

        let stop = drain.clone();
        let serve = move |connection| {
            let (lmtp, stop) = (lmtp.clone(), stop.clone());
            async move { lmtp.serve_policy(connection, stop).await }
        };
        let plain = port("policy", delivery::Server::POLICY_BUSY, false, POLICY_IDLE_SECONDS);
        listeners
            .open("lmtp.policy_addr", config.lmtp.policy_addr, Port { callers: Callers::Mta, ..plain }, serve)
            .await?;

        // The last quarter is for the commands that are running then.
        let paced = PacedDrain::new(drain.clone(), Duration::from_secs(config.server.drain_seconds.into()) * 3 / 4);
        let (tls, allow_plaintext) = (&site.tls, config.auth.allow_plaintext);

        let settings = imap::Settings {
            tls: tls.clone(),
            allow_plaintext,
            max_message_size,
            sessions: sessions.clone(),
            spool,
            options: config.imap.options()?,
        };
        let imap = imap::Server::new(store.clone(), users.clone(), settings, metrics);
        let serve = in_turn(&paced, move |connection, stop| {
            let imap = imap.clone();
            async move { imap.serve(connection, stop).await }
        });
        let plain = port("imap", imap::Server::BUSY, config.imap.proxy_protocol, config.imap.idle_timeout_seconds);
        listeners.open("imap.tls_addr", config.imap.tls_addr, secure(&plain), serve.clone()).await?;
        listeners.addresses.imap = listeners.open("imap.addr", config.imap.addr, plain, serve).await?;

        let settings = pop3::Settings { tls: tls.clone(), allow_plaintext, sessions: sessions.clone() };
        let pop3 = pop3::Server::new(store.clone(), users.clone(), settings, metrics);
        let serve = in_turn(&paced, move |connection, stop| {
            let pop3 = pop3.clone();
            async move { pop3.serve(connection, stop).await }
        });
        let plain = port("pop3", pop3::Server::BUSY, config.pop3.proxy_protocol, config.pop3.idle_timeout_seconds);
        listeners.open("pop3.tls_addr", config.pop3.tls_addr, secure(&plain), serve.clone()).await?;
        listeners.open("pop3.addr", config.pop3.addr, plain, serve).await?;

        let max_redirects = store.submissions().limits().map(|_| config.sieve.max_redirects as usize);
        let settings =
            managesieve::Settings { tls: tls.clone(), allow_plaintext, sessions: sessions.clone(), max_redirects };
        let scripts = managesieve::Server::new(store.clone(), users.clone(), settings, metrics);
        let serve = in_turn(&paced, move |connection, stop| {
            let scripts = scripts.clone();
            async move { scripts.serve(connection, stop).await }
        });
        let ManageSieve { addr, proxy_protocol, idle_timeout_seconds } = config.managesieve;
        let plain = port("managesieve", managesieve::Server::BUSY, proxy_protocol, idle_timeout_seconds);
        listeners.open("managesieve.addr", addr, plain, serve).await?;

        let serve = in_turn(&paced, move |connection, stop| {
            let jmap = jmap.clone();
            async move { jmap.serve(connection, stop).await }
        });
        let plain = port("jmap", jmap::Server::BUSY, config.jmap.proxy_protocol, config.jmap.idle_timeout_seconds);
        listeners.open("jmap.tls_addr", config.jmap.tls_addr, secure(&plain), serve.clone()).await?;
        listeners.addresses.jmap = listeners.open("jmap.addr", config.jmap.addr, plain, serve).await?;
        Ok(listeners)
    }

    async fn open<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        key: &'static str,
        address: Option<SocketAddr>,
        port: Port,
        serve: impl Fn(Connection) -> F + Send + Sync + 'static,
    ) -> anyhow::Result<Option<SocketAddr>> {
        let Some(address) = address else { return Ok(None) };
        let listener = Listener::bind(address).await.with_context(|| format!("{key}: cannot listen on {address}"))?;
        let address = listener.local_addr();
        tracing::info!(event = "listening", key, %address, "listening");
        self.tasks.spawn(self.edge.gate(port).serve(listener, self.drain.clone(), serve));
        Ok(Some(address))
    }
}

/// Tells each connection to stop when the drain reaches it.
fn in_turn<F: Future<Output = ()> + Send + 'static>(
    paced: &PacedDrain,
    serve: impl Fn(Connection, CancellationToken) -> F + Clone + Send + Sync + 'static,
) -> impl Fn(Connection) -> BoxFuture<'static, ()> + Clone + Send + Sync + 'static {
    let paced = paced.clone();
    move |connection| {
        let (serve, place, stop) = (serve.clone(), paced.join(), CancellationToken::new());
        Box::pin(async move {
            tokio::select! {
                () = serve(connection, stop.clone()) => {}
                never = place.stop_in_turn(&stop) => match never {},
            }
        })
    }
}

/// Clients must not use up the file descriptors that deliveries need, each with its spool file.
fn limits(config: &Config) -> anyhow::Result<access::Limits> {
    let limits = config.limits()?;
    let (descriptors, _) = rlimit::Resource::NOFILE.get().context("cannot read the limit on open files")?;
    let reserved = (2 * config.lmtp.max_connections + OTHER_DESCRIPTORS).min(descriptors / 4);
    let clients = limits.clients.min((descriptors - reserved).try_into().unwrap_or(usize::MAX));
    if clients < limits.clients {
        let why = "the limit on open files is too low for edge.max_connections";
        tracing::warn!(event = "connection_limit_lowered", descriptors, clients, "{why}");
    }
    Ok(access::Limits { clients, ..limits })
}
