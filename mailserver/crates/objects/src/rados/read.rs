//! A compound read in librados's terms.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use bytes::Bytes;

use super::completion::complete;
use super::connection::{Target, c_string};
use super::ffi::{self, Handle};
use super::throttle::Throttle;
use crate::{Error, MAX_RANGE_KEYS, MAX_WRITE_BYTES, Page, ReadOp, ReadReply, limits};

/// The operation, and where librados puts its results.
struct Buffers {
    op: Handle,
    size: u64,
    values: Entries,
    pages: Vec<Entries>,
    xattrs: Handle,
    data: Vec<u8>,
    data_length: usize,
}

struct Entries {
    iterator: Handle,
    more: u8,
    /// Negative if the reply could not be decoded.
    code: c_int,
}

pub(super) async fn read(target: &Arc<Target>, throttle: &Throttle, op: ReadOp) -> Result<ReadReply, Error> {
    let bounds = op.ranges.iter().map(|range| Ok((c_string(&range.after)?, c_string(&range.prefix)?)));
    let bounds: Vec<_> = bounds.collect::<Result<_, Error>>()?;
    // Data is only ever written whole, so none lies beyond the size of one write.
    let length = op.data.as_ref().map_or(0, |bytes| bytes.end.min(MAX_WRITE_BYTES as u64).saturating_sub(bytes.start));
    let admission = throttle.admit(length as usize).await;
    let buffers = Box::new(Buffers {
        // SAFETY: no preconditions.
        op: Handle(unsafe { ffi::rados_create_read_op() }),
        size: 0,
        values: Entries::UNUSED,
        pages: op.ranges.iter().map(|_| Entries::UNUSED).collect(),
        xattrs: Handle::NULL,
        data: Vec::with_capacity(length as usize),
        data_length: 0,
    });
    // SAFETY: every pointer for a result points into the buffers, which nobody else has before the submission.
    let mut done = unsafe {
        complete(target, admission, buffers, |buffers, completion| {
            let built = (*buffers).build(&op, &bounds, length as usize);
            ffi::rados_aio_read_op_operate(built.0, target.context.io.0, completion, target.name.as_ptr(), 0)
        })
    }
    .await?;
    let Buffers { size, values, pages, xattrs, data, data_length, .. } = &mut *done.buffers;
    let codes = pages.iter().map(|page| page.code).chain([done.code, values.code]);
    if let Some(lowest) = codes.min().filter(|code| *code < 0) {
        return Err(target.context.error(if done.code < 0 { done.code } else { lowest }));
    }
    // SAFETY: the operation succeeded, so the iterators are valid and `data_length` bytes were written.
    unsafe {
        data.set_len((*data_length).min(data.capacity()));
        data.shrink_to_fit();
        Ok(ReadReply {
            version: done.version,
            values: values.take()?.into_iter().collect(),
            pages: (pages.iter_mut())
                .map(|page| Ok(Page { entries: page.take()?, more: page.more != 0 }))
                .collect::<Result<_, Error>>()?,
            data: std::mem::take(data).into(),
            xattrs: take_xattrs(*xattrs)?,
            size: op.size.then_some(*size),
        })
    }
}

impl Buffers {
    /// # Safety
    ///
    /// `self` stays where it is until the operation completes, and `data` has room for `length` bytes.
    unsafe fn build(&mut self, read: &ReadOp, bounds: &[(CString, CString)], length: usize) -> Handle {
        let op = self.op.0;
        // SAFETY: librados copies the arguments, and the caller vouches for the places of the results.
        unsafe {
            // Always, so that a read of nothing still finds out whether the object exists.
            ffi::rados_read_op_stat(op, &mut self.size, null_mut(), null_mut());
            if !read.keys.is_empty() {
                let (keys, lengths) = ffi::pointers_and_lengths(read.keys.iter().map(String::as_bytes));
                let Entries { iterator, code, .. } = &mut self.values;
                let (count, lengths) = (keys.len(), lengths.as_ptr());
                ffi::rados_read_op_omap_get_vals_by_keys2(op, keys.as_ptr(), count, lengths, &mut iterator.0, code);
            }
            for ((range, (after, prefix)), page) in read.ranges.iter().zip(bounds).zip(&mut self.pages) {
                let max = range.max.min(MAX_RANGE_KEYS) as u64;
                let Entries { iterator, more, code } = page;
                ffi::rados_read_op_omap_get_vals2(
                    op,
                    after.as_ptr(),
                    prefix.as_ptr(),
                    max,
                    &mut iterator.0,
                    more,
                    code,
                );
            }
            if read.xattrs {
                ffi::rados_read_op_getxattrs(op, &mut self.xattrs.0, null_mut());
            }
            // A length of zero would mean the whole object.
            if let Some(bytes) = read.data.as_ref().filter(|_| length > 0) {
                let buffer = self.data.as_mut_ptr().cast();
                ffi::rados_read_op_read(op, bytes.start, length, buffer, &mut self.data_length, null_mut());
            }
        }
        self.op
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: the operation is over or was never submitted, and each handle is freed only here.
        unsafe {
            ffi::rados_release_read_op(self.op.0);
            for entries in self.pages.iter().chain([&self.values]).filter(|entries| !entries.iterator.0.is_null()) {
                ffi::rados_omap_get_end(entries.iterator.0);
            }
            if !self.xattrs.0.is_null() {
                ffi::rados_getxattrs_end(self.xattrs.0);
            }
        }
    }
}

fn text(name: &[u8]) -> Result<String, Error> {
    let name = str::from_utf8(name).map_err(|_| Error::Refused("the object has a key that is not UTF-8".to_owned()))?;
    Ok(name.to_owned())
}

impl Entries {
    const UNUSED: Self = Self { iterator: Handle::NULL, more: 0, code: 0 };

    /// # Safety
    ///
    /// The operation succeeded. After one that failed, iterating crashes.
    unsafe fn take(&mut self) -> Result<Vec<(String, Bytes)>, Error> {
        let mut entries = Vec::new();
        let (mut key, mut value, mut key_length, mut value_length) = (null(), null(), 0, 0);
        while !self.iterator.0.is_null() {
            // SAFETY: key and value stay valid until the next call.
            unsafe {
                ffi::rados_omap_get_next2(self.iterator.0, &mut key, &mut value, &mut key_length, &mut value_length);
                if key.is_null() {
                    break;
                }
                let value = Bytes::copy_from_slice(ffi::borrow(value, value_length));
                entries.push((text(ffi::borrow(key, key_length))?, value));
            }
        }
        Ok(entries)
    }
}

/// # Safety
///
/// The iterator is null, or that of an operation that succeeded.
unsafe fn take_xattrs(iterator: Handle) -> Result<BTreeMap<String, Bytes>, Error> {
    let mut xattrs = BTreeMap::new();
    let (mut name, mut value, mut length) = (null(), null(), 0);
    while !iterator.0.is_null() {
        // SAFETY: name and value stay valid until the next call.
        unsafe {
            if ffi::rados_getxattrs_next(iterator.0, &mut name, &mut value, &mut length) < 0 {
                return Err(Error::Unavailable("librados is out of memory".to_owned()));
            }
            if name.is_null() {
                break;
            }
            xattrs.insert(text(CStr::from_ptr(name).to_bytes())?, Bytes::copy_from_slice(ffi::borrow(value, length)));
        }
    }
    xattrs.retain(|name, _| !limits::is_lock_xattr(name));
    Ok(xattrs)
}
