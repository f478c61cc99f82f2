//! The index's values. Each has a checksum that also covers its key.

use bytes::Bytes;
use twox_hash::XxHash3_64;

use crate::{Error, compression, format};

/// More than the words of a block can be.
const MAX_UNPACKED_BYTES: usize = 64 << 20;

#[derive(Clone, prost::Message)]
pub(super) struct Sealed {
    #[prost(bytes = "bytes", tag = "1")]
    content: Bytes,
    #[prost(fixed64, tag = "2")]
    checksum: u64,
}

fn checksum(key: &str, content: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(key.as_bytes()), content)
}

pub(super) fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("full-text index: {what}"))
}

impl Sealed {
    pub fn encode(key: &str, content: Vec<u8>) -> Bytes {
        format::encode(&Self { checksum: checksum(key, &content), content: content.into() })
    }

    pub fn open(self, key: &str) -> Result<Bytes, Error> {
        let is_whole = self.checksum == checksum(key, &self.content);
        if is_whole { Ok(self.content) } else { Err(damaged(format!("{key:?} fails its checksum"))) }
    }

    /// Compressed, for text.
    pub fn pack(key: &str, value: &impl prost::Message) -> Result<Bytes, Error> {
        let packed = compression::compress(&value.encode_to_vec(), 1);
        Ok(Self::encode(key, packed.map_err(|error| Error::Unavailable(error.to_string()))?))
    }

    pub fn unpack<T: prost::Message + Default>(self, key: &str) -> Result<T, Error> {
        let packed = self.open(key)?;
        let size = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().unwrap_or(0) as usize;
        let bytes = compression::decompress(&packed, size.min(MAX_UNPACKED_BYTES)).map_err(damaged)?;
        T::decode(Bytes::from(bytes)).map_err(damaged)
    }
}
