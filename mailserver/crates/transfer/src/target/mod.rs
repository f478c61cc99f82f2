//! Where an account goes. A pass reaches it through calls that each stand alone, so they can as well
//! be requests to the admin API.

mod link;
mod local;
mod remote;

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use store::portable::{Claim, Conclusion, Folder, ImportMark, Item, Manner, Outline, PassToken, SourceId};
use store::{AccountName, MailboxId, MailboxPath, MessageNumber, Uid};

pub(crate) use link::Link;
pub use local::Local;
pub use remote::Remote;

use crate::Error;

#[async_trait]
pub trait Target: Send + Sync {
    fn account(&self) -> &AccountName;

    async fn answer(&self, call: Call) -> Result<serde_json::Value, Error>;
}

/// Both ends are of one release: it is no format that others may rely on.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// `None` only to begin one.
    pass: Option<PassToken>,
    request: Request,
    #[serde(skip)]
    contents: Vec<Bytes>,
}

#[derive(Serialize, Deserialize)]
enum Request {
    /// With the owner and the reason of the lock, if it is to be taken.
    Begin(Option<(String, String)>),
    /// Or give it back.
    KeepLock(bool),
    Holdings,
    Mark(ImportMark),
    Furnish(Box<Outline>, Manner),
    FurnishFolder(Folder, Manner),
    /// If it still has this UIDNEXT.
    Delete(MailboxPath, Uid),
    In(MailboxId, Step),
}

#[derive(Serialize, Deserialize)]
enum Step {
    Claim(Claim),
    Vacate(Range<Uid>),
    Items(Range<Uid>),
    Digests(Vec<MessageNumber>),
    /// One for each of the contents.
    TakeIn(Option<SourceId>, Vec<Placing>),
    Revise(Option<SourceId>, Vec<Item>),
    Remove(Vec<Uid>),
    Conclude(Conclusion),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Placing {
    pub item: Item,
    /// Where the account may have the same message already, of which this is to be a copy.
    pub original: Option<(MailboxId, Uid)>,
}

/// 128 bits of BLAKE3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(u64, u64);

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        let mut words = hash.as_bytes().as_chunks().0.iter().copied().map(u64::from_be_bytes);
        Self(words.next().unwrap_or_default(), words.next().unwrap_or_default())
    }
}
