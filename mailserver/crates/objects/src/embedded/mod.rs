//! Objects in one folder, for one process.
//!
//! ```text
//! write ──▶ intake ──one sync for all that gathered──▶ log, and in memory ──a generation at a time──▶ redb
//!                                                      └────────────── what readers see ──────────────┘
//! ```
//!
//! Writes become durable in the order in which they were decided, and nobody sees one before it is. A
//! B-tree would write several pages for each. By way of the log, a key that is soon replaced never
//! reaches it, and the others share their pages.

mod delta;
mod file;
pub mod fuzzing;
mod intake;
mod log;
mod tables;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use self::file::DatabaseFile;
use self::intake::{Answer, Intake, Shared};
use self::view::Durable;
use self::writer::Writer;
use crate::local::{self, Mutation, first_listed};
use crate::{
    Clock, DEFAULT_TIMEOUT, Error, ListCursor, ListPage, Lock, LockMode, Namespace, ObjectId, Objects, Pool, ReadOp,
    ReadReply, Version, Watch, WriteOp, limits,
};

/// Bounds what waits for the log. A larger write counts as half of it.
const QUEUED_BYTES: usize = 32 << 20;
/// What a write takes in memory besides its content.
const BYTES_PER_WRITE: usize = 512;
const GENERATION_BYTES: u64 = 16 << 20;
/// A read of no more than these costs less than handing it to another thread.
const INLINE_KEYS: usize = 64;
const INLINE_BYTES: u64 = 64 << 10;

/// Every pool exists, and is replicated. Dropping this finishes the queued writes and closes the files.
pub struct Embedded {
    shared: Arc<Shared>,
    queue_bytes: Arc<Semaphore>,
    writer: Option<JoinHandle<()>>,
}

impl Drop for Embedded {
    fn drop(&mut self) {
        self.shared.intake.lock().is_closing = true;
        self.shared.is_due.notify_one();
        drop(self.writer.take().map(JoinHandle::join));
    }
}

impl Embedded {
    /// Creates the folder if it is missing. Blocks while it settles the log.
    pub fn open(dir: &Path, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        Self::with_generations_of(GENERATION_BYTES, dir, clock)
    }

    fn with_generations_of(generation_bytes: u64, dir: &Path, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        let (file, log, last_version) = DatabaseFile::open(dir)?;
        let shared = Arc::new(Shared {
            intake: Mutex::new(Intake { last_version, ..Intake::default() }),
            is_due: Default::default(),
            durable: Mutex::new(Durable { snapshot: Some(Arc::new(file.snapshot()?)), ..Durable::default() }),
            has_settled: Default::default(),
            watchers: Default::default(),
            clock,
        });
        let file = Arc::new(Mutex::new(file));
        let writer = Writer { shared: Arc::clone(&shared), file, log, generation_bytes, settler: None };
        let thread = std::thread::Builder::new().name("embedded-writer".into()).spawn(|| writer.run());
        let thread = thread.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, queue_bytes: Arc::new(Semaphore::new(QUEUED_BYTES)), writer: Some(thread) })
    }

    async fn mutate(&self, object: &ObjectId, mutation: Mutation, bytes: usize) -> Result<Version, Error> {
        let bytes = (bytes + BYTES_PER_WRITE).min(QUEUED_BYTES / 2) as u32;
        in_time(async {
            // Those that hold the queue may be waiting for the disk.
            if let Some(trouble) = self.shared.intake.lock().trouble.clone() {
                return Some(Err(trouble));
            }
            let permit = Arc::clone(&self.queue_bytes).acquire_many_owned(bytes).await.ok()?;
            match self.shared.decide(object, mutation, permit) {
                Ok(Answer::OnceDurable(outcome)) => outcome.await.ok(),
                Ok(Answer::Now(version)) => Some(Ok(version)),
                Err(error) => Some(Err(error)),
            }
        })
        .await
    }

    fn require(&self, object: &ObjectId) -> Result<(), Error> {
        let view = self.shared.durable.lock().view(object, &[])?;
        view.object(object)?.map(drop).ok_or(Error::NotFound)
    }
}

async fn on_blocking_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    in_time(async { tokio::task::spawn_blocking(work).await.ok() }).await
}

/// `work` gives `None` if the thread that was to do it is gone.
async fn in_time<T>(work: impl Future<Output = Option<Result<T, Error>>>) -> Result<T, Error> {
    let outcome = tokio::time::timeout(DEFAULT_TIMEOUT, work).await.map_err(|_| Error::TimedOut)?;
    outcome.unwrap_or_else(|| Err(Error::Unavailable("the embedded store has stopped".to_owned())))
}

#[async_trait]
impl Objects for Embedded {
    async fn read(&self, object: &ObjectId, op: ReadOp) -> Result<ReadReply, Error> {
        limits::check_read(object, &op)?;
        let keys = op.ranges.iter().fold(op.keys.len(), |keys, range| keys.saturating_add(range.max));
        let small = keys <= INLINE_KEYS
            && op.data.as_ref().is_none_or(|data| data.end.saturating_sub(data.start) <= INLINE_BYTES);
        let view = self.shared.durable.lock().view(object, &[])?;
        let read = move |object: &ObjectId| local::read(&view.object(object)?.ok_or(Error::NotFound)?, op);
        if small {
            let reply = read(object);
            // A loop of such reads must still let other tasks run.
            tokio::task::coop::consume_budget().await;
            reply
        } else {
            let object = object.clone();
            on_blocking_thread(move || read(&object)).await
        }
    }

    async fn write(&self, object: &ObjectId, op: WriteOp) -> Result<Version, Error> {
        limits::check_write(object, &op)?;
        let bytes = limits::write_bytes(&op);
        self.mutate(object, Mutation::Write(op), bytes).await
    }

    async fn watch(&self, object: &ObjectId) -> Result<Watch, Error> {
        limits::check_object(object)?;
        // In this order, a removal in between either fails the check or ends the watch.
        let watch = self.shared.watchers.add(object);
        self.require(object).map(|()| watch)
    }

    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error> {
        limits::check_object(object)?;
        self.require(object).map(|()| self.shared.watchers.notify(object, &payload))
    }

    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        self.mutate(object, Mutation::Lock(lock.clone(), mode), 0).await.map(drop)
    }

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        self.mutate(object, Mutation::Unlock(lock.clone()), 0).await.map(drop)
    }

    fn is_only_client(&self) -> bool {
        true
    }

    async fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error> {
        limits::check_listing(pool, namespace, max)?;
        let first = first_listed(pool, namespace, from)?;
        let (listing, namespace) = (self.shared.durable.lock().listing(first, namespace)?, namespace.cloned());
        on_blocking_thread(move || listing.page(namespace.as_ref(), max)).await
    }
}
