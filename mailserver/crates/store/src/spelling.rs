//! How IMAP and Sieve write mailbox names, special uses, flags and rights.

use crate::{
    AccountName, Flags, Grantee, GroupName, Identifier, InvalidName, Keyword, MailboxPath, Rights, SpecialUse,
    SystemFlag,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Separator {
    #[default]
    Slash,
    Dot,
}

impl Separator {
    pub fn as_str(self) -> &'static str {
        if self == Self::Slash { "/" } else { "." }
    }

    pub fn as_char(self) -> char {
        if self == Self::Slash { '/' } else { '.' }
    }

    /// Shown for the separator where that is part of a name, as in a user's, or after it was changed.
    fn lookalike(self) -> &'static str {
        if self == Self::Slash { "\u{2215}" } else { "\u{2024}" }
    }

    /// A separator at the end only says that the name will have children (RFC 9051 §6.3.4).
    pub fn split(self, name: &str) -> Result<MailboxPath, InvalidName> {
        let leaves = name.strip_suffix(self.as_str()).unwrap_or(name).split(self.as_str());
        MailboxPath::new(leaves.map(|leaf| leaf.replace(self.lookalike(), self.as_str())))
    }

    pub fn join(self, path: &MailboxPath) -> String {
        let leaves: Vec<_> = path.leaves().iter().map(|leaf| leaf.replace(self.as_str(), self.lookalike())).collect();
        leaves.join(self.as_str())
    }
}

impl SpecialUse {
    pub const ALL: [Self; 5] = [Self::Archive, Self::Drafts, Self::Junk, Self::Sent, Self::Trash];

    pub fn attribute(self) -> &'static str {
        match self {
            Self::Archive => r"\Archive",
            Self::Drafts => r"\Drafts",
            Self::Junk => r"\Junk",
            Self::Sent => r"\Sent",
            Self::Trash => r"\Trash",
        }
    }

    /// In any letter case.
    pub fn from_attribute(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.attribute().as_bytes().eq_ignore_ascii_case(name))
    }
}

impl SystemFlag {
    pub fn name<'a>(self) -> &'a str {
        match self {
            Self::Answered => r"\Answered",
            Self::Flagged => r"\Flagged",
            Self::Deleted => r"\Deleted",
            Self::Seen => r"\Seen",
            Self::Draft => r"\Draft",
        }
    }
}

impl Flags {
    /// With a keyword, or a system flag in any letter case.
    pub fn with_named(self, name: &str) -> Result<Self, InvalidName> {
        match SystemFlag::ALL.into_iter().find(|flag| flag.name().eq_ignore_ascii_case(name)) {
            Some(flag) => Ok(self.with(flag)),
            None => Ok(self.with_keyword(Keyword::new(name)?)),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.system().map(SystemFlag::name).chain(self.keywords())
    }
}

impl Rights {
    /// RFC 4314 §2.1. The last two are those of RFC 2086, each of which stands for two.
    fn alphabet() -> [(u8, Self); 13] {
        [
            (b'l', Self::LOOKUP),
            (b'r', Self::READ),
            (b's', Self::KEEP_SEEN),
            (b'w', Self::WRITE),
            (b'i', Self::INSERT),
            (b'p', Self::POST),
            (b'k', Self::CREATE_BELOW),
            (b'x', Self::DELETE_MAILBOX),
            (b't', Self::MARK_DELETED),
            (b'e', Self::EXPUNGE),
            (b'a', Self::ADMINISTER),
            (b'c', Self::CREATE_BELOW | Self::DELETE_MAILBOX),
            (b'd', Self::MARK_DELETED | Self::EXPUNGE),
        ]
    }

    /// With `c` and `d` for either of their two, so it does not parse back to the same: see [`Self::exact_letters`].
    pub fn letters(self) -> String {
        let held = Self::alphabet().into_iter().filter(|(_, meant)| self.has_any(*meant));
        held.map(|(letter, _)| char::from(letter)).collect()
    }

    pub fn exact_letters(self) -> String {
        self.letters().replace(['c', 'd'], "")
    }

    pub fn from_letters(text: &[u8]) -> Option<Self> {
        let meaning = |letter: &u8| Some(Self::alphabet().into_iter().find(|(known, _)| known == letter)?.1);
        text.iter().try_fold(Self::NONE, |all, letter| Some(all | meaning(letter)?))
    }
}

impl Identifier {
    /// Groups start with `$`, as in Dovecot.
    pub fn parse(text: &str) -> Result<Self, InvalidName> {
        let text = text.to_lowercase();
        let name = text.strip_prefix('-').unwrap_or(&text);
        let grantee = match name.strip_prefix('$') {
            Some(group) => Grantee::Group(GroupName::new(group)?),
            None if matches!(name, "anyone" | "authenticated") => Grantee::Anyone,
            None => Grantee::User(AccountName::new(name)?),
        };
        Ok(Self { grantee, is_negative: name.len() < text.len() })
    }

    pub fn spell(&self) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        match &self.grantee {
            Grantee::User(name) => format!("{sign}{name}"),
            Grantee::Group(name) => format!("{sign}${}", name.as_str()),
            Grantee::Anyone => format!("{sign}anyone"),
        }
    }
}
