//! Checks of arguments: at compile time for a constant, and at run time for what holds variables.

use crate::error::quote;
use crate::flags::is_atom;

/// The longest path of a mailbox.
const MAX_NAME_BYTES: usize = 1024;
/// It has to fit on a line (RFC 5322 §2.1.1).
const MAX_FIELD_NAME_BYTES: usize = 900;

fn checked<'a>(name: &'a str, is_valid: bool, what: &str) -> Result<&'a str, String> {
    let is_valid = is_valid && (1..=MAX_NAME_BYTES).contains(&name.len());
    is_valid.then_some(name).ok_or_else(|| format!("{} is not {what}", quote(name)))
}

pub(crate) fn mailbox(name: &str) -> Result<&str, String> {
    checked(name, !name.contains(char::is_control), "a mailbox name")
}

/// RFC 5322 §3.6.8.
pub(crate) fn field(name: &str) -> Result<&str, String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':');
    checked(name, is_plain && name.len() <= MAX_FIELD_NAME_BYTES, "the name of a header field")
}

/// RFC 6154 §6.
pub(crate) fn special_use(name: &str) -> Result<&str, String> {
    checked(name, name.strip_prefix('\\').is_some_and(is_atom), r#"a special use, such as "\\Junk""#)
}

/// RFC 5804 §1.6, and no path (RFC 6609 §4).
pub(crate) fn script(name: &str) -> Result<&str, String> {
    checked(name, !name.contains(|c: char| c.is_control() || "/\u{2028}\u{2029}".contains(c)), "a script name")
}

pub(crate) enum EnvelopePart {
    From,
    To,
    /// Pigeonhole's, for the user who sent the message. Nobody has logged in for a delivery.
    Auth,
}

pub(crate) fn envelope_part(name: &str) -> Result<EnvelopePart, String> {
    match name.to_ascii_lowercase().as_str() {
        "from" => Ok(EnvelopePart::From),
        "to" => Ok(EnvelopePart::To),
        "auth" => Ok(EnvelopePart::Auth),
        _ => Err(format!(r#"{} is not a part of the envelope; use "from" or "to""#, quote(name))),
    }
}

/// RFC 5435 §3.4.
pub(crate) fn importance(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        [digit @ b'1'..=b'3'] => Ok(digit - b'0'),
        _ => Err(format!(r#"the importance is "1", "2" or "3", not {}"#, quote(text))),
    }
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
