//! Words as they are stored and searched: in one text, with a line end around each.

use bytes::Bytes;
use memchr::memmem::Finder;
use message::{HeaderText, Places, Vocabulary, WORD_END};

const END: u8 = WORD_END as u8;

#[derive(Clone, prost::Message)]
pub(super) struct Group {
    #[prost(uint32, tag = "1")]
    places: u32,
    #[prost(bytes = "bytes", tag = "2")]
    text: Bytes,
}

/// Those of one message, or one part of a block's dictionary.
#[derive(Clone, prost::Message)]
pub(super) struct WordList {
    #[prost(message, repeated, tag = "1")]
    groups: Vec<Group>,
    /// The message has words that are not here.
    #[prost(bool, tag = "2")]
    pub is_incomplete: bool,
    /// Only of a message.
    #[prost(message, optional, tag = "3")]
    pub header: Option<HeaderText>,
    /// The messages of the block that have words which are not here. The buckets say so too, but they may
    /// be from a rival fold that saw fewer messages and had room for more words.
    #[prost(bytes = "vec", tag = "4")]
    pub incomplete_offsets: Vec<u8>,
}

impl WordList {
    pub fn new<'a>(words: impl IntoIterator<Item = (&'a [u8], Places)>, is_incomplete: bool) -> Self {
        let mut texts = [const { Vec::new() }; 256];
        for (word, places) in words {
            let text = &mut texts[usize::from(places.0)];
            if text.is_empty() {
                text.reserve(256);
                text.push(END);
            }
            text.extend_from_slice(word);
            text.push(END);
        }
        let groups = (0..)
            .zip(texts)
            .filter(|(_, text)| !text.is_empty())
            .map(|(places, text)| Group { places, text: text.into() });
        Self { groups: groups.collect(), is_incomplete, ..Self::default() }
    }

    pub fn of(vocabulary: &Vocabulary, header: HeaderText) -> Self {
        let words = vocabulary.words().map(|(word, places)| (word.as_bytes(), places));
        Self { header: Some(header), ..Self::new(words, vocabulary.is_incomplete()) }
    }

    pub fn bytes(&self) -> u64 {
        // In memory, a short field takes about three times what it does encoded.
        let header = self.header.as_ref().map_or(0, |header| 3 * prost::Message::encoded_len(header));
        self.groups.iter().map(|group| group.text.len() as u64 + 48).sum::<u64>() + header as u64
    }

    pub fn words(&self) -> impl Iterator<Item = (&[u8], Places)> {
        self.groups.iter().flat_map(|group| {
            let words = group.text.split(|byte| *byte == END).filter(|word| !word.is_empty());
            words.map(|word| (word, Places(group.places as u8)))
        })
    }

    /// Those that stand in one of the places and match a pattern.
    pub fn matching<'a>(&'a self, pattern: &'a Finder<'_>, places: Places) -> impl Iterator<Item = &'a [u8]> {
        self.groups.iter().filter(move |group| places.meet(Places(group.places as u8))).flat_map(move |group| {
            let mut rest = &group.text[..];
            std::iter::from_fn(move || {
                let found = pattern.find(rest)?;
                let start = memchr::memrchr(END, &rest[..=found]).map_or(0, |end| end + 1);
                let word;
                (word, rest) = rest[start..].split_at(memchr::memchr(END, &rest[start..])?);
                Some(word)
            })
        })
    }
}
