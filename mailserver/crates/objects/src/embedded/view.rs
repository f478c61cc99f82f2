//! Objects as they are with the deltas laid over the database.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::sync::Arc;

use bytes::Bytes;

use super::delta::{Delta, Layer};
use super::tables::Snapshot;
use crate::local::{Head, Stored, list_page};
use crate::{Error, ListPage, Namespace, ObjectId};

/// All that readers see.
#[derive(Default)]
pub(super) struct Durable {
    /// What is in the log that is being written.
    pub recent: Layer,
    /// What is in the log before it, and on its way into the database.
    pub settling: Arc<Layer>,
    /// `None` while the database is opened again.
    pub snapshot: Option<Arc<Snapshot>>,
    /// Why the last attempt to settle has failed.
    pub trouble: Option<Error>,
}

impl Durable {
    fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        self.snapshot.clone().ok_or_else(|| Error::Unavailable("the embedded store is being opened again".into()))
    }

    /// With later layers over it, the last first. It does no I/O.
    pub fn view(&self, id: &ObjectId, later: &[&Layer]) -> Result<View, Error> {
        let layers = later.iter().copied().chain([&self.recent, &self.settling]);
        Ok(View { deltas: layers.filter_map(|layer| layer.0.get(id).cloned()).collect(), snapshot: self.snapshot()? })
    }

    /// The same for the names from `first` on.
    pub fn listing(&self, first: ObjectId, namespace: Option<&Namespace>) -> Result<Listing, Error> {
        let deltas = self.settling.0.iter().chain(&self.recent.0);
        let is_within = |id: &ObjectId| id.pool == first.pool && namespace.is_none_or(|only| id.namespace == *only);
        let wanted = deltas.filter(|(id, _)| is_within(id) && **id >= first);
        let mut exists = BTreeMap::new();
        exists.extend(wanted.map(|(id, delta)| (id.clone(), delta.record.is_some())));
        Ok(Listing { first, exists, snapshot: self.snapshot()? })
    }
}

pub(super) struct Listing {
    first: ObjectId,
    exists: BTreeMap<ObjectId, bool>,
    snapshot: Arc<Snapshot>,
}

impl Listing {
    pub fn page(&self, namespace: Option<&Namespace>, max: usize) -> Result<ListPage, Error> {
        let is_settled = |id: &Result<ObjectId, Error>| !id.as_ref().is_ok_and(|id| self.exists.contains_key(id));
        let settled = self.snapshot.ids_from(&self.first)?.filter(is_settled).take(max.saturating_add(1));
        let mut ids = settled.collect::<Result<Vec<_>, _>>()?;
        ids.extend(self.exists.iter().filter(|(_, exists)| **exists).map(|(id, _)| id.clone()));
        ids.sort();
        list_page(ids.into_iter().map(Ok), &self.first.pool, namespace, max)
    }
}

/// Of one object, at one moment.
pub(super) struct View {
    /// The last first.
    deltas: Vec<Arc<Delta>>,
    snapshot: Arc<Snapshot>,
}

pub(super) struct Object {
    view: View,
    pub number: u64,
    head: Head,
}

impl View {
    pub fn object(self, id: &ObjectId) -> Result<Option<Object>, Error> {
        let record = match self.deltas.first() {
            Some(last) => last.record.clone(),
            None => self.snapshot.record(id)?,
        };
        Ok(record.map(|record| Object { view: self, number: record.number, head: record.into_head() }))
    }
}

impl Stored for Object {
    fn head(&self) -> &Head {
        &self.head
    }

    fn value(&self, key: &str) -> Result<Option<Bytes>, Error> {
        match self.view.deltas.iter().find_map(|delta| delta.value(key)) {
            Some(value) => Ok(value.cloned()),
            None => self.view.snapshot.value(self.number, key),
        }
    }

    /// Each level gives its first `max` of the keys that no later one speaks for.
    fn entries(&self, start: Bound<&str>, prefix: &str, max: usize) -> Result<Vec<(String, Bytes)>, Error> {
        let View { deltas, snapshot } = &self.view;
        let shows = |level: usize, key: &str| deltas[..level].iter().all(|later| later.value(key).is_none());
        let mut entries = Vec::new();
        for (level, delta) in deltas.iter().enumerate() {
            let keys = delta.keys.range::<str, _>((start, Bound::Unbounded));
            let keys = keys.take_while(|(key, _)| key.starts_with(prefix)).filter(|(key, _)| shows(level, key));
            entries
                .extend(keys.filter_map(|(key, last)| last.value.clone().map(|value| (key.clone(), value))).take(max));
        }
        if !deltas.iter().any(|delta| delta.clears) {
            entries.extend(snapshot.entries(self.number, start, prefix, max, |key| shows(deltas.len(), key))?);
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.truncate(max);
        Ok(entries)
    }

    fn data(&self, bytes: Range<u64>) -> Result<Bytes, Error> {
        let bytes = bytes.start as usize..bytes.end as usize;
        match self.view.deltas.iter().find_map(|delta| delta.data.as_ref()) {
            Some(data) => Ok(data.slice(bytes)),
            None => self.view.snapshot.data(self.number, bytes),
        }
    }
}
