//! FETCH (RFC 9051 §6.4.5, RFC 7162 §3.1.4), a batch of messages at a time.

mod respond;

use store::{Entry, Error, FlagUpdate, Flags, ModSeq, Rights, SystemFlag, Uid};

use super::Selected;
use crate::completion::{DONE, Failure, Outcome, log_fault};
use crate::loader::{self, Bodies};
use crate::syntax::{FetchItem, FetchRequest, Numbering, SectionItem, SectionText};
use respond::{Fetched, respond_from_entry};

/// The items to send, and what must be read for them.
struct Plan {
    items: Vec<FetchItem>,
    sets_seen: bool,
    needs_description: bool,
}

impl Plan {
    fn new(asked: impl IntoIterator<Item = FetchItem>, numbering: Numbering, may_set_seen: bool) -> Self {
        let implied = (numbering == Numbering::Uid).then_some(FetchItem::Uid);
        let mut items = Vec::new();
        for item in implied.into_iter().chain(asked) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
        let needs_description = items.iter().any(|item| match item {
            FetchItem::Envelope | FetchItem::Structure { .. } | FetchItem::Preview => true,
            FetchItem::Section(item) => !item.section.path.is_empty() || item.section.text != SectionText::Whole,
            _ => false,
        });
        let mut plan = Self { items, sets_seen: false, needs_description };
        plan.sets_seen = may_set_seen && plan.sections().any(|section| section.sets_seen);
        plan
    }

    fn sections(&self) -> impl Iterator<Item = &SectionItem> {
        self.items.iter().filter_map(|item| if let FetchItem::Section(section) = item { Some(section) } else { None })
    }
}

impl Selected<'_> {
    pub(super) async fn fetch(&mut self, request: FetchRequest) -> Outcome {
        let FetchRequest { numbering, set, items, changed_since, vanished, page } = request;
        if vanished && !self.wire.out.dialect.qresync {
            return Err(Failure::Bad("Enable QRESYNC first"));
        }
        self.selection.refresh_for(numbering, &mut self.wire.out).await?;
        let since = changed_since.map(ModSeq);
        let uids = match (since, page) {
            (None, None) => self.selection.resolve(&set, numbering).await?,
            (None, Some(page)) => page.of(&self.selection.resolve(&set, numbering).await?).into(),
            (Some(since), None) => self.selection.changed_in(&set, numbering, since)?,
            (Some(since), Some(page)) => {
                // The page is one of the set, and not of its changes.
                let all = self.selection.resolve(&set, numbering).await?;
                let (page, changed) = (page.of(&all), self.selection.changed_in(&set, numbering, since)?);
                changed.into_iter().filter(|uid| page.binary_search(uid).is_ok()).collect()
            }
        };
        if vanished && let Some(since) = since {
            let asked =
                if set.is_saved() { self.selection.saved.clone() } else { set.ranges(self.selection.last_uid_ever()) };
            self.selection.report_vanished(&asked, since, self.wire).await?;
        }
        // Flags that are sent count as told, so their MODSEQ must go with them.
        let needs_modseq =
            changed_since.is_some() || self.wire.out.dialect.condstore && items.contains(&FetchItem::Flags);
        let items = items.into_iter().chain(needs_modseq.then_some(FetchItem::ModSeq));
        let plan = Plan::new(items, numbering, self.selection.rights().has(Rights::KEEP_SEEN));
        let left_out = self.fetch_all(&plan, &uids).await?;
        self.selection.conclude(self.wire, numbering).await?;
        // RFC 2180 §4.1.2
        left_out.map_or(DONE, Err)
    }

    /// For NOTIFY, which sets no flag and has nobody to tell what is left out.
    pub(super) async fn fetch_new(&mut self, items: &[FetchItem]) -> Result<(), Failure> {
        let after = self.selection.notified_through;
        self.selection.notified_through = self.selection.last_uid();
        let new = self.selection.known().range(Uid(after.saturating_add(1))..=Uid(u32::MAX));
        let uids: Vec<_> = new.map(Entry::uid).filter(|_| !items.is_empty()).collect();
        self.fetch_all(&Plan::new(items.to_vec(), Numbering::Uid, false), &uids).await.map(drop)
    }

    /// Returns why a message was left out.
    async fn fetch_all(&mut self, plan: &Plan, mut uids: &[Uid]) -> Result<Option<Failure>, Failure> {
        if !plan.needs_description && plan.sections().next().is_none() {
            return self.fetch_from_entries(plan, uids).await.map(|()| None);
        }
        let mut left_out = None;
        while let Some(batch) =
            uids.split_off(..loader::batch_len(uids.iter().filter_map(|&uid| self.selection.entry(uid))))
        {
            self.fetch_batch(plan, batch, &mut left_out).await?;
        }
        Ok(left_out)
    }

    /// What clients ask of a whole mailbox.
    async fn fetch_from_entries(&mut self, plan: &Plan, uids: &[Uid]) -> Result<(), Failure> {
        for (number, entry) in self.selection.numbered(uids) {
            respond_from_entry(&plan.items, (number, entry), self.selection, &mut self.wire.out)?;
            if self.wire.is_full() {
                self.wire.pace().await?;
            }
        }
        if plan.items.contains(&FetchItem::Flags) {
            self.selection.note_flags_told(uids.iter().copied());
        }
        Ok(())
    }

    /// One damaged or expunged message does not hold back the others. `left_out` gets the reason.
    async fn fetch_batch(&mut self, plan: &Plan, uids: &[Uid], left_out: &mut Option<Failure>) -> Result<(), Failure> {
        let entries = self.entries(uids);
        let descriptions = match plan.needs_description {
            true => loader::descriptions(&self.selection.account, &entries).await?,
            false => vec![None; entries.len()],
        };
        let mut messages = Vec::new();
        for (entry, description) in entries.into_iter().zip(descriptions) {
            if plan.needs_description && description.is_none() {
                self.leave_out(&entry, Error::Expunged, left_out).await?;
                continue;
            }
            let message = Fetched { entry, description, body: None };
            match plan.sections().all(|section| message.decoder(section).is_some()) {
                true => messages.push(message),
                false => *left_out = Some(Failure::no("UNKNOWN-CTE", "a part has an unknown transfer encoding")),
            }
        }
        let Some(section) = plan.sections().next() else { return self.send(plan, messages).await };

        let wanted: Vec<_> = messages.iter().map(|message| (&message.entry, message.first_offset(section))).collect();
        let mut bodies = match (self.selection.half_read.take().map(|kept| *kept), &wanted[..]) {
            (Some((uid, body)), &[(entry, offset)]) if entry.uid() == uid => Bodies::of_one(body, offset),
            _ => Bodies::new(&self.selection.account, wanted).await?.cached(),
        };
        let mut messages = messages.into_iter();
        while let Some(group) = bodies.next_group().await {
            let mut readable = Vec::new();
            for (body, message) in group.into_iter().zip(&mut messages) {
                match body {
                    Ok(body) => readable.push(Fetched { body: Some(body), ..message }),
                    Err(error) => self.leave_out(&message.entry, error, left_out).await?,
                }
            }
            self.send(plan, readable).await?;
        }
        Ok(())
    }

    async fn leave_out(&self, entry: &Entry, why: Error, left_out: &mut Option<Failure>) -> Result<(), Error> {
        let fault = if why == Error::Expunged { self.confirm_expunged(entry).await } else { Err(why) };
        match fault {
            Ok(()) => _ = left_out.get_or_insert(Error::Expunged.into()),
            Err(damage @ Error::Damaged(_)) => *left_out = Some(damage.into()),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Sets `\Seen` only now, so that mail which could not be read stays unseen.
    async fn send(&mut self, plan: &Plan, messages: Vec<Fetched>) -> Result<(), Failure> {
        let newly_seen = if plan.sets_seen { self.mark_seen(&messages).await } else { Vec::new() };
        let asks_flags = plan.items.contains(&FetchItem::Flags);
        let dialect = self.wire.out.dialect;
        let news = [
            (dialect.rev2 || dialect.condstore, FetchItem::Uid),
            (true, FetchItem::Flags),
            (dialect.condstore, FetchItem::ModSeq),
        ];
        let news: Vec<_> = news.into_iter().filter_map(|(is_due, item)| is_due.then_some(item)).collect();
        // Before any literal, where even simple clients see them.
        let with_news = Vec::from_iter(news.iter().filter(|item| !plan.items.contains(item)).chain(&plan.items));
        let (asked, mut told) = (Vec::from_iter(&plan.items), Vec::new());
        for mut message in messages {
            let uid = message.entry.uid();
            let adds_flags = newly_seen.contains(&uid);
            message.respond(if adds_flags { &with_news } else { &asked }, self.selection, self.wire).await?;
            let goes_on = plan.sections().any(|section| message.is_middle_slice(section));
            self.selection.half_read = message.body.filter(|_| goes_on).map(|body| Box::new((uid, body)));
            told.extend((asks_flags || adds_flags).then_some(uid));
        }
        self.selection.note_flags_told(told);
        Ok(())
    }

    /// Mail stays readable when nothing can be written, as on a full cluster.
    async fn mark_seen(&mut self, messages: &[Fetched]) -> Vec<Uid> {
        let unseen = messages.iter().filter(|message| !message.entry.flags().has(SystemFlag::Seen));
        let unseen: Vec<_> = unseen.map(|message| message.entry.uid()).collect();
        let updated = self
            .selection
            .mailbox
            .update_flags(&unseen, &FlagUpdate::Add(Flags::default().with(SystemFlag::Seen)))
            .await;
        let updated = updated.inspect(|updated| self.note_updated(&unseen, updated));
        updated.inspect_err(log_fault).unwrap_or_default().iter().map(|updated| updated.entry.uid()).collect()
    }
}
