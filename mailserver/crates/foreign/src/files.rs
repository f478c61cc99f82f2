//! Reading within one folder, away from the threads that serve.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use parking_lot::Mutex;
use transfer::Error;

use crate::served;

pub const BOM: &[u8] = "\u{feff}".as_bytes();
/// Of a list of keywords, rights or subscriptions.
pub const MAX_LIST_BYTES: u64 = 16 << 20;

/// No path and no symbolic link leads out of it, whatever is renamed meanwhile.
pub struct Root {
    dir: Dir,
    path: PathBuf,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority());
        Ok(Self { dir: dir.map_err(|why| Error::Refused(format!("{}: {why}", path.display())))?, path: path.into() })
    }

    pub fn show(&self, path: impl AsRef<Path>) -> String {
        self.path.join(path).components().collect::<PathBuf>().display().to_string()
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        self.dir.metadata(path)
    }

    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        self.dir.is_dir(path)
    }

    pub fn is_link(&self, path: impl AsRef<Path>) -> bool {
        self.dir.symlink_metadata(path).is_ok_and(|metadata| metadata.is_symlink())
    }

    pub fn names(&self, path: impl AsRef<Path>) -> io::Result<impl Iterator<Item = io::Result<OsString>>> {
        Ok(self.dir.read_dir(path)?.take(crate::MAX_MESSAGES + 1).enumerate().map(|(count, entry)| match count {
            crate::MAX_MESSAGES => Err(io::Error::other("it has too many files")),
            _ => Ok(entry?.file_name()),
        }))
    }

    pub fn sorted_names(&self, path: impl AsRef<Path>) -> io::Result<Vec<OsString>> {
        let mut names = self.names(path)?.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    pub fn file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        // Opening a pipe would otherwise wait for ever.
        let file = self.dir.open_with(path, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?.into_std();
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
    }

    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        let file = self.file(path)?;
        if file.metadata()?.len() > limit { Err(served::too_large(limit)) } else { served::read_all(file, limit) }
    }

    /// Empty if there is no such file. An error names it.
    pub fn read_if_there(&self, path: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>, String> {
        match self.read(&path, limit) {
            Err(why) if why.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(|why| format!("{}: {why}", self.show(path))),
        }
    }
}

/// Those that are not blank.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    text.split(|byte| matches!(byte, b'\r' | b'\n')).filter(|line| !line.trim_ascii().is_empty())
}

/// State whose methods wait for the file system.
pub struct Blocking<T>(Arc<Mutex<T>>);

impl<T: Send + 'static> Blocking<T> {
    pub fn new(state: T) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    pub async fn run<R: Send + 'static>(
        &self,
        work: impl FnOnce(&mut T) -> Result<R, Error> + Send + 'static,
    ) -> Result<R, Error> {
        let state = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&mut state.lock())).await;
        done.map_err(|why| Error::Unavailable(why.to_string()))?
    }

    /// `None` while a call that was given up is still at work.
    pub fn peek<R>(&self, look: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.try_lock().map(|mut state| look(&mut state))
    }
}

/// For a wrapper of a [`Blocking`] `Reader` that has `remarks` and the same methods without `async`.
macro_rules! blocking_source {
    ($name:ty) => {
        #[async_trait::async_trait]
        impl transfer::Source for $name {
            async fn outline(&mut self) -> Result<Outline, Error> {
                self.0.run(|state| state.outline()).await
            }

            async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
                self.0.run(move |state| state.open(folder)).await
            }

            async fn items(&mut self) -> Result<Vec<Item>, Error> {
                self.0.run(|state| state.items()).await
            }

            async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
                let (uids, allowance) = (uids.to_vec(), crate::allowance::Allowance::default());
                let read = move |state: &mut Reader, uid| match allowance.refusal() {
                    Some(refusal) => Ok(refusal),
                    None => state.content(uid).map(|content| allowance.count(content)),
                };
                self.0.run(move |state| uids.into_iter().map(|uid| read(state, uid)).collect()).await
            }

            fn take_remarks(&mut self) -> Vec<transfer::Remark> {
                self.0.peek(|state| state.remarks.take()).unwrap_or_default()
            }
        }
    };
}
pub(crate) use blocking_source;
