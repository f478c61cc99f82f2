//! What a process does beside serving mail: it registers, answers the admin API and runs the workers.

use std::sync::Arc;

use access::{Listener, Sessions};
use admin::{Api, RollCall, Socket};
use anyhow::Context;
use jobs::{Board, Runner};
use objects::SystemRandom;
use prometheus_client::registry::Registry;
use store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Site;
use crate::config::{Config, Role};

/// The tasks end when they have been told to drain and their work in hand is done.
pub(crate) async fn start(
    site: &Site,
    store: &Store,
    sessions: &Sessions,
    metrics: &mut Registry,
    drain: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let (config, random) = (&site.config, Arc::new(SystemRandom));
    let board = Board::open(store.clone(), random.clone()).await?;
    let roll_call = RollCall::open(store.clone(), random, sessions.clone(), config.server.hostname.clone()).await?;
    let api = Api::new(store.clone(), board.clone(), roll_call.clone());
    let mut tasks = JoinSet::new();

    let listening = drain.clone().run_until_cancelled_owned(roll_call.listen(store.broadcasts().await?));
    tasks.spawn(async { listening.await.unwrap_or_default() });
    if let Some(path) = &config.admin.socket {
        tasks.spawn(Socket::bind(path).context("admin.socket")?.serve(api.clone(), drain.clone()));
    }
    if let Some((address, tls)) = config.admin.addr.zip(site.admin_tls.clone()) {
        let key = "admin.addr";
        let listener = Listener::bind(address).await.with_context(|| format!("{key}: cannot listen on {address}"))?;
        tracing::info!(event = "listening", key, address = %listener.local_addr(), "listening");
        tasks.spawn(admin::serve_tls(listener, tls, api, drain.clone()));
    }
    if config.workers.run || config.server.role == Role::Runner {
        tasks.spawn(Runner::new(board, config.job_settings(), metrics).run(drain.clone()));
    }
    Ok(tasks)
}

/// A mark may have been enabled between opening the store and counting as one of its processes, so
/// that is checked again.
pub(crate) async fn register(config: &Config, store: &Store) -> anyhow::Result<()> {
    renew(config, store).await;
    Ok(store.check_placement().await?)
}

/// Never returns.
pub(crate) async fn stay_registered(config: &Config, store: &Store) {
    loop {
        tokio::time::sleep(store.renewal_interval()).await;
        renew(config, store).await;
    }
}

/// A failure does not stop the process: on a full cluster, mail must stay readable.
async fn renew(config: &Config, store: &Store) {
    if let Err(error) =
        store.register(&config.server.hostname, config.server.role.name(), env!("CARGO_PKG_VERSION")).await
    {
        tracing::warn!(event = "registration_failed", %error, "cannot register this process");
    }
}
