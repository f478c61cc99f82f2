use admin_api::{AccountRef, Idempotency, ImportOutcome, Job, Page, Paging, StartImport};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jobs::{account_to_fill, existing_account};
use tokio_util::io::ReaderStream;
use transfer::{Call, Local, Stored, Target};

use super::Services;
use crate::failure::{Answer, Failure};

const BUFFER_BYTES: usize = 256 << 10;

/// One moment of an account, as an archive. If that fails halfway, the archive ends with the reason.
#[utoipa::path(get, path = "/v1/account/export", params(AccountRef), responses((status = OK, content_type = "application/octet-stream")))]
pub async fn export(
    State(services): State<Services>,
    Query(name): Query<AccountRef>,
) -> Result<impl IntoResponse, Failure> {
    let mut source = Stored::open(existing_account(&services.store, &name.account).await?).await?;
    let (mut output, stream) = tokio::io::duplex(BUFFER_BYTES);
    // It ends when the caller hangs up.
    tokio::spawn(async move {
        if let Err(error) = transfer::write_archive(&mut source, &mut output).await {
            tracing::warn!(event = "export_failed", account = name.account, %error, "an export has failed");
        }
    });
    Ok((
        [(CONTENT_TYPE, "application/octet-stream")],
        Body::from_stream(ReaderStream::with_capacity(stream, BUFFER_BYTES)),
    ))
}

/// One step of a restore, or of an import from files. Only the shardpostctl of the same release can make it.
#[utoipa::path(post, path = "/v1/account/transfer", params(AccountRef), request_body(content_type = "application/octet-stream"), responses((status = OK)))]
pub async fn transfer(
    State(services): State<Services>,
    Query(name): Query<AccountRef>,
    body: Body,
) -> Answer<serde_json::Value> {
    let target = Local::new(services.store, &account_to_fill(&name.account)?);
    let (bytes, _room) = services.transfer_room.read(body).await?;
    let call = Call::decode(bytes)?;
    Ok(Json(target.answer(call).await?))
}

/// Starts a job of the kind `import`.
#[utoipa::path(post, path = "/v1/imports", params(Idempotency), request_body = StartImport, responses((status = OK, body = Job)))]
pub async fn start_import(
    State(services): State<Services>,
    Query(once): Query<Idempotency>,
    Json(request): Json<StartImport>,
) -> Answer<Job> {
    let job = services.board.start_import(request, once.key.as_deref()).await?;
    tracing::info!(target: "audit", event = "import_started", job = job.id, spec = %serde_json::json!(job.spec), "an import was asked for");
    Ok(Json(job))
}

/// How an import job left each of its accounts, at most 50 to a page.
#[utoipa::path(get, path = "/v1/imports/{id}", params(("id" = String, Path), Paging), responses((status = OK, body = Page<ImportOutcome>)))]
pub async fn outcomes(
    State(services): State<Services>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer<Page<ImportOutcome>> {
    Ok(Json(services.board.import_outcomes(&id, paging.after.as_deref().unwrap_or_default(), paging.limit()).await?))
}
