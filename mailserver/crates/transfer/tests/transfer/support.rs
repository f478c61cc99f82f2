use std::collections::BTreeMap;
use std::num::NonZeroU32;

use admin_api::TransferReport;
use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;
use store::portable::{Folder, Item, Numbers, Outline};
use store::testing::{self, Cluster, Process};
use store::{
    Account, AccountName, Flags, InternalDate, MailboxPath, MailboxView, ModSeq, Quota, Settings, Uid, UidValidity,
};
use transfer::{Archive, Content, Error, Import, Local, Pace, Restore, Source, Stored};

pub const ALICE: &str = "alice@example.org";
pub const BOB: &str = "bob@example.org";

pub async fn start(seed: u64) -> (Cluster, Process) {
    let cluster = Cluster::new(seed);
    let settings = Settings { mailbox_shard_size: NonZeroU32::new(300).unwrap(), ..Settings::default() };
    let process = cluster.start(settings).await.unwrap();
    (cluster, process)
}

pub fn account(process: &Process, name: &str) -> Account {
    process.store.account(&AccountName::new(name).unwrap(), Quota::default())
}

pub fn target(process: &Process, name: &str) -> Local {
    Local::new(process.store.clone(), &AccountName::new(name).unwrap())
}

pub fn path(text: &str) -> MailboxPath {
    MailboxPath::new(text.split('/')).unwrap()
}

pub fn flags(names: &str) -> Flags {
    names.split_whitespace().fold(Flags::default(), |flags, name| flags.with_named(name).unwrap())
}

pub fn mail(tag: impl std::fmt::Display) -> Bytes {
    format!("Subject: {tag}\r\n\r\nThis is {tag}.\r\n").into()
}

pub async fn view(account: &Account, name: &str) -> MailboxView {
    account.open(account.mailboxes().await.unwrap().find(&path(name)).unwrap().id).view().await.unwrap()
}

pub async fn append(process: &Process, account: &Account, name: &str, tag: &str) -> Uid {
    let content = testing::incoming(&process.store, &mail(tag)).await.unwrap();
    account.append(view(account, name).await.mailbox.id, vec![content.into()]).await.unwrap().uids[0]
}

/// Such as `3=a 7=b`.
pub async fn listing(account: &Account, name: &str) -> String {
    let mut all = Vec::new();
    for entry in view(account, name).await.entries.iter() {
        let bytes = String::from_utf8(testing::read(account, entry.message()).await.unwrap()).unwrap();
        all.push(format!("{}={}", entry.uid(), bytes.lines().next().unwrap().strip_prefix("Subject: ").unwrap()));
    }
    all.join(" ")
}

type Messages = BTreeMap<Uid, (Item, Content)>;

/// Another server's account, in memory.
#[derive(Clone, Default)]
pub struct Other {
    pub outline: Outline,
    pub folders: BTreeMap<MailboxPath, (Option<Numbers>, Messages)>,
    /// Contents that it gives before it goes away.
    pub lasts_for: Option<usize>,
    pub contents_read: usize,
    open: Option<(MailboxPath, Uid)>,
}

impl Other {
    pub fn new() -> Self {
        let mut other = Self { outline: Outline { is_whole: true, ..Outline::default() }, ..Self::default() };
        other.create("INBOX", 1000);
        other
    }

    pub fn create(&mut self, name: &str, validity: u32) {
        let numbers =
            Numbers { uid_validity: UidValidity(validity), uid_next: Uid(1), highest_modseq: Some(ModSeq(1)) };
        self.delete(name);
        self.outline.folders.push(Folder::named(path(name)));
        self.folders.insert(path(name), (Some(numbers), BTreeMap::new()));
    }

    pub fn delete(&mut self, name: &str) {
        self.outline.folders.retain(|folder| folder.path != path(name));
    }

    pub fn put(&mut self, name: &str, uid: u32, tag: &str) -> &mut (Item, Content) {
        let (numbers, messages) = self.folders.get_mut(&path(name)).unwrap();
        let modseq = numbers.as_mut().and_then(|numbers| {
            numbers.uid_next = numbers.uid_next.max(Uid(uid + 1));
            numbers.highest_modseq = numbers.highest_modseq.map(|highest| ModSeq(highest.0 + 500));
            numbers.highest_modseq
        });
        let time = Timestamp::from_second(1_000_000_000 + i64::from(uid % 1000)).unwrap();
        let received = Some(InternalDate { time, offset: Offset::constant(2) });
        let item = Item { uid: Uid(uid), modseq, received, size: 40, ..Item::default() };
        messages.entry(Uid(uid)).insert_entry((item, Content::Whole(mail(tag)))).into_mut()
    }

    pub fn expunge(&mut self, name: &str, uid: u32) {
        self.folders.get_mut(&path(name)).unwrap().1.remove(&Uid(uid));
    }

    pub async fn pass(&mut self, process: &Process, is_final: bool, quick: bool) -> Result<TransferReport, Error> {
        let options = Import { source: "other".into(), is_final, quick };
        transfer::import(self, &target(process, ALICE), &options, &Pace::default()).await
    }

    pub async fn pre_copy(&mut self, process: &Process) -> TransferReport {
        clean(self.pass(process, false, true).await)
    }

    pub async fn last(&mut self, process: &Process) -> TransferReport {
        clean(self.pass(process, true, false).await)
    }
}

pub fn clean(report: Result<TransferReport, Error>) -> TransferReport {
    let report = report.unwrap();
    assert!(report.is_clean() && report.total.differing == 0, "{report:#?}");
    report
}

#[async_trait]
impl Source for Other {
    async fn outline(&mut self) -> Result<Outline, Error> {
        Ok(self.outline.clone())
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        let (path, _) = self.open.insert((self.outline.folders[folder].path.clone(), Uid(0)));
        Ok(self.folders.get(path).ok_or(Error::Folder("it cannot be opened".into()))?.0)
    }

    async fn items(&mut self) -> Result<Vec<Item>, Error> {
        let (path, next) = self.open.as_mut().unwrap();
        let page = Vec::from_iter(self.folders[path].1.range(*next..).take(700).map(|(_, (item, _))| item.clone()));
        *next = page.last().map_or(*next, |last| Uid(last.uid.0 + 1));
        Ok(page)
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
        self.contents_read += uids.len();
        if self.lasts_for.is_some_and(|most| self.contents_read > most) {
            return Err(Error::Unavailable("the source is away".into()));
        }
        Ok(uids.iter().map(|uid| self.folders[&self.open.as_ref().unwrap().0].1[uid].1.clone()).collect())
    }
}

pub async fn export(account: &Account) -> Vec<u8> {
    let mut bytes = Vec::new();
    transfer::write_archive(&mut Stored::open(account.clone()).await.unwrap(), &mut bytes).await.unwrap();
    bytes
}

pub async fn restore(process: &Process, name: &str, archive: &[u8], options: Restore) -> Result<TransferReport, Error> {
    transfer::restore(&mut Archive::open(archive).await?, &target(process, name), &options, &Pace::default()).await
}

/// All that a source shows, less what is particular to one store.
pub async fn everything(account: &Account) -> (Outline, Vec<(Option<Numbers>, Vec<(Item, Content)>)>) {
    let mut source = Stored::open(account.clone()).await.unwrap();
    let (mut outline, mut folders) = (source.outline().await.unwrap(), Vec::new());
    for index in (0..outline.folders.len()).filter(|index| outline.folders[*index].is_selectable) {
        let (numbers, items) = (source.open(index).await.unwrap(), source.items().await.unwrap());
        let contents = source.contents(&Vec::from_iter(items.iter().map(|item| item.uid))).await.unwrap();
        folders.push((numbers, items.into_iter().map(|item| Item { message: None, ..item }).zip(contents).collect()));
    }
    let own = outline.own.as_mut().unwrap();
    (own.account, own.registry, own.commit, own.time) = (AccountName::smoke_test(), String::new(), 0, Timestamp::MIN);
    (outline, folders)
}
