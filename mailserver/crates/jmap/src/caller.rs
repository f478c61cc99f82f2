//! Who makes a request, and the accounts that they can reach.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use store::{Account, AccountName, Error, Grantee, Quota, Rights, Viewer};
use tokio::time::Instant;

use crate::server::Shared;
use crate::veil::Veil;

/// Only the list of accounts is this old. The rights in them are read for each call.
const SHARERS_FRESH: Duration = Duration::from_secs(30);
const SHARERS_CACHED: usize = 10_000;

pub struct Caller {
    pub account: Account,
    /// All that the user is in other accounts' access control lists.
    guest: Arc<[Grantee]>,
}

/// An account, and as whom it is used.
#[derive(Clone)]
pub struct Target {
    pub id: String,
    pub account: Account,
    pub viewer: Viewer,
    pub veil: Veil,
}

#[derive(Clone, Debug)]
pub struct Sharer {
    pub name: AccountName,
    pub is_read_only: bool,
}

type Seen = (Instant, Arc<[Sharer]>);

/// For each user, who shares with them.
pub struct Sharers(quick_cache::sync::Cache<Arc<[Grantee]>, Seen>);

impl Default for Sharers {
    fn default() -> Self {
        Self(quick_cache::sync::Cache::new(SHARERS_CACHED))
    }
}

/// A name can be too long for an id, and have any characters.
pub fn account_id(name: &AccountName) -> String {
    format!("A{:.24}", blake3::hash(name.as_str().as_bytes()).to_hex())
}

impl Caller {
    pub fn new(server: &Shared, user: auth::User) -> Self {
        let guest = server.settings.sharing.identities(&user).into();
        Self { account: server.store.account(&user.account, user.quota), guest }
    }

    pub fn own(&self) -> Target {
        Target {
            id: account_id(self.account.name()),
            account: self.account.clone(),
            viewer: Viewer::Owner,
            veil: Veil::default(),
        }
    }

    /// `None` unless it is the user's own account, or one in which they can list a mailbox.
    pub async fn target(&self, server: &Shared, id: &str) -> Result<Option<Target>, Error> {
        if id == account_id(self.account.name()) {
            return Ok(Some(self.own()));
        }
        let named = |sharers: Arc<[Sharer]>| sharers.iter().find(|sharer| account_id(&sharer.name) == id).cloned();
        let sharer = match named(self.sharers(server).await?) {
            None => named(self.look_for_sharers(server).await?),
            known => known,
        };
        let Some(sharer) = sharer else { return Ok(None) };
        let Some(target) = self.visit(server, &sharer.name).await? else { return Ok(None) };
        let is_shared = target.account.scope(&target.viewer).await?.mailboxes().next().is_some();
        Ok(is_shared.then_some(target))
    }

    /// `None` unless it is the account of another user who still exists, and may share with this one.
    pub async fn visit(&self, server: &Shared, owner: &AccountName) -> Result<Option<Target>, Error> {
        if !server.settings.sharing.connects(owner, self.account.name()) {
            return Ok(None);
        }
        let user = server.users.lookup(owner.as_str()).await.map_err(|why| Error::Unavailable(why.to_string()))?;
        let quota: Option<Quota> =
            user.filter(|user| user.account == *owner && owner != self.account.name()).map(|user| user.quota);
        let vapid = server.push.get().map(|push| &*push.vapid);
        let (viewer, veil) = (Viewer::Guest(Arc::clone(&self.guest)), Veil::new(server.store.id(), vapid, owner));
        Ok(quota.map(|quota| Target {
            id: account_id(owner),
            account: server.store.account(owner, quota),
            viewer,
            veil,
        }))
    }

    pub async fn sharers(&self, server: &Shared) -> Result<Arc<[Sharer]>, Error> {
        match server.sharers.0.get(&self.guest) {
            Some((since, sharers)) if since.elapsed() < SHARERS_FRESH => Ok(sharers),
            _ => self.look_for_sharers(server).await,
        }
    }

    /// Costs a read for each group, and two for each account that shares.
    pub async fn look_for_sharers(&self, server: &Shared) -> Result<Arc<[Sharer]>, Error> {
        if server.settings.shared_prefix.is_none() {
            return Ok(Arc::default());
        }
        let (started, mut sharers) = (Instant::now(), Vec::new());
        for (name, tree) in server.store.shared_with(&self.guest).await? {
            let tree = match tree {
                // Nobody's session fails for the state of a stranger's account.
                Err(Error::Locked | Error::Damaged(_)) => continue,
                tree => tree?,
            };
            let listed = tree
                .headers()
                .map(|mailbox| mailbox.rights_of(&self.guest))
                .filter(|rights| rights.has(Rights::LOOKUP));
            let Some(rights) = listed.reduce(|all, more| all | more) else { continue };
            if self.visit(server, &name).await?.is_some() {
                let writing = Rights::ALL - Rights::LOOKUP - Rights::READ - Rights::POST - Rights::ADMINISTER;
                sharers.push(Sharer { name, is_read_only: !rights.has_any(writing) });
            }
        }
        let sharers: Arc<[Sharer]> = sharers.into();
        server.sharers.0.insert(Arc::clone(&self.guest), (started, Arc::clone(&sharers)));
        Ok(sharers)
    }
}

/// How many of something each user has under way.
#[derive(Default)]
pub struct InFlight(Mutex<HashMap<AccountName, usize>>);

pub struct Flight<'a>(&'a InFlight, AccountName);

impl InFlight {
    pub fn enter(&self, caller: &Caller, limit: usize) -> Option<Flight<'_>> {
        let (mut counts, name) = (self.0.lock(), caller.account.name());
        let count = counts.entry(name.clone()).or_default();
        (*count < limit).then(|| {
            *count += 1;
            Flight(self, name.clone())
        })
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        if let Some(count) = counts.remove(&self.1).filter(|count| *count > 1) {
            counts.insert(self.1.clone(), count - 1);
        }
    }
}
