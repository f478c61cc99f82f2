//! Beyond its limits librados blocks the thread that submits. Callers wait here instead.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const OPS: usize = 1024;
const BYTES: usize = 100 << 20;
/// Well above ours, because acknowledgements of notifies count there and cannot wait here.
pub(super) const OBJECTER_OPS: usize = 64 * OPS;
pub(super) const OBJECTER_BYTES: usize = 4 * BYTES;

pub(super) struct Throttle {
    ops: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

/// Kept until librados completes the operation, even if its caller has left.
pub(super) struct Admission {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Throttle {
    pub fn new() -> Self {
        Self { ops: Arc::new(Semaphore::new(OPS)), bytes: Arc::new(Semaphore::new(BYTES)) }
    }

    pub async fn admit(&self, bytes: usize) -> Admission {
        // Neither semaphore is ever closed.
        let op = self.ops.clone().acquire_owned().await.ok();
        let bytes = self.bytes.clone().acquire_many_owned(bytes.min(BYTES) as u32).await.ok();
        Admission { _permits: [op, bytes] }
    }
}
