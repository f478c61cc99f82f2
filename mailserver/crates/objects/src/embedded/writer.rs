//! The thread that writes the log, and has a full generation of it settled beside it.

use std::mem::take;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::delta::Layer;
use super::file::{DatabaseFile, storage_error};
use super::intake::{Callers, Shared};
use super::log::Log;
use crate::Error;

const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Reads fail for a moment after each attempt that does.
const DELAYS_BEFORE_SETTLING_AGAIN: usize = 10;
/// For readers to let go of their snapshot.
const REOPEN_DELAYS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(10), Duration::from_millis(100), Duration::from_secs(1)];

pub(super) struct Writer {
    pub shared: Arc<Shared>,
    pub file: Arc<Mutex<DatabaseFile>>,
    pub log: Log,
    /// A generation is settled at this size. At twice that, writes wait for the one before it.
    pub generation_bytes: u64,
    pub settler: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn run(mut self) {
        loop {
            let mut intake = self.shared.intake.lock();
            self.shared.is_due.wait_while(&mut intake, |intake| !intake.callers.are_due() && !intake.is_closing);
            let (layer, mut callers) = (Arc::new(take(&mut intake.gathering)), take(&mut intake.callers));
            intake.logging = Arc::clone(&layer);
            let is_last = intake.is_closing;
            drop(intake);
            if !self.insist_on_logging(layer, &mut callers) {
                break;
            }
            self.publish(callers);
            if is_last {
                break;
            }
        }
        // What is not settled stays in the log for the next start.
        drop(self.settler.take().map(JoinHandle::join));
        if let Err(error) = self.file.lock().note_the_end(&self.log) {
            tracing::warn!(%error, "the embedded store could not note where its log ends");
        }
    }

    /// A preparation has been answered, so it must not be lost while later writes go on. False if the
    /// store closes first.
    fn insist_on_logging(&mut self, layer: Arc<Layer>, callers: &mut Callers) -> bool {
        while !layer.0.is_empty()
            && let Err(error) = self.make_room().and_then(|()| self.log.append(&layer).map_err(storage_error))
        {
            let mut intake = self.shared.intake.lock();
            for (reply, _) in callers.waiting.drain(..).chain(intake.callers.waiting.drain(..)) {
                let _ = reply.send(Err(Error::Unavailable(format!("the embedded store cannot write: {error}"))));
            }
            if intake.trouble.replace(error.clone()).is_none() {
                tracing::error!(%error, "the embedded store takes no writes until its disk does");
            }
            self.shared.is_due.wait_while_for(&mut intake, |intake| !intake.is_closing, RETRY_DELAY);
            if intake.is_closing {
                return false;
            }
        }
        true
    }

    fn publish(&self, callers: Callers) {
        {
            let mut intake = self.shared.intake.lock();
            intake.trouble = None;
            self.shared.durable.lock().recent.absorb(Arc::unwrap_or_clone(take(&mut intake.logging)));
        }
        callers.removed.iter().for_each(|id| self.shared.watchers.end(id));
        for (reply, outcome) in callers.waiting {
            let _ = reply.send(outcome);
        }
    }

    fn make_room(&mut self) -> Result<(), Error> {
        if self.log.len < self.generation_bytes {
            return Ok(());
        }
        let mut durable = self.shared.durable.lock();
        let is_full = self.log.len >= 2 * self.generation_bytes;
        while is_full && !durable.settling.0.is_empty() {
            durable.trouble.clone().map_or(Ok(()), Err)?;
            self.shared.has_settled.wait(&mut durable);
        }
        if durable.settling.0.is_empty() {
            drop(MutexGuard::unlocked(&mut durable, || self.settler.take().map(JoinHandle::join)));
            let (shared, file, generation) = (Arc::clone(&self.shared), Arc::clone(&self.file), self.log.generation);
            let settler = std::thread::Builder::new().name("embedded-settler".into());
            let settler = settler.spawn(move || settle(&shared, &mut file.lock(), generation));
            self.settler = Some(settler.map_err(storage_error)?);
            durable.settling = Arc::new(take(&mut durable.recent));
            self.log.start_next_generation();
        }
        Ok(())
    }
}

/// Goes on until it succeeds or the store closes.
fn settle(shared: &Shared, file: &mut DatabaseFile, generation: u64) {
    let layer = Arc::clone(&shared.durable.lock().settling);
    loop {
        let settled = file.settle(&layer, generation).and_then(|()| file.snapshot());
        let mut durable = shared.durable.lock();
        durable.trouble = settled.as_ref().err().cloned();
        let outdated = std::mem::replace(&mut durable.snapshot, settled.ok().map(Arc::new));
        let trouble = durable.trouble.clone();
        if trouble.is_none() {
            durable.settling = Arc::default();
        }
        drop((durable, outdated));
        shared.has_settled.notify_one();
        let Some(error) = trouble else { return };

        tracing::error!(%error, "the log of the embedded store was not settled; opening the database again");
        let snapshot = REOPEN_DELAYS.into_iter().find_map(|delay| {
            std::thread::sleep(delay);
            file.reopen().and_then(|()| file.snapshot()).ok()
        });
        shared.durable.lock().snapshot = snapshot.map(Arc::new);
        for _ in 0..DELAYS_BEFORE_SETTLING_AGAIN {
            std::thread::sleep(RETRY_DELAY);
            if shared.intake.lock().is_closing {
                return;
            }
        }
    }
}
