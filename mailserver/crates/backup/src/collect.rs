//! Retention: which backups are kept, and the removal of what only the others name.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use admin_api::Backup;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use crate::format::{ObjectId, Root};
use crate::history::{History, State};
use crate::repository::{AccountKey, BEGUN, CATALOG, ENDED, REQUESTS_AT_ONCE, numbered, unless_damaged};
use crate::{Error, Run};

const DAY_SECONDS: i64 = 86_400;
const ENTRIES_PER_DELETE: usize = 500;

/// Beside these, the newest backup and the last good one are always kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// Every backup is kept for so long.
    pub days: u32,
    /// One of each week is kept for so long: its last good one, or else its last.
    pub weeks: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { days: 14, weeks: 8 }
    }
}

impl Retention {
    /// From backups in their order.
    fn keeps(self, backups: &[&Backup], now: Timestamp) -> BTreeSet<u64> {
        let is_within = |backup: &Backup, days| now.as_second() - backup.ended.as_second() < days * DAY_SECONDS;
        let mut weekly = BTreeMap::new();
        for backup in backups.iter().filter(|backup| is_within(backup, 7 * i64::from(self.weeks))) {
            // Weeks start on Monday, and 1970 on a Thursday.
            let best = weekly.entry((backup.ended.as_second() / DAY_SECONDS + 3) / 7).or_insert(backup);
            if backup.is_good() || !best.is_good() {
                *best = backup;
            }
        }
        let recent = backups.iter().filter(|backup| is_within(backup, self.days.into()));
        let always = backups.last().into_iter().chain(backups.iter().rfind(|backup| backup.is_good()));
        recent.chain(weekly.into_values()).chain(always).map(|backup| backup.number).collect()
    }
}

impl Run {
    /// Touches nothing that a later backup has written.
    pub(crate) async fn collect(&self, history: &History) -> Result<(), Error> {
        let repository = &self.repository;
        let complete: Vec<_> = history.complete().filter(|backup| backup.number <= self.number).collect();
        let mut kept = self.backups.settings.retention.keeps(&complete, self.backups.store.now());
        let unknown = history.0.range(..self.number).filter(|(_, state)| matches!(state, State::Unknown));
        kept.extend(unknown.map(|(number, _)| number));
        let is_expired = |number: &u64| *number < self.number && !kept.contains(number);

        // They stop counting first. Their entries go last, as those say which accounts to look at.
        for folder in [BEGUN, ENDED] {
            let expired = repository.numbers(folder).await?.into_iter().filter(is_expired);
            repository.delete(expired.map(|number| numbered(folder, number)).collect()).await?;
        }
        for expired in repository.numbers(CATALOG).await?.into_iter().filter(is_expired) {
            let kept = &kept;
            let release = |key: AccountKey| async move {
                Ok(unless_damaged(self.release(&key, expired, kept).await)?.map(|()| key.entry(expired)))
            };
            let keys = repository.accounts(&numbered(CATALOG, expired));
            let released = keys.map_ok(release).try_buffer_unordered(REQUESTS_AT_ONCE);
            let mut chunks = released.chunks(ENTRIES_PER_DELETE).boxed();
            while let Some(entries) = chunks.next().await {
                let entries: Vec<_> = entries.into_iter().collect::<Result<_, Error>>()?;
                repository.delete(entries.into_iter().flatten().collect()).await?;
            }
            tracing::info!(event = "backup_removed", number = expired, "removed a backup that is no longer kept");
        }
        Ok(())
    }

    async fn root_in(&self, backup: u64, key: &AccountKey) -> Result<Option<ObjectId>, Error> {
        Ok(self.repository.entry(backup, key).await?.and_then(|entry| entry.copy).map(|copy| copy.root))
    }

    /// Fails with `Damaged`, and deletes nothing, if it is not known what a kept backup names.
    async fn release(&self, key: &AccountKey, expired: u64, kept: &BTreeSet<u64>) -> Result<(), Error> {
        let repository = &self.repository;
        if let Some(root) = unless_damaged(self.root_in(expired, key).await)?.flatten()
            && let Some(next) = kept.range(expired..).next()
            && self.root_in(*next, key).await? == Some(root)
        {
            return Ok(());
        }
        let mut named = HashSet::new();
        for backup in kept {
            if let Some(id) = self.root_in(*backup, key).await?.filter(|id| named.insert(key.object(*id))) {
                let root: Root = repository.object(key, id).await?;
                named.extend(root.pages().chain(root.packs.iter().map(|pack| pack.id)).map(|id| key.object(id)));
            }
        }
        // Only this backup's entry stands for what later ones have inherited. So it must not have expired in a stall.
        if repository.size(&numbered(BEGUN, self.number)).await?.is_none() {
            return Err(Error::Refused(format!("backup {} has been removed", self.number)));
        }
        let mut unnamed: Vec<_> = repository.list(&key.folder()).map_ok(|object| object.location).try_collect().await?;
        unnamed.retain(|path| {
            let writer = path.filename().and_then(|name| name.split_once('-')?.0.parse::<u64>().ok());
            writer.is_some_and(|writer| writer <= self.number) && !named.contains(path)
        });
        repository.delete(unnamed).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One backup a day, from a Monday.
    fn kept(retention: Retention, days: u64, is_good: fn(u64) -> bool) -> Vec<u64> {
        let time = |day: u64| Timestamp::from_second((3 + day.cast_signed()) * DAY_SECONDS).unwrap();
        let backup = |number| Backup {
            number,
            ended: time(number),
            problem_count: (!is_good(number)).into(),
            ..Backup::default()
        };
        let backups: Vec<_> = (1..=days).map(backup).collect();
        retention.keeps(&backups.iter().collect::<Vec<_>>(), time(days)).into_iter().collect()
    }

    #[test]
    fn days_and_weeks_are_kept_and_always_the_last_good_one() {
        assert_eq!(kept(Retention { days: 3, weeks: 3 }, 31, |_| true), [14, 21, 28, 29, 30, 31]);
        assert_eq!(kept(Retention { days: 0, weeks: 2 }, 31, |day| day != 28), [21, 27, 31]);
        assert_eq!(kept(Retention { days: 2, weeks: 0 }, 31, |day| day < 4), [3, 30, 31]);
        assert_eq!(kept(Retention { days: 0, weeks: 0 }, 31, |_| false), [31]);
    }
}
