//! An account in a backup, as a source for a restore.

use std::collections::{BTreeMap, VecDeque};

use async_trait::async_trait;
use store::Uid;
use store::portable::{Item, Numbers, Outline};
use transfer::{Content, Source};

use crate::Error;
use crate::format::{ObjectId, Root};
use crate::pack::Table;
use crate::repository::{AccountKey, Repository};
use crate::runs::Runs;

const TABLES_KEPT: usize = 32;

pub(crate) struct Reader {
    repository: Repository,
    key: AccountKey,
    root: Root,
    runs: Runs,
    /// Those of the open folder that are still to come.
    pages: VecDeque<ObjectId>,
    /// The message of each UID in the last page, and its size.
    messages: BTreeMap<Uid, (u64, u64)>,
    /// Each with its pack's place, the newest last.
    tables: VecDeque<(usize, Table)>,
    /// Why the repository last failed, which `transfer::Error` cannot tell from the store's failing.
    pub outage: Option<Error>,
}

impl Reader {
    pub async fn open(repository: &Repository, key: AccountKey, root: ObjectId) -> Result<Self, Error> {
        let root: Root = repository.object(&key, root).await?;
        let (pages, messages, tables) = Default::default();
        let runs = Runs::of(&root.packs);
        Ok(Self { repository: repository.clone(), key, root, runs, pages, messages, tables, outage: None })
    }

    /// So that a copy of the account appears in nobody's list of shared mailboxes, and sends no mail on.
    pub fn share_nothing(&mut self) {
        let outline = &mut self.root.outline;
        outline.folders.iter_mut().for_each(|folder| folder.acl = None);
        outline.scripts.iter_mut().flatten().for_each(|script| script.is_active = false);
        outline.own.iter_mut().for_each(|own| own.vacation.is_enabled = false);
    }

    fn failure(&mut self, error: Error) -> transfer::Error {
        match &error {
            Error::Damaged(_) => transfer::Error::Folder(error.to_string()),
            Error::NotFound(_) | Error::Refused(_) => transfer::Error::Refused(error.to_string()),
            Error::Stopped => transfer::Error::Stopped,
            Error::Busy(why) => transfer::Error::Unavailable(why.clone()),
            Error::Repository(_) => transfer::Error::Unavailable(self.outage.insert(error).to_string()),
        }
    }

    async fn read(&mut self, place: usize, messages: &[(u64, u64)]) -> Result<Vec<Content>, Error> {
        let damaged = || Error::Damaged("a pack lacks a message that it should have".into());
        let pack = self.root.packs.get(place).ok_or_else(damaged)?;
        let known = self.tables.iter().position(|(known, _)| *known == place);
        let table = match known.and_then(|at| self.tables.remove(at)) {
            Some((_, table)) => table,
            None => self.repository.table(&self.key, pack).await?,
        };
        let rows: Option<_> = messages.iter().map(|(message, size)| Some((*table.get(message)?, *size))).collect();
        self.tables.push_back((place, table));
        if self.tables.len() > TABLES_KEPT {
            self.tables.pop_front();
        }
        self.repository.contents(&self.key, pack, rows.ok_or_else(damaged)?).await
    }
}

#[async_trait]
impl Source for Reader {
    async fn outline(&mut self) -> Result<Outline, transfer::Error> {
        Ok(self.root.outline.clone())
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, transfer::Error> {
        let listing = self.root.listings.get(folder).filter(|listing| listing.numbers.is_some());
        let listing = listing.ok_or_else(|| transfer::Error::Folder("the backup has no listing of it".into()))?;
        self.pages = listing.pages.iter().copied().collect();
        Ok(listing.numbers)
    }

    async fn items(&mut self) -> Result<Vec<Item>, transfer::Error> {
        let Some(page) = self.pages.pop_front() else { return Ok(Vec::new()) };
        let items: Vec<Item> = self.repository.object(&self.key, page).await.map_err(|error| self.failure(error))?;
        self.messages = items.iter().filter_map(|item| Some((item.uid, (item.message?.0, item.size)))).collect();
        Ok(items)
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, transfer::Error> {
        let mut contents = vec![Content::Unreadable("it was damaged when the backup was made".into()); uids.len()];
        let mut by_pack = BTreeMap::<usize, (Vec<usize>, Vec<(u64, u64)>)>::new();
        for (at, uid) in uids.iter().enumerate() {
            if let Some(&(message, size)) = self.messages.get(uid)
                && let Some(pack) = self.runs.pack_of(message)
            {
                by_pack.entry(pack).or_default().extend([(at, (message, size))]);
            }
        }
        for (pack, (places, messages)) in by_pack {
            let found = match self.read(pack, &messages).await {
                Err(error @ Error::Damaged(_)) => vec![Content::Unreadable(error.to_string()); messages.len()],
                found => found.map_err(|error| self.failure(error))?,
            };
            places.into_iter().zip(found).for_each(|(at, content)| contents[at] = content);
        }
        Ok(contents)
    }
}
