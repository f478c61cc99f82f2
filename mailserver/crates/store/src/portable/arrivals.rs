//! Storing and updating messages with the numbers and dates of their source.

use std::collections::BTreeMap;

use super::claim::reach_modseq;
use super::paging::entries_in;
use super::{Item, SourceId};
use crate::account::{Link, MAX_LINKS, MessageRecords, Rider};
use crate::error::Attempt;
use crate::journal::{Change, Event, Transaction};
use crate::mailbox::MailboxEdit;
use crate::{Entry, Error, Filing, Incoming, MailboxId, ModSeq, OpenMailbox, Uid};

pub struct Arrival {
    pub item: Item,
    pub content: Incoming,
}

impl OpenMailbox {
    /// Stores all or none, whatever the quota, and returns their UIDs. For the source that has
    /// claimed the mailbox, they keep their UIDs and MODSEQs, or it fails with `Outdated` if one is
    /// taken. Otherwise they are like any new mail.
    pub async fn take_in(&self, source: Option<SourceId>, arrivals: Vec<Arrival>) -> Result<Vec<Uid>, Error> {
        let (items, contents): (Vec<_>, Vec<_>) = arrivals.into_iter().map(|new| (new.item, new.content)).unzip();
        let filing = |(item, content): (&Item, Incoming)| Filing {
            content: item.uidl.iter().cloned().fold(content, Incoming::with_uidl),
            targets: [(self.id, item.flags.clone())].into(),
            received: item.received,
        };
        let filings = items.iter().zip(contents).map(filing).collect();
        let filed = self.account.file_with(Intake { mailbox: self.id, source, items }, filings).await?;
        Ok(filed.into_iter().flat_map(|filed| filed.uids.into_values()).map(|(_, uid)| uid).collect())
    }

    /// Like [`Self::take_in`] for a claimed mailbox, but each item becomes a copy of the entry beside it.
    pub async fn take_in_copies(&self, source: SourceId, copies: Vec<(Item, Entry)>) -> Result<(), Error> {
        let (items, originals) = copies.into_iter().unzip();
        self.account
            .commit(Copies { intake: Intake { mailbox: self.id, source: Some(source), items }, originals })
            .await
    }

    /// Gives those of these UIDs that exist the item's flags and POP3 order. For the source that has
    /// claimed the mailbox, also its MODSEQ.
    pub async fn revise(&self, source: Option<SourceId>, items: Vec<Item>) -> Result<(), Error> {
        self.account.commit(Revise(Intake { mailbox: self.id, source, items })).await
    }
}

struct Intake {
    mailbox: MailboxId,
    source: Option<SourceId>,
    items: Vec<Item>,
}

impl Intake {
    /// With the entries that have the items' UIDs now.
    async fn open(&self, txn: &mut Transaction) -> Attempt<(MailboxEdit, BTreeMap<Uid, Entry>)> {
        if let Some(highest) = self.items.iter().filter_map(|item| self.modseq_of(item)).max() {
            reach_modseq(txn, highest);
        }
        let edit = MailboxEdit::open(txn, self.mailbox, Error::NoSuchMailbox).await?;
        let (mailbox, mut present) = (edit.header(), BTreeMap::new());
        let origin = mailbox.origin.filter(|origin| Some(origin.source) == self.source);
        let allowed =
            Uid(1)..if self.source.is_none() { mailbox.uid_next } else { origin.ok_or(Error::Outdated)?.below };
        let uids = Vec::from_iter(self.items.iter().map(|item| item.uid));
        if !uids.is_sorted_by(|a, b| a < b) || !uids.iter().all(|uid| allowed.contains(uid)) {
            return Err(Error::Forbidden("the UIDs do not ascend from 1 to below UIDNEXT").into());
        }
        // Neighbours are read together, and what lies between distant ones is not.
        for run in uids.chunk_by(|a, b| b.0 - a.0 <= 256) {
            let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
            let between = entries_in(&txn.reader, mailbox, *first..Uid(last.0 + 1), usize::MAX).await?;
            let named = between.into_iter().filter(|entry| run.binary_search(&entry.uid()).is_ok());
            present.extend(named.map(|entry| (entry.uid(), entry)));
        }
        Ok((edit, present))
    }

    async fn open_for_new(&self, txn: &mut Transaction) -> Attempt<MailboxEdit> {
        let (edit, present) = self.open(txn).await?;
        if present.is_empty() { Ok(edit) } else { Err(Error::Outdated.into()) }
    }

    fn modseq_of(&self, item: &Item) -> Option<ModSeq> {
        item.modseq.filter(|modseq| self.source.is_some() && (ModSeq(1)..=ModSeq::MAX_IMPORTED).contains(modseq))
    }
}

impl Rider for Intake {
    const IGNORES_QUOTA: bool = true;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        if self.source.is_some() {
            self.open_for_new(txn).await?;
        }
        Ok(())
    }

    fn place(&self, index: usize, edit: &mut MailboxEdit, entry: Entry) -> Result<Uid, Error> {
        let Some(item) = self.items.get(index).filter(|_| self.source.is_some()) else { return edit.add(entry) };
        let entry = Entry { uid: item.uid.0, ..entry.with_pop3_order(item.pop3_order) };
        edit.insert(entry, self.modseq_of(item), item.saved);
        Ok(item.uid)
    }
}

struct Copies {
    intake: Intake,
    originals: Vec<Entry>,
}

impl Change for Copies {
    type Outcome = ();
    const EVENT: Event = Event::Copy;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        txn.require_room()?;
        let mut edit = self.intake.open_for_new(txn).await?;
        let mut records = MessageRecords::read(txn, &Vec::from_iter(&self.originals)).await?;
        for (index, (item, original)) in self.intake.items.iter().zip(&self.originals).enumerate() {
            item.flags.check_size()?;
            let links = &mut records.of(original)?.links;
            if links.len() >= MAX_LINKS {
                return Err(Error::Limit(format!("a message can have at most {MAX_LINKS} copies")).into());
            }
            let uid = self.intake.place(index, &mut edit, Entry { flags: item.flags.clone(), ..original.clone() })?;
            links.push(Link { mailbox: self.intake.mailbox, uid });
        }
        edit.finish(txn);
        records.write(txn);
        Ok(())
    }
}

struct Revise(Intake);

impl Change for Revise {
    type Outcome = ();
    const EVENT: Event = Event::Flags;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let (mut edit, present) = self.0.open(txn).await?;
        for (item, entry) in self.0.items.iter().filter_map(|item| Some((item, present.get(&item.uid)?))) {
            item.flags.check_size()?;
            let entry = entry.clone().with_pop3_order(item.pop3_order.or(entry.pop3_order()));
            edit.set_flags_at(&entry, item.flags.clone(), self.0.modseq_of(item));
        }
        edit.finish(txn);
        Ok(())
    }
}
