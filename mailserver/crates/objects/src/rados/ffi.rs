//! librados: the raw module of ceph-rs, and what that lacks of `librados.h`.

use std::ffi::{c_char, c_int, c_void};

pub use ceph::rados::*;

pub const COMPARE_EQUAL: u8 = 1;
pub const COMPARE_GREATER: u8 = 3;
pub const COMPARE_LESS: u8 = 5;
/// On a full pool, fail instead of blocking, and let removals through.
pub const FULL_TRY: c_int = 64;
/// On a full pool, also make a new object.
pub const FULL_FORCE: c_int = 128;

unsafe extern "C" {
    pub fn rados_ioctx_pool_requires_alignment2(io: rados_ioctx_t, required: *mut c_int) -> c_int;
    pub fn rados_write_op_omap_set2(
        op: rados_write_op_t,
        keys: *const *const c_char,
        values: *const *const c_char,
        key_lengths: *const usize,
        value_lengths: *const usize,
        count: usize,
    );
    pub fn rados_write_op_omap_rm_keys2(
        op: rados_write_op_t,
        keys: *const *const c_char,
        key_lengths: *const usize,
        count: usize,
    );
    pub fn rados_write_op_omap_rm_range2(
        op: rados_write_op_t,
        start: *const c_char,
        start_length: usize,
        end: *const c_char,
        end_length: usize,
    );
    pub fn rados_write_op_omap_cmp2(
        op: rados_write_op_t,
        key: *const c_char,
        comparison: u8,
        value: *const c_char,
        key_length: usize,
        value_length: usize,
        result: *mut c_int,
    );
    pub fn rados_read_op_omap_get_vals2(
        op: rados_read_op_t,
        after: *const c_char,
        prefix: *const c_char,
        max: u64,
        entries: *mut rados_omap_iter_t,
        more: *mut u8,
        result: *mut c_int,
    );
    pub fn rados_read_op_omap_get_vals_by_keys2(
        op: rados_read_op_t,
        keys: *const *const c_char,
        count: usize,
        key_lengths: *const usize,
        entries: *mut rados_omap_iter_t,
        result: *mut c_int,
    );
    pub fn rados_omap_get_next2(
        entries: rados_omap_iter_t,
        key: *mut *const c_char,
        value: *mut *const c_char,
        key_length: *mut usize,
        value_length: *mut usize,
    ) -> c_int;
    pub fn rados_aio_create_completion2(
        argument: *mut c_void,
        on_complete: rados_callback_t,
        completion: *mut rados_completion_t,
    ) -> c_int;
    pub fn rados_aio_get_version(completion: rados_completion_t) -> u64;
    pub fn rados_aio_notify(
        io: rados_ioctx_t,
        object: *const c_char,
        completion: rados_completion_t,
        payload: *const c_char,
        payload_length: c_int,
        timeout_ms: u64,
        reply: *mut *mut c_char,
        reply_length: *mut usize,
    ) -> c_int;
    pub fn rados_aio_watch2(
        io: rados_ioctx_t,
        object: *const c_char,
        completion: rados_completion_t,
        handle: *mut u64,
        on_notify: rados_watchcb2_t,
        on_error: rados_watcherrcb_t,
        timeout_seconds: u32,
        argument: *mut c_void,
    ) -> c_int;
    pub fn rados_aio_unwatch(io: rados_ioctx_t, handle: u64, completion: rados_completion_t) -> c_int;
    pub fn rados_nobjects_list_next2(
        listing: rados_list_ctx_t,
        name: *mut *const c_char,
        locator: *mut *const c_char,
        namespace: *mut *const c_char,
        name_length: *mut usize,
        locator_length: *mut usize,
        namespace_length: *mut usize,
    ) -> c_int;
}

/// A pointer to something of librados's, none of which is tied to a thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: see above.
unsafe impl Send for Handle {}
// SAFETY: sharing the pointer does nothing; each use of it is unsafe in its own right.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

/// # Safety
///
/// Unless `length` is zero, `start` points to that many bytes, which stay as they are for `'a`.
pub unsafe fn borrow<'a>(start: *const c_char, length: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), length) } }
}

/// The parallel arrays in which librados takes a list of strings.
pub fn pointers_and_lengths<'a>(items: impl Iterator<Item = &'a [u8]>) -> (Vec<*const c_char>, Vec<usize>) {
    items.map(|item| (item.as_ptr().cast::<c_char>(), item.len())).unzip()
}
