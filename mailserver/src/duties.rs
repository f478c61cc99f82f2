//! What a process does beside serving mail: it registers, answers the admin API and runs the workers.

use std::sync::Arc;

use access::{Listener, Sessions};
use admin::{Api, RollCall, SmokeTester, Socket};
use anyhow::Context;
use jobs::{Board, Runner};
use objects::{SystemClock, SystemRandom};
use outgoing::{Learner, Sender};
use prometheus_client::registry::Registry;
use store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Role};
use crate::{Site, backups};

/// The tasks end when they have been told to drain and their work in hand is done.
pub(crate) async fn start(
    site: &Site,
    store: &Store,
    sessions: &Sessions,
    metrics: &mut Registry,
    drain: &CancellationToken,
) -> anyhow::Result<JoinSet<()>> {
    let (config, random) = (&site.config, Arc::new(SystemRandom));
    let repository = site.backup.clone().map(|settings| backup::Backups::new(store.clone(), settings));
    backups::measure(store, repository.is_some(), metrics);
    let board = Board::open(store.clone(), random.clone()).await?.with_backups(repository);
    let host = &config.server.hostname;
    let roll_call = RollCall::open(store.clone(), random.clone(), sessions.clone(), host.clone()).await?;
    let users = site.logins.as_ref().map(|logins| logins.users.clone());
    let smoke_tester = SmokeTester::new(store.clone(), users, Arc::new(SystemClock), random, host.clone());
    let api = Api::new(store.clone(), board.clone(), roll_call.clone(), smoke_tester);
    let mut tasks = JoinSet::new();

    if let Some(logins) = &site.logins {
        logins.start(store, metrics).await?;
    }
    // To the very end, as clients stay connected through most of the drain.
    tokio::spawn(roll_call.listen(store.broadcasts().await?));
    if let Some(path) = &config.admin.socket {
        tasks.spawn(Socket::bind(path).context("admin.socket")?.serve(api.clone(), drain.clone()));
    }
    if let Some((address, certificate)) = config.admin.addr.zip(site.admin_tls.as_ref()) {
        let key = "admin.addr";
        let listener = Listener::bind(address).await.with_context(|| format!("{key}: cannot listen on {address}"))?;
        tracing::info!(event = "listening", key, address = %listener.local_addr(), "listening");
        tasks.spawn(admin::serve_tls(listener, certificate.tls.clone(), api, drain.clone()));
    }
    if config.workers.run && config.server.role == Role::Server || config.server.role == Role::Runner {
        tasks.spawn(Runner::new(board, config.job_settings(), metrics).run(drain.clone()));
    }
    let queues = outgoing::Metrics::new(metrics);
    if let Some(relay) = site.relay.clone() {
        tasks.spawn(Sender::new(store.clone(), relay, config.outgoing.schedule(), queues.clone()).run(drain.clone()));
    }
    if let Some(rspamd) = site.rspamd.clone() {
        tasks.spawn(Learner::new(store.clone(), rspamd, config.learning.schedule(), queues).run(drain.clone()));
    }
    Ok(tasks)
}

/// A mark may have been enabled between opening the store and counting as one of its processes, so
/// that is checked again.
pub(crate) async fn register(config: &Config, store: &Store) -> anyhow::Result<()> {
    renew(config, store).await;
    backups::refuse_while_restoring(store, config.server.role).await?;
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
