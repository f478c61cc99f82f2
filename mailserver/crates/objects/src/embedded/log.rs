//! The write-ahead log. Its generations take turns in two files, which are written over in place, so
//! that a sync has no metadata to write.
//!
//! ```text
//! file  = frame*, whatever an earlier generation left
//! frame = mark, checksum of the rest, generation, length of the generation before, length of the deltas,
//!         (name of an object, delta)*
//! ```
//!
//! The numbers have eight bytes, the lowest first. The mark is random and known only to the store, so no
//! message's author can make bytes that pass for a frame.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use prost::Message;
use twox_hash::XxHash3_64;

use super::delta::{Delta, Layer};
use super::tables::{damaged, object_key, parse_object_key};
use crate::Error;

const HEADER_BYTES: usize = 40;
const CHECKED_FROM: usize = 16;

pub(super) fn path(dir: &Path, generation: u64) -> PathBuf {
    dir.join(format!("log.{}", generation % 2))
}

pub(super) struct Log {
    files: [File; 2],
    mark: u64,
    pub generation: u64,
    pub len: u64,
    len_before: u64,
}

impl Log {
    pub fn new(files: [File; 2], mark: u64, generation: u64) -> Self {
        Self { files, mark, generation, len: 0, len_before: 0 }
    }

    /// It is written over the one before the last, which must be settled.
    pub fn start_next_generation(&mut self) {
        self.generation += 1;
        self.len_before = std::mem::take(&mut self.len);
    }

    /// After an error, the next frame goes to the same place.
    pub fn append(&mut self, layer: &Layer) -> io::Result<()> {
        let sizes = layer.0.iter().map(|(id, delta)| id.name.len() + 64 + delta.encoded_len());
        let mut frame = Vec::with_capacity(HEADER_BYTES + sizes.sum::<usize>());
        frame.resize(HEADER_BYTES, 0);
        for (id, delta) in &layer.0 {
            object_key(id).encode_length_delimited(&mut frame)?;
            delta.encode_length_delimited(&mut frame)?;
        }
        let numbers = [self.generation, self.len_before, (frame.len() - HEADER_BYTES) as u64];
        frame[CHECKED_FROM..HEADER_BYTES].copy_from_slice(numbers.map(u64::to_le_bytes).as_flattened());
        let numbers = [self.mark, XxHash3_64::oneshot(&frame[CHECKED_FROM..])];
        frame[..CHECKED_FROM].copy_from_slice(numbers.map(u64::to_le_bytes).as_flattened());

        let file = &self.files[(self.generation % 2) as usize];
        file.write_all_at(&frame, self.len)?;
        file.sync_data()?;
        self.len += frame.len() as u64;
        Ok(())
    }
}

/// The generations that are not settled, one after the other.
#[derive(Default)]
pub(super) struct Replay {
    pub layer: Layer,
    len_before: Option<u64>,
}

impl Replay {
    /// Only the very last frame may be torn, as it was then never acknowledged. Returns the length of the rest.
    pub fn add(&mut self, file: Bytes, mark: u64, generation: u64) -> Result<u64, Error> {
        let mut len = 0;
        while let Some(mut frame) = Frame::at(&file, len, mark).filter(|frame| frame.generation == generation) {
            if self.len_before.is_some_and(|found| found < frame.len_before) {
                return Err(damaged("a generation of the log lacks its end"));
            }
            len += HEADER_BYTES + frame.deltas.len();
            while !frame.deltas.is_empty() {
                let unreadable = |_| damaged("a frame of the log cannot be read");
                let name = Vec::<u8>::decode_length_delimited(&mut frame.deltas).map_err(unreadable)?;
                let delta = Delta::decode_length_delimited(&mut frame.deltas).map_err(unreadable)?;
                self.layer.add(parse_object_key(&name)?, Arc::new(delta));
            }
        }
        self.len_before = Some(len as u64);
        let pattern = mark.to_le_bytes();
        let others =
            memchr::memmem::find_iter(&file[len..], &pattern).filter_map(|at| Frame::at(&file, len + at, mark));
        match others.map(|frame| frame.generation).max() {
            Some(found) if found > generation => Err(damaged("its log is newer than its database")),
            Some(found) if found == generation => Err(damaged("a frame of the log fails its checksum")),
            _ => Ok(len as u64),
        }
    }
}

struct Frame {
    generation: u64,
    len_before: u64,
    deltas: Bytes,
}

impl Frame {
    /// If a whole one starts there.
    fn at(file: &Bytes, start: usize, mark: u64) -> Option<Self> {
        let mut header = file.get(start..start + HEADER_BYTES)?;
        let [found, checksum, generation, len_before, len] = std::array::from_fn(|_| header.get_u64_le());
        let end = (start + HEADER_BYTES).checked_add(len.try_into().ok()?)?;
        let is_whole = found == mark && checksum == XxHash3_64::oneshot(file.get(start + CHECKED_FROM..end)?);
        is_whole.then(|| Self { generation, len_before, deltas: file.slice(start + HEADER_BYTES..end) })
    }
}
