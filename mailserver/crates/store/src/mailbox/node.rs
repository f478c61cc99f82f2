//! One level of [`Entries`](super::Entries): items that are copied on writing, with what holds of all below.

use std::sync::Arc;

use crate::{Entry, SystemFlag};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub len: usize,
    /// The highest.
    pub modseq: u64,
    pub has_unseen: bool,
    pub has_keywords: bool,
}

impl Summary {
    fn plus(self, other: Self) -> Self {
        Self {
            len: self.len + other.len,
            modseq: self.modseq.max(other.modseq),
            has_unseen: self.has_unseen | other.has_unseen,
            has_keywords: self.has_keywords | other.has_keywords,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node<T> {
    number: u32,
    /// Entries in the siblings before this one.
    pub offset: usize,
    pub summary: Summary,
    /// Ascending. No node among them is empty.
    pub items: Arc<Vec<T>>,
}

impl<T> Default for Node<T> {
    fn default() -> Self {
        Self { number: 0, offset: 0, summary: Summary::default(), items: Arc::default() }
    }
}

/// A binary search among ascending numbers, of only as many places as the gaps between them leave open.
pub(super) fn seek<T>(items: &[T], wanted: u32, number: impl Fn(&T) -> u32) -> Result<usize, usize> {
    let (Some(first), Some(last)) = (items.first(), items.last()) else { return Err(0) };
    let above = wanted.checked_sub(number(first)).ok_or(0_usize)? as usize;
    let below = number(last).checked_sub(wanted).ok_or(items.len())? as usize;
    let (low, high) = ((items.len() - 1).saturating_sub(below), above.min(items.len() - 1));
    let open = items.get(low..=high).unwrap_or_default();
    open.binary_search_by_key(&wanted, number).map(|at| low + at).map_err(|at| low + at)
}

impl Node<Entry> {
    pub fn edit_entries(&mut self, edit: impl FnOnce(&mut Vec<Entry>)) {
        edit(Arc::make_mut(&mut self.items));
        let of = |Entry { modseq, flags, .. }: &Entry| Summary {
            len: 1,
            modseq: *modseq,
            has_unseen: !flags.has(SystemFlag::Seen),
            has_keywords: !flags.keywords.is_empty(),
        };
        self.summary = self.items.iter().map(of).fold(Summary::default(), Summary::plus);
    }
}

impl<T: Clone> Node<Node<T>> {
    fn find(&self, number: u32) -> Result<usize, usize> {
        seek(&self.items, number, |child| child.number)
    }

    pub fn child(&self, number: u32) -> Option<&Node<T>> {
        self.items.get(self.find(number).ok()?)
    }

    pub fn children_from(&self, number: u32) -> &[Node<T>] {
        &self.items[self.find(number).unwrap_or_else(|at| at)..]
    }

    /// With the position within it.
    pub fn child_at(&self, position: usize) -> Option<(&Node<T>, usize)> {
        let child = self.items.get(self.items.partition_point(|child| child.offset <= position).checked_sub(1)?)?;
        Some((child, position - child.offset))
    }

    /// It is made if it is missing, and removed if it is left empty.
    pub fn edit_child(&mut self, number: u32, edit: impl FnOnce(&mut Node<T>)) {
        let (found, children) = (self.find(number), Arc::make_mut(&mut self.items));
        let at = found.unwrap_or_else(|at| {
            children.insert(at, Node { number, ..Node::default() });
            at
        });
        edit(&mut children[at]);
        if children[at].items.is_empty() {
            children.remove(at);
        }
        self.summary = children.iter_mut().fold(Summary::default(), |before, child| {
            child.offset = before.len;
            before.plus(child.summary)
        });
    }

    /// Each child with the other's of the same number.
    pub fn not_shared_with<'a, 'b>(
        &'a self,
        other: Option<&'b Self>,
    ) -> impl Iterator<Item = (&'a Node<T>, Option<&'b Node<T>>)> {
        let twins = self.items.iter().map(move |child| (child, other.and_then(|other| other.child(child.number))));
        twins.filter(|(child, twin)| twin.is_none_or(|twin| !Arc::ptr_eq(&twin.items, &child.items)))
    }
}
