//! Between IMAP's mailbox names and the store's paths.

use store::{Account, Mailbox, MailboxPath};

use crate::completion::Failure;
use crate::syntax::utf7;

pub const SEPARATOR: char = '/';

/// A separator at the end only says that the name will have children (RFC 3501 §6.3.3).
pub fn path(spelled: &[u8]) -> Result<MailboxPath, Failure> {
    let name = utf7::decode(spelled).ok_or_else(|| Failure::no("CANNOT", "the name is not in modified UTF-7"))?;
    Ok(MailboxPath::new(name.strip_suffix(SEPARATOR).unwrap_or(&name).split(SEPARATOR))?)
}

pub fn spell(path: &MailboxPath) -> String {
    utf7::encode(&path.leaves().join(&SEPARATOR.to_string()))
}

/// A mailbox that can hold messages, or else `missing`.
pub async fn find(account: &Account, path: &MailboxPath, missing: store::Error) -> Result<Mailbox, Failure> {
    Ok(account.mailboxes().await?.find(path).filter(|mailbox| mailbox.selectable).ok_or(missing)?.clone())
}
