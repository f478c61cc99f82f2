//! What an account has, and has had, as far as it decides which numbers an import may keep.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Attempt;
use crate::journal::{Change, Event, Head, Held, Reader, Transaction};
use crate::mailbox::TreeSource;
use crate::{Account, Error, Mailbox, MailboxId, MailboxPath, ModSeq, Scripts, Uid, UidValidity};

const MAX_IMPORT_MARKS: usize = 16;

/// Stands for one account on another server, one folder of files, or one archive.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct SourceId(#[prost(fixed64, tag = "1")] pub u64);

impl SourceId {
    pub fn of(name: &str) -> Self {
        Self(u64::from_be_bytes(blake3::hash(name.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default()))
    }
}

/// Of a mailbox that has been claimed.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct Origin {
    #[prost(message, required, tag = "1")]
    pub source: SourceId,
    /// The UIDs below this are the source's.
    #[prost(message, required, tag = "2")]
    pub below: Uid,
    /// Once it has been handed to its user: the source's messages below this have all been here.
    #[prost(message, optional, tag = "3")]
    pub done_below: Option<Uid>,
}

/// Bounds the numbers of all the mailboxes that an account has lost.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct Retired {
    #[prost(message, required, tag = "1")]
    pub lowest: UidValidity,
    #[prost(message, required, tag = "2")]
    pub highest: UidValidity,
    #[prost(message, required, tag = "3")]
    pub uid_next: Uid,
}

/// How far the import from one source has come.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
pub struct ImportMark {
    #[prost(message, required, tag = "1")]
    pub source: SourceId,
    /// It began in an unused account, whose settings therefore follow the source's.
    #[prost(bool, tag = "2")]
    pub leads: bool,
    #[prost(bool, tag = "3")]
    pub is_finished: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holding {
    pub path: MailboxPath,
    pub id: MailboxId,
    pub is_selectable: bool,
    pub uid_validity: UidValidity,
    pub uid_next: Uid,
    pub messages: u32,
    /// No UID has been given under its UIDVALIDITY.
    pub is_unused: bool,
    pub origin: Option<Origin>,
}

impl Holding {
    pub(super) fn of(path: MailboxPath, mailbox: &Mailbox) -> Self {
        let Mailbox { id, selectable: is_selectable, uid_validity, uid_next, messages, origin, .. } = *mailbox;
        Self { path, id, is_selectable, uid_validity, uid_next, messages, is_unused: mailbox.is_unused(), origin }
    }

    /// All its UIDs are that source's.
    pub fn is_only_of(&self, source: SourceId) -> bool {
        self.origin.is_some_and(|origin| origin.source == source && origin.below == self.uid_next)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holdings {
    pub registry: String,
    pub commit: u64,
    /// No client has seen a higher one.
    pub modseq: ModSeq,
    pub now: Timestamp,
    pub has_scripts: bool,
    pub retired: Option<Retired>,
    pub imports: Vec<ImportMark>,
    /// Each before those below it.
    pub folders: Vec<Holding>,
}

impl Mailbox {
    pub(super) fn is_unused(&self) -> bool {
        self.messages == 0 && self.expunge_batches == 0 && self.origin.is_none()
    }
}

impl Head {
    /// In the commit in which a mailbox goes, or gets another UIDVALIDITY.
    pub(crate) fn retire(&mut self, mailbox: &Mailbox) {
        if mailbox.is_unused() {
            return;
        }
        let (validity, uid_next) = (mailbox.uid_validity, mailbox.uid_next);
        let old = self.retired.unwrap_or(Retired { lowest: validity, highest: validity, uid_next });
        self.retired = Some(Retired {
            lowest: old.lowest.min(validity),
            highest: old.highest.max(validity),
            uid_next: old.uid_next.max(uid_next),
        });
    }
}

impl Account {
    /// The id of its registry and its last commit. While both are the same, so is the account.
    pub async fn revision(&self) -> Result<(String, u64), Error> {
        self.read(&[], |reader| async move { Ok(revision_of(&reader)) }).await
    }

    pub async fn holdings(&self) -> Result<Holdings, Error> {
        let held = &Held::default();
        let read = |mut reader: Reader| async move {
            let (tree, scripts) = (reader.project(&TreeSource, held).await?, Scripts::read(&mut reader).await?);
            let ((registry, commit), head) = (revision_of(&reader), &reader.snapshot.head);
            Ok(Holdings {
                registry,
                commit,
                modseq: head.modseq(reader.snapshot.seq()),
                now: self.journal.context.clock.now(),
                has_scripts: scripts.iter().next().is_some(),
                retired: head.retired,
                imports: head.imports.clone(),
                folders: tree.iter().map(|(path, mailbox)| Holding::of(path, mailbox)).collect(),
            })
        };
        self.read(&[], read).await
    }

    /// An import that is finished stays so. Only the latest marks are kept.
    pub async fn mark_import(&self, mark: ImportMark) -> Result<(), Error> {
        self.commit(mark).await
    }
}

pub(super) fn revision_of(reader: &Reader) -> (String, u64) {
    (reader.snapshot.position.incarnation.to_string(), reader.snapshot.seq().0)
}

impl Change for ImportMark {
    type Outcome = ();
    const EVENT: Event = Event::Import;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let marks = &mut txn.head.imports;
        let was_finished = marks.extract_if(.., |mark| mark.source == self.source).any(|mark| mark.is_finished);
        marks.insert(0, Self { is_finished: self.is_finished || was_finished, ..*self });
        marks.truncate(MAX_IMPORT_MARKS);
        txn.keep_head();
        Ok(())
    }
}
