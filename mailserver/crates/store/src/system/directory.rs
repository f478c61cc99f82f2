//! The account directory. An account is entered before its registry is created, so that work over
//! all accounts can meet one that does not exist, but never misses one that does.

use std::sync::Arc;

use objects::{Namespace, Objects};

use crate::context::Context;
use crate::system::ShardedIndex;
use crate::{AccountName, Error, Pools, format};

const SHARDS: u32 = 256;

#[derive(Clone, prost::Message)]
struct DirectoryEntry {
    #[prost(sint64, tag = "1")]
    created: i64,
}

pub(crate) async fn open_directory(objects: &Arc<dyn Objects>, pools: &Pools) -> Result<ShardedIndex, Error> {
    ShardedIndex::open(objects, pools.store_wide(), Namespace::new("~accounts"), "accounts", SHARDS).await
}

pub(crate) async fn register_account(context: &Context, account: &AccountName) -> Result<(), Error> {
    context.directory.insert(account.as_str(), format::encode(&DirectoryEntry { created: context.now() })).await
}

pub(crate) async fn list_accounts(
    context: &Context,
    after: Option<&AccountName>,
    max: usize,
) -> Result<Vec<AccountName>, Error> {
    let page = context.directory.page(after.map_or("", AccountName::as_str), max).await?;
    let parse = |name: &String| AccountName::new(name).map_err(|why| Error::Damaged(format!("ix.accounts: {why}")));
    page.keys().map(parse).collect()
}
