//! What one request may read. Its calls can name the same large message many thousand times.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use store::Error;

const SPENT: &str = "the request has read as much mail as one may; ask for the rest in another";

/// Clones share the count.
#[derive(Clone)]
pub struct Work {
    read: Arc<AtomicU64>,
    most: u64,
}

impl Work {
    pub fn up_to(most: u64) -> Self {
        Self { read: Arc::default(), most }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Error> {
        let read = self.read.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64;
        if read > self.most { Err(Error::Limit(SPENT.into())) } else { Ok(()) }
    }

    pub fn is_cause_of(error: &Error) -> bool {
        matches!(error, Error::Limit(why) if why == SPENT)
    }
}
