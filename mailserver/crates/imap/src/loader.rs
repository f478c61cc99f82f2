//! Reads what FETCH and SEARCH need of many messages: in few operations, and in bounded memory.

use futures::future::join_all;
use message::Description;
use store::{Account, Body, Entry, Error};

const BATCH: Bound = Bound { messages: 256, bytes: 16 << 20 };
const TRANSFER: Bound = Bound { messages: 256, bytes: 64 << 20 };
const READ_AHEAD: Bound = Bound { messages: 16, bytes: 2 << 20 };

struct Bound {
    messages: usize,
    bytes: u64,
}

impl Bound {
    /// How many of the first of `sizes` fit. One always does.
    fn fitting(&self, sizes: impl Iterator<Item = u64>) -> usize {
        let totals = sizes.take(self.messages).scan(0, |total, size| {
            *total += size;
            Some(*total)
        });
        totals.take_while(|&total| total <= self.bytes).count().max(1)
    }
}

/// How many of these messages to load at once. A description grows with its message, up to a limit.
pub fn batch_len<'a>(entries: impl Iterator<Item = &'a Entry>) -> usize {
    BATCH.fitting(entries.map(|entry| entry.size().min(message::MAX_DESCRIPTION_BYTES as u64)))
}

/// How many to copy to another account at once.
pub fn transfer_len(entries: &[Entry]) -> usize {
    TRANSFER.fitting(entries.iter().map(Entry::size))
}

pub async fn descriptions(account: &Account, entries: &[Entry]) -> Result<Vec<Option<Description>>, Error> {
    account.descriptions(&entries.iter().map(Entry::message).collect::<Vec<_>>()).await
}

/// Gives out the bodies of some messages in order, with the first chunk that is wanted of each
/// already read.
pub struct Bodies(std::vec::IntoIter<(Option<Body>, u64)>);

impl Bodies {
    /// With each message, the first offset that is wanted of it.
    pub async fn new(account: &Account, wanted: Vec<(&Entry, u64)>) -> Result<Self, Error> {
        let (numbers, offsets): (Vec<_>, Vec<_>) = wanted.into_iter().map(|(entry, at)| (entry.message(), at)).unzip();
        let bodies = if numbers.is_empty() { Vec::new() } else { account.bodies(&numbers).await? };
        Ok(Self(bodies.into_iter().zip(offsets).collect::<Vec<_>>().into_iter()))
    }

    /// A client asks for a message's header and its parts in turn, and a user has several clients.
    pub fn cached(mut self) -> Self {
        self.0.as_mut_slice().iter_mut().flat_map(|(body, _)| body).for_each(Body::use_cache);
        self
    }

    pub fn of_one(body: Body, offset: u64) -> Self {
        Self(vec![(Some(body), offset)].into_iter())
    }

    /// One large message or several small ones. `Expunged` for one that is no longer stored.
    pub async fn next_group(&mut self) -> Option<Vec<Result<Body, Error>>> {
        let sizes = self.0.as_slice().iter().map(|(body, _)| body.as_ref().map_or(0, Body::size));
        let count = READ_AHEAD.fitting(sizes);
        Some(join_all(self.0.by_ref().take(count).map(warm)).await).filter(|group| !group.is_empty())
    }
}

async fn warm((body, offset): (Option<Body>, u64)) -> Result<Body, Error> {
    let mut body = body.ok_or(Error::Expunged)?;
    body.read(offset..offset.saturating_add(1)).await?;
    Ok(body)
}
