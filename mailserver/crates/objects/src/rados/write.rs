//! A compound write in librados's terms.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use super::completion::{Completed, complete};
use super::connection::{Target, c_string};
use super::ffi::{self, Handle};
use super::throttle::{Admission, Throttle};
use crate::{Comparison, Error, Version, WriteOp, WriteStep, limits};

pub(super) struct RawWrite {
    op: Handle,
    /// One for each step, though librados fills only those of key comparisons.
    step_codes: Vec<c_int>,
    flags: c_int,
}

pub(super) async fn write(target: &Arc<Target>, throttle: &Throttle, op: WriteOp) -> Result<Version, Error> {
    let admission = throttle.admit(limits::write_bytes(&op)).await;
    let mut raw = RawWrite::new(op.steps.len());
    if !op.has_data() {
        raw.flags |= ffi::FULL_FORCE;
    }
    op.steps.iter().enumerate().try_for_each(|(index, step)| raw.add(index, step))?;
    let done = raw.submit(target, admission).await?;
    let guard = match -done.code {
        ..=0 => return Ok(done.version),
        libc::ERANGE | libc::EOVERFLOW => op.steps.iter().position(|step| matches!(step, WriteStep::AssertVersion(_))),
        libc::ECANCELED => failed_comparison(&op, &done.buffers.step_codes),
        _ => None,
    };
    Err(guard.map_or_else(|| target.context.error(done.code), |step| Error::GuardFailed { step }))
}

/// An OSD answers a resent write from its log, without the results of the steps. If that leaves it
/// open which comparison failed, the caller hears that the outcome is unknown and sends it again.
fn failed_comparison(op: &WriteOp, step_codes: &[c_int]) -> Option<usize> {
    let steps = || op.steps.iter().enumerate();
    let only_key_comparison = || {
        let mut comparisons = steps().filter(|(_, step)| matches!(step, WriteStep::CompareKey { .. }));
        comparisons.next().filter(|_| comparisons.next().is_none())
    };
    let xattr_comparison = steps().find(|(_, step)| matches!(step, WriteStep::CompareXattr { .. }));
    let reported = step_codes.iter().position(|code| *code == -libc::ECANCELED);
    reported.or_else(|| xattr_comparison.or_else(only_key_comparison).map(|(index, _)| index))
}

impl RawWrite {
    pub fn new(steps: usize) -> Self {
        // SAFETY: no preconditions.
        Self { op: Handle(unsafe { ffi::rados_create_write_op() }), step_codes: vec![0; steps], flags: ffi::FULL_TRY }
    }

    fn add(&mut self, index: usize, step: &WriteStep) -> Result<(), Error> {
        let op = self.op.0;
        // SAFETY: librados copies every argument. It keeps only the pointer into `step_codes`, which never grows.
        unsafe {
            match step {
                WriteStep::Create { exclusive } => ffi::rados_write_op_create(op, c_int::from(*exclusive), null()),
                WriteStep::AssertExists => ffi::rados_write_op_assert_exists(op),
                WriteStep::AssertVersion(version) => ffi::rados_write_op_assert_version(op, version.0),
                WriteStep::CompareKey { key, stored_is, value } => {
                    let comparison = match stored_is {
                        Comparison::Equal => ffi::COMPARE_EQUAL,
                        Comparison::Less => ffi::COMPARE_LESS,
                        Comparison::Greater => ffi::COMPARE_GREATER,
                    };
                    let (key_start, value_start) = (key.as_ptr().cast(), value.as_ptr().cast());
                    let code = self.step_codes.as_mut_ptr().add(index);
                    ffi::rados_write_op_omap_cmp2(op, key_start, comparison, value_start, key.len(), value.len(), code);
                }
                WriteStep::CompareXattr { name, stored_is, value } => {
                    // Unlike omap_cmp, cmpxattr has the argument on the left.
                    let comparison = match stored_is {
                        Comparison::Equal => ffi::COMPARE_EQUAL,
                        Comparison::Less => ffi::COMPARE_GREATER,
                        Comparison::Greater => ffi::COMPARE_LESS,
                    };
                    // An erasure-coded pool would take a missing object for one without xattrs.
                    ffi::rados_write_op_assert_exists(op);
                    let name = c_string(name)?;
                    ffi::rados_write_op_cmpxattr(op, name.as_ptr(), comparison, value.as_ptr().cast(), value.len());
                }
                WriteStep::SetKeys(entries) => {
                    let (keys, key_lengths) = ffi::pointers_and_lengths(entries.iter().map(|(key, _)| key.as_bytes()));
                    let (values, lengths) = ffi::pointers_and_lengths(entries.iter().map(|(_, value)| &**value));
                    let (key_lengths, lengths) = (key_lengths.as_ptr(), lengths.as_ptr());
                    ffi::rados_write_op_omap_set2(op, keys.as_ptr(), values.as_ptr(), key_lengths, lengths, keys.len());
                }
                WriteStep::RemoveKeys(keys) => {
                    let (keys, lengths) = ffi::pointers_and_lengths(keys.iter().map(String::as_bytes));
                    ffi::rados_write_op_omap_rm_keys2(op, keys.as_ptr(), lengths.as_ptr(), keys.len());
                }
                WriteStep::RemoveKeyRange { start, end } => {
                    let (from, to) = (start.as_ptr().cast(), end.as_ptr().cast());
                    ffi::rados_write_op_omap_rm_range2(op, from, start.len(), to, end.len());
                }
                WriteStep::ClearKeys => ffi::rados_write_op_omap_clear(op),
                WriteStep::SetXattr { name, value } => {
                    ffi::rados_write_op_setxattr(op, c_string(name)?.as_ptr(), value.as_ptr().cast(), value.len());
                }
                WriteStep::RemoveXattr(name) => ffi::rados_write_op_rmxattr(op, c_string(name)?.as_ptr()),
                WriteStep::WriteFull(data) => ffi::rados_write_op_write_full(op, data.as_ptr().cast(), data.len()),
                WriteStep::Remove => ffi::rados_write_op_remove(op),
            }
        }
        Ok(())
    }

    /// Adds a call to an object class.
    pub fn call(self, class: &CStr, method: &CStr, input: &[u8]) -> Self {
        let (class, method, start) = (class.as_ptr(), method.as_ptr(), input.as_ptr().cast());
        // SAFETY: librados copies every argument.
        unsafe { ffi::rados_write_op_exec(self.op.0, class, method, start, input.len(), null_mut()) };
        self
    }

    pub async fn submit(self, target: &Arc<Target>, admission: Admission) -> Result<Completed<Self>, Error> {
        // SAFETY: the only pointers that librados has kept point into `step_codes`.
        unsafe {
            complete(target, admission, Box::new(self), |raw, completion| {
                let (io, name) = (target.context.io.0, target.name.as_ptr());
                ffi::rados_aio_write_op_operate((*raw).op.0, io, completion, name, null_mut(), (*raw).flags)
            })
        }
        .await
    }
}

impl Drop for RawWrite {
    fn drop(&mut self) {
        // SAFETY: the operation is over or was never submitted.
        unsafe { ffi::rados_release_write_op(self.op.0) }
    }
}
