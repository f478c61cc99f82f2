//! Cutting folded text into the words of the full-text index, and a search into patterns for them.
//!
//! Whether a character is part of a word never depends on its neighbours. So if a text contains a
//! string, each of that string's patterns matches one of the text's words. The classes are a
//! storage format, and for that reason do not follow Unicode's tables, which change.

/// A longer word is kept as pieces of this length, which overlap by half.
const MAX_WORD_CHARS: usize = 32;
const OVERLAP_CHARS: usize = MAX_WORD_CHARS / 2;

/// Before and after each word of a list.
pub const WORD_END: char = '\n';

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Class {
    #[default]
    Separator,
    Spaced,
    /// Of a script without spaces. Each two neighbours are a word.
    Unspaced,
}

fn class(character: char) -> Class {
    match u32::from(character) {
        0..=0xbf if character.is_ascii_alphanumeric() => Class::Spaced,
        // Punctuation, symbols, variation selectors and emoji.
        0..=0xbf | 0x2000..=0x2bff | 0x2e00..=0x2e7f | 0x3000..=0x3004 | 0x3008..=0x3020 => Class::Separator,
        0xfe00..=0xfe6f | 0xfeff | 0xfff0..=0xffff | 0x1f000..=0x1faff => Class::Separator,
        // Thai, Lao, Tibetan, Myanmar, Khmer; then kana and Han.
        0x0e00..=0x109f | 0x1780..=0x17ff | 0x2e80..=0x9fff | 0x20000..=0x3ffff => Class::Unspaced,
        _ => Class::Spaced,
    }
}

/// Takes a text in pieces.
#[derive(Default)]
pub(crate) struct Splitter {
    class: Class,
    word: String,
    chars: usize,
}

impl Splitter {
    pub fn feed(&mut self, mut folded: &str, visit: &mut impl FnMut(&str)) {
        loop {
            if self.chars == 0 {
                folded = visit_plain_words(folded, visit);
            }
            let mut characters = folded.chars();
            let Some(character) = characters.next() else { return };
            folded = characters.as_str();
            let class = class(character);
            if class != self.class {
                self.finish(visit);
                self.class = class;
            }
            let (longest, kept) = match class {
                Class::Separator => continue,
                Class::Spaced => (MAX_WORD_CHARS, OVERLAP_CHARS),
                Class::Unspaced => (2, 1),
            };
            if self.chars == longest {
                visit(&self.word);
                (self.word, self.chars) = (self.word.chars().skip(longest - kept).collect(), kept);
            }
            self.word.push(character);
            self.chars += 1;
        }
    }

    pub fn finish(&mut self, visit: &mut impl FnMut(&str)) {
        if self.chars > 0 {
            visit(&self.word);
        }
        self.word.clear();
        self.chars = 0;
    }
}

/// Most text is short ASCII words between ASCII separators, which need no copy. Returns the rest, from
/// the start of the first word that may be otherwise.
fn visit_plain_words<'a>(folded: &'a str, visit: &mut impl FnMut(&str)) -> &'a str {
    let mut start = 0;
    for (at, byte) in folded.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_alphanumeric()) {
        if !byte.is_ascii() || at - start > MAX_WORD_CHARS {
            break;
        }
        if at > start {
            visit(&folded[start..at]);
        }
        start = at + 1;
    }
    &folded[start..]
}

/// Bytes to look for in a list of words. With a [`WORD_END`] before or after, it is anchored there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern(String);

impl Pattern {
    /// What every text that contains this folded string has among its words; the most telling first.
    pub fn implied_by(folded: &str) -> Vec<Self> {
        let characters: Vec<char> = folded.chars().collect();
        let runs: Vec<&[char]> = characters.chunk_by(|a, b| class(*a) == class(*b)).collect();
        let mut patterns = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let (starts, ends) = (index > 0, index + 1 < runs.len());
            match run.first().copied().map(class) {
                Some(Class::Unspaced) if run.len() > 1 => {
                    patterns.extend(run.windows(2).map(|pair| Self::new(true, pair, true)))
                }
                Some(Class::Separator) | None => {}
                _ if run.len() <= OVERLAP_CHARS || starts && ends && run.len() <= MAX_WORD_CHARS => {
                    patterns.push(Self::new(starts, run, ends));
                }
                _ => {
                    let last = &run[run.len() - OVERLAP_CHARS..];
                    patterns.extend(
                        run.chunks_exact(OVERLAP_CHARS).chain([last]).map(|piece| Self::new(false, piece, false)),
                    );
                }
            }
        }
        patterns.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        patterns.dedup();
        patterns
    }

    fn new(starts: bool, characters: &[char], ends: bool) -> Self {
        let (before, after) = (starts.then_some(WORD_END), ends.then_some(WORD_END));
        Self(before.into_iter().chain(characters.iter().copied()).chain(after).collect())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Whether a word that matches has this folded string in it, so that its text has.
    pub fn proves(&self, folded: &str) -> bool {
        self.0.trim_matches(WORD_END) == folded
    }

    /// If only one word can match.
    pub fn whole_word(&self) -> Option<&str> {
        self.0.strip_prefix(WORD_END)?.strip_suffix(WORD_END)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let (mut splitter, mut list) = (Splitter::default(), String::from(WORD_END));
        let mut add = |word: &str| list.extend(word.chars().chain([WORD_END]));
        text.split_inclusive('a').for_each(|piece| splitter.feed(piece, &mut add));
        splitter.finish(&mut add);
        list
    }

    #[test]
    fn words_pairs_and_pieces() {
        assert_eq!(words("a.b—c 東京都x京 "), "\na\nb\nc\n東京\n京都\nx\n京\n");
        let long = "0123456789abcdef".repeat(2);
        assert_eq!(words(&format!("{long}xy")), format!("\n{long}\n0123456789abcdefxy\n"));
    }

    #[test]
    fn every_part_of_a_text_implies_only_words_that_it_has() {
        let long: String = ('a'..='z').chain('0'..='9').chain('α'..='ω').collect();
        let text: Vec<char> = format!("ab, {long} {}.東京都は1首 都。é-{}", &long[..32], &long[..33]).chars().collect();
        let list = words(&text.iter().collect::<String>());
        for (start, end) in (0..text.len()).flat_map(|start| (start..=text.len()).map(move |end| (start, end))) {
            let part: String = text[start..end].iter().collect();
            for pattern in Pattern::implied_by(&part) {
                assert!(list.contains(&pattern.0), "{pattern:?} of {part:?}");
            }
        }
    }
}
