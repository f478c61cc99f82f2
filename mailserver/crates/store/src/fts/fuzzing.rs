//! The index's part of [`crate::fuzzing`].

use memchr::memmem::Finder;
use message::Places;
use prost::Message;

use super::block::{Block, Set, read_bucket};
use super::word_list::WordList;

/// Whether `bytes` are a bucket of postings.
///
/// # Panics
/// If a set in it does not survive being written again.
pub fn bucket(bytes: &[u8]) -> bool {
    let rewrite = |_, _, set: Set| {
        let mut written = Vec::new();
        set.write(&mut written);
        assert_eq!(Set::read(&mut written.as_slice()), Some(set));
    };
    read_bucket(0, bytes, rewrite).is_ok()
}

/// Whether `bytes` are a message's list of words.
///
/// # Panics
/// If the buckets that it is folded into cannot be read.
pub fn word_list(bytes: &[u8]) -> bool {
    let (Ok(list), pattern) = (WordList::decode(bytes), Finder::new("a")) else { return false };
    assert!(list.matching(&pattern, Places(u8::MAX)).all(|word| word.contains(&b'a')));
    let _ = list.header.as_ref().map(|header| header.contains(b"subject", &pattern));
    assert!(Block::of(vec![(0, list)], 2).buckets(2).iter().all(|folded| bucket(folded)));
    true
}
