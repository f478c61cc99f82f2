//! The typed operations on an account. Each that changes it is a [`Change`](crate::journal::Change).

mod append;
mod create;
mod delete;
mod folders;
mod messages;
mod open;
mod quota;
mod recent;
mod reserve;
mod transfer;
mod trash;
mod update;

use std::sync::Arc;

pub use append::{Appended, NewMessage};
pub(crate) use create::create;
pub(crate) use messages::{Link, MessageRecord};
pub use open::OpenMailbox;
pub use quota::{Quota, Usage};
pub(crate) use reserve::Reservations;
pub use transfer::Copied;
pub use trash::Removed;
pub use update::Updated;

use crate::journal::{Held, Journal, Reader};
use crate::mailbox::TreeSource;
use crate::{AccountName, Error, MailboxId, MailboxTree, Watcher};

/// A handle on one account. Cheap to make and to clone.
#[derive(Clone)]
pub struct Account {
    pub(crate) journal: Arc<Journal>,
    quota: Quota,
}

impl Account {
    pub(crate) fn new(journal: Arc<Journal>, quota: Quota) -> Self {
        Self { journal, quota }
    }

    pub fn name(&self) -> &AccountName {
        &self.journal.account
    }

    /// All names, headers and subscriptions as they are now. One operation when cached.
    pub async fn mailboxes(&self) -> Result<MailboxTree, Error> {
        tree_of(self.journal.refresh(&[]).await?).await
    }

    pub async fn usage(&self) -> Result<Usage, Error> {
        Ok(self.journal.refresh(&[]).await?.snapshot.head.used)
    }

    /// Costs nothing until it is used. Keep it while the mailbox is selected, as it keeps the
    /// entries in memory.
    pub fn open(&self, mailbox: MailboxId) -> OpenMailbox {
        OpenMailbox::new(self.clone(), mailbox)
    }

    pub fn watch(&self) -> Watcher {
        self.journal.watch()
    }
}

async fn tree_of(reader: Reader) -> Result<MailboxTree, Error> {
    let held = &Held::default();
    reader.consistently(|reader| async move { reader.project(&TreeSource, held).await }).await
}
