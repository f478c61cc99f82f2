//! How a chunk is stored and read back.

use bytes::Bytes;
use objects::{ObjectId, ReadOp};
use tokio::sync::SemaphorePermit;

use crate::blob::shared::SharedBody;
use crate::context::{Context, off_thread};
use crate::ids::Guid;
use crate::incoming::Content;
use crate::journal::Journal;
use crate::{Error, compression, layout};

/// More than this is compressed and hashed off the async threads.
const LARGE_BYTES: u64 = 128 << 10;
const ZSTD_LEVEL: i32 = 1;
const CHECKSUM_BYTES: usize = 16;

/// All that is needed to read a blob and to know that it is whole.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub(crate) struct BlobRef {
    #[prost(message, required, tag = "1")]
    pub guid: Guid,
    #[prost(uint64, tag = "2")]
    pub size: u64,
    #[prost(uint32, tag = "3")]
    pub chunk_size: u32,
    #[prost(message, repeated, tag = "4")]
    pub(super) chunks: Vec<Chunk>,
    /// The end of the bytes, which counts in `size` and is not in `chunks`.
    #[prost(message, optional, tag = "5")]
    pub shared: Option<SharedBody>,
}

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub(super) struct Chunk {
    #[prost(uint32, tag = "1")]
    stored_size: u32,
    #[prost(bool, tag = "2")]
    zstd: bool,
    /// The start of the BLAKE3 hash of the bytes before compression.
    #[prost(bytes = "vec", tag = "3")]
    checksum: Vec<u8>,
}

fn checksum(plain: &[u8]) -> Vec<u8> {
    blake3::hash(plain).as_bytes()[..CHECKSUM_BYTES].to_vec()
}

impl Chunk {
    fn seal(plain: Vec<u8>) -> (Self, Bytes) {
        let checksum = checksum(&plain);
        let packed = compression::compress(&plain, ZSTD_LEVEL).ok().filter(|packed| packed.len() < plain.len());
        let (zstd, stored) = (packed.is_some(), packed.unwrap_or(plain));
        (Self { stored_size: stored.len() as u32, zstd, checksum }, stored.into())
    }

    fn open(&self, stored: Bytes, size: usize) -> Option<Bytes> {
        let plain = if self.zstd { compression::decompress(&stored, size).ok()?.into() } else { stored };
        (plain.len() == size && checksum(&plain) == self.checksum).then_some(plain)
    }
}

impl BlobRef {
    /// With no chunk yet.
    pub fn unwritten(context: &Context, guid: Guid, content: &Content) -> Self {
        Self {
            guid,
            size: content.size(),
            chunk_size: context.settings.chunk_size.get(),
            chunks: Vec::new(),
            shared: None,
        }
    }

    /// Adds the next chunk, and returns the bytes to store. Keep the permit until they are written.
    pub async fn seal_next<'a>(
        &mut self,
        context: &'a Context,
        content: &Content,
    ) -> Result<(Bytes, Option<SemaphorePermit<'a>>), Error> {
        let (large, chunk_size) = (content.size() > LARGE_BYTES, u64::from(self.chunk_size));
        let memory = if large { context.large_chunks.acquire().await.ok() } else { None };
        let (content, start) = (content.clone(), self.chunks.len() as u64 * chunk_size);
        let seal = move || content.read(start..start + chunk_size).map(Chunk::seal);
        let (chunk, stored) = if large { off_thread(seal).await.flatten() } else { seal() }?;
        self.chunks.push(chunk);
        Ok((stored, memory))
    }

    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// `None` if the object is missing.
    pub async fn read_chunk(&self, journal: &Journal, index: usize) -> Result<Option<Bytes>, Error> {
        self.read_chunk_from(&journal.context, &journal.data_object(layout::chunk(self.guid, index)), index).await
    }

    pub async fn read_chunk_from(
        &self,
        context: &Context,
        object: &ObjectId,
        index: usize,
    ) -> Result<Option<Bytes>, Error> {
        let chunk = self.chunks.get(index).ok_or_else(|| damaged(context, object, "is not in its record"))?.clone();
        let stored = match context.objects.read(object, ReadOp::default().data(0..chunk.stored_size.into())).await {
            Err(objects::Error::NotFound) => return Ok(None),
            reply => reply?.data,
        };
        let chunk_size = u64::from(self.chunk_size);
        let size = self.own_size().saturating_sub(index as u64 * chunk_size).min(chunk_size);
        let open = move || chunk.open(stored, size as usize);
        let plain = if size > LARGE_BYTES { off_thread(open).await? } else { open() };
        plain.map(Some).ok_or_else(|| damaged(context, object, "fails its checksum"))
    }

    fn own_size(&self) -> u64 {
        self.size.saturating_sub(self.shared.as_ref().map_or(0, |body| body.blob.size))
    }

    /// The chunk that has this byte.
    pub(super) fn locate(&self, journal: &Journal, offset: u64) -> Place<'_> {
        let body = self.shared.as_ref().filter(|_| offset >= self.own_size());
        let (part, base) = body.map_or((self, 0), |body| (&*body.blob, self.own_size()));
        let chunk_size = u64::from(part.chunk_size).max(1);
        let index = ((offset - base) / chunk_size) as usize;
        let own = || journal.data_object(layout::chunk(self.guid, index));
        let object = body.map_or_else(own, |body| body.chunk(&journal.context, index));
        Place { part, object, index, start: base + index as u64 * chunk_size }
    }
}

pub(super) struct Place<'a> {
    part: &'a BlobRef,
    object: ObjectId,
    index: usize,
    /// Of the chunk, in the whole blob.
    pub start: u64,
}

impl Place<'_> {
    /// `None` if the object is missing.
    pub async fn read(&self, context: &Context) -> Result<Option<Bytes>, Error> {
        self.part.read_chunk_from(context, &self.object, self.index).await
    }

    pub fn is_missing(&self, context: &Context) -> Error {
        damaged(context, &self.object, "is missing")
    }
}

fn damaged(context: &Context, object: &ObjectId, why: &str) -> Error {
    context.metrics.damaged_blobs.inc();
    tracing::error!(event = "blob_damaged", %object, "a chunk {why}");
    Error::Damaged(format!("{object} {why}"))
}
