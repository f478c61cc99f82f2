//! The folder and the database file in it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::RwLock;
use redb::{Database, ReadableTable, TableDefinition};

use super::tables::Tables;
use crate::{Error, Version};

const SETTINGS: TableDefinition<&str, u64> = TableDefinition::new("settings");
const FORMAT: u64 = 1;
/// The kernel caches the file too, so this need only hold what is hot.
const CACHE_BYTES: usize = 32 << 20;
/// A version is the number of the opening, then a counter of this width. So no commit has to store the counter.
const COUNTER_BITS: u32 = 40;

pub(super) struct DatabaseFile {
    path: PathBuf,
    /// `None` after a reopening that failed.
    database: RwLock<Option<Database>>,
    /// redb's own lock lapses while the database is reopened; this one does not.
    _folder_lock: File,
}

impl DatabaseFile {
    /// Also returns a version above all that were ever given out.
    pub fn open(dir: &Path) -> Result<(Self, Version), Error> {
        let unusable = |error: io::Error| Error::Refused(format!("cannot use the folder {}: {error}", dir.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(unusable)?;
        let folder_lock = create_private(&dir.join("lock")).map_err(unusable)?;
        folder_lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Unavailable(format!("another process is using {}", dir.display())),
            TryLockError::Error(error) => unusable(error),
        })?;
        let path = dir.join("objects.redb");
        create_private(&path).map_err(unusable)?;
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(unusable)?;
        let database = open_database(&path)?;
        let version = Version(count_opening(&database)? << COUNTER_BITS);
        Ok((Self { path, database: RwLock::new(Some(database)), _folder_lock: folder_lock }, version))
    }

    pub fn with<T>(&self, work: impl FnOnce(&Database) -> Result<T, Error>) -> Result<T, Error> {
        let database = self.database.read();
        work(database.as_ref().ok_or_else(|| Error::Unavailable(format!("{} is closed", self.path.display())))?)
    }

    /// After one I/O error, a full disk for one, redb refuses everything until it is opened again.
    pub fn reopen(&self) -> Result<(), Error> {
        let mut database = self.database.write();
        *database = None;
        *database = Some(open_database(&self.path)?);
        Ok(())
    }
}

fn create_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn open_database(path: &Path) -> Result<Database, Error> {
    let database = Database::builder().set_cache_size(CACHE_BYTES).create(path);
    database.map_err(|error| Error::Unavailable(format!("cannot open {}: {error}", path.display())))
}

fn count_opening(database: &Database) -> Result<u64, Error> {
    let transaction = database.begin_write().map_err(storage_error)?;
    let mut settings = transaction.open_table(SETTINGS).map_err(storage_error)?;
    let setting = |name| Ok(settings.get(name).map_err(storage_error)?.map(|value| value.value()));
    let format = setting("format")?.unwrap_or(FORMAT);
    if format != FORMAT {
        return Err(Error::Refused(format!("the embedded store has format {format}; run the release that wrote it")));
    }
    let openings = setting("openings")?.unwrap_or(0) + 1;
    for (name, value) in [("format", FORMAT), ("openings", openings)] {
        settings.insert(name, value).map_err(storage_error)?;
    }
    drop(settings);
    Tables::for_writing(&transaction)?;
    transaction.commit().map_err(storage_error)?;
    Ok(openings)
}

pub(super) fn storage_error(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        redb::Error::Io(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            Error::Full
        }
        error => Error::Unavailable(format!("embedded store: {error}")),
    }
}
