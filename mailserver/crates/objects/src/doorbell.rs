//! The bounded queue behind a watch. A channel would take over a kilobyte while it is empty, and there
//! is a watch for each idle account.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;

use crate::Watch;

const QUEUED_NOTIFIES: usize = 256;

/// The sending end. Dropping it ends the watch.
pub(crate) struct Doorbell(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    payloads: VecDeque<Bytes>,
    has_ended: bool,
    waiter: Option<Waker>,
}

impl Doorbell {
    /// `guard` is dropped with the watch.
    pub(crate) fn new(guard: impl Send + 'static) -> (Self, Watch) {
        let queue = Arc::<Mutex<Queue>>::default();
        let doorbell = Self(Arc::clone(&queue));
        let watch = futures::stream::poll_fn(move |context| {
            let (_alive, mut queue) = (&guard, queue.lock());
            if queue.payloads.is_empty() && !queue.has_ended {
                queue.waiter = Some(context.waker().clone());
                return Poll::Pending;
            }
            Poll::Ready(queue.payloads.pop_front())
        });
        (doorbell, watch.boxed())
    }

    /// The last place in the queue is kept for the empty payload, which stands for all that did not fit.
    pub(crate) fn ring(&self, payload: Bytes) {
        self.change(|queue| match QUEUED_NOTIFIES - queue.payloads.len() {
            0 => {}
            1 => queue.payloads.push_back(Bytes::new()),
            _ => queue.payloads.push_back(payload),
        });
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.0.lock();
        change(&mut queue);
        let waiter = queue.waiter.take();
        drop(queue);
        if let Some(waiter) = waiter {
            waiter.wake();
        }
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        self.change(|queue| queue.has_ended = true);
    }
}
