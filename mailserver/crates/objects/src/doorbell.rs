//! The bounded queue behind a watch.

use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::Watch;

const QUEUED_NOTIFIES: usize = 256;

/// The sending end. Dropping it ends the watch.
pub(crate) struct Doorbell(Mutex<mpsc::Sender<Bytes>>);

impl Doorbell {
    /// `guard` is dropped with the watch.
    pub(crate) fn new(guard: impl Send + 'static) -> (Self, Watch) {
        let (sender, mut receiver) = mpsc::channel(QUEUED_NOTIFIES);
        let watch = futures::stream::poll_fn(move |context| {
            let _alive = &guard;
            receiver.poll_recv(context)
        });
        (Self(Mutex::new(sender)), watch.boxed())
    }

    /// The last place in the queue is kept for the empty payload, which stands for all that did not fit.
    pub(crate) fn ring(&self, payload: Bytes) {
        let sender = self.0.lock();
        let _ = sender.try_send(if sender.capacity() > 1 { payload } else { Bytes::new() });
    }
}
