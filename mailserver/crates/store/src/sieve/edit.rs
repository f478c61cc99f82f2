//! The changes to an account's scripts.

use bytes::Bytes;
use prost::Message;

use crate::error::Attempt;
use crate::ids::Guid;
use crate::journal::{Change, Event, Transaction};
use crate::sieve::{ScriptEntry, ScriptError, ScriptName, Scripts, SieveState, Vacation};
use crate::{Account, Error, layout};

impl Account {
    /// In place of one of that name, which stays active if it is.
    pub async fn put_script(&self, name: &ScriptName, source: Bytes) -> Result<(), ScriptError> {
        let digest = Bytes::copy_from_slice(blake3::hash(&source).as_bytes());
        self.commit(Edit::Put { name: name.clone(), source, digest }).await?
    }

    pub async fn delete_script(&self, name: &ScriptName) -> Result<(), ScriptError> {
        self.commit(Edit::Delete(name.clone())).await?
    }

    pub async fn rename_script(&self, from: &ScriptName, to: &ScriptName) -> Result<(), ScriptError> {
        self.commit(Edit::Rename(from.clone(), to.clone())).await?
    }

    /// At most one is active.
    pub async fn activate_script(&self, name: Option<&ScriptName>) -> Result<(), ScriptError> {
        self.commit(Edit::Activate(name.cloned())).await?
    }

    /// Fails with `Outdated` unless it is still `old`.
    pub async fn set_vacation(&self, old: &Vacation, new: Vacation) -> Result<(), Error> {
        if new.encoded_len() > Vacation::MAX_BYTES {
            return Err(Error::Limit(format!("a vacation reply can take {} bytes", Vacation::MAX_BYTES)));
        }
        self.commit(Edit::Vacation(Box::new((old.clone(), new)))).await?.map_err(|_| Error::Outdated)
    }
}

enum Edit {
    Put { name: ScriptName, source: Bytes, digest: Bytes },
    Delete(ScriptName),
    Rename(ScriptName, ScriptName),
    Activate(Option<ScriptName>),
    Vacation(Box<(Vacation, Vacation)>),
}

impl Edit {
    /// Writes nothing if it fails.
    fn apply(&self, list: &mut Scripts, txn: &mut Transaction) -> Result<(), ScriptError> {
        match self {
            Self::Put { name, source, digest } => {
                let size = source.len() as u64;
                list.check_room(name, size)?;
                txn.require_room()?;
                let free = (0..).find(|slot| list.iter().all(|entry| entry.slot != *slot)).unwrap_or_default();
                let slot = list.take(name).map_or(free, |replaced| replaced.slot);
                list.insert(ScriptEntry { name: name.clone(), size, digest: digest.clone(), slot })?;
                txn.put(layout::script(slot), source);
            }
            Self::Delete(name) if list.active.as_ref() == Some(name) => return Err(ScriptError::Active),
            Self::Delete(name) => txn.remove(layout::script(list.take(name)?.slot)),
            Self::Rename(from, to) => {
                let entry = list.get(from).ok_or(ScriptError::Missing)?;
                list.insert(ScriptEntry { name: to.clone(), ..entry.clone() })?;
                list.take(from)?;
                if list.active.as_ref() == Some(from) {
                    list.active = Some(to.clone());
                }
            }
            Self::Activate(Some(name)) if list.get(name).is_none() => return Err(ScriptError::Missing),
            Self::Activate(name) => list.active.clone_from(name),
            Self::Vacation(change) if list.vacation != change.0 => return Err(Error::Outdated.into()),
            Self::Vacation(change) => list.vacation.clone_from(&change.1),
        }
        Ok(())
    }
}

impl Change for Edit {
    type Outcome = Result<(), ScriptError>;
    const EVENT: Event = Event::Scripts;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Self::Outcome> {
        let mut list = Scripts::stored(&mut txn.reader, txn.head.sieve).await?;
        let outcome = self.apply(&mut list, txn);
        if outcome.is_ok() {
            list.revision = Some(Guid::random(&*txn.reader.journal.context.random));
            txn.head.sieve = Some(SieveState { revision: list.revision, is_active: list.is_active() });
            txn.put(layout::scripts(), &list);
        }
        Ok(outcome)
    }
}
