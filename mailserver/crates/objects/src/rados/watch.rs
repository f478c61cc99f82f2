//! Watch and notify. Each watch has a task that moves it to a new connection and removes it in the end.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::{null, without_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Client;
use super::completion::complete;
use super::connection::Target;
use super::ffi::{self, Handle};
use super::throttle::Throttle;
use crate::doorbell::Doorbell;
use crate::{Error, ObjectId, Watch};

/// How long a notify waits for a dead watcher. Whole seconds: librados cuts it, and zero is 30 s.
const NOTIFY_TIMEOUT_MS: u64 = 2000;
const POOL_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// librados gets a ticket, not a pointer, so a callback that comes after its watch has gone finds nothing.
static LISTENERS: Mutex<BTreeMap<usize, Arc<Listener>>> = Mutex::new(BTreeMap::new());
static NEXT_TICKET: AtomicUsize = AtomicUsize::new(1);

struct Listener {
    target: Arc<Target>,
    doorbell: Arc<Doorbell>,
    lost: Notify,
}

/// A watch on one connection.
struct Registration {
    ticket: usize,
    handle: u64,
    listener: Arc<Listener>,
}

pub(super) async fn watch(client: Arc<Client>, object: ObjectId) -> Result<Watch, Error> {
    let (reply, registered) = oneshot::channel();
    tokio::spawn(keep(client, object, reply));
    registered.await.map_err(|_| Error::Unavailable("the runtime is shutting down".to_owned()))?
}

/// The calls to Ceph are boxed, as there can be very many watches and they mostly wait.
async fn keep(client: Arc<Client>, object: ObjectId, reply: oneshot::Sender<Result<Watch, Error>>) {
    let (guard, mut dropped) = oneshot::channel::<()>();
    let (doorbell, watch) = Doorbell::new(guard);
    let doorbell = Arc::new(doorbell);
    let mut connections = client.connection.subscribe();
    let mut current = match Box::pin(Registration::new(&client, &object, &doorbell)).await {
        Ok(registration) => registration,
        Err(error) => return drop(reply.send(Err(error))),
    };
    drop(reply.send(Ok(watch)));
    loop {
        tokio::select! {
            _ = &mut dropped => break,
            () = current.listener.lost.notified() => break,
            () = pool_deleted(&current.listener.target) => break,
            _ = connections.changed() => {}
        }
        let Ok(next) = Box::pin(Registration::new(&client, &object, &doorbell)).await else { break };
        // The old connection may have been replaced because it had gone deaf.
        doorbell.ring(Bytes::new());
        let (old, client) = (std::mem::replace(&mut current, next), client.clone());
        tokio::spawn(async move { old.remove(&client.throttle).await });
    }
    drop(doorbell);
    Box::pin(current.remove(&client.throttle)).await;
}

/// librados drops the watches of a deleted pool without a word.
async fn pool_deleted(target: &Target) {
    while target.context.require_pool().is_ok() {
        tokio::time::sleep(POOL_CHECK_INTERVAL).await;
    }
}

impl Registration {
    async fn new(client: &Client, object: &ObjectId, doorbell: &Arc<Doorbell>) -> Result<Self, Error> {
        let target = client.target(object).await?;
        let listener = Arc::new(Listener { target: target.clone(), doorbell: doorbell.clone(), lost: Notify::new() });
        let ticket = NEXT_TICKET.fetch_add(1, Ordering::Relaxed);
        LISTENERS.lock().insert(ticket, listener.clone());
        let mut registration = Self { ticket, handle: 0, listener };
        let admission = client.throttle.admit(0).await;
        // SAFETY: librados writes the handle into the buffer, and never follows the ticket.
        let done = unsafe {
            complete(&target, admission, Box::new(0u64), |handle, completion| {
                let (io, name, ticket) = (target.context.io.0, target.name.as_ptr(), without_provenance_mut(ticket));
                ffi::rados_aio_watch2(io, name, completion, handle, Some(on_notify), Some(on_error), 0, ticket)
            })
        }
        .await?;
        registration.handle = *done.buffers;
        if done.code < 0 { Err(target.context.error(done.code)) } else { Ok(registration) }
    }

    /// Lets go of the doorbell first, because an OSD that is down makes the rest slow.
    async fn remove(self, throttle: &Throttle) {
        let (target, handle) = (self.listener.target.clone(), self.handle);
        drop(self);
        let admission = throttle.admit(0).await;
        // SAFETY: the handle is that of a watch that was registered, and is used this once.
        let removed = unsafe {
            complete(&target, admission, Box::new(()), |_, completion| {
                ffi::rados_aio_unwatch(target.context.io.0, handle, completion)
            })
        };
        // Failing that, the OSD drops the watch when its pings stop.
        let _ = removed.await;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        LISTENERS.lock().remove(&self.ticket);
    }
}

fn listener(ticket: *mut c_void) -> Option<Arc<Listener>> {
    LISTENERS.lock().get(&ticket.addr()).cloned()
}

extern "C" fn on_notify(ticket: *mut c_void, notify: u64, handle: u64, _from: u64, data: *mut c_void, length: usize) {
    let Some(listener) = listener(ticket) else { return };
    // SAFETY: the data is valid during the callback, and the listener keeps the ioctx alive.
    unsafe {
        listener.doorbell.ring(Bytes::copy_from_slice(ffi::borrow(data.cast(), length)));
        ffi::rados_notify_ack(listener.target.context.io.0, listener.target.name.as_ptr(), notify, handle, null(), 0);
    }
}

extern "C" fn on_error(ticket: *mut c_void, _handle: u64, _code: c_int) {
    if let Some(listener) = listener(ticket) {
        listener.lost.notify_one();
    }
}

/// The list of the watchers that answered and those that did not.
struct Answers {
    buffer: Handle,
    length: usize,
}

impl Drop for Answers {
    fn drop(&mut self) {
        // SAFETY: null, or allocated by librados for us to free.
        unsafe { ffi::rados_buffer_free(self.buffer.0.cast()) }
    }
}

pub(super) async fn notify(target: &Arc<Target>, throttle: &Throttle, payload: Bytes) -> Result<(), Error> {
    let length = c_int::try_from(payload.len()).map_err(|_| Error::Refused("the payload is too large".to_owned()))?;
    let admission = throttle.admit(payload.len()).await;
    // SAFETY: librados copies the payload, and writes the answers into the buffer.
    let done = unsafe {
        complete(target, admission, Box::new(Answers { buffer: Handle::NULL, length: 0 }), |answers, completion| {
            let (io, name, payload) = (target.context.io.0, target.name.as_ptr(), payload.as_ptr().cast());
            let (buffer, size) = ((&raw mut (*answers).buffer).cast(), &raw mut (*answers).length);
            ffi::rados_aio_notify(io, name, completion, payload, length, NOTIFY_TIMEOUT_MS, buffer, size)
        })
    }
    .await?;
    // A time-out that comes with answers was the OSD's: it did tell every watcher that is alive.
    let delivered = done.code >= 0 || (done.code == -libc::ETIMEDOUT && done.buffers.length > 0);
    if delivered { Ok(()) } else { Err(target.context.error(done.code)) }
}
