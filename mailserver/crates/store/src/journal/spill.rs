//! A change that is all or nothing but too large for the registry is written as a blob, and the
//! commit holds a pointer to it.

use std::sync::Arc;

use crate::blob::{self, Intent, Written};
use crate::error::{Attempt, Interrupted};
use crate::incoming::Content;
use crate::journal::{Journal, Record};
use crate::{Error, format};

impl Journal {
    /// Adds each blob to `spills` as soon as it is written, for the caller to commit or give up.
    pub(super) async fn spill_large(
        self: &Arc<Self>,
        records: &mut [Arc<Record>],
        spills: &mut Vec<Written>,
    ) -> Result<(), Error> {
        for record in records.iter_mut().filter(|record| record.size > self.bounds().inline_record_bytes) {
            let content = Content::from(format::encode(&**record));
            let intent = Intent::new(&self.context, content.size());
            blob::announce(self, std::slice::from_ref(&intent)).await?;
            let written = blob::write(self, intent, &content).await?;
            Arc::make_mut(record).spill = Some(written.blob.clone());
            spills.push(written);
        }
        Ok(())
    }

    /// The whole record behind a pointer.
    pub(super) async fn unspill(&self, record: Record) -> Attempt<Record> {
        let Some(spill) = record.spill else { return Ok(record) };
        let mut bytes = Vec::new();
        for index in 0..spill.chunk_count() {
            // A checkpoint removes the blob together with the pointer.
            bytes.extend_from_slice(&spill.read_chunk(self, index).await?.ok_or(Interrupted::Stale)?);
        }
        Ok(Record { spill: Some(spill), ..format::decode(&bytes.into())? })
    }
}
