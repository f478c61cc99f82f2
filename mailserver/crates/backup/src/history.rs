//! Which backups a repository has, and whose it is.

use std::collections::{BTreeMap, BTreeSet};

use admin_api::Backup;
use futures::{StreamExt, TryStreamExt, stream};
use store::StoreId;

use crate::Error;
use crate::format::{Ended, Owner};
use crate::repository::{BEGUN, CATALOG, ENDED, OWNER, REQUESTS_AT_ONCE, Repository, numbered, unless_damaged};

pub(crate) enum State {
    Open,
    Abandoned,
    Complete(Box<Backup>),
    /// Its description is damaged. It is left alone, with all that it names.
    Unknown,
}

/// Every backup that has begun and has not been removed.
pub(crate) struct History(pub BTreeMap<u64, State>);

impl History {
    /// The oldest first.
    pub fn complete(&self) -> impl DoubleEndedIterator<Item = &Backup> {
        self.0.values().filter_map(|state| if let State::Complete(backup) = state { Some(&**backup) } else { None })
    }

    pub fn last_good_before(&self, number: u64, store: &str) -> Option<u64> {
        let good = self.complete().rfind(|backup| backup.number < number && backup.is_good() && backup.store == store);
        good.map(|backup| backup.number)
    }
}

impl Repository {
    pub async fn history(&self) -> Result<History, Error> {
        let state = |number| async move { Ok::<_, Error>((number, self.state(number).await?)) };
        let states = stream::iter(self.numbers(BEGUN).await?).map(state).buffered(REQUESTS_AT_ONCE);
        Ok(History(states.try_collect().await?))
    }

    pub async fn state(&self, number: u64) -> Result<State, Error> {
        Ok(match unless_damaged(self.get(&numbered(ENDED, number)).await)? {
            Some(None) => State::Open,
            Some(Some(Ended::Abandoned)) => State::Abandoned,
            Some(Some(Ended::Complete(backup))) if backup.number == number => State::Complete(backup),
            _ => State::Unknown,
        })
    }

    /// How many accounts of the earlier backup the later one lacks. Even a purged account stays, so any means damage.
    pub async fn lost_accounts(&self, earlier: Option<u64>, later: u64) -> Result<u64, Error> {
        let Some(earlier) = earlier else { return Ok(0) };
        let in_shard = |shard: String| async move {
            let keys = |number| self.accounts(&numbered(CATALOG, number).join(shard.as_str())).try_collect();
            let (before, after): (BTreeSet<_>, BTreeSet<_>) = (keys(earlier).await?, keys(later).await?);
            Ok::<_, Error>(before.difference(&after).count() as u64)
        };
        let shards = stream::iter(self.names(&numbered(CATALOG, earlier)).await?);
        let counts: Vec<u64> = shards.map(in_shard).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(counts.iter().sum())
    }

    /// Makes a repository the store's if it is nobody's.
    pub async fn claim(&self, store: StoreId) -> Result<(), Error> {
        let (path, ours) = (OWNER.into(), Owner { store: store.to_string() });
        if self.get::<Owner>(&path).await?.is_none() {
            if self.history().await?.complete().next_back().is_some_and(|last| last.store != ours.store) {
                return Err(Error::Refused(
                    "the repository has lost its owner, and has another store's backups".into(),
                ));
            }
            self.create(&path, &ours).await?;
        }
        self.require_owner(store).await?;
        if self.create(&path, &ours).await? {
            return Err(Error::Refused("this S3 server ignores If-None-Match, on which backups rely".into()));
        }
        Ok(())
    }

    pub async fn require_owner(&self, store: StoreId) -> Result<(), Error> {
        match self.get::<Owner>(&OWNER.into()).await? {
            Some(owner) if owner.store == store.to_string() => Ok(()),
            Some(owner) => Err(Error::Refused(format!(
                "the repository belongs to the store {}; back up to another place, or restore from it and take it over",
                owner.store
            ))),
            None => Err(Error::Refused("the repository has been emptied".into())),
        }
    }
}
