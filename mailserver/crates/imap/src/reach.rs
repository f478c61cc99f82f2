//! The mailboxes that a user can reach: its own, and below a prefix those that others share (RFC 2342).
//!
//! Every command gets its mailboxes from here, by naming the rights that it needs. A mailbox that the
//! user may neither use nor list is answered for as if it did not exist (RFC 4314 §6).

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use store::{
    Account, AccountName, Error, Grantee, Mailbox, MailboxPath, MailboxTree, Quota, Rights, SpecialUse, Watermark,
};

use crate::completion::{Failure, NO_RIGHT, log_fault};
use crate::dialect::Dialect;
use crate::server::Shared;

pub struct Login {
    pub account: Account,
    /// All that the user is in other accounts' access control lists.
    pub guest: Vec<Grantee>,
}

/// For one command.
pub struct Reach<'a> {
    pub server: &'a Shared,
    pub login: Arc<Login>,
    pub dialect: Dialect,
}

/// A name in one account, whether or not a mailbox has it.
pub struct Place {
    pub account: Account,
    pub is_own: bool,
    pub tree: MailboxTree,
    /// As the owner has it.
    pub path: MailboxPath,
}

/// A mailbox, and what the user may do with it.
#[derive(Clone)]
pub struct Found {
    pub account: Account,
    pub is_own: bool,
    pub mailbox: Mailbox,
    pub rights: Rights,
}

impl Found {
    /// Another user's Trash must not pass for the client's own.
    pub fn special_use(&self) -> Option<SpecialUse> {
        self.mailbox.special_use().filter(|_| self.is_own)
    }
}

/// All that the user may list, by the names that it sees.
pub struct Catalog {
    pub mailboxes: BTreeMap<MailboxPath, Found>,
    own_tree: MailboxTree,
    /// Accounts that share with the user, but are locked or damaged.
    pub unreadable: Vec<AccountName>,
}

impl Catalog {
    pub fn subscriptions(&self) -> &BTreeSet<MailboxPath> {
        self.own_tree.subscriptions()
    }

    pub fn has_children(&self, path: &MailboxPath) -> bool {
        let mut later = self.mailboxes.range((Bound::Excluded(path), Bound::Unbounded));
        later.next().is_some_and(|(next, _)| next.starts_with(path))
    }
}

impl Reach<'_> {
    pub fn user(&self) -> &AccountName {
        self.login.account.name()
    }

    /// A mailbox that can hold messages, or else `missing`.
    pub async fn find(&self, spelled: &[u8], needed: Rights, missing: Error) -> Result<Found, Failure> {
        self.found_at(self.locate(self.dialect.path(spelled)?).await?, needed, missing)
    }

    /// The same for SELECT, with the mailbox's watermark if that has cost nothing.
    pub async fn find_to_open(&self, path: MailboxPath) -> Result<(Found, Option<Watermark>), Failure> {
        let (tree, watermark) = self.login.account.mailboxes_before_opening(&path).await?;
        let found = self.found_at(self.locate_from(tree, path).await?, Rights::READ, Error::NoSuchMailbox)?;
        let watermark = watermark.filter(|watermark| found.is_own && watermark.mailbox == found.mailbox.id);
        Ok((found, watermark))
    }

    fn found_at(&self, place: Option<Place>, needed: Rights, missing: Error) -> Result<Found, Failure> {
        let place = place.ok_or(missing.clone())?;
        let mailbox = place.tree.find(&place.path).filter(|mailbox| mailbox.selectable);
        self.admit(&place, mailbox, needed, missing.into())
    }

    /// With no right named, any will do that shows the mailbox (RFC 4314 §4).
    pub fn admit(
        &self,
        place: &Place,
        mailbox: Option<&Mailbox>,
        needed: Rights,
        missing: Failure,
    ) -> Result<Found, Failure> {
        let Some(mailbox) = mailbox else { return Err(missing) };
        let rights = if place.is_own { Rights::ALL } else { mailbox.rights_of(&self.login.guest) };
        let showing = Rights::ALL - Rights::ALL_FLAGS - Rights::POST - Rights::EXPUNGE;
        match (rights.has(needed) && rights.has_any(showing), rights.has(Rights::LOOKUP)) {
            (true, _) => {
                Ok(Found { account: place.account.clone(), is_own: place.is_own, mailbox: mailbox.clone(), rights })
            }
            (false, true) => Err(NO_RIGHT),
            (false, false) => Err(missing),
        }
    }

    /// `None` for a name in the shared namespace that is in no account.
    pub async fn locate(&self, path: MailboxPath) -> Result<Option<Place>, Failure> {
        self.locate_from(self.login.account.mailboxes().await?, path).await
    }

    /// `tree` is the user's own.
    async fn locate_from(&self, tree: MailboxTree, path: MailboxPath) -> Result<Option<Place>, Failure> {
        let own = &self.login.account;
        let Some(prefix) = self.shared_prefix(&tree).filter(|prefix| path.starts_with(prefix)) else {
            return Ok(Some(Place { account: own.clone(), is_own: true, tree, path }));
        };
        let [owner, leaves @ ..] = &path.leaves()[prefix.leaves().len()..] else { return Ok(None) };
        let (Ok(owner), Ok(path)) = (AccountName::new(owner), MailboxPath::new(leaves)) else { return Ok(None) };
        let Some(quota) = self.quota_of_other(&owner).await? else { return Ok(None) };
        let account = self.server.store.account(&owner, quota);
        Ok(self.mailboxes_of_other(&account).await?.map(|tree| Place { account, is_own: false, tree, path }))
    }

    /// Why an account cannot be read is told only to its guests, who would else take their mailboxes for deleted.
    /// The rights cannot be read then either, so the lists of sharers decide who is one.
    async fn mailboxes_of_other(&self, account: &Account) -> Result<Option<MailboxTree>, Error> {
        let store = &self.server.store;
        let tree = match store.existing_account(account.name()).await {
            Ok(None) => return Ok(None),
            Ok(Some(_)) => account.mailboxes().await,
            Err(error) => Err(error),
        };
        if tree.is_err() && store.shared_with(&self.login.guest).await?.iter().all(|(name, _)| name != account.name()) {
            return Ok(None);
        }
        tree.map(Some)
    }

    /// Looking for shared mailboxes costs a read for each group, and two for each account that shares.
    pub async fn catalog(&self, with_shared: bool) -> Result<Catalog, Failure> {
        let (own, guest) = (&self.login.account, &self.login.guest);
        let own_tree = own.mailboxes().await?;
        let found = |mailbox: &Mailbox| Found {
            account: own.clone(),
            is_own: true,
            mailbox: mailbox.clone(),
            rights: Rights::ALL,
        };
        let mailboxes = own_tree.iter().map(|(path, mailbox)| (path, found(mailbox))).collect();
        let mut catalog = Catalog { mailboxes, own_tree, unreadable: Vec::new() };
        let Some(prefix) = self.shared_prefix(&catalog.own_tree).filter(|_| with_shared) else { return Ok(catalog) };
        for (owner, tree) in self.server.store.shared_with(guest).await? {
            let Some(quota) = self.quota_of_other(&owner).await? else { continue };
            let tree = match tree {
                Ok(tree) => tree,
                // Nobody's list fails for the state of a stranger's account.
                Err(error @ (Error::Locked | Error::Damaged(_))) => {
                    log_fault(&error);
                    catalog.unreadable.push(owner);
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            let account = self.server.store.account(&owner, quota);
            for (path, mailbox) in tree.iter() {
                let rights = mailbox.rights_of(guest);
                if !rights.has(Rights::LOOKUP) {
                    continue;
                }
                let leaves = [prefix.leaves(), &[owner.to_string()], path.leaves()].concat();
                if let Ok(path) = MailboxPath::new(leaves) {
                    let found = Found { account: account.clone(), is_own: false, mailbox: mailbox.clone(), rights };
                    catalog.mailboxes.insert(path, found);
                }
            }
        }
        Ok(catalog)
    }

    /// A mailbox of the user's own that has the name, as after an import, must stay within reach.
    fn shared_prefix(&self, own: &MailboxTree) -> Option<&MailboxPath> {
        self.server.settings.options.shared_prefix.as_ref().filter(|prefix| own.find(prefix).is_none())
    }

    /// `None` unless it is the account of another user who still exists, and may share with this one.
    async fn quota_of_other(&self, owner: &AccountName) -> Result<Option<Quota>, Failure> {
        if !self.server.settings.options.sharing.connects(owner, self.user()) {
            return Ok(None);
        }
        let user = self.server.users.lookup(owner.as_str()).await?;
        Ok(user.filter(|user| user.account == *owner && owner != self.user()).map(|user| user.quota))
    }
}
