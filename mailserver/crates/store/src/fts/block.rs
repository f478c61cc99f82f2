//! The postings of one block, in memory and as they are stored.
//!
//! Words are spread over buckets by a hash, and a bucket is one key:
//!
//! ```text
//! bucket  = set of the incomplete messages, entry*
//! entry   = 8 more bytes of the word's hash, its places, set of the messages that have it there
//! set     = count up to 31, an offset for each | 255, 32 bytes of bitmap
//! ```

use std::collections::BTreeMap;
use std::ops::{BitAndAssign, BitOrAssign};

use message::{HeaderText, Places};

use super::lexicon::Lexicon;
use super::sealed::damaged;
use super::word_list::WordList;
use crate::Error;

const BITMAP: u8 = u8::MAX;
const BITMAP_BYTES: usize = 32;
/// Different words of a block, which bound the memory of a fold. Ordinary mail has a fifth of them.
const MAX_WORDS: usize = 200_000;
const MAX_WORD_BYTES: usize = 2 << 20;

/// Offsets in a block, or the numbers of buckets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Set([u8; BITMAP_BYTES]);

impl Set {
    pub fn insert(&mut self, member: u8) {
        self.0[usize::from(member / 8)] |= 1 << (member % 8);
    }

    pub fn remove(&mut self, member: u8) {
        self.0[usize::from(member / 8)] &= !(1 << (member % 8));
    }

    pub fn contains(&self, member: u8) -> bool {
        self.0[usize::from(member / 8)] & (1 << (member % 8)) != 0
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn members(self) -> impl Iterator<Item = u8> {
        (0..).zip(self.quarters()).flat_map(|(quarter, bits): (u8, u64)| {
            let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|rest| *rest != 0).map(move |rest| quarter * 64 + rest.trailing_zeros() as u8)
        })
    }

    fn quarters(self) -> [u64; 4] {
        std::array::from_fn(|index| u64::from_le_bytes(self.0.as_chunks().0[index]))
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self.quarters().map(u64::count_ones).iter().sum::<u32>() {
            count @ ..32 => [count as u8].into_iter().chain(self.members()).for_each(|byte| out.push(byte)),
            _ => out.extend([BITMAP].into_iter().chain(self.0)),
        }
    }

    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        match *bytes.split_off_first()? {
            BITMAP => Some(Self(bytes.split_off(..BITMAP_BYTES)?.try_into().ok()?)),
            count => Some(bytes.split_off(..usize::from(count))?.iter().copied().collect()),
        }
    }
}

impl FromIterator<u8> for Set {
    fn from_iter<I: IntoIterator<Item = u8>>(members: I) -> Self {
        let mut set = Self::default();
        members.into_iter().for_each(|member| set.insert(member));
        set
    }
}

impl BitOrAssign for Set {
    fn bitor_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

impl BitAndAssign for Set {
    fn bitand_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours &= theirs);
    }
}

/// So long that it stands for its word: no search meets two with the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct WordHash {
    pub bucket: u8,
    rest: [u8; 8],
}

impl WordHash {
    pub fn of(word: &[u8], buckets: u64) -> Self {
        let [first, a, b, c, d, e, f, g, h, ..] = *blake3::hash(word).as_bytes();
        Self { bucket: (u64::from(first) % buckets) as u8, rest: [a, b, c, d, e, f, g, h] }
    }
}

/// A dictionary has two parts, so that a search of bodies need not read the ids in headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Part {
    Body,
    Headers,
}

impl Part {
    pub const BOTH: [Self; 2] = [Self::Body, Self::Headers];

    pub fn places(self) -> Places {
        if self == Self::Body { Places::BODY } else { Places(!Places::BODY.0) }
    }

    pub fn meeting(places: Places) -> impl Iterator<Item = Self> {
        Self::BOTH.into_iter().filter(move |part| part.places().meet(places))
    }
}

/// So many neighbours' header texts are one key: enough to compress well, and little to read for one of them.
const HEADERS_PER_GROUP: u8 = 32;

/// By offset in the block. A message can lack one.
#[derive(Clone, prost::Message)]
pub(super) struct HeaderGroup {
    #[prost(btree_map = "uint32, message", tag = "1")]
    texts: BTreeMap<u32, HeaderText>,
}

impl HeaderGroup {
    pub fn number_of(offset: u8) -> u8 {
        offset / HEADERS_PER_GROUP
    }

    pub fn numbers(block_size: u64) -> impl Iterator<Item = u8> + Clone {
        0..block_size.div_ceil(HEADERS_PER_GROUP.into()) as u8
    }

    pub fn into_texts(self) -> impl Iterator<Item = (u8, HeaderText)> {
        self.texts.into_iter().map(|(offset, text)| (offset as u8, text))
    }
}

#[derive(Default)]
pub(super) struct Block {
    pub postings: Vec<(WordHash, Places, Set)>,
    pub incomplete: Set,
    pub words: Lexicon,
    pub headers: Vec<(u8, HeaderText)>,
}

impl Block {
    /// If there are too many words, the messages with the most become incomplete.
    pub fn of(mut lists: Vec<(u8, WordList)>, buckets: u64) -> Self {
        lists.sort_by_cached_key(|(offset, list)| (list.bytes(), *offset));
        let mut incomplete: Set = lists.iter().filter(|(_, list)| list.is_incomplete).map(|(at, _)| *at).collect();
        let size: u64 = lists.iter().map(|(_, list)| list.bytes()).sum();
        let (mut words, mut bytes) = (Lexicon::with_room_for(MAX_WORDS.min(size as usize / 64)), 0);
        let mut postings: Vec<(WordHash, Places, Set)> = Vec::new();
        // Each word's last posting, and each posting's places and the one before it.
        let (mut lasts, mut links) = (Vec::<u32>::new(), Vec::<(Places, Option<u32>)>::new());
        for (offset, list) in &lists {
            list.words().for_each(|(word, places)| {
                let last = words.number_of(word).map(|number| lasts[number]);
                let mut of_word = std::iter::successors(last, |at| links[*at as usize].1).map(|at| at as usize);
                if let Some(at) = of_word.find(|at| links[*at].0 == places) {
                    postings[at].2.insert(*offset);
                } else if postings.len() < MAX_WORDS && bytes < MAX_WORD_BYTES {
                    bytes += word.len();
                    let number = words.add(word, Part::meeting(places));
                    lasts.resize(lasts.len().max(number + 1), 0);
                    lasts[number] = postings.len() as u32;
                    links.push((places, last));
                    let hash = last.map_or_else(|| WordHash::of(word, buckets), |at| postings[at as usize].0);
                    postings.push((hash, places, [*offset].into_iter().collect()));
                } else {
                    incomplete.insert(*offset);
                }
            });
        }
        let headers = lists.into_iter().filter_map(|(offset, list)| Some((offset, list.header?))).collect();
        Self { postings, incomplete, words, headers }
    }

    pub fn dictionary(&self, part: Part) -> WordList {
        // Sorted, they compress best. Comparing their starts as numbers settles nearly every pair.
        let start =
            |word: &[u8]| word.iter().zip((0..8).rev()).map(|(byte, at)| u64::from(*byte) << (8 * at)).sum::<u64>();
        let mut words = Vec::from_iter(self.words.of(part).map(|word| (start(word), word)));
        words.sort_unstable();
        let mut dictionary = WordList::new(words.into_iter().map(|(_, word)| (word, part.places())), false);
        dictionary.incomplete_offsets = self.incomplete.members().collect();
        dictionary
    }

    /// Every group, the empty ones too.
    pub fn header_groups(self, block_size: u64) -> Vec<HeaderGroup> {
        let mut groups = vec![HeaderGroup::default(); HeaderGroup::numbers(block_size).count()];
        for (offset, text) in self.headers {
            groups[usize::from(HeaderGroup::number_of(offset))].texts.insert(offset.into(), text);
        }
        groups
    }

    /// Every bucket, the empty ones too.
    pub fn buckets(&self, count: u64) -> Vec<Vec<u8>> {
        let mut empty = Vec::new();
        self.incomplete.write(&mut empty);
        let mut buckets = vec![empty; count as usize];
        for (hash, places, messages) in &self.postings {
            let bucket = &mut buckets[usize::from(hash.bucket)];
            bucket.extend_from_slice(&hash.rest);
            bucket.push(places.0);
            messages.write(bucket);
        }
        buckets
    }
}

/// Returns the incomplete messages.
pub(super) fn read_bucket(
    bucket: u8,
    mut bytes: &[u8],
    mut visit: impl FnMut(WordHash, Places, Set),
) -> Result<Set, Error> {
    let mut read = || {
        let incomplete = Set::read(&mut bytes)?;
        while let Some((&[rest @ .., places], after)) = bytes.split_first_chunk::<9>() {
            bytes = after;
            visit(WordHash { bucket, rest }, Places(places), Set::read(&mut bytes)?);
        }
        bytes.is_empty().then_some(incomplete)
    };
    read().ok_or_else(|| damaged("a bucket is cut short"))
}
