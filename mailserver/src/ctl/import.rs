//! `import`. Files are read by this process; another server is read by a job.

use std::path::{Path, PathBuf};

use admin_api::{
    Accounts, Client, Idempotency, ImapServer, ImportOutcome, ImportPass, JobSpec, JobState, Passwords, Security,
    StartImport, Work,
};
use clap::{Args, Subcommand, ValueEnum};
use foreign::{Maildir, Mbox, SieveFiles};
use transfer::{Import, Source};

use super::commands::all;
use super::jobs::{Hours, Pace, Start};
use super::output::{Output, harmless};
use super::transfers::{Throttle, describe, follow, remote};
use super::{Failure, tables, unreadable, wait};

#[derive(Subcommand)]
pub enum ImportCommand {
    /// From an IMAP server, as a job
    Imap(Box<FromServer>),
    /// From a Maildir++ on this machine
    Maildir {
        #[command(flatten)]
        files: FromFiles,
        /// The folder with the user's Sieve scripts
        #[arg(long, value_name = "DIR")]
        sieve: Option<PathBuf>,
        /// The link to the active one
        #[arg(long, value_name = "FILE", requires = "sieve")]
        active_script: Option<PathBuf>,
    },
    /// From an mbox file, or a folder of them, on this machine
    Mbox {
        #[command(flatten)]
        files: FromFiles,
        /// The folder for a file, by default INBOX; or the parent for a folder's files
        #[arg(long, value_name = "NAME")]
        into: Option<String>,
    },
    /// Show how an import job left each of its accounts
    Report { job: String },
}

#[derive(Args)]
pub struct FromFiles {
    /// It is created if need be
    #[arg(long)]
    account: String,
    #[command(flatten)]
    pass: PassOptions,
    path: PathBuf,
}

#[derive(Args)]
struct PassOptions {
    #[command(flatten)]
    stage: Stage,
    /// Do not read the mail of earlier passes again to compare it
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    throttle: Throttle,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Stage {
    /// The source is still in use. The account follows it, removals and flags included, and is not locked
    #[arg(long)]
    pre_copy: bool,
    /// The last pass, or the only one. It locks the account, and later passes only add mail
    #[arg(long = "final")]
    is_final: bool,
}

#[derive(Args)]
pub struct FromServer {
    /// As the runners reach it, and as its certificate names it
    #[arg(long)]
    host: String,
    #[arg(long, value_enum, default_value = "tls")]
    security: Protection,
    /// By default 993 with tls, and else 143
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// For POP3's UIDLs and order. By default 995 with tls, and else 110; 0 does without
    #[arg(long, value_name = "N")]
    pop3_port: Option<u16>,
    /// ManageSieve, for the scripts. By default 4190; 0 does without
    #[arg(long, value_name = "N")]
    sieve_port: Option<u16>,
    /// Trust only these certificates, and not the system's
    #[arg(long, value_name = "FILE")]
    source_ca: Option<PathBuf>,
    /// Log in as this user on behalf of each account
    #[arg(long, value_name = "NAME")]
    master_user: Option<String>,
    /// The password of the master user, or of the only account
    #[arg(long, value_name = "FILE", required_unless_present = "passwords")]
    password_file: Option<PathBuf>,
    /// Lines of USER:PASSWORD
    #[arg(long, value_name = "FILE", conflicts_with_all = ["password_file", "master_user"])]
    passwords: Option<PathBuf>,
    /// An account's name at the source, if that is another
    #[arg(long, value_name = "ACCOUNT=USER", value_parser = pair)]
    source_user: Vec<(String, String)>,
    #[command(flatten)]
    pass: PassOptions,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    hours: Hours,
    #[command(flatten)]
    start: Start,
    #[arg(value_name = "ACCOUNT", required = true)]
    accounts: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protection {
    Tls,
    Starttls,
    /// Only to a loopback address
    None,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.rsplit_once('=').map(|(account, user)| (account.into(), user.into())).ok_or("give ACCOUNT=USER")
}

pub async fn run(command: ImportCommand, client: &Client, output: &Output) -> Result<(), Failure> {
    match command {
        ImportCommand::Imap(options) => {
            let (wait, key) = (options.start.wait, options.start.idempotency_key.clone());
            let job = client.start_import(&options.request()?, &Idempotency { key }).await?;
            if !wait {
                return Ok(output.show(&job, tables::job)?);
            }
            let job = wait::until_ended(client, job).await?;
            report(&job.id, client, output).await?;
            Failure::unless_clean(job.state == JobState::Done)
        }
        ImportCommand::Maildir { files, sieve, active_script: active } => {
            let mut source = Maildir::open(&files.path, sieve.map(|folder| SieveFiles { folder, active }))?;
            files.import("maildir", &mut source, client, output).await
        }
        ImportCommand::Mbox { files, into } => {
            let into = into.as_deref().map(jobs::parse_mailbox).transpose();
            let mut source = Mbox::open(&files.path, into.map_err(|error| Failure::Usage(error.to_string()))?)?;
            files.import("mbox", &mut source, client, output).await
        }
        ImportCommand::Report { job } => report(&job, client, output).await,
    }
}

async fn report(job: &str, client: &Client, output: &Output) -> Result<(), Failure> {
    let outcomes = all(usize::MAX, async |paging| client.import_outcomes(job, paging).await).await?;
    let text = |ImportOutcome { account, error, report }: &ImportOutcome| match (error, report) {
        (Some(why), _) => harmless(&format!("{account} has failed: {why}")),
        (_, Some(report)) => describe(report),
        (None, None) => harmless(&format!("{account} is not done.")),
    };
    output.show(&outcomes, |all| Vec::from_iter(all.iter().map(text)).join("\n\n"))?;
    Failure::unless_clean(outcomes.iter().all(|outcome| outcome.failure().is_none()))
}

impl FromFiles {
    async fn import(
        &self,
        kind: &str,
        source: &mut dyn Source,
        client: &Client,
        output: &Output,
    ) -> Result<(), Failure> {
        let path = self.path.canonicalize().map_err(|error| unreadable(&self.path, error))?;
        let (target, PassOptions { stage, quick, throttle }) = (remote(client, &self.account)?, &self.pass);
        let options = Import { source: format!("{kind} {}", path.display()), is_final: stage.is_final, quick: *quick };
        follow(throttle, output, async |pace| transfer::import(source, &target, &options, pace).await).await
    }
}

impl FromServer {
    fn request(self) -> Result<StartImport, Failure> {
        let read = |path: &Path| std::fs::read_to_string(path).map_err(|error| unreadable(path, error));
        let path = self.passwords.as_ref().or(self.password_file.as_ref()).map_or(Path::new(""), PathBuf::as_path);
        let parse = if self.passwords.is_some() { Passwords::each } else { Passwords::one };
        let passwords = parse(&read(path)?).map_err(|why| unreadable(path, why))?;
        let security = match self.security {
            Protection::Tls => Security::Tls,
            Protection::Starttls => Security::Starttls,
            Protection::None => Security::None,
        };
        let server = ImapServer {
            ca: self.source_ca.as_deref().map(read).transpose()?,
            master_user: self.master_user,
            ..ImapServer::new(self.host, security).on_ports(self.port, self.pop3_port, self.sieve_port)
        };
        let pass = Box::new(ImportPass {
            server,
            source_users: self.source_user.into_iter().collect(),
            is_final: self.pass.stage.is_final,
            quick: self.pass.quick,
            messages_per_second: self.pass.throttle.rate(),
            bytes_per_second: self.pass.throttle.bandwidth,
        });
        let spec = self.hours.spec(Work::Import { pass });
        Ok(StartImport {
            spec: JobSpec { accounts: Accounts::Named(self.accounts), parallel: self.pace.parallel, ..spec },
            passwords,
        })
    }
}
