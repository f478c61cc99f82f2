//! Where an account comes from.

use async_trait::async_trait;
use bytes::Bytes;
use store::Uid;
use store::portable::{Item, Numbers, Outline};

use crate::Error;

/// The most that `server.max_message_size` allows. A source calls a larger message unreadable.
pub const MAX_MESSAGE_BYTES: u64 = 2 << 30;

/// It is read once, forwards: the outline, then some of its folders in order, and of each its items
/// page by page, with the contents of some. It may be in use meanwhile, and is never changed.
#[async_trait]
pub trait Source: Send {
    async fn outline(&mut self) -> Result<Outline, Error>;

    /// Turns to a selectable folder, by its place in the outline. `None` if it has no UIDs.
    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error>;

    /// The folder's next items, at most 1,000, and none only at its end. UIDs ascend, and are below
    /// the `uid_next` that `open` gave.
    async fn items(&mut self) -> Result<Vec<Item>, Error>;

    /// One for each of these UIDs of the last page, which ascend, also from call to call.
    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error>;

    /// Those since the last call. A source keeps at most 1,000 of each kind.
    fn take_remarks(&mut self) -> Vec<Remark> {
        Vec::new()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// As IMAP serves it.
    Whole(Bytes),
    /// It was expunged after it was listed.
    Gone,
    /// With the reason.
    Unreadable(String),
}

/// It names the file or folder that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    /// Nothing of the user's is missed, as with a stray file.
    Note(String),
    /// Something of the user's is left behind, so the transfer does not count as clean.
    Problem(String),
}
