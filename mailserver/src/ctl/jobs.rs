//! The options that describe a job, and the spec that they make. Their comments are the help.

use admin_api::{Accounts, JobSpec, Window, Work};
use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::backup::Selection;
use super::time::parse_time;

#[derive(Subcommand)]
pub enum PlanCommand {
    /// Restore accounts from a backup
    Restore {
        /// Also remove what the backup lacks, into the trash, and set flags and settings back
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Remove messages, into the trash
    Expunge {
        /// Only in this mailbox
        #[arg(long)]
        mailbox: Option<String>,
        /// Only those put into their mailbox before this
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        saved_before: Option<Timestamp>,
        /// Only those marked as deleted
        #[arg(long)]
        only_deleted: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Delete a mailbox and all below it, into the trash
    #[command(name = "mailbox_delete", alias = "mailbox-delete")]
    MailboxDelete {
        /// With / between its levels
        #[arg(long)]
        mailbox: String,
        #[command(flatten)]
        target: Target,
    },
    /// Free the space of held mail before its period ends. Final
    Release {
        /// Only what was removed up to this
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        until: Option<Timestamp>,
        #[command(flatten)]
        target: Target,
    },
    /// Give full-text indexes a new generation
    #[command(name = "fts_layout", alias = "fts-layout")]
    FtsLayout {
        /// Pass over those that are not due
        #[arg(long)]
        due_only: bool,
        #[command(flatten)]
        target: Target,
    },
    /// Make full-text indexes anew from the mail
    #[command(name = "fts_rebuild", alias = "fts-rebuild")]
    FtsRebuild(Target),
    /// Remove everything of an account. Final
    Purge(Target),
    /// Put removed mail and deleted mailboxes back
    Undelete {
        #[command(flatten)]
        range: Range,
        #[command(flatten)]
        target: Target,
    },
    /// Settle what crashes have left, and check accounts
    Scrub {
        #[command(flatten)]
        options: ScrubOptions,
        /// Delete up to so many orphans of an account, although they are implausibly many. Final
        #[arg(long, value_name = "N", default_value = "0", requires = "listing")]
        allow_orphans: u64,
        #[command(flatten)]
        target: Target,
    },
    /// Correct the counts of mailboxes and the usage of the quota
    #[command(name = "quota_recount", alias = "quota-recount")]
    QuotaRecount(Target),
    /// Compare all accounts with one listing of the pools
    Sweep(Hours),
    /// Rebuild the store-wide indexes from a listing
    Backfill(Hours),
}

#[derive(Args)]
pub struct Target {
    #[arg(value_name = "ACCOUNT", required_unless_present = "all", conflicts_with = "all")]
    pub accounts: Vec<String>,
    /// All accounts, as a batch
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub pace: Pace,
    #[command(flatten)]
    pub hours: Hours,
}

#[derive(Args)]
pub struct Pace {
    /// Accounts at a time
    #[arg(long, value_name = "N")]
    pub parallel: Option<u32>,
}

#[derive(Args)]
pub struct Hours {
    /// Run only then, such as 01:00-05:00
    #[arg(long, value_name = "HOURS")]
    pub window: Option<String>,
    /// The window's, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC", requires = "window")]
    pub time_zone: String,
}

#[derive(Args)]
pub struct Start {
    /// Wait until the job has ended, and show its results
    #[arg(long)]
    pub wait: bool,
    /// Never start a second job with this key
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
}

#[derive(Args)]
pub struct ScrubOptions {
    /// Also read every message and check its checksums
    #[arg(long)]
    pub verify: bool,
    /// Also compare the index with a listing of the pools. For all accounts, a sweep is far cheaper
    #[arg(long)]
    pub listing: bool,
    /// Pass over accounts that have not changed since a recent clean scrub
    #[arg(long)]
    pub skip_idle: bool,
}

#[derive(Args)]
pub struct Range {
    /// What was removed at or after this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Timestamp,
    #[command(flatten)]
    pub bounds: Bounds,
}

#[derive(Args)]
pub struct Bounds {
    /// Only what was removed up to this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Timestamp>,
    /// Only from this mailbox and those below it
    #[arg(long)]
    pub mailbox: Option<String>,
}

impl PlanCommand {
    pub fn spec(self) -> JobSpec {
        match self {
            Self::Expunge { mailbox, saved_before, only_deleted, target } => {
                target.spec(Work::Expunge { mailbox, saved_before, only_deleted })
            }
            Self::MailboxDelete { mailbox, target } => target.spec(Work::MailboxDelete { mailbox }),
            Self::Release { until, target } => target.spec(Work::Release { until }),
            Self::FtsLayout { due_only, target } => target.spec(Work::FtsLayout { due_only }),
            Self::FtsRebuild(target) => target.spec(Work::FtsRebuild {}),
            Self::Restore { replace, selection } => selection.spec(replace),
            Self::Purge(target) => target.spec(Work::Purge {}),
            Self::Undelete { range, target } => target.spec(range.work()),
            Self::Scrub { options, allow_orphans, target } => target.spec(options.work(allow_orphans)),
            Self::QuotaRecount(target) => target.spec(Work::QuotaRecount {}),
            Self::Sweep(hours) => hours.spec(Work::Sweep {}),
            Self::Backfill(hours) => hours.spec(Work::Backfill {}),
        }
    }
}

impl Target {
    pub fn spec(self, work: Work) -> JobSpec {
        let accounts = if self.all { Accounts::All } else { Accounts::Named(self.accounts) };
        JobSpec { accounts, parallel: self.pace.parallel, ..self.hours.spec(work) }
    }
}

impl Hours {
    pub fn spec(self, work: Work) -> JobSpec {
        let window = self.window.map(|hours| Window { hours, time_zone: self.time_zone });
        JobSpec { work, accounts: Accounts::All, window, parallel: None }
    }
}

impl ScrubOptions {
    pub fn work(self, allow_orphans: u64) -> Work {
        Work::Scrub { verify: self.verify, listing: self.listing, skip_idle: self.skip_idle, allow_orphans }
    }
}

impl Range {
    pub fn work(self) -> Work {
        Work::Undelete { since: self.since, until: self.bounds.until, mailbox: self.bounds.mailbox }
    }
}
