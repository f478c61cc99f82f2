//! The names of the repository's objects, and typed access to them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use store::AccountName;

use crate::Error;
use crate::format::{Checksum, Entry, MAX_JSON_BYTES, ObjectId, Plain, Root, unseal};

pub(crate) const REQUESTS_AT_ONCE: usize = 16;
pub(crate) const OWNER: &str = "owner";
pub(crate) const BEGUN: &str = "begun";
pub(crate) const ENDED: &str = "ended";
pub(crate) const CATALOG: &str = "catalog";

/// Stands for an account in every path, so that no name can lead out of its place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AccountKey(String);

impl AccountKey {
    pub fn of(name: &AccountName) -> Self {
        Self(Checksum::of(name.as_str().as_bytes()).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        Checksum::try_from(text.to_owned()).ok().map(|checksum| Self(checksum.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn shard(&self) -> &str {
        &self.0[..2]
    }

    pub fn entry(&self, backup: u64) -> Path {
        numbered(CATALOG, backup).join(self.shard()).join(self.as_str())
    }

    pub fn folder(&self) -> Path {
        Path::from("accounts").join(self.as_str())
    }

    pub fn object(&self, id: ObjectId) -> Path {
        self.folder().join(id.to_string())
    }

    pub fn draft(&self, backup: u64) -> Path {
        self.folder().join(format!("{backup}-draft"))
    }
}

pub(crate) fn numbered(folder: &str, backup: u64) -> Path {
    Path::from(folder).join(backup.to_string())
}

#[derive(Clone)]
pub(crate) struct Repository(pub Arc<dyn ObjectStore>);

impl Repository {
    pub async fn get<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>, Error> {
        self.bytes(path).await?.map(|bytes| unseal(path.as_ref(), &bytes, None)).transpose()
    }

    /// A root or a page.
    pub async fn object<T: DeserializeOwned>(&self, account: &AccountKey, id: ObjectId) -> Result<T, Error> {
        let path = account.object(id);
        unseal(path.as_ref(), &self.bytes(&path).await?.ok_or_else(|| missing(&path))?, Some(id.checksum))
    }

    pub async fn entry(&self, backup: u64, account: &AccountKey) -> Result<Option<Entry>, Error> {
        let path = account.entry(backup);
        match self.get::<Entry>(&path).await? {
            Some(entry) if AccountKey::of(&entry.account) != *account => {
                Err(Error::Damaged(format!("{path} is of another account")))
            }
            entry => Ok(entry),
        }
    }

    async fn bytes(&self, path: &Path) -> Result<Option<Bytes>, Error> {
        match self.0.get(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Ok(found) if found.meta.size > MAX_JSON_BYTES => Err(Error::Damaged(format!("{path} is too large"))),
            found => Ok(Some(found?.bytes().await?)),
        }
    }

    pub async fn size(&self, path: &Path) -> Result<Option<u64>, Error> {
        match self.0.head(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.size)),
        }
    }

    /// Of all the account's objects.
    pub async fn sizes(&self, account: &AccountKey) -> Result<HashMap<Path, u64>, Error> {
        self.list(&account.folder()).map_ok(|object| (object.location, object.size)).try_collect().await
    }

    /// Whether this root and all that it names are there.
    pub async fn has_all(&self, account: &AccountKey, root: ObjectId) -> Result<bool, Error> {
        let Some(root) = unless_damaged(self.object::<Root>(account, root).await)? else { return Ok(false) };
        let sizes = self.sizes(account).await?;
        Ok(root.pages().all(|page| sizes.contains_key(&account.object(page)))
            && root.packs.iter().all(|pack| sizes.get(&account.object(pack.id)) == Some(&pack.table.1)))
    }

    pub async fn put(&self, path: &Path, bytes: Bytes) -> Result<(), Error> {
        Ok(self.0.put(path, bytes.into()).await.map(drop)?)
    }

    /// False if it is there already, which may be through an earlier attempt at the same request.
    pub async fn create(&self, path: &Path, value: &impl Serialize) -> Result<bool, Error> {
        match self.0.put_opts(path, Plain::of(value)?.seal()?.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            done => Ok(done.map(|_| true)?),
        }
    }

    pub async fn delete(&self, paths: Vec<Path>) -> Result<(), Error> {
        let mut results = self.0.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// At any depth, in no order.
    pub fn list(&self, folder: &Path) -> BoxStream<'static, Result<ObjectMeta, Error>> {
        self.0.list(Some(folder)).map_err(Error::from).boxed()
    }

    /// The accounts with an entry below this part of the catalog, in no order.
    pub fn accounts(&self, folder: &Path) -> BoxStream<'static, Result<AccountKey, Error>> {
        let key = |object: ObjectMeta| std::future::ready(Ok(object.location.filename().and_then(AccountKey::parse)));
        self.list(folder).try_filter_map(key).boxed()
    }

    /// The names of the objects and folders directly in a folder.
    pub async fn names(&self, folder: &Path) -> Result<BTreeSet<String>, Error> {
        let found = self.0.list_with_delimiter(Some(folder)).await?;
        let paths = found.common_prefixes.iter().chain(found.objects.iter().map(|object| &object.location));
        Ok(paths.filter_map(|path| path.filename().map(String::from)).collect())
    }

    pub async fn numbers(&self, folder: &str) -> Result<BTreeSet<u64>, Error> {
        Ok(self.names(&folder.into()).await?.iter().filter_map(|name| name.parse().ok()).collect())
    }
}

pub(crate) fn missing(path: &Path) -> Error {
    Error::Damaged(format!("{path} is missing"))
}

/// For what is only built on, and can be done without.
pub(crate) fn unless_damaged<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error @ Error::Damaged(_)) => {
            tracing::error!(event = "backup_damaged", %error, "an object of the backup repository is passed over");
            Ok(None)
        }
        result => result.map(Some),
    }
}
