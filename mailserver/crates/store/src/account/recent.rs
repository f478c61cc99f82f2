//! `\Recent` (RFC 3501, 2.3.2) is a watermark: the messages at or above it have been shown to no
//! connection yet. It is claimed by a guarded write outside the journal, as it changes no entry.

use std::ops::Range;

use bytes::Bytes;
use objects::{Comparison, ReadOp, WriteOp};

use crate::journal::{Held, Reader};
use crate::mailbox::TreeSource;
use crate::{Account, Error, MailboxId, MailboxPath, MailboxTree, OpenMailbox, Uid, format, layout};

const MAX_CLAIM_ATTEMPTS: usize = 8;

/// As it was when it was read.
#[derive(Clone, Debug)]
pub struct Watermark {
    pub mailbox: MailboxId,
    /// The lowest UID that is still recent.
    pub first: Uid,
    stored: Bytes,
}

impl Watermark {
    fn of(mailbox: MailboxId, stored: Option<&Bytes>) -> Result<Self, Error> {
        let first = stored.map_or(Ok(Uid(1)), format::decode)?;
        Ok(Self { mailbox, first, stored: stored.cloned().unwrap_or_default() })
    }
}

impl Account {
    /// [`Self::mailboxes`], and from the same operation the watermark of the mailbox that is likely to have this name.
    pub async fn mailboxes_before_opening(
        &self,
        path: &MailboxPath,
    ) -> Result<(MailboxTree, Option<Watermark>), Error> {
        let known = self.journal.last_projection(&TreeSource);
        let id = known.and_then(|tree| Some(tree.find(path)?.id)).unwrap_or(MailboxId::INBOX);
        let (held, key) = (&Held::default(), &layout::recent(id));
        let read = |reader: Reader| async move {
            let watermark = reader.as_read(key).and_then(|stored| Watermark::of(id, stored).ok());
            Ok((reader.project(&TreeSource, held).await?, watermark))
        };
        self.read(std::slice::from_ref(key), read).await
    }
}

impl OpenMailbox {
    /// The lowest UID that is still recent, without claiming anything.
    pub async fn first_recent(&self) -> Result<Uid, Error> {
        Ok(self.watermark().await?.first)
    }

    /// Claims all below a view's `uid_next` that nobody has claimed. The range can be empty, and is
    /// given to no other caller.
    pub async fn claim_recent(&self, uid_next: Uid) -> Result<Range<Uid>, Error> {
        self.claim_recent_after(self.watermark().await?, uid_next).await
    }

    /// The same, with this mailbox's watermark as it was a moment ago.
    pub async fn claim_recent_after(&self, watermark: Watermark, uid_next: Uid) -> Result<Range<Uid>, Error> {
        let mut known = Some(watermark);
        let journal = &self.account.journal;
        let key = layout::recent(self.id).name;
        for _ in 0..MAX_CLAIM_ATTEMPTS {
            let Watermark { first, stored, .. } = match known.take() {
                Some(watermark) => watermark,
                None => self.watermark().await?,
            };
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

    async fn watermark(&self) -> Result<Watermark, Error> {
        let journal = &self.account.journal;
        let key = layout::recent(self.id).name;
        let reply = journal.context.objects.read(&journal.registry(), ReadOp::default().keys([&key])).await?;
        Watermark::of(self.id, reply.values.get(&key))
    }
}
