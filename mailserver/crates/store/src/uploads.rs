//! Blobs that wait to become part of a message (RFC 8620, 6). They are numbered, and leave in that
//! order: when their time is up, or to make room. A message that is made from one has its own copy.

use std::time::Duration;

use crate::blob::{self, BlobRef, Intent};
use crate::error::Attempt;
use crate::ids::Guid;
use crate::journal::{Access, Change, Event, Reader, Transaction};
use crate::layout::{self, Key};
use crate::{Account, Body, Due, Error, Incoming, UploadNumber, Usage};

const MAX_COUNT: u64 = 10_000;
/// All of an account's uploads that end within so long share an item of the queue.
const VISIT_GAP_SECONDS: i64 = 900;

#[derive(Clone, Copy, Debug)]
pub struct UploadLimits {
    pub lifetime: Duration,
    /// Of one account.
    pub max_bytes: u64,
}

#[derive(Clone, Copy, prost::Message)]
pub(crate) struct Uploads {
    #[prost(uint64, tag = "1")]
    last: u64,
    /// There is none up to this number.
    #[prost(uint64, tag = "2")]
    floor: u64,
    #[prost(message, required, tag = "3")]
    held: Usage,
}

#[derive(Clone, prost::Message)]
pub(crate) struct Upload {
    #[prost(message, required, tag = "1")]
    blob: BlobRef,
    /// Seconds since 1970.
    #[prost(sint64, tag = "2")]
    until: i64,
}

impl Uploads {
    fn keys(self) -> impl Iterator<Item = Key> {
        (self.floor + 1..=self.last).map(|number| layout::upload(UploadNumber(number)))
    }
}

impl Account {
    /// It does not count against the quota.
    pub async fn upload(&self, content: &Incoming, limits: UploadLimits) -> Result<UploadNumber, Error> {
        let (journal, context) = (&self.journal, &self.journal.context);
        // An intent needs the registry, and a locked account takes no blob.
        self.usage().await?;
        let until = context.now() + limits.lifetime.as_secs().cast_signed();
        let time = (until / VISIT_GAP_SECONDS + 1) * VISIT_GAP_SECONDS;
        context.wide.uploads_due.push(&Due { time, id: self.name().to_string(), value: () }).await?;

        let intent = Intent::new(context, content.size());
        blob::announce(journal, std::slice::from_ref(&intent)).await?;
        let written = blob::write(journal, intent, &content.content).await?;
        let change = Add { upload: Upload { blob: written.blob.clone(), until }, intent: [written.intent.clone()] };
        let uploads = self.commit(change).await.inspect_err(|_| blob::give_up(journal, written))?;
        if uploads.held.bytes > limits.max_bytes || uploads.held.messages > MAX_COUNT {
            self.trim_uploads(context.now(), limits.max_bytes).await?;
        }
        Ok(UploadNumber(uploads.last))
    }

    /// `None` once it has expired.
    pub async fn uploaded(&self, number: UploadNumber) -> Result<Option<Body>, Error> {
        let key = &layout::upload(number);
        let found = self.read(&[], |mut reader| async move { reader.get::<Upload>(key.clone()).await }).await?;
        let live = found.filter(|upload| self.journal.context.now() < upload.until);
        Ok(live.map(|upload| Body::named_by(&self.journal, key.clone(), upload.blob)))
    }

    pub(crate) async fn expire_uploads(&self) -> Result<(), Error> {
        self.trim_uploads(self.journal.context.now(), u64::MAX).await
    }

    /// Removes those that end by a time, and the oldest of the others until the rest fit.
    pub(crate) async fn trim_uploads(&self, ending_by: i64, max_bytes: u64) -> Result<(), Error> {
        // Under a lock, this is part of its holder's work and ends with the lock.
        let access = if matches!(self.access, Access::Holder(_)) { self.access.clone() } else { Access::Housekeeping };
        let mut has_more =
            self.journal.refresh(&[]).await?.snapshot.head.uploads.is_some_and(|all| all.floor < all.last);
        while has_more {
            let blobs;
            (blobs, has_more) = self.journal.commit(access.clone(), Trim { ending_by, max_bytes }).await?;
            blob::release(&self.journal, &blobs).await?;
        }
        Ok(())
    }

    /// For the comparison with a listing.
    pub(crate) async fn upload_blobs(&self) -> Result<Vec<Guid>, Error> {
        let read = |mut reader: Reader| async move {
            let keys: Vec<Key> = reader.snapshot.head.uploads.unwrap_or_default().keys().collect();
            Ok(reader.get_many::<Upload>(&keys).await?.into_iter().flatten().map(|upload| upload.blob.guid).collect())
        };
        self.journal.reader().await?.consistently(read).await
    }
}

struct Add {
    upload: Upload,
    intent: [Intent; 1],
}

impl Change for Add {
    type Outcome = Uploads;
    const EVENT: Event = Event::Uploads;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Uploads> {
        let before = txn.head.uploads.unwrap_or_default();
        let after = Uploads { last: before.last + 1, held: before.held.plus([self.upload.blob.size]), ..before };
        txn.head.uploads = Some(after);
        txn.put(layout::upload(UploadNumber(after.last)), &self.upload);
        Ok(after)
    }

    fn intents(&self) -> &[Intent] {
        &self.intent
    }
}

struct Trim {
    ending_by: i64,
    max_bytes: u64,
}

impl Change for Trim {
    /// The blobs to delete, and whether there may be more.
    type Outcome = (Vec<BlobRef>, bool);
    const EVENT: Event = Event::Uploads;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Self::Outcome> {
        let Some(mut uploads) = txn.head.uploads else { return Ok((Vec::new(), false)) };
        let keys: Vec<Key> = uploads.keys().take(txn.settings().bounds.entries_per_commit).collect();
        let (found, mut blobs, mut has_more) = (txn.reader.get_many::<Upload>(&keys).await?, Vec::new(), true);
        for (key, upload) in keys.into_iter().zip(found) {
            if let Some(Upload { blob, until }) = upload {
                if until > self.ending_by && uploads.held.bytes <= self.max_bytes && uploads.held.messages <= MAX_COUNT
                {
                    has_more = false;
                    break;
                }
                uploads.held = uploads.held.minus(blob.size);
                txn.put(layout::release(blob.guid), &blob);
                blobs.push(blob);
            }
            txn.remove(key);
            uploads.floor += 1;
        }
        let is_empty = uploads.floor == uploads.last;
        txn.head.uploads = Some(Uploads { held: if is_empty { Usage::default() } else { uploads.held }, ..uploads });
        Ok((blobs, has_more && !is_empty))
    }
}
