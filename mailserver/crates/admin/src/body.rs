//! Reading a request's body, within bounds on its size, on its pauses and on the memory of all together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use transfer::Call;

use crate::failure::Failure;

pub(crate) const MAX_BYTES: usize = 1 << 20;
const MAX_PAUSE: Duration = Duration::from_secs(60);

fn too_large(most: usize) -> Failure {
    Failure(StatusCode::PAYLOAD_TOO_LARGE, format!("this request can have at most {most} bytes"))
}

fn stated_size(body: &Body, most: usize) -> Result<usize, Failure> {
    usize::try_from(body.size_hint().lower()).ok().filter(|size| *size <= most).ok_or_else(|| too_large(most))
}

pub(crate) async fn read(body: Body, most: usize) -> Result<Bytes, Failure> {
    let (mut bytes, no_memory) = (Vec::new(), |_| Failure(StatusCode::SERVICE_UNAVAILABLE, "memory is short".into()));
    bytes.try_reserve_exact(stated_size(&body, most)?).map_err(no_memory)?;
    let stalled = |_| Failure(StatusCode::REQUEST_TIMEOUT, "the request's body has stopped coming".into());
    let mut pieces = body.into_data_stream();
    while let Some(piece) = timeout(MAX_PAUSE, pieces.next()).await.map_err(stalled)? {
        let piece = piece.map_err(Failure::invalid)?;
        if bytes.len() + piece.len() > most {
            return Err(too_large(most));
        }
        bytes.try_reserve(piece.len()).map_err(no_memory)?;
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

/// The memory for the steps of all transfers, in KiB. It is what the largest message needs.
#[derive(Clone)]
pub(crate) struct TransferRoom(Arc<Semaphore>);

impl Default for TransferRoom {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(Call::MAX_BYTES >> 10)))
    }
}

impl TransferRoom {
    /// Waits for room. A small step does not, as it may be the one that keeps an account's lock.
    pub async fn read(&self, body: Body) -> Result<(Bytes, Option<OwnedSemaphorePermit>), Failure> {
        let stated = stated_size(&body, Call::MAX_BYTES)?;
        let size = if body.size_hint().exact().is_some() { stated } else { Call::MAX_BYTES };
        let room = match size > MAX_BYTES {
            true => Arc::clone(&self.0).acquire_many_owned((size >> 10) as u32).await.ok(),
            false => None,
        };
        Ok((read(body, size).await?, room))
    }
}
