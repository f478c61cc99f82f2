//! Reading and writing the objects of one generation. They are outside the journal: nothing in
//! them ever changes, and the head says how much of them counts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use message::HeaderText;
use objects::{Comparison, WriteOp, WriteStep};

use super::block::{Block, HeaderGroup, Part};
use super::sealed::{Sealed, damaged};
use super::series::{Bucket, Dictionary, Headers, ObjectOfKind, Series, Slice, Value};
use super::word_list::WordList;
use super::{Generation, compute, runs};
use crate::Error;
use crate::cache::Slot;
use crate::journal::Journal;

/// In each object: the number of the block after the last that it has.
const THROUGH: &str = "through";
/// A word is in the dictionary of its block or of one of so many before. Looking no further back
/// keeps the cost of a fold the same however large the index is.
const FILTER_BLOCKS: u64 = 32;
pub(super) const OBJECTS_AT_ONCE: usize = 8;

fn packed(key: String, value: &impl prost::Message) -> Result<(String, Bytes), Error> {
    Sealed::pack(&key, value).map(|value| (key, value))
}

fn as_keys(values: &[(String, Bytes)]) -> u64 {
    values.iter().map(|(_, value)| (value.len() as u64 >> 10).max(1)).sum()
}

#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub journal: &'a Journal,
    pub generation: Generation,
}

impl<'a> Objects<'a> {
    /// The blocks whose dictionaries together have all the words of this one.
    pub fn dictionaries_for(self, block: u64) -> Range<u64> {
        block.saturating_sub(FILTER_BLOCKS).max(self.generation.first)..block + 1
    }

    /// Gives the block, the bucket and its bytes.
    pub async fn visit_buckets(
        self,
        wanted: Vec<(u64, u8)>,
        mut visit: impl FnMut(u64, u8, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut pages = self.read(wanted.into_iter().map(|(block, bucket)| (Bucket(bucket), block)));
        while let Some(page) = pages.try_next().await? {
            for Value { series, block, key, sealed } in page {
                visit(block, series.0, &sealed.open(&key)?)?;
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Of these blocks and groups. Gives the block, the offset and its text.
    pub async fn visit_headers(
        self,
        wanted: Vec<(u64, u8)>,
        mut visit: impl FnMut(u64, u8, HeaderText),
    ) -> Result<(), Error> {
        let mut pages = self.read(wanted.into_iter().map(|(block, group)| (Headers(group), block)));
        while let Some(page) = pages.try_next().await? {
            for Value { block, key, sealed, .. } in page {
                sealed.unpack::<HeaderGroup>(&key)?.into_texts().for_each(|(offset, text)| visit(block, offset, text));
                tokio::task::coop::consume_budget().await;
            }
        }
        Ok(())
    }

    pub fn cached_dictionary(self, block: u64, part: Part) -> Option<Arc<WordList>> {
        self.journal
            .context
            .cache
            .get(&self.journal.account, Slot::Dictionary(self.generation.token, block, part as u8))
    }

    /// From the cache where it can, unless the stored ones are to be checked.
    pub async fn visit_dictionaries(
        self,
        wanted: Vec<(u64, Part)>,
        uses_cache: bool,
        mut visit: impl FnMut(u64, Part, &Arc<WordList>),
    ) -> Result<(), Error> {
        let (cache, account) = (&self.journal.context.cache, &self.journal.account);
        let slot = |block, part| Slot::Dictionary(self.generation.token, block, part as u8);
        let mut missing = Vec::new();
        for (block, part) in wanted {
            match self.cached_dictionary(block, part).filter(|_| uses_cache) {
                Some(words) => visit(block, part, &words),
                None => missing.push((Dictionary(part), block)),
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut pages = self.read(missing);
        while let Some(page) = pages.try_next().await? {
            for Value { series: Dictionary(part), block, key, sealed } in page {
                let words = Arc::new(sealed.unpack::<WordList>(&key)?);
                visit(block, part, &words);
                if uses_cache {
                    cache.put(account, slot(block, part), Arc::clone(&words), words.bytes());
                }
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Writes the block after those that the generation has, and returns the generation with it.
    pub async fn append(self, mut block: Block, filters: bool) -> Result<Generation, Error> {
        let (mut generation, number) = (self.generation, self.generation.folded);
        // The filter is what the objects hold, and not what this process meant to write there.
        let earlier = self.dictionaries_for(number).filter(|earlier| filters && *earlier < number);
        let mut known = Vec::new();
        let wanted = earlier.flat_map(|earlier| Part::BOTH.map(|part| (earlier, part))).collect();
        self.visit_dictionaries(wanted, true, |_, part, words| known.push((part, Arc::clone(words)))).await?;

        let (bytes, size) =
            (known.iter().map(|(_, words)| words.bytes()).sum::<u64>(), self.journal.bounds().block_size());
        let encode = move || {
            for (part, words) in known {
                words.words().for_each(|(word, _)| block.words.remove(word, part));
            }
            let dictionary = Part::BOTH.map(|part| packed(Dictionary(part).key(number), &block.dictionary(part)));
            let mut dictionary = dictionary.into_iter().collect::<Result<Vec<_>, _>>()?;
            // In the dictionary's own write, so that a rival fold cannot leave one that belongs to another.
            for part in Part::BOTH {
                let slices = runs::build(block.words.of(part), block.incomplete, part, size);
                for (slice, content) in (0..).zip(slices) {
                    let key = Slice(part, slice).key(number);
                    dictionary.push((key.clone(), Sealed::encode(&key, content)));
                }
            }
            let (buckets, groups) = (block.buckets(size), (0..).zip(block.header_groups(size)));
            let headers = groups.map(|(group, texts)| packed(Headers(group).key(number), &texts));
            Ok::<_, Error>((dictionary, buckets, headers.collect::<Result<Vec<_>, _>>()?))
        };
        let (dictionary, buckets, headers) = compute(bytes, encode).await??;

        let mut postings: BTreeMap<ObjectOfKind, Vec<(String, Bytes)>> = BTreeMap::new();
        for (bucket, content) in (0..=u8::MAX).zip(buckets) {
            let key = Bucket(bucket).key(number);
            let value = Sealed::encode(&key, content);
            postings.entry(Bucket(bucket).object(&generation, number)).or_default().push((key, value));
        }
        generation.postings.keys += postings.values().map(|values| as_keys(values)).sum::<u64>();
        generation.dictionary.keys += as_keys(&dictionary);
        generation.headers.keys += as_keys(&headers);
        generation.folded += 1;

        let age = number - generation.first;
        let mut writes: Vec<_> =
            postings.into_iter().map(|(object, values)| self.write(object, values, age == 0)).collect();
        for (object, values, shards) in [
            (Dictionary(Part::Body).object(&generation, number), dictionary, generation.dictionary),
            (Headers(0).object(&generation, number), headers, generation.headers),
        ] {
            writes.push(self.write(object, values, age < shards.objects.into()));
        }
        stream::iter(writes).buffer_unordered(OBJECTS_AT_ONCE).try_collect::<()>().await?;
        Ok(generation)
    }

    /// The first writer wins, as later blocks' filters rest on its words. Only an object's first
    /// block creates it, so a stalled process does not bring a removed generation back.
    async fn write(self, object: ObjectOfKind, values: Vec<(String, Bytes)>, creates: bool) -> Result<(), Error> {
        let object = object.name(&self.generation);
        let through = format!("{:012}", self.generation.folded + 1);
        let op = WriteOp::default()
            .then(if creates { WriteStep::Create { exclusive: false } } else { WriteStep::AssertExists })
            .compare_key(THROUGH, Comparison::Less, through.clone())
            .set_key(THROUGH, through)
            .set_keys(values);
        match self.journal.context.objects.write(&self.journal.index_object(&object), op).await {
            Ok(_) | Err(objects::Error::GuardFailed { .. }) => Ok(()),
            Err(objects::Error::NotFound) => Err(damaged(format!("{object} is missing"))),
            Err(error) => Err(error.into()),
        }
    }
}
