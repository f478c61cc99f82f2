use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::body;

/// It reads its body itself.
const TRANSFER_PATH: &str = "/v1/account/transfer";
/// With a password for each account.
const MAX_IMPORT_BYTES: usize = 2 << 20;
/// Mail or passwords pass through these. They are logged whatever their method, and without their bodies.
const SENSITIVE_PATHS: [&str; 6] = [
    "/v1/account/export",
    "/v1/account/object",
    "/v1/account/search",
    TRANSFER_PATH,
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
    let (body, text) = if head.uri.path() == TRANSFER_PATH {
        (body, String::new())
    } else {
        match body::read(body, if is_sensitive { MAX_IMPORT_BYTES } else { body::MAX_BYTES }).await {
            Ok(bytes) if is_sensitive => (Body::from(bytes), String::new()),
            Ok(bytes) => (Body::from(bytes.clone()), String::from_utf8_lossy(&bytes).into_owned()),
            Err(failure) => return failure.into_response(),
        }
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
