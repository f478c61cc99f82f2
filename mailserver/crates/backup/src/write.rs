//! One account into the repository: only the pages and the messages that its last copy lacks.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use serde::Serialize;
use store::portable::Item;
use store::{AccountName, MailboxPath};
use tokio_util::sync::CancellationToken;
use transfer::{Content, Remark, Source};

use crate::format::{AccountCopy, Checksum, Draft, Entry, Listing, ObjectId, Pack, Plain, Root};
use crate::repository::{AccountKey, Repository, unless_damaged};
use crate::runs::Runs;
use crate::{Error, pack};

const MAX_PAGE_ITEMS: usize = 1000;
const MAX_PACK_MESSAGES: usize = 4096;
const PACKS_PER_DRAFT: usize = 8;
const MAX_NAMED_PROBLEMS: usize = 10;

/// About one UID in 512 ends a page, wherever the page began. So a change moves no other page's bounds.
fn ends_page(item: &Item) -> bool {
    item.uid.0.wrapping_mul(0x9E37_79B9) >> 23 == 0
}

fn number(item: &Item) -> Result<u64, Error> {
    item.message.map(|message| message.0).ok_or_else(|| Error::Refused("a message has no number".into()))
}

pub(crate) fn fate(has_copy: bool) -> &'static str {
    if has_copy { "its earlier copy is kept" } else { "this backup lacks it" }
}

pub(crate) struct Writer<'a> {
    repository: &'a Repository,
    stop: &'a CancellationToken,
    backup: u64,
    pack_bytes: u64,
    key: AccountKey,
    entry: Entry,
    registry: String,
    old_pages: HashMap<Checksum, ObjectId>,
    old_listings: BTreeMap<MailboxPath, Listing>,
    /// Those of the last copy and of the draft, and then the new ones.
    packs: Vec<Pack>,
    /// The packs that are mostly expunged mail, and whose other messages are therefore packed anew.
    sparse: BTreeSet<usize>,
    in_last_copy: Runs,
    /// In the packs that this backup has written, also in earlier attempts.
    drafted: Runs,
    used: Runs,
    /// For the next pack.
    waiting: Vec<(u64, Bytes)>,
    waiting_bytes: u64,
    packs_since_draft: usize,
    has_draft: bool,
}

impl<'a> Writer<'a> {
    pub fn new(
        repository: &'a Repository,
        backup: u64,
        pack_bytes: u64,
        account: &AccountName,
        stop: &'a CancellationToken,
    ) -> Self {
        Self {
            repository,
            stop,
            backup,
            pack_bytes,
            key: AccountKey::of(account),
            entry: Entry {
                account: account.clone(),
                copy: None,
                uploaded_bytes: 0,
                problem_count: 0,
                problems: vec![],
            },
            registry: String::new(),
            old_pages: HashMap::new(),
            old_listings: BTreeMap::new(),
            packs: Vec::new(),
            sparse: BTreeSet::new(),
            in_last_copy: Runs::default(),
            drafted: Runs::default(),
            used: Runs::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            packs_since_draft: 0,
            has_draft: false,
        }
    }

    /// The entry is for the caller to create.
    pub async fn write(mut self, source: &mut dyn Source, last: Option<&AccountCopy>) -> Result<Entry, Error> {
        let outline = source.outline().await?;
        let own = outline.own.as_ref().ok_or_else(|| Error::Refused("it is not an account of a store".into()))?;
        let revision = (own.registry.clone(), own.commit);
        self.registry.clone_from(&own.registry);
        self.build_on(last.filter(|last| !last.is_suspect && last.revision.0 == own.registry)).await?;

        let (mut listings, mut totals) = (Vec::new(), (0, 0));
        for (place, folder) in outline.folders.iter().enumerate() {
            let listing = match folder.is_selectable {
                true => self.folder(source, place, &folder.path, &mut totals).await,
                false => Ok(Listing::default()),
            };
            if matches!(listing, Err(Error::Stopped | Error::Busy(_))) {
                self.flush().await?;
                self.save_draft().await?;
            }
            listings.push(listing?);
        }
        for remark in source.take_remarks() {
            if let Remark::Problem(problem) = remark {
                self.problem(problem);
            }
        }
        self.flush().await?;
        let root = self.object(&Root { outline, listings, packs: self.used.describe(&self.packs) }).await?;
        if self.has_draft {
            self.repository.delete(vec![self.key.draft(self.backup)]).await?;
        }
        let (messages, bytes) = totals;
        Ok(Entry { copy: Some(AccountCopy { root, revision, messages, bytes, is_suspect: false }), ..self.entry })
    }

    /// What has vanished from the repository, or has another size, is uploaded again.
    async fn build_on(&mut self, last: Option<&AccountCopy>) -> Result<(), Error> {
        let (repository, key) = (self.repository, &self.key);
        let sizes = repository.sizes(key).await?;
        let is_whole = |pack: &Pack| sizes.get(&key.object(pack.id)) == Some(&pack.table.1);
        if let Some(last) = last
            && let Some(root) = unless_damaged(repository.object::<Root>(key, last.root).await)?
        {
            let pages = root.pages().filter(|page| sizes.contains_key(&key.object(*page)));
            self.old_pages = pages.map(|page| (page.checksum, page)).collect();
            self.old_listings = root.outline.folders.into_iter().map(|folder| folder.path).zip(root.listings).collect();
            self.packs = root.packs.into_iter().filter(is_whole).collect();
            self.in_last_copy = Runs::of(&self.packs);
            let places = self.packs.iter().enumerate();
            self.sparse = places.filter(|(_, pack)| pack.used_bytes < pack.bytes / 2).map(|(place, _)| place).collect();
        }
        self.has_draft = sizes.contains_key(&key.draft(self.backup));
        if self.has_draft {
            let draft = unless_damaged(repository.get::<Draft>(&key.draft(self.backup)).await)?.flatten();
            let packs = draft.filter(|draft| draft.registry == self.registry).map(|draft| draft.packs);
            for pack in packs.into_iter().flatten().filter(is_whole) {
                for message in pack.messages.iter().flat_map(|(first, last)| *first..=*last).take(MAX_PACK_MESSAGES) {
                    self.drafted.insert(message, self.packs.len());
                }
                self.entry.uploaded_bytes += pack.table.1;
                self.packs.push(pack);
            }
        }
        self.packs.iter_mut().for_each(|pack| pack.used_bytes = 0);
        Ok(())
    }

    async fn folder(
        &mut self,
        source: &mut dyn Source,
        place: usize,
        path: &MailboxPath,
        totals: &mut (u64, u64),
    ) -> Result<Listing, Error> {
        let numbers = match source.open(place).await {
            Err(transfer::Error::Folder(why)) => return self.keep_folder(path, &why, totals).await,
            numbers => numbers?,
        };
        let (mut listing, mut page) = (Listing { numbers, pages: Vec::new() }, Vec::new());
        loop {
            let items = source.items().await?;
            if items.is_empty() {
                break;
            }
            let gone = self.contents(source, path, &items).await?;
            for item in items.into_iter().filter(|item| number(item).is_ok_and(|number| !gone.contains(&number))) {
                *totals = (totals.0 + 1, totals.1 + item.size);
                let is_last = ends_page(&item) || page.len() + 1 == MAX_PAGE_ITEMS;
                page.push(item);
                if is_last {
                    listing.pages.push(self.object(&std::mem::take(&mut page)).await?);
                }
            }
        }
        if !page.is_empty() {
            listing.pages.push(self.object(&page).await?);
        }
        Ok(listing)
    }

    /// A folder that is damaged in the store stays as the last copy has it, and holds up no other.
    async fn keep_folder(&mut self, path: &MailboxPath, why: &str, totals: &mut (u64, u64)) -> Result<Listing, Error> {
        let old = self.old_listings.remove(path).filter(|old| old.numbers.is_some());
        self.problem(format!("{}: {why}; {}", path.leaves().join("/"), fate(old.is_some())));
        let mut listing = old.unwrap_or_default();
        for page in &mut listing.pages {
            let mut items: Vec<Item> = self.repository.object(&self.key, *page).await?;
            for item in &mut items {
                // It names a folder by its place in the old outline.
                item.twin = None;
                *totals = (totals.0 + 1, totals.1 + item.size);
                let message = number(item)?;
                if let Some(pack) = self.in_last_copy.pack_of(message).filter(|_| self.used.pack_of(message).is_none())
                {
                    self.reuse(message, pack, item.size);
                }
            }
            *page = self.object(&items).await?;
        }
        Ok(listing)
    }

    /// Sees to it that a pack has each of these. Returns the messages that have been expunged meanwhile.
    async fn contents(
        &mut self,
        source: &mut dyn Source,
        path: &MailboxPath,
        items: &[Item],
    ) -> Result<BTreeSet<u64>, Error> {
        let (mut wanted, mut seen, mut gone) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for item in items {
            let message = number(item)?;
            if self.used.pack_of(message).is_none() && seen.insert(message) {
                let old = self.in_last_copy.pack_of(message).filter(|pack| !self.sparse.contains(pack));
                match self.drafted.pack_of(message).or(old) {
                    Some(pack) => self.reuse(message, pack, item.size),
                    None => wanted.push((message, item)),
                }
            }
        }
        let mut rest = &wanted[..];
        while !self.stop.is_cancelled() {
            if rest.is_empty() {
                return Ok(gone);
            }
            let mut room = self.pack_bytes.saturating_sub(self.waiting_bytes);
            let fitting =
                rest.iter().take_while(|(_, item)| room.checked_sub(item.size).map(|left| room = left).is_some());
            let now;
            (now, rest) = rest.split_at(fitting.count().max(1));
            let contents = source.contents(&now.iter().map(|(_, item)| item.uid).collect::<Vec<_>>()).await?;
            if contents.len() != now.len() {
                return Err(Error::Refused("the store did not give every message".into()));
            }
            for (&(message, item), content) in now.iter().zip(contents) {
                match (content, self.in_last_copy.pack_of(message)) {
                    (Content::Whole(bytes), _) => self.add(message, bytes).await?,
                    (Content::Gone, _) => drop(gone.insert(message)),
                    (Content::Unreadable(why), old) => {
                        let fate = fate(old.is_some());
                        self.problem(format!("{}, UID {}: {why}; {fate}", path.leaves().join("/"), item.uid));
                        old.into_iter().for_each(|pack| self.reuse(message, pack, item.size));
                    }
                }
            }
        }
        Err(Error::Stopped)
    }

    fn reuse(&mut self, message: u64, place: usize, size: u64) {
        self.used.insert(message, place);
        if let Some(pack) = self.packs.get_mut(place) {
            pack.used_bytes += size;
        }
    }

    async fn add(&mut self, message: u64, bytes: Bytes) -> Result<(), Error> {
        self.used.insert(message, self.packs.len());
        self.drafted.insert(message, self.packs.len());
        self.waiting_bytes += bytes.len() as u64;
        self.waiting.push((message, bytes));
        if self.waiting_bytes >= self.pack_bytes || self.waiting.len() >= MAX_PACK_MESSAGES {
            self.flush().await?;
            if self.packs_since_draft >= PACKS_PER_DRAFT {
                self.save_draft().await?;
            }
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Error> {
        if !self.waiting.is_empty() {
            let (pack, bytes) = pack::build(self.backup, std::mem::take(&mut self.waiting)).await?;
            self.upload(pack.id, bytes).await?;
            self.packs.push(pack);
            (self.waiting_bytes, self.packs_since_draft) = (0, self.packs_since_draft + 1);
        }
        Ok(())
    }

    async fn save_draft(&mut self) -> Result<(), Error> {
        if self.packs_since_draft > 0 {
            let draft = Draft { registry: self.registry.clone(), packs: self.drafted.describe(&self.packs) };
            self.repository.put(&self.key.draft(self.backup), Plain::of(&draft)?.seal()?).await?;
            (self.packs_since_draft, self.has_draft) = (0, true);
        }
        Ok(())
    }

    async fn object(&mut self, value: &(impl Serialize + Sync)) -> Result<ObjectId, Error> {
        let plain = Plain::of(value)?;
        if let Some(old) = self.old_pages.get(&plain.checksum) {
            return Ok(*old);
        }
        let id = ObjectId { backup: self.backup, checksum: plain.checksum };
        self.upload(id, plain.seal()?).await.map(|()| id)
    }

    async fn upload(&mut self, id: ObjectId, bytes: Bytes) -> Result<(), Error> {
        self.entry.uploaded_bytes += bytes.len() as u64;
        self.repository.put(&self.key.object(id), bytes).await
    }

    fn problem(&mut self, problem: String) {
        tracing::error!(event = "backup_problem", account = %self.entry.account, problem, "a backup is not whole");
        self.entry.problem_count += 1;
        if self.entry.problems.len() < MAX_NAMED_PROBLEMS {
            self.entry.problems.push(problem);
        }
    }
}
