//! Decides what a write or a lock does to an object.

use std::cmp::Ordering;
use std::time::Duration;

use bytes::Bytes;

use super::{Head, Holder, Stored};
use crate::{Comparison, Error, Lock, LockMode, Version, WriteOp, WriteStep};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolKind {
    Replicated,
    ErasureCoded,
}

pub(crate) enum Mutation {
    Write(WriteOp),
    Lock(Lock, LockMode),
    Unlock(Lock),
}

pub(crate) enum KeyChange {
    Set(Vec<(String, Bytes)>),
    Remove(Vec<String>),
    RemoveRange { start: String, end: String },
    Clear,
}

/// To be stored in the order of its fields.
#[derive(Default)]
pub(crate) struct Change {
    /// The object as it was is gone, with its keys, data and watches.
    pub removes: bool,
    /// `None` if no object is left.
    pub head: Option<Head>,
    pub keys: Vec<KeyChange>,
    pub data: Option<Bytes>,
}

impl Mutation {
    pub(crate) fn plan(
        self,
        before: Option<&impl Stored>,
        pool: PoolKind,
        version: Version,
        now: Duration,
    ) -> Result<Change, Error> {
        let mut change = Change { head: before.map(|object| object.head().clone()), ..Change::default() };
        match self {
            Self::Write(op) => {
                for (index, step) in op.steps.into_iter().enumerate() {
                    if !change.guard_holds(&step, before)? {
                        return Err(Error::GuardFailed { step: index });
                    }
                    change.add(step, pool)?;
                }
            }
            Self::Lock(lock, mode) => {
                match mode {
                    LockMode::Acquire if change.holder(&lock, now).is_some() => return Err(Error::LockBusy),
                    LockMode::Acquire => {}
                    LockMode::Renew => change.require_held(&lock, now)?,
                }
                let holder = Holder { cookie: lock.cookie, expires: now.saturating_add(lock.time_to_live) };
                change.created().locks.insert(lock.name, holder);
            }
            Self::Unlock(lock) => {
                change.require_held(&lock, now)?;
                change.existing()?.locks.remove(&lock.name);
            }
        }
        if let Some(head) = &mut change.head {
            head.version = version;
        }
        Ok(change)
    }
}

impl Change {
    fn existing(&mut self) -> Result<&mut Head, Error> {
        self.head.as_mut().ok_or(Error::NotFound)
    }

    fn created(&mut self) -> &mut Head {
        self.head.get_or_insert_default()
    }

    fn holder(&self, lock: &Lock, now: Duration) -> Option<&Holder> {
        self.head.as_ref()?.locks.get(&lock.name).filter(|holder| holder.expires > now)
    }

    fn require_held(&self, lock: &Lock, now: Duration) -> Result<(), Error> {
        self.holder(lock, now).filter(|holder| holder.cookie == lock.cookie).map(drop).ok_or(Error::LockLost)
    }

    /// Existence follows the steps so far; values are those from before the write.
    fn guard_holds(&mut self, step: &WriteStep, before: Option<&impl Stored>) -> Result<bool, Error> {
        Ok(match step {
            WriteStep::AssertVersion(version) => before.is_some_and(|object| object.head().version == *version),
            WriteStep::CompareKey { key, stored_is, value } => {
                self.existing()?;
                let stored = before.map(|object| object.value(key)).transpose()?.flatten();
                compares(stored.as_ref(), *stored_is, value)
            }
            WriteStep::CompareXattr { name, stored_is, value } => {
                self.existing()?;
                compares(before.and_then(|object| object.head().xattrs.get(name)), *stored_is, value)
            }
            _ => true,
        })
    }

    fn add(&mut self, step: WriteStep, pool: PoolKind) -> Result<(), Error> {
        match step {
            WriteStep::AssertVersion(_) | WriteStep::CompareKey { .. } | WriteStep::CompareXattr { .. } => {}
            WriteStep::Create { exclusive: true } if self.head.is_some() => return Err(Error::Exists),
            WriteStep::Create { .. } => _ = self.created(),
            WriteStep::AssertExists => _ = self.existing()?,
            WriteStep::SetKeys(entries) => {
                self.created();
                self.change_keys(KeyChange::Set(entries), pool)?;
            }
            WriteStep::RemoveKeys(keys) => self.change_keys(KeyChange::Remove(keys), pool)?,
            WriteStep::RemoveKeyRange { start, end } => {
                self.change_keys(KeyChange::RemoveRange { start, end }, pool)?
            }
            WriteStep::ClearKeys => self.change_keys(KeyChange::Clear, pool)?,
            WriteStep::SetXattr { name, value } => _ = self.created().xattrs.insert(name, value),
            WriteStep::RemoveXattr(name) => _ = self.existing()?.xattrs.remove(&name),
            WriteStep::WriteFull(data) => {
                self.created().size = data.len() as u64;
                self.data = Some(data);
            }
            WriteStep::Remove => {
                self.existing()?;
                *self = Self { removes: true, ..Self::default() };
            }
        }
        Ok(())
    }

    fn change_keys(&mut self, change: KeyChange, pool: PoolKind) -> Result<(), Error> {
        if pool == PoolKind::ErasureCoded {
            return Err(Error::Refused("an erasure-coded pool holds no keys".to_owned()));
        }
        self.existing()?;
        self.keys.push(change);
        Ok(())
    }
}

fn compares(stored: Option<&Bytes>, stored_is: Comparison, value: &[u8]) -> bool {
    let wanted = match stored_is {
        Comparison::Equal => Ordering::Equal,
        Comparison::Less => Ordering::Less,
        Comparison::Greater => Ordering::Greater,
    };
    stored.map_or(&[][..], |stored| stored).cmp(value) == wanted
}
