//! The port for health checks and metrics, of a server and of the operator.
//!
//! It has no login, so its connections are bounded in number, size and time.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const MAX_CONNECTIONS: usize = 256;
/// For its one request and the response.
const CONNECTION_LIFE: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 16 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Serves `/healthz` beside the routes.
///
/// At the limit the oldest connection goes, and not the newest: idle ones must not fail a liveness probe.
pub async fn serve(listener: TcpListener, routes: Router) -> Infallible {
    let routes = routes.route("/healthz", get("ok\n"));
    let (service, mut open) = (TowerToHyperService::new(routes), VecDeque::<JoinHandle<_>>::new());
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

/// The answer to `/metrics`.
pub fn metrics(registry: &Registry) -> Response {
    let mut text = String::new();
    match encode(&mut text, registry) {
        Ok(()) => ([(CONTENT_TYPE, OPENMETRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
