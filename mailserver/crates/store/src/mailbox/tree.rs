//! The names, headers and subscriptions of an account at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use rpds::RedBlackTreeMapSync as SharedMap;

use crate::cache::Slot;
use crate::ids::Seq;
use crate::journal::{Journal, Record, Source};
use crate::layout::{self, HEADER_PREFIX, NAME_PREFIX, REGISTRY, SUBSCRIPTION_PREFIX};
use crate::{Error, Mailbox, MailboxId, MailboxPath, SpecialUse, format};

/// A parent, or none at the top, and a leaf.
type Name = (Option<MailboxId>, String);

/// Cheap to clone, and to change a mailbox in. Every parent of a mailbox is in it too, if only as one that is not selectable.
#[derive(Clone, Debug, Default)]
pub struct MailboxTree {
    ids: SharedMap<Name, MailboxId>,
    names: Arc<OnceLock<BTreeMap<MailboxId, Name>>>,
    headers: SharedMap<MailboxId, Mailbox>,
    header_bytes: usize,
    subscriptions: Arc<BTreeSet<MailboxPath>>,
}

impl MailboxTree {
    pub fn get(&self, id: MailboxId) -> Option<&Mailbox> {
        self.headers.get(&id)
    }

    pub fn find(&self, path: &MailboxPath) -> Option<&Mailbox> {
        let id = path.leaves().iter().try_fold(None, |parent, leaf| self.child(parent, leaf).map(Some))??;
        self.get(id)
    }

    pub fn path(&self, id: MailboxId) -> Option<MailboxPath> {
        let by_id = self.names.get_or_init(|| self.ids.iter().map(|(name, id)| (*id, name.clone())).collect());
        let upwards = std::iter::successors(Some(by_id.get(&id)?), |(parent, _)| by_id.get(&(*parent)?));
        let mut leaves: Vec<String> = upwards.take(by_id.len()).map(|(_, leaf)| leaf.clone()).collect();
        leaves.reverse();
        Some(MailboxPath::stored(leaves))
    }

    /// By id.
    pub fn headers(&self) -> impl Iterator<Item = &Mailbox> {
        self.headers.values()
    }

    pub fn with_use(&self, role: SpecialUse) -> Option<&Mailbox> {
        self.headers().find(|mailbox| mailbox.special_use() == Some(role))
    }

    /// The closest of a name's ancestors that is in the tree.
    pub fn nearest_above(&self, path: &MailboxPath) -> Option<&Mailbox> {
        path.ancestors().find_map(|ancestor| self.find(&ancestor))
    }

    pub fn has_children(&self, id: MailboxId) -> bool {
        self.children(Some(id)).next().is_some()
    }

    /// Every mailbox, each before those below it, and siblings by name.
    pub fn iter(&self) -> impl Iterator<Item = (MailboxPath, &Mailbox)> {
        self.below(None, &[])
    }

    /// A subscribed name need not exist (RFC 3501, 6.3.6).
    pub fn subscriptions(&self) -> &BTreeSet<MailboxPath> {
        &self.subscriptions
    }

    pub(crate) fn child(&self, parent: Option<MailboxId>, leaf: &str) -> Option<MailboxId> {
        self.ids.get(&(parent, leaf.to_owned())).copied()
    }

    pub(crate) fn children(&self, parent: Option<MailboxId>) -> impl Iterator<Item = (&str, MailboxId)> {
        let from_first = self.ids.range((parent, String::new())..);
        from_first.take_while(move |((above, _), _)| *above == parent).map(|((_, leaf), id)| (leaf.as_str(), *id))
    }

    /// All that lies below `top`, named as if `top` had these leaves.
    pub(crate) fn below(
        &self,
        top: Option<MailboxId>,
        leaves: &[String],
    ) -> impl Iterator<Item = (MailboxPath, &Mailbox)> + use<'_> {
        let mut stack = vec![(self.children(top), leaves.to_vec())];
        std::iter::from_fn(move || {
            loop {
                let (siblings, above) = stack.last_mut()?;
                let Some((leaf, id)) = siblings.next() else {
                    stack.pop();
                    continue;
                };
                let leaves = [above.as_slice(), &[leaf.to_owned()]].concat();
                stack.push((self.children(Some(id)), leaves.clone()));
                if let Some(mailbox) = self.get(id) {
                    return Some((MailboxPath::stored(leaves), mailbox));
                }
            }
        })
    }

    fn set(&mut self, key: &str, value: Option<&Bytes>) -> Result<(), Error> {
        if let Some(id) = layout::parse_header(key) {
            let header: Option<Mailbox> = value.map(format::decode).transpose()?;
            self.header_bytes += header.as_ref().map_or(0, Mailbox::bytes_in_memory);
            self.header_bytes -= self.get(id).map_or(0, Mailbox::bytes_in_memory);
            match header {
                Some(header) => self.headers.insert_mut(id, header),
                None => _ = self.headers.remove_mut(&id),
            }
        } else if let Some((parent, leaf)) = layout::parse_name(key) {
            self.names = Arc::default();
            match value {
                Some(value) => self.ids.insert_mut((parent, leaf.to_owned()), format::decode(value)?),
                None => _ = self.ids.remove_mut(&(parent, leaf.to_owned())),
            }
        } else if let Some(leaves) = layout::parse_subscription(key) {
            let path = MailboxPath::stored(leaves.map(String::from).collect());
            let subscriptions = Arc::make_mut(&mut self.subscriptions);
            match value {
                Some(_) => subscriptions.insert(path),
                None => subscriptions.remove(&path),
            };
        }
        Ok(())
    }
}

pub(crate) struct TreeSource;

impl Source for TreeSource {
    type Value = MailboxTree;

    fn slot(&self) -> Slot {
        Slot::Tree
    }

    async fn load(&self, journal: &Journal) -> Result<(MailboxTree, Seq), Error> {
        let (values, newest) = journal.read_all(REGISTRY, &[HEADER_PREFIX, NAME_PREFIX, SUBSCRIPTION_PREFIX]).await?;
        let mut tree = MailboxTree::default();
        values.iter().try_for_each(|(key, value)| tree.set(key, Some(value)))?;
        Ok((tree, newest))
    }

    fn apply(&self, tree: &mut MailboxTree, records: &[Arc<Record>]) -> Result<(), Error> {
        let mut puts = records.iter().flat_map(|record| record.puts_in(REGISTRY));
        puts.try_for_each(|put| tree.set(&put.key.name, put.value.as_ref()))
    }

    fn bytes(tree: &MailboxTree) -> u64 {
        (tree.header_bytes + tree.subscriptions.len() * 128) as u64
    }
}
