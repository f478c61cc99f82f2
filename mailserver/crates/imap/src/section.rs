//! Where a body section lies in a message (RFC 3501 §6.4.5).

use std::ops::Range;

use message::{Field, FieldSplitter, Part};

use crate::syntax::{Partial, Section, SectionText};

/// For a choice of fields, the header to choose from. `None` if the message has no such section.
pub fn locate(root: &Part, section: &Section) -> Option<Range<u64>> {
    let mut part = None;
    for &number in &section.path {
        let siblings = match part {
            None => numbered_parts(root),
            Some(parent) => subparts(parent),
        };
        part = Some(siblings.get(number as usize - 1)?);
    }
    let message = part.map_or(Some(root), Part::attached_message);
    match section.text {
        SectionText::Whole => Some(part.map_or(0..root.body().end, Part::body)),
        SectionText::Mime => part.map(Part::header),
        SectionText::Header | SectionText::Fields { .. } => message.map(Part::header),
        SectionText::Text => message.map(Part::body),
    }
}

/// A message that is no multipart is its own part 1.
fn numbered_parts(message: &Part) -> &[Part] {
    if message.is_multipart() { &message.children } else { std::slice::from_ref(message) }
}

fn subparts(part: &Part) -> &[Part] {
    part.attached_message().map_or(&part.children, numbered_parts)
}

/// What `partial` leaves of `range`.
pub fn narrow(range: Range<u64>, partial: Option<Partial>) -> Range<u64> {
    let Some(Partial { offset, len }) = partial else { return range };
    let start = range.start.saturating_add(offset).min(range.end);
    start..start.saturating_add(len).min(range.end)
}

/// Chooses the fields of `HEADER.FIELDS` from the pieces of a header.
pub struct FieldFilter<'a> {
    names: &'a [Vec<u8>],
    negated: bool,
    splitter: FieldSplitter,
}

impl<'a> FieldFilter<'a> {
    pub fn new(names: &'a [Vec<u8>], negated: bool) -> Self {
        Self { names, negated, splitter: FieldSplitter::default() }
    }

    pub fn choose(&mut self, piece: &[u8], is_last: bool) -> Vec<u8> {
        let mut chosen = Vec::new();
        let mut visit = |field: Field<'_>| {
            if field.is_end() || self.names.iter().any(|name| name.eq_ignore_ascii_case(field.name)) != self.negated {
                chosen.extend_from_slice(field.raw);
            }
        };
        self.splitter.feed(piece, &mut visit);
        if is_last {
            self.splitter.finish(visit);
        }
        chosen
    }
}
