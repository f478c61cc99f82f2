//! Which names a LIST or an LSUB shows (RFC 5258 §3).
//!
//! The names above the chosen ones can be 63 times as many, so they are never collected. In sorted order, each comes
//! just before the first chosen name below it, and is built only if it is shown.

use store::MailboxPath;

use crate::pattern::Patterns;

/// Which of the matching names that are not chosen themselves, but lie above a chosen one, are shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ancestors {
    None,
    /// Those above a chosen name that does not match.
    OfUnmatched,
    All,
}

/// A chosen name, with those above it that are above no earlier one.
pub struct Branch<'a> {
    path: &'a MailboxPath,
    matching_levels: Vec<bool>,
    /// The number of levels that earlier branches have.
    shared: usize,
    /// The number of levels that lie above a chosen name which does not match.
    above_unmatched: usize,
}

pub struct Row {
    pub path: MailboxPath,
    pub is_chosen: bool,
    pub is_above_unmatched: bool,
}

/// `chosen` ascends.
pub async fn branches<'a>(chosen: Vec<&'a MailboxPath>, patterns: &Patterns) -> Vec<Branch<'a>> {
    let (mut branches, mut next_unmatched) = (Vec::with_capacity(chosen.len()), None);
    for (at, &path) in chosen.iter().enumerate().rev() {
        tokio::task::coop::consume_budget().await;
        let matching_levels = patterns.matching_levels(path);
        if matching_levels.last() == Some(&false) {
            next_unmatched = Some(path);
        }
        let shared = common_levels(path, chosen[..at].last().copied());
        branches.push(Branch { path, matching_levels, shared, above_unmatched: common_levels(path, next_unmatched) });
    }
    branches.reverse();
    branches
}

fn common_levels(path: &MailboxPath, other: Option<&MailboxPath>) -> usize {
    other.map_or(0, |other| path.leaves().iter().zip(other.leaves()).take_while(|(a, b)| a == b).count())
}

impl Branch<'_> {
    /// From the top down.
    pub fn rows(&self, ancestors: Ancestors) -> Vec<Row> {
        let leaves = self.path.leaves();
        let row = |(depth, &matches): (usize, &bool)| {
            let (is_chosen, is_above_unmatched) = (depth == leaves.len(), depth <= self.above_unmatched);
            let is_wanted = match ancestors {
                Ancestors::None => is_chosen,
                Ancestors::OfUnmatched => is_chosen || is_above_unmatched,
                Ancestors::All => true,
            };
            let leaves = leaves.get(..depth).filter(|_| matches && is_wanted)?;
            Some(Row { path: MailboxPath::new(leaves).ok()?, is_chosen, is_above_unmatched })
        };
        (1..).zip(&self.matching_levels).skip(self.shared).filter_map(row).collect()
    }
}
