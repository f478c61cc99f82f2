//! Changing flags.

use crate::account::open::ascending;
use crate::error::Attempt;
use crate::journal::{Change, Event, Transaction};
use crate::{Entry, Error, FlagUpdate, ModSeq, OpenMailbox, Uid};

/// Between these, the other tasks of the thread get their turn.
const ENTRIES_PER_TURN: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Updated {
    /// As the update left it.
    pub entry: Entry,
    /// Just before the update. The same as the entry's if the update changed nothing.
    pub previous_modseq: ModSeq,
}

impl OpenMailbox {
    /// Returns those of the entries that still exist, ascending. Some thousand make one commit, so
    /// after an error the first of them may have been updated.
    pub async fn update_flags(&self, uids: &[Uid], update: &FlagUpdate) -> Result<Vec<Updated>, Error> {
        self.update_flags_unless_changed(uids, update, ModSeq(u64::MAX)).await
    }

    /// The same, but an entry that has changed after `since` is returned as it is (RFC 7162, 3.1.3).
    pub async fn update_flags_unless_changed(
        &self,
        uids: &[Uid],
        update: &FlagUpdate,
        since: ModSeq,
    ) -> Result<Vec<Updated>, Error> {
        let mut updated = Vec::new();
        for uids in ascending(uids).chunks(8 * self.account.bounds().entries_per_commit) {
            let change = UpdateFlags { mailbox: self.clone(), uids: uids.to_vec(), update: update.clone(), since };
            updated.extend(self.account.commit(change).await?);
        }
        Ok(updated)
    }
}

struct UpdateFlags {
    mailbox: OpenMailbox,
    uids: Vec<Uid>,
    update: FlagUpdate,
    since: ModSeq,
}

impl Change for UpdateFlags {
    type Outcome = Vec<Updated>;
    const EVENT: Event = Event::Flags;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Vec<Updated>> {
        let (mut edit, entries) = self.mailbox.edit(txn).await?;
        let mut updated = Vec::with_capacity(self.uids.len());
        let mut cursor = entries.cursor();
        for before in self.uids.iter().filter_map(|uid| cursor.get(*uid)) {
            let flags =
                if before.modseq() > self.since { before.flags().clone() } else { self.update.apply(before.flags()) };
            flags.check_size()?;
            let entry = if flags == *before.flags() { before.clone() } else { edit.set_flags(before, flags) };
            updated.push(Updated { entry, previous_modseq: before.modseq() });
            if updated.len() % ENTRIES_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        edit.finish(txn);
        Ok(updated)
    }
}
