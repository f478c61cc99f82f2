//! Frames, each checked before it is used. A checksum covers the one before it, so no frame can be
//! left out, repeated or moved.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};

use crate::{Error, MAX_MESSAGE_BYTES};

const MAGIC: &[u8; 18] = b"ShardPost archive\n";
const VERSION: u16 = 1;
const BUFFER_BYTES: usize = 256 << 10;
/// More than this is compressed off the async threads.
const LARGE_BYTES: usize = 128 << 10;
/// A batch can have a reason for each message, and is not made by their sizes.
const MAX_REASON_BYTES: usize = 1000;
const ZSTD_LEVEL: i32 = 3;

type Checksum = [u8; 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Outline = 1,
    Folder = 2,
    Items = 3,
    Message = 4,
    /// In place of a message, with the reason.
    Lost = 5,
    End = 6,
    /// The export has failed, for this reason. It can come anywhere.
    Failure = 7,
}

impl Kind {
    const ALL: [Self; 7] =
        [Self::Outline, Self::Folder, Self::Items, Self::Message, Self::Lost, Self::End, Self::Failure];

    fn max_bytes(self) -> u64 {
        match self {
            Self::Message => MAX_MESSAGE_BYTES,
            Self::Outline => 256 << 20,
            _ => 8 << 20,
        }
    }
}

fn checksum(before: &Checksum, bytes: &[u8]) -> Checksum {
    blake3::Hasher::new().update(before).update(bytes).finalize().as_bytes().first_chunk().copied().unwrap_or_default()
}

async fn beside_if_large<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if size > LARGE_BYTES { tokio::task::spawn_blocking(work).await? } else { work() }
}

pub(super) struct FrameWriter<'a> {
    output: BufWriter<&'a mut (dyn AsyncWrite + Send + Unpin)>,
    last: Checksum,
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the archive cannot be written: {error}"))
}

impl<'a> FrameWriter<'a> {
    pub async fn start(output: &'a mut (dyn AsyncWrite + Send + Unpin)) -> Result<Self, Error> {
        let (mut output, start) =
            (BufWriter::with_capacity(BUFFER_BYTES, output), [&MAGIC[..], &VERSION.to_be_bytes()].concat());
        output.write_all(&start).await.map_err(unwritable)?;
        Ok(Self { output, last: checksum(&Checksum::default(), &start) })
    }

    pub async fn json(&mut self, kind: Kind, value: &(impl Serialize + Sync)) -> Result<(), Error> {
        self.bytes(kind, serde_json::to_vec(value).map_err(unwritable)?.into()).await
    }

    pub async fn bytes(&mut self, kind: Kind, plain: Bytes) -> Result<(), Error> {
        let size = plain.len();
        if size as u64 > kind.max_bytes() {
            return Err(unwritable(format!("a frame of the kind {kind:?} can have {} bytes", kind.max_bytes())));
        }
        let write = async {
            let packed = beside_if_large(size, move || zstd::bulk::compress(&plain, ZSTD_LEVEL)).await?;
            let head = [&[kind as u8][..], &(size as u32).to_be_bytes(), &(packed.len() as u32).to_be_bytes()].concat();
            for part in [head, packed] {
                self.last = checksum(&self.last, &part);
                self.output.write_all(&part).await?;
                self.output.write_all(&self.last).await?;
            }
            if matches!(kind, Kind::End | Kind::Failure) { self.output.flush().await } else { Ok(()) }
        };
        write.await.map_err(unwritable)
    }
}

pub(super) struct Frame {
    pub kind: Kind,
    /// Of its plain bytes, at most.
    pub size: usize,
    packed: Vec<u8>,
    /// Where it starts.
    offset: u64,
}

pub(super) fn damaged(offset: u64, why: impl std::fmt::Display) -> Error {
    Error::Refused(format!("the archive is damaged at byte {offset}: {why}"))
}

impl Frame {
    pub async fn bytes(self) -> Result<Bytes, Error> {
        let Self { size, packed, offset, .. } = self;
        let plain = beside_if_large(size, move || zstd::bulk::decompress(&packed, size)).await;
        plain.map(Bytes::from).map_err(|error| damaged(offset, error))
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        let offset = self.offset;
        serde_json::from_slice(&self.bytes().await?).map_err(|error| damaged(offset, error))
    }

    pub async fn text(self) -> Result<String, Error> {
        let bytes = self.bytes().await?;
        Ok(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_REASON_BYTES)]).into())
    }

    pub fn misplaced(&self) -> Error {
        damaged(self.offset, format!("a frame of the kind {:?} is out of place", self.kind))
    }
}

pub(super) struct FrameReader<R> {
    input: BufReader<R>,
    last: Checksum,
    pub offset: u64,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub async fn start(input: R) -> Result<Self, Error> {
        let mut reader =
            Self { input: BufReader::with_capacity(BUFFER_BYTES, input), last: Checksum::default(), offset: 0 };
        let start = reader.up_to(MAGIC.len() as u64 + 2).await?;
        reader.last = checksum(&reader.last, &start);
        match start.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).copied().map(u16::from_be_bytes) {
            Some(VERSION) => Ok(reader),
            Some(other) => {
                Err(Error::Refused(format!("the archive has version {other}, and this release reads {VERSION}")))
            }
            None => Err(Error::Refused("this is not a ShardPost archive".into())),
        }
    }

    pub async fn next(&mut self) -> Result<Frame, Error> {
        let (offset, head) = (self.offset, self.checked(9).await?);
        let length = |at: usize| u64::from(u32::from_be_bytes(head[at..].first_chunk().copied().unwrap_or_default()));
        let kind = Kind::ALL.into_iter().find(|kind| *kind as u8 == head[0]);
        let kind = kind.filter(|kind| length(1) <= kind.max_bytes() && length(5) <= 2 * length(1) + 1024);
        let kind = kind.ok_or_else(|| damaged(offset, "a frame is of no known kind, or too large for its kind"))?;
        let frame = Frame { kind, size: length(1) as usize, packed: self.checked(length(5)).await?, offset };
        match kind {
            Kind::Failure => Err(Error::Unavailable(format!("the export has failed: {}", frame.text().await?))),
            Kind::End if !self.up_to(1).await?.is_empty() => Err(damaged(self.offset - 1, "it goes on after its end")),
            _ => Ok(frame),
        }
    }

    async fn checked(&mut self, length: u64) -> Result<Vec<u8>, Error> {
        let (offset, bytes, stated) = (self.offset, self.up_to(length).await?, self.up_to(16).await?);
        if stated.len() < 16 {
            return Err(Error::Refused(format!("the archive is cut short after {} bytes", self.offset)));
        }
        self.last = checksum(&self.last, &bytes);
        if stated == self.last { Ok(bytes) } else { Err(damaged(offset, "a checksum fails")) }
    }

    async fn up_to(&mut self, length: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::with_capacity(length.min(BUFFER_BYTES as u64) as usize);
        let read = (&mut self.input).take(length).read_to_end(&mut bytes).await;
        self.offset += read.map_err(|error| Error::Unavailable(format!("the archive cannot be read: {error}")))? as u64;
        Ok(bytes)
    }
}
