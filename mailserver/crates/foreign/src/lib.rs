//! Other mail servers and their files.
//!
//! ```text
//!  IMAP, POP3, ManageSieve ── ImapSource ─┐
//!  Maildir++ ──────────────── Maildir ────┼── transfer::Source ── write_maildir ──▶ Maildir++
//!  mbox ───────────────────── Mbox ───────┘
//! ```
//!
//! Invariants:
//!
//! - A source is only read, and may be in use meanwhile.
//! - Files give the bytes, UIDs and flags that Dovecot would serve from them.
//! - What is left out is named in a remark, and does not stop the rest.
//! - No name or symbolic link leads out of the folder that was given, in reading or in writing.
//! - A password goes only to a verified server or to loopback, and into no error.
//! - Memory holds a few facts for each message of one folder, and the contents that were asked for.
//!
//! `docs/sources.md` says what each source can show.

mod acl;
mod allowance;
mod files;
mod maildir;
mod mbox;
mod names;
mod remarks;
mod remote;
mod served;

pub use maildir::{Maildir, MaildirWritten, SieveFiles, write_maildir};
pub use mbox::Mbox;
pub use remote::{ImapSource, check_security};

/// The most items that a source gives at once.
const PAGE: usize = 1000;
/// Keep a source that never ends from filling the memory.
const MAX_FOLDERS: usize = 100_000;
const MAX_MESSAGES: usize = 20_000_000;

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    std::str::from_utf8(text).ok()?.parse().ok()
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// At the first `separator`, or else at the end.
fn cut(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    memchr::memchr(separator, text).map_or((text, &[]), |at| (&text[..at], &text[at + 1..]))
}

fn no_such_folder() -> transfer::Error {
    transfer::Error::Folder("the source has no such folder".into())
}
