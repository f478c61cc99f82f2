//! `dovecot-uidlist`: which file has which UID.

use std::collections::HashMap;
use std::num::NonZeroU32;

use store::portable::{Item, Numbers};
use store::{Uid, UidValidity, Uidl};

use crate::{cut, files, number, words};

pub const MAX_BYTES: u64 = 2 << 30;

pub struct Uidlist {
    pub numbers: Numbers,
    /// By the file's name, less its flags.
    pub records: HashMap<Vec<u8>, Record>,
}

#[derive(Default)]
pub struct Record {
    pub uid: Uid,
    pub size: Option<u64>,
    pub uidl: Option<Vec<u8>>,
    pub pop3_order: Option<NonZeroU32>,
}

/// A field is a letter and a value.
fn field(fields: &[u8], letter: u8) -> Option<&[u8]> {
    words(fields).find_map(|word| word.strip_prefix(&[letter]))
}

impl Uidlist {
    /// `None` for an empty file.
    pub fn parse(file: &[u8]) -> Result<Option<Self>, String> {
        let mut lines = files::lines(file).peekable();
        let Some(header) = lines.next() else { return Ok(None) };
        let (version, rest) = cut(header, b' ');
        let (validity, next) = match version {
            b"1" => (words(rest).next(), words(rest).nth(1)),
            b"3" => (field(rest, b'V'), field(rest, b'N')),
            _ => return Err("it is not of version 1 or 3".into()),
        };
        let validity = validity.and_then(number::<NonZeroU32>).ok_or("it has no UIDVALIDITY")?;
        let next: u32 = next.and_then(number).ok_or("it has no next UID")?;
        let (mut records, mut last) = (HashMap::new(), 0);
        while let Some(line) = lines.next() {
            match record(line, version == b"3").filter(|(_, record)| (last + 1..u32::MAX).contains(&record.uid.0)) {
                Some((name, record)) => {
                    last = record.uid.0;
                    records.insert(name.to_vec(), record);
                }
                // It is being appended.
                None if lines.peek().is_none() && !file.ends_with(b"\n") => {}
                None => return Err(format!("the line after UID {last} is damaged")),
            }
        }
        // Lines are appended without a change to the header.
        let uid_next = Uid(next.max(last + 1));
        Ok(Some(Self {
            numbers: Numbers { uid_validity: UidValidity(validity.get()), uid_next, highest_modseq: None },
            records,
        }))
    }
}

fn record(line: &[u8], has_fields: bool) -> Option<(&[u8], Record)> {
    let (uid, rest) = cut(line, b' ');
    let (fields, name) = match rest.strip_prefix(b":") {
        _ if !has_fields => (&b""[..], rest),
        Some(name) => (&b""[..], name),
        // A UIDL may have a colon, but no space.
        None => memchr::memmem::find(rest, b" :").map(|at| (&rest[..at], &rest[at + 2..]))?,
    };
    let record = Record {
        uid: Uid(number(uid)?),
        size: field(fields, b'W').and_then(number),
        uidl: field(fields, b'P').filter(|uidl| !uidl.is_empty()).map(<[u8]>::to_vec),
        pop3_order: field(fields, b'O').and_then(number),
    };
    Some((cut(name.trim_ascii(), b':').0, record)).filter(|(name, _)| !name.is_empty())
}

pub fn header(numbers: Numbers) -> String {
    format!("3 V{} N{}\n", numbers.uid_validity, numbers.uid_next)
}

pub fn line(item: &Item, uidl: Option<&Uidl>, name: &str) -> String {
    let uidl = uidl.map(|uidl| format!(" P{uidl}")).unwrap_or_default();
    let order = item.pop3_order.map(|order| format!(" O{order}")).unwrap_or_default();
    format!("{}{uidl}{order} :{name}\n", item.uid)
}
