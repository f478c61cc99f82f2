//! What RADOS refuses. Every back end checks first, so all of them refuse the same requests.

use std::time::Duration;

use crate::{Comparison, Error, Lock, Namespace, ObjectId, Pool, ReadOp, WriteOp, WriteStep};

/// How long an operation may take unless a back end is told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
pub const MAX_OBJECT_NAME_BYTES: usize = 2048;
pub const MAX_NAMESPACE_BYTES: usize = 256;
pub const MAX_XATTR_NAME_BYTES: usize = 100;
/// Counts the keys, values and data of one write, and a few bytes of framing for each.
pub const MAX_WRITE_BYTES: usize = 90 << 20;
/// A lock lives in an xattr whose name is this and the lock's.
const LOCK_XATTR_PREFIX: &str = "lock.";
/// librados reads this namespace as "every namespace".
pub(crate) const ALL_NAMESPACES: &str = "\x01";

fn require(holds: bool, rule: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Refused(rule.to_owned())) }
}

fn check_text(what: &str, text: &str, max: usize) -> Result<(), Error> {
    if text.len() > max {
        return Err(Error::Refused(format!("{what} is longer than {max} bytes")));
    }
    if text.contains('\0') {
        return Err(Error::Refused(format!("{what} contains NUL")));
    }
    Ok(())
}

fn check_name(what: &str, name: &str, max: usize) -> Result<(), Error> {
    if name.is_empty() {
        return Err(Error::Refused(format!("{what} is empty")));
    }
    check_text(what, name, max)
}

fn check_key(key: &str) -> Result<(), Error> {
    check_name("a key", key, MAX_WRITE_BYTES)
}

fn check_key_bound(bound: &str) -> Result<(), Error> {
    check_text("a bound of a key range", bound, MAX_WRITE_BYTES)
}

fn check_xattr_name(name: &str) -> Result<(), Error> {
    require(!name.starts_with(LOCK_XATTR_PREFIX), "xattr names that start with `lock.` belong to locks")?;
    check_name("an xattr name", name, MAX_XATTR_NAME_BYTES)
}

#[cfg(feature = "ceph")]
pub(crate) fn is_lock_xattr(name: &str) -> bool {
    name.starts_with(LOCK_XATTR_PREFIX)
}

fn check_pool(pool: &Pool) -> Result<(), Error> {
    check_name("the pool name", pool.as_str(), MAX_OBJECT_NAME_BYTES)
}

fn check_namespace(namespace: &Namespace) -> Result<(), Error> {
    require(namespace.as_str() != ALL_NAMESPACES, "the namespace is reserved")?;
    check_text("the namespace", namespace.as_str(), MAX_NAMESPACE_BYTES)
}

pub(crate) fn check_object(object: &ObjectId) -> Result<(), Error> {
    check_pool(&object.pool)?;
    check_namespace(&object.namespace)?;
    check_name("the object name", &object.name, MAX_OBJECT_NAME_BYTES)
}

pub(crate) fn check_listing(pool: &Pool, namespace: Option<&Namespace>, max: usize) -> Result<(), Error> {
    check_pool(pool)?;
    require(max > 0, "a listing must ask for at least one object")?;
    namespace.map_or(Ok(()), check_namespace)
}

pub(crate) fn check_lock(object: &ObjectId, lock: &Lock) -> Result<(), Error> {
    check_object(object)?;
    // To cls_lock, zero means for ever.
    require(!lock.time_to_live.is_zero(), "a lock needs a time to live")?;
    check_name("the lock name", &lock.name, MAX_XATTR_NAME_BYTES - LOCK_XATTR_PREFIX.len())
}

pub(crate) fn check_read(object: &ObjectId, op: &ReadOp) -> Result<(), Error> {
    check_object(object)?;
    op.keys.iter().try_for_each(|key| check_key(key))?;
    op.ranges.iter().flat_map(|range| [&range.prefix, &range.after]).try_for_each(|bound| check_key_bound(bound))
}

pub(crate) fn check_write(object: &ObjectId, op: &WriteOp) -> Result<(), Error> {
    check_object(object)?;
    require(!op.steps.is_empty(), "a write needs a step")?;
    require(write_bytes(op) <= MAX_WRITE_BYTES, "the write is larger than 90 MiB")?;
    // librados gives no result of their own to these steps, so a second could not be told from the first.
    let versions = op.steps.iter().filter(|step| matches!(step, WriteStep::AssertVersion(_))).count();
    let xattrs = op.steps.iter().filter(|step| matches!(step, WriteStep::CompareXattr { .. })).count();
    require(versions <= 1 && xattrs <= 1, "a write can assert one version and compare one xattr")?;
    op.steps.iter().try_for_each(check_step)
}

fn check_step(step: &WriteStep) -> Result<(), Error> {
    match step {
        WriteStep::AssertVersion(version) => require(version.0 != 0, "no object has version 0; create it exclusively"),
        WriteStep::CompareKey { key, stored_is, value } => {
            // An OSD compares C chars, whose sign depends on its processor.
            require(*stored_is == Comparison::Equal || value.is_ascii(), "only ASCII values of keys have an order")?;
            check_key(key)
        }
        WriteStep::SetKeys(entries) => entries.iter().try_for_each(|(key, _)| check_key(key)),
        WriteStep::RemoveKeys(keys) => keys.iter().try_for_each(|key| check_key(key)),
        WriteStep::RemoveKeyRange { start, end } => {
            require(start <= end, "the key range ends before it starts")?;
            check_key_bound(start).and_then(|()| check_key_bound(end))
        }
        WriteStep::CompareXattr { name, .. } | WriteStep::SetXattr { name, .. } | WriteStep::RemoveXattr(name) => {
            check_xattr_name(name)
        }
        WriteStep::Create { .. }
        | WriteStep::AssertExists
        | WriteStep::ClearKeys
        | WriteStep::WriteFull(_)
        | WriteStep::Remove => Ok(()),
    }
}

/// At least what the write puts on the wire as payload.
pub(crate) fn write_bytes(op: &WriteOp) -> usize {
    const FRAMING: usize = 16;
    let step_bytes = |step: &WriteStep| match step {
        WriteStep::CompareKey { key: name, value, .. }
        | WriteStep::CompareXattr { name, value, .. }
        | WriteStep::SetXattr { name, value } => name.len() + value.len(),
        WriteStep::SetKeys(entries) => entries.iter().map(|(key, value)| key.len() + value.len() + FRAMING).sum(),
        WriteStep::RemoveKeys(keys) => keys.iter().map(|key| key.len() + FRAMING).sum(),
        WriteStep::RemoveKeyRange { start, end } => start.len() + end.len(),
        WriteStep::RemoveXattr(name) => name.len(),
        WriteStep::WriteFull(data) => data.len(),
        WriteStep::Create { .. }
        | WriteStep::AssertExists
        | WriteStep::AssertVersion(_)
        | WriteStep::ClearKeys
        | WriteStep::Remove => 0,
    };
    op.steps.iter().map(|step| step_bytes(step) + FRAMING).sum()
}
