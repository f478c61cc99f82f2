//! Reading some messages' entries by their links, whatever the size of their mailboxes.

use std::collections::{BTreeMap, BTreeSet};

use crate::account::{Link, MessageRecord};
use crate::email::{Email, Scope, Viewer, is_shown};
use crate::error::Attempt;
use crate::journal::Reader;
use crate::layout::{self, Key};
use crate::mailbox::Pack;
use crate::{Account, Entry, Error, MailboxId, MessageNumber, Rights};

/// A message that exists for a viewer.
pub(super) struct Found {
    pub record: MessageRecord,
    /// Those that the viewer sees. There is at least one.
    pub entries: Vec<(MailboxId, Entry)>,
}

impl Found {
    pub fn email(&self) -> Option<Email> {
        let mut email = Email::of(&self.entries.first()?.1);
        self.entries.iter().for_each(|(mailbox, entry)| email.set_place(*mailbox, entry.uid(), Some(entry.flags())));
        Some(email)
    }
}

/// Takes an operation for each object that holds one of their records or entries.
pub(super) async fn find(
    reader: &mut Reader,
    scope: &Scope,
    messages: &[MessageNumber],
) -> Attempt<BTreeMap<MessageNumber, Found>> {
    // A client can name any number, and each far one would be a read of an object that does not exist.
    let last = scope.head.last_message;
    let messages: Vec<_> = messages.iter().copied().filter(|number| number.0 <= last).collect();
    let keys: Vec<Key> = messages.iter().copied().map(layout::message).collect();
    let records = reader.get_many::<MessageRecord>(&keys).await?;
    let links = records.iter().flatten().flat_map(|record| &record.links);
    let entries =
        entries_at(reader, scope, links.filter(|link| scope.may(link.mailbox, Rights::READ)).copied().collect())
            .await?;

    let mut found = BTreeMap::new();
    for (number, record) in messages.into_iter().zip(records) {
        let Some(record) = record else { continue };
        let mut shown = Vec::new();
        for (link, entry) in record.links.iter().filter_map(|link| entries.get_key_value(link)) {
            let lost = || Error::Damaged(format!("mailbox {} has lost its entry of message {number}", link.mailbox));
            shown.extend(Some(entry.clone().ok_or_else(lost)?).filter(is_shown).map(|entry| (link.mailbox, entry)));
        }
        if !shown.is_empty() {
            found.insert(number, Found { record, entries: shown });
        }
    }
    Ok(found)
}

async fn entries_at(reader: &mut Reader, scope: &Scope, links: Vec<Link>) -> Attempt<BTreeMap<Link, Option<Entry>>> {
    let pack_of = |link: &Link| {
        let header = scope.tree.get(link.mailbox)?;
        Some((link.mailbox, layout::pack(link.mailbox, link.uid, header.shard_size)))
    };
    let (mailboxes, keys): (Vec<_>, Vec<_>) =
        links.iter().filter_map(pack_of).collect::<BTreeSet<_>>().into_iter().unzip();
    let mut entries: BTreeMap<Link, Option<Entry>> = links.into_iter().map(|link| (link, None)).collect();
    reader.prefetch(&keys).await?;
    // One at a time, as a decoded pack is many times the size of what is wanted of it.
    for (mailbox, key) in mailboxes.into_iter().zip(keys) {
        for entry in reader.get::<Pack>(key).await?.unwrap_or_default().into_entries() {
            entries.entry(Link { mailbox, uid: entry.uid() }).and_modify(|wanted| *wanted = Some(entry));
        }
        tokio::task::coop::consume_budget().await;
    }
    for changes in reader.recent_records().flat_map(|record| &record.entries) {
        for (uid, entry) in changes.finals() {
            entries.entry(Link { mailbox: changes.mailbox, uid }).and_modify(|wanted| *wanted = entry.cloned());
        }
    }
    Ok(entries)
}

impl Account {
    /// Those of the messages that exist for the viewer.
    pub async fn emails(
        &self,
        viewer: &Viewer,
        messages: &[MessageNumber],
    ) -> Result<(Scope, BTreeMap<MessageNumber, Email>), Error> {
        let read = |mut reader: Reader| async move {
            let scope = Scope::read(&reader, &reader.snapshot.head, viewer).await?;
            let found = find(&mut reader, &scope, messages).await?;
            Ok((scope, found.into_iter().filter_map(|(number, found)| Some((number, found.email()?))).collect()))
        };
        self.read(&[], read).await
    }
}
