//! An aio completion as a future.
//!
//! From submission to completion, the callback owns all that librados may write to. So a future can
//! be dropped at any time: it neither blocks nor frees anything early.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use tokio::sync::oneshot;

use super::connection::{Target, general_error};
use super::ffi;
use super::throttle::Admission;
use crate::{Error, Version};

pub(super) struct Completed<B> {
    /// Negative for an errno.
    pub code: c_int,
    pub version: Version,
    pub buffers: Box<B>,
}

struct Pending<B> {
    buffers: Box<B>,
    reply: oneshot::Sender<Completed<B>>,
    _target: Arc<Target>,
    _admission: Admission,
}

/// # Safety
///
/// `submit` hands the completion to one librados call and returns that call's code. Any pointer that
/// librados keeps points into `target`, into `buffers` or to heap memory that `buffers` owns.
pub(super) async unsafe fn complete<B: Send + 'static>(
    target: &Arc<Target>,
    admission: Admission,
    buffers: Box<B>,
    submit: impl FnOnce(*mut B, ffi::rados_completion_t) -> c_int,
) -> Result<Completed<B>, Error> {
    let (reply, completed) = oneshot::channel();
    {
        let pending =
            Box::into_raw(Box::new(Pending { buffers, reply, _target: target.clone(), _admission: admission }));
        let mut completion = std::ptr::null_mut();
        // SAFETY: `pending` is reclaimed exactly once: by the callback, or here if nothing was submitted.
        unsafe {
            ffi::rados_aio_create_completion2(pending.cast(), Some(on_complete::<B>), &mut completion);
            let code = submit(&raw mut *(*pending).buffers, completion);
            if code < 0 {
                ffi::rados_aio_release(completion);
                drop(Box::from_raw(pending));
                return Err(general_error(code));
            }
        }
    }
    completed.await.map_err(|_| Error::Unavailable("librados dropped an operation".to_owned()))
}

extern "C" fn on_complete<B>(completion: ffi::rados_completion_t, pending: *mut c_void) {
    // SAFETY: called once, with the box from `complete`. librados holds a reference of its own to the
    // completion until this returns.
    let (pending, code, version) = unsafe {
        let code = ffi::rados_aio_get_return_value(completion);
        let version = Version(ffi::rados_aio_get_version(completion));
        ffi::rados_aio_release(completion);
        (Box::from_raw(pending.cast::<Pending<B>>()), code, version)
    };
    let _ = pending.reply.send(Completed { code, version, buffers: pending.buffers });
}
