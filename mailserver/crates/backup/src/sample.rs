//! The test of a backup: some accounts are restored into a scratch account, which is then purged.

use std::collections::BTreeMap;

use admin_api::{Backup, TransferReport};
use store::{AccountName, Quota};
use tokio_util::sync::CancellationToken;
use transfer::{Pace, Restore};

use crate::format::{Checksum, Entry, ObjectId};
use crate::read::Reader;
use crate::repository::AccountKey;
use crate::run::add_problems;
use crate::{Error, Run};

/// A larger account is tested only if there are too few others, as its copy takes as much room again.
const MODEST_BYTES: u64 = 1 << 30;

/// Each backup draws other accounts, and the same again after a crash.
pub(crate) struct Sample {
    size: usize,
    backup: u64,
    /// By whether it is large, whether it is empty, and its lot.
    drawn: BTreeMap<(bool, bool, String), (AccountName, ObjectId)>,
}

impl Sample {
    pub fn new(size: usize, backup: u64) -> Self {
        Self { size, backup, drawn: BTreeMap::new() }
    }

    pub fn consider(&mut self, entry: &Entry) {
        let Some(copy) = entry.copy.as_ref().filter(|_| entry.problem_count == 0) else { return };
        let lot = Checksum::of(format!("{} {}", self.backup, entry.account).as_bytes()).into();
        self.drawn.insert((copy.bytes > MODEST_BYTES, copy.messages == 0, lot), (entry.account.clone(), copy.root));
        if self.drawn.len() > self.size {
            self.drawn.pop_last();
        }
    }
}

impl Run {
    pub(crate) async fn test(
        &self,
        sample: Sample,
        backup: &mut Backup,
        stop: &CancellationToken,
    ) -> Result<(), Error> {
        if sample.drawn.is_empty() {
            return Ok(());
        }
        // A runner may have died in its test.
        self.purge_scratch().await?;
        for (account, root) in sample.drawn.into_values() {
            let outcome = self.restore_to_scratch(&account, root, stop).await;
            self.purge_scratch().await?;
            let why = match outcome {
                Ok(report) if report.is_clean() => {
                    backup.tested.push(account.to_string());
                    continue;
                }
                Ok(report) => report.problems.into_iter().next().unwrap_or_default(),
                Err(error @ (Error::Damaged(_) | Error::Refused(_))) => error.to_string(),
                Err(error) => return Err(error),
            };
            tracing::error!(event = "backup_test_failed", %account, why, "a test restore has failed");
            add_problems(backup, 1, [format!("{account}: its test restore failed: {why}")]);
            backup.suspect.push(account.to_string());
        }
        Ok(())
    }

    async fn restore_to_scratch(
        &self,
        account: &AccountName,
        root: ObjectId,
        stop: &CancellationToken,
    ) -> Result<TransferReport, Error> {
        let mut reader = Reader::open(&self.repository, AccountKey::of(account), root).await?;
        reader.share_nothing();
        let (options, pace) = (Restore { folder: None, replace: true }, Pace::new(None, None, stop.clone()));
        reader.restore(&self.backups.store, &AccountName::restore_test(), &options, &pace).await
    }

    async fn purge_scratch(&self) -> Result<(), Error> {
        let scratch = self.backups.store.account(&AccountName::restore_test(), Quota::default());
        // A token that has been used starts no purge.
        let token = format!("restore-test/{}", scratch.overview().await?.last_commit);
        Ok(scratch.purge(&token).await?)
    }
}
