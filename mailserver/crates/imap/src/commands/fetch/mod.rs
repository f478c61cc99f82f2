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
            left_out = self.fetch_batch(&plan, batch).await?.or(left_out);
        }
        self.selection.report(self.wire, numbering.into()).await?;
        // RFC 2180 §4.1.2
        left_out.map_or(DONE, |why| Err(why.into()))
    }

    /// One damaged or expunged message does not hold back the others. Returns why any was left out.
    async fn fetch_batch(&mut self, plan: &Plan, uids: &[Uid]) -> Result<Option<Error>, Failure> {
        let entries: Vec<Entry> = uids.iter().filter_map(|&uid| self.selection.entry(uid).cloned()).collect();
        let descriptions = match plan.needs_description {
            true => loader::descriptions(self.account, &entries).await?,
            false => vec![None; entries.len()],
        };
        let mut bodies = None;
        if let Some(first) = plan.sections().next() {
            let offsets = entries.iter().zip(&descriptions);
            let offsets =
                offsets.map(|(entry, description)| (entry, respond::first_offset(entry, description.as_ref(), first)));
            bodies = Some(Bodies::new(self.account, offsets.collect()).await?);
        }
        let newly_seen = if plan.sets_seen { self.mark_seen(&entries).await } else { Vec::new() };

        let (mut told, mut left_out) = (Vec::new(), None);
        for (entry, description) in entries.iter().zip(descriptions) {
            let body = match &mut bodies {
                Some(bodies) => bodies.next().await.map(Some),
                None => Ok(None),
            };
            let is_missing = plan.needs_description && description.is_none();
            match body.and_then(|body| if is_missing { Err(Error::Expunged) } else { Ok(body) }) {
                Ok(body) => {
                    let asks_flags = plan.items.contains(&FetchItem::Flags);
                    let adds_flags = !asks_flags && newly_seen.binary_search(&entry.uid()).is_ok();
                    let entry = self.selection.entry(entry.uid()).unwrap_or(entry);
                    Fetched { entry, description, body }
                        .respond(&plan.items, adds_flags, self.selection, self.wire)
                        .await?;
                    told.extend((asks_flags || adds_flags).then_some(entry.uid()));
                }
                Err(Error::Expunged) => {
                    left_out = self.confirm_expunged(entry).await.err().or(left_out).or(Some(Error::Expunged))
                }
                Err(damage @ Error::Damaged(_)) => left_out = Some(damage),
                Err(error) => return Err(error.into()),
            }
        }
        self.selection.note_flags_told(told);
        Ok(left_out)
    }

    /// Mail stays readable when nothing can be written, as on a full cluster.
    async fn mark_seen(&mut self, entries: &[Entry]) -> Vec<Uid> {
        let unseen: Vec<_> =
            entries.iter().filter(|entry| !entry.flags().has(SystemFlag::Seen)).map(Entry::uid).collect();
        let updated = self.update_flags(&unseen, &FlagUpdate::Add(Flags::default().with(SystemFlag::Seen))).await;
        updated.inspect_err(log_fault).unwrap_or_default().iter().map(Entry::uid).collect()
    }
}
