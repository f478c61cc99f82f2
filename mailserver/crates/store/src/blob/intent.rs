//! The note in the registry that a blob is being written, and how a blob is given up.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use objects::{Comparison, WriteOp, WriteStep};

use crate::blob::shared::{self, BodyName};
use crate::blob::{BlobRef, Written};
use crate::context::Context;
use crate::ids::Guid;
use crate::journal::Journal;
use crate::{Error, Incoming, format, layout, tombstones};

const REMOVALS_AT_ONCE: usize = 16;

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub(crate) struct Intent {
    #[prost(message, required, tag = "1")]
    pub guid: Guid,
    #[prost(uint32, tag = "2")]
    pub chunks: u32,
    /// By the writer's clock.
    #[prost(sint64, tag = "3")]
    pub started: i64,
    /// No commit can name the blob any more.
    #[prost(bool, tag = "4")]
    pub condemned: bool,
    /// The blob may hold the shared body of this name.
    #[prost(message, optional, tag = "5")]
    pub body: Option<BodyName>,
}

impl Intent {
    pub fn new(context: &Context, size: u64) -> Self {
        let chunks = size.div_ceil(context.settings.chunk_size.get().into()) as u32;
        Self { guid: Guid::random(&*context.random), chunks, started: context.now(), condemned: false, body: None }
    }

    pub fn for_message(context: &Context, message: &Incoming, body: Option<BodyName>) -> Self {
        Self { body, ..Self::new(context, if body.is_some() { message.parts().0.size() } else { message.size() }) }
    }

    async fn leave_body(&self, journal: &Journal) -> Result<(), Error> {
        match self.body {
            Some(name) => shared::give_up(journal, name, self.guid).await,
            None => Ok(()),
        }
    }

    pub fn key(&self) -> String {
        layout::intent(self.guid)
    }

    /// Adds one step, which holds while the intent is there and not condemned.
    pub fn guard(&self, op: WriteOp) -> WriteOp {
        op.compare_key(self.key(), Comparison::Equal, format::encode(self))
    }
}

/// Fails with `NotFound` if the account has no registry.
pub(crate) async fn announce(journal: &Journal, intents: &[Intent]) -> Result<(), objects::Error> {
    let keys = intents.iter().map(|intent| (intent.key(), format::encode(intent))).collect();
    let op = WriteOp::preparation().then(WriteStep::AssertExists).set_keys(keys);
    journal.context.objects.write(&journal.registry(), op).await.map(drop)
}

/// In the background, removes intents for which no chunk was or will be written.
pub(crate) fn withdraw(journal: &Arc<Journal>, intents: Vec<Intent>) {
    if !intents.is_empty() {
        in_background(
            journal,
            |journal| async move { remove(&journal, intents.iter().map(Intent::key).collect()).await },
        );
    }
}

/// In the background, removes a blob unless a commit has named it. So this is safe after a commit
/// whose outcome is unknown, too.
pub(crate) fn give_up(journal: &Arc<Journal>, written: Written) {
    destroy(journal, written.intent, None);
}

/// The write of the chunk `in_flight` may still land, so a tombstone is left in its way.
pub(super) fn destroy(journal: &Arc<Journal>, intent: Intent, in_flight: Option<usize>) {
    in_background(journal, move |journal| async move {
        if condemn(&journal, &intent).await? {
            if let Some(index) = in_flight {
                tombstones::bury_chunk(&journal, layout::chunk(intent.guid, index)).await?;
            }
            remove_chunks(&journal, intent.guid, in_flight.unwrap_or(intent.chunks as usize)).await?;
            intent.leave_body(&journal).await?;
            remove(&journal, vec![intent.key()]).await?;
        }
        Ok(())
    });
}

/// Gives up the blob of another process, which may yet write any of its chunks. False if that
/// process has committed or given up meanwhile.
pub(crate) async fn settle(journal: &Journal, intent: &Intent) -> Result<bool, Error> {
    if !intent.condemned && !condemn(journal, intent).await? {
        return Ok(false);
    }
    for index in 0..intent.chunks as usize {
        tombstones::bury_chunk(journal, layout::chunk(intent.guid, index)).await?;
    }
    intent.leave_body(journal).await?;
    remove(journal, vec![intent.key()]).await.map(|()| true)
}

/// Deletes blobs that nothing but their intents `r:` names, and then those.
pub(crate) async fn release(journal: &Journal, blobs: &[BlobRef]) -> Result<(), Error> {
    if blobs.is_empty() {
        return Ok(());
    }
    let removals: Vec<_> = blobs.iter().map(|blob| delete(journal, blob)).collect();
    stream::iter(removals).buffered(REMOVALS_AT_ONCE).try_collect::<()>().await?;
    remove(journal, blobs.iter().map(|blob| layout::release(blob.guid).name).collect()).await
}

async fn delete(journal: &Journal, blob: &BlobRef) -> Result<(), Error> {
    if let Some(body) = &blob.shared {
        shared::leave(journal, body.name, blob.guid).await?;
    }
    remove_chunks(journal, blob.guid, blob.chunk_count()).await
}

async fn condemn(journal: &Journal, intent: &Intent) -> Result<bool, Error> {
    let op =
        intent.guard(WriteOp::default()).set_key(intent.key(), format::encode(&Intent { condemned: true, ..*intent }));
    match journal.context.objects.write(&journal.registry(), op).await {
        Ok(_) => Ok(true),
        Err(objects::Error::GuardFailed { .. }) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

async fn remove_chunks(journal: &Journal, blob: Guid, count: usize) -> Result<(), Error> {
    for index in 0..count {
        journal.context.objects.remove(&journal.data_object(layout::chunk(blob, index)), None).await?;
    }
    Ok(())
}

async fn remove(journal: &Journal, keys: Vec<String>) -> Result<(), Error> {
    let op = WriteOp::default().then(WriteStep::AssertExists).remove_keys(keys);
    Ok(journal.context.objects.write(&journal.registry(), op).await.map(drop)?)
}

fn in_background<F>(journal: &Arc<Journal>, clean_up: impl FnOnce(Arc<Journal>) -> F)
where
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    let (account, clean_up) = (journal.account.clone(), clean_up(Arc::clone(journal)));
    journal.context.tasks.spawn(async move {
        if let Err(error) = clean_up.await {
            tracing::warn!(%account, %error, "an abandoned blob keeps its intent");
        }
    });
}
