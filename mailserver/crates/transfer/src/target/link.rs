//! The calls of a pass, with their types.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use store::portable::{
    Claim, Conclusion, Folder, Holding, Holdings, ImportMark, Item, Manner, Outline, PassToken, SourceId,
};
use store::{MailboxId, Uid};

use super::{Call, Digest, Placing, Request, Step, Target};
use crate::Error;

const DIGESTS_AT_ONCE: usize = 256;

pub(crate) struct Link<'a> {
    pub target: &'a dyn Target,
    pass: OnceLock<PassToken>,
}

impl<'a> Link<'a> {
    pub fn new(target: &'a dyn Target) -> Self {
        Self { target, pass: OnceLock::new() }
    }

    /// Does the work as the account's one pass. `lock` has its owner and its reason, if it is to be held.
    pub async fn in_pass<T>(
        &self,
        lock: Option<(String, String)>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (is_locked, token) = (lock.is_some(), self.call(Request::Begin(lock), Vec::new()).await?);
        self.pass.get_or_init(|| token);
        if !is_locked {
            return work.await;
        }
        let keep_lock = |keeps| self.call::<()>(Request::KeepLock(keeps), Vec::new());
        let renew = async {
            loop {
                tokio::time::sleep(PassToken::LOCK_LIFE / 4).await;
                if let Err(error) = keep_lock(true).await {
                    return error;
                }
            }
        };
        let result = tokio::select! {
            biased;
            result = work => result,
            error = renew => Err(error),
        };
        let unlocked = keep_lock(false).await;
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

    /// False if it has had mail since. A name with others below it stays.
    pub async fn delete(&self, seen: &Holding) -> Result<bool, Error> {
        self.call(Request::Delete(seen.path.clone(), seen.uid_next), Vec::new()).await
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
        let answer = self.target.answer(Call { pass: self.pass.get().cloned(), request, contents }).await?;
        serde_json::from_value(answer).map_err(super::remote::not_understood)
    }
}
