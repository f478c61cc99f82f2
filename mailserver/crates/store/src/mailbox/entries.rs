//! A mailbox's entries in UID order. Clones share all the packs that neither has changed, so a
//! connection can keep the state that its client knows and compare it with the current one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::layout::UIDS_PER_PACK;
use crate::{Entry, Uid};

#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// Ascending, and none is empty.
    packs: Arc<Vec<Placed>>,
}

#[derive(Clone, Debug)]
struct Placed {
    number: u32,
    /// Entries in the packs before this one.
    offset: usize,
    entries: Arc<Vec<Entry>>,
}

/// How to get from one set of entries to another. Each list is in UID order.
#[derive(Debug, Default)]
pub struct Difference<'a> {
    pub added: Vec<&'a Entry>,
    pub changed: Vec<&'a Entry>,
    pub removed: Vec<Uid>,
}

fn pack_number(uid: Uid) -> u32 {
    uid.0 / UIDS_PER_PACK
}

fn find(entries: &[Entry], uid: Uid) -> Result<usize, usize> {
    entries.binary_search_by_key(&uid, Entry::uid)
}

impl Entries {
    pub fn len(&self) -> usize {
        self.packs.last().map_or(0, |pack| pack.offset + pack.entries.len())
    }

    pub fn is_empty(&self) -> bool {
        self.packs.is_empty()
    }

    pub fn get(&self, uid: Uid) -> Option<&Entry> {
        let entries = &self.pack(pack_number(uid))?.entries;
        entries.get(find(entries, uid).ok()?)
    }

    /// The entry at this position, counted from 0.
    pub fn nth(&self, position: usize) -> Option<&Entry> {
        let pack = self.packs.get(self.packs.partition_point(|pack| pack.offset <= position).checked_sub(1)?)?;
        pack.entries.get(position - pack.offset)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.packs.last()?.entries.last()
    }

    /// The position of this UID, or else where it would go, as `binary_search` says it.
    pub fn position(&self, uid: Uid) -> Result<usize, usize> {
        match self.packs.get(self.first_pack_from(uid)) {
            Some(pack) => find(&pack.entries, uid).map(|at| pack.offset + at).map_err(|at| pack.offset + at),
            None => Err(self.len()),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.packs.iter().flat_map(|pack| pack.entries.iter())
    }

    pub fn range(&self, uids: RangeInclusive<Uid>) -> impl Iterator<Item = &Entry> {
        let (low, high) = uids.into_inner();
        self.packs[self.first_pack_from(low)..]
            .iter()
            .flat_map(move |pack| &pack.entries[pack.entries.partition_point(|entry| entry.uid() < low)..])
            .take_while(move |entry| entry.uid() <= high)
    }

    /// Sets each UID to its entry, or removes it. A call costs one pass over the packs, so give
    /// many changes at once.
    pub fn update<'a>(&mut self, changes: impl IntoIterator<Item = (Uid, Option<&'a Entry>)>) {
        let mut touched: BTreeMap<u32, Vec<Entry>> = BTreeMap::new();
        for (uid, value) in changes {
            let held = || self.pack(pack_number(uid)).map(|pack| pack.entries.to_vec()).unwrap_or_default();
            set_in_pack(touched.entry(pack_number(uid)).or_insert_with(held), uid, value);
        }
        if !touched.is_empty() {
            let kept = self.packs.iter().filter(|pack| !touched.contains_key(&pack.number));
            let mut packs: Vec<_> = kept.map(|pack| Arc::clone(&pack.entries)).collect();
            packs.extend(touched.into_values().map(Arc::new));
            *self = Self::from_packs(packs);
        }
    }

    /// Costs what differs, plus a pointer comparison for each pack.
    pub fn since<'a>(&'a self, older: &Self) -> Difference<'a> {
        let mut difference = Difference::default();
        if Arc::ptr_eq(&self.packs, &older.packs) {
            return difference;
        }
        for (pack, before) in self.packs_not_shared_with(older) {
            for entry in pack {
                match find(before, entry.uid()) {
                    Ok(at) if before[at] == *entry => {}
                    Ok(_) => difference.changed.push(entry),
                    Err(_) => difference.added.push(entry),
                }
            }
        }
        for (pack, now) in older.packs_not_shared_with(self) {
            difference.removed.extend(pack.iter().map(Entry::uid).filter(|uid| find(now, *uid).is_err()));
        }
        difference
    }

    /// From sorted runs of entries in any order. A pack that straddles two shards comes as two runs.
    pub(crate) fn from_packs(mut runs: Vec<Arc<Vec<Entry>>>) -> Self {
        runs.sort_by_key(|run| run.first().map(Entry::uid));
        let mut packs: Vec<Placed> = Vec::with_capacity(runs.len());
        let mut offset = 0;
        for entries in runs {
            let Some(first) = entries.first() else { continue };
            let (number, len) = (pack_number(first.uid()), entries.len());
            match packs.last_mut() {
                Some(last) if last.number == number => Arc::make_mut(&mut last.entries).extend_from_slice(&entries),
                _ => packs.push(Placed { number, offset, entries }),
            }
            offset += len;
        }
        Self { packs: Arc::new(packs) }
    }

    fn packs_not_shared_with<'a, 'b>(&'a self, other: &'b Self) -> impl Iterator<Item = (&'a [Entry], &'b [Entry])> {
        self.packs.iter().filter_map(|pack| match other.pack(pack.number) {
            Some(twin) if Arc::ptr_eq(&twin.entries, &pack.entries) => None,
            twin => Some((pack.entries.as_slice(), twin.map_or(&[][..], |twin| &twin.entries))),
        })
    }

    fn pack(&self, number: u32) -> Option<&Placed> {
        self.packs.get(self.packs.binary_search_by_key(&number, |pack| pack.number).ok()?)
    }

    fn first_pack_from(&self, uid: Uid) -> usize {
        self.packs.partition_point(|pack| pack.number < pack_number(uid))
    }
}

pub(crate) fn set_in_pack(entries: &mut Vec<Entry>, uid: Uid, value: Option<&Entry>) {
    match (find(entries, uid), value) {
        (Ok(at), Some(entry)) => entries[at] = entry.clone(),
        (Err(at), Some(entry)) => entries.insert(at, entry.clone()),
        (Ok(at), None) => drop(entries.remove(at)),
        (Err(_), None) => {}
    }
}

#[cfg(test)]
mod tests {
    use objects::{Random, SeededRandom};

    use super::*;

    #[test]
    fn entries_behave_as_a_sorted_map() {
        let random = SeededRandom::new(1);
        let any_uid = || Uid((random.next_u64() % 1500) as u32);
        let (mut entries, mut model) = (Entries::default(), BTreeMap::new());
        for round in 0..300 {
            let (older, older_model) = (entries.clone(), model.clone());
            let mut changes = Vec::new();
            for _ in 0..random.next_u64() % 12 {
                let uid = any_uid();
                let entry = Entry { uid: uid.0, modseq: round, ..Entry::default() };
                changes.push((uid, random.next_u64().is_multiple_of(2).then_some(entry)));
            }
            entries.update(changes.iter().map(|(uid, entry)| (*uid, entry.as_ref())));
            for (uid, entry) in changes {
                match entry {
                    Some(entry) => model.insert(uid, entry),
                    None => model.remove(&uid),
                };
            }

            assert!(entries.iter().eq(model.values()));
            assert!((0..=model.len()).map_while(|at| entries.nth(at)).eq(model.values()));
            let (low, high) = (any_uid(), any_uid());
            let uids: Vec<Uid> = model.keys().copied().collect();
            assert_eq!(entries.position(low), uids.binary_search(&low));
            assert!(entries.range(low..=high).eq(model.values().filter(|entry| (low..=high).contains(&entry.uid()))));

            let difference = entries.since(&older);
            let before = |entry: &&Entry| older_model.get(&entry.uid());
            assert!(model.values().filter(|entry| before(entry).is_none()).eq(difference.added));
            assert!(
                model.values().filter(|entry| before(entry).is_some_and(|old| old != *entry)).eq(difference.changed)
            );
            assert!(older_model.keys().filter(|uid| !model.contains_key(uid)).eq(&difference.removed));
        }
    }
}
