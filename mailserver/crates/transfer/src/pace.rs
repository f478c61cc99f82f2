//! Throttling and stopping.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// Limits what is read from the sources of all the passes that share it. By default it limits nothing.
#[derive(Default)]
pub struct Pace {
    messages_per_second: Option<u32>,
    bytes_per_second: Option<u64>,
    stop: CancellationToken,
    paid_until: Mutex<Option<Instant>>,
    messages_read: AtomicU64,
}

impl Pace {
    /// After `stop`, a pass finishes the batches that it has read, and fails with `Stopped`.
    pub fn new(messages_per_second: Option<u32>, bytes_per_second: Option<u64>, stop: CancellationToken) -> Self {
        Self { messages_per_second, bytes_per_second, stop, ..Self::default() }
    }

    pub fn messages_read(&self) -> u64 {
        self.messages_read.load(Ordering::Relaxed)
    }

    /// The messages and bytes of one second.
    pub(crate) fn burst(&self) -> (usize, u64) {
        (self.messages_per_second.map_or(usize::MAX, |rate| rate as usize), self.bytes_per_second.unwrap_or(u64::MAX))
    }

    /// Waits until what was read before is paid for.
    pub(crate) async fn take(&self, messages: usize, bytes: u64) -> Result<(), Error> {
        let time = |amount: u64, rate: Option<u64>| {
            Duration::from_micros(rate.and_then(|rate| amount.saturating_mul(1_000_000).checked_div(rate)).unwrap_or(0))
        };
        let cost = time(messages as u64, self.messages_per_second.map(u64::from));
        let cost = cost.max(time(bytes.min(crate::MAX_MESSAGE_BYTES), self.bytes_per_second));
        let now = Instant::now();
        let turn = {
            let mut paid_until = self.paid_until.lock();
            let turn = paid_until.map_or(now, |paid| paid.max(now));
            *paid_until = Some(turn + cost);
            turn
        };
        if turn > now {
            self.stop.run_until_cancelled(sleep_until(turn)).await;
        }
        self.messages_read.fetch_add(messages as u64, Ordering::Relaxed);
        self.check()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.stop.is_cancelled() { Err(Error::Stopped) } else { Ok(()) }
    }
}
