//! cls_lock, in a way that outlives a connection.
//!
//! To cls_lock a holder is a connection and a cookie, and an exclusive lock cannot pass from one
//! holder to another without being free in between. So the lock is taken as *shared*, under a tag
//! that only this holder uses: cls_lock turns away every other tag, yet lets a new connection join.
//! The first renewal after a reconnect joins, in the same write that proves the old hold still stands.
//!
//! librados's own lock functions block, so the class is called directly.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::BufMut;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::connection::Target;
use super::throttle::Throttle;
use super::write::RawWrite;
use crate::{Error, Lock, LockMode, ObjectId};

const SHARED: u8 = 2;
const ENTITY_CLIENT: u8 = 8;
const NEW: u8 = 0;
const MAY_RENEW: u8 = 1;
const MUST_RENEW: u8 = 2;

/// The locks that this client holds, by object, name and cookie. Expired ones go when another is added.
#[derive(Default)]
pub(super) struct Locks(Mutex<HashMap<(ObjectId, String, String), Held>>);

#[derive(Clone, Copy)]
struct Held {
    /// The connection that acquired the lock, which names the tag.
    acquired_by: u64,
    held_by: u64,
    expires: Option<Instant>,
}

/// One call on one lock.
pub(super) struct LockCall<'a> {
    pub target: &'a Arc<Target>,
    pub throttle: &'a Throttle,
    pub object: &'a ObjectId,
    pub lock: &'a Lock,
}

impl Locks {
    pub async fn lock(&self, call: LockCall<'_>, mode: LockMode) -> Result<(), Error> {
        let current = call.target.context.connection.instance();
        let known = self.0.lock().get(&call.key()).copied().filter(|_| mode == LockMode::Renew);
        let (acquired_by, held_by) = known.map_or((current, current), |held| (held.acquired_by, held.held_by));
        let write = RawWrite::new(0);
        match mode {
            LockMode::Acquire => call.run(call.take(write, acquired_by, NEW), Error::LockBusy).await?,
            LockMode::Renew if held_by == current => {
                call.run(call.take(write, acquired_by, MUST_RENEW), Error::LockLost).await?;
            }
            LockMode::Renew => {
                // The second call reads the lock as it was before the write, so the first only guards it.
                let join = call.take(call.release(write, held_by), acquired_by, MAY_RENEW);
                call.run(join, Error::LockLost).await?;
            }
        }
        self.remember(&call, acquired_by, current);
        if held_by != current {
            // If this fails, the old hold expires by itself.
            let _ = call.run(call.release(RawWrite::new(0), held_by), Error::LockLost).await;
        }
        Ok(())
    }

    pub async fn unlock(&self, call: LockCall<'_>) -> Result<(), Error> {
        let known = self.0.lock().get(&call.key()).map(|held| held.held_by);
        let held_by = known.unwrap_or_else(|| call.target.context.connection.instance());
        call.run(call.release(RawWrite::new(0), held_by), Error::LockLost).await?;
        self.0.lock().remove(&call.key());
        Ok(())
    }

    fn remember(&self, call: &LockCall<'_>, acquired_by: u64, held_by: u64) {
        let now = Instant::now();
        let mut locks = self.0.lock();
        let held = Held { acquired_by, held_by, expires: now.checked_add(call.lock.time_to_live) };
        if locks.insert(call.key(), held).is_none() {
            locks.retain(|_, held| held.expires.is_none_or(|expires| expires > now));
        }
    }
}

impl LockCall<'_> {
    fn key(&self) -> (ObjectId, String, String) {
        (self.object.clone(), self.lock.name.clone(), self.lock.cookie.clone())
    }

    /// Adds a `cls_lock_lock_op`.
    fn take(&self, write: RawWrite, acquired_by: u64, flags: u8) -> RawWrite {
        let Lock { name, cookie, time_to_live } = self.lock;
        let mut fields = Vec::new();
        put_text(&mut fields, name);
        fields.put_u8(SHARED);
        put_text(&mut fields, cookie);
        put_text(&mut fields, &format!("client.{acquired_by}/{cookie}"));
        put_text(&mut fields, "");
        // The OSD adds this to the time of day in 32 bits.
        fields.put_u32_le(time_to_live.as_secs().min(1 << 30) as u32);
        fields.put_u32_le(time_to_live.subsec_nanos());
        fields.put_u8(flags);
        write.call(c"lock", c"lock", &versioned(&fields))
    }

    /// Adds a `cls_lock_break_op`, which unlike `unlock` can name another connection.
    fn release(&self, write: RawWrite, held_by: u64) -> RawWrite {
        let mut fields = Vec::new();
        put_text(&mut fields, &self.lock.name);
        fields.put_u8(ENTITY_CLIENT);
        fields.put_u64_le(held_by);
        put_text(&mut fields, &self.lock.cookie);
        write.call(c"lock", c"break_lock", &versioned(&fields))
    }

    async fn run(&self, write: RawWrite, refusal: Error) -> Result<(), Error> {
        let code = write.submit(self.target, self.throttle.admit(0).await).await?.code;
        match -code {
            ..=0 => Ok(()),
            libc::EBUSY | libc::EEXIST | libc::ENOENT => self.target.context.require_pool().and(Err(refusal)),
            _ => Err(self.target.context.error(code)),
        }
    }
}

fn put_text(fields: &mut Vec<u8>, text: &str) {
    fields.put_u32_le(text.len() as u32);
    fields.put_slice(text.as_bytes());
}

/// Ceph's envelope: the version, the oldest that can read it, and the length.
fn versioned(fields: &[u8]) -> Vec<u8> {
    [&[1, 1], &(fields.len() as u32).to_le_bytes()[..], fields].concat()
}
