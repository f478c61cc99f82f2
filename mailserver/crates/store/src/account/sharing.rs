//! Changing who may use a mailbox, and finding those who share with someone.
//!
//! The rights are in the mailbox's header and nowhere else. A store-wide object for each grantee only
//! names the accounts to look at: it may name too many, and whoever notices that takes them out.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use objects::{Comparison, KeyRange, Namespace, ObjectId, ReadOp, WriteOp, WriteStep};

use crate::context::Context;
use crate::error::Attempt;
use crate::journal::{Change, Event, Held, Reader, Transaction};
use crate::mailbox::TreeSource;
use crate::system::ACCOUNTS;
use crate::{
    Account, AccountName, Error, Grantee, Identifier, Mailbox, MailboxId, MailboxTree, Quota, Rights, RightsUpdate,
    Store, layout,
};

/// Each costs a read whenever the grantee lists its mailboxes.
const MAX_SHARERS: usize = 1000;
const SHARERS_AT_ONCE: usize = 16;

/// Each has a random token, so that taking it out fails once it has been entered again.
type Sharers = Vec<(String, Bytes)>;

fn list_of(context: &Context, grantee: &Grantee) -> ObjectId {
    let name = format!("shares/{:.32}", blake3::hash(grantee.key().as_bytes()).to_hex());
    ObjectId::new(context.pools.store_wide(), &Namespace::new(ACCOUNTS), name)
}

async fn sharers(context: &Context, grantee: &Grantee) -> Result<Sharers, Error> {
    let (mut all, mut next) = (Vec::new(), Some(String::new()));
    while let Some(after) = next {
        let op = ReadOp::default().range(KeyRange { prefix: String::new(), after, max: objects::MAX_RANGE_KEYS });
        let page = match context.objects.read(&list_of(context, grantee), op).await {
            Err(objects::Error::NotFound) => break,
            reply => reply?.pages.pop().unwrap_or_default(),
        };
        next = page.resume_after();
        all.extend(page.entries);
    }
    Ok(all)
}

impl Account {
    /// The line goes when it has no right left.
    pub async fn update_rights(
        &self,
        mailbox: MailboxId,
        identifier: Identifier,
        update: RightsUpdate,
    ) -> Result<(), Error> {
        let gives = matches!(update, RightsUpdate::Set(rights) | RightsUpdate::Add(rights) if rights != Rights::NONE);
        let grantee = identifier.grantee.clone();
        let announces = gives && !identifier.is_negative;
        if announces {
            let others = sharers(&self.journal.context, &grantee).await?;
            if others.iter().filter(|(name, _)| name != self.name().as_str()).count() >= MAX_SHARERS {
                return Err(Error::Limit(format!("at most {MAX_SHARERS} accounts can share with one user or group")));
            }
            self.announce_to(&grantee).await?;
        }
        match self.commit(UpdateRights { mailbox, identifier, update }).await {
            // A reader may have found the first entry idle.
            Ok(()) if announces => self.announce_to(&grantee).await.map_err(|_| Error::OutcomeUnknown),
            Err(Error::OutcomeUnknown) => Err(Error::OutcomeUnknown),
            outcome => {
                self.withdraw_from([grantee].into()).await;
                outcome
            }
        }
    }

    async fn revoke(&self, grantee: &Grantee, tree: &MailboxTree) -> Result<(), Error> {
        let shared = tree.iter().filter(|(_, mailbox)| mailbox.grantees().any(|named| named == *grantee));
        for id in shared.map(|(_, mailbox)| mailbox.id).collect::<Vec<_>>() {
            let line = Identifier { grantee: grantee.clone(), is_negative: false };
            match self.update_rights(id, line, RightsUpdate::Set(Rights::NONE)).await {
                Ok(()) | Err(Error::NoSuchMailbox) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// From those that no mailbox names any more. If it fails, their next reader tries again.
    pub(super) async fn withdraw_from(&self, grantees: BTreeSet<Grantee>) {
        for grantee in grantees {
            if let Err(error) = self.withdraw_if_idle(&grantee).await {
                return tracing::debug!(account = %self.name(), %error, "a share stays announced");
            }
        }
    }

    async fn withdraw_if_idle(&self, grantee: &Grantee) -> Result<(), Error> {
        let (context, name) = (&self.journal.context, self.name().as_str());
        let (list, first) =
            (list_of(context, grantee), KeyRange { prefix: String::new(), after: String::new(), max: 2 });
        let mut reply = match context.objects.read(&list, ReadOp::default().keys([name]).range(first)).await {
            Err(objects::Error::NotFound) => return Ok(()),
            reply => reply?,
        };
        let Some(token) = reply.values.remove(name) else { return Ok(()) };
        if grantees_in(&self.mailboxes().await?).contains(grantee) {
            return Ok(());
        }
        let op = WriteOp::default().then(WriteStep::AssertExists).compare_key(name, Comparison::Equal, token);
        let op = match reply.pages.iter().all(|page| page.entries.len() == 1) {
            true => op.then(WriteStep::AssertVersion(reply.version)).then(WriteStep::Remove),
            false => op.remove_keys(vec![name.into()]),
        };
        match context.objects.write(&list, op).await {
            Ok(_) | Err(objects::Error::GuardFailed { .. } | objects::Error::NotFound) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// For the scrub, after a crash between a commit and its announcement.
    pub(crate) async fn announce_shares(&self) -> Result<(), Error> {
        let held = &Held::default();
        let tree = |reader: Reader| async move { reader.project(&TreeSource, held).await };
        for grantee in grantees_in(&self.journal.reader().await?.consistently(tree).await?) {
            self.announce_to(&grantee).await?;
        }
        Ok(())
    }

    async fn announce_to(&self, grantee: &Grantee) -> Result<(), Error> {
        let context = &self.journal.context;
        let op = WriteOp::default().create().set_key(self.name().as_str(), context.random.next_u64().to_string());
        Ok(context.objects.write(&list_of(context, grantee), op).await.map(drop)?)
    }
}

fn grantees_in(tree: &MailboxTree) -> BTreeSet<Grantee> {
    tree.iter().flat_map(|(_, mailbox)| mailbox.grantees()).collect()
}

impl Store {
    /// The accounts that name any of these in a mailbox's list, each with its mailboxes or the reason why
    /// they cannot be read.
    pub async fn shared_with(
        &self,
        guest: &[Grantee],
    ) -> Result<Vec<(AccountName, Result<MailboxTree, Error>)>, Error> {
        let lists = try_join_all(guest.iter().map(|grantee| sharers(&self.context, grantee))).await?;
        let mut entries: BTreeMap<AccountName, BTreeSet<Grantee>> = BTreeMap::new();
        for (grantee, list) in guest.iter().zip(lists) {
            for (name, _) in list {
                let name = AccountName::new(&name).map_err(|why| Error::Damaged(format!("shares: {why}")))?;
                entries.entry(name).or_default().insert(grantee.clone());
            }
        }
        let looks: Vec<_> = entries.into_iter().map(|(name, grantees)| self.look_at_sharer(name, grantees)).collect();
        Ok(stream::iter(looks).buffered(SHARERS_AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten().collect())
    }

    /// Takes away what others gave to this name, which its next user would else inherit. It goes on
    /// past an account that is locked or damaged, and then names it.
    pub async fn revoke_rights_of(&self, guest: &AccountName) -> Result<(), Error> {
        let (grantee, mut outcome) = (Grantee::User(guest.clone()), Ok(()));
        for (owner, tree) in self.shared_with(std::slice::from_ref(&grantee)).await? {
            let revoke = async { self.account(&owner, Quota::default()).revoke(&grantee, &tree?).await };
            if let Err(error) = revoke.await {
                outcome = Err(Error::Unavailable(format!("{owner} may still share with {guest}: {error}")));
            }
        }
        outcome
    }

    async fn look_at_sharer(
        &self,
        name: AccountName,
        announced: BTreeSet<Grantee>,
    ) -> Option<(AccountName, Result<MailboxTree, Error>)> {
        let account = match self.existing_account(&name).await {
            Ok(account) => account?,
            Err(error) => return Some((name, Err(error))),
        };
        let tree = account.mailboxes().await;
        let Ok(named) = tree.as_ref().map(grantees_in) else { return Some((name, tree)) };
        account.withdraw_from(&announced - &named).await;
        (!announced.is_disjoint(&named)).then_some((name, tree))
    }
}

struct UpdateRights {
    mailbox: MailboxId,
    identifier: Identifier,
    update: RightsUpdate,
}

impl Change for UpdateRights {
    type Outcome = ();
    const EVENT: Event = Event::Rights;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let key = layout::header(self.mailbox);
        let before =
            txn.get::<Mailbox>(key.clone()).await?.filter(|header| header.selectable).ok_or(Error::NoSuchMailbox)?;
        let mut header = before.clone();
        header.update_rights(&self.identifier, self.update)?;
        if header != before {
            txn.put(key, &header);
        }
        Ok(())
    }
}
