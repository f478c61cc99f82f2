//! How responses are spelled (RFC 3501 §7, §9).

mod structure;

use std::fmt::{Display, Write};

use bytes::{Buf, BufMut, BytesMut};
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::syntax::{Section, SectionText, is_atom};

/// Longer strings are sent as literals, which keeps lines short for clients that limit them.
const MAX_QUOTED: usize = 1024;
/// IMAP cannot carry NUL. This stands in for it, and keeps every size and offset true.
const NUL_REPLACEMENT: u8 = 0x80;

/// Bytes on their way to the client.
#[derive(Default)]
pub struct Output(BytesMut);

impl Output {
    pub fn pending(&self) -> &[u8] {
        &self.0
    }

    pub fn mark_sent(&mut self, len: usize) {
        self.0.advance(len);
    }

    /// Protocol text. Whatever came from a user goes through [`Self::string`] instead.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        // Writing to memory does not fail.
        let _ = write!(self.0, "{text}");
        self
    }

    pub fn line(&mut self, text: impl Display) {
        self.text(text).0.extend_from_slice(b"\r\n");
    }

    /// Bytes within a literal.
    pub fn content(&mut self, bytes: &[u8]) -> &mut Self {
        let start = self.0.len();
        self.0.extend_from_slice(bytes);
        memchr::memchr_iter(0, bytes).for_each(|at| self.0[start + at] = NUL_REPLACEMENT);
        self
    }

    pub fn string(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        let value = value.as_ref();
        let is_quotable = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t');
        if value.len() > MAX_QUOTED || !value.iter().all(is_quotable) {
            return self.text(format_args!("{{{}}}\r\n", value.len())).content(value);
        }
        self.0.put_u8(b'"');
        for &byte in value {
            if matches!(byte, b'"' | b'\\') {
                self.0.put_u8(b'\\');
            }
            self.0.put_u8(byte);
        }
        self.text('"')
    }

    pub fn nstring(&mut self, value: Option<impl AsRef<[u8]>>) -> &mut Self {
        match value {
            Some(value) => self.string(value),
            None => self.text("NIL"),
        }
    }

    pub fn astring(&mut self, value: &[u8]) -> &mut Self {
        if is_atom(value) && !value.eq_ignore_ascii_case(b"NIL") { self.content(value) } else { self.string(value) }
    }

    /// `(a b c)`
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) -> &mut Self {
        self.text('(');
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(' ');
            }
            write(self, item);
        }
        self.text(')')
    }

    pub fn atoms(&mut self, atoms: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.list(atoms, |out, atom| _ = out.text(atom))
    }

    pub fn date_time(&mut self, time: Timestamp, zone: Offset) -> &mut Self {
        let (sign, minutes) = (if zone.is_negative() { '-' } else { '+' }, zone.seconds().abs() / 60);
        let local = zone.to_datetime(time).strftime("%d-%b-%Y %H:%M:%S");
        self.text(format_args!("\"{local} {sign}{:02}{:02}\"", minutes / 60, minutes % 60))
    }

    /// `BODY[1.2.HEADER]`
    pub fn section(&mut self, section: &Section) -> &mut Self {
        let text = match &section.text {
            SectionText::Whole => None,
            SectionText::Header => Some("HEADER"),
            SectionText::Fields { negated: false, .. } => Some("HEADER.FIELDS "),
            SectionText::Fields { negated: true, .. } => Some("HEADER.FIELDS.NOT "),
            SectionText::Text => Some("TEXT"),
            SectionText::Mime => Some("MIME"),
        };
        let steps: Vec<_> = section.path.iter().map(u32::to_string).chain(text.map(String::from)).collect();
        self.text("BODY[").text(steps.join("."));
        if let SectionText::Fields { names, .. } = &section.text {
            self.list(names, |out, name| _ = out.astring(name));
        }
        self.text(']')
    }
}
