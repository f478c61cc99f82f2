//! The data items and modifiers of FETCH (RFC 9051 §6.4.5).

use winnow::Parser;
use winnow::ascii::Caseless;
use winnow::combinator::{alt, delimited, opt, preceded, separated, separated_pair};

use super::command::Numbering;
use super::primitive::{Input, Parsed, argument, astring, keyword, list, mod_sequence, nonzero, number, refuse, space};
use super::sequence::{Page, SequenceSet, message_set, page};
use crate::limits::{MAX_BINARY_ITEMS_OF_A_PART, MAX_FETCH_ITEMS, MAX_FIELD_NAMES};

#[derive(Debug, PartialEq, Eq)]
pub struct FetchRequest {
    pub numbering: Numbering,
    pub set: SequenceSet,
    pub items: Vec<FetchItem>,
    pub changed_since: Option<u64>,
    pub vanished: bool,
    pub page: Option<Page>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FetchItem {
    ModSeq,
    SaveDate,
    EmailId,
    ThreadId,
    Preview,
    Uid,
    Flags,
    InternalDate,
    Size,
    Envelope,
    Structure { extended: bool },
    Section(SectionItem),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SectionItem {
    pub section: Section,
    pub partial: Option<Partial>,
    pub sets_seen: bool,
    pub form: SectionForm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionForm {
    Body,
    /// With the name to answer with.
    Rfc822(&'static str),
    /// Without its transfer encoding (RFC 3516).
    Binary,
    BinarySize,
}

impl SectionItem {
    pub fn is_decoded(&self) -> bool {
        matches!(self.form, SectionForm::Binary | SectionForm::BinarySize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub path: Vec<u32>,
    pub text: SectionText,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SectionText {
    Whole,
    Header,
    /// The names are in upper case.
    Fields {
        names: Vec<Vec<u8>>,
        negated: bool,
    },
    Text,
    Mime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partial {
    pub offset: u64,
    pub len: u64,
}

pub fn fetch(input: &mut Input<'_>, numbering: Numbering) -> Parsed<FetchRequest> {
    let set = argument(input, message_set)?;
    let items = argument(input, alt((item_list, shorthand, item.map(|item| vec![item]))))?;
    let mut request = FetchRequest { numbering, set, items, changed_since: None, vanished: false, page: None };
    let modifier = |input: &mut Input<'_>| {
        match (keyword(input)?.as_str(), numbering) {
            ("CHANGEDSINCE", _) => request.changed_since = Some(argument(input, mod_sequence)?),
            ("VANISHED", Numbering::Uid) => request.vanished = true,
            ("PARTIAL", Numbering::Uid) => request.page = Some(argument(input, page)?),
            _ => return refuse(input, "Unknown modifier, or one that only UID FETCH has"),
        }
        Ok(())
    };
    opt((space, list(1, modifier))).parse_next(input)?;
    if request.vanished && request.changed_since.is_none() {
        return refuse(input, "VANISHED needs CHANGEDSINCE");
    }
    Ok(request)
}

pub fn item_list(input: &mut Input<'_>) -> Parsed<Vec<FetchItem>> {
    let items = list(1, item).parse_next(input)?;
    if items.len() > MAX_FETCH_ITEMS {
        return refuse(input, "Too many data items");
    }
    let mut decoded = Vec::from_iter(items.iter().filter_map(|item| match item {
        FetchItem::Section(item) if item.is_decoded() => Some(&item.section.path),
        _ => None,
    }));
    decoded.sort_unstable();
    if decoded.chunk_by(|a, b| a == b).any(|of_a_part| of_a_part.len() > MAX_BINARY_ITEMS_OF_A_PART) {
        return refuse(input, "Too many BINARY items of one part");
    }
    Ok(items)
}

fn shorthand(input: &mut Input<'_>) -> Parsed<Vec<FetchItem>> {
    use FetchItem::{Envelope, Flags, InternalDate, Size, Structure};
    let items = |name: String| match name.as_str() {
        "FAST" => Some(vec![Flags, InternalDate, Size]),
        "ALL" => Some(vec![Flags, InternalDate, Size, Envelope]),
        "FULL" => Some(vec![Flags, InternalDate, Size, Envelope, Structure { extended: false }]),
        _ => None,
    };
    keyword.verify_map(items).parse_next(input)
}

fn item(input: &mut Input<'_>) -> Parsed<FetchItem> {
    let old_form = |name, text, sets_seen| {
        let section = Section { path: Vec::new(), text };
        FetchItem::Section(SectionItem { section, partial: None, sets_seen, form: SectionForm::Rfc822(name) })
    };
    Ok(match keyword(input)?.as_str() {
        "UID" => FetchItem::Uid,
        "FLAGS" => FetchItem::Flags,
        "INTERNALDATE" => FetchItem::InternalDate,
        "RFC822.SIZE" => FetchItem::Size,
        "ENVELOPE" => FetchItem::Envelope,
        "BODYSTRUCTURE" => FetchItem::Structure { extended: true },
        "RFC822" => old_form("RFC822", SectionText::Whole, true),
        "RFC822.HEADER" => old_form("RFC822.HEADER", SectionText::Header, false),
        "RFC822.TEXT" => old_form("RFC822.TEXT", SectionText::Text, true),
        "BODY" if !input.starts_with(b"[") => FetchItem::Structure { extended: false },
        name @ ("BODY" | "BODY.PEEK") => {
            let (section, partial) = (delimited('[', section, ']'), opt(partial)).parse_next(input)?;
            FetchItem::Section(SectionItem { section, partial, sets_seen: name == "BODY", form: SectionForm::Body })
        }
        name @ ("BINARY" | "BINARY.PEEK" | "BINARY.SIZE") => {
            let path = delimited('[', separated(0.., nonzero, '.'), ']').parse_next(input)?;
            let (form, partial) = match name {
                "BINARY.SIZE" => (SectionForm::BinarySize, None),
                _ => (SectionForm::Binary, opt(partial).parse_next(input)?),
            };
            let section = Section { path, text: SectionText::Whole };
            FetchItem::Section(SectionItem { section, partial, sets_seen: name == "BINARY", form })
        }
        "MODSEQ" => FetchItem::ModSeq,
        "SAVEDATE" => FetchItem::SaveDate,
        "EMAILID" => FetchItem::EmailId,
        "THREADID" => FetchItem::ThreadId,
        // A preview is always at hand (RFC 8970 §4.1).
        "PREVIEW" => opt(Caseless(" (LAZY)")).value(FetchItem::Preview).parse_next(input)?,
        _ => return refuse(input, "Unknown data item"),
    })
}

pub fn section(input: &mut Input<'_>) -> Parsed<Section> {
    let path: Vec<u32> = separated(0.., nonzero, '.').parse_next(input)?;
    let name =
        if path.is_empty() { opt(keyword).parse_next(input) } else { opt(preceded('.', keyword)).parse_next(input) };
    let text = match name?.as_deref() {
        None => SectionText::Whole,
        Some("HEADER") => SectionText::Header,
        Some("TEXT") => SectionText::Text,
        Some("MIME") if !path.is_empty() => SectionText::Mime,
        Some(name @ ("HEADER.FIELDS" | "HEADER.FIELDS.NOT")) => {
            let names = argument(input, list(1, astring.map(|name| name.to_ascii_uppercase())))?;
            if names.len() > MAX_FIELD_NAMES {
                return refuse(input, "Too many field names");
            }
            SectionText::Fields { names, negated: name.ends_with("NOT") }
        }
        Some(_) => return refuse(input, "Unknown section"),
    };
    Ok(Section { path, text })
}

fn partial(input: &mut Input<'_>) -> Parsed<Partial> {
    let range = separated_pair(number, '.', number.verify(|&len| len != 0));
    delimited('<', range, '>').map(|(offset, len)| Partial { offset, len }).parse_next(input)
}
