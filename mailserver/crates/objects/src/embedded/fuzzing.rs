//! What the fuzz target asks of the log's reader.

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::log::Replay;

const MARK: u64 = u64::from_le_bytes(*b"the mark");

/// Whether `bytes` are the content of a frame. They are also read as a whole file, where they lack a checksum.
///
/// # Panics
/// If a whole frame is not replayed to its end, or a torn one is replayed at all.
pub fn log(bytes: &[u8]) -> bool {
    let replay = |file: &[u8]| Replay::default().add(Bytes::copy_from_slice(file), MARK, 1).ok();
    let _ = replay(bytes);
    let checked = [[1, 0, bytes.len() as u64].map(u64::to_le_bytes).as_flattened(), bytes].concat();
    let frame = [[MARK, XxHash3_64::oneshot(&checked)].map(u64::to_le_bytes).as_flattened(), &checked].concat();
    assert_eq!(replay(&frame[..frame.len() - 1]), Some(0));
    replay(&frame).inspect(|len| assert_eq!(*len, frame.len() as u64)).is_some()
}
