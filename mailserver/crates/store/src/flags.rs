//! System flags and keywords (RFC 3501, 2.3.2). `\Recent` is not one of them: it is a watermark.

use std::ops::Deref;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};

use crate::{Error, InvalidName, Rights};

/// With this many on each entry, a full mailbox shard still fits into one RADOS operation.
const MAX_KEYWORD_BYTES: usize = 640;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemFlag {
    Answered = 1,
    Flagged = 2,
    Deleted = 4,
    Seen = 8,
    Draft = 16,
}

impl SystemFlag {
    pub const ALL: [Self; 5] = [Self::Answered, Self::Flagged, Self::Deleted, Self::Seen, Self::Draft];
}

/// Text that both IMAP and JMAP can carry as a keyword (RFC 8621, 4.1.1).
#[derive(Clone, Debug)]
pub struct Keyword(String);

impl Keyword {
    pub fn new(text: &str) -> Result<Self, InvalidName> {
        let allowed = |byte: u8| byte.is_ascii_graphic() && !br#"(){]%*"\"#.contains(&byte);
        if !(1..=255).contains(&text.len()) {
            Err(InvalidName("a keyword has 1 to 255 characters"))
        } else if !text.bytes().all(allowed) {
            Err(InvalidName(r#"a keyword is printable ASCII without space and (){]%*"\"#))
        } else {
            Ok(Self(text.to_owned()))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A set of flags. Keywords keep their spelling, but match in any letter case.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Flags {
    #[prost(uint32, tag = "1")]
    pub(crate) system: u32,
    #[prost(message, required, tag = "2")]
    pub(crate) keywords: Keywords,
}

/// Sorted without regard to case. Clones share them, so that copying an entry allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Keywords(Option<Arc<Vec<String>>>);

impl Keywords {
    fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<String>) -> T) -> T {
        let outcome = change(Arc::make_mut(self.0.get_or_insert_default()));
        self.0.take_if(|all| all.is_empty());
        outcome
    }

    fn retain(&mut self, stays: impl Fn(&str) -> bool) {
        if !self.iter().all(|keyword| stays(keyword)) {
            self.edit(|all| all.retain(|keyword| stays(keyword)));
        }
    }

    pub fn bytes(&self) -> usize {
        self.iter().map(|keyword| keyword.len() + 2).sum()
    }
}

impl Deref for Keywords {
    type Target = [String];

    fn deref(&self) -> &[String] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

/// One repeated field.
impl prost::Message for Keywords {
    fn encode_raw(&self, out: &mut impl BufMut) {
        encoding::string::encode_repeated(1, self, out);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire: WireType,
        from: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        match tag {
            1 => self.edit(|all| encoding::string::merge_repeated(wire, all, from, context)),
            _ => encoding::skip_field(wire, tag, from, context),
        }
    }

    fn encoded_len(&self) -> usize {
        encoding::string::encoded_len_repeated(1, self)
    }

    fn clear(&mut self) {
        self.0 = None;
    }
}

impl Flags {
    pub fn has(&self, flag: SystemFlag) -> bool {
        self.system & flag as u32 != 0
    }

    pub fn with(mut self, flag: SystemFlag) -> Self {
        self.system |= flag as u32;
        self
    }

    pub fn with_keyword(mut self, keyword: Keyword) -> Self {
        self.add_keyword(&keyword.0);
        self
    }

    pub fn has_keyword(&self, keyword: &str) -> bool {
        self.find(keyword).is_ok()
    }

    pub fn system(&self) -> impl Iterator<Item = SystemFlag> {
        SystemFlag::ALL.iter().copied().filter(|flag| self.has(*flag))
    }

    pub fn keywords(&self) -> impl Iterator<Item = &str> {
        self.keywords.iter().map(String::as_str)
    }

    pub(crate) fn only_keywords(&self) -> Self {
        Self { system: 0, keywords: self.keywords.clone() }
    }

    pub fn check_size(&self) -> Result<(), Error> {
        if self.keywords.bytes() > MAX_KEYWORD_BYTES {
            return Err(Error::Limit(format!("the keywords of a message can take at most {MAX_KEYWORD_BYTES} bytes")));
        }
        Ok(())
    }

    fn add_keyword(&mut self, keyword: &str) {
        if let Err(position) = self.find(keyword) {
            self.keywords.edit(|all| all.insert(position, keyword.to_owned()));
        }
    }

    fn find(&self, keyword: &str) -> Result<usize, usize> {
        fn folded(text: &str) -> impl Iterator<Item = u8> {
            text.bytes().map(|byte| byte.to_ascii_lowercase())
        }
        self.keywords.binary_search_by(|held| folded(held).cmp(folded(keyword)))
    }
}

#[derive(Clone, Debug)]
pub enum FlagUpdate {
    Set(Flags),
    /// Leaves those as they are that the rights do not cover.
    SetWithin(Flags, Rights),
    Add(Flags),
    Remove(Flags),
}

impl FlagUpdate {
    /// A keyword that stays keeps its spelling, so that another spelling is not a change.
    pub fn apply(&self, current: &Flags) -> Flags {
        let mut flags = current.clone();
        match self {
            Self::Set(given) => {
                flags.system = given.system;
                flags.keywords.retain(|keyword| given.has_keyword(keyword));
                given.keywords().for_each(|keyword| flags.add_keyword(keyword));
            }
            Self::SetWithin(given, rights) => {
                let kept = Self::Remove(rights.permitted(current)).apply(current);
                flags = Self::Set(Self::Add(rights.permitted(given)).apply(&kept)).apply(current);
            }
            Self::Add(given) => {
                flags.system |= given.system;
                given.keywords().for_each(|keyword| flags.add_keyword(keyword));
            }
            Self::Remove(given) => {
                flags.system &= !given.system;
                flags.keywords.retain(|keyword| !given.has_keyword(keyword));
            }
        }
        flags
    }
}
