//! One folder of a pass: its listing is compared page by page, and what must be read goes into batches.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use admin_api::{Comparison, FolderReport};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use store::portable::{Claim, Conclusion, Holding, Item, Numbering, Numbers};
use store::{Flags, MailboxId, ModSeq, Uid, UidValidity, Uidl};

use super::Pass;
use super::batch::Wanted;
use super::course::{Course, Lineage, Purpose};
use super::pool::Pool;
use crate::batches::runs;
use crate::{Content, Error, Source};

/// So that one is read while another is written and a third is read back.
const BATCHES_AT_ONCE: usize = 3;
const END: Uid = Uid(u32::MAX);

pub(super) struct FolderPass<'a> {
    pub pass: &'a Pass<'a>,
    pub mailbox: MailboxId,
    name: &'a str,
    pub numbers: Option<Numbers>,
    /// The folder's own, once it is claimed.
    pub uid_validity: UidValidity,
    /// The source's messages with these UIDs keep them. Lower ones are passed over, and higher ones merged.
    pub exact: Range<Uid>,
    /// Its lock is fair, so merged messages are stored in their order.
    pub pool: tokio::sync::Mutex<Option<Pool>>,
    pub found: Mutex<Findings>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub counts: Comparison,
    /// Of the entries that have been seen in the account.
    pub highest_modseq: ModSeq,
    first_failed: Option<Uid>,
}

/// The source, as far as it has been read.
struct Reading<'a> {
    source: &'a mut dyn Source,
    /// Nothing below has been left uncompared.
    next: Uid,
    batches: VecDeque<Vec<Wanted>>,
}

impl<'a> FolderPass<'a> {
    pub async fn run(
        pass: &'a Pass<'a>,
        source: &mut dyn Source,
        held: &Holding,
        numbers: Option<Numbers>,
        report: &mut FolderReport,
    ) -> Result<(), Error> {
        let is_sound = |modseq: &ModSeq| (ModSeq(1)..=ModSeq::MAX_IMPORTED).contains(modseq);
        let numbers = numbers.map(|given| Numbers { highest_modseq: given.highest_modseq.filter(is_sound), ..given });
        let mut folder = FolderPass {
            pass,
            mailbox: held.id,
            name: &report.name,
            numbers: numbers.filter(|numbers| numbers.uid_validity.0 > 0 && numbers.uid_next.0 > 0),
            uid_validity: held.uid_validity,
            exact: Uid(1)..Uid(1),
            pool: Some(Pool::default()).into(),
            found: Mutex::default(),
        };
        let work = async {
            let claim = folder.begin(held).await?;
            folder.copy(source).await?;
            folder.end(held, claim).await
        };
        let result = work.await;
        (report.same_uid_validity, report.comparison) = (folder.has_same_validity(), folder.found.into_inner().counts);
        result
    }

    pub fn has_same_validity(&self) -> bool {
        self.numbers.is_some_and(|numbers| numbers.uid_validity == self.uid_validity)
    }

    pub fn mirrors(&self) -> bool {
        self.pass.policy.purpose == Purpose::Mirror
    }

    /// The message is not in the account as the source has it.
    pub fn fail(&self, uid: Uid, why: &str) {
        let mut found = self.found.lock();
        found.counts.differing += 1;
        found.first_failed = Some(found.first_failed.map_or(uid, |first| first.min(uid)));
        let what = if self.numbers.is_some() { "UID" } else { "message" };
        self.pass.tally.lock().problem(format!("{}: {what} {uid}: {why}", self.name));
    }

    fn note(&self, text: &str) {
        self.pass.tally.lock().note(format!("{}: {text}", self.name));
    }

    async fn begin(&mut self, held: &Holding) -> Result<Option<Claim>, Error> {
        let (link, uid_next) = (self.pass.link, self.numbers.map_or(END, |numbers| numbers.uid_next));
        let mut candidates = Uid(1)..END;
        let claim = match self.pass.policy.course(held, self.numbers, &self.pass.holdings) {
            Course::Exact(claim) => Some(claim),
            Course::Anew(claim) => {
                // Mail that arrives meanwhile stays, and makes the claim fail.
                self.remove_all(Uid(1)..held.uid_next).await?;
                self.note("the source has changed its UIDVALIDITY, so it was copied again");
                Some(claim)
            }
            Course::Forked(from) => {
                let moved = link.vacate(self.mailbox, from..uid_next).await?;
                self.note(&format!(
                    "it has had mail on both sides, so {moved} here and the source's from UID {from} on get new UIDs"
                ));
                (self.exact, candidates.start) = (Uid(1)..from, from);
                None
            }
            Course::Merged(from) => {
                self.exact = from..from;
                None
            }
        };
        let Some(claim) = claim else {
            *self.pool.get_mut() = Some(Pool::of(link, self.mailbox, candidates).await?);
            return Ok(None);
        };
        link.claim(self.mailbox, claim).await?;
        if let Numbering::Adopt(validity) = claim.numbering {
            self.uid_validity = validity;
        }
        if !self.has_same_validity() {
            self.note("it has a new UIDVALIDITY, as clients may know other mail under the old one");
        }
        // Its user has had it since the last attempt, and clients ask only for what is above the MODSEQ they saw.
        if claim.numbering == Numbering::Continue && matches!(self.pass.policy.lineage, Lineage::Same) {
            self.numbers = self.numbers.map(|numbers| Numbers { highest_modseq: None, ..numbers });
        }
        let kept = if claim.numbering == Numbering::Continue { held.uid_next } else { Uid(1) };
        self.exact = Uid(1)..claim.uid_next.max(kept);
        Ok(Some(claim))
    }

    async fn copy(&self, source: &mut dyn Source) -> Result<(), Error> {
        let reading = Reading { source, next: Uid(1), batches: VecDeque::new() };
        let batches = stream::try_unfold(reading, |mut reading| async move {
            Ok::<_, Error>(self.next_batch(&mut reading).await?.map(|batch| (batch, reading)))
        })
        .boxed();
        // After an error, the batches that are under way still end, so that none lands after the pass.
        let failure = Mutex::new(None);
        let stores = batches.take_while(|_| std::future::ready(failure.lock().is_none()));
        let stores = stores.map(|batch| async move { self.store(batch?).await }).buffered(BATCHES_AT_ONCE);
        stores
            .for_each(|result| async { result.unwrap_or_else(|error| _ = failure.lock().get_or_insert(error)) })
            .await;
        failure.into_inner().map_or(Ok(()), Err)
    }

    async fn next_batch(&self, reading: &mut Reading<'_>) -> Result<Option<Vec<(Wanted, Content)>>, Error> {
        let batch = loop {
            if let Some(batch) = reading.batches.pop_front() {
                break batch;
            }
            self.pass.pace.check()?;
            let page = reading.source.items().await?;
            let Some(end) = page.last().map(|last| Uid(last.uid.0.saturating_add(1))) else {
                if self.mirrors() {
                    self.remove_all(reading.next..self.exact.end).await?;
                }
                return Ok(None);
            };
            let allowed = reading.next..self.numbers.map_or(END, |numbers| numbers.uid_next);
            if !page.is_sorted_by(|a, b| a.uid < b.uid) || !page.iter().all(|item| allowed.contains(&item.uid)) {
                return Err(Error::Folder("its UIDs do not ascend from 1 to below its UIDNEXT".into()));
            }
            let wanted = self.compare(page, reading.next..end).await?;
            let (messages, bytes) = self.pass.pace.burst();
            reading.batches = runs(&wanted, |wanted| wanted.item.size, messages, bytes).map(<[_]>::to_vec).collect();
            reading.next = end;
        };
        let bytes = batch.iter().fold(0u64, |sum, wanted| sum.saturating_add(wanted.item.size));
        self.pass.pace.take(batch.len(), bytes).await?;
        let contents = reading.source.contents(&Vec::from_iter(batch.iter().map(|wanted| wanted.item.uid))).await?;
        if contents.len() != batch.len() {
            return Err(Error::Folder("the source gave other messages than it was asked for".into()));
        }
        Ok(Some(batch.into_iter().zip(contents).collect()))
    }

    /// Brings what the account has of these UIDs into line, and returns those whose bytes are needed.
    async fn compare(&self, mut page: Vec<Item>, uids: Range<Uid>) -> Result<Vec<Wanted>, Error> {
        self.found.lock().counts.in_source += page.len() as u64;
        page.retain(|item| item.uid >= self.exact.start);
        page.iter_mut().for_each(|item| self.make_storable(item));
        let (link, range) = (self.pass.link, uids.start.max(self.exact.start)..uids.end.min(self.exact.end));
        let mut held = self.held_of(&page, range.clone(), self.mirrors()).await?;
        if self.mirrors() {
            let is_stale = |item: &&Item| held.get(&item.uid).is_some_and(|held| !is_up_to_date(held, item));
            let stale = Vec::from_iter(page.iter().filter(is_stale).cloned());
            if !stale.is_empty() {
                self.found.lock().counts.updated += stale.len() as u64;
                link.revise(self.mailbox, Some(self.pass.policy.source), stale).await?;
                held = self.held_of(&page, range, false).await?;
            }
        }
        let mut wanted = Vec::new();
        for item in page {
            match held.remove(&item.uid) {
                Some(held) if self.pass.policy.quick && self.agrees(&held, &item) => self.count_present(&held, &item),
                held => wanted.push(Wanted { item, held }),
            }
        }
        Ok(wanted)
    }

    /// Those in the range that are on the page. The others are removed if that is asked for.
    async fn held_of(&self, page: &[Item], mut uids: Range<Uid>, prune: bool) -> Result<BTreeMap<Uid, Item>, Error> {
        let mut held = BTreeMap::new();
        while !uids.is_empty() {
            let items = self.pass.link.next_items(self.mailbox, &mut uids).await?.into_iter();
            let is_listed = |held: &Item| page.binary_search_by_key(&held.uid, |item| item.uid).is_ok();
            let (listed, others): (Vec<_>, Vec<_>) = items.partition(is_listed);
            held.extend(listed.into_iter().map(|item| (item.uid, item)));
            if prune {
                self.remove(others.iter().map(|item| item.uid).collect()).await?;
            }
        }
        Ok(held)
    }

    fn make_storable(&self, item: &mut Item) {
        let highest = self.numbers.and_then(|numbers| numbers.highest_modseq);
        item.modseq =
            item.modseq.filter(|modseq| highest.is_some() && (1..=ModSeq::MAX_IMPORTED.0).contains(&modseq.0));
        if let Err(error) = item.flags.check_size() {
            let fitting = |kept: Flags, name| {
                kept.clone().with_named(name).ok().filter(|more| more.check_size().is_ok()).unwrap_or(kept)
            };
            item.flags = item.flags.names().fold(Flags::default(), fitting);
            self.pass.tally.lock().problem(format!("{}: UID {} loses keywords: {error}", self.name, item.uid));
        }
    }

    /// In all that the source shows but the bytes.
    pub fn agrees(&self, held: &Item, item: &Item) -> bool {
        let uidl = held.uidl.clone().unwrap_or_else(|| Uidl::usual(self.uid_validity, held.uid));
        is_up_to_date(held, item)
            && item
                .received
                .is_none_or(|date| held.received.is_some_and(|ours| ours.time.as_second() == date.time.as_second()))
            && item.uidl.as_ref().is_none_or(|theirs| *theirs == uidl)
    }

    pub fn count_present(&self, held: &Item, item: &Item) {
        let mut found = self.found.lock();
        found.counts.same_uid += u64::from(held.uid == item.uid && self.has_same_validity());
        found.highest_modseq = found.highest_modseq.max(held.modseq.unwrap_or_default());
    }

    pub async fn remove(&self, uids: Vec<Uid>) -> Result<(), Error> {
        let removed = self.pass.link.remove(self.mailbox, uids).await?;
        self.found.lock().counts.removed += removed;
        Ok(())
    }

    async fn remove_all(&self, uids: Range<Uid>) -> Result<(), Error> {
        self.held_of(&[], uids, true).await.map(drop)
    }

    async fn end(&mut self, held: &Holding, claim: Option<Claim>) -> Result<(), Error> {
        let (policy, pool) = (&self.pass.policy, self.pool.get_mut().take().unwrap_or_default());
        let Findings { first_failed, highest_modseq: seen, .. } = *self.found.get_mut();
        // The account's copy of a message that the source has lost is among the unmatched.
        if policy.purpose == Purpose::Replace && first_failed.is_none() {
            for uids in pool.into_unmatched().chunks(10_000) {
                self.remove(uids.to_vec()).await?;
            }
        }
        let is_ours = held.origin.is_some_and(|origin| origin.source == policy.source) && self.has_same_validity();
        let Some(numbers) = self.numbers.filter(|_| policy.is_last && (claim.is_some() || is_ours)) else {
            return Ok(());
        };
        // Where a restore was cut short, a client may have seen a higher one meanwhile.
        let is_settled =
            first_failed.is_none() && policy.purpose != Purpose::LateImport && (self.mirrors() || held.is_unused);
        let conclusion = Conclusion {
            source: policy.source,
            highest_modseq: claim
                .and_then(|claim| claim.highest_modseq)
                .filter(|_| is_settled)
                .map(|said| said.max(seen)),
            done_below: Some(first_failed.unwrap_or(numbers.uid_next)),
        };
        self.pass.link.conclude(self.mailbox, conclusion).await
    }
}

fn is_up_to_date(held: &Item, item: &Item) -> bool {
    held.flags == item.flags
        && item.modseq.is_none_or(|modseq| held.modseq == Some(modseq))
        && item.pop3_order.is_none_or(|order| held.pop3_order == Some(order))
}
