//! The command line. Its comments are the help and the manual pages.

use std::path::PathBuf;

use admin_api::{JobState, SearchIn};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use jiff::Timestamp;

use super::archive::{ArchiveCommand, Export, Restore};
use super::backup::BackupCommand;
use super::import::ImportCommand;
use super::jobs::{Bounds, Hours, Pace, PlanCommand, Range, ScrubOptions, Start, Target};
use super::queue::QueueCommand;
use super::time::parse_time;

const AFTER_HELP: &str = "\
A TIME is a span before now (90m, 2h, 3d), a local date or time (2030-01-31, '2030-01-31 14:00'), or
a time with its zone (2030-01-31T14:00:00Z).

Exit status:
  0  done
  1  the job that was waited for failed, was cancelled, or left something unrepaired;
     an import, an export or a restore left something behind; or a script or an archive is bad
  2  the command line is wrong
  3  the server refused
  4  no such account, job, plan or queued mail
  5  the server or the store is unavailable; a change may have been made";

/// Administers a ShardPost store through the admin API of any of its servers.
#[derive(Parser)]
#[command(name = "shardpostctl", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    pub connection: Connection,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// A server's admin.socket
    #[arg(long, global = true, env = "SHARDPOSTCTL_SOCKET", value_name = "PATH")]
    pub socket: Option<PathBuf>,
    /// A server's admin.addr, as https://HOST:PORT
    #[arg(long, global = true, env = "SHARDPOSTCTL_URL")]
    pub url: Option<String>,
    /// The CA of the server's certificate
    #[arg(long, global = true, env = "SHARDPOSTCTL_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Your certificate
    #[arg(long, global = true, env = "SHARDPOSTCTL_CERT", value_name = "FILE")]
    pub cert: Option<PathBuf>,
    /// Its key
    #[arg(long, global = true, env = "SHARDPOSTCTL_KEY", value_name = "FILE")]
    pub key: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Remote(Remote),
    /// Sieve scripts
    #[command(subcommand)]
    Sieve(SieveCommand),
    /// Archives. It needs no server
    #[command(subcommand)]
    Archive(ArchiveCommand),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Man { dir: PathBuf },
    /// Print the OpenAPI document of the admin API
    Openapi,
}

#[derive(Subcommand)]
pub enum SieveCommand {
    /// Compile scripts and show the first error of each. It needs no server
    Check {
        /// A script, or a folder with *.sieve files at any depth
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum Remote {
    /// Accounts: their usage, mailboxes, lock and objects
    #[command(subcommand)]
    Account(AccountCommand),
    /// The cache of logins and recipients
    #[command(subcommand)]
    Auth(AuthCommand),
    /// Quotas that count in place of those that come with the users
    #[command(subcommand)]
    Quota(QuotaCommand),
    /// Outgoing mail that waits for the relay
    #[command(subcommand)]
    Queue(QueueCommand),
    /// Count the accounts with JMAP push, and list the processes that serve them
    PushStatus,
    /// Settle what crashes have left, and check accounts
    Scrub {
        #[command(flatten)]
        options: ScrubOptions,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        start: Start,
    },
    /// Correct the counts of mailboxes and the usage of the quota
    Recount {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        start: Start,
    },
    /// List the messages in which each of the words begins a word, newest first
    Search {
        /// Only there
        #[arg(long = "in", value_name = "PLACE", value_parser = one_of(SearchIn::ALL, SearchIn::name))]
        place: Option<SearchIn>,
        /// Only in this mailbox and those below it
        #[arg(long)]
        mailbox: Option<String>,
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(..=1000))]
        limit: u16,
        account: String,
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Give full-text indexes a new generation of the right size, or make them where there are none
    Reshard {
        /// Pass over those that are not due
        #[arg(long, conflicts_with = "rebuild")]
        due_only: bool,
        /// Read all the mail again, and do not copy from the old index
        #[arg(long)]
        rebuild: bool,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        start: Start,
    },
    /// Count the full-text indexes that are due for a reshard, getting one, or at their cap
    ReshardStatus,
    /// Put removed mail and deleted mailboxes back, and wait for that
    Undelete {
        #[command(flatten)]
        range: Range,
        /// Only list what would come back
        #[arg(long)]
        dry_run: bool,
        /// It waits in any case
        #[arg(long, hide = true)]
        wait: bool,
        account: String,
    },
    /// List the mail and mailboxes that can be undeleted
    Trash {
        /// Only what was removed at or after this
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        since: Option<Timestamp>,
        #[command(flatten)]
        bounds: Bounds,
        /// Show the start of each message's text
        #[arg(long)]
        preview: bool,
        account: String,
    },
    /// Copy accounts from another server or from files, with their UIDs, and compare both sides
    #[command(subcommand)]
    Import(ImportCommand),
    /// Write one moment of an account into an archive or a Maildir
    Export(Export),
    /// Add to an account what an archive has and it lacks. The account is locked meanwhile
    Restore(Restore),
    /// Backups of the whole store, and restores from them
    #[command(subcommand)]
    Backup(BackupCommand),
    /// Show what a job would do. Jobs that remove mail start only from a plan
    Plan {
        #[command(subcommand)]
        work: PlanCommand,
    },
    /// Start the job of a plan, once
    Apply {
        plan: String,
        #[command(flatten)]
        start: Start,
    },
    /// Jobs: their progress and results
    #[command(subcommand)]
    Job(JobCommand),
    /// Cluster marks, which switch on behaviour once every server has it
    #[command(subcommand)]
    Mark(MarkCommand),
    /// The schema version of the store, and migrations to the next
    #[command(subcommand)]
    Schema(SchemaCommand),
    /// The processes that are running on the store
    #[command(subcommand)]
    Server(ServerCommand),
    /// The clients that are logged in, on all servers
    #[command(subcommand)]
    Connection(ConnectionCommand),
    /// Have the process that answers ask its sources of users, and deliver, fetch and remove a message
    SmokeTest,
}

#[derive(Subcommand)]
pub enum AccountCommand {
    /// List the names of all accounts
    List,
    /// Show an account's usage, mailboxes, lock and objects
    Show { account: String },
    /// Show the keys of one of its objects, with the journal laid over it
    Object { account: String, object: String },
}

#[derive(Subcommand)]
pub enum AuthCommand {
    /// Have every server forget an account, by all its names. Open connections stay
    Flush {
        #[arg(required_unless_present = "all", conflicts_with = "all")]
        account: Option<String>,
        /// All accounts
        #[arg(long)]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum QuotaCommand {
    /// Set an account's quota. A limit that is left out or 0 is no limit
    Set {
        account: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Go back to the quota that comes with the user
    Clear { account: String },
}

#[derive(Args)]
#[group(required = true)]
pub struct Limits {
    /// Such as 500M or 10G
    #[arg(long, value_name = "SIZE", value_parser = access::parse_size)]
    pub storage: Option<u64>,
    /// The number of messages
    #[arg(long, value_name = "N")]
    pub messages: Option<u64>,
}

#[derive(Subcommand)]
pub enum JobCommand {
    /// List the jobs, newest first
    List {
        /// Only those in this state
        #[arg(long, value_parser = one_of(JobState::ALL, JobState::name))]
        state: Option<JobState>,
        /// At most so many
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
    },
    /// Show a job's progress and results
    Show {
        id: String,
        /// Wait until it has ended
        #[arg(long)]
        wait: bool,
    },
    /// Stop a job. What it has done stays done
    Cancel { id: String },
    /// Let a job wait, with its progress
    Pause { id: String },
    /// Let it go on
    Resume { id: String },
}

#[derive(Subcommand)]
pub enum SchemaCommand {
    /// Show the store's version, and the steps that this release knows
    Status,
    /// Convert what is stored, while it is in use. The version cannot be lowered again
    Migrate {
        #[arg(long, value_name = "VERSION")]
        to: u32,
        /// Messages a second, at most [default: 500]
        #[arg(long, value_name = "N")]
        rate: Option<u32>,
        #[command(flatten)]
        pace: Pace,
        #[command(flatten)]
        hours: Hours,
        #[command(flatten)]
        start: Start,
    },
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .try_map(move |text| all.into_iter().find(|each| name(*each) == text).ok_or("unknown"))
}

#[derive(Subcommand)]
pub enum MarkCommand {
    /// Show which marks are enabled, and who could follow them
    Status,
    /// Enable a mark, for good
    Enable {
        name: String,
        /// The processes that are running, of every role. It must equal those that are registered
        #[arg(long, value_name = "N")]
        pods: usize,
    },
}

#[derive(Subcommand)]
pub enum ServerCommand {
    /// List the processes whose registration is fresh
    List,
}

#[derive(Subcommand)]
pub enum ConnectionCommand {
    /// List the connections of one account, or all
    List { account: Option<String> },
    /// Close the connections of an account, or one by its id
    End {
        #[arg(required_unless_present = "id")]
        account: Option<String>,
        /// As the list shows it
        #[arg(long)]
        id: Option<String>,
    },
}
