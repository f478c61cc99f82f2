//! The FETCH response for one message.

use std::ops::Range;

use bytes::Bytes;
use message::Description;
use store::{Body, Entry};

use crate::completion::{Failure, log_fault};
use crate::loader;
use crate::section::{self, FieldFilter};
use crate::selection::Selection;
use crate::syntax::{FetchItem, SectionItem, SectionText};
use crate::wire::Wire;

/// A message with as much of it as the items need.
pub struct Fetched {
    pub entry: Entry,
    pub description: Option<Description>,
    pub body: Option<Body>,
}

impl Fetched {
    pub fn first_offset(&self, item: &SectionItem) -> u64 {
        let partial = item.partial.filter(|_| !matches!(item.section.text, SectionText::Fields { .. }));
        self.locate(item).map_or(self.entry.size(), |range| section::narrow(range, partial).start)
    }

    /// A slice from the start can be a preview, but after one of these the next will be asked for.
    pub fn is_middle_slice(&self, item: &SectionItem) -> bool {
        self.locate(item).is_some_and(|whole| {
            let slice = section::narrow(whole.clone(), item.partial);
            whole.start < slice.start && slice.end < whole.end
        })
    }

    /// Only the whole message is asked for without a description.
    fn locate(&self, item: &SectionItem) -> Option<Range<u64>> {
        match &self.description {
            Some(description) => section::locate(&description.root, &item.section),
            None => Some(0..self.entry.size()),
        }
    }

    pub async fn respond(
        &mut self,
        items: &[FetchItem],
        adds_flags: bool,
        selection: &Selection,
        wire: &mut Wire,
    ) -> Result<(), Failure> {
        let entry = &selection.entry(self.entry.uid()).unwrap_or(&self.entry).clone();
        wire.out.text(format_args!("* {} FETCH (", selection.sequence_number(entry.uid())));
        // Before any literal, where even simple clients see it.
        let flags = adds_flags.then_some(&FetchItem::Flags);
        for (index, item) in flags.into_iter().chain(items).enumerate() {
            let out = wire.out.text(if index == 0 { "" } else { " " });
            match (item, &self.description) {
                (FetchItem::Uid, _) => _ = out.text("UID ").text(entry.uid()),
                (FetchItem::Flags, _) => selection.write_flags(entry, out),
                (FetchItem::Size, _) => _ = out.text("RFC822.SIZE ").text(entry.size()),
                (FetchItem::InternalDate, _) => {
                    out.text("INTERNALDATE ").date_time(entry.received().time, entry.received().offset);
                }
                (FetchItem::Envelope, Some(description)) => _ = out.text("ENVELOPE ").envelope(&description.root),
                (FetchItem::Structure { extended }, Some(description)) => {
                    out.text(if *extended { "BODYSTRUCTURE " } else { "BODY " })
                        .structure(&description.root, *extended);
                }
                (FetchItem::Envelope | FetchItem::Structure { .. }, None) => return Err(Failure::Broken),
                (FetchItem::Section(item), _) => self.send_section(item, wire).await?,
            }
        }
        wire.out.line(')');
        Ok(wire.pace().await?)
    }

    async fn send_section(&mut self, item: &SectionItem, wire: &mut Wire) -> Result<(), Failure> {
        match item.old_name {
            Some(name) => wire.out.text(name),
            None => wire.out.section(&item.section),
        };
        if let Some(partial) = item.partial {
            wire.out.text(format_args!("<{}>", partial.offset));
        }
        let Some((range, body)) = self.locate(item).zip(self.body.as_mut()) else {
            wire.out.text(" NIL");
            return Ok(());
        };
        if let SectionText::Fields { names, negated } = &item.section.text {
            return send_fields(body, range, || FieldFilter::new(names, *negated), item, wire).await;
        }
        let mut range = section::narrow(range, item.partial);
        wire.out.line(format_args!(" {{{}}}", range.end - range.start));
        while let Some(piece) = next_piece(body, &mut range).await? {
            wire.out.content(&piece);
            wire.pace().await?;
        }
        Ok(())
    }
}

/// A literal starts with its length and a header can be of any size, so it is filtered twice.
async fn send_fields<'a>(
    body: &mut Body,
    header: Range<u64>,
    new_filter: impl Fn() -> FieldFilter<'a>,
    item: &SectionItem,
    wire: &mut Wire,
) -> Result<(), Failure> {
    let (mut filter, mut rest, mut len) = (new_filter(), header.clone(), 0);
    while let Some(piece) = next_piece(body, &mut rest).await? {
        len += filter.choose(&piece, rest.is_empty()).len() as u64;
    }
    let wanted = section::narrow(0..len, item.partial);
    wire.out.line(format_args!(" {{{}}}", wanted.end - wanted.start));

    let (mut filter, mut rest, mut start) = (new_filter(), header, 0);
    while let Some(piece) = next_piece(body, &mut rest).await? {
        let chosen = filter.choose(&piece, rest.is_empty());
        let end = start + chosen.len() as u64;
        let index = |offset: u64| (offset.clamp(start, end) - start) as usize;
        wire.out.content(&chosen[index(wanted.start)..index(wanted.end)]);
        wire.pace().await?;
        start = end;
    }
    Ok(())
}

/// A response that has begun cannot be taken back, and filling it up would give the client wrong
/// mail. So a fault here ends the connection.
async fn next_piece(body: &mut Body, range: &mut Range<u64>) -> Result<Option<Bytes>, Failure> {
    loader::next_piece(body, range).await.inspect_err(log_fault).map_err(|_| Failure::Broken)
}
