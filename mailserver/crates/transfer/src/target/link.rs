//! The calls of a pass, with their types.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use store::portable::{Claim, Conclusion, Folder, Holding, Holdings, ImportMark, Item, Manner, Outline, SourceId};
use store::{MailboxId, MailboxPath, Uid};

use super::{Call, Digest, Placing, Request, Step, Target};
use crate::Error;

/// So long can a pass that has died keep users out.
pub(super) const LOCK_LIFE: Duration = Duration::from_secs(45);
const DIGESTS_AT_ONCE: usize = 256;

pub(crate) struct Link<'a> {
    pub target: &'a dyn Target,
    /// Of the lock, if the pass takes it.
    pub holder: Option<String>,
}

impl Link<'_> {
    /// Does the work under the lock, if there is a holder.
    pub async fn locked<T>(&self, reason: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        if self.holder.is_none() {
            return work.await;
        }
        let lock = || self.call::<()>(Request::Lock { reason: reason.into() }, Vec::new());
        lock().await?;
        let renew = async {
            loop {
                tokio::time::sleep(LOCK_LIFE / 4).await;
                if let Err(error) = lock().await {
                    return error;
                }
            }
        };
        let result = tokio::select! {
            biased;
            result = work => result,
            error = renew => Err(error),
        };
        let unlocked = self.call::<()>(Request::Unlock, Vec::new()).await;
        result.and_then(|value| unlocked.map(|()| value))
    }

    pub async fn holdings(&self) -> Result<Holdings, Error> {
        self.call(Request::Holdings, Vec::new()).await
    }

    pub async fn mark(&self, mark: ImportMark) -> Result<(), Error> {
        self.call(Request::Mark(mark), Vec::new()).await
    }

    pub async fn furnish(&self, outline: Outline, manner: Manner) -> Result<Vec<String>, Error> {
        self.call(Request::Furnish(Box::new(outline), manner), Vec::new()).await
    }

    pub async fn furnish_folder(&self, folder: &Folder, manner: Manner) -> Result<(Holding, Vec<String>), Error> {
        self.call(Request::FurnishFolder(folder.clone(), manner), Vec::new()).await
    }

    /// A name with others below it stays.
    pub async fn delete(&self, path: &MailboxPath) -> Result<(), Error> {
        self.call(Request::Delete(path.clone()), Vec::new()).await
    }

    pub async fn claim(&self, mailbox: MailboxId, claim: Claim) -> Result<(), Error> {
        self.step(mailbox, Step::Claim(claim)).await
    }

    pub async fn vacate(&self, mailbox: MailboxId, uids: Range<Uid>) -> Result<u64, Error> {
        self.step(mailbox, Step::Vacate(uids)).await
    }

    /// The first page of those in the range, which is taken off its front. Empty at its end.
    pub async fn next_items(&self, mailbox: MailboxId, uids: &mut Range<Uid>) -> Result<Vec<Item>, Error> {
        if uids.is_empty() {
            return Ok(Vec::new());
        }
        let items: Vec<Item> = self.step(mailbox, Step::Items(uids.clone())).await?;
        let last = items.last().filter(|_| items.len() == super::local::PAGE);
        uids.start = last.map_or(uids.end, |last| Uid(last.uid.0.saturating_add(1)));
        Ok(items)
    }

    /// `None` for one that cannot be read.
    pub async fn digests(&self, mailbox: MailboxId, items: &[&Item]) -> Result<Vec<Option<Digest>>, Error> {
        let mut digests = Vec::new();
        for some in items.chunks(DIGESTS_AT_ONCE) {
            let numbers = some.iter().map(|item| item.message.unwrap_or_default()).collect();
            digests.extend(self.step::<Vec<Option<Digest>>>(mailbox, Step::Digests(numbers)).await?);
        }
        Ok(digests)
    }

    /// Returns their UIDs.
    pub async fn take_in(
        &self,
        mailbox: MailboxId,
        source: Option<SourceId>,
        messages: Vec<(Placing, Bytes)>,
    ) -> Result<Vec<Uid>, Error> {
        if messages.is_empty() {
            return Ok(Vec::new());
        }
        let (placings, contents) = messages.into_iter().unzip();
        self.call(Request::In(mailbox, Step::TakeIn(source, placings)), contents).await
    }

    pub async fn revise(&self, mailbox: MailboxId, source: Option<SourceId>, items: Vec<Item>) -> Result<(), Error> {
        if items.is_empty() { Ok(()) } else { self.step(mailbox, Step::Revise(source, items)).await }
    }

    pub async fn remove(&self, mailbox: MailboxId, uids: Vec<Uid>) -> Result<u64, Error> {
        if uids.is_empty() { Ok(0) } else { self.step(mailbox, Step::Remove(uids)).await }
    }

    pub async fn conclude(&self, mailbox: MailboxId, conclusion: Conclusion) -> Result<(), Error> {
        self.step(mailbox, Step::Conclude(conclusion)).await
    }

    async fn step<T: DeserializeOwned>(&self, mailbox: MailboxId, step: Step) -> Result<T, Error> {
        self.call(Request::In(mailbox, step), Vec::new()).await
    }

    async fn call<T: DeserializeOwned>(&self, request: Request, contents: Vec<Bytes>) -> Result<T, Error> {
        let answer = self.target.answer(Call { holder: self.holder.clone(), request, contents }).await?;
        serde_json::from_value(answer).map_err(super::remote::not_understood)
    }
}
