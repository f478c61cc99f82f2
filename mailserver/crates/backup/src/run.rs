//! One backup from its beginning to its end. Every step can be repeated, by any process.

use admin_api::{Backup, RestoreState};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use store::{AccountName, Quota};
use tokio_util::sync::CancellationToken;
use transfer::Stored;

use crate::format::{Begun, Ended, Entry};
use crate::history::State;
use crate::repository::{
    AccountKey, BEGUN, CATALOG, ENDED, REQUESTS_AT_ONCE, Repository, missing, numbered, unless_damaged,
};
use crate::sample::Sample;
use crate::write::{Writer, fate};
use crate::{Backups, Error, status};

const MAX_NAMED_PROBLEMS: usize = 50;
/// The work of so many abandoned backups is used, so that cancelling a first backup does not waste it.
const MAX_ABANDONED_BASES: usize = 3;

pub struct Run {
    pub(crate) backups: Backups,
    pub(crate) repository: Repository,
    pub(crate) number: u64,
    started: Timestamp,
    /// Where to look for an account's last entry, in this order.
    bases: Vec<u64>,
    suspect: Vec<String>,
    last_good: Option<u64>,
}

/// What a backup has of one account.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    pub is_unchanged: bool,
    pub messages: u64,
    pub bytes: u64,
    pub problem_count: u64,
    pub problems: Vec<String>,
}

impl From<Entry> for Saved {
    fn from(entry: Entry) -> Self {
        let (messages, bytes) = entry.copy.map_or((0, 0), |copy| (copy.messages, copy.bytes));
        let problems = entry.problems.iter().map(|problem| format!("{}: {problem}", entry.account)).collect();
        let is_unchanged = entry.uploaded_bytes == 0 && entry.problem_count == 0;
        Self { is_unchanged, messages, bytes, problem_count: entry.problem_count, problems }
    }
}

pub(crate) fn add_problems(backup: &mut Backup, count: u64, named: impl IntoIterator<Item = String>) {
    backup.problem_count += count;
    let room = MAX_NAMED_PROBLEMS.saturating_sub(backup.problems.len());
    backup.problems.extend(named.into_iter().take(room));
}

impl Backups {
    /// Abandons any backup that has not ended.
    pub async fn begin(&self) -> Result<Run, Error> {
        if status(&self.store).await?.restored.is_some_and(|restored| restored.state == RestoreState::Begun) {
            return Err(Error::Refused("the store is being restored".into()));
        }
        let repository = self.repository()?;
        repository.claim(self.store.id()).await?;
        let history = repository.history().await?;
        for (number, state) in &history.0 {
            if matches!(state, State::Open) {
                repository.create(&numbered(ENDED, *number), &Ended::Abandoned).await?;
            }
        }
        let mut taken = repository.numbers(ENDED).await?;
        taken.append(&mut repository.numbers(CATALOG).await?);
        let number = taken.iter().chain(history.0.keys()).max().map_or(1, |last| last.saturating_add(1));
        let begun = Begun { time: self.store.now(), essentials: self.store.essentials().await? };
        if !repository.create(&numbered(BEGUN, number), &begun).await? {
            return Err(Error::Repository(format!("backup {number} has been begun by another")));
        }
        self.resume(number).await
    }

    pub async fn resume(&self, number: u64) -> Result<Run, Error> {
        let (repository, path) = (self.repository()?, numbered(BEGUN, number));
        repository.require_owner(self.store.id()).await?;
        let started = repository.get::<Begun>(&path).await?.ok_or_else(|| missing(&path))?.time;
        let history = repository.history().await?;
        if history.0.keys().next_back() != Some(&number) {
            return Err(Error::Refused(format!("a later backup has taken the place of backup {number}")));
        }
        let (mut bases, mut suspect) = (Vec::new(), Vec::new());
        for (earlier, state) in history.0.range(..number).rev() {
            match state {
                State::Open | State::Abandoned if bases.len() >= MAX_ABANDONED_BASES => {}
                State::Open | State::Abandoned => bases.push(*earlier),
                State::Complete(_) | State::Unknown => {
                    bases.push(*earlier);
                    if let State::Complete(backup) = state {
                        suspect.clone_from(&backup.suspect);
                    }
                    break;
                }
            }
        }
        let last_good = history.last_good_before(number, &self.store.id().to_string());
        Ok(Run { backups: self.clone(), repository, number, started, bases, suspect, last_good })
    }
}

impl Run {
    pub fn number(&self) -> u64 {
        self.number
    }

    /// After an error that will not pass, call [`Self::give_up`].
    pub async fn save(&self, name: &AccountName, stop: &CancellationToken) -> Result<Saved, Error> {
        let (store, last) = (&self.backups.store, self.last_entry(name).await?);
        let copy = last.as_ref().and_then(|last| last.copy.clone());
        if let Some(last) = last.filter(|last| last.problem_count == 0)
            && let Some(copy) = copy.as_ref().filter(|copy| !copy.is_suspect)
            && copy.revision == store.account(name, Quota::default()).revision().await?
            && self.repository.has_all(&AccountKey::of(name), copy.root).await?
        {
            return self.enter(Entry { uploaded_bytes: 0, ..last }).await;
        }
        if let Some(done) = self.repository.entry(self.number, &AccountKey::of(name)).await? {
            return Ok(done.into());
        }
        let account = store.existing_account(name).await?;
        let account = account.ok_or_else(|| Error::NotFound(format!("there is no account {name}")))?;
        let writer = Writer::new(&self.repository, self.number, self.backups.settings.pack_bytes, name, stop);
        let entry = writer.write(&mut Stored::open(account).await?, copy.as_ref()).await?;
        self.enter(entry).await
    }

    /// Keeps the account's last copy in this backup, which is then not good.
    pub async fn give_up(&self, account: &AccountName, why: &str) -> Result<Saved, Error> {
        let copy = self.last_entry(account).await?.and_then(|last| last.copy);
        let problems = vec![format!("{why}; {}", fate(copy.is_some()))];
        self.enter(Entry { account: account.clone(), copy, uploaded_bytes: 0, problem_count: 1, problems }).await
    }

    async fn last_entry(&self, account: &AccountName) -> Result<Option<Entry>, Error> {
        let key = AccountKey::of(account);
        for base in &self.bases {
            if let Some(mut entry) = unless_damaged(self.repository.entry(*base, &key).await)?.flatten() {
                if let Some(copy) = &mut entry.copy {
                    copy.is_suspect |= self.suspect.iter().any(|name| name == account.as_str());
                }
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// The first entry counts.
    async fn enter(&self, entry: Entry) -> Result<Saved, Error> {
        let key = AccountKey::of(&entry.account);
        if self.repository.create(&key.entry(self.number), &entry).await? {
            return Ok(entry.into());
        }
        // S3 also answers so while another request for the name is under way.
        let first = self.repository.entry(self.number, &key).await?;
        Ok(first.ok_or_else(|| Error::Repository("an entry is being written by another".into()))?.into())
    }

    /// Once every account has been saved or given up, and they are that many. It tests a sample,
    /// makes the backup count, and then removes what is no longer kept.
    pub async fn finish(&self, accounts: u64, stop: &CancellationToken) -> Result<Backup, Error> {
        let (repository, store) = (&self.repository, &self.backups.store);
        if matches!(repository.state(self.number).await?, State::Open) {
            let (mut backup, sample) = stop.run_until_cancelled(self.count(accounts)).await.ok_or(Error::Stopped)??;
            self.test(sample, &mut backup, stop).await?;
            backup.ended = store.now();
            repository.require_owner(store.id()).await?;
            repository.create(&numbered(ENDED, self.number), &Ended::Complete(backup.into())).await?;
        }
        let history = repository.history().await?;
        let backup = history.complete().find(|backup| backup.number == self.number).cloned();
        let backup = backup.ok_or_else(|| Error::Refused(format!("backup {} has been abandoned", self.number)))?;
        repository.require_owner(store.id()).await?;
        self.backups.remember(&history).await?;
        stop.run_until_cancelled(self.collect(&history)).await.ok_or(Error::Stopped)??;
        Ok(backup)
    }

    /// From the entries as the repository has them.
    async fn count(&self, expected: u64) -> Result<(Backup, Sample), Error> {
        let (number, store) = (self.number, self.backups.store.id().to_string());
        let mut backup = Backup { number, store, started: self.started, ..Backup::default() };
        let mut sample = Sample::new(self.backups.settings.sample, number);
        let read = |key: AccountKey| async move { unless_damaged(self.repository.entry(number, &key).await) };
        let keys = self.repository.accounts(&numbered(CATALOG, number));
        let mut entries = keys.map_ok(read).try_buffer_unordered(REQUESTS_AT_ONCE).boxed();
        while let Some(entry) = entries.try_next().await? {
            let Some(entry) = entry.flatten() else { continue };
            sample.consider(&entry);
            backup.uploaded_bytes += entry.uploaded_bytes;
            let saved = Saved::from(entry);
            backup.accounts += 1;
            backup.messages += saved.messages;
            backup.bytes += saved.bytes;
            add_problems(&mut backup, saved.problem_count, saved.problems);
        }
        if let Some(lost @ 1..) = expected.checked_sub(backup.accounts) {
            add_problems(&mut backup, lost, [format!("the repository has lost the entries of {lost} accounts")]);
        }
        if let lost @ 1.. = self.repository.lost_accounts(self.last_good, number).await? {
            let problem = format!("it lacks {lost} accounts of the last good backup; run a backfill, or restore them");
            add_problems(&mut backup, lost, [problem]);
        }
        Ok((backup, sample))
    }
}
