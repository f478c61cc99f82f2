//! The endpoints on `server.http_addr`. None of them touches the store.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::health::Health;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const MAX_CONNECTIONS: usize = 256;
/// For its one request and the response.
const CONNECTION_LIFE: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 16 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// At the limit the oldest connection goes, and not the newest: idle ones must not fail a liveness probe.
pub(crate) async fn serve(listener: TcpListener, health: Arc<Health>) {
    let (service, mut open) = (TowerToHyperService::new(routes(health)), VecDeque::<JoinHandle<_>>::new());
    let mut http = http1::Builder::new();
    http.keep_alive(false).max_buf_size(MAX_HEAD_BYTES);
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        open.retain(|task| !task.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(JoinHandle::abort);
        }
        let exchange = http.serve_connection(TokioIo::new(stream), service.clone());
        open.push_back(tokio::spawn(tokio::time::timeout(CONNECTION_LIFE, exchange)));
    }
}

fn routes(health: Arc<Health>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .with_state(health)
}

async fn ready(State(health): State<Arc<Health>>) -> impl IntoResponse {
    health.ready().map(|()| "ok\n").map_err(|why| (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")))
}

async fn status(State(health): State<Arc<Health>>) -> Result<impl IntoResponse, StatusCode> {
    let store_id = health.serving.get().ok_or(StatusCode::SERVICE_UNAVAILABLE)?.store_id.to_string();
    Ok(Json(serde_json::json!({ "store_id": store_id, "version": env!("CARGO_PKG_VERSION") })))
}

async fn metrics(State(health): State<Arc<Health>>) -> Result<impl IntoResponse, StatusCode> {
    let (mut text, none_yet) = (String::new(), Registry::default());
    let registry = health.serving.get().map_or(&none_yet, |serving| &serving.metrics);
    prometheus_client::encoding::text::encode(&mut text, registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPENMETRICS)], text))
}
