//! What POP3 must know of every message without reading it: its size, its unique-id and its place.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use crate::{Account, Entry, Error, Incoming, InvalidName, Uid, UidValidity, layout};

/// Only a message that is out of the ordinary has them.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub(crate) struct Pop3Facts {
    /// The bytes that make every line end with CRLF.
    #[prost(uint32, tag = "1")]
    missing_bytes: u32,
    /// Its description has an imported unique-id.
    #[prost(bool, tag = "2")]
    has_uidl: bool,
    /// Where its source listed it, or 0.
    #[prost(uint32, tag = "3")]
    order: u32,
}

impl Pop3Facts {
    pub fn of(message: &Incoming) -> Option<Self> {
        let has_uidl = message.description.pop3_uidl.is_some();
        Some(Self { missing_bytes: message.line_ends.missing_bytes(), has_uidl, order: 0 })
            .filter(|facts| *facts != Self::default())
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LineEnds {
    bare_line_feeds: u32,
    last_byte: Option<u8>,
}

impl LineEnds {
    pub fn feed(&mut self, bytes: &[u8]) {
        let before = |at: usize| at.checked_sub(1).map_or(self.last_byte, |at| Some(bytes[at]));
        let bare = memchr::memchr_iter(b'\n', bytes).filter(|at| before(*at) != Some(b'\r')).count();
        self.bare_line_feeds = self.bare_line_feeds.saturating_add(bare.try_into().unwrap_or(u32::MAX));
        self.last_byte = bytes.last().copied().or(self.last_byte);
    }

    fn missing_bytes(self) -> u32 {
        self.bare_line_feeds.saturating_add(if self.last_byte.is_none_or(|byte| byte == b'\n') { 0 } else { 2 })
    }
}

/// A unique-id (RFC 1939 §7).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uidl(String);

impl Uidl {
    pub fn new(text: &str) -> Result<Self, InvalidName> {
        let is_valid = (1..=70).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_valid.then(|| Self(text.into())).ok_or(InvalidName("a UIDL is 1 to 70 characters from ! to ~"))
    }

    /// Of a message that was not imported with another: Dovecot's default, `%08Xu%08Xv`.
    pub fn usual(uid_validity: UidValidity, uid: Uid) -> Self {
        Self(format!("{:08x}{:08x}", uid.0, uid_validity.0))
    }
}

impl fmt::Display for Uidl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The one field of a [`message::Description`], to spare decoding the others.
#[derive(prost::Message)]
struct ImportedUidl {
    #[prost(string, tag = "4")]
    text: String,
}

impl Incoming {
    /// For an import, so that clients which have the message do not download it again.
    pub fn with_uidl(mut self, uidl: Uidl) -> Self {
        Arc::make_mut(&mut self.description).pop3_uidl = Some(uidl.0);
        self
    }
}

impl Entry {
    /// With a CR before each bare LF, and a CRLF after a last line that has no end.
    pub fn size_with_crlf(&self) -> u64 {
        self.size + self.pop3.map_or(0, |facts| facts.missing_bytes.into())
    }

    /// POP3 lists those that have one first, in this order.
    pub fn pop3_order(&self) -> Option<NonZeroU32> {
        NonZeroU32::new(self.pop3?.order)
    }

    pub(crate) fn with_pop3_order(self, order: Option<NonZeroU32>) -> Self {
        let facts = Pop3Facts { order: order.map_or(0, NonZeroU32::get), ..self.pop3.unwrap_or_default() };
        Self { pop3: Some(facts).filter(|facts| *facts != Pop3Facts::default()), ..self }
    }

    pub(crate) fn has_uidl(&self) -> bool {
        self.pop3.is_some_and(|facts| facts.has_uidl)
    }
}

impl Account {
    /// In the order asked for. Only imported ones cost an operation, one for neighbours, so ask for
    /// some hundred at a time.
    pub async fn uidls(&self, uid_validity: UidValidity, entries: &[&Entry]) -> Result<Vec<Uidl>, Error> {
        let numbers: Vec<_> = entries.iter().filter(|entry| entry.has_uidl()).map(|entry| entry.message()).collect();
        let imported: Vec<Option<ImportedUidl>> =
            if numbers.is_empty() { Vec::new() } else { self.by_number(&numbers, layout::description).await? };
        let mut imported = imported.into_iter();
        // A message that has been released meanwhile has lost its own, and cannot be downloaded under any.
        let uidl = |entry: &&Entry| match entry.has_uidl().then(|| imported.next()).flatten().flatten() {
            Some(ImportedUidl { text }) => Uidl::new(&text).map_err(|why| Error::Damaged(why.to_string())),
            None => Ok(Uidl::usual(uid_validity, entry.uid())),
        };
        entries.iter().map(uidl).collect()
    }
}
