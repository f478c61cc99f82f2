//! The one thread that writes. Whatever queued up during a commit shares the next one.

use std::sync::Arc;
use std::time::Duration;

use redb::Database;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::file::{DatabaseFile, storage_error};
use super::tables::Tables;
use crate::local::{Mutation, PoolKind, Watchers};
use crate::{Clock, Error, ObjectId, Version};

pub(super) const QUEUED_WRITES: usize = 1024;

type Outcome = Result<Version, Error>;

pub(super) struct Request {
    pub object: ObjectId,
    pub mutation: Mutation,
    pub caller: Caller,
}

pub(super) struct Caller {
    pub reply: oneshot::Sender<Outcome>,
    pub _queued_bytes: OwnedSemaphorePermit,
}

pub(super) struct Writer {
    pub file: Arc<DatabaseFile>,
    pub watchers: Watchers,
    pub clock: Arc<dyn Clock>,
    pub last_version: Version,
}

impl Writer {
    pub fn run(mut self, mut queue: mpsc::Receiver<Request>) {
        let mut requests = Vec::new();
        while queue.blocking_recv_many(&mut requests, QUEUED_WRITES) > 0 {
            let (group, callers): (Vec<_>, Vec<_>) =
                requests.drain(..).map(|request| ((request.object, request.mutation), request.caller)).unzip();
            let outcomes = self.file.clone().with(|database| self.commit(database, group)).unwrap_or_else(|error| {
                tracing::error!(%error, "a commit to the embedded store failed; reopening it");
                if let Err(error) = self.file.reopen() {
                    tracing::error!(%error, "the embedded store stays closed until the next write");
                }
                vec![Err(error); callers.len()]
            });
            // Failed guards wait for the commit too: they may have failed on a write of this group.
            for (caller, outcome) in callers.into_iter().zip(outcomes) {
                let _ = caller.reply.send(outcome);
            }
        }
    }

    fn commit(&mut self, database: &Database, group: Vec<(ObjectId, Mutation)>) -> Result<Vec<Outcome>, Error> {
        let now = Duration::try_from(self.clock.now().as_duration()).unwrap_or_default();
        let transaction = database.begin_write().map_err(storage_error)?;
        let mut tables = Tables::for_writing(&transaction)?;
        let (mut outcomes, mut removed) = (Vec::with_capacity(group.len()), Vec::new());
        for (id, mutation) in group {
            self.last_version.0 += 1;
            let before = tables.object(&id)?;
            let number = before.as_ref().map(|object| object.number);
            match mutation.plan(before.as_ref(), PoolKind::Replicated, self.last_version, now) {
                Ok(change) => {
                    removed.extend(change.removes.then(|| id.clone()));
                    tables.store(&id, number, change).map_err(storage_error)?;
                    outcomes.push(Ok(self.last_version));
                }
                Err(error) => outcomes.push(Err(error)),
            }
        }
        drop(tables);
        if outcomes.iter().any(Result::is_ok) {
            // Whatever the cause, a commit that failed half way may be on the disk.
            transaction.commit().map_err(|error| Error::Unavailable(format!("embedded store: {error}")))?;
        }
        removed.iter().for_each(|id| self.watchers.end(id));
        Ok(outcomes)
    }
}
