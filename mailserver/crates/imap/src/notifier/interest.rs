//! Which events a client wants of which mailbox (RFC 5465 §6).

use std::collections::BTreeSet;

use store::MailboxPath;

use crate::completion::Failure;
use crate::dialect::Dialect;
use crate::reach::{Catalog, Reach};
use crate::syntax::{Events, MailboxFilter};

const MAX_NAMES: usize = 5000;

pub struct Interest(Vec<(MailboxFilter<BTreeSet<MailboxPath>>, Events)>);

impl Interest {
    /// A name that no mailbox can have is ignored, like one that none has.
    pub fn new(groups: Vec<(MailboxFilter<Vec<Vec<u8>>>, Events)>, dialect: Dialect) -> Result<Self, Failure> {
        let mut count = 0;
        let mut paths = |names: Vec<Vec<u8>>| {
            count += names.len();
            names.iter().take(MAX_NAMES).filter_map(|name| dialect.path(name).ok()).collect()
        };
        let resolve = |(filter, events)| match filter {
            MailboxFilter::Personal => (MailboxFilter::Personal, events),
            MailboxFilter::Subscribed => (MailboxFilter::Subscribed, events),
            MailboxFilter::Subtrees(names) => (MailboxFilter::Subtrees(topmost(paths(names))), events),
            MailboxFilter::Mailboxes(names) => (MailboxFilter::Mailboxes(paths(names)), events),
        };
        let groups = groups.into_iter().map(resolve).collect();
        if count > MAX_NAMES {
            return Err(Failure::no("NOTIFICATIONOVERFLOW", format!("at most {MAX_NAMES} mailboxes can be named")));
        }
        Ok(Self(groups))
    }

    pub fn in_all(&self) -> Events {
        self.0.iter().fold(Events::default(), |all, (_, events)| all.union(*events))
    }

    pub fn in_mailbox(&self, path: &MailboxPath, is_own: bool, catalog: &Catalog) -> Events {
        let covering = self.0.iter().filter(|(filter, _)| match filter {
            MailboxFilter::Personal => is_own,
            MailboxFilter::Subscribed => catalog.subscriptions().contains(path),
            MailboxFilter::Subtrees(tops) => {
                tops.range::<MailboxPath, _>(..=path).next_back().is_some_and(|top| path.starts_with(top))
            }
            MailboxFilter::Mailboxes(paths) => paths.contains(path),
        });
        covering.fold(Events::default(), |all, (_, events)| all.union(*events))
    }

    pub fn may_reach_shared(&self, reach: &Reach<'_>) -> bool {
        let Some(prefix) = &reach.server.settings.options.shared_prefix else { return false };
        self.0.iter().any(|(filter, _)| match filter {
            MailboxFilter::Personal => false,
            MailboxFilter::Subscribed => true,
            MailboxFilter::Subtrees(paths) | MailboxFilter::Mailboxes(paths) => {
                paths.iter().any(|path| path.starts_with(prefix))
            }
        })
    }
}

/// Without those that lie below another. Then only the last one up to a name can be above it.
fn topmost(paths: BTreeSet<MailboxPath>) -> BTreeSet<MailboxPath> {
    let mut paths = Vec::from_iter(paths);
    paths.dedup_by(|path, top| path.starts_with(top));
    paths.into_iter().collect()
}
