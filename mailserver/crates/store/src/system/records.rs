//! The admin store: one object, `kv.<key>`, for each record, changed by compare-and-swap.

use std::sync::Arc;

use objects::{Namespace, ObjectId, Pool, ReadOp, Version, WriteOp, WriteStep};
use prost::Message;

use crate::context::Context;
use crate::system::{ADMIN, Listing};
use crate::{Error, Store, format};

const PREFIX: &str = "kv.";
pub(super) const VALUE: &str = "value";
const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_UPDATE_ROUNDS: u32 = 32;

/// A write that fails with `Unavailable` may still take effect, under its guard. So let a record say
/// who changed it, and read it again.
#[derive(Clone)]
pub struct Records {
    context: Arc<Context>,
    locate: fn(&Pool, &str) -> ObjectId,
}

/// The state of a record that a change was decided on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(Version);

impl Store {
    pub fn records(&self) -> Records {
        Records::of(&self.context)
    }
}

pub(super) fn record_object(pool: &Pool, key: &str) -> ObjectId {
    ObjectId::new(pool, &Namespace::new(ADMIN), format!("{PREFIX}{key}"))
}

pub(super) fn read_record() -> ReadOp {
    ReadOp::default().keys([VALUE])
}

pub(super) fn decode_record<T: Message + Default>(mut reply: objects::ReadReply) -> Result<T, Error> {
    format::decode(&reply.values.remove(VALUE).unwrap_or_default())
}

pub(super) fn write_record(replaces: Option<Revision>, value: &impl Message) -> WriteOp {
    let guard = replaces.map_or(WriteStep::Create { exclusive: true }, |old| WriteStep::AssertVersion(old.0));
    WriteOp::default().then(guard).set_key(VALUE, format::encode(value))
}

impl Records {
    pub(crate) fn of(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), locate: record_object }
    }

    /// The same in the namespace of what users see of the server.
    pub(crate) fn of_server(context: &Arc<Context>) -> Self {
        Self { locate: |pool, name| ObjectId::new(pool, &Namespace::new("~server"), name), ..Self::of(context) }
    }

    pub async fn get<T: Message + Default>(&self, key: &str) -> Result<Option<(T, Revision)>, Error> {
        match self.context.objects.read(&self.object(key), read_record()).await {
            Ok(reply) => {
                let revision = Revision(reply.version);
                Ok(Some((decode_record(reply)?, revision)))
            }
            Err(objects::Error::NotFound) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Replaces that revision, or with none creates the record. `None` if someone else came first.
    pub async fn put(
        &self,
        key: &str,
        replaces: Option<Revision>,
        value: &impl Message,
    ) -> Result<Option<Revision>, Error> {
        if value.encoded_len() > MAX_RECORD_BYTES {
            return Err(Error::Limit(format!("a record can have at most {MAX_RECORD_BYTES} bytes")));
        }
        self.write(key, write_record(replaces, value)).await
    }

    /// False if the record has changed or gone.
    pub async fn remove(&self, key: &str, revision: Revision) -> Result<bool, Error> {
        let op = WriteOp::default().then(WriteStep::AssertVersion(revision.0)).then(WriteStep::Remove);
        Ok(self.write(key, op).await?.is_some())
    }

    /// Reads, decides and writes until it wins. `decide` gives the new value, or `None` to leave
    /// things as they are. Returns the record as it then is.
    pub async fn update<T: Message + Default>(
        &self,
        key: &str,
        mut decide: impl FnMut(Option<&T>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        for round in 1..=MAX_UPDATE_ROUNDS {
            let (old, revision) = self.get::<T>(key).await?.unzip();
            let Some(new) = decide(old.as_ref()) else { return Ok(old) };
            if self.put(key, revision, &new).await?.is_some() {
                return Ok(Some(new));
            }
            self.context.back_off(round).await;
        }
        Err(Error::Unavailable(format!("other processes keep changing {PREFIX}{key}")))
    }

    /// The keys of all records with this prefix, by a listing: only for rebuilding an index.
    pub async fn list_keys(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut listing =
            Listing::new(&self.context, self.context.pools.store_wide(), Some(Namespace::new(ADMIN)), "backfill");
        let mut keys = Vec::new();
        while let Some(objects) = listing.next().await? {
            let all = objects.iter().filter_map(|object| object.name.strip_prefix(PREFIX));
            keys.extend(all.filter(|key| key.starts_with(prefix)).map(String::from));
        }
        Ok(keys)
    }

    async fn write(&self, key: &str, op: WriteOp) -> Result<Option<Revision>, Error> {
        match self.context.objects.write(&self.object(key), op).await {
            Ok(version) => Ok(Some(Revision(version))),
            Err(objects::Error::GuardFailed { .. } | objects::Error::Exists | objects::Error::NotFound) => {
                self.context.metrics.lost_write("record", "kv");
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn object(&self, key: &str) -> ObjectId {
        (self.locate)(self.context.pools.store_wide(), key)
    }
}
