//! The header fields in which mail programs keep a message's state.

use std::num::NonZeroU32;

use message::Field;
use store::portable::Numbers;
use store::{Flags, InternalDate, SystemFlag, Uid, UidValidity};

use super::from_line::header_date;
use crate::served::{self, MBOX_FIELDS};
use crate::{cut, number, words};

const MOZILLA_FIELDS: [&str; 3] = ["x-mozilla-status", "x-mozilla-status2", "x-mozilla-keys"];
const OTHER_FIELDS: [&str; 3] = ["x-uidl", "received", "date"];
const MOZILLA_EXPUNGED: u32 = 0x8;
const MOZILLA_FORWARDED: u32 = 0x1000;
const MOZILLA_DELETED_IN_IMAP: u32 = 0x20_0000;

/// The first of each field that says something about the message.
#[derive(Default)]
pub struct Header(Vec<(&'static str, Vec<u8>)>);

/// What the first message says of a file that Dovecot or UW-IMAP keeps.
pub struct Base {
    pub numbers: Numbers,
    pub keywords: Vec<Vec<u8>>,
}

impl Header {
    pub fn offer(&mut self, field: Field<'_>) {
        let mut names = MBOX_FIELDS.into_iter().chain(MOZILLA_FIELDS).chain(OTHER_FIELDS);
        if let Some(name) = names.find(|name| name.as_bytes().eq_ignore_ascii_case(field.name))
            && self.get(name).is_none()
        {
            self.0.push((name, field.value.trim_ascii().to_vec()));
        }
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_slice())
    }

    pub fn base(&self) -> Option<Base> {
        let mut words = words(self.get("x-imapbase").or(self.get("x-imap"))?);
        let uid_validity = UidValidity(number::<NonZeroU32>(words.next()?)?.get());
        let uid_next = Uid(number::<u32>(words.next()?)?.checked_add(1)?);
        let keywords = words.map(<[u8]>::to_vec).collect();
        Some(Base { numbers: Numbers { uid_validity, uid_next, highest_modseq: None }, keywords })
    }

    pub fn date(&self) -> Option<InternalDate> {
        let received = self.get("received").and_then(|value| header_date(value.rsplit(|byte| *byte == b';').next()?));
        received.or_else(|| header_date(self.get("date")?))
    }

    fn bits(&self, name: &str) -> u32 {
        self.get(name).and_then(|value| u32::from_str_radix(std::str::from_utf8(value).ok()?, 16).ok()).unwrap_or(0)
    }

    /// Thunderbird leaves such a message in the file until the folder is compacted.
    pub fn is_expunged(&self) -> bool {
        self.bits("x-mozilla-status") & MOZILLA_EXPUNGED != 0
    }

    pub fn system_flags(&self, base: Option<&Base>) -> Flags {
        let letters = [self.get("status"), self.get("x-status")].map(Option::unwrap_or_default).concat();
        let mozilla = |name| if base.is_some() { 0 } else { self.bits(name) };
        let flags = [
            (SystemFlag::Seen, b'R', mozilla("x-mozilla-status") & 1),
            (SystemFlag::Answered, b'A', mozilla("x-mozilla-status") & 2),
            (SystemFlag::Flagged, b'F', mozilla("x-mozilla-status") & 4),
            (SystemFlag::Draft, b'T', 0),
            (SystemFlag::Deleted, b'D', mozilla("x-mozilla-status2") & MOZILLA_DELETED_IN_IMAP),
        ];
        let set = flags.into_iter().filter(|(_, letter, bit)| letters.contains(letter) || *bit != 0);
        set.fold(Flags::default(), |flags, (flag, ..)| flags.with(flag))
    }

    pub fn keywords(&self, base: Option<&Base>) -> Vec<&[u8]> {
        let listed = |name| words(self.get(name).unwrap_or_default());
        let Some(base) = base else {
            let all =
                listed("x-keywords").chain(listed("x-mozilla-keys")).flat_map(|it| it.split(|byte| *byte == b','));
            let forwarded = (self.bits("x-mozilla-status") & MOZILLA_FORWARDED != 0).then_some(&b"$Forwarded"[..]);
            return all.filter(|word| !word.is_empty()).chain(forwarded).collect();
        };
        // With a keyword that the file does not declare, the field is the sender's.
        let is_declared = |word: &[u8]| base.keywords.iter().any(|known| known.eq_ignore_ascii_case(word));
        if listed("x-keywords").all(is_declared) { listed("x-keywords").collect() } else { Vec::new() }
    }
}

/// Without the first line and the file's own fields, and with one `>` less before `From `.
pub fn as_sent(stored: &[u8], is_dovecots: bool, is_quoted: bool) -> Vec<u8> {
    let mut sent = Vec::with_capacity(stored.len());
    let mut rest = cut(stored, b'\n').1;
    let mut is_hidden = false;
    for line in rest.split_inclusive(|byte| *byte == b'\n').take_while(|line| !matches!(*line, b"\n" | b"\r\n")) {
        if !matches!(line, [b' ' | b'\t', ..]) {
            let name = served::field_name(line).unwrap_or_default();
            is_hidden =
                served::is_one_of(name, &MBOX_FIELDS) || (!is_dovecots && served::is_one_of(name, &MOZILLA_FIELDS));
        }
        if !is_hidden {
            sent.extend_from_slice(line);
        }
        rest = &rest[line.len()..];
    }
    let mut from = 0;
    for at in memchr::memmem::find_iter(rest, b"\n>").map(|at| at + 1).filter(|_| is_quoted) {
        let depth = rest[at..].iter().take_while(|byte| **byte == b'>').count();
        if rest[at + depth..].starts_with(b"From ") {
            sent.extend_from_slice(&rest[from..at]);
            from = at + 1;
        }
    }
    sent.extend_from_slice(&rest[from..]);
    sent
}
