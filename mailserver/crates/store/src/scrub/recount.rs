//! The counts in the headers and the head, against what they count.

use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::account::{DeletedMailbox, MessageRecord};
use crate::error::Attempt;
use crate::journal::{Change, Event, Head, Reader, Transaction};
use crate::layout::{self, DELETED_MAILBOX_PREFIX, REGISTRY};
use crate::scrub::index::{Check, PAGE};
use crate::scrub::{FindingKind, ScrubReport};
use crate::{Entries, Entry, Error, Mailbox, MailboxId, SystemFlag, Usage, format, trash};

fn counted(header: &Mailbox, entries: &Entries) -> Mailbox {
    let with = |flag| entries.iter().filter(|entry| entry.flags().has(flag)).count() as u32;
    let (messages, bytes) = (entries.len() as u32, entries.iter().map(Entry::size).sum());
    Mailbox {
        messages,
        bytes,
        unseen: messages - with(SystemFlag::Seen),
        deleted: with(SystemFlag::Deleted),
        ..header.clone()
    }
}

impl Check {
    pub async fn recount(&self, report: &mut ScrubReport) -> Result<(), Error> {
        self.account.journal.refresh(&[]).await?;
        for mailbox in self.mailbox_ids().await? {
            // Reading here keeps the loading of a large mailbox out of the queue of commits.
            let look = |mut reader: Reader| async move {
                let found = self.mailbox(&mut reader, mailbox).await?;
                Ok(found.is_some_and(|(header, entries)| counted(&header, &entries) != header))
            };
            if self.read(look).await?
                && let Some((has_shrunk, detail)) =
                    self.account.commit(RecountMailbox { check: self.clone(), mailbox }).await?
            {
                // The mailbox can be opened again, but the count was the last trace of some mail.
                if has_shrunk {
                    report.unrepaired(&self.account, FindingKind::LostRecord, detail);
                } else {
                    report.repaired(&self.account, FindingKind::WrongCount, detail);
                }
            }
        }
        if let Some(detail) = self.account.commit(RecountHead(self.clone())).await? {
            report.repaired(&self.account, FindingKind::WrongCount, detail);
        }
        Ok(())
    }

    pub async fn check_trash(&self, report: &mut ScrubReport) -> Result<(), Error> {
        let before = self.account.journal.reader().await?.snapshot.head.clone();
        let (mut after, mut held) = (before.trash_floor, Usage::default());
        while after < before.last_trash {
            let page = |mut reader: Reader| async move {
                let head = reader.snapshot.head.clone();
                let (records, numbers) = trash::read(&mut reader, &head, after, PAGE).await?;
                let messages: Vec<_> = records
                    .iter()
                    .filter_map(|removed| Some((removed.number, removed.entry.as_ref()?.message())))
                    .collect();
                let keys: Vec<_> = messages.iter().map(|(_, message)| layout::message(*message)).collect();
                let found = messages.into_iter().zip(reader.get_many::<MessageRecord>(&keys).await?);
                let broken = found.filter(|((number, _), record)| {
                    record.as_ref().is_none_or(|record| !record.trash.contains(number))
                });
                let broken: Vec<_> = broken.map(|(pair, _)| pair).collect();
                Ok((held.plus(records.iter().map(|removed| removed.size())), broken, numbers))
            };
            let (sum, broken, numbers) = self.read(page).await?;
            for (number, message) in broken {
                let detail = format!("record {number} of the trash names message {message}, which does not name it");
                report.unrepaired(&self.account, FindingKind::BrokenLink, detail);
            }
            (held, after) = (sum, if numbers.is_empty() { u64::MAX } else { numbers.end - 1 });
        }
        if held != before.held
            && let Some(detail) = self.account.commit(RecountTrash { before, held }).await?
        {
            report.repaired(&self.account, FindingKind::WrongCount, detail);
        }
        Ok(())
    }
}

struct RecountMailbox {
    check: Check,
    mailbox: MailboxId,
}

impl Change for RecountMailbox {
    /// Whether there are fewer messages than were counted, and what was wrong.
    type Outcome = Option<(bool, String)>;
    const EVENT: Event = Event::Repair;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Self::Outcome> {
        let is_live = self.check.tree(&txn.reader).await?.get(self.mailbox).is_some();
        let found = self.check.mailbox(&mut txn.reader, self.mailbox).await?.filter(|_| is_live);
        let Some((header, entries)) = found else { return Ok(None) };
        let right = counted(&header, &entries);
        if right == header {
            return Ok(None);
        }
        txn.put(layout::header(header.id), &right);
        let counts = |of: &Mailbox| {
            format!("{} messages, {} unseen, {} deleted, {} bytes", of.messages, of.unseen, of.deleted, of.bytes)
        };
        Ok(Some((
            right.messages < header.messages,
            format!("mailbox {} has {}, not {}", header.id, counts(&right), counts(&header)),
        )))
    }
}

struct RecountHead(Check);

impl Change for RecountHead {
    type Outcome = Option<String>;
    const EVENT: Event = Event::Repair;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Option<String>> {
        let tree = self.0.tree(&txn.reader).await?;
        let mut headers: Vec<Mailbox> = tree.iter().map(|(_, header)| header.clone()).collect();
        let counts = (headers.len() as u32, tree.subscriptions().len() as u32);
        let usage = |headers: &[Mailbox]| Usage {
            bytes: headers.iter().map(|header| header.bytes).sum(),
            messages: headers.iter().map(|header| u64::from(header.messages)).sum(),
        };
        // Mailboxes that are being deleted still count. On a busy account, looking for them is slow.
        let mut next = (usage(&headers) != txn.head.used).then(String::new);
        while let Some(after) = next {
            let range = KeyRange { prefix: DELETED_MAILBOX_PREFIX.into(), after, max: MAX_RANGE_KEYS };
            let (values, following) = txn.reader.scan(REGISTRY, range).await?;
            for value in values.values() {
                headers.push(format::decode::<DeletedMailbox>(value)?.header);
            }
            next = following;
        }
        let head = &mut txn.head;
        let (stored, right) = ((head.used, (head.mailboxes, head.subscriptions)), (usage(&headers), counts));
        if stored == right {
            return Ok(None);
        }
        (head.used, (head.mailboxes, head.subscriptions)) = right;
        txn.keep_head();
        let describe = |(used, (mailboxes, subscriptions)): (Usage, (u32, u32))| {
            format!(
                "{} messages, {} bytes, {mailboxes} mailboxes, {subscriptions} subscriptions",
                used.messages, used.bytes
            )
        };
        Ok(Some(format!("the account has {}, not {}", describe(right), describe(stored))))
    }
}

struct RecountTrash {
    before: Head,
    held: Usage,
}

impl Change for RecountTrash {
    type Outcome = Option<String>;
    const EVENT: Event = Event::Repair;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Option<String>> {
        // The sum is of many moments, so it holds only if the trash has not changed since.
        if (txn.head.last_trash, txn.head.held) != (self.before.last_trash, self.before.held) {
            return Ok(None);
        }
        txn.head.held = self.held;
        txn.keep_head();
        Ok(Some(format!("the trash has {} records, not {}", self.held.messages, self.before.held.messages)))
    }
}
