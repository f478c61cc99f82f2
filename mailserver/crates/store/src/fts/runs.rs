//! What spares a search most dictionaries: a Bloom filter of the short runs of bytes in each one's words.
//!
//! A run's hash chooses one of the filter's slices, and each slice is a key. So a search reads a few
//! small keys of each block, where the dictionary of its headers alone has some hundred kilobytes.
//!
//! ```text
//! slice = set of the incomplete messages, bits
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use futures::TryStreamExt;
use message::{Pattern, WORD_END};

use super::block::{Part, Set};
use super::objects::Objects;
use super::sealed::damaged;
use super::series::{Slice, Value};
use crate::Error;

/// Shorter runs are in every block. This and the hash are a storage format.
const RUN_BYTES: usize = 5;
/// By part. So many dictionaries, some hundred kilobytes, are simply read and stay in the cache.
const FEW_DICTIONARIES: [usize; 2] = [16, 4];
/// Which of a pattern's slices each round reads. The first reads every block's, and leaves few for the others.
const ROUNDS: [Range<usize>; 3] = [0..1, 1..4, 4..8];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run(u64);

fn runs(word: &[u8]) -> impl Iterator<Item = Run> {
    word.windows(RUN_BYTES).map(|run| {
        let value = run.iter().fold(0, |value, byte| value << 8 | u64::from(*byte));
        let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
        Run(((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    })
}

/// The slices, and the bits for each run. Of the runs that are not there, a twentieth seem to be in the
/// filter of the bodies, and a sixth in that of the headers, which has many times more.
fn shape(part: Part, block_size: u64) -> (u8, usize) {
    match part {
        Part::Body => (block_size.div_ceil(8) as u8, 8),
        Part::Headers => (block_size.div_ceil(4) as u8, 4),
    }
}

impl Run {
    fn slice(self, slices: u8) -> u8 {
        ((self.0 >> 56) % u64::from(slices)) as u8
    }

    /// Each as a byte and a mask.
    fn bits(self, bytes: usize) -> [(usize, u8); 2] {
        [self.0 >> 28, self.0 >> 4]
            .map(|field| (field & 0xff_ffff) as usize % (8 * bytes))
            .map(|bit| (bit / 8, 1 << (bit % 8)))
    }
}

pub(super) fn build<'a>(
    words: impl Iterator<Item = &'a [u8]>,
    incomplete: Set,
    part: Part,
    block_size: u64,
) -> Vec<Vec<u8>> {
    let (slices, bits_per_run) = shape(part, block_size);
    let mut all: Vec<Run> = words.flat_map(runs).collect();
    all.sort_unstable();
    all.dedup();
    let bytes = all.len() * bits_per_run / 8 / usize::from(slices) + 1;
    let mut empty = Vec::new();
    incomplete.write(&mut empty);
    let start = empty.len();
    empty.resize(start + bytes, 0);
    let mut built = vec![empty; slices.into()];
    for run in all {
        run.bits(bytes)
            .into_iter()
            .for_each(|(byte, mask)| built[usize::from(run.slice(slices))][start + byte] |= mask);
    }
    built
}

/// What a word that matches must have, by slice. Nothing for a short pattern.
fn probes(pattern: &Pattern, slices: u8) -> BTreeMap<u8, Vec<Run>> {
    let mut probes: BTreeMap<u8, Vec<Run>> = BTreeMap::new();
    let inner = pattern.as_bytes().split(|byte| *byte == WORD_END as u8);
    inner.flat_map(runs).for_each(|run| probes.entry(run.slice(slices)).or_default().push(run));
    probes
}

/// Whether the dictionary may have all of these, and the incomplete messages.
fn test(mut slice: &[u8], runs: &[Run]) -> Result<(bool, Set), Error> {
    let incomplete =
        Set::read(&mut slice).filter(|_| !slice.is_empty()).ok_or_else(|| damaged("a slice is cut short"))?;
    Ok((runs.iter().flat_map(|run| run.bits(slice.len())).all(|(byte, mask)| slice[byte] & mask != 0), incomplete))
}

impl Objects<'_> {
    pub async fn check_slices(self, blocks: &[u64]) -> Result<(), Error> {
        let mut wanted = Vec::new();
        for part in Part::BOTH {
            for slice in 0..shape(part, self.journal.bounds().block_size()).0 {
                wanted.extend(blocks.iter().map(|block| (Slice(part, slice), *block)));
            }
        }
        let mut pages = self.read(wanted);
        while let Some(page) = pages.try_next().await? {
            page.into_iter().try_for_each(|value| test(&value.sealed.open(&value.key)?, &[]).map(drop))?;
        }
        Ok(())
    }

    /// Takes out those that are not cached and cannot match, and gives their blocks' incomplete messages.
    pub async fn sift(
        self,
        dictionaries: &mut BTreeSet<(u64, Part)>,
        pattern: &Pattern,
        mut visit: impl FnMut(u64, Set),
    ) -> Result<(), Error> {
        let mut unread = dictionaries.clone();
        unread.retain(|(block, part)| self.cached_dictionary(*block, *part).is_none());
        let counts = Part::BOTH.map(|part| unread.iter().filter(|(_, of)| *of == part).count());
        unread.retain(|(_, part)| counts[*part as usize] > FEW_DICTIONARIES[*part as usize]);
        let probes = Part::BOTH.map(|part| probes(pattern, shape(part, self.journal.bounds().block_size()).0));
        for round in ROUNDS {
            let slices_of = |&(block, part): &(u64, Part)| {
                let slices = probes[part as usize].keys().take(round.end).skip(round.start);
                slices.map(move |slice| (Slice(part, *slice), block))
            };
            let mut pages = self.read(unread.iter().flat_map(slices_of).collect::<Vec<_>>());
            while let Some(page) = pages.try_next().await? {
                for Value { series: Slice(part, slice), block, key, sealed } in page {
                    let (may_match, incomplete) = test(&sealed.open(&key)?, &probes[part as usize][&slice])?;
                    visit(block, incomplete);
                    if !may_match && unread.remove(&(block, part)) {
                        dictionaries.remove(&(block, part));
                    }
                }
            }
        }
        Ok(())
    }
}
