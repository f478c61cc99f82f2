//! The list of an account's scripts. The store does not look into a script.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use crate::cache::Slot;
use crate::error::{Attempt, Interrupted};
use crate::ids::Guid;
use crate::journal::Reader;
use crate::sieve::{ScriptName, SieveState};
use crate::{Account, Error, layout};

#[derive(Clone, PartialEq, Message)]
pub struct Scripts {
    #[prost(message, optional, tag = "1")]
    pub(super) revision: Option<Guid>,
    /// Sorted by name.
    #[prost(message, repeated, tag = "2")]
    pub(super) entries: Vec<ScriptEntry>,
    #[prost(message, optional, tag = "3")]
    pub(super) active: Option<ScriptName>,
    #[prost(message, required, tag = "4")]
    pub(super) vacation: Vacation,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScriptEntry {
    #[prost(message, required, tag = "1")]
    pub name: ScriptName,
    #[prost(uint64, tag = "2")]
    pub size: u64,
    /// BLAKE3, of the source.
    #[prost(bytes = "bytes", tag = "3")]
    pub digest: Bytes,
    /// Says which key has the source. Slots are used again, so that a purge knows every key.
    #[prost(uint32, tag = "4")]
    pub(super) slot: u32,
}

impl ScriptEntry {
    pub(crate) async fn source(&self, reader: &mut Reader) -> Attempt<Bytes> {
        let source: Option<Bytes> = reader.get(layout::script(self.slot)).await?;
        let damaged =
            || Error::Damaged(format!("the script {:?} is missing or fails its checksum", self.name.as_str()));
        Ok(source.filter(|source| blake3::hash(source) == *self.digest).ok_or_else(damaged)?)
    }
}

/// An automatic reply that is set without a script (RFC 8621 §8).
#[derive(Clone, PartialEq, Eq, Message, serde::Serialize, serde::Deserialize)]
pub struct Vacation {
    #[prost(bool, tag = "1")]
    pub is_enabled: bool,
    /// Seconds since 1970, as is `until`.
    #[prost(sint64, optional, tag = "2")]
    pub from: Option<i64>,
    #[prost(sint64, optional, tag = "3")]
    pub until: Option<i64>,
    #[prost(string, optional, tag = "4")]
    pub subject: Option<String>,
    #[prost(string, optional, tag = "5")]
    pub text: Option<String>,
    #[prost(string, optional, tag = "6")]
    pub html: Option<String>,
}

impl Vacation {
    pub const MAX_BYTES: usize = 128 << 10;

    pub fn is_on_at(&self, time: jiff::Timestamp) -> bool {
        let now = time.as_second();
        self.is_enabled && self.from.is_none_or(|from| from <= now) && self.until.is_none_or(|until| now < until)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScriptError {
    #[error("there is no script of that name")]
    Missing,
    #[error("there is a script of that name already")]
    Exists,
    #[error("the script is active; make it inactive first")]
    Active,
    #[error("an account can have {} scripts", Scripts::MAX_COUNT)]
    TooMany,
    #[error("an account's scripts can take {} bytes together", Scripts::MAX_BYTES)]
    NoRoom,
    #[error(transparent)]
    Store(#[from] Error),
}

impl Scripts {
    pub const MAX_COUNT: usize = 128;
    pub const MAX_BYTES: u64 = 8 << 20;

    pub fn iter(&self) -> impl Iterator<Item = &ScriptEntry> {
        self.entries.iter()
    }

    pub fn get(&self, name: &ScriptName) -> Option<&ScriptEntry> {
        self.entries.get(self.position(name).ok()?)
    }

    pub fn active(&self) -> Option<&ScriptEntry> {
        self.get(self.active.as_ref()?)
    }

    pub fn vacation(&self) -> &Vacation {
        &self.vacation
    }

    /// Whether a script of this name and size could be stored.
    pub fn check_room(&self, name: &ScriptName, size: u64) -> Result<(), ScriptError> {
        let others = || self.iter().filter(|entry| entry.name != *name);
        if others().count() >= Self::MAX_COUNT {
            Err(ScriptError::TooMany)
        } else if others().map(|entry| entry.size).sum::<u64>().saturating_add(size) > Self::MAX_BYTES {
            Err(ScriptError::NoRoom)
        } else {
            Ok(())
        }
    }

    pub(super) fn is_active(&self) -> bool {
        self.active.is_some() || self.vacation.is_enabled
    }

    pub(super) fn active_revision(&self) -> Option<Guid> {
        self.revision.filter(|_| self.is_active())
    }

    fn position(&self, name: &ScriptName) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.name.cmp(name))
    }

    pub(super) fn take(&mut self, name: &ScriptName) -> Result<ScriptEntry, ScriptError> {
        Ok(self.entries.remove(self.position(name).map_err(|_| ScriptError::Missing)?))
    }

    pub(super) fn insert(&mut self, entry: ScriptEntry) -> Result<(), ScriptError> {
        let at = self.position(&entry.name).err().ok_or(ScriptError::Exists)?;
        self.entries.insert(at, entry);
        Ok(())
    }

    /// As of the reader's snapshot. It costs no operation while the list is cached.
    pub(crate) async fn read(reader: &mut Reader) -> Attempt<Arc<Self>> {
        let (journal, state) = (&reader.journal, reader.snapshot.head.sieve);
        match journal.context.cache.get::<Self>(&journal.account, Slot::Scripts) {
            Some(cached) if cached.revision == state.and_then(|state| state.revision) => Ok(cached),
            _ => Self::load(reader).await,
        }
    }

    async fn load(reader: &mut Reader) -> Attempt<Arc<Self>> {
        let list = Arc::new(Self::stored(reader, reader.snapshot.head.sieve).await?);
        if list.revision.is_some() {
            let (journal, bytes) = (&reader.journal, 2 * list.encoded_len() as u64);
            journal.context.cache.put(&journal.account, Slot::Scripts, Arc::clone(&list), bytes);
        }
        Ok(list)
    }

    pub(super) async fn stored(reader: &mut Reader, state: Option<SieveState>) -> Attempt<Self> {
        let Some(state) = state.filter(|state| state.revision.is_some()) else { return Ok(Self::default()) };
        match reader.get::<Self>(layout::scripts()).await {
            Ok(Some(list)) if list.revision == state.revision => Ok(list),
            Ok(_) | Err(Interrupted::Failed(Error::Damaged(_))) => Ok(Self::lost(state)),
            Err(error) => Err(error),
        }
    }

    /// In place of a damaged list, so that mail arrives and scripts can be uploaded again. Its active
    /// script cannot be read, which tells the user.
    fn lost(SieveState { revision, is_active }: SieveState) -> Self {
        let entry = ScriptEntry { name: ScriptName::lost(), ..ScriptEntry::default() };
        Self { revision, active: is_active.then(ScriptName::lost), entries: vec![entry], ..Self::default() }
    }
}

impl Account {
    /// As they are now.
    pub async fn scripts(&self) -> Result<Arc<Scripts>, Error> {
        self.read(&[], |mut reader| async move { Scripts::read(&mut reader).await }).await
    }

    /// Fails with `Outdated` if the script has been replaced or deleted since the entry was read.
    pub async fn script_source(&self, entry: &ScriptEntry) -> Result<Bytes, Error> {
        let read = |mut reader: Reader| async move {
            if Scripts::read(&mut reader).await?.get(&entry.name) != Some(entry) {
                return Err(Error::Outdated.into());
            }
            entry.source(&mut reader).await
        };
        self.read(&[], read).await
    }

    /// What is wrong with them. It costs nothing if there has never been one.
    pub(crate) async fn check_scripts(&self) -> Result<Vec<String>, Error> {
        let load = |mut reader: Reader| async move { Scripts::load(&mut reader).await };
        let (list, mut faults) = (self.journal.reader().await?.consistently(load).await?, Vec::new());
        for entry in list.iter() {
            match self.script_source(entry).await {
                Ok(_) | Err(Error::Outdated) => {}
                Err(Error::Damaged(why)) => faults.push(why),
                Err(error) => return Err(error),
            }
        }
        Ok(faults)
    }
}
