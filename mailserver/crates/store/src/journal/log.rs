//! The change log: records after their checkpoint, bounded by count and by bytes.

use std::sync::Arc;

use objects::{KeyRange, MAX_RANGE_KEYS, ReadOp};

use crate::cache::Slot;
use crate::ids::{Guid, Seq};
use crate::journal::{Journal, Record, Snapshot};
use crate::layout::{self, LOG, LOG_PREFIX};
use crate::{Error, format};

const SEGMENT_BYTES: u64 = 1 << 20;
const MAX_SEGMENTS: usize = 16;
const MAX_CACHED_BYTES: u64 = 1 << 20;

/// Lets a commit say which records leave the log without reading it.
#[derive(Clone, prost::Message)]
pub(crate) struct LogBounds {
    /// The last record that has left.
    #[prost(message, required, tag = "1")]
    pub floor: Seq,
    /// The last record of each full megabyte.
    #[prost(message, repeated, tag = "2")]
    segments: Vec<Seq>,
    #[prost(uint64, tag = "3")]
    open_segment_bytes: u64,
}

impl LogBounds {
    pub(super) fn add(&mut self, seq: Seq, bytes: u64, retention: u64) {
        self.open_segment_bytes += bytes;
        if self.open_segment_bytes >= SEGMENT_BYTES {
            self.open_segment_bytes = 0;
            self.segments.push(seq);
        }
        let by_bytes = self.segments.iter().rev().nth(MAX_SEGMENTS).copied().unwrap_or_default();
        self.floor = self.floor.max(by_bytes).max(Seq(seq.0.saturating_sub(retention)));
        self.segments.retain(|end| *end > self.floor);
    }
}

/// The consecutive records that were last read. A process that catches up needs them for the tree, the
/// entries and the expunges in turn.
struct LastPage {
    incarnation: Guid,
    records: Vec<Arc<Record>>,
}

impl Journal {
    /// The same as the next if that takes no read.
    pub fn known_records_after(&self, snapshot: &Snapshot, after: Seq) -> Option<Vec<Arc<Record>>> {
        snapshot.records_after(after).map(<[_]>::to_vec).or_else(|| {
            let page = self.context.cache.get::<LastPage>(&self.account, Slot::Log)?;
            let is_usable = page.incarnation == snapshot.position.incarnation && after >= snapshot.head.log.floor;
            let first = page.records.iter().position(|record| is_usable && record.seq == after.next())?;
            let older = Vec::from_iter(
                page.records[first..].iter().take_while(|record| record.seq <= snapshot.applied).cloned(),
            );
            Some([&older[..], snapshot.records_after(older.last()?.seq)?].concat())
        })
    }

    /// The records in (`after`, the snapshot], or `None` if some have left the log. Those from the
    /// log have only their entries and their keys of the registry.
    pub async fn records_after(&self, snapshot: &Snapshot, after: Seq) -> Result<Option<Vec<Arc<Record>>>, Error> {
        let mut records = Vec::new();
        let mut last = after;
        loop {
            if let Some(recent) = self.known_records_after(snapshot, last) {
                records.extend(recent);
                return Ok(Some(records));
            }
            if last < snapshot.head.log.floor || last >= snapshot.applied {
                return Ok(None);
            }
            let max = MAX_RANGE_KEYS.min((snapshot.applied.0 - last.0) as usize);
            let range = KeyRange { prefix: LOG_PREFIX.into(), after: layout::log_entry(last), max };
            let (mut reply, _) = self.read_stamped(LOG, ReadOp::default().range(range)).await?;
            let page = reply.pages.pop().unwrap_or_default();
            if page.entries.is_empty() {
                return Ok(None);
            }
            let first = records.len();
            for (_, value) in page.entries {
                let record: Record = format::decode(&value)?;
                if record.seq != last.next() {
                    return Ok(None);
                }
                last = record.seq;
                records.push(Arc::new(record));
            }
            let bytes = records[first..].iter().map(|record| 2 * record.weight() + 512).sum();
            if bytes <= MAX_CACHED_BYTES {
                let page = LastPage { incarnation: snapshot.position.incarnation, records: records[first..].to_vec() };
                self.context.cache.put(&self.account, Slot::Log, Arc::new(page), bytes);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_is_bounded_by_count_and_by_bytes() {
        let (mut small, mut large) = (LogBounds::default(), LogBounds::default());
        for seq in (1..=1000).map(Seq) {
            small.add(seq, 200, 300);
            large.add(seq, SEGMENT_BYTES / 4, 300);
        }
        assert_eq!(small.floor, Seq(700));
        assert_eq!(large.floor, Seq(1000 - 4 * MAX_SEGMENTS as u64));
        assert_eq!(large.segments.len(), MAX_SEGMENTS);
    }
}
