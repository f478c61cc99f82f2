//! A compound write: its steps run in order, and all of them take effect or none.

use bytes::Bytes;

use crate::Version;

/// How the stored value must compare with the argument, bytewise. For a key, `Less` and `Greater`
/// need ASCII on both sides: OSDs disagree on where the other bytes sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    Greater,
}

/// Guards see the object as it was before the write, so put them ahead of the changes. A write can
/// have one `AssertVersion`, one `CompareXattr` and any number of `CompareKey`.
#[derive(Clone, Debug)]
pub enum WriteStep {
    /// Creates the object if it is missing; if `exclusive`, fails if it is not.
    Create {
        exclusive: bool,
    },
    AssertExists,
    AssertVersion(Version),
    /// A missing key compares as empty. A missing object is `NotFound` unless a `Create` comes first.
    CompareKey {
        key: String,
        stored_is: Comparison,
        value: Bytes,
    },
    CompareXattr {
        name: String,
        stored_is: Comparison,
        value: Bytes,
    },
    SetKeys(Vec<(String, Bytes)>),
    RemoveKeys(Vec<String>),
    /// From `start` up to but not including `end`.
    RemoveKeyRange {
        start: String,
        end: String,
    },
    ClearKeys,
    SetXattr {
        name: String,
        value: Bytes,
    },
    RemoveXattr(String),
    /// Replaces the data.
    WriteFull(Bytes),
    Remove,
}

#[derive(Clone, Debug, Default)]
pub struct WriteOp {
    pub steps: Vec<WriteStep>,
    pub(crate) is_preparation: bool,
}

impl WriteOp {
    /// For a write that counts for nothing until a later one names it. A back end may answer it before it is
    /// durable and before reads see it, if both are so by the time that they are for any later write.
    pub fn preparation() -> Self {
        Self { is_preparation: true, ..Self::default() }
    }

    pub fn then(mut self, step: WriteStep) -> Self {
        self.steps.push(step);
        self
    }

    pub fn create(self) -> Self {
        self.then(WriteStep::Create { exclusive: false })
    }

    pub fn create_exclusive(self) -> Self {
        self.then(WriteStep::Create { exclusive: true })
    }

    pub fn compare_key(self, key: impl Into<String>, stored_is: Comparison, value: impl Into<Bytes>) -> Self {
        let (key, value) = (key.into(), value.into());
        self.then(WriteStep::CompareKey { key, stored_is, value })
    }

    pub fn set_key(self, key: impl Into<String>, value: impl Into<Bytes>) -> Self {
        self.set_keys(vec![(key.into(), value.into())])
    }

    pub fn set_keys(self, entries: Vec<(String, Bytes)>) -> Self {
        if entries.is_empty() {
            return self;
        }
        self.then(WriteStep::SetKeys(entries))
    }

    pub fn remove_keys(self, keys: Vec<String>) -> Self {
        if keys.is_empty() {
            return self;
        }
        self.then(WriteStep::RemoveKeys(keys))
    }

    pub fn write_full(self, data: impl Into<Bytes>) -> Self {
        self.then(WriteStep::WriteFull(data.into()))
    }

    /// A full cluster takes a write that has none, as the work that frees space needs new records and tombstones.
    pub(crate) fn has_data(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, WriteStep::WriteFull(data) if !data.is_empty()))
    }
}
