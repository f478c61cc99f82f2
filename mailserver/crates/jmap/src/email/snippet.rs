//! `SearchSnippet/get` (RFC 8621 §5).

use std::ops::Range;

use message::{BodyDecoder, Description, MAX_RENDERED_BYTES, Scope, fold, render_html};
use serde_json::json;
use store::{Error, MessageNumber};

use crate::api::{Answer, Arguments, Context, GetRequest};
use crate::blob::Octets;
use crate::email::filter::Search;
use crate::email::outline::Outline;
use crate::email::{DESCRIPTIONS_AT_ONCE, header};

const MAX_PREVIEW_BYTES: usize = 255;
/// Of the text before the first match.
const LEAD_BYTES: usize = 36;
const MARK: [&str; 2] = ["<mark>", "</mark>"];

/// Where the words are in the text, whatever the case. Ascending, and none touches the next.
fn matches(text: &str, words: &[String]) -> Vec<Range<usize>> {
    // For each byte of the folded text, where its character starts in the other.
    let (mut folded, mut origins) = (String::new(), Vec::new());
    for (at, letter) in text.char_indices() {
        if letter.is_ascii() {
            folded.push(letter.to_ascii_lowercase())
        } else {
            folded += &fold(letter.encode_utf8(&mut [0; 4]))
        };
        origins.resize(folded.len(), at as u32);
    }
    let found = words.iter().flat_map(|word| folded.match_indices(word.as_str()).take(MAX_PREVIEW_BYTES));
    let original = |(at, word): (usize, &str)| {
        origins[at] as usize..text.ceil_char_boundary(origins[at + word.len() - 1] as usize + 1)
    };
    let mut ranges: Vec<Range<usize>> = found.map(original).collect();
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        (later.start <= earlier.end).then(|| earlier.end = earlier.end.max(later.end)).is_some()
    });
    ranges
}

/// As HTML, from `start` on, in at most `max` bytes.
fn marked(text: &str, matches: &[Range<usize>], start: usize, max: usize) -> String {
    let (mut html, mut is_open, mut matches) = (String::new(), false, matches.iter().peekable());
    for (at, letter) in text.char_indices().skip_while(|(at, _)| *at < start) {
        while matches.next_if(|range| range.end <= at).is_some() {}
        let is_marked = matches.peek().is_some_and(|range| range.contains(&at));
        let tag = if is_marked == is_open { "" } else { MARK[usize::from(is_open)] };
        let next = match letter {
            '&' => format!("{tag}&amp;"),
            '<' => format!("{tag}&lt;"),
            '>' => format!("{tag}&gt;"),
            '"' => format!("{tag}&quot;"),
            '\'' => format!("{tag}&#39;"),
            _ => format!("{tag}{letter}"),
        };
        if html.len() + next.len() + usize::from(is_marked) * MARK[1].len() > max {
            break;
        }
        (html, is_open) = (html + &next, is_marked);
    }
    html + if is_open { MARK[1] } else { "" }
}

async fn preview(description: &Description, mut body: Octets, words: &[String]) -> Result<Option<String>, Error> {
    let (outline, mut left) = (Outline::of(&description.root), MAX_RENDERED_BYTES as u64);
    for (_, part) in outline.leaves().filter(|(_, part)| part.media_type == "text") {
        let mut unread = part.body().start..part.body().start + part.body_len.min(left);
        let (mut decoder, mut text) = (BodyDecoder::new(part), String::new());
        left -= unread.end - unread.start;
        while let Some(piece) = body.next_piece(&mut unread).await? {
            text += &decoder.decode(&piece, unread.is_empty());
        }
        let shown = if part.subtype == "html" { render_html(&text) } else { text };
        let shown =
            shown.split(|letter: char| letter.is_whitespace() || letter.is_control()).filter(|word| !word.is_empty());
        let shown = Vec::from_iter(shown).join(" ");
        let found = matches(&shown, words);
        if let Some(first) = found.first() {
            // So little that the match fits even if all before it has to be escaped.
            let lead = shown.floor_char_boundary(first.start.saturating_sub(LEAD_BYTES));
            let start = shown[lead..first.start].find(' ').filter(|_| lead > 0).map_or(lead, |space| lead + space + 1);
            return Ok(Some(marked(&shown, &found, start, MAX_PREVIEW_BYTES)));
        }
    }
    Ok(None)
}

pub async fn snippets(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let ids = target.account.object_ids().await?;
    let search = Search::new(context, &mut arguments, ids)?;
    let mut not_found = GetRequest::distinct(context, &arguments.take::<Vec<String>>("emailIds")?)?;
    let words = |applies: fn(&Scope) -> bool| -> Vec<String> {
        let sought = search.sought().filter(|(_, scope)| matches!(scope, Scope::Letter) || applies(scope));
        sought.map(|(word, _)| fold(word)).filter(|word| !word.is_empty()).collect()
    };
    let in_subject = words(|scope| matches!(scope, Scope::Field(name) if name.eq_ignore_ascii_case(b"subject")));
    let in_body = words(|scope| matches!(scope, Scope::Body));

    let mut numbers: Vec<MessageNumber> = not_found.iter().filter_map(|id| ids.parse_email(id)).collect();
    let (_, emails) = target.account.emails(&target.viewer, &numbers).await?;
    numbers.retain(|number| emails.contains_key(number));
    let mut list = Vec::new();
    for some in numbers.chunks(DESCRIPTIONS_AT_ONCE) {
        let stored = target.account.descriptions(some).await?.into_iter().zip(target.account.bodies(some).await?);
        for (number, (description, body)) in some.iter().zip(stored) {
            let Some((description, body)) = description.zip(body) else { continue };
            let body = Octets::Stored(body, context.work.clone());
            let preview = match if in_body.is_empty() { Ok(None) } else { preview(&description, body, &in_body).await }
            {
                Err(Error::Expunged) => continue,
                preview => preview?,
            };
            let subject = description.envelope().map(|envelope| header::text(envelope.subject())).unwrap_or_default();
            let found = Some(matches(&subject, &in_subject)).filter(|found| !found.is_empty());
            let (id, subject) = (ids.email(*number), found.map(|found| marked(&subject, &found, 0, usize::MAX)));
            not_found.retain(|asked| *asked != id);
            list.push(json!({ "emailId": id, "subject": subject, "preview": preview }));
        }
    }
    Ok(json!({ "accountId": target.id, "list": list, "notFound": Some(not_found).filter(|ids| !ids.is_empty()) }))
}
