//! Keeps the fields of a header that a description needs, and interprets them.

use crate::description::{Address, Envelope, Part};
use crate::fields::{Field, unfold};
use crate::lexer::Lexer;
use crate::{address, date, parameters};

const MAX_VALUE: usize = 4 * 1024;
const MAX_LIST_VALUE: usize = 32 * 1024;
const MAX_ADDRESSES: usize = 1000;
const MAX_LANGUAGES: usize = 16;

const ADDRESS_FIELDS: [&str; 6] = ["from", "sender", "reply-to", "to", "cc", "bcc"];
const MESSAGE_FIELDS: [&str; 5] = ["date", "subject", "in-reply-to", "message-id", "references"];
const CONTENT_FIELDS: [&str; 8] = [
    "content-type",
    "content-transfer-encoding",
    "content-id",
    "content-description",
    "content-disposition",
    "content-language",
    "content-location",
    "content-md5",
];

#[derive(Default)]
pub(crate) struct KeptFields {
    values: Vec<(&'static str, Vec<u8>)>,
    abridged: bool,
}

impl KeptFields {
    pub fn offer(&mut self, field: Field<'_>) {
        let mut names = ADDRESS_FIELDS.iter().chain(&MESSAGE_FIELDS).chain(&CONTENT_FIELDS);
        let Some(&name) = names.find(|name| field.name.eq_ignore_ascii_case(name.as_bytes())) else { return };
        let is_list = ADDRESS_FIELDS.contains(&name);
        let limit = if is_list || name == "references" { MAX_LIST_VALUE } else { MAX_VALUE };
        let mut value = unfold(field.value.trim_ascii());
        match self.values.iter_mut().find(|(kept, _)| *kept == name) {
            None => self.values.push((name, value.by_ref().take(limit).collect())),
            // Repeated address fields add up (RFC 5322 §4.5.3). Of the others the first counts.
            Some((_, kept)) if is_list && !field.continues && kept.len() < limit => {
                kept.push(b',');
                kept.extend(value.by_ref().take(limit - kept.len()));
            }
            Some(_) => {}
        }
        self.abridged |= value.next().is_some() && !CONTENT_FIELDS.contains(&name);
    }

    pub fn take(&mut self, name: &str) -> Option<Vec<u8>> {
        let index = self.values.iter().position(|(kept, _)| *kept == name)?;
        Some(self.values.swap_remove(index).1)
    }

    /// Sets the `Content-` fields of `part`, which keeps its type if the header gives no valid one
    /// (RFC 2045 §5.2).
    pub fn describe_content(&mut self, part: &mut Part) {
        if let Some(value) = self.take("content-type") {
            let mut lexer = Lexer::new(&value);
            if let Some(media_type) = lexer.token()
                && lexer.eat(b'/')
                && let Some(subtype) = lexer.token()
            {
                (part.media_type, part.subtype) = (media_type, subtype);
            }
            part.parameters = parameters::parse(&mut lexer);
        }
        if let Some(value) = self.take("content-disposition") {
            let mut lexer = Lexer::new(&value);
            part.disposition = lexer.token();
            part.disposition_parameters = parameters::parse(&mut lexer);
        }
        if let Some(value) = self.take("content-language") {
            let tags = value.split(|&byte| byte == b',').filter_map(|tag| Lexer::new(tag).token());
            part.languages = tags.take(MAX_LANGUAGES).collect();
        }
        part.transfer_encoding = self.take("content-transfer-encoding").and_then(|value| sole_token(&value));
        part.content_id = self.take("content-id");
        part.content_description = self.take("content-description");
        part.location = self.take("content-location");
        part.md5 = self.take("content-md5");
    }

    pub fn envelope(&mut self) -> Envelope {
        let date = self.take("date");
        let (sent_at, sent_offset) = date.as_deref().and_then(date::parse).unzip();
        Envelope {
            date,
            subject: self.take("subject"),
            from: self.addresses("from"),
            sender: self.addresses("sender"),
            reply_to: self.addresses("reply-to"),
            to: self.addresses("to"),
            cc: self.addresses("cc"),
            bcc: self.addresses("bcc"),
            in_reply_to: self.take("in-reply-to"),
            message_id: self.take("message-id"),
            sent_at,
            sent_offset: sent_offset.unwrap_or(0),
            abridged: self.abridged,
        }
    }

    fn addresses(&mut self, name: &str) -> Vec<Address> {
        let (list, cut_short) = address::parse_list(&self.take(name).unwrap_or_default(), MAX_ADDRESSES);
        self.abridged |= cut_short;
        list
    }
}

fn sole_token(value: &[u8]) -> Option<String> {
    let mut lexer = Lexer::new(value);
    lexer.token().filter(|_| matches!(lexer.peek(), None | Some(b';')))
}
