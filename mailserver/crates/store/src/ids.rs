//! Names and numbers that identify things.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use objects::Random;

/// Text that cannot be used as a name, with the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidName(pub &'static str);

/// An account's canonical name, which is also its RADOS namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccountName(Arc<str>);

impl AccountName {
    const SMOKE_TEST: &str = "~smoke-test";
    const RESTORE_TEST: &str = "~restore-test";

    /// [`Self::new`] refuses this name, so no user has it. It is not in the account directory.
    pub fn smoke_test() -> Self {
        Self(Self::SMOKE_TEST.into())
    }

    /// The same for the account into which a backup is restored as a test.
    pub fn restore_test() -> Self {
        Self(Self::RESTORE_TEST.into())
    }

    pub(crate) fn is_reserved(&self) -> bool {
        self.0.starts_with('~')
    }

    /// For a name that the store itself has written down.
    pub(crate) fn stored(name: &str) -> Result<Self, InvalidName> {
        if [Self::SMOKE_TEST, Self::RESTORE_TEST].contains(&name) { Ok(Self(name.into())) } else { Self::new(name) }
    }

    pub fn new(name: &str) -> Result<Self, InvalidName> {
        if name.is_empty() {
            Err(InvalidName("an account name cannot be empty"))
        } else if name.starts_with('~') {
            Err(InvalidName("account names that start with ~ are reserved"))
        } else if name.len() > 255 {
            Err(InvalidName("an account name can have at most 255 bytes"))
        } else if name.contains(char::is_control) {
            Err(InvalidName("an account name cannot contain control characters"))
        } else {
            Ok(Self(name.into()))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($wire:ident $type:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message, serde::Serialize, serde::Deserialize)]
        pub struct $name(#[prost($wire, tag = "1")] pub $type);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number!(
    /// Identifies a mailbox within its account, whatever it is renamed to.
    MailboxId(uint64 u64)
);
number!(
    /// Identifies a message within its account. Copies and moves keep it.
    MessageNumber(uint64 u64)
);
number!(
    /// The number of the thread's first message.
    ThreadId(uint64 u64)
);
number!(
    /// Identifies an upload within its account.
    UploadNumber(uint64 u64)
);
number!(
    /// RFC 3501, 2.3.1.1.
    Uid(uint32 u32)
);
number!(
    /// RFC 3501, 2.3.1.1.
    UidValidity(uint32 u32)
);
number!(
    /// RFC 7162, 3.1. One counter serves all the mailboxes of an account.
    ModSeq(uint64 u64)
);
number!(
    /// The position of a commit in its account's journal.
    Seq(uint64 u64)
);

impl MailboxId {
    /// Fixed, so that a delivery can ask for the header without looking up the name.
    pub const INBOX: Self = Self(1);
}

impl Seq {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// 16 random bytes, shown as 32 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub(crate) struct Guid(#[prost(fixed64, tag = "1")] u64, #[prost(fixed64, tag = "2")] u64);

impl Guid {
    pub fn random(random: &dyn Random) -> Self {
        Self(random.next_u64(), random.next_u64())
    }

    /// Its first half.
    pub fn of_hash(hash: blake3::Hash) -> Self {
        let value = hash.as_bytes().iter().take(16).fold(0, |value, byte| value << 8 | u128::from(*byte));
        Self((value >> 64) as u64, value as u64)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let value = u128::from_str_radix(text, 16).ok().filter(|_| digits)?;
        Some(Self((value >> 64) as u64, value as u64))
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.0, self.1)
    }
}

/// Names for what is in one account, which nothing in any other ever has (RFC 8474, 7).
#[derive(Clone, Copy)]
pub struct ObjectIds(pub(crate) Guid);

impl ObjectIds {
    pub fn mailbox(self, id: MailboxId) -> String {
        self.spell('M', id.0)
    }

    pub fn email(self, message: MessageNumber) -> String {
        self.spell('E', message.0)
    }

    pub fn thread(self, thread: ThreadId) -> String {
        self.spell('T', thread.0)
    }

    pub fn upload(self, upload: UploadNumber) -> String {
        self.spell('U', upload.0)
    }

    pub fn parse_upload(self, id: &str) -> Option<UploadNumber> {
        self.parse('U', id).map(UploadNumber)
    }

    pub fn parse_mailbox(self, id: &str) -> Option<MailboxId> {
        self.parse('M', id).map(MailboxId)
    }

    pub fn parse_email(self, id: &str) -> Option<MessageNumber> {
        self.parse('E', id).map(MessageNumber)
    }

    pub fn parse_thread(self, id: &str) -> Option<ThreadId> {
        self.parse('T', id).map(ThreadId)
    }

    fn spell(self, kind: char, number: u64) -> String {
        format!("{kind}{:016x}-{number}", self.0.0)
    }

    fn parse(self, kind: char, id: &str) -> Option<u64> {
        id.split_once('-')?.1.parse().ok().filter(|number| self.spell(kind, *number) == id)
    }
}

/// Chosen at random when a store is initialised, and written into each of its pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoreId(pub(crate) Guid);

impl FromStr for StoreId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        Guid::parse(text).map(Self).ok_or(InvalidName("a store id is 32 hex digits"))
    }
}

impl fmt::Display for StoreId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
