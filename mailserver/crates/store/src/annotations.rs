//! Named values on a mailbox, on an account and on the whole store (RFC 5464).

use bytes::Bytes;

use crate::error::Attempt;
use crate::journal::{Change, Event, Reader, Transaction};
use crate::{Account, AccountName, Error, Mailbox, MailboxId, Records, Store, layout, portable};

/// Entries and bytes on one mailbox. Its guests' private ones count apart, as the owner cannot remove them.
const OWNERS_ROOM: (usize, usize) = (256, 256 << 10);
const GUESTS_ROOM: (usize, usize) = (256, 64 << 10);
/// Guests can fill only half of it.
const MAX_ACCOUNT_BYTES: u64 = 4 << 20;
const SERVER_RECORD: &str = "metadata";

/// Each name, in lower case, with its new value or none.
pub type AnnotationChanges = Vec<(String, Option<Bytes>)>;

#[derive(Clone, PartialEq, prost::Message)]
struct Annotation {
    #[prost(string, tag = "1")]
    name: String,
    /// Empty unless it is private.
    #[prost(string, tag = "2")]
    user: String,
    #[prost(bytes = "bytes", tag = "3")]
    value: Bytes,
}

/// Sorted by name.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Annotations(#[prost(message, repeated, tag = "1")] Vec<Annotation>);

impl Annotations {
    pub const MAX_VALUE_BYTES: usize = 64 << 10;
    const MAX_NAME_BYTES: usize = 255;

    /// RFC 5464, 3.2, in lower case.
    pub fn is_name(name: &str) -> bool {
        let mut levels = name.split('/');
        matches!((levels.next(), levels.next()), (Some(""), Some("private" | "shared")))
            && levels.all(|level| !level.is_empty())
            && name.len() <= Self::MAX_NAME_BYTES
            && name
                .bytes()
                .all(|byte| matches!(byte, b' '..=b'~') && !b"*%".contains(&byte) && !byte.is_ascii_uppercase())
    }

    pub fn is_private(name: &str) -> bool {
        name.starts_with("/private/")
    }

    pub fn visible_to<'a>(&'a self, user: &'a AccountName) -> impl Iterator<Item = (&'a str, &'a Bytes)> {
        let visible = self.0.iter().filter(|entry| entry.user.is_empty() || entry.user == user.as_str());
        visible.map(|entry| (entry.name.as_str(), &entry.value))
    }

    pub(crate) fn portable(self, owner: &AccountName) -> Vec<portable::Annotation> {
        let guest = |user: &str| AccountName::new(user).ok().filter(|user| user != owner);
        let all = self.0.into_iter();
        all.map(|Annotation { name, user, value }| portable::Annotation { name, guest: guest(&user), value }).collect()
    }

    fn bytes(&self) -> u64 {
        prost::Message::encoded_len(self) as u64
    }

    fn changed(&self, owner: &AccountName, user: &AccountName, changes: &AnnotationChanges) -> Result<Self, Error> {
        let mut new = self.clone();
        for (name, value) in changes {
            let user = if Self::is_private(name) { user.as_str() } else { "" };
            new.0.retain(|entry| entry.name != *name || entry.user != user);
            new.0.extend(value.clone().map(|value| Annotation { name: name.clone(), user: user.into(), value }));
        }
        new.0.sort_by(|a, b| (&a.name, &a.user).cmp(&(&b.name, &b.user)));
        let (owners, guests): (Vec<_>, Vec<_>) =
            new.0.iter().partition(|entry| ["", owner.as_str()].contains(&&*entry.user));
        for (entries, (count, bytes)) in [(owners, OWNERS_ROOM), (guests, GUESTS_ROOM)] {
            if entries.len() > count || entries.into_iter().map(prost::Message::encoded_len).sum::<usize>() > bytes {
                return Err(Error::Limit(format!("there can be {count} such annotations here, in {bytes} bytes")));
            }
        }
        Ok(new)
    }
}

impl Account {
    /// Of a mailbox, or of the account itself.
    pub async fn annotations(&self, of: Option<MailboxId>) -> Result<Annotations, Error> {
        let read = |mut reader: Reader| async move {
            let is_used = reader.snapshot.head.annotation_bytes.is_some_and(|bytes| bytes > 0);
            Ok(if is_used { reader.get(layout::annotations(of)).await? } else { None })
        };
        Ok(self.read(&[], read).await?.unwrap_or_default())
    }

    /// All or none. The private ones are `user`'s.
    pub async fn annotate(
        &self,
        of: Option<MailboxId>,
        user: &AccountName,
        changes: AnnotationChanges,
    ) -> Result<(), Error> {
        self.commit(Annotate { of, user: user.clone(), changes }).await
    }
}

impl Store {
    pub async fn annotations(&self) -> Result<Annotations, Error> {
        Ok(Records::of_server(&self.context).get(SERVER_RECORD).await?.map(|(all, _)| all).unwrap_or_default())
    }

    pub async fn annotate(&self, user: &AccountName, changes: &AnnotationChanges) -> Result<(), Error> {
        let mut outcome = Ok(());
        let decide = |old: Option<&Annotations>| {
            let new = old.cloned().unwrap_or_default().changed(user, user, changes);
            outcome = new.as_ref().map(drop).map_err(Error::clone);
            new.ok()
        };
        Records::of_server(&self.context).update(SERVER_RECORD, decide).await?;
        outcome
    }
}

struct Annotate {
    of: Option<MailboxId>,
    user: AccountName,
    changes: AnnotationChanges,
}

impl Change for Annotate {
    type Outcome = ();
    const EVENT: Event = Event::Annotations;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let header = match self.of {
            Some(id) => Some(txn.get::<Mailbox>(layout::header(id)).await?.ok_or(Error::NoSuchMailbox)?),
            None => None,
        };
        let key = layout::annotations(self.of);
        let old: Annotations = txn.get(key.clone()).await?.unwrap_or_default();
        let owner = &txn.reader.journal.account;
        let new = old.changed(owner, &self.user, &self.changes)?;
        let most = if self.user == *owner { MAX_ACCOUNT_BYTES } else { MAX_ACCOUNT_BYTES / 2 };
        if new == old {
            return Ok(());
        }
        if new.bytes() > old.bytes() {
            txn.require_room()?;
        }
        let total = txn.head.annotation_bytes.get_or_insert(0);
        *total = (*total + new.bytes()).saturating_sub(old.bytes());
        if *total > most && new.bytes() > old.bytes() {
            return Err(Error::Limit(format!("an account's annotations can take {most} bytes")).into());
        }
        if let Some(header) = header {
            let (annotation_bytes, annotation_version) = (new.bytes(), header.annotation_version + 1);
            txn.put(layout::header(header.id), &Mailbox { annotation_bytes, annotation_version, ..header });
        }
        match new.0.is_empty() {
            true => txn.remove(key),
            false => txn.put(key, &new),
        }
        Ok(())
    }
}

/// In the commit that deletes the mailbox.
pub(crate) fn forget(txn: &mut Transaction, mailbox: &Mailbox) {
    if let Some(total) = txn.head.annotation_bytes.as_mut().filter(|_| mailbox.annotation_bytes > 0) {
        *total = total.saturating_sub(mailbox.annotation_bytes);
        txn.remove(layout::annotations(Some(mailbox.id)));
    }
}

/// For a purge, once only the inbox is left.
pub(crate) fn forget_the_rest(txn: &mut Transaction) {
    if txn.head.annotation_bytes.is_some() {
        txn.head.annotation_bytes = Some(0);
        [None, Some(MailboxId::INBOX)].into_iter().for_each(|of| txn.remove(layout::annotations(of)));
    }
}
