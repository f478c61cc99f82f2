//! A lease that has ended by our clock may be live by its runner's. So it is taken only once its heartbeats have
//! been seen to stop.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use store::Due;
use tokio::time::Instant;

/// For each job that is due: the end of its lease, and since when that has stood still.
#[derive(Default)]
pub(crate) struct Silences(BTreeMap<String, (Timestamp, Instant)>);

impl Silences {
    pub fn keep_only(&mut self, due: &[Due<()>]) {
        self.0.retain(|job, _| due.iter().any(|due| due.id == *job));
    }

    pub fn of(&mut self, job: &str, lease_end: Timestamp) -> Duration {
        let seen = self.0.entry(job.into()).or_insert((lease_end, Instant::now()));
        if seen.0 != lease_end {
            *seen = (lease_end, Instant::now());
        }
        seen.1.elapsed()
    }
}
