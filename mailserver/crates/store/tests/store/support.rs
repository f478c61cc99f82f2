use std::num::NonZeroU32;
use std::time::Duration;

use objects::{Faults, Namespace, ObjectId, Objects, Pool};
use store::testing::{self, Cluster, Process};
use store::{
    Account, AccountName, Entry, Error, FlagUpdate, Flags, MailboxId, MailboxPath, Quota, Settings, SystemFlag, Uid,
};

pub const INBOX: MailboxId = MailboxId::INBOX;
pub const ALICE: &str = "alice@example.org";

/// Every bound is low, so that a short test crosses it.
pub fn small() -> Settings {
    Settings {
        chunk_size: NonZeroU32::new(1000).unwrap(),
        mailbox_shard_size: NonZeroU32::new(100).unwrap(),
        log_retention: 150,
        bounds: store::Bounds { thread_object_keys: 60, ..Default::default() },
        ..Settings::default()
    }
}

pub fn with_latency() -> Faults {
    Faults { latency: Duration::from_millis(1)..Duration::from_millis(8), ..Faults::default() }
}

/// A cluster and two processes on it.
pub async fn two(settings: Settings) -> (Cluster, Process, Process) {
    let cluster = Cluster::new(1);
    let first = cluster.start(settings.clone()).await.unwrap();
    let second = cluster.start(settings).await.unwrap();
    (cluster, first, second)
}

pub fn account(process: &Process, name: &str) -> Account {
    process.store.account(&AccountName::new(name).unwrap(), Quota::default())
}

pub fn alice(process: &Process) -> Account {
    account(process, ALICE)
}

pub fn path(text: &str) -> MailboxPath {
    MailboxPath::new(text.split('/')).unwrap()
}

pub fn mail(tag: impl std::fmt::Display) -> Vec<u8> {
    format!("Message-ID: <{tag}@example.org>\r\nSubject: about {tag}\r\n\r\nThis is {tag}.\r\n").into_bytes()
}

pub async fn append(process: &Process, account: &Account, mailbox: MailboxId, bytes: &[u8]) -> Result<Uid, Error> {
    let content = testing::incoming(&process.store, bytes).await?;
    Ok(account.append(mailbox, vec![content.into()]).await?.uids[0])
}

pub async fn deliver(process: &Process, bytes: &[u8]) -> Result<Uid, Error> {
    append(process, &alice(process), INBOX, bytes).await
}

pub async fn fill(process: &Process, mailbox: MailboxId, count: usize) -> Vec<Uid> {
    let mut uids = Vec::new();
    for tag in 0..count {
        uids.push(append(process, &alice(process), mailbox, &mail(tag)).await.unwrap());
    }
    uids
}

pub async fn entries(account: &Account, mailbox: MailboxId) -> Vec<Entry> {
    account.open(mailbox).view().await.unwrap().entries.iter().cloned().collect()
}

pub async fn contents(account: &Account, mailbox: MailboxId) -> Vec<Vec<u8>> {
    let mut contents = Vec::new();
    for entry in entries(account, mailbox).await {
        contents.push(testing::read(account, entry.message()).await.unwrap());
    }
    contents
}

pub fn add(flag: SystemFlag) -> FlagUpdate {
    FlagUpdate::Add(Flags::default().with(flag))
}

pub async fn objects_of_alice(cluster: &Cluster, pool: &Pool) -> Vec<ObjectId> {
    let page = cluster.simulated.list(pool, Some(&Namespace::new(ALICE)), None, 1000).await.unwrap();
    assert!(page.next.is_none());
    page.objects
}

/// Checks the account as a process that has never seen it, before and after a checkpoint.
pub async fn close(cluster: &Cluster) {
    let process = cluster.start(small()).await.unwrap();
    testing::check(&alice(&process)).await.unwrap();
    testing::checkpoint(&alice(&process)).await.unwrap();
    testing::empty_caches(&process.store);
    testing::check(&alice(&process)).await.unwrap();
}
