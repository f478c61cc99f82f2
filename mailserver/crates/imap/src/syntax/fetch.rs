//! The data items of FETCH (RFC 3501 §6.4.5).

use winnow::Parser;
use winnow::combinator::{alt, delimited, opt, preceded, separated, separated_pair};

use super::primitive::{Input, Parsed, argument, astring, keyword, list, nonzero, number, refuse};
use crate::limits::{MAX_FETCH_ITEMS, MAX_FIELD_NAMES};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FetchItem {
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
    /// The name to answer with, for the `RFC822` forms.
    pub old_name: Option<&'static str>,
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

pub fn fetch_items(input: &mut Input<'_>) -> Parsed<Vec<FetchItem>> {
    let items = alt((list(1, item), shorthand, item.map(|item| vec![item]))).parse_next(input)?;
    if items.len() > MAX_FETCH_ITEMS {
        return refuse(input, "Too many data items");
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
        FetchItem::Section(SectionItem { section, partial: None, sets_seen, old_name: Some(name) })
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
            FetchItem::Section(SectionItem { section, partial, sets_seen: name == "BODY", old_name: None })
        }
        _ => return refuse(input, "Unknown data item"),
    })
}

fn section(input: &mut Input<'_>) -> Parsed<Section> {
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
