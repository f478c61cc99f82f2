use std::ops::Bound;

use super::Stored;
use crate::{Error, KeyRange, MAX_RANGE_KEYS, Page, ReadOp, ReadReply};

pub(crate) fn read(object: &impl Stored, op: ReadOp) -> Result<ReadReply, Error> {
    let head = object.head();
    let mut reply = ReadReply { version: head.version, size: op.size.then_some(head.size), ..ReadReply::default() };
    for key in op.keys {
        if let Some(value) = object.value(&key)? {
            reply.values.insert(key, value);
        }
    }
    reply.pages = op.ranges.iter().map(|range| page(object, range)).collect::<Result<_, _>>()?;
    if let Some(bytes) = op.data.map(|bytes| bytes.start..bytes.end.min(head.size)).filter(|bytes| !bytes.is_empty()) {
        reply.data = object.data(bytes)?;
    }
    if op.xattrs {
        reply.xattrs = head.xattrs.clone();
    }
    Ok(reply)
}

fn page(object: &impl Stored, range: &KeyRange) -> Result<Page, Error> {
    let max = range.max.min(MAX_RANGE_KEYS);
    let start =
        if range.prefix > range.after { Bound::Included(&*range.prefix) } else { Bound::Excluded(&*range.after) };
    let mut entries = object.entries(start, &range.prefix, max + 1)?;
    let more = entries.len() > max;
    entries.truncate(max);
    Ok(Page { entries, more })
}
