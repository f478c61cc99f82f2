//! Answering calls from a store.

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use store::portable::{Arrival, Item, SourceId};
use store::{Account, AccountName, Body, Entry, MailboxId, OpenMailbox, Quota, Store, Uid};

use super::{Call, Digest, Placing, Request, Step, Target};
use crate::Error;
use crate::stored::BODIES_AT_ONCE;

pub(super) const PAGE: usize = 1000;
const PIECE: usize = 64 << 10;

/// The account is created if need be.
#[derive(Clone)]
pub struct Local {
    store: Store,
    account: Account,
}

type Answer<T> = Result<T, store::Error>;

fn json(value: impl Serialize) -> Answer<Value> {
    serde_json::to_value(value).map_err(|error| store::Error::Damaged(error.to_string()))
}

#[async_trait]
impl Target for Local {
    fn account(&self) -> &AccountName {
        self.account.name()
    }

    async fn answer(&self, call: Call) -> Result<Value, Error> {
        // A task of its own, so that calls run on several cores, and none is dropped with its blobs half written.
        let answer = tokio::spawn(self.clone().serve(call)).await;
        Ok(answer.map_err(|error| Error::Unavailable(error.to_string()))??)
    }
}

impl Local {
    pub fn new(store: Store, name: &AccountName) -> Self {
        Self { account: store.account(name, Quota::default()), store }
    }

    async fn serve(mut self, Call { pass, request, contents }: Call) -> Answer<Value> {
        if let Some(pass) = pass {
            self.account = self.account.in_pass(pass);
        }
        let account = &self.account;
        match request {
            Request::Begin(lock) => json(account.begin_pass(lock).await?),
            Request::KeepLock(keeps) => json(account.keep_pass_lock(keeps).await?),
            Request::Holdings => json(account.holdings().await?),
            Request::Mark(mark) => json(account.mark_import(mark).await?),
            Request::Furnish(outline, manner) => json(account.furnish(&outline, manner).await?),
            Request::FurnishFolder(folder, manner) => json(account.furnish_folder(&folder, manner).await?),
            Request::Delete(path, uid_next) => match account.delete_mailbox_at(&path, Some(uid_next)).await {
                Err(store::Error::HasChildren | store::Error::NoSuchMailbox | store::Error::Outdated) => json(false),
                deleted => json(deleted.map(|()| true)?),
            },
            Request::In(mailbox, step) => self.step(&account.open(mailbox), step, contents).await,
        }
    }

    async fn step(&self, mailbox: &OpenMailbox, step: Step, contents: Vec<Bytes>) -> Answer<Value> {
        match step {
            Step::Claim(claim) => json(mailbox.claim(claim).await?),
            Step::Vacate(uids) => json(mailbox.vacate(uids.start, uids.end).await?),
            Step::Items(uids) => {
                json(self.account.items(&Vec::from_iter(&mailbox.entries_in(uids, PAGE).await?)).await?)
            }
            Step::Digests(numbers) => {
                let reads = Vec::from_iter(self.account.bodies(&numbers).await?.into_iter().map(digest_of));
                json(stream::iter(reads).buffered(BODIES_AT_ONCE).try_collect::<Vec<_>>().await?)
            }
            Step::TakeIn(source, placings) => json(self.take_in(mailbox, source, placings, contents).await?),
            Step::Revise(source, items) => json(mailbox.revise(source, items).await?),
            Step::Remove(uids) => json(mailbox.remove(Some(&uids)).await?.len()),
            Step::Conclude(conclusion) => json(mailbox.conclude(conclusion).await?),
        }
    }

    async fn take_in(
        &self,
        mailbox: &OpenMailbox,
        source: Option<SourceId>,
        placings: Vec<Placing>,
        contents: Vec<Bytes>,
    ) -> Answer<Vec<Uid>> {
        let kept = Vec::from_iter(placings.iter().map(|placing| placing.item.uid));
        let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
        for (Placing { item, original }, bytes) in placings.into_iter().zip(contents) {
            match original {
                Some(original) => seconds.push((item, bytes, original)),
                None => firsts.push((item, bytes)),
            }
        }
        let given = self.store_all(mailbox, source, firsts).await?;
        let Some(source) = source else { return Ok(given) };

        // An original may have been among the first.
        let (mut copies, mut rest) = (Vec::new(), Vec::new());
        for (item, bytes, original) in seconds {
            match self.entry_with(original, &bytes).await? {
                Some(entry) => copies.push((item, entry)),
                None => rest.push((item, bytes)),
            }
        }
        if !copies.is_empty() {
            mailbox.take_in_copies(source, copies).await?;
        }
        self.store_all(mailbox, Some(source), rest).await?;
        Ok(kept)
    }

    /// The entry in that place, if it has these bytes.
    async fn entry_with(&self, (mailbox, uid): (MailboxId, Uid), bytes: &[u8]) -> Answer<Option<Entry>> {
        let found = self.account.open(mailbox).entries_in(uid..Uid(uid.0.saturating_add(1)), 1).await?;
        let Some(entry) = found.into_iter().next() else { return Ok(None) };
        let digest = digest_of(self.account.bodies(&[entry.message()]).await?.pop().flatten()).await?;
        Ok((digest == Some(blake3::hash(bytes).into())).then_some(entry))
    }

    async fn store_all(
        &self,
        mailbox: &OpenMailbox,
        source: Option<SourceId>,
        messages: Vec<(Item, Bytes)>,
    ) -> Answer<Vec<Uid>> {
        let mut arrivals = Vec::new();
        for (item, bytes) in messages {
            let mut builder = self.store.incoming();
            for piece in bytes.chunks(PIECE) {
                builder.write(piece).await?;
                tokio::task::coop::consume_budget().await;
            }
            arrivals.push(Arrival { item, content: builder.finish() });
        }
        if arrivals.is_empty() { Ok(Vec::new()) } else { mailbox.take_in(source, arrivals).await }
    }
}

async fn digest_of(body: Option<Body>) -> Answer<Option<Digest>> {
    let Some(mut body) = body else { return Ok(None) };
    let (mut hasher, mut rest) = (blake3::Hasher::new(), 0..body.size());
    loop {
        match body.next_piece(&mut rest).await {
            Ok(Some(piece)) => drop(hasher.update(&piece)),
            Ok(None) => return Ok(Some(hasher.finalize().into())),
            Err(store::Error::Expunged | store::Error::Damaged(_)) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}
