//! The endpoints on `server.http_addr`. None of them touches the store.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::registry::Registry;

use crate::health::Health;

pub(crate) fn routes(health: Arc<Health>) -> Router {
    Router::new()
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

async fn metrics(State(health): State<Arc<Health>>) -> impl IntoResponse {
    probes::metrics(health.serving.get().map_or(&Registry::default(), |serving| &serving.metrics))
}
