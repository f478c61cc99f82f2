//! FETCH (RFC 3501 §6.4.5), a batch of messages at a time.

mod respond;

use store::{Entry, Error, FlagUpdate, Flags, SystemFlag, Uid};

use super::Selected;
use crate::completion::{DONE, Failure, Outcome, log_fault};
use crate::loader::{self, Bodies};
use crate::syntax::{FetchItem, Numbering, SectionItem, SectionText, SequenceSet};
use respond::Fetched;

/// The items to send, and what must be read for them.
struct Plan {
    items: Vec<FetchItem>,
    sets_seen: bool,
    needs_description: bool,
}

impl Plan {
    fn new(asked: Vec<FetchItem>, numbering: Numbering, read_only: bool) -> Self {
        let implied = (numbering == Numbering::Uid).then_some(FetchItem::Uid);
        let mut items = Vec::new();
        for item in implied.into_iter().chain(asked) {
            if !items.contains(&item) {
                items.push(item);
            }
        }
        let needs_description = items.iter().any(|item| match item {
            FetchItem::Envelope | FetchItem::Structure { .. } => true,
            FetchItem::Section(item) => !item.section.path.is_empty() || item.section.text != SectionText::Whole,
            _ => false,
        });
        let mut plan = Self { items, sets_seen: false, needs_description };
        plan.sets_seen = !read_only && plan.sections().any(|section| section.sets_seen);
        plan
    }

    fn sections(&self) -> impl Iterator<Item = &SectionItem> {
        self.items.iter().filter_map(|item| if let FetchItem::Section(section) = item { Some(section) } else { None })
    }
}

impl Selected<'_> {
    pub(super) async fn fetch(&mut self, numbering: Numbering, set: &SequenceSet, items: Vec<FetchItem>) -> Outcome {
        self.selection.refresh_for(numbering, &mut self.wire.out).await?;
        let uids = self.selection.resolve(set, numbering)?;
        let plan = Plan::new(items, numbering, self.selection.read_only);
        let mut left_out = None;
        let mut rest = uids.as_slice();
        while let Some(batch) =
            rest.split_off(..loader::batch_len(rest.iter().filter_map(|&uid| self.selection.entry(uid))))
        {
            self.fetch_batch(&plan, batch, &mut left_out).await?;
        }
        self.selection.report(self.wire, numbering.into()).await?;
        // RFC 2180 §4.1.2
        left_out.map_or(DONE, |why| Err(why.into()))
    }

    /// One damaged or expunged message does not hold back the others. `left_out` gets the reason.
    async fn fetch_batch(&mut self, plan: &Plan, uids: &[Uid], left_out: &mut Option<Error>) -> Result<(), Failure> {
        let entries: Vec<Entry> = uids.iter().filter_map(|&uid| self.selection.entry(uid).cloned()).collect();
        let descriptions = match plan.needs_description {
            true => loader::descriptions(self.account, &entries).await?,
            false => vec![None; entries.len()],
        };
        let mut messages = Vec::new();
        for (entry, description) in entries.into_iter().zip(descriptions) {
            if plan.needs_description && description.is_none() {
                self.leave_out(&entry, Error::Expunged, left_out).await?;
            } else {
                messages.push(Fetched { entry, description, body: None });
            }
        }
        let Some(section) = plan.sections().next() else { return self.send(plan, messages).await };

        let wanted: Vec<_> = messages.iter().map(|message| (&message.entry, message.first_offset(section))).collect();
        let mut bodies = match (self.selection.half_read.take().map(|kept| *kept), &wanted[..]) {
            (Some((uid, body)), &[(entry, offset)]) if entry.uid() == uid => Bodies::of_one(body, offset),
            _ => Bodies::new(self.account, wanted).await?,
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

    async fn leave_out(&self, entry: &Entry, why: Error, left_out: &mut Option<Error>) -> Result<(), Error> {
        let fault = if why == Error::Expunged { self.confirm_expunged(entry).await } else { Err(why) };
        match fault {
            Ok(()) => _ = left_out.get_or_insert(Error::Expunged),
            Err(damage @ Error::Damaged(_)) => *left_out = Some(damage),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Sets `\Seen` only now, so that mail which could not be read stays unseen.
    async fn send(&mut self, plan: &Plan, messages: Vec<Fetched>) -> Result<(), Failure> {
        let newly_seen = if plan.sets_seen { self.mark_seen(&messages).await } else { Vec::new() };
        let asks_flags = plan.items.contains(&FetchItem::Flags);
        let mut told = Vec::new();
        for mut message in messages {
            let uid = message.entry.uid();
            let adds_flags = !asks_flags && newly_seen.contains(&uid);
            message.respond(&plan.items, adds_flags, self.selection, self.wire).await?;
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
        let updated = self.update_flags(&unseen, &FlagUpdate::Add(Flags::default().with(SystemFlag::Seen))).await;
        updated.inspect_err(log_fault).unwrap_or_default().iter().map(Entry::uid).collect()
    }
}
