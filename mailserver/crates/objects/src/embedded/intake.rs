//! Writes are decided one at a time, against all those before them, and gather for the next frame of the log.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::delta::{Delta, Layer};
use super::view::Durable;
use crate::local::{Mutation, PoolKind, Watchers};
use crate::{Clock, Error, ObjectId, Version};

/// Preparations wait for a write that someone waits for, up to so many bytes.
const ENOUGH_BYTES: usize = 1 << 20;

type Outcome = Result<Version, Error>;

/// Whoever needs both locks takes `intake` first.
pub(super) struct Shared {
    pub intake: Mutex<Intake>,
    pub is_due: Condvar,
    pub durable: Mutex<Durable>,
    pub has_settled: Condvar,
    pub watchers: Watchers,
    pub clock: Arc<dyn Clock>,
}

#[derive(Default)]
pub(super) struct Intake {
    pub gathering: Layer,
    pub callers: Callers,
    /// What is being written to the log.
    pub logging: Arc<Layer>,
    pub last_version: Version,
    /// Why the log takes nothing. What was decided before is kept, and written once it does.
    pub trouble: Option<Error>,
    pub is_closing: bool,
}

/// Of the writes of one frame.
#[derive(Default)]
pub(super) struct Callers {
    pub waiting: Vec<(oneshot::Sender<Outcome>, Outcome)>,
    pub removed: Vec<ObjectId>,
    queued_bytes: Option<OwnedSemaphorePermit>,
}

impl Callers {
    pub fn are_due(&self) -> bool {
        !self.waiting.is_empty() || self.queued_bytes.as_ref().is_some_and(|bytes| bytes.num_permits() >= ENOUGH_BYTES)
    }
}

pub(super) enum Answer {
    Now(Version),
    OnceDurable(oneshot::Receiver<Outcome>),
}

impl Shared {
    pub fn decide(&self, id: &ObjectId, mutation: Mutation, bytes: OwnedSemaphorePermit) -> Result<Answer, Error> {
        let now = self.clock.now().as_duration().try_into().unwrap_or_default();
        let is_preparation = matches!(&mutation, Mutation::Write(op) if op.is_preparation);
        let mut guard = self.intake.lock();
        let intake = &mut *guard;
        intake.trouble.clone().map_or(Ok(()), Err)?;
        let unlogged = [&intake.gathering, &*intake.logging];
        let view = self.durable.lock().view(id, &unlogged)?;
        let before = view.object(id)?;
        intake.last_version.0 += 1;
        let planned = mutation.plan(before.as_ref(), PoolKind::Replicated, intake.last_version, now);
        let (number, callers) = (before.map(|object| object.number), &mut intake.callers);
        let outcome = match planned {
            Ok(change) => {
                callers.removed.extend(change.removes.then(|| id.clone()));
                match &mut callers.queued_bytes {
                    Some(others) => others.merge(bytes),
                    none => *none = Some(bytes),
                }
                intake.gathering.add(id.clone(), Arc::new(Delta::of(change, number)));
                Ok(intake.last_version)
            }
            // A guard that has failed on a write must not tell of it before it is durable.
            Err(error) if unlogged.iter().any(|layer| layer.0.contains_key(id)) => Err(error),
            Err(error) => return Err(error),
        };
        let answer = if is_preparation && outcome.is_ok() {
            Answer::Now(intake.last_version)
        } else {
            let (reply, answer) = oneshot::channel();
            callers.waiting.push((reply, outcome));
            Answer::OnceDurable(answer)
        };
        let is_due = callers.are_due();
        drop(guard);
        if is_due {
            self.is_due.notify_one();
        }
        Ok(answer)
    }
}
