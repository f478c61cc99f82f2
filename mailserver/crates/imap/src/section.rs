//! Where a body section lies in a message, and its bytes (RFC 9051 §6.4.5).

use std::ops::Range;

use bytes::Bytes;
use message::{Field, FieldSplitter, Part, TransferDecoder};
use store::{Body, Error};

use crate::syntax::{Partial, Section, SectionText};

/// The inner `None` is for an empty path.
fn part_at<'a>(root: &'a Part, path: &[u32]) -> Option<Option<&'a Part>> {
    path.iter().try_fold(None, |parent, &number| {
        parent.map_or_else(|| numbered_parts(root), subparts).get(number as usize - 1).map(Some)
    })
}

/// For a choice of fields, the header to choose from. `None` if the message has no such section.
pub fn locate(root: &Part, section: &Section) -> Option<Range<u64>> {
    let part = part_at(root, &section.path)?;
    let message = part.map_or(Some(root), Part::attached_message);
    match section.text {
        SectionText::Whole => Some(part.map_or(0..root.body().end, Part::body)),
        SectionText::Mime => part.map(Part::header),
        SectionText::Header | SectionText::Fields { .. } => message.map(Part::header),
        SectionText::Text => message.map(Part::body),
    }
}

/// For BINARY. `None` if the encoding is unknown. Only a leaf has one (RFC 9051 §6.4.5).
pub fn decoder(root: &Part, section: &Section) -> Option<TransferDecoder> {
    let leaf = part_at(root, &section.path).flatten().filter(|part| part.children.is_empty());
    leaf.map_or(Some(TransferDecoder::default()), TransferDecoder::of)
}

/// The bytes of a section, a piece at a time.
#[derive(Clone)]
pub struct Pieces<'a> {
    unread: Range<u64>,
    filter: Option<Filter<'a>>,
    /// Of what the filter has still to give, the part that is wanted.
    window: Range<u64>,
}

#[derive(Clone)]
enum Filter<'a> {
    Fields(FieldFilter<'a>),
    Decode(TransferDecoder),
}

impl<'a> Pieces<'a> {
    /// `range` is what [`locate`] gave.
    pub fn new(range: Range<u64>, section: &'a Section, decoder: TransferDecoder, partial: Option<Partial>) -> Self {
        let filter = match &section.text {
            SectionText::Fields { names, negated } => Filter::Fields(FieldFilter::new(names, *negated)),
            _ if decoder.changes_nothing() => return Self::raw(narrow(range, partial)),
            _ => Filter::Decode(decoder),
        };
        Self { unread: range, filter: Some(filter), window: narrow(0..u64::MAX, partial) }
    }

    pub fn raw(range: Range<u64>) -> Self {
        Self { unread: range, filter: None, window: 0..u64::MAX }
    }

    /// Where reading starts in the message.
    pub fn offset(&self) -> u64 {
        self.unread.start
    }

    pub fn known_len(&self) -> Option<u64> {
        self.filter.is_none().then(|| self.unread.end - self.unread.start)
    }

    /// The length, and whether there is a NUL. A section can be of any size, so it is read again to be sent. What
    /// comes before a slice is not.
    pub async fn measure(&mut self, body: &mut Body) -> Result<(u64, bool), Error> {
        let (mut ahead, mut len, mut has_nul) = (self.clone(), 0, false);
        while let Some(piece) = ahead.next(body).await? {
            (len, has_nul) = (len + piece.len() as u64, has_nul || piece.contains(&0));
            // Only a decoder is sure to be small.
            if len == 0 && matches!(ahead.filter, Some(Filter::Decode(_))) {
                *self = ahead.clone();
            }
        }
        Ok((len, has_nul))
    }

    pub async fn next(&mut self, body: &mut Body) -> Result<Option<Bytes>, Error> {
        if self.window.is_empty() {
            return Ok(None);
        }
        let Some(piece) = body.next_piece(&mut self.unread).await? else { return Ok(None) };
        let piece = match &mut self.filter {
            None => piece,
            Some(Filter::Fields(fields)) => fields.choose(&piece, self.unread.is_empty()).into(),
            Some(Filter::Decode(decoder)) => decoder.decode(&piece, self.unread.is_empty()).into(),
        };
        let (Range { start, end }, len) = (self.window.clone(), piece.len() as u64);
        self.window = start.saturating_sub(len)..end.saturating_sub(len);
        Ok(Some(piece.slice(start.min(len) as usize..end.min(len) as usize)))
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
#[derive(Clone)]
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
