//! The different words of a block, each with the dictionaries that are to have it. A fold looks up
//! some hundred thousand words here, so they lie close together.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::block::Part;

#[derive(Default)]
pub(super) struct Lexicon {
    /// The words, with nothing between them.
    text: Vec<u8>,
    words: Vec<Word>,
    /// Indexes into `words`.
    table: HashTable<u32>,
    hasher: RandomState,
}

struct Word {
    start: u32,
    end: u32,
    /// By [`Part`].
    is_in: [bool; 2],
}

impl Word {
    fn within<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start as usize..self.end as usize]
    }
}

impl Lexicon {
    pub fn with_room_for(words: usize) -> Self {
        Self { table: HashTable::with_capacity(words), ..Self::default() }
    }

    /// Words are numbered as they come.
    pub fn number_of(&self, word: &[u8]) -> Option<usize> {
        let is_it = |number: &u32| self.words[*number as usize].within(&self.text) == word;
        self.table.find(self.hasher.hash_one(word), is_it).map(|number| *number as usize)
    }

    /// Returns its number.
    pub fn add(&mut self, word: &[u8], parts: impl IntoIterator<Item = Part>) -> usize {
        let number = self.number_of(word).unwrap_or_else(|| {
            let Self { text, words, table, hasher } = self;
            let hash_of = |number: &u32| hasher.hash_one(words[*number as usize].within(text));
            table.insert_unique(hasher.hash_one(word), words.len() as u32, hash_of);
            words.push(Word { start: text.len() as u32, end: (text.len() + word.len()) as u32, is_in: [false; 2] });
            text.extend_from_slice(word);
            words.len() - 1
        });
        parts.into_iter().for_each(|part| self.words[number].is_in[part as usize] = true);
        number
    }

    pub fn remove(&mut self, word: &[u8], part: Part) {
        if let Some(number) = self.number_of(word) {
            self.words[number].is_in[part as usize] = false;
        }
    }

    pub fn of(&self, part: Part) -> impl Iterator<Item = &[u8]> {
        self.words.iter().filter(move |word| word.is_in[part as usize]).map(|word| word.within(&self.text))
    }
}
