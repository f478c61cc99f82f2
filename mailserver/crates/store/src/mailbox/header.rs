use crate::mailbox::Grant;
use crate::portable::Origin;
use crate::{Flags, MailboxId, ModSeq, Uid, UidValidity, layout};

const MAX_KEYWORD_BYTES: usize = 1024;

/// RFC 6154, 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum SpecialUse {
    Archive = 1,
    Drafts = 2,
    Junk = 3,
    Sent = 4,
    Trash = 5,
}

/// A mailbox's header, kept exact by every commit.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Mailbox {
    #[prost(message, required, tag = "1")]
    pub id: MailboxId,
    /// False for a name that stays only because others lie below it (`\Noselect`).
    #[prost(bool, tag = "2")]
    pub selectable: bool,
    #[prost(message, required, tag = "3")]
    pub uid_validity: UidValidity,
    #[prost(message, required, tag = "4")]
    pub uid_next: Uid,
    #[prost(message, required, tag = "5")]
    pub highest_modseq: ModSeq,
    #[prost(uint32, tag = "6")]
    pub messages: u32,
    #[prost(uint32, tag = "7")]
    pub unseen: u32,
    /// Messages with `\Deleted`.
    #[prost(uint32, tag = "8")]
    pub deleted: u32,
    #[prost(uint64, tag = "9")]
    pub bytes: u64,
    #[prost(int32, tag = "10")]
    pub(crate) role: i32,
    #[prost(uint32, tag = "11")]
    pub(crate) shard_size: u32,
    /// The shards that have had an entry, ascending. Imported UIDs can be sparse.
    #[prost(uint32, repeated, tag = "12")]
    pub(crate) shards: Vec<u32>,
    /// Commits that have removed entries.
    #[prost(uint64, tag = "13")]
    pub(crate) expunge_batches: u64,
    /// The first keywords that it ever held, whether or not a message still has them.
    #[prost(string, repeated, tag = "14")]
    pub keywords: Vec<String>,
    #[prost(message, repeated, tag = "15")]
    pub(crate) grants: Vec<Grant>,
    #[prost(uint64, tag = "16")]
    pub(crate) annotation_bytes: u64,
    /// Rises with each change to its annotations, and is 0 before the first.
    #[prost(uint64, tag = "17")]
    pub annotation_version: u64,
    #[prost(message, optional, tag = "18")]
    pub(crate) origin: Option<Origin>,
    /// What its source expunged up to this MODSEQ is not in the expunge log.
    #[prost(uint64, tag = "19")]
    pub(crate) expunges_known_from: u64,
    /// Its place among its siblings (RFC 8621, 2).
    #[prost(uint32, tag = "30")]
    pub sort_order: u32,
}

impl Mailbox {
    pub fn special_use(&self) -> Option<SpecialUse> {
        SpecialUse::try_from(self.role).ok()
    }

    pub(super) fn remember_keywords(&mut self, flags: &Flags) {
        for keyword in flags.keywords() {
            let is_new = !self.keywords.iter().any(|known| known.eq_ignore_ascii_case(keyword));
            if is_new && self.keyword_bytes() + keyword.len() <= MAX_KEYWORD_BYTES {
                self.keywords.push(keyword.into());
            }
        }
    }

    /// Less what its users have added to it.
    pub(crate) fn without_additions(&self) -> Self {
        Self { keywords: Vec::new(), grants: Vec::new(), annotation_bytes: 0, ..self.clone() }
    }

    fn keyword_bytes(&self) -> usize {
        self.keywords.iter().map(|keyword| keyword.len() + 2).sum()
    }

    /// Roughly, with its name.
    pub(super) fn bytes_in_memory(&self) -> usize {
        512 + self.keyword_bytes() + self.acl_bytes() + 32 * (self.keywords.len() + self.grants.len())
    }

    /// The objects that have held its entries or its expunge log.
    pub(crate) fn objects(&self) -> Vec<String> {
        let log_apart = self.shards.first().is_some_and(|first| *first != 0).then_some(&0);
        log_apart.into_iter().chain(&self.shards).map(|shard| layout::shard(self.id, *shard)).collect()
    }
}
