//! What writes have done to objects since they were last settled into the database.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::tables::Record;
use crate::ObjectId;
use crate::local::{Change, KeyChange};

/// Of one object. Laying it over a state that has it already changes nothing.
#[derive(Clone, Message)]
pub(super) struct Delta {
    /// `None` if the object is gone.
    #[prost(message, optional, tag = "1")]
    pub record: Option<Record>,
    /// No earlier key is left.
    #[prost(bool, tag = "2")]
    pub clears: bool,
    /// Earlier keys in these are gone.
    #[prost(message, repeated, tag = "3")]
    pub cleared: Vec<Span>,
    #[prost(btree_map = "string, message", tag = "4")]
    pub keys: BTreeMap<String, Final>,
    /// `None` if it is as it was.
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub data: Option<Bytes>,
}

#[derive(Clone, Message)]
pub(super) struct Span {
    #[prost(string, tag = "1")]
    pub start: String,
    #[prost(string, tag = "2")]
    pub end: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Final {
    /// `None` if the key is removed.
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub value: Option<Bytes>,
}

impl Delta {
    /// `before` is the number of the object, if it existed.
    pub fn of(change: Change, before: Option<u64>) -> Self {
        let kept = before.filter(|_| !change.removes);
        let mut delta = Self {
            record: change.head.map(|head| Record::new(kept.unwrap_or(head.version.0), head)),
            clears: kept.is_none(),
            // A copy, as the caller's may be a small part of a large buffer.
            data: change.data.map(|data| Bytes::copy_from_slice(&data)).or(kept.is_none().then(Bytes::new)),
            ..Self::default()
        };
        for change in change.keys {
            match change {
                KeyChange::Set(entries) => entries.into_iter().for_each(|(key, value)| delta.set(key, Some(value))),
                KeyChange::Remove(keys) => keys.into_iter().for_each(|key| delta.set(key, None)),
                KeyChange::RemoveRange { start, end } => delta.clear_span(Span { start, end }),
                KeyChange::Clear => delta.clear_keys(),
            }
        }
        delta
    }

    /// `None` if that is up to what lies below.
    pub fn value(&self, key: &str) -> Option<Option<&Bytes>> {
        let is_cleared = || self.clears || self.cleared.iter().any(|span| (&*span.start..&*span.end).contains(&key));
        self.keys.get(key).map(|last| last.value.as_ref()).or_else(|| is_cleared().then_some(None))
    }

    fn absorb(&mut self, later: Self) {
        if later.clears {
            self.clear_keys();
        }
        later.cleared.into_iter().for_each(|span| self.clear_span(span));
        later.keys.into_iter().for_each(|(key, last)| self.set(key, last.value));
        (self.record, self.data) = (later.record, later.data.or(self.data.take()));
    }

    fn set(&mut self, key: String, value: Option<Bytes>) {
        match value {
            None if self.clears => self.keys.remove(&key),
            value => self.keys.insert(key, Final { value }),
        };
    }

    fn clear_keys(&mut self) {
        (self.clears, self.cleared, self.keys) = (true, Vec::new(), BTreeMap::new());
    }

    fn clear_span(&mut self, span: Span) {
        if span.start >= span.end {
            return;
        }
        self.keys.extract_if(span.start.clone()..span.end.clone(), |_, _| true).for_each(drop);
        match self.cleared.last_mut() {
            // A log is trimmed in spans that touch.
            Some(last) if last.end == span.start => last.end = span.end,
            _ => self.cleared.push(span),
        }
    }
}

/// A reader takes an object's delta with it, and so holds no lock while it reads.
#[derive(Clone, Default)]
pub(super) struct Layer(pub foldhash::HashMap<ObjectId, Arc<Delta>>);

impl Layer {
    pub fn add(&mut self, id: ObjectId, later: Arc<Delta>) {
        match self.0.entry(id) {
            Entry::Occupied(earlier) => Arc::make_mut(earlier.into_mut()).absorb(Arc::unwrap_or_clone(later)),
            Entry::Vacant(slot) => _ = slot.insert(later),
        }
    }

    pub fn absorb(&mut self, later: Self) {
        later.0.into_iter().for_each(|(id, delta)| self.add(id, delta));
    }
}
