use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::account::MessageRecord;
use crate::blob::BlobRef;
use crate::journal::{Journal, Reader};
use crate::{Error, MessageNumber, layout};

/// The bytes of one stored message, header included. It holds at most one chunk in memory, and
/// returns nothing that has not passed its checksum.
#[derive(Clone)]
pub struct Body {
    journal: Arc<Journal>,
    message: MessageNumber,
    blob: BlobRef,
    last_chunk: Option<(u64, Bytes)>,
}

impl Body {
    pub(crate) fn new(journal: &Arc<Journal>, message: MessageNumber, blob: BlobRef) -> Self {
        Self { journal: Arc::clone(journal), message, blob, last_chunk: None }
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
            _ => self.chunk(index as usize).await?,
        };
        let within = |offset: u64| chunk.len().min((offset - index * chunk_size) as usize);
        let bytes = chunk.slice(within(range.start)..within(end));
        self.last_chunk = Some((index, chunk));
        Ok(bytes)
    }

    /// Reads all of it, and returns its size.
    pub(crate) async fn verify(&self) -> Result<u64, Error> {
        for index in 0..self.blob.chunk_count() {
            self.chunk(index).await?;
        }
        Ok(self.blob.size)
    }

    /// Fails with `Expunged` if the message has been released since its record was read.
    async fn chunk(&self, index: usize) -> Result<Bytes, Error> {
        if let Some(chunk) = self.blob.read_chunk(&self.journal, index).await? {
            return Ok(chunk);
        }
        let record =
            |mut reader: Reader| async move { reader.get::<MessageRecord>(layout::message(self.message)).await };
        match self.journal.refresh(&[]).await?.consistently(record).await? {
            Some(_) => Err(self.blob.damaged(&self.journal, index, "is missing")),
            None => Err(Error::Expunged),
        }
    }
}
