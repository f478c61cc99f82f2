//! Small collections of values that a protocol keeps in an account, such as JMAP's identities. The
//! store does not look into a value. Each write of one has a version, which tells what has changed.

use std::collections::BTreeMap;

use bytes::Bytes;
use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::error::Attempt;
use crate::journal::{Change, Event, Head, Reader, Transaction};
use crate::layout::{self, DOCUMENTS};
use crate::{Account, Error, format};

/// Of one collection, which is always read whole.
const MAX_BYTES: usize = 4 << 20;
const MAX_COUNT: usize = 2000;
const MAX_TOMBSTONES: usize = 256;

/// The numbers are a storage format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Collection {
    Identities = 1,
    Submissions = 2,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(crate) struct Versions {
    #[prost(uint64, tag = "1")]
    pub last: u64,
    /// A removal up to this version may be forgotten.
    #[prost(uint64, tag = "2")]
    floor: u64,
}

impl Collection {
    pub(crate) fn versions(self, head: &Head) -> Versions {
        head.collections.get(&(self as u32)).copied().unwrap_or_default()
    }
}

#[derive(Clone, prost::Message)]
pub(crate) struct Document {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(uint64, tag = "2")]
    created: u64,
    #[prost(uint64, tag = "3")]
    changed: u64,
    /// `None` once it is removed.
    #[prost(bytes = "bytes", optional, tag = "4")]
    value: Option<Bytes>,
}

/// A collection at one moment.
#[derive(Clone)]
pub struct Documents {
    versions: Versions,
    all: BTreeMap<String, Document>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DocumentChanges {
    pub created: Vec<String>,
    pub updated: Vec<String>,
    pub destroyed: Vec<String>,
    pub version: u64,
    pub has_more: bool,
}

impl Documents {
    pub fn version(&self) -> u64 {
        self.versions.last
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        self.all.values().filter_map(|document| Some((document.id.as_str(), document.value.as_ref()?)))
    }

    /// At most `max` ids. `None` if it does not remember that far back.
    pub fn changes(&self, since: u64, max: usize) -> Option<DocumentChanges> {
        (self.versions.floor..=self.versions.last).contains(&since).then_some(())?;
        let first_change =
            |document: &Document| if document.created > since { document.created } else { document.changed };
        let mut changed: Vec<_> = self.all.values().filter(|document| document.changed > since).collect();
        changed.sort_by_key(|document| first_change(document));
        let version = changed.get(max).map_or(self.versions.last, |next| first_change(next) - 1);
        let mut changes = DocumentChanges { version, has_more: changed.len() > max, ..Default::default() };
        for document in changed.into_iter().take(max) {
            match (document.created > since, document.value.is_some()) {
                (true, true) => changes.created.push(document.id.clone()),
                (false, true) => changes.updated.push(document.id.clone()),
                (false, false) => changes.destroyed.push(document.id.clone()),
                (true, false) => {}
            }
        }
        Some(changes)
    }
}

pub(crate) async fn read(reader: &Reader, head: &Head, collection: u32) -> Attempt<Documents> {
    let versions = head.collections.get(&collection).copied().unwrap_or_default();
    let (mut all, mut next) = (BTreeMap::new(), (versions.last > 0).then(String::new));
    while let Some(after) = next {
        let range = KeyRange { prefix: layout::document(collection, "").name, after, max: MAX_RANGE_KEYS };
        let values;
        (values, next) = reader.scan(DOCUMENTS, range).await?;
        for value in values.values() {
            let document: Document = format::decode(value)?;
            all.insert(document.id.clone(), document);
        }
    }
    Ok(Documents { versions, all })
}

impl Account {
    pub async fn documents(&self, collection: Collection) -> Result<Documents, Error> {
        self.read(&[], |reader| async move { read(&reader, &reader.snapshot.head, collection as u32).await }).await
    }

    /// Sets or removes all of them, and returns the new version. Fails with `Outdated` unless the
    /// collection is at `version`.
    pub async fn put_documents(
        &self,
        collection: Collection,
        version: u64,
        values: BTreeMap<String, Option<Bytes>>,
    ) -> Result<u64, Error> {
        self.commit(PutDocuments { collection: collection as u32, version, values }).await
    }
}

struct PutDocuments {
    collection: u32,
    version: u64,
    values: BTreeMap<String, Option<Bytes>>,
}

impl Change for PutDocuments {
    type Outcome = u64;
    const EVENT: Event = Event::Documents;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<u64> {
        let Documents { mut versions, mut all } = read(&txn.reader, &txn.head, self.collection).await?;
        if versions.last != self.version {
            return Err(Error::Outdated.into());
        }
        for (id, value) in &self.values {
            let old = all.get(id).filter(|old| old.value.is_some());
            if old.and_then(|old| old.value.as_ref()) != value.as_ref() {
                versions.last += 1;
                let (created, changed) = (old.map_or(versions.last, |old| old.created), versions.last);
                let document = Document { id: id.clone(), created, changed, value: value.clone() };
                txn.put(layout::document(self.collection, id), &document);
                all.insert(id.clone(), document);
            }
        }
        let (live, mut removed): (Vec<_>, Vec<_>) = all.into_values().partition(|document| document.value.is_some());
        if live.len() > MAX_COUNT || live.iter().map(prost::Message::encoded_len).sum::<usize>() > MAX_BYTES {
            return Err(Error::Limit(format!("an account can have {MAX_COUNT} of these, in {MAX_BYTES} bytes")).into());
        }
        removed.sort_by_key(|document| std::cmp::Reverse(document.changed));
        for forgotten in removed.iter().skip(MAX_TOMBSTONES) {
            versions.floor = versions.floor.max(forgotten.changed);
            txn.remove(layout::document(self.collection, &forgotten.id));
        }
        if versions.last != self.version {
            txn.head.collections.insert(self.collection, versions);
        }
        Ok(versions.last)
    }
}

/// For a purge.
pub(crate) async fn forget(txn: &mut Transaction) -> Attempt<()> {
    for collection in Vec::from_iter(txn.head.collections.keys().copied()) {
        let Documents { versions, all } = read(&txn.reader, &txn.head, collection).await?;
        all.keys().for_each(|id| txn.remove(layout::document(collection, id)));
        txn.head.collections.insert(collection, Versions { last: versions.last + 1, floor: versions.last + 1 });
    }
    Ok(())
}
