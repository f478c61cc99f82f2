//! Taking a block out of an old generation, without reading the mail.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::block::{Block, HeaderGroup, Part, Set, WordHash, read_bucket};
use super::compute;
use super::objects::Objects;
use super::sealed::damaged;
use super::word_list::WordList;
use crate::Error;

/// The dictionaries of the last blocks that were copied, with each word's hash.
pub(super) type Hashed = BTreeMap<(u64, Part), Arc<(Arc<WordList>, Vec<WordHash>)>>;

/// The block as it is in the old generation, with only the messages that are `live` and their words.
pub(super) async fn copy(old: Objects<'_>, number: u64, live: Set, hashed: &mut Hashed) -> Result<Block, Error> {
    let (buckets, mut block) = (old.journal.bounds().block_size(), Block::default());
    let all = (0..=u8::MAX).take(buckets as usize).map(|bucket| (number, bucket)).collect();
    let take = |_, bucket, bytes: &[u8]| {
        let incomplete = read_bucket(bucket, bytes, |hash, places, mut messages| {
            messages &= live;
            block.postings.extend((!messages.is_empty()).then_some((hash, places, messages)));
        });
        block.incomplete |= incomplete?;
        Ok(())
    };
    old.visit_buckets(all, take).await?;
    block.incomplete &= live;
    let groups = HeaderGroup::numbers(buckets).map(|group| (number, group)).collect();
    old.visit_headers(groups, |_, offset, text| block.headers.extend(live.contains(offset).then_some((offset, text))))
        .await?;

    let needed = old.dictionaries_for(number);
    hashed.retain(|(block, _), _| needed.contains(block));
    let wanted =
        needed.flat_map(|block| Part::BOTH.map(|part| (block, part))).filter(|key| !hashed.contains_key(key)).collect();
    let add = |block, part, words: &Arc<WordList>| {
        let hashes = words.words().map(|(word, _)| WordHash::of(word, buckets)).collect();
        hashed.insert((block, part), Arc::new((Arc::clone(words), hashes)));
    };
    old.visit_dictionaries(wanted, false, add).await?;

    let (dictionaries, size) = (hashed.clone(), hashed.values().map(|known| known.0.bytes()).sum());
    let name_the_words = move || {
        let parts = block
            .postings
            .iter()
            .flat_map(|(hash, places, _)| Part::meeting(*places).map(|part| ((*hash, part), false)));
        let mut is_named: HashMap<(WordHash, Part), bool> = parts.collect();
        for ((_, part), known) in &dictionaries {
            for ((word, _), hash) in known.0.words().zip(&known.1) {
                if let Some(is_named) = is_named.get_mut(&(*hash, *part)) {
                    *is_named = true;
                    block.words.add(word, [*part]);
                }
            }
        }
        is_named.values().all(|is_named| *is_named).then_some(block)
    };
    compute(size, name_the_words)
        .await?
        .ok_or_else(|| damaged(format!("the dictionary lacks a word of block {number}")))
}
