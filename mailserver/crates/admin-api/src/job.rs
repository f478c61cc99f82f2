use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::ImportPass;

/// What a job does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Work {
    /// Settles what crashes have left, and checks the index against itself.
    Scrub {
        /// Also reads every blob and checks its checksums.
        #[serde(default)]
        verify: bool,
        /// Also compares the index with a listing of the pools.
        #[serde(default)]
        listing: bool,
        /// Passes over accounts that have not changed since a recent clean scrub.
        #[serde(default)]
        skip_idle: bool,
        /// Orphans of one account that may be deleted although they are implausibly many.
        #[serde(default)]
        allow_orphans: u64,
    },
    /// Corrects the counts of mailboxes and the usage of the quota.
    QuotaRecount {},
    /// Puts back mail and mailboxes that were removed in a range of time.
    Undelete {
        since: Timestamp,
        until: Option<Timestamp>,
        /// Only from this mailbox and those below it.
        mailbox: Option<String>,
    },
    /// Removes messages, into the trash. Mail that arrives after the plan is spared.
    Expunge {
        /// Only in this mailbox.
        mailbox: Option<String>,
        /// Only those put into their mailbox before this time.
        saved_before: Option<Timestamp>,
        /// Only those with `\Deleted`.
        #[serde(default)]
        only_deleted: bool,
    },
    /// Deletes a mailbox and all below it, into the trash.
    MailboxDelete { mailbox: String },
    /// Ends the undelete period early and frees the space. Final.
    Release {
        /// Only what was removed up to this time.
        until: Option<Timestamp>,
    },
    /// Removes everything of an account, held mail too. Final.
    Purge {},
    /// Gives the full-text index a new generation of the right size, or makes one where there is none.
    FtsLayout {
        /// Passes over accounts whose index is not due for it.
        #[serde(default)]
        due_only: bool,
    },
    /// Makes the full-text index anew from the mail.
    FtsRebuild {},
    /// Compares all accounts with one listing of the pools.
    Sweep {},
    /// Rebuilds the store-wide indexes from a listing.
    Backfill {},
    /// Converts what is stored, pass after pass, and raises the schema version once a pass finds nothing.
    Schema {
        version: u32,
        /// At most. By default 500.
        messages_per_second: Option<u32>,
    },
    /// Copies accounts from another server, and compares both sides. It is started with its passwords.
    Import { pass: Box<ImportPass> },
    /// Writes what has changed into the backup repository, restores a sample as a test, and removes old backups.
    Backup {},
    /// Adds to the accounts what a backup has and they lack.
    Restore {
        /// By default the newest.
        backup: Option<u64>,
        /// Another account, which is created if need be.
        into: Option<String>,
        /// Only this mailbox and those below it.
        folder: Option<String>,
        /// Also removes what the backup lacks, into the trash, and sets flags and settings back.
        #[serde(default)]
        replace: bool,
    },
    /// Fills an empty store from a backup, while only runners run.
    RestoreAll {
        /// By default the newest.
        backup: Option<u64>,
    },
}

impl Work {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Scrub { .. } => "scrub",
            Self::QuotaRecount {} => "quota_recount",
            Self::Undelete { .. } => "undelete",
            Self::Expunge { .. } => "expunge",
            Self::MailboxDelete { .. } => "mailbox_delete",
            Self::Release { .. } => "release",
            Self::Purge {} => "purge",
            Self::FtsLayout { .. } => "fts_layout",
            Self::FtsRebuild {} => "fts_rebuild",
            Self::Sweep {} => "sweep",
            Self::Backfill {} => "backfill",
            Self::Schema { .. } => "schema",
            Self::Import { .. } => "import",
            Self::Backup {} => "backup",
            Self::Restore { .. } => "restore",
            Self::RestoreAll { .. } => "restore_all",
        }
    }

    /// Such work is started only from a plan.
    pub fn is_destructive(&self) -> bool {
        self.frees_space()
            || matches!(self, Self::Scrub { allow_orphans: 1.., .. } | Self::Restore { replace: true, .. })
    }

    /// Such work goes on while Ceph is unhealthy.
    pub fn frees_space(&self) -> bool {
        matches!(self, Self::Expunge { .. } | Self::MailboxDelete { .. } | Self::Release { .. } | Self::Purge {})
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Accounts {
    /// A batch, which pauses while Ceph is unhealthy.
    All,
    /// From 1 to 1,000.
    Named(Vec<String>),
}

/// Hours of the day, which may span midnight.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    #[schema(example = "01:00-05:00")]
    pub hours: String,
    #[schema(example = "Europe/Berlin")]
    pub time_zone: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JobSpec {
    pub work: Work,
    pub accounts: Accounts,
    /// The job runs only then, and pauses at its end.
    pub window: Option<Window>,
    /// Accounts at a time, from 1 to 64. By default the runner's `scrub.parallel`.
    pub parallel: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Idempotency {
    /// With the same key, the job that it first started is returned and no other is started. It never expires.
    pub key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobKey {
    /// An idempotency key.
    pub key: String,
}

/// What a job would do, as things stand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub id: String,
    pub spec: JobSpec,
    pub created: Timestamp,
    /// It cannot be applied after this.
    pub expires: Timestamp,
    /// What it removes cannot be brought back.
    pub is_final: bool,
    /// What the work does, and what it means for users.
    pub notes: Vec<String>,
    pub effects: Vec<Effect>,
    /// The effects are those on the first accounts only.
    pub is_sample: bool,
    /// The job that it has started.
    pub job: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Effect {
    pub account: String,
    pub mailboxes: u64,
    pub messages: u64,
    pub bytes: u64,
    /// It takes the account over its cap on held mail, so the oldest of that is released for good.
    pub over_cap: bool,
    /// The mailbox that was named, and those below it if they are deleted. The job keeps to these.
    pub mailbox_ids: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    /// For its window, for Ceph's health, or to be resumed.
    Waiting,
    Running,
    Done,
    /// It has ended, and failed for some account.
    Failed,
    Cancelled,
}

impl JobState {
    pub const ALL: [Self; 6] = [Self::Queued, Self::Waiting, Self::Running, Self::Done, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub spec: JobSpec,
    pub state: JobState,
    /// Why it waits, or why it was given up.
    pub reason: Option<String>,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// The host that runs it, or last did.
    pub runner: Option<String>,
    /// Times that its runner was lost and another took over.
    pub takeovers: u32,
    pub cancel_requested: bool,
    /// It waits, with its progress, until it is resumed.
    #[serde(default)]
    pub paused: bool,
    /// From 0 to 1,000, of the present pass.
    pub per_mille: u32,
    pub totals: Totals,
}

impl Job {
    pub fn messages_per_hour(&self) -> Option<u64> {
        self.totals.messages.saturating_mul(3_600_000).checked_div(self.totals.milliseconds)
    }

    /// Of running time, to the end of the first pass, if the accounts that are left are like those that are done.
    pub fn seconds_left(&self) -> Option<u64> {
        let (done, is_under_way) = (u64::from(self.per_mille), !self.state.has_ended() && self.totals.passes == 0);
        (self.totals.milliseconds / 1000 * 1000u64.saturating_sub(done)).checked_div(done).filter(|_| is_under_way)
    }
}

/// Work that a lost runner did after its last checkpoint is not counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Totals {
    /// Including those skipped and failed.
    pub accounts: u64,
    pub skipped: u64,
    pub failed: u64,
    pub mailboxes: u64,
    pub messages: u64,
    pub bytes: u64,
    /// For which it has run.
    pub milliseconds: u64,
    /// Over all accounts, before the present one. Each counts its accounts and problems anew.
    pub passes: u32,
    /// Findings of a scrub, a sweep or a recount. What a migration cannot convert is unrepaired.
    pub repaired: u64,
    pub unrepaired: u64,
    /// The first 50 failures and unrepaired findings, each with its account.
    pub problems: Vec<String>,
    /// The first 50 repairs.
    pub repairs: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    pub state: Option<JobState>,
}

/// Pauses batches as an unhealthy Ceph does. It replaces the one before.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Shown as why they wait. At most 200 bytes.
    pub reason: String,
    /// At most 3,600.
    pub seconds: u32,
}
