//! The line that begins a message (RFC 4155 §2).

use jiff::Timestamp;
use jiff::tz::Offset;
use store::InternalDate;

use crate::{cut, served, words};

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const FIRST_FIELDS: [&str; 10] = [
    "return-path",
    "received",
    "delivered-to",
    "from",
    "to",
    "date",
    "subject",
    "message-id",
    "mime-version",
    "status",
];

/// It could be text, so it counts only after an empty line or before a header. With an odd date it needs both.
pub fn is_separator(line: &[u8], follows_empty_line: bool, next_line: impl FnOnce() -> Vec<u8>) -> bool {
    let Some(rest) = line.strip_prefix(b"From ") else { return false };
    if usual_date(rest).is_some() {
        return follows_empty_line || served::field_name(&next_line()).is_some();
    }
    let precedes_header = || {
        let next = next_line();
        let has_time = rest.windows(3).any(|it| it[0].is_ascii_digit() && it[1] == b':' && it[2].is_ascii_digit());
        begins_header(&next) || (has_time && served::field_name(&next).is_some())
    };
    follows_empty_line && precedes_header()
}

pub fn begins_header(line: &[u8]) -> bool {
    served::field_name(line).is_some_and(|name| served::is_one_of(name, &FIRST_FIELDS) || name.starts_with(b"X-"))
}

pub fn date(line: &[u8]) -> Option<InternalDate> {
    let rest = line.strip_prefix(b"From ")?;
    usual_date(rest).or_else(|| header_date(cut(rest, b' ').1))
}

pub fn is_thunderbirds(line: &[u8]) -> bool {
    matches!(words(line).nth(1), None | Some(b"-"))
}

/// `Wed Jan  1 00:00:00 2020`, with a zone before or after the year, or else in UTC.
fn usual_date(text: &[u8]) -> Option<InternalDate> {
    let words: Vec<_> = words(text).take(16).collect();
    let is_year = |word: &&[u8]| word.len() == 4 && word.iter().all(u8::is_ascii_digit);
    (0..words.len()).filter(|at| served::is_one_of(words[*at], &DAYS)).find_map(|at| {
        let [month, day, time, rest @ ..] = &words[at + 1..] else { return None };
        let year = rest.iter().take(3).copied().find(is_year).filter(|_| time.contains(&b':'))?;
        let offset = rest.iter().find(|word| matches!(word, [b'+' | b'-', ..]));
        let zone = offset.or(rest.iter().find(|word| !is_year(word))).copied().unwrap_or_default();
        header_date(&[*day, month, year, time, zone].join(&b' '))
    })
}

pub fn header_date(value: &[u8]) -> Option<InternalDate> {
    let (time, offset) = message::parse_date(value)?;
    Some(InternalDate { time: Timestamp::from_second(time).ok()?, offset: Offset::from_seconds(offset).ok()? })
}
