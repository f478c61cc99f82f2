//! `\Recent` (RFC 3501, 2.3.2) is a watermark: the messages at or above it have been shown to no
//! connection yet. It is claimed by a guarded write outside the journal, as it changes no entry.

use std::ops::Range;

use bytes::Bytes;
use objects::{Comparison, ReadOp, WriteOp};

use crate::{Error, OpenMailbox, Uid, format, layout};

const MAX_CLAIM_ATTEMPTS: usize = 8;

impl OpenMailbox {
    /// The lowest UID that is still recent, without claiming anything.
    pub async fn first_recent(&self) -> Result<Uid, Error> {
        Ok(self.watermark().await?.0)
    }

    /// Claims all below a view's `uid_next` that nobody has claimed. The range can be empty, and is
    /// given to no other caller.
    pub async fn claim_recent(&self, uid_next: Uid) -> Result<Range<Uid>, Error> {
        let journal = &self.account.journal;
        let key = layout::recent(self.id).name;
        for _ in 0..MAX_CLAIM_ATTEMPTS {
            let (first, stored) = self.watermark().await?;
            if first >= uid_next {
                break;
            }
            let op = WriteOp::default()
                .compare_key(layout::header(self.id).name, Comparison::Greater, Bytes::new())
                .compare_key(&key, Comparison::Equal, stored)
                .set_key(&key, format::encode(&uid_next));
            match journal.context.objects.write(&journal.registry(), op).await {
                Ok(_) => return Ok(first..uid_next),
                Err(objects::Error::GuardFailed { step: 0 }) => return Err(Error::NoSuchMailbox),
                Err(objects::Error::GuardFailed { .. }) => journal.context.metrics.lost_write("recent", "registry"),
                // Mail must stay readable on a full cluster.
                Err(objects::Error::Full) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(uid_next..uid_next)
    }

    async fn watermark(&self) -> Result<(Uid, Bytes), Error> {
        let journal = &self.account.journal;
        let key = layout::recent(self.id).name;
        let mut reply = journal.context.objects.read(&journal.registry(), ReadOp::default().keys([&key])).await?;
        match reply.values.remove(&key) {
            Some(stored) => Ok((format::decode(&stored)?, stored)),
            None => Ok((Uid(1), Bytes::new())),
        }
    }
}
