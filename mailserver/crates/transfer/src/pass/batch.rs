//! One batch of a folder: compared by content, stored if it is missing, and read back.

use std::collections::BTreeMap;

use bytes::Bytes;
use store::portable::Item;
use store::{Uid, Uidl};

use super::course::Purpose;
use super::folder::FolderPass;
use super::pool::Pool;
use crate::target::{Digest, Placing};
use crate::{Content, Error};

#[derive(Clone)]
pub(super) struct Wanted {
    pub item: Item,
    /// What the account has under its UID, if that is the source's to give.
    pub held: Option<Item>,
}

struct Message {
    item: Item,
    bytes: Bytes,
    digest: Digest,
}

impl FolderPass<'_> {
    pub async fn store(&self, batch: Vec<(Wanted, Content)>) -> Result<(), Error> {
        let (mut new, mut present, mut merged) = (Vec::new(), Vec::new(), Vec::new());
        for (Wanted { item, held }, content) in batch {
            match content {
                Content::Gone => self.found.lock().counts.in_source -= 1,
                Content::Unreadable(why) => self.fail(item.uid, &format!("it cannot be read: {why}")),
                Content::Whole(bytes) => {
                    let message = Message { item, digest: blake3::hash(&bytes).into(), bytes };
                    match held {
                        Some(held) => present.push((message, held)),
                        None if self.exact.contains(&message.item.uid) => new.push(message),
                        None => merged.push(message),
                    }
                }
            }
        }
        // Before anything else is waited for, so that batches take their turns in order.
        let mut turn = self.pool.lock().await;
        // A batch that has failed has left none, as it may have lost matches. The pass ends with its error.
        let Some(mut pool) = turn.take() else { return Ok(()) };
        new.extend(self.check(present).await?);
        new.sort_by_key(|message| message.item.uid);
        let merged = self.unmatched(&mut pool, merged).await?;
        // A copy needs its original to be there, and a client that looks on needs UIDs to ascend.
        let kept = self.take_in(&new, true).await?;
        let given = self.take_in(&merged, false).await?;
        *turn = Some(pool);
        drop(turn);
        self.read_back(&new, &kept).await?;
        self.read_back(&merged, &given).await
    }

    /// Returns those that are to be copied again.
    async fn check(&self, present: Vec<(Message, Item)>) -> Result<Vec<Message>, Error> {
        let digests =
            self.pass.link.digests(self.mailbox, &Vec::from_iter(present.iter().map(|(_, held)| held))).await?;
        let mut again = Vec::new();
        for ((message, held), digest) in present.into_iter().zip(digests) {
            if digest == Some(message.digest) && (!self.mirrors() || self.agrees(&held, &message.item)) {
                self.count_equal(&held, &message.item);
            } else if self.mirrors() {
                again.push(message);
            } else {
                self.fail(held.uid, "the account has other bytes under this UID");
            }
        }
        self.remove(again.iter().map(|message| message.item.uid).collect()).await?;
        Ok(again)
    }

    async fn unmatched(&self, pool: &mut Pool, messages: Vec<Message>) -> Result<Vec<Message>, Error> {
        let (link, purpose) = (self.pass.link, self.pass.policy.purpose);
        pool.read(link, self.mailbox, messages.iter().map(|message| message.bytes.len() as u64).collect()).await?;
        let (mut missing, mut stale) = (Vec::new(), Vec::new());
        for message in messages {
            let Some(held) = pool.take(message.digest, message.item.uid) else {
                missing.push(message);
                continue;
            };
            self.count_equal(&held, &message.item);
            if purpose == Purpose::Replace && held.flags != message.item.flags {
                stale.push(Item { flags: message.item.flags, ..held });
            }
        }
        stale.sort_by_key(|item| item.uid);
        self.found.lock().counts.updated += stale.len() as u64;
        link.revise(self.mailbox, None, stale).await?;
        Ok(missing)
    }

    async fn take_in(&self, messages: &[Message], is_exact: bool) -> Result<Vec<Uid>, Error> {
        let policy = &self.pass.policy;
        let is_import = matches!(policy.purpose, Purpose::Mirror | Purpose::LateImport);
        let placing = |Message { item, bytes, .. }: &Message| {
            let mut item = item.clone();
            let twin = item.twin.filter(|_| is_exact);
            let original = twin.and_then(|twin| Some((*self.pass.mailboxes.lock().get(&twin.folder)?, twin.uid)));
            // Under another UID, POP3 clients would else not know it again.
            if let Some(numbers) = self.numbers.filter(|_| is_import && !(is_exact && self.has_same_validity())) {
                item.uidl.get_or_insert_with(|| Uidl::usual(numbers.uid_validity, item.uid));
            }
            (Placing { item, original }, bytes.clone())
        };
        let placings = messages.iter().map(placing).collect();
        let uids = self.pass.link.take_in(self.mailbox, is_exact.then_some(policy.source), placings).await?;
        let counts = &mut self.found.lock().counts;
        counts.copied += uids.len() as u64;
        counts.bytes += messages.iter().map(|message| message.bytes.len() as u64).sum::<u64>();
        Ok(uids)
    }

    async fn read_back(&self, messages: &[Message], uids: &[Uid]) -> Result<(), Error> {
        let (link, mut stored) = (self.pass.link, BTreeMap::new());
        let mut range = uids.first().zip(uids.last()).map_or(Uid(0)..Uid(0), |(first, last)| *first..Uid(last.0 + 1));
        while !range.is_empty() {
            let items = link.next_items(self.mailbox, &mut range).await?.into_iter();
            stored.extend(items.filter(|item| uids.binary_search(&item.uid).is_ok()).map(|item| (item.uid, item)));
        }
        let digests = link.digests(self.mailbox, &Vec::from_iter(stored.values())).await?;
        let stored =
            BTreeMap::from_iter(stored.into_iter().zip(digests).map(|((uid, item), digest)| (uid, (item, digest))));
        for (index, Message { item, digest, .. }) in messages.iter().enumerate() {
            let is_exact = self.exact.contains(&item.uid);
            match uids.get(index).and_then(|uid| stored.get(uid)) {
                None => self.fail(item.uid, "it is not in the account after it was stored"),
                Some((_, stored)) if *stored != Some(*digest) => self.fail(item.uid, "it reads back with other bytes"),
                Some((held, _)) if is_exact && !self.agrees(held, item) => {
                    self.fail(item.uid, "it reads back with other flags, dates or ids");
                }
                Some((held, _)) => self.count_equal(held, item),
            }
        }
        Ok(())
    }

    fn count_equal(&self, held: &Item, item: &Item) {
        self.count_present(held, item);
        self.found.lock().counts.same_content += 1;
    }
}
