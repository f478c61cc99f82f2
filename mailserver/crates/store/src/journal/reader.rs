//! Reading keys as they were at one commit: the objects, with the journal laid over them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use objects::{KeyRange, MAX_RANGE_KEYS, Page, ReadOp, ReadReply};

use crate::error::{Attempt, Interrupted};
use crate::ids::Seq;
use crate::journal::puts::Probe;
use crate::journal::{Journal, Position, Record, Snapshot};
use crate::layout::{Key, REGISTRY, SEQ, STAMP};
use crate::{Error, format};

const OBJECTS_AT_ONCE: usize = 8;
const KEYS_PER_READ: usize = 2048;
const MAX_ATTEMPTS: usize = 64;

/// Keys as one object had them. They reflect every commit up to `oldest`, and none after `newest`.
pub(crate) struct Fetched {
    pub(super) object: String,
    pub(super) oldest: Position,
    pub(super) newest: Seq,
    pub(super) values: foldhash::HashMap<String, Option<Bytes>>,
}

/// Reads made ahead of time. A later reader uses those that its snapshot can bring up to date.
pub(crate) type Prefetched = Vec<Arc<Fetched>>;

#[derive(Clone)]
pub(crate) struct Reader {
    pub journal: Arc<Journal>,
    pub snapshot: Arc<Snapshot>,
    pub fetched: Prefetched,
    /// Records decided on top of the snapshot, which may never be committed.
    pub(super) pending: Vec<Arc<Record>>,
}

impl Reader {
    pub(super) fn new(journal: &Arc<Journal>, snapshot: Arc<Snapshot>) -> Self {
        Self { journal: Arc::clone(journal), snapshot, fetched: Vec::new(), pending: Vec::new() }
    }

    /// Runs `work` on ever newer snapshots until it is not overtaken.
    pub async fn consistently<T, F>(mut self, work: impl Fn(Self) -> F) -> Result<T, Error>
    where
        F: Future<Output = Attempt<T>>,
    {
        for _ in 0..MAX_ATTEMPTS {
            match work(self.clone()).await {
                Ok(value) => return Ok(value),
                Err(Interrupted::Failed(error)) => return Err(error),
                Err(Interrupted::Stale) => {}
            }
            match self.journal.cached() {
                Some(newer) if self.snapshot.position.is_before(newer.position) => self.snapshot = newer,
                _ => {
                    let registry_reads = self.fetched.iter().filter(|fetched| fetched.object == REGISTRY);
                    let names = BTreeSet::from_iter(registry_reads.flat_map(|fetched| fetched.values.keys()));
                    let again: Vec<Key> =
                        names.into_iter().map(|name| Key { object: REGISTRY.into(), name: name.clone() }).collect();
                    self = self.journal.refresh(&again).await?;
                }
            }
        }
        Err(Error::Unavailable("the account changes faster than it can be read".into()))
    }

    pub async fn get<T: prost::Message + Default>(&mut self, key: Key) -> Attempt<Option<T>> {
        Ok(self.get_many(&[key]).await?.pop().flatten())
    }

    /// One operation for each object that holds keys which are not known yet.
    pub async fn get_many<T: prost::Message + Default>(&mut self, keys: &[Key]) -> Attempt<Vec<Option<T>>> {
        self.prefetch(keys).await?;
        let decode = |key| match self.known(key).ok_or(Interrupted::Stale)? {
            Some(value) => Ok(Some(format::decode(value)?)),
            None => Ok(None),
        };
        keys.iter().map(decode).collect()
    }

    pub async fn prefetch(&mut self, keys: &[Key]) -> Result<(), Error> {
        let mut unknown: Vec<&Key> = keys.iter().filter(|key| self.known(key).is_none()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        unknown.sort();
        unknown.dedup();
        let groups = unknown.chunk_by(|a, b| a.object == b.object).flat_map(|keys| keys.chunks(KEYS_PER_READ));
        let reads: Vec<_> = groups.map(|keys| self.fetch(keys)).collect();
        let fetched: Prefetched = stream::iter(reads).buffered(OBJECTS_AT_ONCE).try_collect().await?;
        self.fetched.extend(fetched);
        Ok(())
    }

    /// One page of a range. It can be short, or even empty, and still have more behind it: go on
    /// after the key that is returned with it.
    pub async fn scan(&self, object: &str, range: KeyRange) -> Attempt<(BTreeMap<String, Bytes>, Option<String>)> {
        let (mut reply, stamp) = self.journal.read_stamped(object, ReadOp::default().range(range.clone())).await?;
        if stamp > self.snapshot.seq() {
            return Err(Interrupted::Stale);
        }
        let page = reply.pages.pop().unwrap_or_default();
        let end = page.resume_after();
        let covers = |key: &String| {
            key.starts_with(&range.prefix) && *key > range.after && end.as_ref().is_none_or(|end| key <= end)
        };
        let mut values: BTreeMap<String, Bytes> = page.entries.into_iter().collect();
        values.remove(STAMP);
        let puts = self.unapplied_records().flat_map(|record| record.puts_in(object));
        for put in puts.filter(|put| covers(&put.key.name)) {
            match &put.value {
                Some(value) => values.insert(put.key.name.clone(), value.clone()),
                None => values.remove(&put.key.name),
            };
        }
        Ok((values, end))
    }

    /// Oldest first. A value that [`Self::get`] gives lacks no commit but these.
    pub fn recent_records(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.snapshot.window.iter().chain(&self.pending)
    }

    /// Oldest first. The objects may lack these, and no others.
    pub fn unapplied_records(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.snapshot.tail().iter().chain(&self.pending)
    }

    /// For a key that is written outside the journal. The outer `None` means that it was not asked for.
    pub fn as_read(&self, key: &Key) -> Option<Option<&Bytes>> {
        let mut reads = self.fetched.iter().rev().filter(|fetched| fetched.object == key.object);
        reads.find_map(|fetched| fetched.values.get(&key.name)).map(Option::as_ref)
    }

    /// The outer `None` means that the key has to be read.
    fn known(&self, key: &Key) -> Option<Option<&Bytes>> {
        let (mut newest_first, probe) = (self.snapshot.window.iter().chain(&self.pending).rev(), Probe::of(key));
        if let Some(put) = newest_first.find_map(|record| record.puts.get(probe)) {
            return Some(put.value.as_ref());
        }
        let mut usable = self.fetched.iter().rev().filter(|fetched| {
            fetched.object == key.object
                && fetched.oldest.incarnation == self.snapshot.position.incarnation
                && fetched.newest <= self.snapshot.seq()
                && self.snapshot.records_after(fetched.oldest.seq).is_some()
        });
        usable.find_map(|fetched| fetched.values.get(&key.name)).map(Option::as_ref)
    }

    /// All the keys are of one object.
    async fn fetch(&self, keys: &[&Key]) -> Result<Arc<Fetched>, Error> {
        let object = keys.first().map(|key| key.object.clone()).unwrap_or_default();
        let op = ReadOp::default().keys(keys.iter().map(|key| &key.name));
        let (reply, stamp) = self.journal.read_stamped(&object, op).await?;
        let mut values =
            foldhash::HashMap::from_iter(reply.values.into_iter().map(|(name, value)| (name, Some(value))));
        for key in keys {
            if !values.contains_key(&key.name) {
                values.insert(key.name.clone(), None);
            }
        }
        let oldest = self.snapshot.position.at(stamp.max(self.snapshot.applied));
        Ok(Arc::new(Fetched { object, oldest, newest: stamp, values }))
    }
}

impl Journal {
    /// Reads an index object and its stamp together. One that was never written is empty.
    pub(super) async fn read_stamped(&self, object: &str, op: ReadOp) -> Result<(ReadReply, Seq), Error> {
        let stamp_key = if object == REGISTRY { SEQ } else { STAMP };
        let reply = match self.context.objects.read(&self.index_object(object), op.keys([stamp_key])).await {
            Err(objects::Error::NotFound) => ReadReply::default(),
            reply => reply?,
        };
        let stamp = reply.values.get(stamp_key).map(|value| Position::decode(value)).transpose()?;
        Ok((reply, stamp.map(|position| position.seq).unwrap_or_default()))
    }

    /// Every key under these prefixes, without the journal, and the highest stamp among the pages.
    pub async fn read_all(&self, object: &str, prefixes: &[&str]) -> Result<(Vec<(String, Bytes)>, Seq), Error> {
        let whole = |prefix: &&str| KeyRange { prefix: (*prefix).into(), after: String::new(), max: MAX_RANGE_KEYS };
        let mut ranges: Vec<KeyRange> = prefixes.iter().map(whole).collect();
        let (mut values, mut newest) = (Vec::new(), Seq::default());
        while !ranges.is_empty() {
            let (reply, stamp) =
                self.read_stamped(object, ReadOp { ranges: ranges.clone(), ..Default::default() }).await?;
            newest = newest.max(stamp);
            let rest = |(range, page): (KeyRange, &Page)| Some(KeyRange { after: page.resume_after()?, ..range });
            ranges = ranges.into_iter().zip(&reply.pages).filter_map(rest).collect();
            values.extend(reply.pages.into_iter().flat_map(|page| page.entries));
        }
        Ok((values, newest))
    }
}
