use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How a pass of an import or a restore left an account, compared with its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TransferReport {
    pub account: String,
    /// Of all folders.
    pub total: Comparison,
    /// The first 1,000, with those that differ first.
    pub folders: Vec<FolderReport>,
    /// What was left behind or differs. The first 100 are named.
    pub problem_count: u64,
    pub problems: Vec<String>,
    /// The first 100.
    pub notes: Vec<String>,
}

impl TransferReport {
    /// All that the source showed is in the account.
    pub fn is_clean(&self) -> bool {
        self.problem_count == 0
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct FolderReport {
    pub name: String,
    /// It has the source's UIDVALIDITY.
    pub same_uid_validity: bool,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// Numbers of messages, but for `bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Comparison {
    pub in_source: u64,
    /// Afterwards, with mail that the source does not have.
    pub in_account: u64,
    /// Found in the account under the source's UID and UIDVALIDITY.
    pub same_uid: u64,
    /// Read back from the account, with the bytes that the source has.
    pub same_content: u64,
    /// Not in the account, or not as the source has them.
    pub differing: u64,
    pub copied: u64,
    /// Of those that were copied.
    pub bytes: u64,
    /// Their flags or the like were changed.
    pub updated: u64,
    /// They can be undeleted.
    pub removed: u64,
}

impl std::ops::AddAssign for Comparison {
    fn add_assign(&mut self, more: Self) {
        self.in_source += more.in_source;
        self.in_account += more.in_account;
        self.same_uid += more.same_uid;
        self.same_content += more.same_content;
        self.differing += more.differing;
        self.copied += more.copied;
        self.bytes += more.bytes;
        self.updated += more.updated;
        self.removed += more.removed;
    }
}
