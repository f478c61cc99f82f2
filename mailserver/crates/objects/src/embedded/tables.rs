//! How objects lie in redb.
//!
//! | table | key | value |
//! |---|---|---|
//! | `objects` | pool, NUL, namespace, NUL, name | a [`Record`] |
//! | `keys` | the object's number, then the omap key | the omap value |
//! | `data` | the object's number, then the piece's | up to [`PIECE_BYTES`] |

use std::collections::BTreeMap;
use std::ops::{Bound, Range};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};

use super::delta::{Delta, Layer};
use super::file::storage_error;
use crate::local::{Head, Holder};
use crate::{Error, Namespace, ObjectId, Pool, Version};

type Raw = &'static [u8];

const OBJECTS: TableDefinition<Raw, Raw> = TableDefinition::new("objects");
const KEYS: TableDefinition<Raw, Raw> = TableDefinition::new("keys");
const DATA: TableDefinition<Raw, Raw> = TableDefinition::new("data");

/// redb rounds a leaf up to a power of two, so a piece stays just under one.
const PIECE_BYTES: usize = (64 << 10) - 64;

#[derive(Clone, Message)]
pub(super) struct Record {
    /// The version that the object was created with, so never used twice.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(uint64, tag = "2")]
    version: u64,
    #[prost(uint64, tag = "3")]
    size: u64,
    #[prost(btree_map = "string, bytes", tag = "4")]
    xattrs: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, message", tag = "5")]
    locks: BTreeMap<String, HolderRecord>,
}

#[derive(Clone, Message, PartialEq)]
struct HolderRecord {
    #[prost(string, tag = "1")]
    cookie: String,
    #[prost(uint64, tag = "2")]
    expires_unix_ms: u64,
}

impl Record {
    pub fn new(number: u64, head: Head) -> Self {
        let record = |Holder { cookie, expires }| HolderRecord {
            cookie,
            expires_unix_ms: expires.as_millis().try_into().unwrap_or(u64::MAX),
        };
        let locks = head.locks.into_iter().map(|(name, holder)| (name, record(holder))).collect();
        Self { number, version: head.version.0, size: head.size, xattrs: head.xattrs, locks }
    }

    pub fn into_head(self) -> Head {
        let holder = |HolderRecord { cookie, expires_unix_ms }| Holder {
            cookie,
            expires: Duration::from_millis(expires_unix_ms),
        };
        let locks = self.locks.into_iter().map(|(name, record)| (name, holder(record))).collect();
        Head { version: Version(self.version), size: self.size, xattrs: self.xattrs, locks }
    }
}

pub(super) fn damaged(what: &str) -> Error {
    Error::Unavailable(format!("the embedded store is damaged: {what}"))
}

pub(super) fn object_key(id: &ObjectId) -> Vec<u8> {
    [id.pool.as_str(), id.namespace.as_str(), &id.name].join("\0").into_bytes()
}

pub(super) fn parse_object_key(key: &[u8]) -> Result<ObjectId, Error> {
    let parse = || {
        let (pool, rest) = str::from_utf8(key).ok()?.split_once('\0')?;
        let (namespace, name) = rest.split_once('\0')?;
        Some(ObjectId::new(&Pool::new(pool), &Namespace::new(namespace), name))
    };
    parse().ok_or_else(|| damaged("an object's name cannot be read"))
}

fn numbered(number: u64, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&number.to_be_bytes(), rest.as_ref()].concat()
}

pub(super) struct Tables<T> {
    objects: T,
    keys: T,
    data: T,
}

pub(super) type Snapshot = Tables<ReadOnlyTable<Raw, Raw>>;

fn decode_record(stored: &[u8]) -> Result<Record, Error> {
    Record::decode(stored).map_err(|_| damaged("an object's record cannot be read"))
}

impl Snapshot {
    pub fn for_reading(transaction: &ReadTransaction) -> Result<Self, Error> {
        let open = |table| transaction.open_table(table).map_err(storage_error);
        Ok(Self { objects: open(OBJECTS)?, keys: open(KEYS)?, data: open(DATA)? })
    }

    pub fn record(&self, id: &ObjectId) -> Result<Option<Record>, Error> {
        let stored = self.objects.get(&*object_key(id)).map_err(storage_error)?;
        stored.map(|stored| decode_record(stored.value())).transpose()
    }

    pub fn ids_from(&self, first: &ObjectId) -> Result<impl Iterator<Item = Result<ObjectId, Error>>, Error> {
        let entries = self.objects.range(&*object_key(first)..).map_err(storage_error)?;
        Ok(entries.map(|entry| parse_object_key(entry.map_err(storage_error)?.0.value())))
    }

    pub fn value(&self, number: u64, key: &str) -> Result<Option<Bytes>, Error> {
        let value = self.keys.get(&*numbered(number, key)).map_err(storage_error)?;
        Ok(value.map(|value| Bytes::copy_from_slice(value.value())))
    }

    /// The first `max` that are wanted from `start` on, for as long as their keys have the prefix.
    pub fn entries(
        &self,
        number: u64,
        start: Bound<&str>,
        prefix: &str,
        max: usize,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Bytes)>, Error> {
        let (start, prefix) = (start.map(|start| numbered(number, start)), numbered(number, prefix));
        let bounds = (start.as_ref().map(Vec::as_slice), Bound::Unbounded);
        let mut entries = Vec::new();
        for entry in self.keys.range(bounds).map_err(storage_error)? {
            let (key, value) = entry.map_err(storage_error)?;
            if entries.len() == max || !key.value().starts_with(&prefix) {
                break;
            }
            let key = str::from_utf8(&key.value()[size_of::<u64>()..]).map_err(|_| damaged("a key is not text"))?;
            entries.extend(is_wanted(key).then(|| (key.to_owned(), Bytes::copy_from_slice(value.value()))));
        }
        Ok(entries)
    }

    pub fn data(&self, number: u64, Range { start, end }: Range<usize>) -> Result<Bytes, Error> {
        let mut data = Vec::with_capacity(end - start);
        for index in start / PIECE_BYTES..end.div_ceil(PIECE_BYTES) {
            let piece = self.data.get(&*numbered(number, (index as u64).to_be_bytes())).map_err(storage_error)?;
            let offset = index * PIECE_BYTES;
            let wanted = start.saturating_sub(offset)..(end - offset).min(PIECE_BYTES);
            let part = piece.as_ref().and_then(|piece| piece.value().get(wanted));
            data.extend_from_slice(part.ok_or_else(|| damaged("a piece of data is missing"))?);
        }
        Ok(data.into())
    }
}

impl<'t> Tables<Table<'t, Raw, Raw>> {
    pub fn for_writing(transaction: &'t WriteTransaction) -> Result<Self, Error> {
        let open = |table| transaction.open_table(table).map_err(storage_error);
        Ok(Self { objects: open(OBJECTS)?, keys: open(KEYS)?, data: open(DATA)? })
    }

    pub fn store(&mut self, layer: &Layer) -> Result<(), Error> {
        let mut deltas = Vec::from_iter(&layer.0);
        // New objects then go to the ends of the tables.
        deltas.sort_unstable_by_key(|(_, delta)| delta.record.as_ref().map(|record| record.number));
        for (id, delta) in deltas {
            let before = match &delta.record {
                Some(record) => self.objects.insert(&*object_key(id), &*record.encode_to_vec()),
                None => self.objects.remove(&*object_key(id)),
            };
            let before = before.map_err(storage_error)?.map(|stored| decode_record(stored.value())).transpose()?;
            self.store_contents(before.map(|record| record.number), delta).map_err(storage_error)?;
        }
        Ok(())
    }

    /// `before` is the number that the object had, if it existed.
    fn store_contents(&mut self, before: Option<u64>, delta: &Delta) -> redb::Result {
        before.filter(|_| delta.clears).map_or(Ok(()), |number| remove_numbered(&mut self.keys, number))?;
        before.filter(|_| delta.data.is_some()).map_or(Ok(()), |number| remove_numbered(&mut self.data, number))?;
        let Some(Record { number, .. }) = delta.record else { return Ok(()) };
        for span in &delta.cleared {
            self.keys.retain_in(&*numbered(number, &span.start)..&*numbered(number, &span.end), |_, _| false)?;
        }
        for (key, last) in &delta.keys {
            match &last.value {
                Some(value) => self.keys.insert(&*numbered(number, key), &**value)?,
                None => self.keys.remove(&*numbered(number, key))?,
            };
        }
        for (index, piece) in (0u64..).zip(delta.data.as_deref().unwrap_or_default().chunks(PIECE_BYTES)) {
            self.data.insert(&*numbered(number, index.to_be_bytes()), piece)?;
        }
        Ok(())
    }
}

fn remove_numbered(table: &mut Table<'_, Raw, Raw>, number: u64) -> redb::Result {
    table.retain_in(&*numbered(number, [])..&*numbered(number + 1, []), |_, _| false)
}
