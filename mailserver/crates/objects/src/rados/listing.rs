//! Listing, with a cursor that another process can go on from.
//!
//! librados's own cursors cannot be saved, but it can seek to a hash, and a pool lists in an order
//! of hashes. So the cursor names the next object, and its hash is worked out here.

use std::ptr::{null, null_mut};

use super::connection::Context;
use super::ffi::{self, Handle};
use crate::{Error, ListCursor, ListPage, Namespace, ObjectId, Pool};

struct Listing<'a> {
    handle: Handle,
    context: &'a Context,
}

/// Blocks: librados has no asynchronous listing.
pub(super) fn list(context: &Context, pool: &Pool, from: Option<ListCursor>, max: usize) -> Result<ListPage, Error> {
    let first = from.map(|cursor| cursor.object(pool)).transpose()?;
    let mut listing = Listing::open(context)?;
    if let Some(hash) = first.as_ref().map(placement_hash) {
        // The first fetch of a listing goes back to the start of the placement group; later ones do not.
        listing.seek(hash);
        listing.next(pool)?;
        listing.seek(hash);
    }
    let mut page = ListPage::default();
    while let Some(object) = listing.next(pool)? {
        // Objects of one hash are in the order of namespace and name.
        if first.as_ref().is_some_and(|first| object < *first && placement_hash(&object) == placement_hash(first)) {
            continue;
        }
        if page.objects.len() == max {
            page.next = Some(ListCursor::at(&object));
            break;
        }
        page.objects.push(object);
    }
    Ok(page)
}

impl<'a> Listing<'a> {
    fn open(context: &'a Context) -> Result<Self, Error> {
        let mut handle = Handle::NULL;
        // SAFETY: the ioctx outlives the listing.
        let code = unsafe { ffi::rados_nobjects_list_open(context.io.0, &mut handle.0) };
        if code < 0 {
            return Err(context.error(code));
        }
        Ok(Self { handle, context })
    }

    fn seek(&mut self, hash: u32) {
        // SAFETY: the listing is open.
        unsafe { ffi::rados_nobjects_list_seek(self.handle.0, hash) };
    }

    fn next(&mut self, pool: &Pool) -> Result<Option<ObjectId>, Error> {
        let (mut name, mut namespace, mut name_length, mut namespace_length) = (null(), null(), 0, 0);
        // SAFETY: the listing is open, and the names stay valid until the next call.
        unsafe {
            let code = ffi::rados_nobjects_list_next2(
                self.handle.0,
                &mut name,
                null_mut(),
                &mut namespace,
                &mut name_length,
                null_mut(),
                &mut namespace_length,
            );
            match -code {
                ..=0 => {}
                // The end, and also what a deleted pool looks like.
                libc::ENOENT => return self.context.require_pool().map(|()| None),
                _ => return Err(self.context.error(code)),
            }
            let text = |start, length| {
                let foreign = |_| Error::Refused(format!("pool {pool} has an object whose name is not UTF-8"));
                str::from_utf8(ffi::borrow(start, length)).map_err(foreign)
            };
            Ok(Some(ObjectId::new(pool, &Namespace::new(text(namespace, namespace_length)?), text(name, name_length)?)))
        }
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        // SAFETY: the listing is open.
        unsafe { ffi::rados_nobjects_list_close(self.handle.0) }
    }
}

fn placement_hash(object: &ObjectId) -> u32 {
    match object.namespace.as_str() {
        "" => jenkins_lookup2(object.name.as_bytes()),
        namespace => jenkins_lookup2(format!("{namespace}\x1f{}", object.name).as_bytes()),
    }
}

/// Bob Jenkins's hash of 1996, which Ceph calls `rjenkins`.
fn jenkins_lookup2(bytes: &[u8]) -> u32 {
    let (blocks, rest) = bytes.as_chunks::<12>();
    let mut state = [0x9e37_79b9, 0x9e37_79b9, 0];
    blocks.iter().for_each(|block| absorb(&mut state, block));
    // The last block is padded, and leaves the low byte of its third word to the length.
    let mut last = [0; 12];
    for (index, byte) in rest.iter().enumerate() {
        last[index + usize::from(index >= 8)] = *byte;
    }
    state[2] = state[2].wrapping_add(bytes.len() as u32);
    absorb(&mut state, &last);
    state[2]
}

fn absorb(state: &mut [u32; 3], block: &[u8; 12]) {
    for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
        *word = word.wrapping_add(u32::from_le_bytes(*bytes));
    }
    for (round, shift) in [13, 8, 13, 12, 16, 5, 3, 10, 15].into_iter().enumerate() {
        let (this, next, previous) = (round % 3, state[(round + 1) % 3], state[(round + 2) % 3]);
        let shifted = if this == 1 { previous << shift } else { previous >> shift };
        state[this] = state[this].wrapping_sub(next).wrapping_sub(previous) ^ shifted;
    }
}
