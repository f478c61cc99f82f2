//! The words of one message, each with the places where it stands.

use std::hash::BuildHasher;
use std::ops::{BitAnd, BitOr, Range};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::words::Splitter;
use crate::{Envelope, HeaderText, Text, fold};

/// Beyond any of these, a message's further words are left out and its vocabulary is incomplete.
const MAX_WORDS: usize = 16_000;
const MAX_BYTES: usize = 128 << 10;
const USUAL_WORDS: usize = 800;
/// Of text, which a delivery waits for.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// A set of places. Its bits are a storage format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Places(pub u8);

impl Places {
    pub const BODY: Self = Self(1);
    /// The message's other fields, and the names of all of them.
    pub const HEADER: Self = Self(64);
    /// The fields of parts and attached messages, and the names of attachments.
    pub const INNER: Self = Self(128);
    pub const ALL: Self = Self(u8::MAX);
    /// Where every word stands so in the text. The other places also have words as the envelope spells them.
    pub const VERBATIM: Self = Self(Self::BODY.0 | Self::HEADER.0 | Self::INNER.0);

    /// Of the value of one of the message's own fields.
    pub fn of_field(name: &[u8]) -> Self {
        let position = Envelope::SEARCHED.iter().position(|known| name.eq_ignore_ascii_case(known.as_bytes()));
        position.map_or(Self::HEADER, |position| Self(2 << position))
    }

    pub fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Places {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Places {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[derive(Clone, Default)]
pub struct Vocabulary {
    /// The words, with nothing between them.
    text: String,
    /// In the order in which they came.
    words: Vec<Word>,
    /// Indexes into `words`.
    table: HashTable<u32>,
    hasher: RandomState,
    is_incomplete: bool,
}

#[derive(Clone, Copy)]
struct Word {
    hash: u64,
    start: u32,
    len: u16,
    places: Places,
}

impl Word {
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.len)
    }
}

impl Vocabulary {
    /// In the order in which they came.
    pub fn words(&self) -> impl Iterator<Item = (&str, Places)> {
        self.words.iter().map(|word| (&self.text[word.range()], word.places))
    }

    pub fn is_incomplete(&self) -> bool {
        self.is_incomplete
    }

    /// This one's words come first, if there are too many.
    pub fn add_all(&mut self, other: &Self) {
        self.make_room(other.words.len());
        other.words().for_each(|(word, places)| self.add(word, places));
        self.is_incomplete |= other.is_incomplete;
    }

    /// As a search of these fields spells them, which need not be how the header does.
    pub fn add_envelope(&mut self, envelope: &Envelope) {
        for name in Envelope::SEARCHED.map(str::as_bytes) {
            self.add_text(&envelope.spelled(name).unwrap_or_default(), Places::of_field(name));
        }
    }

    fn add_text(&mut self, text: &str, places: Places) {
        let (mut splitter, mut add) = (Splitter::default(), |word: &str| self.add(word, places));
        splitter.feed(&fold(text), &mut add);
        splitter.finish(&mut add);
    }

    fn make_room(&mut self, words: usize) {
        self.table.reserve(words, |index| self.words[*index as usize].hash);
        self.words.reserve(words);
        self.text.reserve(8 * words);
    }

    fn add(&mut self, word: &str, places: Places) {
        let hash = self.hasher.hash_one(word.as_bytes());
        let is_it = |index: &u32| self.text.as_bytes()[self.words[*index as usize].range()] == *word.as_bytes();
        if let Some(index) = self.table.find(hash, is_it) {
            self.words[*index as usize].places.0 |= places.0;
        } else if self.words.len() < MAX_WORDS && self.text.len() + word.len() <= MAX_BYTES {
            if self.words.is_empty() {
                self.make_room(USUAL_WORDS);
            }
            self.table.insert_unique(hash, self.words.len() as u32, |index| self.words[*index as usize].hash);
            self.words.push(Word { hash, start: self.text.len() as u32, len: word.len() as u16, places });
            self.text += word;
        } else {
            self.is_incomplete = true;
        }
    }
}

/// Takes what a [`TextExtractor`](crate::TextExtractor) gives.
#[derive(Default)]
pub struct WordCollector {
    /// This and the next are apart from the rest, which copies for several recipients share.
    pub own_header: Vocabulary,
    pub header_text: HeaderText,
    pub rest: Vocabulary,
    body: Splitter,
    text_bytes: usize,
}

impl WordCollector {
    /// Then the rest of the message need not be read.
    pub fn is_full(&self) -> bool {
        self.text_bytes > MAX_TEXT_BYTES
    }

    pub fn visit(&mut self, text: Text<'_>) {
        self.text_bytes += match text {
            Text::Field { name, value } | Text::InnerField { name, value } => name.len() + value.len(),
            Text::Body(piece) => piece.len(),
            // Its source has been counted.
            Text::Shown(_) | Text::EndOfPart => 0,
        };
        if self.is_full() {
            if matches!(text, Text::Field { .. }) {
                self.own_header.is_incomplete = true;
                self.header_text.cut();
            }
            self.rest.is_incomplete = true;
            return;
        }
        let mut add_to_body = |word: &str| self.rest.add(word, Places::BODY);
        match text {
            Text::Field { name, value } => {
                self.header_text.add(name, value);
                self.own_header.add_text(name, Places::HEADER);
                self.own_header.add_text(value, Places::of_field(name.as_bytes()));
            }
            Text::InnerField { name, value } => {
                [name, value].iter().for_each(|text| self.rest.add_text(text, Places::INNER))
            }
            Text::Body(piece) | Text::Shown(piece) => self.body.feed(&fold(piece), &mut add_to_body),
            Text::EndOfPart => self.body.finish(&mut add_to_body),
        }
    }
}
