//! Transfer encodings, charsets, encoded words and case folding.

use encoding_rs::{Encoding, UTF_8};
use icu_casemap::CaseMapper;
use icu_normalizer::DecomposingNormalizer;
use mail_parser::decoders::charsets::map::charset_decoder;
use memchr::memmem;

use crate::description::Part;
use crate::fields::unfold;

const MAX_LINE: usize = 4096;

/// The form in which text is compared: without case, and decomposed (as in RFC 5051).
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    CaseMapper::new().fold_string(&DecomposingNormalizer::new_nfkd().normalize(text)).into_owned()
}

/// Unfolds a field's value and decodes its encoded words (RFC 2047). The rest is taken as UTF-8.
pub fn decode_header(value: &[u8]) -> String {
    let value: Vec<u8> = unfold(value).collect();
    let mut text = String::new();
    // Senders cut characters in two between words, so neighbours are decoded together.
    let (mut charset, mut pending) = (&b""[..], Vec::new());
    let mut plain_start = 0;
    for start in memmem::find_iter(&value, b"=?") {
        let Some(word) = EncodedWord::parse(&value[start..]).filter(|_| start >= plain_start) else { continue };
        let between = &value[plain_start..start];
        let is_neighbour = plain_start > 0 && between.trim_ascii().is_empty();
        // An ISO 2022 word starts with an escape, and two escapes in a row are an error.
        if !is_neighbour || !charset.eq_ignore_ascii_case(word.charset) || word.bytes.starts_with(b"\x1b") {
            text += &decode_text(charset, &std::mem::take(&mut pending));
        }
        if !is_neighbour {
            text += &String::from_utf8_lossy(between);
        }
        charset = word.charset;
        pending.extend(word.bytes);
        plain_start = start + word.len;
    }
    text + &decode_text(charset, &pending) + &String::from_utf8_lossy(&value[plain_start..])
}

struct EncodedWord<'a> {
    charset: &'a [u8],
    bytes: Vec<u8>,
    len: usize,
}

impl<'a> EncodedWord<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let mut fields = input.splitn(5, |&byte| byte == b'?').skip(1);
        let (label, encoding, encoded) = (fields.next()?, fields.next()?, fields.next()?);
        let rest = fields.next()?.strip_prefix(b"=")?;
        let bytes = match encoding {
            b"B" | b"b" => Transfer::base64().decode(encoded, true),
            b"Q" | b"q" => {
                let spaced: Vec<_> = encoded.iter().map(|&byte| if byte == b'_' { b' ' } else { byte }).collect();
                Transfer::QuotedPrintable(Vec::new()).decode(&spaced, true)
            }
            _ => return None,
        };
        // A language may follow the charset (RFC 2231 §5).
        let charset = label.split(|&byte| byte == b'*').next()?;
        Some(Self { charset, bytes, len: input.len() - rest.len() })
    }
}

pub(crate) fn decode_text(charset: &[u8], bytes: &[u8]) -> String {
    Charset::new(charset).decode(bytes, true)
}

pub(crate) fn hex_pair(high: u8, low: u8) -> Option<u8> {
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

/// Turns the pieces of a part's body into text.
pub(crate) struct BodyDecoder {
    transfer: Transfer,
    charset: Charset,
}

impl BodyDecoder {
    pub fn new(part: &Part) -> Self {
        let transfer = match part.transfer_encoding() {
            "base64" => Transfer::base64(),
            "quoted-printable" => Transfer::QuotedPrintable(Vec::new()),
            _ => Transfer::Identity,
        };
        Self { transfer, charset: Charset::new(part.parameter("charset").unwrap_or_default()) }
    }

    /// Must not be called again after the last piece.
    pub fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        self.charset.decode(&self.transfer.decode(bytes, is_last), is_last)
    }
}

enum Transfer {
    Identity,
    Base64 {
        bits: u32,
        count: u32,
    },
    /// Holds an unfinished escape.
    QuotedPrintable(Vec<u8>),
}

impl Transfer {
    fn base64() -> Self {
        Self::Base64 { bits: 0, count: 0 }
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        match self {
            Self::Identity => out.extend_from_slice(bytes),
            Self::Base64 { bits, count } => out.extend(bytes.iter().filter_map(|&byte| base64_step(bits, count, byte))),
            Self::QuotedPrintable(escape) => {
                bytes.iter().for_each(|&byte| quoted_printable_step(escape, byte, &mut out));
                if is_last && escape != b"=" {
                    out.append(escape);
                }
            }
        }
        out
    }
}

/// Skips what is not in the alphabet (RFC 2045 §6.8).
fn base64_step(bits: &mut u32, count: &mut u32, byte: u8) -> Option<u8> {
    let sextet = match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' => 62,
        b'/' => 63,
        b'=' => {
            *count = 0;
            return None;
        }
        _ => return None,
    };
    *bits = (*bits << 6) | u32::from(sextet);
    *count += 6;
    *count = count.checked_sub(8)?;
    Some((*bits >> *count) as u8)
}

/// A broken escape stands for itself (RFC 2045 §6.7).
fn quoted_printable_step(escape: &mut Vec<u8>, byte: u8, out: &mut Vec<u8>) {
    if let [_, high] = escape[..]
        && let Some(decoded) = hex_pair(high, byte)
    {
        escape.clear();
        return out.push(decoded);
    }
    let may_be_soft_break = escape.last().is_some_and(|last| !last.is_ascii_hexdigit()) && escape.len() < 80;
    match byte {
        b'\n' if may_be_soft_break => escape.clear(),
        b' ' | b'\t' | b'\r' if may_be_soft_break => escape.push(byte),
        _ if escape.len() == 1 && byte.is_ascii_hexdigit() => escape.push(byte),
        _ => {
            out.append(escape);
            if byte == b'=' { escape.push(byte) } else { out.push(byte) }
        }
    }
}

enum Charset {
    Streaming(encoding_rs::Decoder),
    /// UTF-7 and rare labels have only a decoder without state, which is given whole lines.
    ByLine {
        decode: fn(&[u8]) -> String,
        line: Vec<u8>,
    },
}

impl Charset {
    /// ASCII and unknown charsets are read as UTF-8.
    fn new(label: &[u8]) -> Self {
        let label = if label.is_empty() || label.eq_ignore_ascii_case(b"us-ascii") { b"utf-8" } else { label };
        match (Encoding::for_label_no_replacement(label), charset_decoder(label)) {
            (None, Some(decode)) => Self::ByLine { decode, line: Vec::new() },
            (encoding, _) => Self::Streaming(encoding.unwrap_or(UTF_8).new_decoder()),
        }
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        match self {
            Self::Streaming(decoder) => {
                let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
                // The capacity is the worst case, so all of the input is read.
                let _ = decoder.decode_to_string(bytes, &mut text, is_last);
                text
            }
            Self::ByLine { decode, line } => {
                let mut text = String::new();
                for &byte in bytes {
                    line.push(byte);
                    if byte == b'\n' || line.len() == MAX_LINE {
                        text += &decode(&std::mem::take(line));
                    }
                }
                if is_last { text + &decode(line) } else { text }
            }
        }
    }
}
