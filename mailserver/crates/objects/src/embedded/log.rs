//! The write-ahead log. Its generations take turns in two files, which are written over in place, so
//! that a sync has no metadata to write.
//!
//! ```text
//! file  = frame*, whatever an earlier generation left
//! frame = generation (8 bytes), length of the deltas (4), checksum (8), (name of an object, delta)*
//! ```
//!
//! A checksum is seeded with the one before it, and the first with the generation. So nothing that an
//! earlier generation left passes for a frame, not even what a message's author made to look like one.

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

const HEADER_BYTES: usize = 20;

pub(super) fn path(dir: &Path, generation: u64) -> PathBuf {
    dir.join(format!("log.{}", generation % 2))
}

pub(super) struct Log {
    files: [File; 2],
    pub generation: u64,
    pub len: u64,
    checksum: u64,
}

impl Log {
    pub fn new(files: [File; 2], generation: u64) -> Self {
        Self { files, generation, len: 0, checksum: generation }
    }

    /// It is written over the one before the last, which must be settled.
    pub fn start_next_generation(&mut self) {
        self.generation += 1;
        (self.len, self.checksum) = (0, self.generation);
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
        let (header, deltas) = frame.split_at_mut(HEADER_BYTES);
        let checksum = XxHash3_64::oneshot_with_seed(self.checksum, deltas);
        let len = u32::try_from(deltas.len()).map_err(io::Error::other)?;
        header.copy_from_slice(
            &[&self.generation.to_le_bytes()[..], &len.to_le_bytes(), &checksum.to_le_bytes()].concat(),
        );

        let file = &self.files[(self.generation % 2) as usize];
        file.write_all_at(&frame, self.len)?;
        file.sync_data()?;
        (self.len, self.checksum) = (self.len + frame.len() as u64, checksum);
        Ok(())
    }
}

/// Adds the generation's frames. Only the last may be torn, as it was then never acknowledged.
pub(super) fn replay(mut file: Bytes, generation: u64, layer: &mut Layer) -> Result<(), Error> {
    let mut seed = generation;
    while let Some(Frame { checksum, mut deltas }) = Frame::next(&mut file, generation) {
        if checksum != XxHash3_64::oneshot_with_seed(seed, &deltas) {
            let has_successor = Frame::next(&mut file, generation)
                .is_some_and(|next| next.checksum == XxHash3_64::oneshot_with_seed(checksum, &next.deltas));
            return if has_successor { Err(damaged("a frame of the log fails its checksum")) } else { Ok(()) };
        }
        while !deltas.is_empty() {
            let unreadable = |_| damaged("a frame of the log cannot be read");
            let id = parse_object_key(&Vec::<u8>::decode_length_delimited(&mut deltas).map_err(unreadable)?)?;
            layer.add(id, Arc::new(Delta::decode_length_delimited(&mut deltas).map_err(unreadable)?));
        }
        seed = checksum;
    }
    Ok(())
}

struct Frame {
    checksum: u64,
    deltas: Bytes,
}

impl Frame {
    fn next(file: &mut Bytes, generation: u64) -> Option<Self> {
        file.try_get_u64_le().ok().filter(|found| *found == generation)?;
        let (len, checksum) = (file.try_get_u32_le().ok()? as usize, file.try_get_u64_le().ok()?);
        (len <= file.len()).then(|| Self { checksum, deltas: file.split_to(len) })
    }
}
