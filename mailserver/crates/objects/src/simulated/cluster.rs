//! The state of a simulated cluster, and operations on it with no time and no faults.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::Instant;

use crate::local::{Head, KeyChange, Mutation, PoolKind, Stored, Watchers, first_listed, list_page};
use crate::{Error, ListCursor, ListPage, Namespace, ObjectId, Pool, Version};

/// Tells a pool from an earlier one of the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PoolId(u64);

pub(super) struct Cluster {
    pub random: StdRng,
    pub full: bool,
    pub health: crate::Health,
    pub watchers: Watchers,
    epoch: Instant,
    last_version: Version,
    last_pool_id: u64,
    pools: BTreeMap<Pool, (PoolId, PoolKind)>,
    objects: BTreeMap<ObjectId, Object>,
}

#[derive(Default)]
pub(super) struct Object {
    head: Head,
    keys: BTreeMap<String, Bytes>,
    data: Bytes,
}

impl Cluster {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            full: false,
            health: crate::Health::default(),
            watchers: Watchers::default(),
            epoch: Instant::now(),
            last_version: Version(0),
            last_pool_id: 0,
            pools: BTreeMap::new(),
            objects: BTreeMap::new(),
        }
    }

    pub fn add_pool(&mut self, pool: &Pool, kind: PoolKind) {
        self.last_pool_id += 1;
        self.pools.entry(pool.clone()).or_insert((PoolId(self.last_pool_id), kind));
    }

    pub fn delete_pool(&mut self, pool: &Pool) {
        self.pools.remove(pool);
        self.objects.retain(|object, _| object.pool != *pool);
        self.watchers.end_where(|object| object.pool == *pool);
    }

    pub fn pool(&self, pool: &Pool) -> Result<(PoolId, PoolKind), Error> {
        self.pools.get(pool).copied().ok_or_else(|| Error::NoSuchPool(pool.clone()))
    }

    pub fn object(&self, id: &ObjectId) -> Result<&Object, Error> {
        self.objects.get(id).ok_or(Error::NotFound)
    }

    pub fn mutate(&mut self, id: &ObjectId, mutation: Mutation) -> Result<Version, Error> {
        let (_, kind) = self.pool(&id.pool)?;
        // Versions jump, as they do in a placement group, so that nobody comes to count on steps of one.
        let version = Version(self.last_version.0 + self.random.random_range(1..8));
        let before = self.objects.get(id);
        let is_forced = matches!(&mutation, Mutation::Write(op) if !op.has_data());
        let change = mutation.plan(before, kind, version, self.epoch.elapsed())?;
        // An OSD counts objects and data against its space, but not keys.
        let grows = change.head.as_ref().is_some_and(|head| before.is_none_or(|before| head.size > before.head.size));
        if self.full && grows && !is_forced {
            return Err(Error::Full);
        }
        self.last_version = version;
        if change.removes {
            self.objects.remove(id);
            self.watchers.end(id);
        }
        if let Some(head) = change.head {
            let object = self.objects.entry(id.clone()).or_default();
            object.head = head;
            change.keys.into_iter().for_each(|change| object.change_keys(change));
            if let Some(data) = change.data {
                object.data = data;
            }
        }
        Ok(version)
    }

    pub fn list(
        &self,
        pool: &Pool,
        namespace: Option<&Namespace>,
        from: Option<ListCursor>,
        max: usize,
    ) -> Result<ListPage, Error> {
        let sorted = self.objects.range(first_listed(pool, namespace, from)?..).map(|(id, _)| Ok(id.clone()));
        list_page(sorted, pool, namespace, max)
    }
}

impl Object {
    fn change_keys(&mut self, change: KeyChange) {
        match change {
            KeyChange::Set(entries) => self.keys.extend(entries),
            KeyChange::Remove(keys) => keys.iter().for_each(|key| _ = self.keys.remove(key)),
            KeyChange::RemoveRange { start, end } => self.keys.extract_if(start..end, |_, _| true).for_each(drop),
            KeyChange::Clear => self.keys.clear(),
        }
    }
}

impl Stored for Object {
    fn head(&self) -> &Head {
        &self.head
    }

    fn value(&self, key: &str) -> Result<Option<Bytes>, Error> {
        Ok(self.keys.get(key).cloned())
    }

    fn entries(&self, start: Bound<&str>, prefix: &str, max: usize) -> Result<Vec<(String, Bytes)>, Error> {
        let entries = self.keys.range::<str, _>((start, Bound::Unbounded));
        let entries = entries.take_while(|(key, _)| key.starts_with(prefix)).take(max);
        Ok(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    fn data(&self, bytes: Range<u64>) -> Result<Bytes, Error> {
        Ok(self.data.slice(bytes.start as usize..bytes.end as usize))
    }
}
