//! The wildcards of LIST (RFC 3501 §6.3.8).
//!
//! All patterns of a command are one automaton, with a state for the start of each and one after each of its plain
//! bytes. A wildcard lets the state before it stay. States are bits, so a byte of a name takes a step for each 64 of
//! them, and nothing is tried twice.

use store::MailboxPath;

use crate::completion::Failure;
use crate::dialect::Dialect;
use crate::limits::{MAX_LIST_PATTERN, MAX_LIST_PATTERNS};

pub struct Patterns {
    /// For each 64 states.
    words: Vec<Word>,
    /// What each pattern has before its first wildcard.
    beginnings: Vec<Vec<u8>>,
    dialect: Dialect,
}

/// Sets of states.
struct Word {
    first: u64,
    last: u64,
    /// By the byte that leads to them from the state before.
    entered_by: [u64; 256],
    before_wildcard: u64,
    before_star: u64,
}

impl Word {
    const EMPTY: Self = Self { first: 0, last: 0, entered_by: [0; 256], before_wildcard: 0, before_star: 0 };
}

fn is_wildcard(byte: u8) -> bool {
    matches!(byte, b'*' | b'%')
}

impl Patterns {
    pub fn new(reference: &[u8], patterns: &[Vec<u8>], dialect: Dialect) -> Result<Self, Failure> {
        let bytes: usize = patterns.iter().map(|pattern| reference.len() + pattern.len()).sum();
        if bytes > MAX_LIST_PATTERN || patterns.len() > MAX_LIST_PATTERNS {
            return Err(Failure::no(
                "LIMIT",
                format!("there can be {MAX_LIST_PATTERNS} patterns, of {MAX_LIST_PATTERN} bytes in all"),
            ));
        }
        let (mut all, mut state) = (Self { words: Vec::new(), beginnings: Vec::new(), dialect }, 0);
        for pattern in patterns.iter().filter(|pattern| !pattern.is_empty()) {
            let text = [reference, pattern].concat();
            all.mark(state, |word| &mut word.first);
            for &byte in &text {
                if byte == b'*' {
                    all.mark(state, |word| &mut word.before_star);
                }
                if is_wildcard(byte) {
                    all.mark(state, |word| &mut word.before_wildcard);
                } else {
                    state += 1;
                    all.mark(state, |word| &mut word.entered_by[usize::from(byte)]);
                }
            }
            all.mark(state, |word| &mut word.last);
            state += 1;
            all.beginnings.push(text.into_iter().take_while(|&byte| !is_wildcard(byte)).collect());
        }
        Ok(all)
    }

    fn mark(&mut self, state: usize, set: impl FnOnce(&mut Word) -> &mut u64) {
        self.words.resize_with(self.words.len().max(state / 64 + 1), || Word::EMPTY);
        *set(&mut self.words[state / 64]) |= 1 << (state % 64);
    }

    /// False only if no name that starts like this can match.
    pub fn may_reach(&self, start: &MailboxPath) -> bool {
        let start = self.dialect.spell(start);
        self.beginnings.iter().any(|fixed| fixed.iter().zip(start.as_bytes()).all(|(wanted, byte)| wanted == byte))
    }

    /// For each level from the top, whether a pattern matches the name down to there.
    pub fn matching_levels(&self, path: &MailboxPath) -> Vec<bool> {
        let (name, separator) = (self.dialect.spell(path), self.dialect.separator.as_char());
        let inbox = MailboxPath::inbox();
        let caseless = if path.starts_with(&inbox) { inbox.leaf().len() } else { 0 };
        let mut states: Vec<u64> = self.words.iter().map(|word| word.first).collect();
        let is_match = |states: &[u64]| states.iter().zip(&self.words).any(|(states, word)| states & word.last != 0);
        let mut levels = Vec::with_capacity(path.leaves().len());
        for (at, byte) in name.bytes().enumerate() {
            let is_separator = char::from(byte) == separator;
            if is_separator {
                levels.push(is_match(&states));
            }
            let other_case = if at < caseless { byte.to_ascii_lowercase() } else { byte };
            let mut carry = 0;
            for (states, word) in states.iter_mut().zip(&self.words) {
                let entered = word.entered_by[usize::from(byte)] | word.entered_by[usize::from(other_case)];
                let staying = if is_separator { word.before_star } else { word.before_wildcard };
                (*states, carry) = ((((*states << 1) | carry) & entered) | (*states & staying), *states >> 63);
            }
        }
        levels.push(is_match(&states));
        levels
    }
}
