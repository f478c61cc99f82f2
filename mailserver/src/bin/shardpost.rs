use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use mailserver::{Config, Site};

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
    /// Try it out: an embedded store, two example users, loopback only
    Dev {
        /// Where the mail is kept
        #[arg(long, default_value = "shardpost-dev")]
        dir: PathBuf,
    },
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Check the configuration and the files that it names, without touching the store
    Check(ConfigFile),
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
}

async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(file) => mailserver::serve(file.load()?, |_| ()).await,
        Command::Config(ConfigCommand::Check(file)) => file.load().map(|_| println!("{}: OK", file.config.display())),
        Command::Dev { dir } => mailserver::dev(&dir).await,
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(run(command));
        // A connection attempt to monitors that are away must not hold up the exit.
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("shardpost: {error:#}");
            ExitCode::FAILURE
        }
    }
}
