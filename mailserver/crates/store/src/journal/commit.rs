//! The queue of changes to one account. Those that wait together share one write, each with its own
//! `seq`, and all decide again when another process wins.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::blob::Intent;
use crate::error::{Attempt, Interrupted};
use crate::journal::send::Sent;
use crate::journal::{Access, Event, Journal, Prefetched, Transaction};
use crate::layout;
use crate::queue::worker_gone;
use crate::{Error, MailboxId};

const MAX_CHANGES_PER_WRITE: usize = 64;
const ENOUGH_BYTES_PER_WRITE: u64 = 1 << 20;
/// A committer that finds this much in the journal waits for a checkpoint.
const MAX_JOURNAL_BYTES: u64 = 4 << 20;

/// A decision about an account. It may be asked for several times, and so has no other effects.
pub(crate) trait Change: Send + Sync + 'static {
    type Outcome: Send + Sync;
    const EVENT: Event;

    fn decide(&self, txn: &mut Transaction) -> impl Future<Output = Attempt<Self::Outcome>> + Send;

    /// The commit holds only while these are live, and removes them.
    fn intents(&self) -> &[Intent] {
        &[]
    }

    fn prefetched(&self) -> Prefetched {
        Vec::new()
    }
}

/// A change with its caller, whatever its outcome's type.
#[async_trait]
trait Waiting: Send + Sync {
    async fn decide(&mut self, txn: &mut Transaction) -> Attempt<()>;
    fn intents(&self) -> &[Intent];
    fn answer(self: Box<Self>, result: Result<(), Error>);
}

struct Caller<C: Change> {
    access: Access,
    change: C,
    outcome: Option<C::Outcome>,
    reply: oneshot::Sender<Result<C::Outcome, Error>>,
}

#[async_trait]
impl<C: Change> Waiting for Caller<C> {
    async fn decide(&mut self, txn: &mut Transaction) -> Attempt<()> {
        txn.head.admit(&self.access, txn.now())?;
        for fetched in self.change.prefetched() {
            if !txn.reader.fetched.iter().any(|known| Arc::ptr_eq(known, &fetched)) {
                txn.reader.fetched.push(fetched);
            }
        }
        self.outcome = Some(self.change.decide(txn).await?);
        Ok(txn.seal(C::EVENT)?)
    }

    fn intents(&self) -> &[Intent] {
        self.change.intents()
    }

    fn answer(self: Box<Self>, result: Result<(), Error>) {
        let Self { outcome, reply, .. } = *self;
        // A caller that has gone away needs no answer.
        drop(reply.send(result.and_then(|()| outcome.ok_or(Error::OutcomeUnknown))));
    }
}

pub(super) struct Request {
    caller: Box<dyn Waiting>,
    deadline: Instant,
}

enum Round {
    Done,
    /// Read the registry and decide again.
    Outdated,
    /// Another process committed first.
    Lost,
}

impl Journal {
    /// Goes on even if the future is dropped.
    pub async fn commit<C: Change>(self: &Arc<Self>, access: Access, change: C) -> Result<C::Outcome, Error> {
        let (reply, answer) = oneshot::channel();
        let caller = Box::new(Caller { access, change, outcome: None, reply });
        let start_worker = || drop(self.context.tasks.spawn(Arc::clone(self).commit_all()));
        self.commits.push(Request { caller, deadline: self.context.deadline() }, start_worker)?;
        answer.await.map_err(worker_gone)?
    }

    async fn commit_all(self: Arc<Self>) {
        let mut batch = Vec::new();
        // A read costs a tenth of a commit that fails on an old cache.
        let (mut refresh, mut losses) = (self.has_rival(), 0);
        while self.commits.fill(&mut batch, MAX_CHANGES_PER_WRITE) {
            for late in batch.extract_if(.., |request| request.deadline <= Instant::now()) {
                late.caller.answer(Err(Error::Unavailable("the change could not be committed in time".into())));
            }
            if batch.is_empty() {
                continue;
            }
            let round = self.round(&mut batch, refresh).await.unwrap_or_else(|error| {
                batch.drain(..).for_each(|request| request.caller.answer(Err(error.clone())));
                Round::Done
            });
            match round {
                Round::Done => (refresh, losses) = (self.has_rival(), 0),
                Round::Outdated if !refresh => refresh = true,
                Round::Outdated | Round::Lost => {
                    // A first loss says only that the cache was old.
                    if refresh {
                        losses += 1;
                        self.context.back_off(losses).await;
                    }
                    refresh = true;
                }
            }
        }
    }

    /// Answers and removes the requests that are settled. An error is the answer to all the others.
    async fn round(self: &Arc<Self>, batch: &mut Vec<Request>, refresh: bool) -> Result<Round, Error> {
        let reader =
            if refresh { self.refresh(&[layout::header(MailboxId::INBOX)]).await? } else { self.reader().await? };
        let free_slots = (self.bounds().journal_slots as usize).saturating_sub(reader.snapshot.tail().len());
        if free_slots == 0 || reader.snapshot.tail_bytes() >= MAX_JOURNAL_BYTES {
            // No guard keeps a checkpoint of an earlier registry out of a later one's objects.
            let confirmed = if refresh { reader } else { self.refresh(&[]).await? };
            if !confirmed.snapshot.tail().is_empty() {
                self.checkpoint_now(confirmed.snapshot).await?;
            }
            return Ok(Round::Outdated);
        }

        let mut txn = Transaction::new(reader);
        let Some(mut results) = decide(&mut txn, batch.iter_mut().take(free_slots)).await? else {
            return Ok(Round::Outdated);
        };
        if txn.reader.pending.is_empty() {
            // With no guarded write to prove it current, a refusal must not rest on the cache.
            if !refresh {
                return Ok(Round::Outdated);
            }
        } else {
            let accepted = batch.iter().zip(&results).filter(|(_, result)| result.is_ok());
            let intents: Vec<Intent> = accepted.flat_map(|(request, _)| request.caller.intents()).cloned().collect();
            match self.send(txn, intents).await {
                Sent::Committed => {}
                Sent::Lost => {
                    *self.rivalry.lock() = Some(Instant::now());
                    self.context.metrics.lost_write("commit", "registry");
                    return Ok(Round::Lost);
                }
                Sent::IntentGone(intent) => {
                    for owner in batch.extract_if(.., |request| request.caller.intents().contains(&intent)) {
                        owner.caller.answer(Err(Error::Unavailable("the message was given up as abandoned".into())));
                    }
                    return Ok(Round::Outdated);
                }
                Sent::Failed(error) => results.fill(Err(error)),
            }
        }
        batch.drain(..results.len()).zip(results).for_each(|(request, result)| request.caller.answer(result));
        Ok(Round::Done)
    }
}

/// The results of as many requests as make one write, or `None` if the snapshot is stale.
async fn decide(
    txn: &mut Transaction,
    requests: impl Iterator<Item = &mut Request>,
) -> Result<Option<Vec<Result<(), Error>>>, Error> {
    let mut results = Vec::new();
    for request in requests {
        let head = txn.head.clone();
        match request.caller.decide(txn).await {
            Ok(()) => results.push(Ok(())),
            Err(Interrupted::Stale) => return Ok(None),
            // Each of the others would wait for the same time-out in turn.
            Err(Interrupted::Failed(error @ Error::Unavailable(_))) if error != objects::Error::Full.into() => {
                return Err(error);
            }
            Err(Interrupted::Failed(error)) => {
                txn.roll_back(head);
                results.push(Err(error));
            }
        }
        if txn.reader.pending.iter().map(|record| record.size).sum::<u64>() >= ENOUGH_BYTES_PER_WRITE {
            break;
        }
    }
    Ok(Some(results))
}
