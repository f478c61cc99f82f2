use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::Error;
use crate::blob::BlobRef;
use crate::journal::Journal;

/// The bytes of one stored message, header included. It holds at most one chunk in memory, and
/// returns nothing that has not passed its checksum.
#[derive(Clone)]
pub struct Body {
    journal: Arc<Journal>,
    blob: BlobRef,
    last_chunk: Option<(u64, Bytes)>,
}

impl Body {
    pub(crate) fn new(journal: &Arc<Journal>, blob: BlobRef) -> Self {
        Self { journal: Arc::clone(journal), blob, last_chunk: None }
    }

    pub fn size(&self) -> u64 {
        self.blob.size
    }

    /// The start of the range, up to the end of its chunk: call again for the rest. Empty only if
    /// the range is empty or past the end.
    pub async fn read(&mut self, range: Range<u64>) -> Result<Bytes, Error> {
        let end = range.end.min(self.blob.size);
        if range.start >= end {
            return Ok(Bytes::new());
        }
        let chunk_size = u64::from(self.blob.chunk_size).max(1);
        let index = range.start / chunk_size;
        let chunk = match self.last_chunk.take() {
            Some((last, chunk)) if last == index => chunk,
            _ => {
                let chunk = self.blob.read_chunk(&self.journal, index as usize).await?;
                chunk.ok_or_else(|| self.blob.damaged(&self.journal, index as usize, "is missing"))?
            }
        };
        let within = |offset: u64| chunk.len().min((offset - index * chunk_size) as usize);
        let bytes = chunk.slice(within(range.start)..within(end));
        self.last_chunk = Some((index, chunk));
        Ok(bytes)
    }
}
