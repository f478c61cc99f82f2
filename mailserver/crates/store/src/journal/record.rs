use crate::MailboxId;
use crate::blob::BlobRef;
use crate::ids::{Guid, Seq};
use crate::journal::puts::{Put, Puts};
use crate::layout::{self, REGISTRY};
use crate::mailbox::EntryChanges;

/// Why a commit was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum Event {
    Housekeeping = 0,
    Append = 1,
    Flags = 2,
    Expunge = 3,
    Copy = 4,
    Move = 5,
    CreateMailbox = 6,
    RenameMailbox = 7,
    DeleteMailbox = 8,
    Subscription = 9,
    Release = 10,
    Restore = 11,
    Lock = 12,
    Purge = 13,
    Quota = 14,
    Repair = 15,
    Index = 16,
    Rights = 17,
    Annotations = 18,
    SpecialUse = 19,
    Scripts = 20,
    Conversion = 21,
    Import = 22,
    Emails = 30,
    Mailbox = 31,
    Uploads = 32,
    Documents = 33,
}

/// One commit.
#[derive(Clone, prost::Message)]
pub(crate) struct Record {
    #[prost(message, required, tag = "1")]
    pub seq: Seq,
    /// Tells a writer whose answer was lost whether this commit is its own.
    #[prost(message, required, tag = "2")]
    pub transaction: Guid,
    #[prost(sint64, tag = "3")]
    pub time: i64,
    #[prost(enumeration = "Event", tag = "4")]
    pub event: i32,
    /// Those in the registry were made by the commit itself, and are here for caches.
    #[prost(message, required, tag = "5")]
    pub puts: Puts,
    #[prost(message, repeated, tag = "6")]
    pub entries: Vec<EntryChanges>,
    /// The log loses its records in (`trim_after`, `trim_through`] with this commit.
    #[prost(message, required, tag = "7")]
    pub trim_after: Seq,
    #[prost(message, required, tag = "8")]
    pub trim_through: Seq,
    /// The [weight](Self::weight) of the whole record.
    #[prost(uint64, tag = "9")]
    pub size: u64,
    /// `puts` and `entries` were too large to be here.
    #[prost(bool, tag = "10")]
    pub abridged: bool,
    /// Holds the whole record until its checkpoint.
    #[prost(message, optional, tag = "11")]
    pub spill: Option<BlobRef>,
    /// A mailbox with a higher id is made by this commit.
    #[prost(uint64, tag = "12")]
    pub mailboxes_before: u64,
}

impl Record {
    /// At least its encoded bytes, and about half of what it takes in memory.
    pub(super) fn weight(&self) -> u64 {
        (prost::Message::encoded_len(self) + self.entries.iter().map(EntryChanges::weight).sum::<usize>()) as u64
    }

    pub fn puts_in(&self, object: &str) -> &[Put] {
        let from = &self.puts[self.puts.partition_point(|put| put.key.object.as_str() < object)..];
        &from[..from.partition_point(|put| put.key.object == object)]
    }

    /// Every change to a mailbox or its entries rewrites or removes its header.
    pub fn mailboxes(&self) -> impl Iterator<Item = MailboxId> {
        self.puts_in(REGISTRY).iter().filter_map(|put| layout::parse_header(&put.key.name))
    }

    pub(super) fn abridge(&self) -> Self {
        Self { puts: Puts::default(), entries: Vec::new(), abridged: true, spill: None, ..*self }
    }

    /// The log keeps what happened to mailboxes and entries. Descriptions and the like would make
    /// it a second copy of the index.
    pub(super) fn for_log(&self, max_bytes: u64) -> Self {
        let puts = self.puts_in(REGISTRY).iter().cloned().collect();
        let logged = Self { puts, entries: self.entries.clone(), abridged: false, ..self.abridge() };
        if logged.weight() > max_bytes { self.abridge() } else { logged }
    }
}
