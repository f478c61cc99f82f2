//! The life of a server: start, serve, drain.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use access::Sessions;
use anyhow::Context;
use prometheus_client::metrics::info::Info;
use store::Store;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::backend::Opened;
use crate::health::{Health, Serving};
use crate::listeners::{Addresses, Listeners};
use crate::reload::Reloads;
use crate::{Site, backend, duties, http, logging};

/// A commit that is under way has its answer by then, even if Ceph is away.
const WAIT_FOR_LAST_COMMITS: Duration = Duration::from_secs(150);

/// Returns after SIGTERM or SIGINT and the drain. `on_ready` is called once the ports are open.
pub async fn serve(site: Site, on_ready: impl FnOnce(Addresses)) -> anyhow::Result<()> {
    logging::start(&site.config.log);
    // Each connection takes a descriptor, and the usual soft limit is 1,024.
    rlimit::increase_nofile_limit(u64::MAX).context("cannot raise the limit on open files")?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangups = signal(SignalKind::hangup())?;
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });

    let health = Arc::new(Health::default());
    let http = match site.config.server.http_addr {
        Some(address) => Some(start_http(address, &health).await?),
        None => None,
    };
    let Opened { store, mut metrics, link } = tokio::select! {
        opened = backend::open_store(&site.config, &site.store) => opened.context("cannot open the store")?,
        () = &mut stop => return Ok(()),
    };
    let sessions = Sessions::default();
    let start = async {
        duties::register(&site.config, &store).await?;
        let duties = duties::start(&site, &store, &sessions, &mut metrics, &health.draining).await?;
        anyhow::Ok((duties, Listeners::start(&site, &store, &sessions, &mut metrics, &health.draining).await?))
    };
    let started = tokio::select! {
        started = start => started.map(Some),
        () = &mut stop => Ok(None),
    };
    let (mut duties, mut listeners) = match started {
        Ok(Some(started)) => started,
        not_started => {
            unregister(&store).await;
            return not_started.map(drop);
        }
    };
    let reloads = Reloads::new(&site, link, &mut metrics);
    let (role, version) = (site.config.server.role.name(), env!("CARGO_PKG_VERSION"));
    metrics.register("imapceph_build", "This process", Info::new([("version", version), ("role", role)]));
    metrics.register("imapceph_store_unreachable", "1 while the store does not answer", health.cut_off.clone());
    health.serving.get_or_init(|| Serving { store_id: store.id(), metrics });
    tracing::info!(event = "ready", store_id = %store.id(), role, version, "ready");
    on_ready(Addresses { http, ..listeners.addresses });

    let outcome = tokio::select! {
        () = stop => Ok(()),
        never = reloads.run(hangups) => match never {},
        () = duties::stay_registered(&site.config, &store) => Ok(()),
        () = store.watch_room() => Ok(()),
        contradiction = health.watch(&store, &reloads.reconnect) => Err(contradiction.into()),
    };

    let seconds = site.config.server.drain_seconds;
    tracing::info!(event = "draining", seconds, "draining");
    health.draining.cancel();
    let drained = async {
        while listeners.tasks.join_next().await.is_some() {}
        while duties.join_next().await.is_some() {}
        store.settle().await;
    };
    let drained = tokio::time::timeout(Duration::from_secs(seconds.into()), drained).await;
    if let Some(lmtp) = &listeners.lmtp {
        drop(tokio::time::timeout(WAIT_FOR_LAST_COMMITS, lmtp.stop_storing()).await);
    }
    drop((listeners, duties));
    unregister(&store).await;
    match drained {
        Ok(()) => tracing::info!(event = "stopped", "stopped"),
        Err(_) => tracing::warn!(event = "stopped", "stopped at the deadline, with work still in hand"),
    }
    outcome
}

/// If Ceph does not answer, the registration goes stale by itself.
async fn unregister(store: &Store) {
    drop(tokio::time::timeout(Duration::from_secs(3), store.unregister()).await);
}

async fn start_http(address: SocketAddr, health: &Arc<Health>) -> anyhow::Result<SocketAddr> {
    let key = "server.http_addr";
    let listener = TcpListener::bind(address).await.with_context(|| format!("{key}: cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    tracing::info!(event = "listening", key, %address, "listening");
    tokio::spawn(probes::serve(listener, http::routes(Arc::clone(health))));
    Ok(address)
}
