//! A sorted index over several objects, so that finding things again needs no listing.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use objects::{Comparison, KeyRange, MAX_RANGE_KEYS, Namespace, ObjectId, Objects, Pool, ReadOp, WriteOp};

use crate::{Error, format};

const SHARDS_AT_ONCE: usize = 16;
const HEAD_KEY: &str = "head";

#[derive(Clone, prost::Message)]
struct IndexHead {
    #[prost(uint32, tag = "1")]
    shards: u32,
}

/// `ix.<name>/head` and `ix.<name>/<nn>`, with each id in the shard that its hash chooses.
pub(crate) struct ShardedIndex {
    objects: Arc<dyn Objects>,
    pool: Pool,
    namespace: Namespace,
    name: &'static str,
    shards: u32,
}

impl ShardedIndex {
    /// `shards` counts only for a new index.
    pub async fn open(
        objects: &Arc<dyn Objects>,
        pool: &Pool,
        namespace: Namespace,
        name: &'static str,
        shards: u32,
    ) -> Result<Self, Error> {
        let head = ObjectId::new(pool, &namespace, format!("ix.{name}/head"));
        let read = || objects.read(&head, ReadOp::default().keys([HEAD_KEY]));
        // Reading first lets a server start on a cluster that is full.
        let mut reply = match read().await {
            Err(objects::Error::NotFound) => {
                set_if_missing(&**objects, &head, HEAD_KEY, format::encode(&IndexHead { shards })).await?;
                read().await?
            }
            reply => reply?,
        };
        let IndexHead { shards } = format::decode(&reply.values.remove(HEAD_KEY).unwrap_or_default())?;
        Ok(Self { objects: Arc::clone(objects), pool: pool.clone(), namespace, name, shards: shards.max(1) })
    }

    /// Leaves an entry that is already there as it is.
    pub async fn insert(&self, id: &str, value: Bytes) -> Result<(), Error> {
        let [a, b, c, d, ..] = *blake3::hash(id.as_bytes()).as_bytes();
        set_if_missing(&*self.objects, &self.shard(u32::from_be_bytes([a, b, c, d]) % self.shards), id, value).await
    }

    /// The first entries after an id, at most 1,024. It reads every shard.
    pub async fn page(&self, after: &str, max: usize) -> Result<BTreeMap<String, Bytes>, Error> {
        let max = max.min(MAX_RANGE_KEYS);
        let read = |shard| async move {
            let op = ReadOp::default().range(KeyRange { prefix: String::new(), after: after.into(), max });
            match self.objects.read(&self.shard(shard), op).await {
                Err(objects::Error::NotFound) => Ok(Vec::new()),
                reply => reply.map(|reply| reply.pages),
            }
        };
        let mut shards = stream::iter(0..self.shards).map(read).buffer_unordered(SHARDS_AT_ONCE);
        let mut first = BTreeMap::new();
        while let Some(pages) = shards.try_next().await? {
            first.extend(pages.into_iter().flat_map(|page| page.entries));
            while first.len() > max {
                first.pop_last();
            }
        }
        Ok(first)
    }

    fn shard(&self, number: u32) -> ObjectId {
        ObjectId::new(&self.pool, &self.namespace, format!("ix.{}/{number:02x}", self.name))
    }
}

async fn set_if_missing(objects: &dyn Objects, object: &ObjectId, key: &str, value: Bytes) -> Result<(), Error> {
    let op = WriteOp::default().create().compare_key(key, Comparison::Equal, Bytes::new()).set_key(key, value);
    match objects.write(object, op).await {
        Ok(_) | Err(objects::Error::GuardFailed { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
