//! Writing the journal's records into their objects and the log. Any process may do it at any time:
//! stamps only rise, so a slow or repeated checkpoint changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use objects::{Comparison, ReadOp, WriteOp, WriteStep};

use crate::journal::send::with_finals;
use crate::journal::{Journal, Position, Record, Snapshot};
use crate::layout::{self, APPLIED, LOG, REGISTRY, STAMP};
use crate::mailbox::Pack;
use crate::{Bounds, Entry, Error, Uid, blob, format};

const DUE_AT_BYTES: u64 = 256 << 10;
const OBJECTS_AT_ONCE: usize = 8;

/// The final values for one object.
#[derive(Default)]
struct Plan<'a> {
    keys: BTreeMap<String, Option<Bytes>>,
    /// These are merged into what the object holds, in order.
    packs: BTreeMap<String, Vec<(Uid, Option<&'a Entry>)>>,
    trim: Option<WriteStep>,
}

fn plan(records: &[Arc<Record>], bounds: Bounds) -> BTreeMap<String, Plan<'_>> {
    let mut plans: BTreeMap<String, Plan<'_>> = BTreeMap::new();
    for record in records {
        for put in record.puts.iter().filter(|put| put.key.object != REGISTRY) {
            plans.entry(put.key.object.clone()).or_default().keys.insert(put.key.name.clone(), put.value.clone());
        }
        for changes in &record.entries {
            let place = |uid: Uid| (layout::shard_of(uid, changes.shard_size), uid.0 / layout::UIDS_PER_PACK);
            for run in Vec::from_iter(changes.finals()).chunk_by(|a, b| place(a.0) == place(b.0)) {
                let key = layout::pack(changes.mailbox, run[0].0, changes.shard_size);
                plans.entry(key.object).or_default().packs.entry(key.name).or_default().extend(run);
            }
        }
    }
    if let (Some(first), Some(last)) = (records.first(), records.last()) {
        let log = plans.entry(LOG.into()).or_default();
        let kept = records.iter().filter(|record| record.seq > last.trim_through);
        log.keys.extend(kept.map(|record| {
            (layout::log_entry(record.seq), Some(format::encode(&record.for_log(bounds.inline_record_bytes))))
        }));
        log.trim = (first.trim_after < last.trim_through).then(|| WriteStep::RemoveKeyRange {
            start: layout::log_entry(first.trim_after.next()),
            end: layout::log_entry(last.trim_through.next()),
        });
    }
    plans
}

/// How many times over it is due.
fn urgency(tail: &[Arc<Record>], bounds: Bounds) -> u64 {
    let by_count = (tail.len() / bounds.checkpoint_records) as u64;
    let by_bytes = tail.iter().map(|record| record.size).sum::<u64>() / DUE_AT_BYTES;
    by_count.max(by_bytes) + tail.iter().filter(|record| record.spill.is_some()).count() as u64
}

impl Journal {
    /// After a commit of so many records. Among rivals it falls to whoever has made it due, or due once more.
    pub(super) fn checkpoint_if_due(self: &Arc<Self>, snapshot: Arc<Snapshot>, committed: usize) {
        let tail = snapshot.tail();
        let left_to_others = if self.has_rival() { &tail[..tail.len().saturating_sub(committed)] } else { &[] };
        if urgency(tail, self.bounds()) > urgency(left_to_others, self.bounds())
            && let Ok(running) = Arc::clone(&self.checkpointing).try_lock_owned()
        {
            let journal = Arc::clone(self);
            self.context.tasks.spawn(async move {
                let mut next = Some(snapshot);
                // A failure is logged, and a later commit tries again.
                while let Some(snapshot) = next.take()
                    && journal.checkpoint(&snapshot).await.is_ok()
                {
                    let is_due = |now: &Snapshot| urgency(now.tail(), journal.bounds()) > 0;
                    next = journal.cached().filter(|now| now.applied > snapshot.applied && is_due(now));
                }
                drop(running);
            });
        }
    }

    /// Returns once all that has been committed so far is in the other objects.
    pub async fn flush(self: &Arc<Self>) -> Result<(), Error> {
        let mut snapshot = self.refresh(&[]).await?.snapshot;
        let target = snapshot.seq();
        // Each round raises `applied`, and it is at most one ring behind.
        for _ in 0..=self.bounds().journal_slots {
            if snapshot.applied >= target {
                return Ok(());
            }
            self.checkpoint_now(snapshot).await?;
            snapshot = self.reader().await?.snapshot;
        }
        Err(Error::Unavailable("checkpoints make no progress".into()))
    }

    /// Returns once this snapshot's journal is shorter, by this checkpoint or by another.
    pub(super) async fn checkpoint_now(self: &Arc<Self>, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        let _running = self.checkpointing.lock().await;
        if self.cached().is_some_and(|now| now.applied > snapshot.applied) {
            return Ok(());
        }
        self.checkpoint(&snapshot).await
    }

    async fn checkpoint(self: &Arc<Self>, snapshot: &Snapshot) -> Result<(), Error> {
        let result = self.write_tail(snapshot).await;
        if let Err(error) = &result {
            tracing::warn!(account = %self.account, %error, "checkpoint failed");
        }
        self.context.metrics.checkpoint(if result.is_ok() { "done" } else { "failed" });
        result
    }

    async fn write_tail(self: &Arc<Self>, snapshot: &Snapshot) -> Result<(), Error> {
        let (records, target) = (snapshot.tail(), snapshot.position);
        let plans = plan(records, self.bounds());
        let writes: Vec<_> = plans.iter().map(|(object, plan)| self.write_object(object, plan, target)).collect();
        stream::iter(writes).buffer_unordered(OBJECTS_AT_ONCE).try_collect::<()>().await?;

        // Only equality is safe here: once `applied` has risen, newer records may be in these slots.
        let spills: Vec<_> = records.iter().filter_map(|record| record.spill.clone()).collect();
        let op = WriteOp::default()
            .compare_key(APPLIED, Comparison::Equal, target.at(snapshot.applied).encode())
            .set_key(APPLIED, target.encode())
            .set_keys(spills.iter().map(|spill| (layout::release(spill.guid).name, format::encode(spill))).collect())
            .remove_keys(records.iter().map(|record| self.slot(record.seq)).collect());
        match self.context.objects.write(&self.registry(), op).await {
            Err(objects::Error::GuardFailed { .. }) => {
                self.context.metrics.lost_write("checkpoint", "registry");
                return self.refresh(&[]).await.map(drop);
            }
            result => result?,
        };
        self.install(snapshot.clone().applied_to(target.seq, self.bounds()));
        blob::release(self, &spills).await
    }

    /// A merge needs no guard on the stamp that it read: whatever a lower checkpoint writes between
    /// the read and the write is among this one's records too.
    async fn write_object(&self, object: &str, plan: &Plan<'_>, target: Position) -> Result<(), Error> {
        let mut finals = plan.keys.clone();
        if !plan.packs.is_empty() {
            let (held, _) = self.read_stamped(object, ReadOp::default().keys(plan.packs.keys())).await?;
            for (key, changes) in &plan.packs {
                finals.insert(key.clone(), merge(held.values.get(key), changes)?);
                if changes.len() > layout::UIDS_PER_PACK as usize / 2 {
                    tokio::task::yield_now().await;
                }
            }
        }
        finals.insert(STAMP.into(), Some(target.encode()));
        let mut op =
            with_finals(WriteOp::default().create().compare_key(STAMP, Comparison::Less, target.encode()), finals);
        op.steps.extend(plan.trim.clone());
        match self.context.objects.write(&self.index_object(object), op).await {
            Ok(_) | Err(objects::Error::GuardFailed { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn merge(held: Option<&Bytes>, changes: &[(Uid, Option<&Entry>)]) -> Result<Option<Bytes>, Error> {
    let pack = held.map(format::decode::<Pack>).transpose()?.unwrap_or_default().with(changes.iter().copied());
    Ok((!pack.is_empty()).then(|| format::encode(&pack)))
}
