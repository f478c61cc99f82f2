//! Objects in one file, for one process. Readers see only committed transactions, and redb commits
//! to the disk first, so nobody sees a write before it is durable.

mod file;
mod tables;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use async_trait::async_trait;
use bytes::Bytes;
use redb::{ReadOnlyTable, ReadableDatabase};
use tokio::sync::{Semaphore, mpsc, oneshot};

use self::file::{DatabaseFile, storage_error};
use self::tables::Tables;
use self::writer::{Caller, QUEUED_WRITES, Request, Writer};
use crate::local::{self, Mutation, Watchers, first_listed};
use crate::{
    Clock, DEFAULT_TIMEOUT, Error, ListCursor, ListPage, Lock, LockMode, Namespace, ObjectId, Objects, Pool, ReadOp,
    ReadReply, Version, Watch, WriteOp, limits,
};

/// Bounds the queue and so the transaction. A larger write goes alone.
const QUEUED_BYTES: usize = 32 << 20;
/// A read of no more keys than this costs less than handing it to another thread.
const INLINE_KEYS: usize = 16;

type Snapshot = Tables<ReadOnlyTable<&'static [u8], &'static [u8]>>;

/// Every pool exists, and is replicated. Dropping this finishes the queued writes and closes the file.
pub struct Embedded {
    file: Arc<DatabaseFile>,
    watchers: Watchers,
    queue_bytes: Arc<Semaphore>,
    /// Declared before the thread, which ends only once this is dropped.
    queue: mpsc::Sender<Request>,
    _writer: JoinOnDrop,
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Embedded {
    /// Creates the folder if it is missing. Blocks, after a crash for as long as it takes to check the file.
    pub fn open(dir: &Path, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        let (file, last_version) = DatabaseFile::open(dir)?;
        let (file, watchers) = (Arc::new(file), Watchers::default());
        let (queue, requests) = mpsc::channel(QUEUED_WRITES);
        let writer = Writer { file: file.clone(), watchers: watchers.clone(), clock, last_version };
        let thread = std::thread::Builder::new().name("embedded-writer".into()).spawn(|| writer.run(requests));
        let thread = thread.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
        let queue_bytes = Arc::new(Semaphore::new(QUEUED_BYTES));
        Ok(Self { file, watchers, queue_bytes, queue, _writer: JoinOnDrop(Some(thread)) })
    }

    async fn mutate(&self, object: &ObjectId, mutation: Mutation, bytes: usize) -> Result<Version, Error> {
        let committed = async {
            let permit = self.queue_bytes.clone().acquire_many_owned(bytes.min(QUEUED_BYTES) as u32).await.ok()?;
            let (reply, outcome) = oneshot::channel();
            let caller = Caller { reply, _queued_bytes: permit };
            self.queue.send(Request { object: object.clone(), mutation, caller }).await.ok()?;
            outcome.await.ok()
        };
        in_time(committed).await
    }

    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshot) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let file = self.file.clone();
        in_time(async { tokio::task::spawn_blocking(move || on_snapshot(&file, work)).await.ok() }).await
    }

    fn require(&self, object: &ObjectId) -> Result<(), Error> {
        on_snapshot(&self.file, |tables| tables.object(object)?.map(drop).ok_or(Error::NotFound))
    }
}

fn on_snapshot<T>(file: &DatabaseFile, work: impl FnOnce(&Snapshot) -> Result<T, Error>) -> Result<T, Error> {
    file.with(|database| work(&Tables::for_reading(&database.begin_read().map_err(storage_error)?)?))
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
        let small = op.data.is_none() && keys <= INLINE_KEYS;
        let object = object.clone();
        let read = move |tables: &Snapshot| local::read(&tables.object(&object)?.ok_or(Error::NotFound)?, op);
        if small {
            // A loop of such reads must still let other tasks run.
            tokio::task::coop::consume_budget().await;
            on_snapshot(&self.file, read)
        } else {
            self.on_blocking_thread(read).await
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
        let watch = self.watchers.add(object);
        self.require(object).map(|()| watch)
    }

    async fn notify(&self, object: &ObjectId, payload: Bytes) -> Result<(), Error> {
        limits::check_object(object)?;
        self.require(object).map(|()| self.watchers.notify(object, &payload))
    }

    async fn lock(&self, object: &ObjectId, lock: &Lock, mode: LockMode) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        self.mutate(object, Mutation::Lock(lock.clone(), mode), 0).await.map(drop)
    }

    async fn unlock(&self, object: &ObjectId, lock: &Lock) -> Result<(), Error> {
        limits::check_lock(object, lock)?;
        self.mutate(object, Mutation::Unlock(lock.clone()), 0).await.map(drop)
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
        let namespace = namespace.cloned();
        self.on_blocking_thread(move |tables| tables.list(&first, namespace.as_ref(), max)).await
    }
}
