//! The messages of a folder that the source's can be matched with by content.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use store::portable::Item;
use store::{MailboxId, Uid};

use crate::Error;
use crate::target::{Digest, Link};

/// Each is matched at most once, so two equal messages stay two. Only those of a size that the source
/// has too are read.
#[derive(Default)]
pub(super) struct Pool {
    unread: HashMap<u64, Vec<Item>>,
    read: HashMap<Option<Digest>, BTreeMap<Uid, Item>>,
}

impl Pool {
    pub async fn of(link: &Link<'_>, mailbox: MailboxId, mut uids: Range<Uid>) -> Result<Self, Error> {
        let mut pool = Self::default();
        while !uids.is_empty() {
            for item in link.next_items(mailbox, &mut uids).await? {
                pool.unread.entry(item.size).or_default().push(item);
            }
        }
        Ok(pool)
    }

    /// Before any of these sizes is looked for.
    pub async fn read(&mut self, link: &Link<'_>, mailbox: MailboxId, sizes: Vec<u64>) -> Result<(), Error> {
        let items = Vec::from_iter(sizes.iter().filter_map(|size| self.unread.remove(size)).flatten());
        let digests = link.digests(mailbox, &Vec::from_iter(&items)).await?;
        for (item, digest) in items.into_iter().zip(digests) {
            self.read.entry(digest).or_default().insert(item.uid, item);
        }
        Ok(())
    }

    /// One with this digest, if possible under this UID.
    pub fn take(&mut self, digest: Digest, uid: Uid) -> Option<Item> {
        let equal = self.read.get_mut(&Some(digest))?;
        equal.remove(&uid).or_else(|| Some(equal.pop_last()?.1))
    }

    pub fn into_unmatched(self) -> Vec<Uid> {
        let read = self.read.into_values().flat_map(BTreeMap::into_keys);
        read.chain(self.unread.into_values().flatten().map(|item| item.uid)).collect()
    }
}
