//! A file that is read again when it has changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Mutex;

use crate::SetupError;

/// It is told whether this is the first reading.
type Parse<T> = dyn Fn(&[u8], bool) -> Result<T, String> + Send + Sync;

pub struct Followed<T> {
    file: Option<Arc<File<T>>>,
    state: Mutex<State<T>>,
}

struct State<T> {
    version: Version<T>,
    known: Option<Stamp>,
    is_unreadable: bool,
}

struct File<T> {
    /// Of the configuration.
    key: String,
    path: PathBuf,
    parse: Box<Parse<T>>,
}

pub struct Version<T> {
    /// From the last good version of the file.
    pub value: Arc<T>,
    pub number: u64,
    /// Why the present version is of no use.
    pub fault: Option<SetupError>,
}

/// Differs after an edit, a change of mode, and the swap of a file or symbolic link.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    len: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: std::fs::Metadata) -> Self {
        Self { inode: file.ino(), len: file.len(), changed: (file.ctime(), file.ctime_nsec()) }
    }
}

impl<T> File<T> {
    /// The outer error can pass with no change of the file, as a lack of descriptors does.
    fn read(&self, is_first: bool) -> Result<Result<T, SetupError>, SetupError> {
        let (path, error) = (self.path.display(), |why| SetupError::new(&self.key, why));
        let bytes = std::fs::read(&self.path).map_err(|cause| error(format!("cannot read {path}: {cause}")))?;
        Ok((self.parse)(&bytes, is_first).map_err(|why| error(format!("{path}, {why}"))))
    }
}

impl<T: Send + Sync + 'static> Followed<T> {
    pub fn open(
        key: &str,
        path: &Path,
        parse: impl Fn(&[u8], bool) -> Result<T, String> + Send + Sync + 'static,
    ) -> Result<Self, SetupError> {
        let stamp = std::fs::metadata(path).ok().map(Stamp::of);
        let file = File { key: key.into(), path: path.into(), parse: Box::new(parse) };
        let mut followed = Self::fixed(file.read(true)??);
        (followed.file, followed.state.get_mut().known) = (Some(Arc::new(file)), stamp);
        Ok(followed)
    }

    pub fn fixed(value: T) -> Self {
        let version = Version { value: Arc::new(value), number: 0, fault: None };
        Self { file: None, state: Mutex::new(State { version, known: None, is_unreadable: false }) }
    }

    pub async fn current(&self) -> Version<T> {
        // The kernel answers from its cache, in less time than it takes to wake another thread.
        let stamp = self.file.as_ref().and_then(|file| std::fs::metadata(&file.path).ok()).map(Stamp::of);
        let State { version, known, is_unreadable } = &mut *self.state.lock().await;
        if let Some(file) = self.file.as_ref().filter(|_| stamp != *known || *is_unreadable) {
            let (files, owned) = (file.key.as_str(), Arc::clone(file));
            let reading = tokio::task::spawn_blocking(move || owned.read(false)).await;
            let reading = reading.unwrap_or_else(|cause| Err(SetupError::new(files, cause)));
            *is_unreadable = reading.is_err();
            match reading.flatten() {
                Ok(value) => {
                    tracing::info!(event = "reloaded", files, "loaded the file again");
                    *version = Version { value: Arc::new(value), number: version.number + 1, fault: None };
                }
                Err(fault) => {
                    if stamp != *known {
                        let error = fault.to_string();
                        tracing::error!(event = "reload_failed", files, error, "the file is of no use");
                    }
                    version.fault = Some(fault);
                }
            }
            *known = stamp;
        }
        Version { value: Arc::clone(&version.value), number: version.number, fault: version.fault.clone() }
    }

    pub async fn is_broken(&self) -> bool {
        self.current().await.fault.is_some()
    }
}
