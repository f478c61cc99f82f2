//! A mailbox's entries in UID order, in packs, in groups of packs. Clones share all that neither has
//! changed, so a connection can keep the state that its client knows and compare it with the current one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::layout::UIDS_PER_PACK;
use crate::mailbox::node::{Node, Summary, seek};
use crate::{Entry, ModSeq, SystemFlag, Uid};

const PACKS_PER_GROUP: u32 = 64;

type PackNode = Node<Entry>;
type Group = Node<PackNode>;

#[derive(Clone, Debug, Default)]
pub struct Entries(Node<Group>);

/// How to get from one set of entries to another. Each list is in UID order.
#[derive(Debug, Default)]
pub struct Difference<'a> {
    pub added: Vec<&'a Entry>,
    pub changed: Vec<&'a Entry>,
    pub removed: Vec<Uid>,
}

/// Finds any entry, and the one after the last without a search.
pub struct Cursor<'a> {
    entries: &'a Entries,
    position: usize,
    /// Of the pack, from `position` on.
    rest: &'a [Entry],
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn get(&mut self, uid: Uid) -> Option<&'a Entry> {
        self.locate(uid).map(|(_, entry)| entry)
    }

    /// With its position, counted from 0.
    #[inline]
    pub fn locate(&mut self, uid: Uid) -> Option<(usize, &'a Entry)> {
        if self.rest.first().is_none_or(|next| next.uid != uid.0) {
            self.seek(uid)?;
        }
        self.position += 1;
        Some((self.position - 1, self.rest.split_off_first()?))
    }

    fn seek(&mut self, uid: Uid) -> Option<()> {
        let group = self.entries.0.child(group_number(uid))?;
        let pack = group.child(pack_number(uid))?;
        let at = find(&pack.items, uid).ok()?;
        (self.position, self.rest) = (group.offset + pack.offset + at, &pack.items[at..]);
        Some(())
    }
}

fn pack_number(uid: Uid) -> u32 {
    uid.0 / UIDS_PER_PACK
}

fn group_number(uid: Uid) -> u32 {
    pack_number(uid) / PACKS_PER_GROUP
}

fn find(entries: &[Entry], uid: Uid) -> Result<usize, usize> {
    seek(entries, uid.0, |entry| entry.uid)
}

impl Entries {
    pub fn len(&self) -> usize {
        self.0.summary.len
    }

    pub fn is_empty(&self) -> bool {
        self.0.items.is_empty()
    }

    /// Whether one is a clone of the other, and neither has changed since.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.items, &other.0.items)
    }

    pub fn get(&self, uid: Uid) -> Option<&Entry> {
        self.cursor().get(uid)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { entries: self, position: 0, rest: &[] }
    }

    /// The entry at this position, counted from 0.
    pub fn nth(&self, position: usize) -> Option<&Entry> {
        let (group, position) = self.0.child_at(position)?;
        let (pack, position) = group.child_at(position)?;
        pack.items.get(position)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.iter().next_back()
    }

    /// The position of this UID, or else where it would go, as `binary_search` says it.
    pub fn position(&self, uid: Uid) -> Result<usize, usize> {
        let group = self.0.children_from(group_number(uid)).first().ok_or(self.len())?;
        let pack = group.children_from(pack_number(uid)).first().ok_or(group.offset + group.summary.len)?;
        let offset = group.offset + pack.offset;
        find(&pack.items, uid).map(|at| offset + at).map_err(|at| offset + at)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.among(|_| true)
    }

    pub fn range(&self, uids: RangeInclusive<Uid>) -> impl Iterator<Item = &Entry> {
        let (low, high) = uids.into_inner();
        (self.0.children_from(group_number(low)).iter())
            .flat_map(move |group| group.children_from(pack_number(low)))
            .flat_map(move |pack| &pack.items[find(&pack.items, low).unwrap_or_else(|at| at)..])
            .take_while(move |entry| entry.uid() <= high)
    }

    /// This and the next two pass over the packs that have none.
    pub fn changed_since(&self, since: ModSeq) -> impl Iterator<Item = &Entry> {
        self.among(move |summary| summary.modseq > since.0).filter(move |entry| entry.modseq() > since)
    }

    pub fn unseen(&self) -> impl Iterator<Item = &Entry> {
        self.among(|summary| summary.has_unseen).filter(|entry| !entry.flags.has(SystemFlag::Seen))
    }

    /// Some come more than once.
    pub fn keywords(&self) -> impl Iterator<Item = &str> {
        let mut last = None;
        let entries = self.among(|summary| summary.has_keywords).filter(|entry| !entry.flags.keywords.is_empty());
        let unlike_the_last =
            move |entry: &&Entry| last.replace(entry.flags.keywords.clone()).as_ref() != last.as_ref();
        entries.filter(unlike_the_last).flat_map(|entry| entry.flags.keywords())
    }

    /// Sets each UID to its entry, or removes it. A pack is gone through once for each run of changes to it.
    pub fn update<'a>(&mut self, changes: impl IntoIterator<Item = (Uid, Option<&'a Entry>)>) {
        let mut changes = changes.into_iter().peekable();
        while let Some(&(first, _)) = changes.peek() {
            self.0.edit_child(group_number(first), |group| {
                while let Some(&(first, _)) = changes.peek().filter(|next| group_number(next.0) == group_number(first))
                {
                    let run = std::iter::from_fn(|| changes.next_if(|next| pack_number(next.0) == pack_number(first)));
                    let edit = |entries: &mut _| set_in_pack(entries, run);
                    group.edit_child(pack_number(first), |pack| pack.edit_entries(edit));
                }
            });
        }
    }

    /// Costs what differs, plus a pointer comparison for each group.
    pub fn since<'a>(&'a self, older: &Self) -> Difference<'a> {
        let mut difference = Difference::default();
        for (pack, before) in self.packs_not_shared_with(older) {
            for (index, entry) in pack.iter().enumerate() {
                let is_in_step = before.get(index).is_some_and(|twin| twin.uid == entry.uid);
                match if is_in_step { Ok(index) } else { find(before, entry.uid()) } {
                    Ok(at) if before[at] == *entry => {}
                    Ok(_) => difference.changed.push(entry),
                    Err(_) => difference.added.push(entry),
                }
            }
        }
        if older.len() + difference.added.len() > self.len() {
            for (pack, now) in older.packs_not_shared_with(self) {
                difference.removed.extend(pack.iter().map(Entry::uid).filter(|uid| find(now, *uid).is_err()));
            }
        }
        difference
    }

    /// From sorted runs of entries in any order. A pack that straddles two shards comes as two runs.
    pub(crate) fn from_packs(mut runs: Vec<Vec<Entry>>) -> Self {
        runs.sort_by_key(|run| run.first().map(Entry::uid));
        let mut all = Self::default();
        for mut run in runs {
            let Some(first) = run.first().map(Entry::uid) else { continue };
            let add = |entries: &mut Vec<_>| if entries.is_empty() { *entries = run } else { entries.append(&mut run) };
            all.0.edit_child(group_number(first), |group| {
                group.edit_child(pack_number(first), |pack| pack.edit_entries(add))
            });
        }
        all
    }

    fn among(&self, may_have: impl Fn(&Summary) -> bool + Copy) -> impl DoubleEndedIterator<Item = &Entry> {
        let groups = self.0.items.iter().filter(move |group| may_have(&group.summary));
        let packs = groups.flat_map(|group| group.items.iter()).filter(move |pack| may_have(&pack.summary));
        packs.flat_map(|pack| pack.items.iter())
    }

    fn packs_not_shared_with<'a, 'b>(&'a self, other: &'b Self) -> impl Iterator<Item = (&'a [Entry], &'b [Entry])> {
        let packs = self.0.not_shared_with(Some(&other.0)).flat_map(|(group, twin)| group.not_shared_with(twin));
        packs.map(|(pack, twin)| (&pack.items[..], twin.map_or(&[][..], |twin| &twin.items)))
    }
}

pub(super) fn set_in_pack<'a>(entries: &mut Vec<Entry>, finals: impl IntoIterator<Item = (Uid, Option<&'a Entry>)>) {
    let mut next = 0;
    for (uid, value) in finals {
        let found =
            if entries.get(next).is_some_and(|entry| entry.uid == uid.0) { Ok(next) } else { find(entries, uid) };
        match (found, value) {
            (Ok(at), Some(entry)) => (entries[at], next) = (entry.clone(), at + 1),
            (Err(at), Some(entry)) => {
                // Doubling would take twice what the cache counts.
                entries.reserve_exact(if entries.len() == entries.capacity() { 8 } else { 0 });
                entries.insert(at, entry.clone());
            }
            (Ok(at), None) => drop(entries.remove(at)),
            (Err(_), None) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use objects::{Random, SeededRandom};

    use super::*;
    use crate::{Flags, Keyword};

    #[test]
    fn entries_behave_as_a_sorted_map() {
        let random = SeededRandom::new(1);
        // Dense around the ends of packs and groups, with whole ones of both missing between.
        let around = |place| [10, 256, 1024, 16_384, 100_000, u32::MAX - 10][place as usize];
        let any_uid = || Uid(around(random.next_u64() % 6) - 9 + (random.next_u64() % 20) as u32);
        let (mut entries, mut model) = (Entries::default(), BTreeMap::new());
        for round in 0..300 {
            let (older, older_model) = (entries.clone(), model.clone());
            let mut changes = Vec::new();
            for _ in 0..random.next_u64() % 12 {
                let uid = any_uid();
                let flags = match random.next_u64() % 20 {
                    0 => Flags::default(),
                    1 => Flags::default().with_keyword(Keyword::new(&format!("k{}", round % 3)).unwrap()),
                    _ => Flags::default().with(SystemFlag::Seen),
                };
                let entry = Entry { uid: uid.0, modseq: round, flags, ..Entry::default() };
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
            let mut cursor = entries.cursor();
            assert!(uids.iter().map_while(|uid| cursor.locate(*uid)).eq(model.values().enumerate()));
            assert_eq!((cursor.get(high), cursor.get(low)), (model.get(&high), model.get(&low)));
            let since = ModSeq(round.saturating_sub(5));
            assert!(entries.changed_since(since).eq(model.values().filter(|entry| entry.modseq() > since)));
            assert!(entries.unseen().eq(model.values().filter(|entry| !entry.flags.has(SystemFlag::Seen))));
            let keywords = BTreeSet::from_iter(model.values().flat_map(|entry| entry.flags.keywords()));
            assert_eq!(BTreeSet::from_iter(entries.keywords()), keywords);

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
