use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A complete backup. This is also how its repository describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Backup {
    /// They rise within a repository.
    pub number: u64,
    /// The id of the store that made it.
    pub store: String,
    /// All that the store had at this time is in a good backup, unless it was removed meanwhile.
    pub started: Timestamp,
    pub ended: Timestamp,
    pub accounts: u64,
    pub messages: u64,
    /// Of those messages.
    pub bytes: u64,
    /// Of listings and packs that earlier backups did not have, compressed.
    pub uploaded_bytes: u64,
    /// Accounts that were restored as a test, and found equal.
    pub tested: Vec<String>,
    /// Accounts whose test failed. The next backup uploads them whole.
    pub suspect: Vec<String>,
    /// The first 50 are named, each with its account.
    pub problem_count: u64,
    pub problems: Vec<String>,
}

impl Backup {
    /// It has every account whole and up to date, and no test has failed.
    pub fn is_good(&self) -> bool {
        self.problem_count == 0
    }
}

/// What the store remembers of its backups. The repository is not asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct BackupStatus {
    pub last: Option<Backup>,
    pub last_good: Option<Backup>,
    /// If this store was filled from a backup.
    pub restored: Option<Restored>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Restored {
    /// The backup's number.
    pub backup: u64,
    /// The id of the store that made the backup.
    pub store: String,
    pub state: RestoreState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RestoreState {
    /// No process starts that would serve mail.
    Begun,
    /// It has ended, and some accounts are not as in the backup.
    Partial,
    Whole,
}
