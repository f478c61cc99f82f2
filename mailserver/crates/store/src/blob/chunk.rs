//! How a chunk is stored and read back.

use bytes::Bytes;
use objects::ReadOp;

use crate::context::off_thread;
use crate::ids::Guid;
use crate::journal::Journal;
use crate::{Error, layout};

/// More than this is compressed and hashed off the async threads.
pub(super) const LARGE_BYTES: u64 = 128 << 10;
const ZSTD_LEVEL: i32 = 3;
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
    pub fn seal(plain: Vec<u8>) -> (Self, Bytes) {
        let checksum = checksum(&plain);
        let packed = zstd::bulk::compress(&plain, ZSTD_LEVEL).ok().filter(|packed| packed.len() < plain.len());
        let (zstd, stored) = (packed.is_some(), packed.unwrap_or(plain));
        (Self { stored_size: stored.len() as u32, zstd, checksum }, stored.into())
    }

    fn open(&self, stored: Bytes, size: usize) -> Option<Bytes> {
        let plain = if self.zstd { zstd::bulk::decompress(&stored, size).ok()?.into() } else { stored };
        (plain.len() == size && checksum(&plain) == self.checksum).then_some(plain)
    }
}

impl BlobRef {
    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// `None` if the object is missing.
    pub async fn read_chunk(&self, journal: &Journal, index: usize) -> Result<Option<Bytes>, Error> {
        let chunk = self.chunks.get(index).ok_or_else(|| self.damaged(journal, index, "is not in its record"))?.clone();
        let object = journal.data_object(layout::chunk(self.guid, index));
        let stored =
            match journal.context.objects.read(&object, ReadOp::default().data(0..chunk.stored_size.into())).await {
                Err(objects::Error::NotFound) => return Ok(None),
                reply => reply?.data,
            };
        let chunk_size = u64::from(self.chunk_size);
        let size = self.size.saturating_sub(index as u64 * chunk_size).min(chunk_size);
        let open = move || chunk.open(stored, size as usize);
        let plain = if size > LARGE_BYTES { off_thread(open).await? } else { open() };
        plain.map(Some).ok_or_else(|| self.damaged(journal, index, "fails its checksum"))
    }

    pub(super) fn damaged(&self, journal: &Journal, index: usize, why: &str) -> Error {
        let object = journal.data_object(layout::chunk(self.guid, index));
        journal.context.metrics.damaged_blobs.inc();
        tracing::error!(event = "blob_damaged", %object, "a chunk {why}");
        Error::Damaged(format!("{object} {why}"))
    }
}
