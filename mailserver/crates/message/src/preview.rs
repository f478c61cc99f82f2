//! The preview of RFC 8970: the start of the first plain text part, or else of the first HTML part.

use mail_parser::decoders::html::html_to_text;

use crate::decode::BodyDecoder;
use crate::description::Part;

const MAX_CHARS: usize = 200;
const PLAIN_SAMPLE: usize = 8 * 1024;
/// Style sheets often come before any text.
const HTML_SAMPLE: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct PreviewSource {
    sample: Option<Sample>,
    plain: Option<String>,
    html: Option<String>,
}

struct Sample {
    decoder: BodyDecoder,
    is_html: bool,
    bytes: Vec<u8>,
}

impl PreviewSource {
    /// Tells that the body of `part` starts.
    pub fn offer(&mut self, part: &Part) {
        let is_html = part.is("text", "html");
        let is_better = self.plain.is_none() && (part.is("text", "plain") || (is_html && self.html.is_none()));
        if is_better && part.disposition() != "attachment" {
            self.sample = Some(Sample { decoder: BodyDecoder::new(part), is_html, bytes: Vec::new() });
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if let Some(sample) = &mut self.sample {
            let room = if sample.is_html { HTML_SAMPLE } else { PLAIN_SAMPLE } - sample.bytes.len();
            sample.bytes.extend_from_slice(&bytes[..bytes.len().min(room)]);
        }
    }

    /// `body_len` leaves out the delimiter, which was fed before it was known for one.
    pub fn end_part(&mut self, body_len: u64) {
        let Some(Sample { mut decoder, is_html, mut bytes }) = self.sample.take() else { return };
        bytes.truncate(usize::try_from(body_len).unwrap_or(usize::MAX));
        let text = decoder.decode(&bytes, true);
        if is_html {
            self.html = summarise(&html_to_text(&text));
        } else {
            let unquoted: Vec<_> = text.lines().filter(|line| !line.starts_with('>')).collect();
            self.plain = summarise(&unquoted.join(" ")).or_else(|| summarise(&text));
        }
    }

    pub fn finish(self) -> String {
        self.plain.or(self.html).unwrap_or_default()
    }
}

fn summarise(text: &str) -> Option<String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let summary: String = words.flat_map(|word| word.chars().chain([' '])).take(MAX_CHARS).collect();
    (!summary.is_empty()).then(|| summary.trim_end().to_owned())
}
