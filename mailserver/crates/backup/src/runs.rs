//! Which pack has which message. Messages that came one after the other take the room of one.

use std::collections::BTreeMap;

use crate::format::Pack;

/// From the first number of each run to its last, and the pack's place in a list.
#[derive(Default)]
pub(crate) struct Runs(BTreeMap<u64, (u64, usize)>);

impl Runs {
    pub fn of(packs: &[Pack]) -> Self {
        let mut runs = Self::default();
        for (place, pack) in packs.iter().enumerate() {
            runs.0.extend(pack.messages.iter().map(|(first, last)| (*first, (*last, place))));
        }
        runs
    }

    pub fn pack_of(&self, message: u64) -> Option<usize> {
        self.0.range(..=message).next_back().filter(|(_, (last, _))| message <= *last).map(|(_, (_, pack))| *pack)
    }

    /// The message must not be here yet.
    pub fn insert(&mut self, message: u64, pack: usize) {
        let before = self.0.range(..message).next_back().filter(|(_, run)| **run == (message - 1, pack));
        let first = before.map_or(message, |(first, _)| *first);
        let after = message.checked_add(1).filter(|next| self.0.get(next).is_some_and(|(_, other)| *other == pack));
        let last = after.and_then(|next| self.0.remove(&next)).map_or(message, |(last, _)| last);
        self.0.insert(first, (last, pack));
    }

    /// The packs with their runs, less those that have none.
    pub fn describe(&self, packs: &[Pack]) -> Vec<Pack> {
        let mut packs: Vec<_> = packs.iter().map(|pack| Pack { messages: Vec::new(), ..*pack }).collect();
        for (first, (last, place)) in &self.0 {
            if let Some(pack) = packs.get_mut(*place) {
                pack.messages.push((*first, *last));
            }
        }
        packs.retain(|pack| !pack.messages.is_empty());
        packs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_in_one_pack_become_one_run() {
        let mut runs = Runs::default();
        for (message, pack) in [(3, 0), (1, 0), (2, 0), (4, 1), (0, 0), (6, 1), (u64::MAX, 1)] {
            runs.insert(message, pack);
        }
        let found: Vec<_> = (0..8).map(|message| runs.pack_of(message)).collect();
        assert_eq!(found, [Some(0), Some(0), Some(0), Some(0), Some(1), None, Some(1), None]);
        assert_eq!(runs.0.len(), 4);
    }
}
