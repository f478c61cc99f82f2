//! What the repository's objects hold: a mark with the version, a BLAKE3 checksum, and JSON under zstd.

use std::fmt;
use std::io::Read;

use bytes::Bytes;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::portable::{Numbers, Outline};
use store::{AccountName, Essentials};

use crate::Error;

const MARK: &[u8] = b"ShardPost backup ";
const VERSION: u8 = b'1';
pub(crate) const MAX_JSON_BYTES: u64 = 256 << 20;
pub(crate) const LEVEL: i32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Checksum(blake3::Hash);

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        checksum.0.to_string()
    }
}

impl TryFrom<String> for Checksum {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// A root, a page or a pack, within its account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId {
    /// The one that wrote it.
    pub backup: u64,
    /// Of its JSON, which in a pack is the table.
    pub checksum: Checksum,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.backup, self.checksum.0)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Owner {
    pub store: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Begun {
    pub time: Timestamp,
    pub essentials: Essentials,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ended {
    Complete(Box<admin_api::Backup>),
    Abandoned,
}

/// An account in one backup.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub account: AccountName,
    /// `None` if it could never be read.
    pub copy: Option<AccountCopy>,
    pub uploaded_bytes: u64,
    /// The first of them are named.
    pub problem_count: u64,
    pub problems: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AccountCopy {
    pub root: ObjectId,
    /// The registry and its commit.
    pub revision: (String, u64),
    pub messages: u64,
    pub bytes: u64,
    /// Its test restore has failed, so nothing is built on it.
    pub is_suspect: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Root {
    pub outline: Outline,
    /// One for each folder of the outline.
    pub listings: Vec<Listing>,
    pub packs: Vec<Pack>,
}

impl Root {
    pub fn pages(&self) -> impl Iterator<Item = ObjectId> {
        self.listings.iter().flat_map(|listing| listing.pages.iter().copied())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub numbers: Option<Numbers>,
    pub pages: Vec<ObjectId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pack {
    pub id: ObjectId,
    /// Where its table starts and ends.
    pub table: (u64, u64),
    /// Of all its messages, and of those that are in use, before compression.
    pub bytes: u64,
    pub used_bytes: u64,
    /// The first and the last number of each run of messages that are in use.
    pub messages: Vec<(u64, u64)>,
}

/// The packs that an unfinished account has so far.
#[derive(Serialize, Deserialize)]
pub(crate) struct Draft {
    pub registry: String,
    pub packs: Vec<Pack>,
}

pub(crate) struct Plain {
    json: Vec<u8>,
    pub checksum: Checksum,
}

impl Plain {
    pub fn of(value: &impl Serialize) -> Result<Self, Error> {
        let json = serde_json::to_vec(value).map_err(|error| Error::Refused(error.to_string()))?;
        if json.len() as u64 > MAX_JSON_BYTES {
            return Err(Error::Refused(format!("a listing can have at most {MAX_JSON_BYTES} bytes")));
        }
        Ok(Self { checksum: Checksum::of(&json), json })
    }

    pub fn seal(&self) -> Result<Bytes, Error> {
        let packed = zstd::bulk::compress(&self.json, LEVEL).map_err(|error| Error::Refused(error.to_string()))?;
        Ok([MARK, &[VERSION], self.checksum.0.as_bytes(), &packed].concat().into())
    }
}

/// `None` unless it is zstd of at most `most` bytes with that checksum.
pub(crate) fn expand(packed: &[u8], most: u64, checksum: Checksum) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(packed).ok()?.take(most).read_to_end(&mut plain).ok()?;
    (Checksum::of(&plain) == checksum).then_some(plain)
}

pub(crate) fn unseal<T: DeserializeOwned>(name: &str, bytes: &[u8], expected: Option<Checksum>) -> Result<T, Error> {
    let damaged = |why| Error::Damaged(format!("{name} {why}"));
    let parts = bytes.strip_prefix(MARK).and_then(<[u8]>::split_first);
    let (version, rest) = parts.ok_or_else(|| damaged("is not part of a backup"))?;
    if *version != VERSION {
        return Err(Error::Refused(format!("{name} has a format that this release does not know")));
    }
    let (checksum, packed) = rest.split_first_chunk().ok_or_else(|| damaged("is cut short"))?;
    let checksum = expected.unwrap_or(Checksum(blake3::Hash::from_bytes(*checksum)));
    let json = expand(packed, MAX_JSON_BYTES, checksum).ok_or_else(|| damaged("fails its checksum"))?;
    // The parser's message could quote a key.
    serde_json::from_slice(&json).map_err(|_| damaged("does not hold what its name says"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_changed_or_missing_byte_gives_another_value() {
        let value = vec!["some text".to_owned(); 20];
        let sealed = Plain::of(&value).unwrap().seal().unwrap();
        assert_eq!(unseal::<Vec<String>>("x", &sealed, None).unwrap(), value);
        for at in 0..sealed.len() {
            let mut changed = sealed.to_vec();
            changed[at] ^= 1;
            assert!(unseal::<Vec<String>>("x", &changed, None).ok().is_none_or(|read| read == value), "{at}");
            assert!(unseal::<Vec<String>>("x", &sealed[..at], None).is_err(), "{at}");
        }
        assert!(matches!(unseal::<Vec<String>>("x", &sealed, Some(Checksum::of(b"other"))), Err(Error::Damaged(_))));
    }
}
