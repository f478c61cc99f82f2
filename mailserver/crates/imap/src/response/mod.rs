//! How responses are spelled (RFC 3501 §7, §9).

mod list;
mod structure;

use std::fmt::Display;
use std::io::Write;

use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::dialect::Dialect;
use crate::syntax::{Section, SectionText, is_atom};

/// Longer strings are sent as literals, which keeps lines short for clients that limit them.
const MAX_QUOTED: usize = 1024;
/// IMAP cannot carry NUL. This stands in for it, and keeps every size and offset true.
const NUL_REPLACEMENT: u8 = 0x80;

/// Bytes on their way to the client.
pub struct Output {
    bytes: Vec<u8>,
    pub dialect: Dialect,
}

impl Output {
    pub fn new(dialect: Dialect) -> Self {
        Self { bytes: Vec::new(), dialect }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.bytes).into()
    }

    /// Protocol text. Whatever came from a user goes through [`Self::string`] instead.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        // Writing to memory does not fail.
        let _ = write!(self.bytes, "{text}");
        self
    }

    /// This and the next are [`Self::text`] for what is written for each of many messages.
    #[inline]
    pub fn put(&mut self, text: &str) -> &mut Self {
        self.binary(text.as_bytes())
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.put(itoa::Buffer::new().format(number))
    }

    pub fn line(&mut self, text: impl Display) {
        self.text(text).bytes.extend_from_slice(b"\r\n");
    }

    /// Bytes within a literal.
    pub fn content(&mut self, bytes: &[u8]) -> &mut Self {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        memchr::memchr_iter(0, bytes).for_each(|at| self.bytes[start + at] = NUL_REPLACEMENT);
        self
    }

    /// Bytes within a `~{n}` literal, which can have NUL (RFC 3516 §4.3).
    #[inline]
    pub fn binary(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn string(&mut self, value: impl AsRef<[u8]>) -> &mut Self {
        let value = value.as_ref();
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') & (*byte != b'"') & (*byte != b'\\');
        // Without an early exit, this looks at many bytes at once.
        if value.len() <= MAX_QUOTED && value.iter().fold(true, |all, byte| all & is_plain(byte)) {
            return self.put("\"").binary(value).put("\"");
        }
        let is_utf8 = self.dialect.utf8 && str::from_utf8(value).is_ok();
        let is_quotable = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t') || is_utf8 && !byte.is_ascii();
        if value.len() > MAX_QUOTED || !value.iter().all(is_quotable) {
            return self.text(format_args!("{{{}}}\r\n", value.len())).content(value);
        }
        self.bytes.push(b'"');
        for &byte in value {
            if matches!(byte, b'"' | b'\\') {
                self.bytes.push(b'\\');
            }
            self.bytes.push(byte);
        }
        self.text('"')
    }

    pub fn nstring(&mut self, value: Option<impl AsRef<[u8]>>) -> &mut Self {
        match value {
            Some(value) => self.string(value),
            None => self.put("NIL"),
        }
    }

    pub fn astring(&mut self, value: &[u8]) -> &mut Self {
        if is_atom(value) && !value.eq_ignore_ascii_case(b"NIL") { self.content(value) } else { self.string(value) }
    }

    /// `(a b c)`
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) -> &mut Self {
        self.put("(");
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.put(" ");
            }
            write(self, item);
        }
        self.put(")")
    }

    pub fn atoms(&mut self, atoms: impl IntoIterator<Item = impl Display>) -> &mut Self {
        self.list(atoms, |out, atom| _ = out.text(atom))
    }

    pub fn date_time(&mut self, time: Timestamp, zone: Offset) -> &mut Self {
        let (sign, minutes) = (if zone.is_negative() { '-' } else { '+' }, zone.seconds().abs() / 60);
        let local = zone.to_datetime(time).strftime("%d-%b-%Y %H:%M:%S");
        self.text(format_args!("\"{local} {sign}{:02}{:02}\"", minutes / 60, minutes % 60))
    }

    /// `[1.2.HEADER]`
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
        self.put("[").text(steps.join("."));
        if let SectionText::Fields { names, .. } = &section.text {
            self.list(names, |out, name| _ = out.astring(name));
        }
        self.put("]")
    }
}
