//! All of an account's index, as it was at one commit.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::holdings::revision_of;
use super::{Annotation, Document, Folder, Grant, Outline, Own, Script};
use crate::error::{Attempt, Interrupted};
use crate::journal::{Held, Reader};
use crate::mailbox::TreeSource;
use crate::{
    Account, Annotations, Collection, Error, Mailbox, MailboxId, MailboxView, OpenMailbox, Scripts, documents, layout,
};

const MAILBOXES_AT_ONCE: usize = 8;

/// It holds every entry. Their bytes can be read for as long as removed mail is held.
pub struct Moment {
    pub outline: Outline,
    /// One for each of the outline's folders. One that is damaged stops no other.
    pub views: Vec<Result<MailboxView, Error>>,
}

impl Account {
    pub async fn moment(&self) -> Result<Moment, Error> {
        // What one attempt has read, the next only brings up to date.
        let (tree, opened) = (&Held::default(), &Mutex::new(BTreeMap::<MailboxId, OpenMailbox>::new()));
        let view = |mut reader: Reader, id: MailboxId| {
            let mailbox = opened.lock().entry(id).or_insert_with(|| self.open(id)).clone();
            async move {
                match mailbox.view_of(&mut reader).await {
                    Ok(view) => Ok(Ok(view)),
                    Err(Interrupted::Failed(error @ (Error::Damaged(_) | Error::NoSuchMailbox))) => Ok(Err(error)),
                    Err(error) => Err(error),
                }
            }
        };
        let read = |mut reader: Reader| async move {
            let tree = reader.project(&TreeSource, tree).await?;
            reader.prefetch(&Vec::from_iter(tree.headers().map(|mailbox| layout::header(mailbox.id)))).await?;
            let reads = Vec::from_iter(tree.iter().map(|(_, mailbox)| view(reader.clone(), mailbox.id)));
            let views: Vec<Attempt<_>> = stream::iter(reads).buffered(MAILBOXES_AT_ONCE).collect().await;
            let (views, mut faults) = (views.into_iter().collect::<Attempt<_>>()?, Vec::new());
            let mut folders = Vec::new();
            for (path, mailbox) in Vec::from_iter(tree.iter()) {
                folders.push(Folder {
                    path,
                    is_selectable: mailbox.selectable,
                    special_use: mailbox.special_use(),
                    sort_order: Some(mailbox.sort_order),
                    acl: Some(mailbox.acl().map(|(to, rights)| Grant { to, rights }).collect()),
                    annotations: Some(self.annotations_of(&mut reader, Some(mailbox)).await?),
                });
            }
            let outline = Outline {
                folders,
                is_whole: true,
                subscriptions: Some(tree.subscriptions().clone()),
                scripts: Some(scripts(&mut reader, &mut faults).await?),
                annotations: Some(self.annotations_of(&mut reader, None).await?),
                own: Some(self.own(&mut reader, faults).await?),
            };
            Ok(Moment { outline, views })
        };
        self.read(&[], read).await
    }

    async fn annotations_of(&self, reader: &mut Reader, mailbox: Option<&Mailbox>) -> Attempt<Vec<Annotation>> {
        let bytes = mailbox.map_or(reader.snapshot.head.annotation_bytes, |mailbox| Some(mailbox.annotation_bytes));
        if bytes.unwrap_or(0) == 0 {
            return Ok(Vec::new());
        }
        let stored: Option<Annotations> = reader.get(layout::annotations(mailbox.map(|mailbox| mailbox.id))).await?;
        Ok(stored.unwrap_or_default().portable(self.name()))
    }

    async fn own(&self, reader: &mut Reader, lost_scripts: Vec<String>) -> Attempt<Own> {
        // Submissions name messages and queued mail by ids that mean nothing in another registry.
        let collection = Collection::Identities;
        let identities = documents::read(reader, &reader.snapshot.head, collection as u32).await?;
        let (registry, commit) = revision_of(reader);
        Ok(Own {
            account: self.name().clone(),
            registry,
            lost_scripts,
            commit,
            time: self.journal.context.clock.now(),
            quota: reader.snapshot.head.quota,
            vacation: Scripts::read(reader).await?.vacation().clone(),
            documents: Vec::from_iter(identities.iter().map(|(id, value)| Document {
                collection,
                id: id.into(),
                value: value.clone(),
            })),
        })
    }
}

async fn scripts(reader: &mut Reader, faults: &mut Vec<String>) -> Attempt<Vec<Script>> {
    let (list, mut scripts) = (Scripts::read(reader).await?, Vec::new());
    for entry in list.iter() {
        match entry.source(reader).await {
            Ok(source) => {
                scripts.push(Script { name: entry.name.clone(), source, is_active: list.active() == Some(entry) });
            }
            Err(Interrupted::Failed(Error::Damaged(why))) => faults.push(why),
            Err(error) => return Err(error),
        }
    }
    Ok(scripts)
}
