//! One memory budget for the state of all accounts. Nothing in it is trusted to be current.

use std::any::Any;
use std::sync::Arc;

use quick_cache::{OptionsBuilder, Weighter};

use crate::ids::Guid;
use crate::{AccountName, Error, MailboxId, MessageNumber};

const TYPICAL_ITEM_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    Snapshot,
    Log,
    Tree,
    Scripts,
    Entries(MailboxId),
    /// By the epoch of the scope.
    Catalog(u64),
    /// By generation, block and part. This and those below never change.
    Dictionary(u64, u64, u8),
    /// By generation and message.
    Words(u64, MessageNumber),
    /// By blob and offset.
    Chunk(Guid, u64),
}

type Key = (AccountName, Slot);

#[derive(Clone)]
struct Item {
    value: Arc<dyn Any + Send + Sync>,
    bytes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Item> for ByBytes {
    fn weight(&self, _: &Key, item: &Item) -> u64 {
        item.bytes + 256
    }
}

pub(crate) struct Cache(quick_cache::sync::Cache<Key, Item, ByBytes>);

impl Cache {
    pub fn new(bytes: u64) -> Result<Self, Error> {
        // An item must fit into one shard, and a large mailbox is a good part of the budget.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(bytes)
            .estimated_items_capacity((bytes / TYPICAL_ITEM_BYTES).max(1) as usize)
            .build()
            .map_err(|error| Error::Limit(error.to_string()))?;
        Ok(Self(quick_cache::sync::Cache::with_options(options, ByBytes, Default::default(), Default::default())))
    }

    pub fn get<T: Send + Sync + 'static>(&self, account: &AccountName, slot: Slot) -> Option<Arc<T>> {
        self.0.get(&(account.clone(), slot))?.value.downcast().ok()
    }

    pub fn put<T: Send + Sync + 'static>(&self, account: &AccountName, slot: Slot, value: Arc<T>, bytes: u64) {
        self.0.insert((account.clone(), slot), Item { value, bytes });
    }

    pub fn clear(&self) {
        self.0.clear();
    }
}
