//! Removing messages. The commit that expunges an entry gives its quota back and records it in the
//! trash, with all that is needed to put it back. The blob stays.

use jiff::Timestamp;

use crate::account::Link;
use crate::account::messages::MessageRecords;
use crate::account::open::ascending;
use crate::error::Attempt;
use crate::journal::{Change, Event, Held, Reader, Transaction};
use crate::mailbox::{MailboxEdit, TreeSource};
use crate::{Account, Entry, Error, MailboxId, MailboxPath, OpenMailbox, SystemFlag, Uid, layout};

pub(super) const REMOVALS_PER_COMMIT: usize = 512;

/// A record in the trash.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Removed {
    /// Counts an account's removals from 1.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    #[prost(message, required, tag = "2")]
    pub mailbox: MailboxId,
    #[prost(message, required, tag = "3")]
    pub entry: Entry,
    #[prost(string, repeated, tag = "4")]
    path: Vec<String>,
    #[prost(sint64, tag = "5")]
    time: i64,
}

impl Removed {
    /// The mailbox's name at the time.
    pub fn path(&self) -> MailboxPath {
        MailboxPath::stored(self.path.clone())
    }

    pub fn time(&self) -> Timestamp {
        Timestamp::from_second(self.time).unwrap_or_default()
    }
}

pub(super) async fn remove(
    txn: &mut Transaction,
    edit: &mut MailboxEdit,
    path: &[String],
    entries: &[&Entry],
) -> Attempt<()> {
    let mailbox = edit.header().id;
    let mut records = MessageRecords::read(txn, entries).await?;
    for &entry in entries {
        edit.remove(entry);
        let record = records.of(entry)?;
        record.links.retain(|link| *link != Link { mailbox, uid: entry.uid() });
        record.in_trash += 1;
        txn.head.held = txn.head.held.plus([entry.size()]);
        txn.head.last_trash += 1;
        let number = txn.head.last_trash;
        let removed = Removed { number, mailbox, entry: entry.clone(), path: path.to_vec(), time: txn.now() };
        txn.put(layout::trash(number), &removed);
    }
    records.write(txn);
    Ok(())
}

impl Account {
    /// The first `max` records of the trash after a number, oldest first.
    pub async fn removed(&self, after: u64, max: usize) -> Result<Vec<Removed>, Error> {
        let read = |mut reader: Reader| async move {
            let numbers = (after..reader.snapshot.head.last_trash).take(max);
            let keys: Vec<_> = numbers.map(|number| layout::trash(number + 1)).collect();
            Ok(reader.get_many(&keys).await?.into_iter().flatten().collect())
        };
        self.journal.refresh(&[]).await?.consistently(read).await
    }
}

impl OpenMailbox {
    /// Removes the messages that have `\Deleted`, all of them or only those among some UIDs, and
    /// returns their UIDs. Some hundred make one commit, so after an error the first may be gone.
    pub async fn expunge(&self, among: Option<&[Uid]>) -> Result<Vec<Uid>, Error> {
        let (among, tree) = (&among.map(ascending), &Held::default());
        let look = |mut reader: Reader| async move {
            let entries = self.view_of(&mut reader).await?.entries;
            let marked: Vec<Uid> = match among {
                Some(uids) => {
                    uids.iter().filter_map(|uid| entries.get(*uid)).filter(is_marked).map(Entry::uid).collect()
                }
                None => entries.iter().filter(is_marked).map(Entry::uid).collect(),
            };
            let path = if marked.is_empty() { None } else { reader.project(&TreeSource, tree).await?.path(self.id) };
            Ok((marked, path.map(|path| path.leaves().to_vec()).unwrap_or_default()))
        };
        let (marked, path) = self.refresh().await?.consistently(look).await?;
        let mut removed = Vec::new();
        for uids in marked.chunks(REMOVALS_PER_COMMIT) {
            let change = Expunge { mailbox: self.clone(), path: path.clone(), uids: uids.to_vec() };
            removed.extend(self.account.journal.commit(change).await?);
        }
        Ok(removed)
    }
}

fn is_marked(entry: &&Entry) -> bool {
    entry.flags().has(SystemFlag::Deleted)
}

struct Expunge {
    mailbox: OpenMailbox,
    path: Vec<String>,
    uids: Vec<Uid>,
}

impl Change for Expunge {
    type Outcome = Vec<Uid>;
    const EVENT: Event = Event::Expunge;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<Vec<Uid>> {
        let (mut edit, entries) = self.mailbox.edit(txn).await?;
        // Another connection may have taken the flag away since.
        let leaving: Vec<&Entry> = self.uids.iter().filter_map(|uid| entries.get(*uid)).filter(is_marked).collect();
        remove(txn, &mut edit, &self.path, &leaving).await?;
        edit.finish(txn);
        Ok(leaving.into_iter().map(Entry::uid).collect())
    }
}
