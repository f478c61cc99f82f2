//! Giving a mailbox the numbers of its source.

use serde::{Deserialize, Serialize};

use super::{Origin, SourceId};
use crate::account::forget_expunges;
use crate::error::Attempt;
use crate::journal::{Change, Event, Transaction};
use crate::{Error, Mailbox, MailboxId, ModSeq, OpenMailbox, Uid, UidValidity, layout};

/// The account's own count of UIDVALIDITY values does not follow an imported one above this, or it would run out.
const MAX_FOLLOWED_VALIDITY: UidValidity = UidValidity(u32::MAX - (1 << 24));
const MOVES_AT_ONCE: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub source: SourceId,
    pub numbering: Numbering,
    pub uid_next: Uid,
    /// Without one, MODSEQs go on above any that the source can have shown.
    pub highest_modseq: Option<ModSeq>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Numbering {
    /// Of an unused mailbox, or an empty one that is only the source's. It takes this UIDVALIDITY.
    Adopt(UidValidity),
    /// Of an unused mailbox, which keeps its own.
    Own,
    /// Of one that is only the source's.
    Continue,
}

/// The end of a pass over a claimed mailbox.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    pub source: SourceId,
    /// No entry has a higher one. Only for the holder of the lock, as it lowers HIGHESTMODSEQ.
    pub highest_modseq: Option<ModSeq>,
    pub done_below: Option<Uid>,
}

impl ModSeq {
    /// A higher one would leave no room below the limit of RFC 7162, 7.
    pub const MAX_IMPORTED: Self = Self(1 << 62);
}

impl OpenMailbox {
    /// Fails with `Outdated` if the mailbox is not as the numbering needs it.
    pub async fn claim(&self, claim: Claim) -> Result<(), Error> {
        if self.account.commit(ClaimMailbox(self.id, claim)).await? {
            self.account.disconnect_users().await;
        }
        Ok(())
    }

    pub async fn conclude(&self, conclusion: Conclusion) -> Result<(), Error> {
        self.account.commit(Conclude(self.id, conclusion)).await
    }

    /// For mail that came here under UIDs which the source has given too: it gets new ones, from
    /// `below` on, so that no client of either takes one message for the other. Returns its number.
    pub async fn vacate(&self, from: Uid, below: Uid) -> Result<u64, Error> {
        self.account.commit(SkipUids(self.id, below)).await?;
        let mut moved = 0;
        loop {
            let uids =
                Vec::from_iter(self.entries_in(from..below, MOVES_AT_ONCE).await?.iter().map(|entry| entry.uid()));
            if uids.is_empty() {
                return Ok(moved);
            }
            moved += self.move_to(&uids, self.id).await?.uids.len() as u64;
        }
    }
}

async fn header(txn: &mut Transaction, id: MailboxId) -> Attempt<Mailbox> {
    Ok(txn.get::<Mailbox>(layout::header(id)).await?.filter(|header| header.selectable).ok_or(Error::NoSuchMailbox)?)
}

/// Makes the current commit's MODSEQ at least this.
pub(super) fn reach_modseq(txn: &mut Transaction, wanted: ModSeq) {
    txn.head.modseq_offset += wanted.min(ModSeq::MAX_IMPORTED).0.saturating_sub(txn.modseq().0);
}

struct ClaimMailbox(MailboxId, Claim);

impl Change for ClaimMailbox {
    /// Whether a client may have it selected under another UIDVALIDITY.
    type Outcome = bool;
    const EVENT: Event = Event::Import;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<bool> {
        let Claim { source, numbering, uid_next, highest_modseq } = self.1;
        let mut mailbox = header(txn, self.0).await?;
        let is_ours = mailbox.origin.is_some_and(|origin| origin.source == source && origin.below == mailbox.uid_next);
        let mut is_disturbed = false;
        match numbering {
            Numbering::Continue if is_ours => mailbox.uid_next = mailbox.uid_next.max(uid_next),
            Numbering::Own if mailbox.is_unused() => mailbox.uid_next = uid_next,
            Numbering::Adopt(validity) if mailbox.is_unused() || is_ours && mailbox.messages == 0 => {
                // One that the commit before this has made has had no client.
                is_disturbed = mailbox.highest_modseq.0 + 1 < txn.modseq().0 && mailbox.uid_validity != validity;
                txn.head.retire(&mailbox);
                forget_expunges(txn, &mailbox);
                if validity <= MAX_FOLLOWED_VALIDITY {
                    txn.head.last_uid_validity = txn.head.last_uid_validity.max(validity);
                }
                (mailbox.uid_validity, mailbox.uid_next, mailbox.expunge_batches) = (validity, uid_next, 0);
            }
            _ => return Err(Error::Outdated.into()),
        }
        if mailbox.uid_validity.0 == 0 || mailbox.uid_next.0 == 0 {
            return Err(Error::Forbidden("neither UIDVALIDITY nor UIDNEXT can be 0").into());
        }
        // Servers count changes, and none has had one for each second since 1970.
        reach_modseq(txn, highest_modseq.unwrap_or(ModSeq(txn.now().unsigned_abs())));
        mailbox.highest_modseq = txn.modseq();
        mailbox.expunges_known_from = highest_modseq.unwrap_or(txn.modseq()).min(txn.modseq()).0;
        mailbox.origin = Some(Origin { source, below: mailbox.uid_next, done_below: None });
        txn.put(layout::recent(mailbox.id), &mailbox.uid_next);
        txn.put(layout::header(mailbox.id), &mailbox);
        Ok(is_disturbed)
    }
}

struct Conclude(MailboxId, Conclusion);

impl Change for Conclude {
    type Outcome = ();
    const EVENT: Event = Event::Import;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let mut mailbox = header(txn, self.0).await?;
        let origin = mailbox.origin.as_mut().filter(|origin| origin.source == self.1.source).ok_or(Error::Outdated)?;
        origin.done_below = origin.done_below.max(self.1.done_below);
        if let Some(highest) = self.1.highest_modseq.filter(|_| origin.below == mailbox.uid_next) {
            mailbox.highest_modseq = highest.min(mailbox.highest_modseq);
        }
        txn.put(layout::header(mailbox.id), &mailbox);
        Ok(())
    }
}

struct SkipUids(MailboxId, Uid);

impl Change for SkipUids {
    type Outcome = ();
    const EVENT: Event = Event::Import;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        let mailbox = header(txn, self.0).await?;
        if mailbox.uid_next < self.1 {
            txn.put(layout::header(self.0), &Mailbox { uid_next: self.1, ..mailbox });
        }
        Ok(())
    }
}
