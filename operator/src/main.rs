//! The Kubernetes operator. It knows the resources and a server's HTTP port, and never the store.
//!
//! ```text
//! watch ──▶ observe ──▶ decide (pure) ──▶ apply the steps ──▶ write the status, if it changed
//! ```
//!
//! Invariants:
//!
//! - All progress is in Kubernetes objects, so the operator can die at any moment.
//! - When nothing has changed, nothing is written.
//! - It changes only objects that carry its labels, and reads no Secret.
//! - Nothing that it does, or that deleting a resource sets off, removes mail.

mod cluster;
mod conditions;
mod error;
mod http;
mod metrics;

use std::io::IsTerminal;
use std::net::SocketAddr;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

/// Runs the ShardPostClusters of a Kubernetes cluster.
#[derive(Parser)]
#[command(name = "shardpost-operator", version)]
struct Options {
    /// Look after this namespace only
    #[arg(long)]
    namespace: Option<String>,
    /// Where to serve /metrics and /healthz
    #[arg(long, default_value = "127.0.0.1:8080")]
    http_addr: SocketAddr,
    #[arg(long, default_value = "text")]
    log_format: LogFormat,
    /// A level, or a filter such as `info,kube=debug`
    #[arg(long, default_value = "info")]
    log_level: String,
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
    let controller = cluster::Controller::new(client, options.namespace, metrics::Metrics::new(&mut registry))?;
    controller.check_access().await.context("cannot list ShardPostClusters; are the CRD and RBAC installed?")?;
    let listener = TcpListener::bind(options.http_addr).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", options.http_addr))?;
    tokio::select! {
        () = controller.run() => Ok(()),
        stopped = http::serve(listener, registry) => stopped.context("the HTTP server stopped"),
    }
}
