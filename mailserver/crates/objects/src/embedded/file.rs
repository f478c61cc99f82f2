//! The folder, and the database in it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition, TableError};

use super::delta::Layer;
use super::log::{self, Log, Replay};
use super::tables::{Snapshot, Tables, damaged};
use crate::{Error, Random, SystemRandom, Version};

const SETTINGS: TableDefinition<&str, u64> = TableDefinition::new("settings");
const FORMAT: u64 = 2;
/// The last generation of the log that is in the tables.
const SETTLED: &str = "settled";
/// The generation and its length at the last clean stop.
const END: [&str; 2] = ["end_generation", "end_length"];
/// The kernel caches the file too, so this need only hold what is hot.
const CACHE_BYTES: usize = 32 << 20;
/// A version is the number of the opening, then a counter of this width. So no commit has to store the counter.
const COUNTER_BITS: u32 = 40;

pub(super) struct DatabaseFile {
    path: PathBuf,
    /// `None` after a reopening that failed.
    database: Option<Database>,
    /// redb's own lock lapses while the database is reopened; this one does not.
    _folder_lock: File,
}

impl DatabaseFile {
    /// Settles what the log has. Also returns a version above all that were ever given out.
    pub fn open(dir: &Path) -> Result<(Self, Log, Version), Error> {
        let unusable = |error: io::Error| Error::Refused(format!("cannot use the folder {}: {error}", dir.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(unusable)?;
        let folder_lock = create_private(&dir.join("lock")).map_err(unusable)?;
        folder_lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Unavailable(format!("another process is using {}", dir.display())),
            TryLockError::Error(error) => unusable(error),
        })?;
        let path = dir.join("objects.redb");
        create_private(&path).map_err(unusable)?;
        let file = Self { database: Some(open_database(&path)?), path, _folder_lock: folder_lock };
        if let Some(format) = file.setting("format")?.filter(|format| *format != FORMAT) {
            return Err(Error::Refused(format!(
                "the embedded store has format {format}; run the release that wrote it"
            )));
        }

        let (settled, mut replay) = (file.setting(SETTLED)?, Replay::default());
        let mark = file.setting("mark")?.unwrap_or_else(|| SystemRandom.next_u64());
        for generation in settled.iter().flat_map(|settled| [settled + 1, settled + 2]) {
            let path = log::path(dir, generation);
            let lacking = |error| Error::Refused(format!("{} is part of the embedded store: {error}", path.display()));
            let len = replay.add(std::fs::read(&path).map_err(lacking)?.into(), mark, generation)?;
            if file.setting(END[0])? == Some(generation) && file.setting(END[1])? > Some(len) {
                return Err(damaged("its log lacks the end that it had when the server stopped"));
            }
        }
        let [even, odd] = [0, 1].map(|generation| create_private(&log::path(dir, generation)).map_err(unusable));
        let logs = [even?, odd?];
        if settled.is_none() && logs.iter().any(|log| log.metadata().is_ok_and(|log| log.len() > 0)) {
            return Err(Error::Refused(format!("{} has the log of a store, but not its objects.redb", dir.display())));
        }
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(unusable)?;
        let (settled, openings) = (settled.unwrap_or(0) + 2, file.setting("openings")?.unwrap_or(0) + 1);
        file.commit(&replay.layer, &[("format", FORMAT), ("mark", mark), ("openings", openings), (SETTLED, settled)])?;
        Ok((file, Log::new(logs, mark, settled + 1), Version(openings << COUNTER_BITS)))
    }

    pub fn snapshot(&self) -> Result<Snapshot, Error> {
        Snapshot::for_reading(&self.database()?.begin_read().map_err(storage_error)?)
    }

    /// The layer is all that this generation of the log has.
    pub fn settle(&self, layer: &Layer, generation: u64) -> Result<(), Error> {
        self.commit_whatever_happens(layer, &[(SETTLED, generation)])
    }

    /// So that the next start can tell a log that was cut from one that a crash has torn.
    pub fn note_the_end(&self, log: &Log) -> Result<(), Error> {
        self.commit_whatever_happens(&Layer::default(), &[(END[0], log.generation), (END[1], log.len)])
    }

    /// redb can panic on a damaged page, and writers wait for an outcome.
    fn commit_whatever_happens(&self, layer: &Layer, settings: &[(&str, u64)]) -> Result<(), Error> {
        let commit = AssertUnwindSafe(|| self.commit(layer, settings));
        catch_unwind(commit).unwrap_or_else(|_| Err(damaged("its database cannot be written")))
    }

    /// After one I/O error, a full disk for one, redb refuses everything until it is opened again. That
    /// fails while there is a snapshot.
    pub fn reopen(&mut self) -> Result<(), Error> {
        self.database = None;
        self.database = Some(open_database(&self.path)?);
        Ok(())
    }

    fn database(&self) -> Result<&Database, Error> {
        self.database.as_ref().ok_or_else(|| Error::Unavailable(format!("{} is closed", self.path.display())))
    }

    fn setting(&self, name: &str) -> Result<Option<u64>, Error> {
        match self.database()?.begin_read().map_err(storage_error)?.open_table(SETTINGS) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            table => Ok(table.map_err(storage_error)?.get(name).map_err(storage_error)?.map(|value| value.value())),
        }
    }

    fn commit(&self, layer: &Layer, settings: &[(&str, u64)]) -> Result<(), Error> {
        let mut transaction = self.database()?.begin_write().map_err(storage_error)?;
        // Or a start after a crash would read the whole file.
        transaction.set_quick_repair(true);
        Tables::for_writing(&transaction)?.store(layer)?;
        let mut table = transaction.open_table(SETTINGS).map_err(storage_error)?;
        settings.iter().try_for_each(|(name, value)| table.insert(name, value).map(drop)).map_err(storage_error)?;
        drop(table);
        transaction.commit().map_err(storage_error)
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn open_database(path: &Path) -> Result<Database, Error> {
    let database = Database::builder().set_cache_size(CACHE_BYTES).create(path);
    database.map_err(|error| Error::Unavailable(format!("cannot open {}: {error}", path.display())))
}

pub(super) fn storage_error(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        redb::Error::Io(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            Error::Full
        }
        error => Error::Unavailable(format!("embedded store: {error}")),
    }
}
