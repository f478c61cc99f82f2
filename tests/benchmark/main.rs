//! ShardPost beside Dovecot, through their binaries and protocols. `docs/benchmark.md` has the method.

mod agreement;
mod backup;
mod bodies;
mod ceph;
mod descriptions;
mod dovecot;
mod generator;
mod imap;
mod import;
mod jmap;
mod lmtp;
mod performance;
mod pigeonhole;
mod process;
mod rare_words;
mod report;
mod search;
mod shardpost;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};

const ACCOUNT: &str = "alice@example.org";
const SECOND_ACCOUNT: &str = "bob@example.org";
/// The one that the Dovecot lab takes.
const PASSWORD: &str = "secret";

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    setup: Setup,
    #[command(subcommand)]
    task: Option<Task>,
    /// `cargo bench` passes it.
    #[arg(long, hide = true, global = true)]
    bench: bool,
}

#[derive(Args)]
struct Setup {
    /// A folder with .eml files, at any depth.
    #[arg(long, env = "SHARDPOST_TEST_MAIL", global = true)]
    samples: Option<PathBuf>,
    /// The folder with shardpost and shardpostctl, if not those of this build.
    #[arg(long, global = true)]
    binaries: Option<PathBuf>,
    /// Where the labs go. It must not be in memory, and its path must be short.
    #[arg(long, default_value = "/var/tmp", global = true)]
    scratch: PathBuf,
    /// Keep the labs' data and logs.
    #[arg(long, global = true)]
    keep: bool,
    /// The first of Dovecot's four ports.
    #[arg(long, default_value_t = 24140, global = true)]
    dovecot_port: u16,
    /// Figures from memstore only show that the benchmark runs.
    #[arg(long, default_value = "bluestore", value_parser = ["bluestore", "memstore"], global = true)]
    object_store: String,
}

#[derive(Subcommand)]
enum Task {
    /// Measure delivery, IMAP and growth against Dovecot and the floor of Ceph. The exit status is 1 if a bar is missed.
    Performance(performance::Options),
    /// Measure the full-text index on Ceph. The exit status is 1 if a bar is missed.
    Search(search::Options),
    /// Measure JMAP's first page on Ceph. The exit status is 1 if a bar is missed.
    Jmap(jmap::Options),
    /// Measure an import against delivery on Ceph, and its memory. The exit status is 1 if a bar is missed.
    Import(import::Options),
    /// Measure shared bodies and the migration to them, on one OSD. The exit status is 1 if a bar is missed.
    Bodies(bodies::Options),
    /// Measure a second backup against the first, on one OSD. The exit status is 1 if a bar is missed.
    Backup(backup::Options),
    /// List the searches of the samples on which the scan, the index and Dovecot differ.
    Agreement,
    /// List the envelopes, structures, sections, orders and threads of the samples on which Dovecot differs.
    Descriptions,
    /// List the Sieve scripts and samples on which Pigeonhole decides otherwise.
    Pigeonhole(pigeonhole::Options),
}

/// What every task works with.
struct Bench {
    samples: Vec<(PathBuf, Vec<u8>)>,
    binaries: PathBuf,
    folder: PathBuf,
    dovecot_port: u16,
    object_store: String,
}

fn main() -> Result<ExitCode> {
    let Options { setup, task, .. } = Options::parse();
    let Some(task) = task else {
        eprintln!("Nothing to do: name a task, or ask for --help.");
        return Ok(ExitCode::SUCCESS);
    };
    let samples = setup.samples.context("--samples or SHARDPOST_TEST_MAIL must name a folder of mail")?;
    let samples = generator::samples::read_folder(&samples).with_context(|| format!("reading {samples:?}"))?;
    let folder = tempfile::Builder::new().prefix("benchmark-").disable_cleanup(setup.keep).tempdir_in(setup.scratch)?;
    // Dovecot gives up root.
    std::fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
    eprintln!("The labs are in {}.", folder.path().display());
    let binaries = setup.binaries.unwrap_or_else(|| Path::new(env!("CARGO_BIN_EXE_shardpost")).with_file_name(""));

    let (dovecot_port, object_store) = (setup.dovecot_port, setup.object_store);
    let bench = Bench { samples, binaries, folder: folder.path().into(), dovecot_port, object_store };
    let is_good = match task {
        Task::Performance(options) => performance::run(&bench, &options)?,
        Task::Search(options) => search::run(&bench, &options)?,
        Task::Jmap(options) => jmap::run(&bench, &options)?,
        Task::Import(options) => import::run(&bench, &options)?,
        Task::Bodies(options) => bodies::run(&bench, &options)?,
        Task::Backup(options) => backup::run(&bench, &options)?,
        Task::Agreement => agreement::run(&bench)?,
        Task::Descriptions => descriptions::run(&bench).map(|()| true)?,
        Task::Pigeonhole(options) => pigeonhole::run(&bench, &options).map(|()| true)?,
    };
    Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
