//! The keys of SEARCH (RFC 3501 §6.4.4).

use std::cmp::Ordering;

use jiff::civil::Date;
use winnow::Parser;
use winnow::ascii::Caseless;
use winnow::combinator::{delimited, opt};

use super::command::Flag;
use super::primitive::{Input, Parsed, argument, astring, atom, date, keyword, number, refuse, space};
use super::sequence::{SequenceSet, sequence_set};
use crate::limits::{MAX_SEARCH_DEPTH, MAX_SEARCH_KEYS};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SearchKey {
    And(Vec<SearchKey>),
    Or(Vec<SearchKey>),
    Not(Box<SearchKey>),
    Sequence(SequenceSet),
    Uid(SequenceSet),
    Flag(Flag),
    Recent,
    Size(Ordering, u64),
    Received(DateTest),
    Sent(DateTest),
    /// FROM, TO, CC, BCC or SUBJECT, with the field's name in lower case.
    Envelope(String, Vec<u8>),
    Header(Vec<u8>, Vec<u8>),
    Body(Vec<u8>),
    Text(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateTest {
    Before(Date),
    On(Date),
    Since(Date),
}

/// The charset, if one is named, and the keys.
pub fn search_program(input: &mut Input<'_>) -> Parsed<(Option<Vec<u8>>, SearchKey)> {
    let charset = opt(delimited(Caseless("CHARSET "), astring, space)).parse_next(input)?;
    Ok((charset, Keys { count: 0 }.conjunction(input, 0)?))
}

struct Keys {
    count: usize,
}

impl Keys {
    fn conjunction(&mut self, input: &mut Input<'_>, depth: usize) -> Parsed<SearchKey> {
        let mut keys = vec![self.key(input, depth)?];
        // Any command may end in spaces.
        while !input.trim_ascii_start().is_empty() && opt(space).parse_next(input)?.is_some() {
            keys.push(self.key(input, depth)?);
        }
        Ok(SearchKey::And(keys))
    }

    /// From after the first `OR`. Clients spell a list of choices as a long chain of them, which is
    /// read flat, so that it does not count as nesting.
    fn disjunction(&mut self, input: &mut Input<'_>, depth: usize) -> Parsed<SearchKey> {
        let mut keys = Vec::new();
        let mut wanted = 2;
        while keys.len() < wanted {
            match opt(Caseless("OR ")).parse_next(input)? {
                Some(_) => wanted += 1,
                None => {
                    keys.push(self.key(input, depth)?);
                    if keys.len() < wanted {
                        space(input)?;
                    }
                }
            }
        }
        Ok(SearchKey::Or(keys))
    }

    fn key(&mut self, input: &mut Input<'_>, depth: usize) -> Parsed<SearchKey> {
        self.count += 1;
        if depth > MAX_SEARCH_DEPTH || self.count > MAX_SEARCH_KEYS {
            return refuse(input, "The search has too many keys, or nests too deeply");
        }
        if opt('(').parse_next(input)?.is_some() {
            let keys = self.conjunction(input, depth + 1)?;
            ')'.parse_next(input).map(|_| keys)
        } else if opt(Caseless("OR ")).parse_next(input)?.is_some() {
            self.disjunction(input, depth + 1)
        } else if opt(Caseless("NOT ")).parse_next(input)?.is_some() {
            self.key(input, depth + 1).map(not)
        } else {
            simple_key(input)
        }
    }
}

fn not(key: SearchKey) -> SearchKey {
    SearchKey::Not(Box::new(key))
}

fn simple_key(input: &mut Input<'_>) -> Parsed<SearchKey> {
    if let Some(set) = opt(sequence_set).parse_next(input)? {
        return Ok(SearchKey::Sequence(set));
    }
    let name = keyword(input)?;
    Ok(match name.as_str() {
        "ALL" => SearchKey::And(Vec::new()),
        "UID" => SearchKey::Uid(argument(input, sequence_set)?),
        "RECENT" => SearchKey::Recent,
        "OLD" => not(SearchKey::Recent),
        "NEW" => SearchKey::And(vec![SearchKey::Recent, not(SearchKey::Flag(Flag::Seen))]),
        "KEYWORD" => SearchKey::Flag(Flag::Keyword(argument(input, atom)?)),
        "UNKEYWORD" => not(SearchKey::Flag(Flag::Keyword(argument(input, atom)?))),
        "LARGER" => SearchKey::Size(Ordering::Greater, argument(input, number)?),
        "SMALLER" => SearchKey::Size(Ordering::Less, argument(input, number)?),
        "BEFORE" => SearchKey::Received(DateTest::Before(argument(input, date)?)),
        "ON" => SearchKey::Received(DateTest::On(argument(input, date)?)),
        "SINCE" => SearchKey::Received(DateTest::Since(argument(input, date)?)),
        "SENTBEFORE" => SearchKey::Sent(DateTest::Before(argument(input, date)?)),
        "SENTON" => SearchKey::Sent(DateTest::On(argument(input, date)?)),
        "SENTSINCE" => SearchKey::Sent(DateTest::Since(argument(input, date)?)),
        "FROM" | "TO" | "CC" | "BCC" | "SUBJECT" => SearchKey::Envelope(name.to_lowercase(), argument(input, astring)?),
        "HEADER" => SearchKey::Header(argument(input, astring)?, argument(input, astring)?),
        "BODY" => SearchKey::Body(argument(input, astring)?),
        "TEXT" => SearchKey::Text(argument(input, astring)?),
        _ => match (Flag::system(&name), name.strip_prefix("UN").and_then(Flag::system)) {
            (Some(flag), _) => SearchKey::Flag(flag),
            (_, Some(flag)) => not(SearchKey::Flag(flag)),
            _ => return refuse(input, "Unknown search key"),
        },
    })
}
