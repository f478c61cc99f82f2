//! The Kubernetes operator. It knows the resources and the servers' admin API, and never the store.
//!
//! ```text
//! watch ──▶ observe ──▶ decide (pure) ──▶ take the steps ──▶ write the status, if it changed
//! ```
//!
//! Invariants:
//!
//! - All progress is in Kubernetes objects or in the store, so the operator can die at any moment.
//! - When nothing has changed, nothing is written.
//! - It changes only objects that carry its labels, or an annotation that gives them to a cluster.
//! - No pod that serves is replaced before its successor has passed the check and the smoke test.
//! - Nothing that deleting a resource sets off removes mail, and there is no finalizer.

mod admin;
mod cluster;
mod conditions;
mod controller;
mod error;
mod job;
mod kubernetes;
mod leader;
mod mark;
mod metrics;
mod migration;
mod object;
mod time;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Context as _;
use axum::Router;
use axum::routing::get;
use clap::{Parser, ValueEnum};
use crds::{ClusterMark, Job, Migration};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::controller::Context;

/// Runs the ShardPostClusters, ClusterMarks, Jobs and Migrations of a Kubernetes cluster.
#[derive(Parser)]
#[command(name = "shardpost-operator", version)]
struct Options {
    /// Look after this namespace only
    #[arg(long)]
    namespace: Option<String>,
    /// The Lease, in the operator's own namespace, whose holder does the work
    #[arg(long, default_value = "shardpost-operator")]
    lease: String,
    /// Where to serve /metrics and /healthz
    #[arg(long, default_value = "127.0.0.1:8080")]
    http_addr: SocketAddr,
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
    /// A level, or a filter such as `info,kube=debug`
    #[arg(long, default_value = "info")]
    log_level: String,
    /// How the Lease names this process. The default is random
    #[arg(long, env = "POD_NAME")]
    identity: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let filter = EnvFilter::try_new(&options.log_level).context("--log-level is not valid")?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(std::io::stdout().is_terminal());
    match options.log_format {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().init(),
    }

    let client = kube::Client::try_default().await.context("cannot find a Kubernetes cluster")?;
    let mut registry = Registry::default();
    let context = Arc::new(Context::new(client.clone(), options.namespace, metrics::Metrics::new(&mut registry))?);
    context.check_access().await.context("cannot list the resources; are the CRDs and RBAC installed?")?;
    let listener = TcpListener::bind(options.http_addr).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.http_addr))?;
    let registry = Arc::new(registry);
    let routes = Router::new().route("/metrics", get(async move || probes::metrics(&registry)));

    let work = async {
        context.metrics.leads();
        tokio::join!(
            controller::run(&context, cluster::watch_children),
            controller::run::<ClusterMark>(&context, |controller, _| controller),
            controller::run::<Job>(&context, |controller, _| controller),
            controller::run::<Migration>(&context, |controller, _| controller),
        );
    };
    tokio::select! {
        ended = leader::while_leading(client, &options.lease, options.identity, work) => ended,
        never = probes::serve(listener, routes) => match never {},
    }
}
