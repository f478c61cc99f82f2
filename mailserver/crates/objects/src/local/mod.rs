//! What an OSD does with an operation, for the back ends that play its part themselves.
//!
//! A mutation is first planned against the stored object, which changes nothing and is the only
//! part that a guard can fail. The back end then stores the resulting [`Change`].

mod listing;
mod plan;
mod read;
mod watchers;

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::time::Duration;

use bytes::Bytes;

pub(crate) use listing::{first_listed, list_page};
pub(crate) use plan::{Change, KeyChange, Mutation, PoolKind};
pub(crate) use read::read;
pub(crate) use watchers::Watchers;

use crate::{Error, Version};

/// The small parts of an object.
#[derive(Clone, Debug, Default)]
pub(crate) struct Head {
    pub version: Version,
    pub size: u64,
    pub xattrs: BTreeMap<String, Bytes>,
    pub locks: BTreeMap<String, Holder>,
}

#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub cookie: String,
    /// From the back end's own epoch.
    pub expires: Duration,
}

/// An object that exists, at one moment.
pub(crate) trait Stored {
    fn head(&self) -> &Head;

    fn value(&self, key: &str) -> Result<Option<Bytes>, Error>;

    /// The first `max` entries from `start` on, for as long as their keys have the prefix.
    fn entries(&self, start: Bound<&str>, prefix: &str, max: usize) -> Result<Vec<(String, Bytes)>, Error>;

    /// `bytes` is not empty and lies within the data.
    fn data(&self, bytes: Range<u64>) -> Result<Bytes, Error>;
}
