//! Charsets, encoded words and case folding.

use encoding_rs::{Encoding, UTF_8};
use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use mail_parser::decoders::charsets::map::charset_decoder;
use memchr::memmem;

use crate::description::Part;
use crate::fields::unfold;
use crate::transfer::TransferDecoder;

const MAX_LINE: usize = 4096;

/// The form in which text is compared: without case, and decomposed (as in RFC 5051).
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // No mark is reordered across ASCII, and folding ignores neighbours, so the tables are needed only between.
    let (mut folded, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(rest.bytes().position(|byte| !byte.is_ascii()).unwrap_or(rest.len()));
        let other;
        (other, rest) = after.split_at(after.bytes().position(|byte| byte.is_ascii()).unwrap_or(after.len()));
        folded += plain;
        folded += &CaseMapper::new().fold_string(&DecomposingNormalizer::new_nfkd().normalize(other));
    }
    folded.make_ascii_lowercase();
    folded
}

/// Whether it is in Unicode's form C, as names on the network should be (RFC 5198 §2).
pub fn is_composed(text: &str) -> bool {
    ComposingNormalizer::new_nfc().is_normalized(text)
}

/// Into that form.
pub fn compose(text: &str) -> String {
    ComposingNormalizer::new_nfc().normalize(text).into_owned()
}

/// Unfolds a field's value and decodes its encoded words (RFC 2047). The rest is taken as UTF-8.
pub fn decode_header(value: &[u8]) -> String {
    let mut unfolded = Vec::with_capacity(value.len());
    unfold(value).for_each(|byte| unfolded.push(byte));
    let value = unfolded;
    if !memchr::memchr_iter(b'?', &value).any(|at| value[..at].ends_with(b"=")) {
        return String::from_utf8(value).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    }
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
            b"B" | b"b" => TransferDecoder::base64().decode(encoded, true),
            b"Q" | b"q" => {
                // Escaped, a space counts at the end too.
                let pieces: Vec<_> = encoded.split(|byte| matches!(byte, b'_' | b' ')).collect();
                TransferDecoder::quoted_printable().decode(&pieces.join(&b"=20"[..]), true)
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
pub struct BodyDecoder {
    transfer: TransferDecoder,
    charset: Charset,
}

impl BodyDecoder {
    pub fn new(part: &Part) -> Self {
        let transfer = TransferDecoder::of(part).unwrap_or_default();
        Self { transfer, charset: Charset::new(part.parameter("charset").unwrap_or_default()) }
    }

    pub fn knows_charset(part: &Part) -> bool {
        let label = part.parameter("charset").unwrap_or_default();
        label.is_empty() || Encoding::for_label_no_replacement(label).is_some() || charset_decoder(label).is_some()
    }

    /// Must not be called again after the last piece.
    pub fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        self.charset.decode(&self.transfer.decode(bytes, is_last), is_last)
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
