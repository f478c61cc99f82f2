use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use message::{Description, Needle, Progress, Scan, TextExtractor};

use crate::blob::BlobRef;
use crate::cache::Slot;
use crate::journal::{Journal, Reader};
use crate::layout::{self, Key};
use crate::{Error, MessageNumber};

/// The most that is worked on between two chances for other tasks to run.
const PIECE: u64 = 64 * 1024;
const MAX_CACHED_BYTES: u64 = 256 << 10;

/// The bytes of one stored message, header included. It holds at most one chunk in memory, and
/// returns nothing that has not passed its checksum.
#[derive(Clone)]
pub struct Body {
    journal: Arc<Journal>,
    /// The record that names the blob.
    record: Key,
    blob: BlobRef,
    /// With where it starts.
    last_chunk: Option<(u64, Bytes)>,
    uses_cache: bool,
}

impl Body {
    pub(crate) fn new(journal: &Arc<Journal>, message: MessageNumber, blob: BlobRef) -> Self {
        Self::named_by(journal, layout::message(message), blob)
    }

    pub(crate) fn named_by(journal: &Arc<Journal>, record: Key, blob: BlobRef) -> Self {
        Self { journal: Arc::clone(journal), record, blob, last_chunk: None, uses_cache: false }
    }

    /// From now on a small message may come from this process's memory, and stays there.
    pub fn use_cache(&mut self) {
        self.uses_cache = self.blob.size <= MAX_CACHED_BYTES;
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
        let (start, chunk) = match self.last_chunk.take() {
            Some((start, chunk)) if (start..start + chunk.len() as u64).contains(&range.start) => (start, chunk),
            _ => self.chunk_at(range.start).await?,
        };
        let within = |offset: u64| chunk.len().min((offset - start) as usize);
        let bytes = chunk.slice(within(range.start)..within(end));
        self.last_chunk = Some((start, chunk));
        Ok(bytes)
    }

    /// Takes the next piece off the front of `range`.
    pub async fn next_piece(&mut self, range: &mut Range<u64>) -> Result<Option<Bytes>, Error> {
        if range.is_empty() {
            return Ok(None);
        }
        tokio::task::coop::consume_budget().await;
        let piece = self.read(range.start..range.end.min(range.start + PIECE)).await?;
        if piece.is_empty() {
            return Err(Error::Damaged("a message is shorter than its description says".into()));
        }
        range.start += piece.len() as u64;
        Ok(Some(piece))
    }

    /// Reads the message's text until `decide` is certain.
    pub async fn search(
        &mut self,
        description: &Description,
        needles: &[Needle],
        decide: impl Fn(Progress<'_>) -> Option<bool>,
    ) -> Result<bool, Error> {
        let (mut extractor, mut scan) = (TextExtractor::new(description), Scan::new(needles));
        let header_end = description.root.header().end;
        for mut range in [0..header_end, header_end..extractor.end()] {
            while let Some(piece) = self.next_piece(&mut range).await? {
                extractor.feed(&piece, |text| scan.visit(text));
                if let Some(answer) = decide(Progress { found: scan.found(), scanned: range.start }) {
                    return Ok(answer);
                }
                tokio::task::yield_now().await;
            }
        }
        Ok(decide(Progress { found: scan.found(), scanned: u64::MAX }) == Some(true))
    }

    /// Reads all of it, and returns its size.
    pub(crate) async fn verify(mut self) -> Result<u64, Error> {
        let mut next = 0;
        while next < self.blob.size {
            let (start, chunk) = self.chunk_at(next).await?;
            next = start + chunk.len() as u64;
        }
        Ok(self.blob.size)
    }

    /// With where it starts. Fails with `Expunged` if the message has been released since its record
    /// was read, and follows it if it has been converted.
    async fn chunk_at(&mut self, offset: u64) -> Result<(u64, Bytes), Error> {
        let (context, key) = (&self.journal.context, &self.record);
        // Each further round takes a conversion, of which there is one for each schema.
        loop {
            let place = self.blob.locate(&self.journal, offset);
            let (account, slot) = (&self.journal.account, Slot::Chunk(self.blob.guid, place.start));
            if let Some(chunk) = self.uses_cache.then(|| context.cache.get::<Bytes>(account, slot)).flatten() {
                return Ok((place.start, Bytes::clone(&chunk)));
            }
            if let Some(chunk) = place.read(context).await? {
                if self.uses_cache {
                    context.cache.put(account, slot, Arc::new(chunk.clone()), chunk.len() as u64);
                }
                return Ok((place.start, chunk));
            }
            let record = |mut reader: Reader| async move { reader.get::<Naming>(key.clone()).await };
            match self.journal.refresh(&[]).await?.consistently(record).await? {
                Some(Naming { blob }) if blob.guid == self.blob.guid => return Err(place.is_missing(context)),
                Some(Naming { blob }) => self.blob = blob,
                None => return Err(Error::Expunged),
            }
        }
    }
}

/// How every record that names a blob begins.
#[derive(prost::Message)]
struct Naming {
    #[prost(message, required, tag = "1")]
    blob: BlobRef,
}
