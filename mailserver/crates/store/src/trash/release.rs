//! The end of held mail. A commit turns a message's last reference into the intent `r:`, and then
//! its blob is deleted.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use message::Description;

use crate::account::MessageRecord;
use crate::blob::{self, BlobRef};
use crate::error::Attempt;
use crate::journal::{Access, Change, Event, Transaction};
use crate::layout::{self, Key};
use crate::trash::{Removed, period_seconds, read, take_out};
use crate::{Account, Due, Error, MessageNumber, Usage, fts, threads};

/// An account that keeps removing mail is visited no more often than this, or than a tenth of the period.
const MAX_GAP_SECONDS: i64 = 3600;

impl Account {
    /// Ends the hold on all that was removed up to a time, or on everything, and frees its space.
    /// Returns what was released. There is no way back.
    pub async fn release_removed(&self, until: Option<jiff::Timestamp>) -> Result<Usage, Error> {
        self.release(until.map_or(i64::MAX, |time| time.as_second()), i64::MAX).await
    }

    /// Releases what has had its period or is over the cap, and asks to be called for the rest.
    pub(crate) async fn release_expired(&self) -> Result<Usage, Error> {
        let context = &self.journal.context;
        let released = self.release(context.now() - period_seconds(&context.settings), context.now()).await?;
        self.schedule_release().await?;
        Ok(released)
    }

    pub(crate) async fn schedule_release(&self) -> Result<(), Error> {
        match self.removed(0, 1).await?.first() {
            Some(oldest) => {
                let period = period_seconds(&self.journal.context.settings);
                self.schedule_for(oldest.time.max(oldest.held_until - period)).await
            }
            None => Ok(()),
        }
    }

    /// For a change that puts something into the trash. An account is in the queue for as long as
    /// it holds anything, so only the first record needs an item.
    pub(crate) async fn commit_removal<C: Change>(&self, change: C) -> Result<C::Outcome, Error> {
        let (before, now) = (self.journal.reader().await?.snapshot, self.journal.context.now());
        if before.head.held.messages == 0 {
            self.schedule_for(now).await?;
        }
        let outcome = self.commit(change).await?;
        let emptied_meanwhile =
            self.journal.cached().is_none_or(|after| after.head.trash_floor >= before.head.last_trash);
        if before.head.held.messages > 0 && emptied_meanwhile {
            // If this fails, the scrub makes up for it.
            drop(self.schedule_for(now).await);
        }
        self.after_removal();
        Ok(outcome)
    }

    /// Keeps the cap, and a period of 0, without making the user wait.
    fn after_removal(&self) {
        let Some(snapshot) = self.journal.cached() else { return };
        let (context, held) = (&self.journal.context, snapshot.head.held);
        let due = context.settings.undelete_period.is_zero() || context.settings.undelete_cap.check(held).is_err();
        if held.messages > 0 && due && !self.journal.releasing.swap(true, Ordering::AcqRel) {
            let account = self.clone();
            context.tasks.spawn(async move {
                let result = account.release_expired().await;
                account.journal.releasing.store(false, Ordering::Release);
                match result {
                    // More may have come in while the flag was set.
                    Ok(released) if released.messages > 0 => account.after_removal(),
                    Ok(_) => {}
                    Err(error) => tracing::warn!(account = %account.name(), %error, "held mail was not released"),
                }
            });
        }
    }

    /// Rounded up, so that all who ask at about one time ask for the same item.
    async fn schedule_for(&self, removed_at: i64) -> Result<(), Error> {
        let context = &self.journal.context;
        let period = period_seconds(&context.settings);
        let gap = (period / 10).clamp(1, MAX_GAP_SECONDS);
        self.visit_at(((removed_at + period).max(context.now()) / gap + 1) * gap).await
    }

    pub(crate) async fn visit_at(&self, time: i64) -> Result<(), Error> {
        self.journal.context.wide.trash_due.push(&Due { time, id: self.name().to_string(), value: () }).await
    }

    async fn release(&self, until: i64, ending_by: i64) -> Result<Usage, Error> {
        let mut total = Usage::default();
        // Mail that is removed meanwhile was not asked for, and must not keep this going.
        let last = self.journal.refresh(&[]).await?.snapshot.head.last_trash;
        // Under a lock, this is part of its holder's work and ends with the lock.
        let access = if matches!(self.access, Access::Holder(_)) { self.access.clone() } else { Access::Housekeeping };
        loop {
            let step = self.journal.commit(access.clone(), ReleaseStep { until, ending_by, last }).await?;
            total = total.plus(step.sizes);
            blob::release(&self.journal, &step.blobs).await?;
            if !step.more {
                // If this fails, the scrub makes up for it.
                drop(self.queue_reshard_if_due().await);
                return Ok(total);
            }
        }
    }
}

struct ReleaseStep {
    until: i64,
    ending_by: i64,
    last: u64,
}

struct Released {
    sizes: Vec<u64>,
    blobs: Vec<BlobRef>,
    more: bool,
}

impl Change for ReleaseStep {
    type Outcome = Released;
    const EVENT: Event = Event::Release;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Released> {
        let (cap, count) = (txn.settings().undelete_cap, txn.settings().bounds.entries_per_commit);
        let (records, numbers) = read(&mut txn.reader, &txn.head, 0, count).await?;
        let (mut leaving, mut floor, mut more) = (Vec::new(), numbers.end - 1, numbers.end <= self.last);
        for removed in records {
            let is_due =
                removed.time <= self.until && removed.held_until <= self.ending_by && removed.number <= self.last;
            if !is_due && cap.check(txn.head.held).is_ok() {
                (floor, more) = (removed.number - 1, false);
                break;
            }
            take_out(txn, &removed);
            leaving.push(removed);
        }
        if floor > txn.head.trash_floor {
            txn.head.trash_floor = floor;
            txn.keep_head();
        }
        let blobs = drop_references(txn, &leaving).await?;
        Ok(Released { sizes: leaving.iter().map(Removed::size).collect(), blobs, more })
    }
}

/// Returns the blobs that nothing refers to any more.
async fn drop_references(txn: &mut Transaction, leaving: &[Removed]) -> Attempt<Vec<BlobRef>> {
    let mut by_message: BTreeMap<MessageNumber, Vec<u64>> = BTreeMap::new();
    for (entry, number) in leaving.iter().filter_map(|removed| Some((removed.entry.as_ref()?, removed.number))) {
        by_message.entry(entry.message()).or_default().push(number);
    }
    let keys: Vec<Key> = by_message.keys().copied().map(layout::message).collect();
    let mut dead = Vec::new();
    for ((message, numbers), record) in by_message.into_iter().zip(txn.reader.get_many::<MessageRecord>(&keys).await?) {
        let Some(mut record) = record else { continue };
        record.trash.retain(|number| !numbers.contains(number));
        if record.links.is_empty() && record.trash.is_empty() {
            dead.push((message, record));
        } else {
            txn.put(layout::message(message), &record);
        }
    }

    let keys: Vec<Key> = dead.iter().map(|(message, _)| layout::description(*message)).collect();
    let descriptions = txn.reader.get_many::<Description>(&keys).await?;
    let names: Vec<_> =
        descriptions.iter().map(|found| found.as_ref().map(threads::lookup_names).unwrap_or_default()).collect();
    threads::prefetch(txn, &names.concat()).await?;
    let mut blobs = Vec::new();
    for ((message, record), names) in dead.into_iter().zip(names) {
        threads::leave(txn, message, record.thread, &names).await?;
        txn.remove(layout::message(message));
        txn.remove(layout::description(message));
        fts::forget_message(txn, message);
        txn.put(layout::release(record.blob.guid), &record.blob);
        blobs.push(record.blob);
    }
    Ok(blobs)
}
