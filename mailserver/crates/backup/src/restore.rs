//! Restoring from one backup: an account, or everything into an empty store.

use admin_api::{Backup, RestoreState, Restored, TransferReport};
use futures::{StreamExt, TryStreamExt, stream};
use store::{AccountName, MarkRefusal, Store};
use transfer::{Local, Pace, Restore};

use crate::format::{AccountCopy, Begun};
use crate::read::Reader;
use crate::repository::{AccountKey, BEGUN, CATALOG, REQUESTS_AT_ONCE, Repository, missing, numbered};
use crate::{Backups, Error, status};

const ACCOUNTS_PER_PAGE: usize = 128;
/// The one role that neither opens a mail port nor keeps store-wide state in memory.
const IDLE_ROLE: &str = "runner";

/// A complete backup, to read from.
pub struct Snapshot {
    backups: Backups,
    repository: Repository,
    pub backup: Backup,
}

#[derive(Default)]
pub struct AccountPage {
    pub accounts: Vec<AccountName>,
    /// Entries that cannot be read, so that their accounts are not known.
    pub damaged: Vec<String>,
    /// To go on after.
    pub cursor: String,
}

impl Backups {
    /// By default, the newest.
    pub async fn snapshot(&self, number: Option<u64>) -> Result<Snapshot, Error> {
        let repository = self.repository()?;
        let history = repository.history().await?;
        let backup = history.complete().rfind(|backup| number.is_none_or(|number| backup.number == number)).cloned();
        let which = number.map(|number| format!(" {number}")).unwrap_or_default();
        let backup = backup.ok_or_else(|| Error::NotFound(format!("the repository has no complete backup{which}")))?;
        Ok(Snapshot { backups: self.clone(), repository, backup })
    }
}

impl Reader {
    pub async fn restore(
        mut self,
        store: &Store,
        into: &AccountName,
        options: &Restore,
        pace: &Pace,
    ) -> Result<TransferReport, Error> {
        let report = transfer::restore(&mut self, &Local::new(store.clone(), into), options, pace).await;
        self.outage.map_or_else(|| Ok(report?), Err)
    }
}

impl Snapshot {
    /// With the problems that the backup had with it.
    async fn copy(&self, account: &AccountName) -> Result<(AccountCopy, Vec<String>), Error> {
        let number = self.backup.number;
        let entry = self.repository.entry(number, &AccountKey::of(account)).await?;
        let copy = entry.and_then(|entry| Some((entry.copy?, entry.problems)));
        copy.ok_or_else(|| Error::NotFound(format!("backup {number} has no account {:?}", account.as_str())))
    }

    /// The account's messages, and their bytes.
    pub async fn size(&self, account: &AccountName) -> Result<(u64, u64), Error> {
        self.copy(account).await.map(|(copy, _)| (copy.messages, copy.bytes))
    }

    /// Another account gets the mail, but shares it with nobody.
    pub async fn restore(
        &self,
        account: &AccountName,
        into: &AccountName,
        options: &Restore,
        pace: &Pace,
    ) -> Result<TransferReport, Error> {
        let (copy, problems) = self.copy(account).await?;
        let mut reader = Reader::open(&self.repository, AccountKey::of(account), copy.root).await?;
        if into != account {
            reader.share_nothing();
        }
        let mut report = reader.restore(&self.backups.store, into, options, pace).await?;
        report.notes.extend(problems.iter().map(|why| format!("the copy may be older than its backup: {why}")));
        Ok(report)
    }

    /// Start with an empty cursor. `None` at the end. It holds the keys of one account in 256 in memory.
    pub async fn accounts(&self, cursor: &str) -> Result<Option<AccountPage>, Error> {
        let (catalog, after) = (numbered(CATALOG, self.backup.number), AccountKey::parse(cursor));
        let first_shard = after.as_ref().map_or("", AccountKey::shard);
        let mut keys = Vec::new();
        for shard in self.repository.names(&catalog).await?.iter().filter(|shard| shard.as_str() >= first_shard) {
            let all: Vec<_> = self.repository.accounts(&catalog.clone().join(shard.as_str())).try_collect().await?;
            keys.extend(all.into_iter().filter(|key| Some(key) > after.as_ref()));
            if keys.len() >= ACCOUNTS_PER_PAGE {
                break;
            }
        }
        keys.sort();
        keys.truncate(ACCOUNTS_PER_PAGE);
        let Some(last) = keys.last() else { return Ok(None) };
        let mut page = AccountPage { cursor: last.as_str().into(), ..AccountPage::default() };
        let read = |key: AccountKey| async move { self.repository.entry(self.backup.number, &key).await };
        for entry in stream::iter(keys).map(read).buffered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await {
            match entry {
                Err(error @ Error::Damaged(_)) => page.damaged.push(error.to_string()),
                entry => page.accounts.extend(entry?.map(|entry| entry.account)),
            }
        }
        Ok(Some(page))
    }

    /// Whether everything may be restored: no process serves mail, and the store is empty or has part of this backup.
    pub async fn check_store(&self) -> Result<(), Error> {
        let store = &self.backups.store;
        let is_ours = |earlier: &Restored| (earlier.backup, &earlier.store) == (self.backup.number, &self.backup.store);
        let earlier = status(store).await?.restored.filter(is_ours);
        if earlier.is_none_or(|earlier| earlier.state == RestoreState::Whole)
            && let Some(account) = store.accounts(None, 1).await?.first()
        {
            return Err(Error::Refused(format!(
                "the store is not empty, as it has the account {:?}; restore into fresh pools, or name the accounts",
                account.as_str()
            )));
        }
        match store.servers().await?.iter().find(|process| process.role != IDLE_ROLE) {
            Some(process) => Err(Error::Busy(format!(
                "{} has the role {}; while everything is restored, only runners may run",
                process.host, process.role
            ))),
            None => Ok(()),
        }
    }

    /// Keeps servers from starting until [`Self::end_whole`], and restores the store-wide state. It can be repeated.
    pub async fn begin_whole(&self) -> Result<(), Error> {
        let (store, path) = (&self.backups.store, numbered(BEGUN, self.backup.number));
        let begun = self.repository.get::<Begun>(&path).await?.ok_or_else(|| missing(&path))?;
        self.check_store().await?;
        self.set(RestoreState::Begun).await?;
        // A server registers and then reads the state. So of the two, at least one sees the other.
        self.check_store().await?;
        store.restore_essentials(&begun.essentials).await.map_err(|refusal| match refusal {
            MarkRefusal::Store(error) => error.into(),
            refusal => Error::Busy(format!("the backup's marks cannot be enabled: {refusal}")),
        })
    }

    /// A backup that lacks accounts makes no store whole, or that one would age their last copies out.
    pub async fn end_whole(&self, is_whole: bool) -> Result<(), Error> {
        let Backup { number, ref store, .. } = self.backup;
        let good = self.repository.history().await?.last_good_before(number, store).filter(|_| !self.backup.is_good());
        let lost = self.repository.lost_accounts(good, number).await?;
        self.set(if is_whole && lost == 0 { RestoreState::Whole } else { RestoreState::Partial }).await?;
        match good.filter(|_| lost > 0) {
            Some(good) => Err(Error::Damaged(format!("it lacks {lost} accounts that backup {good} has"))),
            None => Ok(()),
        }
    }

    async fn set(&self, state: RestoreState) -> Result<(), Error> {
        let restored = Restored { backup: self.backup.number, store: self.backup.store.clone(), state };
        self.backups.change_status(|status| status.restored = Some(restored.clone())).await.map(drop)
    }
}
