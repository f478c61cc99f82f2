//! An account of this store as a source.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use store::portable::{Item, Moment, Numbers, Outline, Twin};
use store::{Account, Body, Entries, Entry, MessageNumber, Uid};

use crate::{Content, Error, Remark, Source};

const PAGE: usize = 1000;
pub(crate) const BODIES_AT_ONCE: usize = 16;

/// One moment of the account, whatever happens to it afterwards.
pub struct Stored {
    account: Account,
    moment: Moment,
    faults: Vec<String>,
    folder: usize,
    entries: Entries,
    listed: usize,
    first_seen: HashMap<MessageNumber, Twin>,
}

impl Stored {
    /// `Unavailable` while the account is locked.
    pub async fn open(account: Account) -> Result<Self, Error> {
        let moment = account.moment().await?;
        let faults = moment.outline.own.iter().flat_map(|own| own.lost_scripts.clone()).collect();
        Ok(Self {
            account,
            moment,
            faults,
            folder: 0,
            entries: Entries::default(),
            listed: 0,
            first_seen: HashMap::new(),
        })
    }
}

#[async_trait]
impl Source for Stored {
    async fn outline(&mut self) -> Result<Outline, Error> {
        Ok(self.moment.outline.clone())
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        let view = self.moment.views.get(folder).cloned().unwrap_or(Err(store::Error::NoSuchMailbox))?;
        (self.folder, self.entries, self.listed) = (folder, view.entries, 0);
        let store::Mailbox { uid_validity, uid_next, highest_modseq, .. } = view.mailbox;
        Ok(Some(Numbers { uid_validity, uid_next, highest_modseq: Some(highest_modseq) }))
    }

    async fn items(&mut self) -> Result<Vec<Item>, Error> {
        let page: Vec<&Entry> = (self.listed..self.listed + PAGE).map_while(|at| self.entries.nth(at)).collect();
        let mut items = self.account.items(&page).await?;
        self.listed += page.len();
        for (item, entry) in items.iter_mut().zip(page) {
            match self.first_seen.entry(entry.message()) {
                Slot::Occupied(first) => item.twin = Some(*first.get()),
                Slot::Vacant(slot) => drop(slot.insert(Twin { folder: self.folder, uid: item.uid })),
            }
        }
        Ok(items)
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
        let numbers: Option<Vec<_>> = uids.iter().map(|uid| self.entries.get(*uid).map(Entry::message)).collect();
        let numbers = numbers.ok_or(store::Error::Expunged)?;
        let reads = Vec::from_iter(self.account.bodies(&numbers).await?.into_iter().map(content_of));
        let mut contents: Vec<Content> = stream::iter(reads).buffered(BODIES_AT_ONCE).try_collect().await?;
        if contents.contains(&Content::Gone) {
            self.tell_lost_from_gone(uids, &mut contents).await?;
        }
        Ok(contents)
    }

    fn take_remarks(&mut self) -> Vec<Remark> {
        self.faults.drain(..).map(Remark::Problem).collect()
    }
}

impl Stored {
    /// A message without a record that is still in its mailbox has not been expunged.
    async fn tell_lost_from_gone(&self, uids: &[Uid], contents: &mut [Content]) -> Result<(), Error> {
        let Some(Ok(then)) = self.moment.views.get(self.folder) else { return Ok(()) };
        let now = match self.account.open(then.mailbox.id).view().await {
            Err(store::Error::NoSuchMailbox) => return Ok(()),
            now => now?.entries,
        };
        for (uid, content) in uids.iter().zip(contents) {
            if *content == Content::Gone && now.get(*uid).is_some() {
                *content = Content::Unreadable("its record is lost".into());
            }
        }
        Ok(())
    }
}

async fn content_of(body: Option<Body>) -> Result<Content, store::Error> {
    let Some(mut body) = body else { return Ok(Content::Gone) };
    let read = async {
        let (size, first) = (body.size(), body.read(0..u64::MAX).await?);
        if first.len() as u64 == size {
            return Ok(first);
        }
        let (mut whole, mut rest) = (BytesMut::with_capacity(size as usize), 0..size);
        while let Some(piece) = body.next_piece(&mut rest).await? {
            whole.extend_from_slice(&piece);
        }
        Ok(Bytes::from(whole))
    };
    match read.await {
        Ok(bytes) => Ok(Content::Whole(bytes)),
        Err(store::Error::Expunged) => Ok(Content::Gone),
        Err(store::Error::Damaged(why)) => Ok(Content::Unreadable(why)),
        Err(error) => Err(error),
    }
}
