use std::sync::Arc;

use objects::WriteOp;

use crate::blob::intent::destroy;
use crate::blob::{BlobRef, Intent, shared, withdraw};
use crate::incoming::Content;
use crate::journal::Journal;
use crate::{Error, Incoming, layout};

/// A complete blob that no commit names yet.
#[derive(Clone)]
pub(crate) struct Written {
    pub intent: Intent,
    pub blob: BlobRef,
}

/// Writes the blob of an announced intent, and gives both up if it fails.
pub(crate) async fn write(journal: &Arc<Journal>, intent: Intent, content: &Content) -> Result<Written, Error> {
    let context = &journal.context;
    let mut blob = BlobRef::unwritten(context, intent.guid, content);
    for index in 0..intent.chunks as usize {
        let sealed = blob.seal_next(context, content).await;
        let (stored, _memory) = sealed.inspect_err(|_| destroy(journal, intent.clone(), None))?;

        // Exclusive, so that it cannot replace the tombstone of a blob that was given up.
        let op = WriteOp::preparation().create_exclusive().write_full(stored);
        if let Err(error) = context.objects.write(&journal.data_object(layout::chunk(blob.guid, index)), op).await {
            match index {
                _ if error.may_have_landed() => destroy(journal, intent, Some(index)),
                // On a full cluster, removing a key works and condemning it may not.
                0 if error == objects::Error::Full => withdraw(journal, vec![intent]),
                _ => destroy(journal, intent, None),
            }
            return Err(error.into());
        }
    }
    Ok(Written { intent, blob })
}

/// The same for a message, whose body is shared if the intent says so.
pub(crate) async fn write_message(
    journal: &Arc<Journal>,
    intent: Intent,
    message: &Incoming,
) -> Result<Written, Error> {
    let Some(name) = intent.body else { return write(journal, intent, &message.content).await };
    let (header, body) = message.parts();
    let Written { intent, blob } = write(journal, intent, &header).await?;
    // Boxed, or its state would be part of every delivery.
    let shared = Box::pin(shared::acquire(journal, (name, intent.guid), &body, &message.sharing)).await;
    let shared = shared.inspect_err(|_| destroy(journal, intent.clone(), None))?;
    Ok(Written { intent, blob: BlobRef { size: message.size(), shared: Some(shared), ..blob } })
}
