use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::cache::Slot;
use crate::ids::Seq;
use crate::journal::{Journal, Record, Source};
use crate::mailbox::Pack;
use crate::{Entries, Entry, Error, Mailbox, format, layout};

const SHARDS_AT_ONCE: usize = 4;

/// A mailbox at one moment.
#[derive(Clone, Debug)]
pub struct MailboxView {
    pub mailbox: Mailbox,
    pub entries: Entries,
}

/// A header says where the mailbox's entries are.
impl Source for Mailbox {
    type Value = Entries;

    fn slot(&self) -> Slot {
        Slot::Entries(self.id)
    }

    async fn load(&self, journal: &Journal) -> Result<(Entries, Seq), Error> {
        let shards: Vec<_> = stream::iter(self.shards.clone())
            .map(|shard| async move { journal.read_all(&layout::shard(self.id, shard), &[layout::PACK_PREFIX]).await })
            .buffered(SHARDS_AT_ONCE)
            .try_collect()
            .await?;
        let (mut packs, mut newest) = (Vec::new(), Seq::default());
        for (values, stamp) in shards {
            newest = newest.max(stamp);
            for (_, value) in values {
                packs.push(format::decode::<Pack>(&value)?.into_entries());
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok((Entries::from_packs(packs), newest))
    }

    fn apply(&self, entries: &mut Entries, records: &[Arc<Record>]) -> Result<(), Error> {
        let changes = records.iter().flat_map(|record| &record.entries);
        entries.update(changes.filter(|changes| changes.mailbox == self.id).flat_map(|changes| changes.finals()));
        Ok(())
    }

    fn bytes(entries: &Entries) -> u64 {
        ((entries.len() + 4) * size_of::<Entry>()) as u64
    }
}
