//! Finds the messages of a file in one pass, a line at a time.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use message::FieldSplitter;
use store::portable::{Item, Numbers};
use store::{Flags, InternalDate, SystemFlag, Uid, Uidl};

use super::from_line;
use super::header::{Base, Header};
use crate::files::BOM;
use crate::remarks::Remarks;
use crate::{MAX_MESSAGES, cut, number};

/// A longer line is read in pieces.
const MAX_PIECE: u64 = 64 << 10;

pub struct Index {
    pub numbers: Option<Numbers>,
    pub messages: Vec<Message>,
}

pub struct Message {
    pub uid: Uid,
    /// From its `From ` line up to the next.
    pub span: Range<u64>,
    /// Of the span, which moves when another program rewrites the file.
    pub hash: blake3::Hash,
    /// The bytes at the end that only set it off from the next.
    pub padding: usize,
    pub is_quoted: bool,
    flags: Flags,
    received: Option<InternalDate>,
    uidl: Option<Uidl>,
}

impl Message {
    pub fn item(&self) -> Item {
        let (flags, uidl, size) = (self.flags.clone(), self.uidl.clone(), self.span.end - self.span.start);
        Item { uid: self.uid, flags, received: self.received, size, uidl, ..Item::default() }
    }
}

pub fn index(file: &File, name: &str, remarks: &mut Remarks) -> io::Result<Index> {
    let mut scanner = Scanner::new(file)?;
    let (mut base, mut messages) = (None::<Base>, Vec::<Message>::new());
    let (mut is_first, mut expunged, mut uidls) = (true, 0, HashSet::new());
    // A file's own UIDs end here. Messages without one are numbered on, as Dovecot would.
    let (mut own_end, mut next) = (1, 1u32);
    while let Some(found) = scanner.message()? {
        let header = &found.header;
        if std::mem::take(&mut is_first) {
            base = header.base();
            own_end = base.as_ref().map_or(1, |base| base.numbers.uid_next.0);
            next = own_end;
            if base.is_some() && header.get("x-imap").is_some() {
                continue;
            }
        }
        let mut flags = header.system_flags(base.as_ref());
        if base.is_none() && header.is_expunged() {
            if from_line::is_thunderbirds(&found.first_line) {
                expunged += 1;
                continue;
            }
            flags = flags.with(SystemFlag::Deleted);
        }
        let last = messages.last().map_or(0, |message| message.uid.0);
        let own = header.get("x-uid").and_then(number::<u32>).filter(|uid| last < *uid && *uid < own_end);
        let uid = Uid(own.unwrap_or(next));
        next = next.checked_add(own.is_none().into()).ok_or_else(|| io::Error::other("its UIDs are used up"))?;
        if messages.len() == MAX_MESSAGES {
            return Err(io::Error::other("it has too many messages"));
        }
        let uidl = base.as_ref().zip(header.get("x-uidl")).and_then(|(base, text)| {
            let uidl = Uidl::new(std::str::from_utf8(text).ok()?).ok()?;
            (uidl != Uidl::usual(base.numbers.uid_validity, uid) && uidls.insert(text.to_vec())).then_some(uidl)
        });
        // Dovecot takes the last line's end for the separator even if that line is not empty.
        let usual_padding = if found.ends_empty || base.is_some() { found.last_line_end } else { 0 };
        messages.push(Message {
            uid,
            hash: found.hash,
            padding: found.stated_end.map_or(usual_padding, |end| found.span.end.saturating_sub(end) as usize),
            span: found.span,
            is_quoted: base.is_none() && found.stated_end.is_none(),
            flags: remarks.flags(name, flags, header.keywords(base.as_ref()).into_iter()),
            received: from_line::date(&found.first_line).or_else(|| header.date()),
            uidl,
        });
    }
    if expunged > 0 {
        remarks.note(format_args!("{name}: messages that were deleted in Thunderbird are left out: {expunged}"));
    }
    Ok(Index { numbers: base.map(|base| Numbers { uid_next: Uid(next), ..base.numbers }), messages })
}

struct Found {
    first_line: Vec<u8>,
    header: Header,
    span: Range<u64>,
    hash: blake3::Hash,
    /// By a `Content-Length` that is right.
    stated_end: Option<u64>,
    ends_empty: bool,
    last_line_end: usize,
}

struct Scanner<'a> {
    file: &'a File,
    reader: BufReader<io::Take<&'a File>>,
    /// What is appended later is left for the next run.
    size: u64,
    /// The line at hand, or a piece of it. Empty at the end.
    piece: Vec<u8>,
    at: u64,
    begins_line: bool,
}

impl<'a> Scanner<'a> {
    fn new(file: &'a File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        let reader = BufReader::with_capacity(256 << 10, file.take(size));
        let mut scanner = Self { file, reader, size, piece: Vec::new(), at: 0, begins_line: true };
        if scanner.reader.fill_buf()?.starts_with(BOM) {
            scanner.reader.consume(BOM.len());
            scanner.at = BOM.len() as u64;
        }
        scanner.advance()?;
        while !scanner.piece.is_empty() && scanner.piece.trim_ascii().is_empty() {
            scanner.advance()?;
        }
        if !scanner.piece.is_empty() && !scanner.piece.starts_with(b"From ") {
            return Err(io::Error::other("it does not begin with \"From \""));
        }
        Ok(scanner)
    }

    fn advance(&mut self) -> io::Result<()> {
        self.at += self.piece.len() as u64;
        self.begins_line = self.piece.last().is_none_or(|byte| *byte == b'\n');
        self.piece.clear();
        self.reader.by_ref().take(MAX_PIECE).read_until(b'\n', &mut self.piece).map(drop)
    }

    /// An error will come again when the scan gets there.
    fn look_ahead(&self, at: u64) -> Vec<u8> {
        let mut bytes = vec![0; self.size.saturating_sub(at).min(2000) as usize];
        self.file.read_exact_at(&mut bytes, at).map(|()| bytes).unwrap_or_default()
    }

    /// Whether the file ends there or a message begins, at once or after a line's end.
    fn is_boundary(&self, at: u64) -> bool {
        let ahead = self.look_ahead(at.saturating_sub(1));
        let Some((before, ahead)) = ahead.split_first() else { return false };
        let after_break = ahead.strip_prefix(b"\r\n").or(ahead.strip_prefix(b"\n"));
        let rest = after_break.unwrap_or(ahead);
        let (line, next) = cut(rest, b'\n');
        let begins_line = after_break.is_some() || *before == b'\n';
        rest.is_empty() || (begins_line && from_line::is_separator(line, true, || next.to_vec()))
    }

    fn message(&mut self) -> io::Result<Option<Found>> {
        if self.piece.is_empty() {
            return Ok(None);
        }
        let (start, first_line) = (self.at, self.piece.clone());
        let (mut header, mut splitter) = (Header::default(), Some(FieldSplitter::default()));
        let (mut hasher, mut stated_end) = (blake3::Hasher::new(), None);
        loop {
            hasher.update(&self.piece);
            let is_empty = self.begins_line && matches!(self.piece.as_slice(), b"\n" | b"\r\n");
            let last_line_end = usize::from(self.piece.ends_with(b"\n")) + usize::from(self.piece.ends_with(b"\r\n"));
            if let Some(splitter) = splitter.as_mut().filter(|_| self.at > start) {
                splitter.feed(&self.piece, |field| header.offer(field));
            }
            self.advance()?;
            if is_empty && splitter.take().is_some() {
                let end = header.get("content-length").and_then(number).and_then(|length| self.at.checked_add(length));
                stated_end = end.filter(|end| self.is_boundary(*end));
            }
            let next_line = || self.look_ahead(self.at + self.piece.len() as u64);
            let may_end = self.begins_line && stated_end.is_none_or(|end| self.at >= end);
            let is_set_off = is_empty || stated_end.is_some();
            if self.piece.is_empty() || (may_end && from_line::is_separator(&self.piece, is_set_off, next_line)) {
                splitter.iter_mut().for_each(|splitter| splitter.finish(|field| header.offer(field)));
                let (span, hash) = (start..self.at, hasher.finalize());
                // Whatever was written behind it meanwhile is not dropped.
                let stated_end = stated_end.filter(|end| (*end..=end + 2).contains(&self.at));
                return Ok(Some(Found {
                    first_line,
                    header,
                    span,
                    hash,
                    stated_end,
                    ends_empty: is_empty,
                    last_line_end,
                }));
            }
        }
    }
}
