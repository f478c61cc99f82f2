use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use mailserver::{Config, OneShot, Site, SystemMove};
use rustix::fs::Mode;

/// `EX_TEMPFAIL` of sysexits.h.
const TRY_AGAIN: i32 = 75;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A mail server whose only state is in Ceph RADOS.
#[derive(Parser)]
#[command(name = "shardpost", version)]
enum Command {
    /// Serve mail until SIGTERM
    Serve(ConfigFile),
    /// Work with a configuration file
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Submit the nightly scrub, for the workers to do. One that has not ended is not started twice
    Scrub {
        #[command(flatten)]
        file: ConfigFile,
        /// Of all accounts. For single ones, use shardpostctl
        #[arg(long, required = true)]
        batch: bool,
        /// Also read every message and check its checksums, in idle accounts too
        #[arg(long)]
        verify: bool,
        /// Run only then, such as 01:00-05:00
        #[arg(long, value_name = "HOURS")]
        window: Option<String>,
        /// The window's, such as Europe/Berlin
        #[arg(long, value_name = "ZONE", default_value = "UTC", requires = "window")]
        time_zone: String,
        /// Wait until it has ended, and fail unless it ended clean
        #[arg(long)]
        wait: bool,
    },
    /// Compare all accounts with a listing of the pools, or go on with a sweep that was cut short
    Sweep(ConfigFile),
    /// Work with the store as a whole
    #[command(subcommand)]
    System(SystemCommand),
    /// Work with the store-wide indexes
    #[command(subcommand)]
    Index(IndexCommand),
    /// Try it out: an embedded store, two example users, loopback only
    Dev {
        /// Where the mail is kept
        #[arg(long, default_value = "shardpost-dev")]
        dir: PathBuf,
    },
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Check the configuration and the files that it names
    Check {
        #[command(flatten)]
        file: ConfigFile,
        /// Also check that `serve` could open the store. This only reads
        #[arg(long)]
        store: bool,
        /// Also check that this release has the capability of a mark. It can be repeated
        #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
        mark: Vec<String>,
        /// Also check that this release can open a store of this schema version
        #[arg(long, value_name = "VERSION")]
        schema: Option<u32>,
    },
}

#[derive(Subcommand)]
enum SystemCommand {
    /// Initialise a store in empty pools, or check the one that is there, and print its id
    Init(ConfigFile),
    /// Show which pool has the store-wide state, and the runs that moved it
    Status(ConfigFile),
    /// Move the store-wide state, or go on with a move that was cut short. Stop every process first
    Migrate {
        #[command(flatten)]
        file: ConfigFile,
        /// An empty replicated pool, or the index pool
        #[arg(long, value_name = "POOL")]
        to: String,
    },
    /// Undo a move that was cut short
    Abort(ConfigFile),
    /// Move the store-wide state, as it is now, back to where a run found it. Stop every process first
    Revert {
        #[command(flatten)]
        file: ConfigFile,
        #[arg(long, value_name = "ID")]
        run: String,
    },
    /// Remove for good the originals that a run has kept, seven days or more after it
    Cleanup {
        #[command(flatten)]
        file: ConfigFile,
        #[arg(long, value_name = "ID")]
        run: String,
        /// The run's id once more
        #[arg(long, value_name = "ID")]
        confirm: String,
    },
}

#[derive(Subcommand)]
enum IndexCommand {
    /// Rebuild the account directory, the job list and the queues from a listing
    Backfill(ConfigFile),
}

#[derive(Args)]
struct ConfigFile {
    /// YAML. A variable such as SHARDPOST_IMAP__ADDR overrides imap.addr
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl ConfigFile {
    fn load(&self) -> anyhow::Result<Site> {
        Site::load(Config::load(&self.config)?)
    }

    async fn run(&self, command: OneShot) -> anyhow::Result<()> {
        command.run(Config::load(&self.config)?).await
    }
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(file) => mailserver::serve(file.load()?, |_| ()).await,
        Command::Config(ConfigCommand::Check { file, store, mark, schema }) => {
            let site = file.load()?;
            site.check_marks(&mark)?;
            schema.map(|version| site.check_schema(version)).transpose()?;
            let found = if store { format!(", {}", site.check_store().await?) } else { String::new() };
            println!("{}: OK{found}", file.config.display());
            Ok(())
        }
        Command::Scrub { file, verify, window, time_zone, wait, batch: _ } => {
            let window = window.map(|hours| admin_api::Window { hours, time_zone });
            file.run(OneShot::ScrubBatch { verify, window, wait }).await
        }
        Command::Sweep(file) => file.run(OneShot::Sweep).await,
        Command::System(command) => system(command).await,
        Command::Index(IndexCommand::Backfill(file)) => file.run(OneShot::Backfill).await,
        Command::Dev { dir } => mailserver::dev(&dir).await,
    }
}

async fn system(command: SystemCommand) -> anyhow::Result<()> {
    let (file, command) = match command {
        SystemCommand::Init(file) => return file.run(OneShot::SystemInit).await,
        SystemCommand::Status(file) => (file, SystemMove::Status),
        SystemCommand::Migrate { file, to } => (file, SystemMove::Migrate { to }),
        SystemCommand::Abort(file) => (file, SystemMove::Abort),
        SystemCommand::Revert { file, run } => (file, SystemMove::Revert { run }),
        SystemCommand::Cleanup { file, run, confirm } => {
            anyhow::ensure!(run == confirm, "--confirm must repeat the run's id");
            (file, SystemMove::Cleanup { run })
        }
    };
    command.run(Config::load(&file.config)?).await
}

fn main() {
    // A backup folder holds mail.
    rustix::process::umask(rustix::process::umask(Mode::RWXO) | Mode::RWXO);
    let command = Command::parse();
    let is_repeatable = matches!(command, Command::Config(_) | Command::System(_));
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(run(command));
        // A connection attempt to monitors that are away must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        result
    });
    let status = match result {
        Ok(()) => 0,
        Err(error) => {
            drop(say_last(&format!("shardpost: {error:#}")));
            let may_pass = is_repeatable && matches!(error.downcast_ref(), Some(store::OpenError::Unavailable(_)));
            if may_pass { TRY_AGAIN } else { 1 }
        }
    };
    drop(io::stdout().flush());
    // An ordinary exit destroys librados's globals under those of its threads that still run.
    signal_hook::low_level::exit(status)
}

/// Whoever started the process shows its last line, so a thread of librados must not write after it.
fn say_last(text: &str) -> io::Result<()> {
    let line = text.replace(char::is_control, " ") + "\n";
    let silence_others = || {
        let ours = std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()?);
        rustix::stdio::dup2_stderr(std::fs::File::options().write(true).open("/dev/null")?)?;
        io::Result::Ok(ours)
    };
    match silence_others() {
        Ok(mut ours) => ours.write_all(line.as_bytes()),
        Err(_) => io::stderr().write_all(line.as_bytes()),
    }
}
