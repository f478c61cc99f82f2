//! The guarded write that commits, and finding out what became of it when its answer is lost.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use objects::{Comparison, WriteOp};
use tokio::time::Instant;

use crate::blob::{self, Intent, Written};
use crate::journal::{Journal, Reader, Record, Snapshot, Transaction};
use crate::layout::{HEAD, REGISTRY, SEQ};
use crate::{Error, format};

pub(super) enum Sent {
    Committed,
    /// Another commit took the `seq`, so this write can never land.
    Lost,
    /// Someone has given this blob up, so this write can never land.
    IntentGone(Intent),
    Failed(Error),
}

/// Sets and removes keys by their final values.
pub(super) fn with_finals(op: WriteOp, finals: BTreeMap<String, Option<Bytes>>) -> WriteOp {
    let (mut set, mut removed) = (Vec::new(), Vec::new());
    for (key, value) in finals {
        match value {
            Some(value) => set.push((key, value)),
            None => removed.push(key),
        }
    }
    op.set_keys(set).remove_keys(removed)
}

impl Journal {
    pub(super) async fn send(self: &Arc<Self>, txn: Transaction, mut intents: Vec<Intent>) -> Sent {
        let Reader { snapshot, pending: mut records, .. } = txn.reader;
        let mut spills = Vec::new();
        let sent = match self.spill_large(&mut records, &mut spills).await {
            Ok(()) => {
                intents.extend(spills.iter().map(|spill| spill.intent.clone()));
                let position = snapshot.position.at(records.last().map_or(snapshot.seq(), |last| last.seq));
                let window = [snapshot.window.as_slice(), &records].concat();
                let next = Snapshot { position, applied: snapshot.applied, head: txn.head, window };
                self.send_until_settled(&snapshot, next, &intents).await
            }
            Err(error) => Sent::Failed(error),
        };
        if !matches!(sent, Sent::Committed) {
            spills.into_iter().for_each(|spill: Written| blob::give_up(self, spill));
        }
        sent
    }

    async fn send_until_settled(self: &Arc<Self>, base: &Snapshot, next: Snapshot, intents: &[Intent]) -> Sent {
        let records = next.records_after(base.seq()).unwrap_or_default().to_vec();
        let op = commit_write(self, base, &next, &records, intents);
        let deadline = self.context.deadline();
        let mut unanswered = 0;
        let sent = loop {
            // Sending the same write again is safe: its guard lets at most one copy land.
            match self.context.objects.write(&self.registry(), op.clone()).await {
                Ok(_) => break Sent::Committed,
                Err(objects::Error::GuardFailed { step }) => match step.checked_sub(1).and_then(|at| intents.get(at)) {
                    Some(intent) => break Sent::IntentGone(intent.clone()),
                    None if unanswered == 0 => break Sent::Lost,
                    None => break self.find_outcome(base, &records, deadline).await,
                },
                Err(objects::Error::NotFound) if unanswered == 0 => break Sent::Lost,
                Err(error) if unanswered == 0 && !error.may_have_landed() => break Sent::Failed(error.into()),
                Err(error) if Instant::now() >= deadline => {
                    tracing::warn!(account = %self.account, %error, "the outcome of a commit is unknown");
                    break Sent::Failed(Error::OutcomeUnknown);
                }
                Err(_) => {
                    unanswered += 1;
                    self.context.back_off(unanswered).await;
                }
            }
        };
        if matches!(sent, Sent::Committed) {
            let snapshot = self.install(next);
            self.ring(records.iter().flat_map(|record| record.mailboxes()).collect());
            self.checkpoint_if_due(snapshot, records.len());
        }
        sent
    }

    /// The `seq` has been taken, perhaps by an earlier copy of this write.
    async fn find_outcome(self: &Arc<Self>, base: &Snapshot, ours: &[Arc<Record>], deadline: Instant) -> Sent {
        let look = async || {
            let now = self.refresh(&[]).await?.snapshot;
            if !base.position.is_before(now.position) {
                return Ok(None);
            }
            self.records_after(&now, base.seq()).await
        };
        let first_id = |records: &[Arc<Record>]| records.first().map(|record| record.transaction);
        for failures in 1.. {
            match look().await {
                Ok(Some(theirs)) if first_id(&theirs) == first_id(ours) => return Sent::Committed,
                Ok(Some(_)) => return Sent::Lost,
                Err(Error::Unavailable(_)) if Instant::now() < deadline => self.context.back_off(failures).await,
                Ok(None) | Err(_) => break,
            }
        }
        Sent::Failed(Error::OutcomeUnknown)
    }
}

/// Step 0 guards `seq`, and the steps after it guard the intents in order.
fn commit_write(
    journal: &Journal,
    base: &Snapshot,
    next: &Snapshot,
    records: &[Arc<Record>],
    intents: &[Intent],
) -> WriteOp {
    let mut op = WriteOp::default().compare_key(SEQ, Comparison::Equal, base.position.encode());
    let mut finals = BTreeMap::new();
    for intent in intents {
        op = intent.guard(op);
        finals.insert(intent.key(), None);
    }
    for record in records {
        finals.extend(record.puts_in(REGISTRY).iter().map(|put| (put.key.name.clone(), put.value.clone())));
        let stored = match &record.spill {
            Some(spill) => format::encode(&Record { spill: Some(spill.clone()), ..record.abridge() }),
            None => format::encode(&**record),
        };
        finals.insert(journal.slot(record.seq), Some(stored));
    }
    finals.insert(SEQ.into(), Some(next.position.encode()));
    finals.insert(HEAD.into(), Some(format::encode(&next.head)));
    with_finals(op, finals)
}
