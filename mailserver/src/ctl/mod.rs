//! `shardpostctl`. It talks only to the admin API, never to Ceph.

mod archive;
mod arguments;
mod backup;
mod commands;
mod import;
mod jobs;
mod output;
mod push;
mod queue;
mod scripts;
mod tables;
mod time;
mod transfers;
mod wait;

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use admin_api::{Client, ClientError};
use clap::{CommandFactory, Parser};

use self::arguments::{Arguments, Command, Connection, SieveCommand};
use self::output::Output;

/// Why the exit status is not 0. `arguments.rs` tells users the same.
#[derive(Debug)]
enum Failure {
    /// The job failed, was cancelled or left something unrepaired or behind, or a script is bad. It has been shown.
    Unclean,
    /// An archive or a source is not what it should be.
    Unusable(String),
    Usage(String),
    Api(ClientError),
    Output(io::Error),
}

impl Failure {
    fn unless_clean(is_clean: bool) -> Result<(), Self> {
        if is_clean { Ok(()) } else { Err(Self::Unclean) }
    }
}

fn unreadable(path: &Path, why: impl Display) -> Failure {
    Failure::Usage(format!("{}: {why}", path.display()))
}

impl From<transfer::Error> for Failure {
    fn from(error: transfer::Error) -> Self {
        match error {
            transfer::Error::Unavailable(why) => Self::Api(ClientError::Unavailable(why)),
            transfer::Error::Stopped => Self::Unusable("it was stopped; run it again, and it goes on".into()),
            transfer::Error::Refused(why) | transfer::Error::Folder(why) => Self::Unusable(why),
        }
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        Self::Api(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub async fn run() -> ExitCode {
    let arguments = Arguments::parse();
    let output = Output { json: arguments.json };
    let (status, message) = match execute(arguments, &output).await {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Unclean) => return ExitCode::FAILURE,
        // Whoever reads, such as `head`, has seen enough.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::from(141),
        Err(Failure::Output(error)) => (1, error.to_string()),
        Err(Failure::Unusable(why)) => (1, why),
        Err(Failure::Usage(why)) => (2, why),
        Err(Failure::Api(ClientError::Refused(why))) => (3, why),
        Err(Failure::Api(ClientError::NotFound(why))) => (4, why),
        Err(Failure::Api(ClientError::Unavailable(why))) => (5, why),
    };
    output.failure(&message);
    ExitCode::from(status)
}

async fn execute(arguments: Arguments, output: &Output) -> Result<(), Failure> {
    match arguments.command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "shardpostctl", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
        Command::Man { dir } => {
            Ok(std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(Arguments::command(), &dir))?)
        }
        Command::Openapi => Ok(Output { json: true }.show(&admin::openapi(), |_| String::new())?),
        Command::Sieve(SieveCommand::Check { paths }) => scripts::check(&paths, output),
        Command::Archive(command) => archive::run(command, output).await,
        Command::Remote(command) => commands::run(command, &connect(arguments.connection)?, output).await,
    }
}

fn connect(Connection { socket, url, ca, cert, key }: Connection) -> Result<Client, Failure> {
    let read = |path: &Path| std::fs::read(path).map_err(|error| unreadable(path, error));
    match (socket, url, ca, cert, key) {
        (_, Some(url), Some(ca), Some(cert), Some(key)) => {
            Ok(Client::over_tls(&url, &read(&ca)?, &[read(&cert)?, read(&key)?].join(&b'\n'))?)
        }
        (Some(socket), None, ..) => Ok(Client::on_socket(&socket)?),
        _ => Err(Failure::Usage("give --socket, or --url with --ca, --cert and --key".into())),
    }
}
