use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::failure::Failure;

const MAX_BODY_BYTES: usize = 1 << 20;
/// Mail or passwords pass through these. They are logged whatever their method, and without their bodies.
const SENSITIVE_PATHS: [&str; 6] = [
    "/v1/account/export",
    "/v1/account/object",
    "/v1/account/search",
    "/v1/account/transfer",
    "/v1/account/trash",
    "/v1/imports",
];

/// The socket's peer, or the subject of the client's certificate.
#[derive(Clone)]
pub(crate) struct Caller(pub Arc<str>);

/// The first line is there even if the process dies during the change, and the second even if the
/// caller hangs up.
pub(crate) async fn log_changes(
    Extension(Caller(caller)): Extension<Caller>,
    request: Request,
    next: Next,
) -> Response {
    let is_sensitive = SENSITIVE_PATHS.contains(&request.uri().path());
    if request.method().is_safe() && !is_sensitive {
        return next.run(request).await;
    }
    let (head, body) = request.into_parts();
    let (body, text) = match is_sensitive {
        true => (body, String::new()),
        false => match to_bytes(body, MAX_BODY_BYTES).await {
            Ok(bytes) => (Body::from(bytes.clone()), String::from_utf8_lossy(&bytes).into_owned()),
            Err(_) => {
                let why = format!("a request can have at most {MAX_BODY_BYTES} bytes");
                return Failure(StatusCode::PAYLOAD_TOO_LARGE, why).into_response();
            }
        },
    };
    let action = format!("{} {}", head.method, head.uri);
    tracing::info!(target: "audit", event = "admin_request", caller = &*caller, action, body = text, "admin request");
    let change = tokio::spawn(async move {
        let response = next.run(Request::from_parts(head, body)).await;
        tracing::info!(target: "audit", event = "admin_audit", caller = &*caller, action, status = response.status().as_u16(), "admin request answered");
        response
    });
    change.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
