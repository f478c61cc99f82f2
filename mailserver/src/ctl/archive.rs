//! `export`, `archive` and `restore`.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use admin_api::Client;
use clap::{Args, Subcommand};
use futures::stream;
use serde::Serialize;
use tokio::fs::File;
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;
use transfer::{Archive, Remark, Source, Summary, verify_archive, write_archive};

use super::output::{Output, harmless};
use super::tables::{listed, paragraphs, size};
use super::transfers::{Throttle, follow, remote};
use super::{Failure, unreadable};

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    to: Destination,
    account: String,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Destination {
    /// The archive, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A new or empty folder, for a Maildir that Dovecot can open
    #[arg(long, value_name = "DIR")]
    maildir: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum ArchiveCommand {
    /// Read all of an archive, and check it
    Verify {
        /// Or - for standard input
        file: PathBuf,
    },
    /// Turn an archive into a Maildir that Dovecot can open
    Unpack {
        /// A new or empty folder
        #[arg(long, value_name = "DIR")]
        maildir: PathBuf,
        /// Or - for standard input
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct Restore {
    /// It is created if need be
    #[arg(long)]
    account: String,
    /// Only this folder and those below it, with / between the levels
    #[arg(long, value_name = "NAME")]
    folder: Option<String>,
    /// Also remove what the archive lacks, and set flags and settings back. Removed mail can be undeleted
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    throttle: Throttle,
    /// Or - for standard input
    file: PathBuf,
}

pub async fn export(Export { to, account }: Export, client: &Client, output: &Output) -> Result<(), Failure> {
    let pieces = stream::try_unfold(client.export(&account).await?, async |mut download| {
        download.next().await.map(|piece| piece.map(|piece| (piece, download))).map_err(io::Error::other)
    });
    // It is checked as it passes.
    let mut archive = Archive::open(StreamReader::new(Box::pin(pieces))).await?;
    let summary = match (to.maildir, to.output) {
        (Some(folder), _) => return unpack(&mut archive, &folder, output).await,
        (_, Some(file)) if file != Path::new("-") => save(&mut archive, &file).await?,
        _ => {
            let summary = write_archive(&mut archive, &mut tokio::io::stdout()).await?;
            eprintln!("{}", describe(&summary));
            return Failure::unless_clean(summary.lost_count == 0);
        }
    };
    output.show(&summary, describe)?;
    Failure::unless_clean(summary.lost_count == 0)
}

/// A file of that name is replaced only by a whole archive.
async fn save(archive: &mut dyn Source, path: &Path) -> Result<Summary, Failure> {
    let failed = |error| unreadable(path, error);
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(write_archive(archive, &mut File::create(path).await.map_err(failed)?).await?);
    }
    let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
    let folder = path.parent().unwrap_or(&path);
    let (file, draft) = tempfile::NamedTempFile::new_in(folder).map_err(failed)?.into_parts();
    let mut file = File::from_std(file);
    let summary = write_archive(archive, &mut file).await?;
    file.sync_all().await?;
    draft.persist(&path).map_err(io::Error::from)?;
    File::open(folder).await?.sync_all().await?;
    Ok(summary)
}

pub async fn run(command: ArchiveCommand, output: &Output) -> Result<(), Failure> {
    match command {
        ArchiveCommand::Verify { file } => {
            let summary = verify_archive(input(&file).await?).await?;
            output.show(&summary, describe)?;
            Failure::unless_clean(summary.lost_count == 0)
        }
        ArchiveCommand::Unpack { maildir, file } => {
            unpack(&mut Archive::open(input(&file).await?).await?, &maildir, output).await
        }
    }
}

pub async fn restore(options: Restore, client: &Client, output: &Output) -> Result<(), Failure> {
    let folder = options.folder.as_deref().map(jobs::parse_mailbox).transpose();
    let folder = folder.map_err(|error| Failure::Usage(error.to_string()))?;
    let target = remote(client, &options.account)?;

    // Nothing is restored of an archive that is not whole, so it is read twice.
    let mut file = match options.file.metadata() {
        Ok(found) if found.is_file() => {
            File::open(&options.file).await.map_err(|error| unreadable(&options.file, error))?
        }
        _ => {
            let mut copy = File::from_std(tempfile::tempfile()?);
            tokio::io::copy(&mut input(&options.file).await?, &mut copy).await?;
            rewound(copy).await?
        }
    };
    verify_archive(&mut file).await?;
    let mut archive = Archive::open(rewound(file).await?).await?;
    let wanted = transfer::Restore { folder, replace: options.replace };
    follow(&options.throttle, output, async |pace| transfer::restore(&mut archive, &target, &wanted, pace).await).await
}

async fn rewound(file: File) -> io::Result<File> {
    let mut file = file.into_std().await;
    file.rewind().map(|()| File::from_std(file))
}

async fn input(path: &Path) -> Result<Box<dyn AsyncRead + Send + Unpin>, Failure> {
    if path == Path::new("-") {
        return Ok(Box::new(tokio::io::stdin()));
    }
    Ok(Box::new(File::open(path).await.map_err(|error| unreadable(path, error))?))
}

#[derive(Default, Serialize)]
struct Unpacked {
    folders: u64,
    messages: u64,
    bytes: u64,
    problems: Vec<String>,
    notes: Vec<String>,
}

async fn unpack(archive: &mut dyn Source, folder: &Path, output: &Output) -> Result<(), Failure> {
    let foreign::MaildirWritten { folders, messages, bytes, remarks } = foreign::write_maildir(archive, folder).await?;
    let mut done = Unpacked { folders, messages, bytes, ..Unpacked::default() };
    for remark in remarks {
        match remark {
            Remark::Problem(text) => done.problems.push(text),
            Remark::Note(text) => done.notes.push(text),
        }
    }
    let counts = format!("{folders} folders, {messages} messages, {}", size(bytes));
    output
        .show(&done, |done| paragraphs([counts, listed("Notes", &done.notes), listed("Problems", &done.problems)]))?;
    Failure::unless_clean(done.problems.is_empty())
}

fn describe(Summary { account, time, folders, messages, bytes, lost_count, lost }: &Summary) -> String {
    let counts = format!("{account} at {time}: {folders} folders, {messages} messages, {}", size(*bytes));
    paragraphs([harmless(&counts), listed(&format!("It lacks {lost_count} that the store could not read"), lost)])
}
