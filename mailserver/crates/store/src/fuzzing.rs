//! What the fuzz targets ask of the stored formats that are not plain protobuf.

use bytes::Bytes;

use crate::format::{decode, encode};
pub use crate::fts::fuzzing::{bucket, word_list};
use crate::journal::{Position, Record};
use crate::mailbox::Pack;

/// Whether `bytes` are a pack with entries, a record of the journal, or a position in it.
///
/// # Panics
/// If what is read does not survive being written again.
pub fn record(bytes: &[u8]) -> bool {
    let bytes = Bytes::copy_from_slice(bytes);
    let pack = decode::<Pack>(&bytes).ok().filter(|pack| !pack.is_empty());
    if let Some(pack) = &pack {
        for entry in pack.iter() {
            let _ = (entry.received(), entry.saved(), entry.flags().names().count());
        }
        let rewrite = |pack: Pack| encode(&Pack::from(pack.into_entries()));
        let written = rewrite(pack.clone());
        assert_eq!(decode(&written).ok().map(rewrite), Some(written));
    }
    let record = decode::<Record>(&bytes).ok().map(|record| encode(&record));
    if let Some(written) = &record {
        assert_eq!(decode::<Record>(written).ok().map(|again| encode(&again)).as_ref(), Some(written));
    }
    pack.is_some() | record.is_some() | Position::decode(&bytes).is_ok()
}
