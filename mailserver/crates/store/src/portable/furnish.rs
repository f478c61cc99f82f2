//! Giving an account the folders and settings of a source. What the store refuses of them is
//! returned as text, and stops nothing else. All of it can be repeated.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Annotation, Folder, Holding, Outline, Own, Script};
use crate::account::add_mailbox;
use crate::error::Attempt;
use crate::journal::{Change, Event, Held, Transaction};
use crate::mailbox::TreeSource;
use crate::{
    Account, Annotations, Collection, Error, Grantee, Mailbox, MailboxId, MailboxTree, Rights, RightsUpdate,
    ScriptError, layout,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    /// Whatever the source shows becomes as it is there.
    Equal,
    /// Only what is missing is added. A script stays inactive unless this says otherwise.
    Add { activates: bool },
}

fn unless_refused(
    result: Result<(), Error>,
    what: impl FnOnce() -> String,
    refused: &mut Vec<String>,
) -> Result<(), Error> {
    match result {
        Err(error @ (Error::Limit(_) | Error::Forbidden(_))) => refused.push(format!("{}: {error}", what())),
        result => result?,
    }
    Ok(())
}

impl Account {
    /// Makes the folder if it is missing, and its parents as mere names. With `Equal`, or if it was
    /// missing, it gets all else that is said of it.
    pub async fn furnish_folder(&self, folder: &Folder, manner: Manner) -> Result<(Holding, Vec<String>), Error> {
        let (mailbox, follows) = self.commit(Shape { folder: folder.clone(), manner, tree: Held::default() }).await?;
        let mut refused = Vec::new();
        if let Some(acl) = folder.acl.as_ref().filter(|_| follows && mailbox.selectable) {
            let held = Vec::from_iter(mailbox.acl());
            let dropped = held.iter().filter(|(to, _)| acl.iter().all(|grant| grant.to != *to));
            let mut lines = Vec::from_iter(dropped.map(|(to, _)| (to.clone(), Rights::NONE)));
            lines.extend(acl.iter().map(|grant| (grant.to.clone(), grant.rights)).filter(|line| !held.contains(line)));
            // If the list overflows, it must not be a line that takes rights away that is left out.
            lines.sort_by_key(|(to, rights)| *rights != Rights::NONE && !to.is_negative);
            lines.retain(|(to, _)| to.grantee != Grantee::User(self.name().clone()));
            for (to, rights) in lines {
                let result = self.update_rights(mailbox.id, to.clone(), RightsUpdate::Set(rights)).await;
                unless_refused(result, || format!("the rights of {:?}", to.spell()), &mut refused)?;
            }
        }
        if let Some(wanted) = folder.annotations.as_ref().filter(|all| !all.is_empty() || mailbox.annotation_bytes > 0)
        {
            let manner = if follows { Manner::Equal } else { manner };
            self.furnish_annotations(Some(mailbox.id), wanted, manner, &mut refused).await?;
        }
        Ok((Holding::of(folder.path.clone(), &mailbox), refused))
    }

    /// All of the outline but its folders.
    pub async fn furnish(&self, outline: &Outline, manner: Manner) -> Result<Vec<String>, Error> {
        let mut refused = Vec::new();
        if let Some(wanted) = &outline.subscriptions {
            let held = self.mailboxes().await?.subscriptions().clone();
            let dropped = held.difference(wanted).filter(|_| manner == Manner::Equal);
            for path in Vec::from_iter(dropped.chain(wanted.difference(&held))) {
                let result = self.set_subscribed(path, wanted.contains(path)).await;
                unless_refused(result, || format!("the subscription to {:?}", path.leaves().join("/")), &mut refused)?;
            }
        }
        if let Some(scripts) = &outline.scripts {
            let lost = outline.own.as_ref().map_or(&[][..], |own| &own.lost_scripts);
            refused.extend(lost.iter().map(|why| format!("the source lacks a script: {why}")));
            // The account's may be the only good copy.
            let manner = if lost.is_empty() {
                manner
            } else {
                Manner::Add {
                    activates: manner != (Manner::Add { activates: false })
                        && self.scripts().await?.iter().next().is_none(),
                }
            };
            self.furnish_scripts(scripts, manner, &mut refused).await?;
        }
        if let Some(wanted) = &outline.annotations {
            self.furnish_annotations(None, wanted, manner, &mut refused).await?;
        }
        if let Some(own) = outline.own.as_ref().filter(|_| manner == Manner::Equal) {
            unless_refused(self.furnish_own(own).await, || "the settings".into(), &mut refused)?;
        }
        Ok(refused)
    }

    async fn furnish_scripts(&self, wanted: &[Script], manner: Manner, refused: &mut Vec<String>) -> Result<(), Error> {
        let held = self.scripts().await?;
        let mut note = |name: &str, result| match result {
            Err(ScriptError::Store(error)) => Err(error),
            result => {
                refused.extend(result.err().map(|error| format!("the script {name:?}: {error}")));
                Ok(())
            }
        };
        let active = wanted.iter().find(|script| script.is_active).map(|script| &script.name);
        if manner == Manner::Equal {
            for entry in
                Vec::from_iter(held.iter().filter(|entry| wanted.iter().all(|script| script.name != entry.name)))
            {
                if held.active() == Some(entry) {
                    note(entry.name.as_str(), self.activate_script(None).await)?;
                }
                note(entry.name.as_str(), self.delete_script(&entry.name).await)?;
            }
        }
        for Script { name, source, .. } in wanted {
            let is_stale = |digest: &[u8]| manner == Manner::Equal && blake3::hash(source) != *digest;
            if held.get(name).is_none_or(|entry| is_stale(&entry.digest)) {
                note(name.as_str(), self.put_script(name, source.clone()).await)?;
            }
        }
        let may_activate = matches!(manner, Manner::Equal | Manner::Add { activates: true });
        if may_activate && held.active().map(|entry| &entry.name) != active {
            note(active.map_or("", |name| name.as_str()), self.activate_script(active).await)?;
        }
        Ok(())
    }

    async fn furnish_annotations(
        &self,
        of: Option<MailboxId>,
        wanted: &[Annotation],
        manner: Manner,
        refused: &mut Vec<String>,
    ) -> Result<(), Error> {
        let by_key = |all: &[Annotation]| -> BTreeMap<_, _> {
            all.iter().map(|one| ((one.guest.clone(), one.name.clone()), one.value.clone())).collect()
        };
        let (held, wanted) = (by_key(&self.annotations(of).await?.portable(self.name())), by_key(wanted));
        let mut keys = Vec::from_iter(BTreeSet::from_iter(held.keys().chain(wanted.keys())));
        keys.retain(|key| held.get(key) != wanted.get(key) && (manner == Manner::Equal || !held.contains_key(key)));
        keys.sort_by_key(|key| wanted.contains_key(key));
        for key @ (guest, name) in keys {
            let value = wanted.get(key).cloned();
            let fits = value.as_ref().is_none_or(|value| value.len() <= Annotations::MAX_VALUE_BYTES);
            let result = match Annotations::is_name(name) && fits {
                true => self.annotate(of, guest.as_ref().unwrap_or(self.name()), vec![(name.clone(), value)]).await,
                false => Err(Error::Forbidden("its name is not valid, or its value is too long")),
            };
            unless_refused(result, || format!("the annotation {name:?}"), refused)?;
        }
        Ok(())
    }

    async fn furnish_own(&self, own: &Own) -> Result<(), Error> {
        self.set_quota(own.quota).await?;
        let scripts = self.scripts().await?;
        if *scripts.vacation() != own.vacation {
            self.set_vacation(scripts.vacation(), own.vacation.clone()).await?;
        }
        let held = self.documents(Collection::Identities).await?;
        let mut values = BTreeMap::from_iter(held.iter().map(|(id, _)| (id.to_owned(), None)));
        let identities = own.documents.iter().filter(|document| document.collection == Collection::Identities);
        values.extend(identities.map(|document| (document.id.clone(), Some(document.value.clone()))));
        self.put_documents(Collection::Identities, held.version(), values).await.map(drop)
    }
}

struct Shape {
    folder: Folder,
    manner: Manner,
    tree: Held<MailboxTree>,
}

impl Change for Shape {
    /// With whether it follows the source.
    type Outcome = (Mailbox, bool);
    const EVENT: Event = Event::CreateMailbox;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<(Mailbox, bool)> {
        let (tree, folder) = (txn.reader.project(&TreeSource, &self.tree).await?, &self.folder);
        let mut id = None;
        for leaf in folder.path.leaves() {
            id = Some(
                tree.child(id, leaf).map_or_else(|| add_mailbox(txn, id, leaf, |new| new.selectable = false), Ok)?,
            );
        }
        let key = layout::header(id.ok_or(Error::NoSuchMailbox)?);
        let before: Mailbox = txn.get(key.clone()).await?.ok_or(Error::NoSuchMailbox)?;
        let (mut mailbox, is_new) = (before.clone(), !before.selectable);
        mailbox.selectable |= folder.is_selectable;
        let follows = is_new || self.manner == Manner::Equal;
        if follows {
            mailbox.sort_order = folder.sort_order.unwrap_or(mailbox.sort_order);
        }
        if follows && mailbox.selectable && mailbox.id != MailboxId::INBOX {
            let holder = |role| tree.with_use(role).filter(|holder| holder.id != mailbox.id);
            let by_name = txn.settings().first_mailboxes.get(&folder.path).copied().flatten().filter(|_| is_new);
            // Only a ShardPost store, which shows the order too, means it when it names no use.
            let unsaid = mailbox.special_use().or(by_name).filter(|_| folder.sort_order.is_none());
            let said = folder.special_use.filter(|role| self.manner == Manner::Equal || holder(*role).is_none());
            let role = said.or(unsaid.filter(|role| holder(*role).is_none()));
            if let Some(earlier) = role.and_then(holder) {
                txn.put(layout::header(earlier.id), &Mailbox { role: 0, ..earlier.clone() });
            }
            mailbox.role = role.map_or(0, i32::from);
        }
        if mailbox != before {
            txn.put(key, &mailbox);
        }
        Ok((mailbox, follows))
    }
}
