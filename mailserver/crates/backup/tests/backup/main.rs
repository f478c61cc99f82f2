//! Backups of the simulated store, into memory and into a folder.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod costs;
mod crashes;
mod damage;
mod restores;
mod retention;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use admin_api::Backup;
use backup::object_store::memory::InMemory;
use backup::object_store::path::Path;
use backup::object_store::throttle::{ThrottleConfig, ThrottledStore};
use backup::object_store::{ObjectStore, ObjectStoreExt};
use backup::{Backups, Error, Location, Retention, Run, Settings};
use futures::TryStreamExt;
use store::portable::{Item, Outline};
use store::testing::{self, Cluster, Process};
use store::{Account, AccountName, MailboxId, MailboxPath, Quota, Uid, UidValidity};
use tokio_util::sync::CancellationToken;
use transfer::{Content, Pace, Restore, Source, Stored};

const ALICE: &str = "alice@example.org";
const BOB: &str = "bob@example.org";
const ONLY_THE_LAST: Retention = Retention { days: 0, weeks: 0 };
/// Each request to the repository takes so long, so that a test can stop between any two.
const REQUEST: Duration = Duration::from_millis(10);

fn name(account: &str) -> AccountName {
    AccountName::new(account).unwrap()
}

fn path(mailbox: &str) -> MailboxPath {
    MailboxPath::new(mailbox.split('/')).unwrap()
}

/// It does not compress.
fn message(subject: &str, size: usize) -> Vec<u8> {
    let mut body = vec![0; size];
    blake3::Hasher::new().update(subject.as_bytes()).finalize_xof().fill(&mut body);
    [format!("Subject: {subject}\r\n\r\n").into_bytes(), body].concat()
}

/// All of an account that a restore keeps, also after a disaster.
#[derive(Debug, PartialEq)]
struct Picture {
    outline: Outline,
    folders: BTreeMap<MailboxPath, (UidValidity, Vec<(Item, blake3::Hash)>)>,
}

struct Site {
    cluster: Cluster,
    process: Process,
    repository: Arc<InMemory>,
    settings: Settings,
}

impl Site {
    async fn new() -> Self {
        let (repository, wait) = (Arc::new(InMemory::new()), REQUEST);
        let slow = ThrottleConfig {
            wait_delete_per_call: wait,
            wait_get_per_call: wait,
            wait_list_per_call: wait,
            wait_list_with_delimiter_per_call: wait,
            wait_put_per_call: wait,
            ..ThrottleConfig::default()
        };
        let location = Location::Other(Arc::new(ThrottledStore::new(Arc::clone(&repository), slow)));
        let (cluster, settings) = (Cluster::new(1), Settings { sample: 0, ..Settings::new(location) });
        Self { process: cluster.start(store::Settings::default()).await.unwrap(), cluster, repository, settings }
    }

    /// An empty store with the same repository.
    async fn elsewhere(&self) -> Self {
        let (cluster, repository, settings) = (Cluster::new(2), Arc::clone(&self.repository), self.settings.clone());
        Self { process: cluster.start(store::Settings::default()).await.unwrap(), cluster, repository, settings }
    }

    fn backups(&self) -> Backups {
        Backups::new(self.process.store.clone(), self.settings.clone())
    }

    fn account(&self, account: &str) -> Account {
        self.process.store.account(&name(account), Quota::default())
    }

    async fn deliver(&self, account: &str, subjects: std::ops::Range<u32>, size: usize) {
        for subjects in Vec::from_iter(subjects).chunks(200) {
            let mut messages = Vec::new();
            for subject in subjects {
                let bytes = message(&format!("{account} {subject}"), size);
                messages.push(testing::incoming(&self.process.store, &bytes).await.unwrap().into());
            }
            self.account(account).append(MailboxId::INBOX, messages).await.unwrap();
        }
        self.process.store.settle().await;
    }

    async fn expunge(&self, account: &str, uids: std::ops::RangeInclusive<u32>) {
        self.account(account).open(MailboxId::INBOX).remove(Some(&Vec::from_iter(uids.map(Uid)))).await.unwrap();
    }

    async fn complete(&self, run: &Run) -> Result<Backup, Error> {
        let (stop, accounts) = (CancellationToken::new(), self.process.store.accounts(None, 1000).await.unwrap());
        for account in &accounts {
            if let Err(error) = run.save(account, &stop).await {
                run.give_up(account, &error.to_string()).await?;
            }
        }
        run.finish(accounts.len() as u64, &stop).await
    }

    async fn back_up(&self) -> Backup {
        self.complete(&self.backups().begin().await.unwrap()).await.unwrap()
    }

    async fn numbers(&self) -> Vec<u64> {
        self.backups().list().await.unwrap().iter().map(|backup| backup.number).collect()
    }

    async fn restore(&self, number: Option<u64>, account: &str) -> Result<admin_api::TransferReport, Error> {
        let snapshot = self.backups().snapshot(number).await?;
        snapshot.restore(&name(account), &name(account), &Restore::default(), &Pace::default()).await
    }

    /// What a restore into an empty store gives.
    async fn in_backup(&self, number: Option<u64>, account: &str) -> Picture {
        let other = self.elsewhere().await;
        let report = other.restore(number, account).await.unwrap();
        assert!(report.is_clean(), "{report:?}");
        other.picture(account).await
    }

    async fn picture(&self, account: &str) -> Picture {
        let mut source = Stored::open(self.account(account)).await.unwrap();
        let (outline, mut folders) = (Outline { own: None, ..source.outline().await.unwrap() }, BTreeMap::new());
        for (place, folder) in outline.folders.iter().enumerate().filter(|(_, folder)| folder.is_selectable) {
            let (numbers, mut all) = (source.open(place).await.unwrap().unwrap(), Vec::new());
            while let items @ [_, ..] = &source.items().await.unwrap()[..] {
                let contents = source.contents(&Vec::from_iter(items.iter().map(|item| item.uid))).await.unwrap();
                for (item, content) in items.iter().zip(contents) {
                    let bytes = if let Content::Whole(bytes) = content { Some(bytes) } else { None };
                    all.push((Item { message: None, ..item.clone() }, blake3::hash(&bytes.unwrap())));
                }
            }
            folders.insert(folder.path.clone(), (numbers.uid_validity, all));
        }
        Picture { outline, folders }
    }

    /// With their sizes, the largest first.
    async fn objects(&self, folder: &str) -> Vec<(Path, u64)> {
        let listed = self.repository.list(Some(&folder.into())).map_ok(|object| (object.location, object.size));
        let mut objects: Vec<_> = listed.try_collect().await.unwrap();
        objects.sort_by_key(|(_, size)| u64::MAX - size);
        objects
    }

    async fn stored_bytes(&self) -> u64 {
        self.objects("accounts").await.iter().map(|(_, size)| size).sum()
    }

    async fn spoil(&self, object: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.repository.get(object).await.unwrap().bytes().await.unwrap().to_vec();
        change(&mut bytes);
        self.repository.put(object, bytes.into()).await.unwrap();
    }
}
