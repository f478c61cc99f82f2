//! Some of a mailbox's entries, without holding all of them.

use std::collections::BTreeMap;
use std::ops::Range;

use objects::KeyRange;

use super::Item;
use crate::error::Attempt;
use crate::journal::Reader;
use crate::layout::{self, PACK_PREFIX, UIDS_PER_PACK};
use crate::mailbox::Pack;
use crate::{Account, Entry, Error, Mailbox, OpenMailbox, Uid, UidValidity, format};

const PACKS_PER_READ: u32 = 8;

/// The first `max` in the range.
pub(super) async fn entries_in(
    reader: &Reader,
    mailbox: &Mailbox,
    uids: Range<Uid>,
    max: usize,
) -> Attempt<Vec<Entry>> {
    let (size, mut found, mut next) = (mailbox.shard_size, Vec::new(), uids.start.0);
    while next < uids.end.0 && found.len() < max {
        let wanted = layout::shard_of(Uid(next), size);
        let Some(&shard) = mailbox.shards.get(mailbox.shards.partition_point(|shard| *shard < wanted)) else { break };
        let start = next.max(shard.saturating_mul(size).saturating_add(1));
        if start >= uids.end.0 {
            break;
        }
        let after = start.checked_sub(UIDS_PER_PACK).map(|uid| layout::pack(mailbox.id, Uid(uid), size).name);
        let packs = ((uids.end.0 - 1) / UIDS_PER_PACK - start / UIDS_PER_PACK + 1).min(PACKS_PER_READ);
        let range = KeyRange { prefix: PACK_PREFIX.into(), after: after.unwrap_or_default(), max: packs as usize };
        let (values, last_key) = reader.scan(&layout::shard(mailbox.id, shard), range).await?;

        let last_pack = last_key.and_then(|key| key.strip_prefix(PACK_PREFIX)?.parse::<u32>().ok());
        let shard_end =
            if size == 0 { u32::MAX } else { shard.saturating_add(1).saturating_mul(size).saturating_add(1) };
        let end = last_pack.map_or(u32::MAX, |lowest| lowest.saturating_add(UIDS_PER_PACK));
        let covered = start..end.min(shard_end).min(uids.end.0);
        let mut page = BTreeMap::new();
        for value in values.values() {
            page.extend(format::decode::<Pack>(value)?.into_entries().into_iter().map(|entry| (entry.uid, entry)));
        }
        let changes = reader.unapplied_records().flat_map(|record| &record.entries);
        let finals = changes.filter(|changes| changes.mailbox == mailbox.id).flat_map(|changes| changes.finals());
        for (uid, entry) in finals.filter(|(uid, _)| covered.contains(&uid.0)) {
            match entry {
                Some(entry) => page.insert(uid.0, entry.clone()),
                None => page.remove(&uid.0),
            };
        }
        found.extend(page.into_values().filter(|entry| covered.contains(&entry.uid)));
        next = covered.end.max(start + 1);
    }
    found.truncate(max);
    Ok(found)
}

impl OpenMailbox {
    /// The first `max` in the range. Unlike a view, it costs the same however large the mailbox is.
    pub async fn entries_in(&self, uids: Range<Uid>, max: usize) -> Result<Vec<Entry>, Error> {
        let uids = &uids;
        let read = |mut reader: Reader| async move {
            let mailbox = self.header_of(&mut reader).await?;
            entries_in(&reader, &mailbox, uids.clone(), max).await
        };
        self.read(read).await
    }
}

impl Account {
    /// Ask for some hundred at a time.
    pub async fn items(&self, entries: &[&Entry]) -> Result<Vec<Item>, Error> {
        let uidls = self.uidls(UidValidity::default(), entries).await?;
        let item = |(entry, uidl): (&&Entry, _)| Item {
            uid: entry.uid(),
            flags: entry.flags().clone(),
            modseq: Some(entry.modseq()),
            received: Some(entry.received()),
            saved: Some(entry.saved()),
            size: entry.size(),
            uidl: entry.has_uidl().then_some(uidl),
            pop3_order: entry.pop3_order(),
            message: Some(entry.message()),
            twin: None,
        };
        Ok(entries.iter().zip(uidls).map(item).collect())
    }
}
