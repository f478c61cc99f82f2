use std::sync::Arc;

use bytes::Bytes;

use crate::ids::{Guid, Seq};
use crate::journal::{Head, Record};
use crate::{Bounds, Error};

/// Records are kept after their checkpoint, so that what was read just before it stays usable.
const KEPT_BYTES: u64 = 256 << 10;

/// A commit of one life of a registry, as the guards compare it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub incarnation: Guid,
    pub seq: Seq,
}

impl Position {
    pub fn at(self, seq: Seq) -> Self {
        Self { seq, ..self }
    }

    pub fn is_before(self, other: Self) -> bool {
        self.incarnation == other.incarnation && self.seq < other.seq
    }

    /// Of fixed width, so that an OSD's comparison of bytes is one of numbers.
    pub fn encode(self) -> Bytes {
        format!("{:020}:{}", self.seq.0, self.incarnation).into()
    }

    pub fn decode(value: &[u8]) -> Result<Self, Error> {
        let parse = || {
            let (seq, incarnation) = str::from_utf8(value).ok()?.split_once(':')?;
            Some(Self { incarnation: Guid::parse(incarnation)?, seq: Seq(seq.parse().ok()?) })
        };
        parse().ok_or_else(|| Error::Damaged("a journal position is missing or unreadable".into()))
    }
}

/// The registry's own state at one commit.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub position: Position,
    /// At least this much is in the other objects.
    pub applied: Seq,
    pub head: Head,
    /// Consecutive records that end at `position` and start at or before the one after `applied`.
    pub(super) window: Vec<Arc<Record>>,
}

impl Snapshot {
    pub fn seq(&self) -> Seq {
        self.position.seq
    }

    /// The records in (`after`, `seq`], if the window reaches back that far.
    pub fn records_after(&self, after: Seq) -> Option<&[Arc<Record>]> {
        let count = usize::try_from(self.seq().0.checked_sub(after.0)?).ok()?;
        self.window.get(self.window.len().checked_sub(count)?..)
    }

    /// The records that wait for a checkpoint.
    pub fn tail(&self) -> &[Arc<Record>] {
        self.records_after(self.applied).unwrap_or_default()
    }

    pub fn tail_bytes(&self) -> u64 {
        self.tail().iter().map(|record| record.size).sum()
    }

    pub(super) fn applied_to(mut self, applied: Seq, bounds: Bounds) -> Self {
        self.applied = self.applied.max(applied);
        let done = self.window.len() - self.tail().len();
        let mut bytes = 0;
        let kept = self.window[..done].iter().rev().take(2 * bounds.checkpoint_records).take_while(|record| {
            bytes += record.size;
            bytes <= KEPT_BYTES
        });
        let dropped = done - kept.count();
        self.window.drain(..dropped);
        self
    }

    /// Roughly the memory that this takes: a decoded record is about twice its encoding.
    pub(super) fn bytes(&self) -> u64 {
        2 * size_of::<Self>() as u64 + self.window.iter().map(|record| 2 * record.size + 512).sum::<u64>()
    }
}
