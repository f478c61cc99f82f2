//! From the bytes in a file to those that Dovecot's IMAP serves.

use std::io::{self, Read};

use memchr::memchr_iter;
use transfer::{Content, MAX_MESSAGE_BYTES};

/// The fields in which an mbox file keeps its own state.
pub const MBOX_FIELDS: [&str; 7] =
    ["content-length", "status", "x-imap", "x-imapbase", "x-keywords", "x-status", "x-uid"];

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const PACKINGS: [(&[u8], &str); 6] = [
    (GZIP, "compressed with gzip"),
    (ZSTD, "compressed with zstd"),
    (b"BZh", "compressed with bzip2"),
    (b"\xfd7zXZ\0", "compressed with xz"),
    (b"Dovecot-LZ4", "compressed with LZ4"),
    (b"CRYPTED\x03\x07", "encrypted"),
];

pub fn packing(start: &[u8]) -> Option<&'static str> {
    PACKINGS.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, name)| *name)
}

pub fn unpack(stored: Vec<u8>) -> io::Result<Vec<u8>> {
    let plain = if stored.starts_with(GZIP) {
        read_all(flate2::read::MultiGzDecoder::new(stored.as_slice()), MAX_MESSAGE_BYTES)?
    } else if stored.starts_with(ZSTD) {
        read_all(zstd::Decoder::new(stored.as_slice())?, MAX_MESSAGE_BYTES)?
    } else {
        stored
    };
    match packing(&plain) {
        Some(packing) => Err(io::Error::other(format!("it is {packing}: import this account over IMAP"))),
        None => Ok(plain),
    }
}

pub fn read_all(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it has more than {limit} bytes"))
}

fn bare_line_feeds(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr_iter(b'\n', bytes).filter(|at| !bytes[..*at].ends_with(b"\r"))
}

pub fn size(bytes: &[u8]) -> usize {
    bytes.len() + bare_line_feeds(bytes).count()
}

/// Every LF gets a CR. A literal cannot hold NUL (RFC 3501 §9), for which Dovecot sends 0x80.
pub fn content(stored: &[u8]) -> io::Result<Content> {
    let size = size(stored);
    if size as u64 > MAX_MESSAGE_BYTES {
        return Err(too_large(MAX_MESSAGE_BYTES));
    }
    let (mut served, mut from) = (Vec::with_capacity(size), 0);
    for at in bare_line_feeds(stored) {
        served.extend_from_slice(&stored[from..at]);
        served.push(b'\r');
        from = at;
    }
    served.extend_from_slice(&stored[from..]);
    if memchr::memchr(0, &served).is_some() {
        served.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = 0x80);
    }
    Ok(Content::Whole(served.into()))
}

/// The name of the header field that this line begins (RFC 5322 §2.2).
pub fn field_name(line: &[u8]) -> Option<&[u8]> {
    let name = &line[..memchr::memchr(b':', line)?];
    (!name.is_empty() && name.iter().all(u8::is_ascii_graphic)).then_some(name)
}

pub fn is_one_of(name: &[u8], names: &[&str]) -> bool {
    names.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name))
}
