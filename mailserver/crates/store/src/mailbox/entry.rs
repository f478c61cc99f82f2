//! A message's place in one mailbox.

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::account::Pop3Facts;
use crate::mailbox::Pack;
use crate::{Flags, MailboxId, MessageNumber, ModSeq, ThreadId, Uid};

/// When a message was received, and in which zone that was stated (RFC 3501, 2.3.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InternalDate {
    pub time: Timestamp,
    pub offset: Offset,
}

/// Small enough that a whole mailbox of them is read and cached. The numbers are stored bare,
/// as there are many.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Entry {
    #[prost(uint32, tag = "1")]
    pub(crate) uid: u32,
    #[prost(uint64, tag = "2")]
    pub(crate) message: u64,
    #[prost(uint64, tag = "3")]
    pub(crate) thread: u64,
    #[prost(uint64, tag = "4")]
    pub(crate) modseq: u64,
    #[prost(message, required, tag = "5")]
    pub(crate) flags: Flags,
    #[prost(uint64, tag = "6")]
    pub(crate) size: u64,
    #[prost(sint64, tag = "7")]
    pub(crate) received: i64,
    #[prost(sint32, tag = "8")]
    pub(crate) received_offset: i32,
    #[prost(sint64, tag = "9")]
    pub(crate) saved: i64,
    #[prost(message, optional, tag = "10")]
    pub(crate) pop3: Option<Pop3Facts>,
}

impl Entry {
    pub fn uid(&self) -> Uid {
        Uid(self.uid)
    }

    pub fn message(&self) -> MessageNumber {
        MessageNumber(self.message)
    }

    pub fn thread(&self) -> ThreadId {
        ThreadId(self.thread)
    }

    pub fn modseq(&self) -> ModSeq {
        ModSeq(self.modseq)
    }

    pub fn flags(&self) -> &Flags {
        &self.flags
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn received(&self) -> InternalDate {
        InternalDate {
            time: Timestamp::from_second(self.received).unwrap_or_default(),
            offset: Offset::from_seconds(self.received_offset).unwrap_or(Offset::UTC),
        }
    }

    /// When the message was put into this mailbox (RFC 8514).
    pub fn saved(&self) -> Timestamp {
        Timestamp::from_second(self.saved).unwrap_or_default()
    }
}

/// What one commit does to the entries of one mailbox.
#[derive(Clone, prost::Message)]
pub(crate) struct EntryChanges {
    #[prost(message, required, tag = "1")]
    pub mailbox: MailboxId,
    #[prost(uint32, tag = "2")]
    pub shard_size: u32,
    #[prost(message, required, tag = "3")]
    pub added: Pack,
    /// With their final values.
    #[prost(message, required, tag = "4")]
    pub changed: Pack,
    /// With their last values, so that the log can name their messages and threads.
    #[prost(message, required, tag = "5")]
    pub removed: Pack,
    /// The UIDs among `changed` that got or lost `\Deleted`, ascending.
    #[prost(uint32, repeated, tag = "6")]
    pub toggled: Vec<u32>,
}

impl EntryChanges {
    pub fn weight(&self) -> usize {
        self.added.weight() + self.changed.weight() + self.removed.weight()
    }

    /// Each UID with its final value.
    pub fn finals(&self) -> impl Iterator<Item = (Uid, Option<&Entry>)> {
        let set = self.added.iter().chain(self.changed.iter()).map(|entry| (entry.uid(), Some(entry)));
        set.chain(self.removed.iter().map(|entry| (entry.uid(), None)))
    }
}
