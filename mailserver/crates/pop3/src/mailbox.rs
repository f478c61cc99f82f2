//! The maildrop as it was at the login, and what the session has marked in it.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use store::{Account, Body, Entry, Error, FlagUpdate, Flags, MailboxView, Maildrop, SystemFlag, Uid, Uidl};

use crate::failure::{Failure, explain};

const BODIES_AT_ONCE: usize = 64;
const UIDLS_AT_ONCE: usize = 256;
/// An imported unique-id is read with its description, which grows with the message, up to a limit.
const DESCRIPTION_BYTES_AT_ONCE: u64 = 16 << 20;

/// A position is a message's number less one.
pub struct Mailbox {
    account: Account,
    maildrop: Maildrop,
    view: MailboxView,
    /// Empty unless an import has brought an order other than that of the UIDs.
    order: Vec<Uid>,
    /// Of all messages. It is kept, so that a STAT is cheap however large the maildrop is.
    bytes: u64,
    deleted: BTreeSet<Uid>,
    deleted_bytes: u64,
    retrieved: BTreeSet<Uid>,
    /// Those whose last RETR or TOP met a fault.
    withheld: BTreeSet<Uid>,
    bodies: Window<Option<Body>>,
    uidls: Window<Uidl>,
}

/// What was read ahead, as clients go through the messages in order, one command for each.
struct Window<T> {
    start: usize,
    items: Vec<T>,
}

impl<T: Clone> Window<T> {
    const EMPTY: Self = Self { start: 0, items: Vec::new() };

    fn get(&self, position: usize) -> Option<T> {
        self.items.get(position.checked_sub(self.start)?).cloned()
    }
}

/// The same for a client that goes from the newest to the oldest.
fn aligned(position: usize, len: usize) -> usize {
    position - position % len
}

impl Mailbox {
    /// `None` while another session has it.
    pub async fn open(account: Account) -> Result<Option<Self>, Error> {
        let Some(maildrop) = account.lock_maildrop().await? else { return Ok(None) };
        let view = maildrop.inbox().view().await?;
        let bytes = view.entries.iter().map(Entry::size_with_crlf).sum();
        let mut order = Vec::new();
        if view.entries.iter().any(|entry| entry.pop3_order().is_some()) {
            let mut entries = Vec::from_iter(view.entries.iter());
            entries.sort_by_key(|entry| entry.pop3_order().unwrap_or(NonZeroU32::MAX));
            order.extend(entries.into_iter().map(Entry::uid));
        }
        let (deleted, deleted_bytes, retrieved, withheld) = Default::default();
        let (bodies, uidls) = (Window::EMPTY, Window::EMPTY);
        Ok(Some(Self {
            account,
            maildrop,
            view,
            order,
            bytes,
            deleted,
            deleted_bytes,
            retrieved,
            withheld,
            bodies,
            uidls,
        }))
    }

    pub async fn lock_lost(&self) {
        self.maildrop.lost().await;
    }

    /// With those marked as deleted.
    pub fn count(&self) -> usize {
        self.view.entries.len()
    }

    /// `None` if it is marked as deleted.
    pub fn get(&self, position: usize) -> Option<&Entry> {
        self.nth(position).filter(|entry| !self.deleted.contains(&entry.uid()))
    }

    pub fn find(&self, number: u64) -> Result<(usize, Entry), Failure> {
        let position = usize::try_from(number).ok().and_then(|number| number.checked_sub(1));
        let position = position.filter(|at| *at < self.count()).ok_or(Failure::refused("No such message"))?;
        Ok((position, self.get(position).ok_or(Failure::refused("The message is deleted"))?.clone()))
    }

    /// The number and the size of those that are not marked as deleted.
    pub fn totals(&self) -> (usize, u64) {
        (self.count() - self.deleted.len(), self.bytes - self.deleted_bytes)
    }

    pub fn mark_deleted(&mut self, number: u64) -> Result<(), Failure> {
        let (_, entry) = self.find(number)?;
        // A client that pipelines has sent its DELE before it knew of the fault.
        if self.withheld.contains(&entry.uid()) {
            return Err(Failure::refused("[SYS/TEMP] The message is kept, as it could not be sent"));
        }
        self.deleted.insert(entry.uid());
        self.deleted_bytes += entry.size_with_crlf();
        Ok(())
    }

    pub fn mark_retrieved(&mut self, entry: &Entry) {
        if !entry.flags().has(SystemFlag::Seen) {
            self.retrieved.insert(entry.uid());
        }
    }

    pub fn reset(&mut self) {
        (self.deleted, self.deleted_bytes, self.retrieved) = Default::default();
    }

    /// With its first chunk, so that a fault in that can still be told.
    pub async fn body(&mut self, number: u64) -> Result<(Entry, Body), Failure> {
        let (position, entry) = self.find(number)?;
        let body = self.begin_body(position).await;
        match body {
            Ok(_) | Err(Error::Expunged) => self.withheld.remove(&entry.uid()),
            Err(_) => self.withheld.insert(entry.uid()),
        };
        Ok((entry, body?))
    }

    async fn begin_body(&mut self, position: usize) -> Result<Body, Error> {
        if self.bodies.get(position).is_none() {
            let start = aligned(position, BODIES_AT_ONCE);
            let numbers: Vec<_> = self.entries(start, BODIES_AT_ONCE).into_iter().map(Entry::message).collect();
            self.bodies = Window { start, items: self.account.bodies(&numbers).await? };
        }
        let mut body = self.bodies.get(position).flatten().ok_or(Error::Expunged)?;
        body.read(0..1).await?;
        Ok(body)
    }

    pub async fn uidl(&mut self, position: usize) -> Result<Uidl, Error> {
        if let Some(uidl) = self.uidls.get(position) {
            return Ok(uidl);
        }
        let (mut len, weight) =
            (UIDLS_AT_ONCE, |entry: &Entry| entry.size().min(message::MAX_DESCRIPTION_BYTES as u64));
        let window = |len| self.entries(aligned(position, len), len);
        while len > 1 && window(len).into_iter().map(weight).sum::<u64>() > DESCRIPTION_BYTES_AT_ONCE {
            len /= 2;
        }
        let items = self.account.uidls(self.view.mailbox.uid_validity, &window(len)).await?;
        self.uidls = Window { start: aligned(position, len), items };
        self.uidls.get(position).ok_or(Error::Expunged)
    }

    /// The UPDATE state. After an error, some of the marked messages may be gone.
    pub async fn update(mut self) -> Result<(), Error> {
        self.retrieved = &self.retrieved - &self.deleted;
        let removed = self.maildrop.remove(&Vec::from_iter(std::mem::take(&mut self.deleted))).await;
        self.abandon().await;
        removed
    }

    /// Removes nothing. What was retrieved becomes `\Seen` if it can: that is no reason to fail.
    pub async fn abandon(self) {
        let (inbox, seen) = (self.maildrop.inbox().clone(), FlagUpdate::Add(Flags::default().with(SystemFlag::Seen)));
        let retrieved = Vec::from_iter(self.retrieved);
        let (flagged, ()) = tokio::join!(inbox.update_flags(&retrieved, &seen), self.maildrop.unlock());
        if let Err(error) = flagged {
            explain(&error);
        }
    }

    fn entries(&self, start: usize, len: usize) -> Vec<&Entry> {
        (start..start + len).map_while(|position| self.nth(position)).collect()
    }

    fn nth(&self, position: usize) -> Option<&Entry> {
        self.order.get(position).map_or_else(|| self.view.entries.nth(position), |uid| self.view.entries.get(*uid))
    }
}
