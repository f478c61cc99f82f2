//! The typed operations on an account. Each that changes it is a [`Change`](crate::journal::Change).

mod append;
mod by_id;
mod create;
mod delete;
mod expunge;
mod first_mailboxes;
mod folders;
mod inspect;
mod lock;
mod maildrop;
mod messages;
mod open;
mod pop3;
mod purge;
mod quota;
mod recent;
mod reserve;
mod sharing;
mod transfer;
mod update;

use std::sync::Arc;

pub(crate) use append::Rider;
pub use append::{Appended, Filed, Filing, NewMessage};
pub use by_id::{MailboxRefusal, MailboxUpdate};
pub(crate) use create::create;
pub(crate) use delete::{DeletedMailbox, forget_expunges};
pub(crate) use folders::{add as add_mailbox, ensure_mailbox};
pub use inspect::Overview;
pub use maildrop::Maildrop;
pub(crate) use messages::{Link, MessageRecord, MessageRecords};
pub use open::OpenMailbox;
pub use pop3::Uidl;
pub(crate) use pop3::{LineEnds, Pop3Facts};
pub use quota::{Quota, Usage};
pub use recent::Watermark;
pub(crate) use reserve::Reservations;
pub use transfer::Copied;
pub(crate) use transfer::MAX_LINKS;
pub use update::Updated;

use crate::error::Attempt;
use crate::journal::{Access, Change, Held, Journal, Reader};
use crate::layout::Key;
use crate::mailbox::TreeSource;
use crate::{AccountName, Bounds, Error, MailboxId, MailboxTree, ObjectIds, Watcher};

/// A handle on one account. Cheap to make and to clone.
#[derive(Clone)]
pub struct Account {
    pub(crate) journal: Arc<Journal>,
    pub(crate) quota: Quota,
    pub(crate) access: Access,
}

impl Account {
    pub(crate) fn new(journal: Arc<Journal>, quota: Quota) -> Self {
        Self { journal, quota, access: Access::User }
    }

    pub fn name(&self) -> &AccountName {
        &self.journal.account
    }

    /// All names, headers and subscriptions as they are now. One operation when cached.
    pub async fn mailboxes(&self) -> Result<MailboxTree, Error> {
        let held = &Held::default();
        self.read(&[], |reader| async move { reader.project(&TreeSource, held).await }).await
    }

    pub async fn usage(&self) -> Result<Usage, Error> {
        self.read(&[], |reader| async move { Ok(reader.snapshot.head.used) }).await
    }

    /// Costs nothing until it is used. Keep it while the mailbox is selected, as it keeps the
    /// entries in memory.
    pub fn open(&self, mailbox: MailboxId) -> OpenMailbox {
        OpenMailbox::new(self.clone(), mailbox)
    }

    /// Normally costs no operation.
    pub async fn object_ids(&self) -> Result<ObjectIds, Error> {
        Ok(ObjectIds(self.journal.reader().await?.snapshot.position.incarnation))
    }

    pub fn watch(&self) -> Watcher {
        self.journal.watch()
    }

    /// Runs `work` on the account as it is now, unless this handle is kept out. That is asked of
    /// each snapshot that it tries, as a later one may show a lock's work half done.
    pub(crate) async fn read<T, F: Future<Output = Attempt<T>>>(
        &self,
        also: &[Key],
        work: impl Fn(Reader) -> F,
    ) -> Result<T, Error> {
        self.read_from(self.journal.refresh(also).await?, work).await
    }

    /// The same on the account as this process has last seen it.
    async fn read_as_known<T, F: Future<Output = Attempt<T>>>(&self, work: impl Fn(Reader) -> F) -> Result<T, Error> {
        self.read_from(self.journal.reader().await?, work).await
    }

    async fn read_from<T, F>(&self, reader: Reader, work: impl Fn(Reader) -> F) -> Result<T, Error>
    where
        F: Future<Output = Attempt<T>>,
    {
        let admitted = |reader: Reader| {
            let attempt = reader.snapshot.head.admit(&self.access, self.journal.context.now()).map(|()| work(reader));
            async { attempt?.await }
        };
        reader.consistently(admitted).await
    }

    pub(crate) async fn commit<C: Change>(&self, change: C) -> Result<C::Outcome, Error> {
        self.journal.commit(self.access.clone(), change).await
    }

    pub(crate) fn bounds(&self) -> Bounds {
        self.journal.bounds()
    }
}
