//! Who else may do what in a mailbox (RFC 4314, 2). Its owner may always do everything.

use std::ops::{BitOr, Sub};

use crate::{AccountName, Error, Flags, InvalidName, Mailbox, SystemFlag};

/// The list is part of the header, which every commit to the mailbox writes.
const MAX_GRANTS: usize = 64;
const MAX_LIST_BYTES: usize = 2048;

/// A set of rights. Its bits are a storage format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights(u32);

impl Rights {
    pub const NONE: Self = Self(0);
    pub const LOOKUP: Self = Self(1);
    pub const READ: Self = Self(1 << 1);
    pub const KEEP_SEEN: Self = Self(1 << 2);
    /// The flags other than `\Seen` and `\Deleted`.
    pub const WRITE: Self = Self(1 << 3);
    pub const INSERT: Self = Self(1 << 4);
    pub const POST: Self = Self(1 << 5);
    pub const CREATE_BELOW: Self = Self(1 << 6);
    pub const DELETE_MAILBOX: Self = Self(1 << 7);
    pub const MARK_DELETED: Self = Self(1 << 8);
    pub const EXPUNGE: Self = Self(1 << 9);
    pub const ADMINISTER: Self = Self(1 << 10);
    pub const ALL: Self = Self((1 << 11) - 1);
    pub const ALL_FLAGS: Self = Self(Self::KEEP_SEEN.0 | Self::WRITE.0 | Self::MARK_DELETED.0);

    pub fn has(self, all: Self) -> bool {
        self.0 & all.0 == all.0
    }

    pub fn has_any(self, some: Self) -> bool {
        self.0 & some.0 != 0
    }

    pub fn may_change(self, flag: SystemFlag) -> bool {
        self.has(match flag {
            SystemFlag::Seen => Self::KEEP_SEEN,
            SystemFlag::Deleted => Self::MARK_DELETED,
            _ => Self::WRITE,
        })
    }

    /// Those of the flags that these rights let one change.
    pub fn permitted(self, flags: &Flags) -> Flags {
        let keywords = if self.has(Self::WRITE) { flags.only_keywords() } else { Flags::default() };
        flags.system().filter(|flag| self.may_change(*flag)).fold(keywords, Flags::with)
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Rights {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The kinds are stored apart, so no user's name can pass for a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Grantee {
    User(AccountName),
    Group(GroupName),
    Anyone,
}

/// In lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName(String);

impl GroupName {
    pub fn new(name: &str) -> Result<Self, InvalidName> {
        let name = name.to_lowercase();
        if !(1..=255).contains(&name.len()) || name.contains(char::is_control) {
            return Err(InvalidName("a group's name has 1 to 255 bytes, and no control characters"));
        }
        Ok(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Grantee {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::User(name) => format!("u:{name}"),
            Self::Group(name) => format!("g:{}", name.0),
            Self::Anyone => "a:".into(),
        }
    }

    pub(crate) fn from_key(key: &str) -> Option<Self> {
        match key.split_once(':')? {
            ("u", name) => AccountName::new(name).ok().map(Self::User),
            ("g", name) => GroupName::new(name).ok().map(Self::Group),
            ("a", "") => Some(Self::Anyone),
            _ => None,
        }
    }
}

/// One line of an access control list, less its rights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier {
    pub grantee: Grantee,
    /// Its rights are taken away, whichever other line gives them.
    pub is_negative: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RightsUpdate {
    Set(Rights),
    Add(Rights),
    Remove(Rights),
}

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub(crate) struct Grant {
    #[prost(string, tag = "1")]
    grantee: String,
    #[prost(bool, tag = "2")]
    is_negative: bool,
    #[prost(uint32, tag = "3")]
    rights: u32,
}

impl Mailbox {
    pub fn acl(&self) -> impl Iterator<Item = (Identifier, Rights)> {
        self.grants.iter().filter_map(|Grant { grantee, is_negative, rights }| {
            Some((Identifier { grantee: Grantee::from_key(grantee)?, is_negative: *is_negative }, Rights(*rights)))
        })
    }

    /// Of someone who is all of these.
    pub fn rights_of(&self, guest: &[Grantee]) -> Rights {
        let (mut given, mut taken) = (Rights::NONE, Rights::NONE);
        for (Identifier { grantee, is_negative }, rights) in self.acl() {
            if is_negative && (grantee == Grantee::Anyone || guest.contains(&grantee)) {
                taken = taken | rights;
            } else if guest.contains(&grantee) {
                given = given | rights;
            }
        }
        given - taken
    }

    pub(crate) fn grantees(&self) -> impl Iterator<Item = Grantee> {
        self.acl().filter(|(identifier, _)| !identifier.is_negative).map(|(identifier, _)| identifier.grantee)
    }

    pub(crate) fn update_rights(&mut self, identifier: &Identifier, update: RightsUpdate) -> Result<(), Error> {
        let (grantee, is_negative) = (identifier.grantee.key(), identifier.is_negative);
        let position =
            self.grants.iter().position(|grant| grant.grantee == grantee && grant.is_negative == is_negative);
        let before = position.map_or(Rights::NONE, |at| Rights(self.grants.remove(at).rights));
        let Rights(rights) = match update {
            RightsUpdate::Set(rights) => rights,
            RightsUpdate::Add(rights) => before | rights,
            RightsUpdate::Remove(rights) => before - rights,
        };
        if rights != 0 {
            self.grants.insert(position.unwrap_or(self.grants.len()), Grant { grantee, is_negative, rights });
        }
        if self.grants.len() > MAX_GRANTS || self.acl_bytes() > MAX_LIST_BYTES {
            return Err(Error::Limit(format!(
                "a mailbox can name {MAX_GRANTS} users and groups, in {MAX_LIST_BYTES} bytes"
            )));
        }
        Ok(())
    }

    pub(super) fn acl_bytes(&self) -> usize {
        self.grants.iter().map(|grant| grant.grantee.len()).sum()
    }
}
