//! Uploads and downloads (RFC 8620 §6.1, §6.2).

use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use hyper::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, VARY};
use hyper::{StatusCode, Uri};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Request, Response, header, json, parameter, streamed};
use crate::api::Problem;
use crate::blob::{self, Blob};
use crate::caller::{Caller, Target};
use crate::limits::MAX_CONCURRENT_UPLOADS;
use crate::server::Shared;
use crate::work::Work;

const ANY_TYPE: &str = "application/octet-stream";

async fn target(server: &Shared, caller: &Caller, steps: &[String]) -> Result<Target, Problem> {
    let target = caller.target(server, steps.first().map_or("", String::as_str)).await?;
    target.ok_or(Problem::new(StatusCode::NOT_FOUND, "there is no such account"))
}

pub async fn upload(server: &Shared, caller: &Caller, steps: &[String], request: Request) -> Result<Response, Problem> {
    let target = target(server, caller, steps).await?;
    let _flight = server.uploads.enter(caller, MAX_CONCURRENT_UPLOADS).ok_or(Problem::limit("maxConcurrentUpload"))?;
    let media_type = header(&request, CONTENT_TYPE).unwrap_or(ANY_TYPE).to_owned();
    let (mut body, mut content) = (request.into_body(), server.store.incoming());
    let mut claim = server.settings.spool.claim(Some(caller.account.name()));
    let unavailable = |full| Problem::new(StatusCode::SERVICE_UNAVAILABLE, full);
    loop {
        let size = content.size().saturating_add(body.size_hint().lower());
        if size > server.settings.max_upload_size {
            return Err(Problem::limit("maxSizeUpload"));
        }
        claim.check(size).map_err(unavailable)?;
        let Some(frame) = body.frame().await else { break };
        if let Some(piece) = frame.map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why))?.data_ref() {
            claim.grow_to(content.size() + piece.len() as u64).map_err(unavailable)?;
            content.write(piece).await?;
        }
    }
    let content = content.finish();
    let id = blob::keep(server, caller, &content).await?;
    Ok(json(
        StatusCode::CREATED,
        &json!({ "accountId": target.id, "blobId": id, "type": media_type, "size": content.size() }),
    ))
}

/// Always an attachment, and in a sandbox: its type and its bytes are a stranger's.
pub async fn download(server: &Shared, caller: &Caller, steps: &[String], uri: &Uri) -> Result<Response, Problem> {
    let target = target(server, caller, steps).await?;
    // One blob, whatever its size.
    let work = Work::up_to(u64::MAX);
    let blob = Blob::open(server, caller, &target, steps.get(1).map_or("", String::as_str), &work).await?;
    let mut blob = blob.ok_or(Problem::new(StatusCode::NOT_FOUND, "there is no such blob"))?;
    // The first piece is read now, while a fault can still be the answer.
    let (size, first) = (blob.size(), blob.next().await?);
    let rest = stream::try_unfold(blob, |mut blob| async move { Ok(blob.next().await?.map(|piece| (piece, blob))) });
    let mut response = streamed(stream::iter(first.map(Ok)).chain(rest));

    let name = steps.get(2).map_or("download", String::as_str);
    let plain = name.replace(|letter: char| !matches!(letter, ' '..='~') || "\"\\%/".contains(letter), "_");
    let disposition =
        format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    let media_type =
        parameter(uri, "type").filter(|name| name.contains('/')).and_then(|name| HeaderValue::try_from(name).ok());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, media_type.unwrap_or(HeaderValue::from_static(ANY_TYPE)));
    headers.insert(
        CONTENT_DISPOSITION,
        HeaderValue::try_from(disposition).unwrap_or(HeaderValue::from_static("attachment")),
    );
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("private, immutable, max-age=31536000"));
    // Or the browser would hand it to its next user without asking (RFC 9111 §4.1).
    headers.insert(VARY, HeaderValue::from_static("Authorization"));
    headers.extend(size.map(|size| (CONTENT_LENGTH, size.into())));
    Ok(response)
}
