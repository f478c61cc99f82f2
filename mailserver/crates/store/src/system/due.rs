//! A queue by time: an index whose keys are `<due time>/<id>`, so that what is due is on its first page.

use prost::Message;

use crate::{Error, Index, Store};

/// Items are hints. Push one before the change that needs it, check when it is due whether there is
/// anything to do, and remove it afterwards: then a crash can repeat work but never lose it.
#[derive(Clone)]
pub struct DueQueue(Index);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due<T> {
    /// Seconds since 1970.
    pub time: i64,
    pub id: String,
    pub value: T,
}

impl<T> Due<T> {
    fn key(&self) -> String {
        format!("{:012}/{}", self.time.max(0), self.id)
    }
}

impl Store {
    /// A queue in the admin store. `shards` counts only when it is new, and each look reads them all.
    pub async fn queue(&self, name: &'static str, shards: u32) -> Result<DueQueue, Error> {
        self.index(name, shards).await.map(DueQueue)
    }
}

impl DueQueue {
    pub(super) fn on(index: Index) -> Self {
        Self(index)
    }

    /// Replaces an item of the same time and id.
    pub async fn push<T: Message>(&self, item: &Due<T>) -> Result<(), Error> {
        self.0.set(&item.key(), &item.value).await
    }

    /// The earliest items that are due by `now`, at most 1,024. They stay until they are removed.
    pub async fn due<T: Message + Default>(&self, now: i64, max: usize) -> Result<Vec<Due<T>>, Error> {
        let parse = |(key, value): (String, T)| {
            let (time, id) = key.split_once('/')?;
            Some(Due { time: time.parse().ok()?, id: id.into(), value })
        };
        Ok(self.0.page("", max).await?.into_iter().filter_map(parse).take_while(|item| item.time <= now).collect())
    }

    pub async fn remove<T>(&self, item: &Due<T>) -> Result<(), Error> {
        self.0.remove(&item.key()).await
    }
}
