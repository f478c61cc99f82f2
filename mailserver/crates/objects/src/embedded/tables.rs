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

use super::file::storage_error;
use crate::local::{Change, Head, Holder, KeyChange, Stored, list_page};
use crate::{Error, ListPage, Namespace, ObjectId, Pool, Version};

type Raw = &'static [u8];

const OBJECTS: TableDefinition<Raw, Raw> = TableDefinition::new("objects");
const KEYS: TableDefinition<Raw, Raw> = TableDefinition::new("keys");
const DATA: TableDefinition<Raw, Raw> = TableDefinition::new("data");

/// redb rounds a leaf up to a power of two, so a piece stays just under one.
const PIECE_BYTES: usize = (64 << 10) - 64;

#[derive(Message)]
struct Record {
    /// The version that the object was created with, so never used twice.
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(uint64, tag = "2")]
    version: u64,
    #[prost(uint64, tag = "3")]
    size: u64,
    #[prost(btree_map = "string, bytes", tag = "4")]
    xattrs: BTreeMap<String, Bytes>,
    #[prost(btree_map = "string, message", tag = "5")]
    locks: BTreeMap<String, HolderRecord>,
}

#[derive(Message, PartialEq)]
struct HolderRecord {
    #[prost(string, tag = "1")]
    cookie: String,
    #[prost(uint64, tag = "2")]
    expires_unix_ms: u64,
}

impl Record {
    fn new(number: u64, head: Head) -> Self {
        let record = |Holder { cookie, expires }| HolderRecord {
            cookie,
            expires_unix_ms: expires.as_millis().try_into().unwrap_or(u64::MAX),
        };
        let locks = head.locks.into_iter().map(|(name, holder)| (name, record(holder))).collect();
        Self { number, version: head.version.0, size: head.size, xattrs: head.xattrs, locks }
    }

    fn into_head(self) -> Head {
        let holder = |HolderRecord { cookie, expires_unix_ms }| Holder {
            cookie,
            expires: Duration::from_millis(expires_unix_ms),
        };
        let locks = self.locks.into_iter().map(|(name, record)| (name, holder(record))).collect();
        Head { version: Version(self.version), size: self.size, xattrs: self.xattrs, locks }
    }
}

fn damaged(what: &str) -> Error {
    Error::Unavailable(format!("the embedded store is damaged: {what}"))
}

fn object_key(id: &ObjectId) -> Vec<u8> {
    [id.pool.as_str(), id.namespace.as_str(), &id.name].join("\0").into_bytes()
}

fn parse_object_key(key: &[u8]) -> Option<ObjectId> {
    let (pool, rest) = str::from_utf8(key).ok()?.split_once('\0')?;
    let (namespace, name) = rest.split_once('\0')?;
    Some(ObjectId::new(&Pool::new(pool), &Namespace::new(namespace), name))
}

fn numbered(number: u64, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&number.to_be_bytes(), rest.as_ref()].concat()
}

pub(super) struct Tables<T> {
    objects: T,
    keys: T,
    data: T,
}

pub(super) struct Object<'a, T> {
    tables: &'a Tables<T>,
    pub number: u64,
    head: Head,
}

impl Tables<ReadOnlyTable<Raw, Raw>> {
    pub fn for_reading(transaction: &ReadTransaction) -> Result<Self, Error> {
        let open = |table| transaction.open_table(table).map_err(storage_error);
        Ok(Self { objects: open(OBJECTS)?, keys: open(KEYS)?, data: open(DATA)? })
    }
}

impl<T: ReadableTable<Raw, Raw>> Tables<T> {
    pub fn object(&self, id: &ObjectId) -> Result<Option<Object<'_, T>>, Error> {
        let Some(stored) = self.objects.get(&*object_key(id)).map_err(storage_error)? else { return Ok(None) };
        let record = Record::decode(stored.value()).map_err(|_| damaged("an object's record cannot be read"))?;
        Ok(Some(Object { tables: self, number: record.number, head: record.into_head() }))
    }

    pub fn list(&self, first: &ObjectId, namespace: Option<&Namespace>, max: usize) -> Result<ListPage, Error> {
        let sorted = self.objects.range(&*object_key(first)..).map_err(storage_error)?.map(|entry| {
            let (key, _) = entry.map_err(storage_error)?;
            parse_object_key(key.value()).ok_or_else(|| damaged("an object's name cannot be read"))
        });
        list_page(sorted, &first.pool, namespace, max)
    }
}

impl<'t> Tables<Table<'t, Raw, Raw>> {
    pub fn for_writing(transaction: &'t WriteTransaction) -> Result<Self, Error> {
        let open = |table| transaction.open_table(table).map_err(storage_error);
        Ok(Self { objects: open(OBJECTS)?, keys: open(KEYS)?, data: open(DATA)? })
    }

    /// `before` is the number of the object, if it existed.
    pub fn store(&mut self, id: &ObjectId, before: Option<u64>, change: Change) -> redb::Result {
        let key = object_key(id);
        if let Some(number) = before {
            if change.removes || change.data.is_some() {
                remove_numbered(&mut self.data, number)?;
            }
            if change.removes {
                remove_numbered(&mut self.keys, number)?;
                self.objects.remove(&*key)?;
            }
        }
        let Some(head) = change.head else { return Ok(()) };
        let number = before.unwrap_or(head.version.0);
        self.objects.insert(&*key, &*Record::new(number, head).encode_to_vec())?;
        for change in change.keys {
            self.change_keys(number, change)?;
        }
        for (index, piece) in (0u64..).zip(change.data.unwrap_or_default().chunks(PIECE_BYTES)) {
            self.data.insert(&*numbered(number, index.to_be_bytes()), piece)?;
        }
        Ok(())
    }

    fn change_keys(&mut self, number: u64, change: KeyChange) -> redb::Result {
        match change {
            KeyChange::Set(entries) => entries
                .iter()
                .try_for_each(|(key, value)| self.keys.insert(&*numbered(number, key), &**value).map(drop)),
            KeyChange::Remove(keys) => {
                keys.iter().try_for_each(|key| self.keys.remove(&*numbered(number, key)).map(drop))
            }
            KeyChange::RemoveRange { start, end } => {
                self.keys.retain_in(&*numbered(number, start)..&*numbered(number, end), |_, _| false)
            }
            KeyChange::Clear => remove_numbered(&mut self.keys, number),
        }
    }
}

fn remove_numbered(table: &mut Table<'_, Raw, Raw>, number: u64) -> redb::Result {
    table.retain_in(&*numbered(number, [])..&*numbered(number + 1, []), |_, _| false)
}

impl<T: ReadableTable<Raw, Raw>> Stored for Object<'_, T> {
    fn head(&self) -> &Head {
        &self.head
    }

    fn value(&self, key: &str) -> Result<Option<Bytes>, Error> {
        let value = self.tables.keys.get(&*numbered(self.number, key)).map_err(storage_error)?;
        Ok(value.map(|value| Bytes::copy_from_slice(value.value())))
    }

    fn entries(&self, start: Bound<&str>, prefix: &str, max: usize) -> Result<Vec<(String, Bytes)>, Error> {
        let start = start.map(|start| numbered(self.number, start));
        let prefix = numbered(self.number, prefix);
        let bounds = (start.as_ref().map(Vec::as_slice), Bound::Unbounded);
        let mut entries = Vec::new();
        for entry in self.tables.keys.range(bounds).map_err(storage_error)?.take(max) {
            let (key, value) = entry.map_err(storage_error)?;
            if !key.value().starts_with(&prefix) {
                break;
            }
            let key = str::from_utf8(&key.value()[size_of::<u64>()..]).map_err(|_| damaged("a key is not text"))?;
            entries.push((key.to_owned(), Bytes::copy_from_slice(value.value())));
        }
        Ok(entries)
    }

    fn data(&self, bytes: Range<u64>) -> Result<Bytes, Error> {
        let (start, end) = (bytes.start as usize, bytes.end as usize);
        let mut data = Vec::with_capacity(end - start);
        for index in start / PIECE_BYTES..end.div_ceil(PIECE_BYTES) {
            let key = numbered(self.number, (index as u64).to_be_bytes());
            let piece = self.tables.data.get(&*key).map_err(storage_error)?;
            let offset = index * PIECE_BYTES;
            let wanted = start.saturating_sub(offset)..(end - offset).min(PIECE_BYTES);
            let part = piece.as_ref().and_then(|piece| piece.value().get(wanted));
            data.extend_from_slice(part.ok_or_else(|| damaged("a piece of data is missing"))?);
        }
        Ok(data.into())
    }
}
