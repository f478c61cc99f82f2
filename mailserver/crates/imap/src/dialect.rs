//! What a client has enabled, and how mailbox names are spelled for it.

use store::{MailboxPath, Separator, utf7};

use crate::completion::Failure;

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub separator: Separator,
    pub rev2: bool,
    /// By UTF8=ACCEPT or by IMAP4rev2.
    pub utf8: bool,
    pub condstore: bool,
    pub qresync: bool,
}

impl Dialect {
    pub fn new(separator: Separator) -> Self {
        Self { separator, ..Self::default() }
    }

    pub fn path(self, spelled: &[u8]) -> Result<MailboxPath, Failure> {
        let name = match self.utf8 {
            true => String::from_utf8(spelled.into()).map_err(|_| Failure::Bad("The name is not UTF-8"))?,
            false => utf7::decode(spelled).ok_or_else(|| Failure::no("CANNOT", "the name is not in modified UTF-7"))?,
        };
        Ok(self.separator.split(&name)?)
    }

    /// For a mailbox that is to get this name (RFC 9051 §5.1).
    pub fn new_path(self, spelled: &[u8]) -> Result<MailboxPath, Failure> {
        let path = self.path(spelled)?;
        if self.utf8 && (!message::is_composed(path.leaf()) || path.leaf().contains(['\u{2028}', '\u{2029}'])) {
            return Err(Failure::no("CANNOT", "a name must be in Unicode's form NFC, on one line"));
        }
        Ok(path)
    }

    pub fn spell(self, path: &MailboxPath) -> String {
        let name = self.separator.join(path);
        if self.utf8 { name } else { utf7::encode(&name) }
    }
}
