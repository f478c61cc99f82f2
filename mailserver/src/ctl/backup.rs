//! `shardpostctl backup`.

use admin_api::{Accounts, Backup, BackupStatus, JobSpec, RestoreState, Work};
use clap::{Args, Subcommand};

use super::jobs::{Hours, Pace, Start};
use super::output::table;
use super::tables::{listed, paragraphs, size, time};

#[derive(Subcommand)]
pub enum BackupCommand {
    /// Back up what has changed in all accounts, restore a sample as a test, and remove old backups
    Run {
        #[command(flatten)]
        pace: Pace,
        #[command(flatten)]
        hours: Hours,
        #[command(flatten)]
        start: Start,
    },
    /// List the complete backups in the repository
    List,
    /// Show the last backup and the last good one
    Status,
    /// Add to accounts what a backup has and they lack. Each is locked meanwhile
    Restore {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        start: Start,
    },
    /// Fill an empty store from a backup. Only runners may run meanwhile
    RestoreAll {
        /// The backup's number; by default the newest
        #[arg(long, value_name = "NUMBER")]
        from: Option<u64>,
        #[command(flatten)]
        pace: Pace,
        #[command(flatten)]
        start: Start,
    },
    /// After restore-all, back up into the same repository. The store that had it no longer can
    TakeOver,
}

#[derive(Args)]
pub struct Selection {
    /// The backup's number; by default the newest
    #[arg(long, value_name = "NUMBER")]
    from: Option<u64>,
    /// Into this account, which is created if need be
    #[arg(long, value_name = "ACCOUNT")]
    into: Option<String>,
    /// Only this mailbox and those below it
    #[arg(long, value_name = "MAILBOX")]
    folder: Option<String>,
    /// As they are named in the backup
    #[arg(required = true, value_name = "ACCOUNT")]
    accounts: Vec<String>,
}

impl Selection {
    pub fn spec(self, replace: bool) -> JobSpec {
        let work = Work::Restore { backup: self.from, into: self.into, folder: self.folder, replace };
        JobSpec { work, accounts: Accounts::Named(self.accounts), window: None, parallel: None }
    }
}

pub fn list(backups: &[Backup]) -> String {
    let row = |backup: &Backup| {
        [
            backup.number.to_string(),
            time(backup.started),
            if backup.is_good() { "good".into() } else { format!("{} problems", backup.problem_count) },
            backup.accounts.to_string(),
            backup.messages.to_string(),
            size(backup.bytes),
            size(backup.uploaded_bytes),
            backup.tested.len().to_string(),
        ]
    };
    let headings = ["NUMBER", "STARTED", "STATE", "ACCOUNTS", "MESSAGES", "SIZE", "UPLOADED", "TESTED"];
    if backups.is_empty() { "There is no complete backup.".into() } else { table(headings, backups.iter().map(row)) }
}

pub fn status(BackupStatus { last, last_good, restored }: &BackupStatus) -> String {
    let shown: Vec<_> = last.iter().chain(last_good.iter().filter(|_| last_good != last)).cloned().collect();
    let problems = last.as_ref().map(|last| listed("Problems of the last backup", &last.problems));
    let restored = restored.as_ref().map(|restored| {
        let state = match restored.state {
            RestoreState::Begun => "is being restored",
            RestoreState::Partial => "was restored in part",
            RestoreState::Whole => "was restored whole",
        };
        format!("This store {state} from backup {}.", restored.backup)
    });
    let summary = if shown.is_empty() { "This store has made no backup.".into() } else { list(&shown) };
    paragraphs([summary, problems.unwrap_or_default(), restored.unwrap_or_default()])
}
