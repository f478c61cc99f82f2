//! Sets of sequence numbers or UIDs.

use std::fmt;
use std::ops::RangeInclusive;

use winnow::Parser;
use winnow::combinator::{alt, opt, preceded, separated};

use super::primitive::{Input, Parsed, nonzero};

/// `None` stands for `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SequenceSet(Vec<(Option<u32>, Option<u32>)>);

impl SequenceSet {
    /// `numbers` must ascend.
    pub fn of(numbers: impl IntoIterator<Item = u32>) -> Self {
        let mut ranges = Vec::new();
        for number in numbers {
            match ranges.last_mut() {
                Some((_, Some(last))) if number.checked_sub(1) == Some(*last) => *last = number,
                _ => ranges.push((Some(number), Some(number))),
            }
        }
        Self(ranges)
    }

    /// Ascending ranges that do not overlap, with `star` for `*`.
    pub fn ranges(&self, star: u32) -> Vec<RangeInclusive<u32>> {
        let ends = self.0.iter().map(|(from, to)| (from.unwrap_or(star), to.unwrap_or(star)));
        let mut sorted: Vec<_> = ends.map(|(from, to)| (from.min(to), from.max(to))).collect();
        sorted.sort_unstable();
        let mut merged: Vec<RangeInclusive<u32>> = Vec::new();
        for (low, high) in sorted {
            match merged.last_mut() {
                Some(last) if low <= *last.end() => *last = *last.start()..=high.max(*last.end()),
                _ => merged.push(low..=high),
            }
        }
        merged
    }
}

impl fmt::Display for SequenceSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |end: &Option<u32>| end.map_or("*".into(), |number| number.to_string());
        for (index, (from, to)) in self.0.iter().enumerate() {
            write!(out, "{}{}", if index == 0 { "" } else { "," }, text(from))?;
            if from != to {
                write!(out, ":{}", text(to))?;
            }
        }
        Ok(())
    }
}

pub fn sequence_set(input: &mut Input<'_>) -> Parsed<SequenceSet> {
    let range = (end, opt(preceded(':', end))).map(|(from, to)| (from, to.unwrap_or(from)));
    separated(1.., range, ',').map(SequenceSet).parse_next(input)
}

fn end(input: &mut Input<'_>) -> Parsed<Option<u32>> {
    alt((nonzero.map(Some), '*'.value(None))).parse_next(input)
}
