use crate::ids::Seq;
use crate::journal::log::LogBounds;
use crate::threads::ThreadObjects;
use crate::{ModSeq, UidValidity, Usage};

/// An account's counters, rewritten by every commit.
#[derive(Clone, prost::Message)]
pub(crate) struct Head {
    /// What counts against the quota.
    #[prost(message, required, tag = "1")]
    pub used: Usage,
    /// What has been removed and is kept in the trash.
    #[prost(message, required, tag = "2")]
    pub held: Usage,
    #[prost(uint64, tag = "3")]
    pub last_message: u64,
    #[prost(uint64, tag = "4")]
    pub last_mailbox: u64,
    #[prost(uint64, tag = "5")]
    pub last_trash: u64,
    #[prost(message, required, tag = "6")]
    pub last_uid_validity: UidValidity,
    #[prost(uint32, tag = "7")]
    pub mailboxes: u32,
    #[prost(uint32, tag = "8")]
    pub subscriptions: u32,
    /// Lets MODSEQs start above those of another server.
    #[prost(uint64, tag = "9")]
    pub modseq_offset: u64,
    #[prost(message, required, tag = "10")]
    pub log: LogBounds,
    #[prost(message, required, tag = "11")]
    pub threads: ThreadObjects,
}

impl Head {
    pub fn modseq(&self, seq: Seq) -> ModSeq {
        ModSeq(seq.0 + self.modseq_offset)
    }
}
