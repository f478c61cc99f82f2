//! Which of a folder's numbers can be kept. Nothing here has an effect.

use std::collections::BTreeSet;

use store::portable::{Claim, Holding, Holdings, Manner, Numbering, Numbers, SourceId};
use store::{MailboxPath, ModSeq, Uid, UidValidity};

/// After a disaster, so many UIDs are skipped, and one more for each second of the backup's age.
/// That keeps a second restore of the same backup clear of the first.
const UID_GAP: u64 = 1_000_000;
const MODSEQS_FOR_EACH_UID: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// An import up to its final pass.
    Mirror,
    /// One after that.
    LateImport,
    Restore,
    Replace,
}

/// What the account knows of the numbers that came after the source's moment.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lineage {
    /// The source is an earlier moment of this very account.
    Same,
    /// It is of an account of this name, whose later history is lost but known to its clients.
    Lost {
        seconds: u64,
    },
    Foreign,
}

pub(super) struct Policy {
    pub source: SourceId,
    pub purpose: Purpose,
    pub lineage: Lineage,
    /// The settings become the source's.
    pub leads: bool,
    /// Otherwise, whether its active script becomes active here.
    pub activates: bool,
    /// The folders are their user's afterwards.
    pub is_last: bool,
    pub quick: bool,
    pub only: Option<MailboxPath>,
    /// Of the source's folders.
    pub paths: BTreeSet<MailboxPath>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Course {
    /// The messages keep their UIDs, once the folder is claimed.
    Exact(Claim),
    /// The source has given its folder a new UIDVALIDITY, so the copy is emptied first.
    Anew(Claim),
    /// Both sides have given the UIDs from this one on.
    Forked(Uid),
    /// Messages are matched by content, and the missing ones get new UIDs. Those below this are passed over.
    Merged(Uid),
}

impl Policy {
    pub fn covers(&self, path: &MailboxPath) -> bool {
        self.only.as_ref().is_none_or(|top| path.starts_with(top))
    }

    pub fn manner_for(&self, before: Option<&Holding>) -> Manner {
        let is_copy = before.and_then(|held| held.origin).is_some_and(|origin| origin.source == self.source);
        match self.leads || is_copy && self.purpose == Purpose::Mirror {
            true => Manner::Equal,
            false => Manner::Add { activates: false },
        }
    }

    /// Of a folder that the source lacks.
    pub fn may_delete(&self, held: &Holding) -> bool {
        let is_dispensable = match self.purpose {
            Purpose::Replace => true,
            Purpose::Mirror if held.is_only_of(self.source) => true,
            // One that every new account gets.
            _ => self.leads && held.is_unused,
        };
        is_dispensable && self.covers(&held.path) && !held.path.is_inbox()
    }

    pub fn course(&self, held: &Holding, numbers: Option<Numbers>, holdings: &Holdings) -> Course {
        let Some(Numbers { uid_validity, uid_next, highest_modseq }) = numbers else { return Course::Merged(Uid(1)) };
        let claim = |numbering| Claim { source: self.source, numbering, uid_next, highest_modseq };
        let origin = held.origin.filter(|origin| origin.source == self.source);
        let (is_same, is_only_ours) = (held.uid_validity == uid_validity, held.is_only_of(self.source));
        let is_unfinished = is_only_ours && origin.is_some_and(|origin| origin.done_below.is_none());
        match (self.purpose, origin) {
            (Purpose::Mirror, _) if is_only_ours && is_same => Course::Exact(claim(Numbering::Continue)),
            (Purpose::Mirror, _) if is_only_ours => Course::Anew(claim(Numbering::Adopt(uid_validity))),
            (Purpose::Mirror, Some(origin)) if is_same => Course::Forked(origin.below),
            // Its clients are the source's, so the source's numbers are the ones to keep. They may also know
            // later ones, from an earlier import of it.
            (Purpose::Mirror, _) if held.is_unused => Course::Exact(Claim {
                uid_next: retired_use(uid_validity, holdings).map_or(uid_next, |next| next.max(uid_next)),
                ..claim(Numbering::Adopt(uid_validity))
            }),
            (Purpose::LateImport, Some(origin)) if is_same && !is_unfinished => {
                Course::Merged(origin.done_below.unwrap_or(Uid(1)))
            }
            (Purpose::LateImport, _) if is_unfinished && is_same => Course::Exact(claim(Numbering::Continue)),
            (Purpose::Restore | Purpose::Replace, _) if is_unfinished => Course::Exact(Claim {
                numbering: Numbering::Continue,
                ..self.safely(claim(Numbering::Own), uid_validity, holdings)
            }),
            _ if held.is_unused => Course::Exact(self.safely(claim(Numbering::Own), uid_validity, holdings)),
            _ => Course::Merged(Uid(1)),
        }
    }

    /// With the source's UIDVALIDITY if no client can know other mail by its UIDs, and with room for
    /// the numbers that clients may know beyond them.
    fn safely(&self, own: Claim, validity: UidValidity, holdings: &Holdings) -> Claim {
        let (adopted, retired) =
            (Claim { numbering: Numbering::Adopt(validity), ..own }, retired_use(validity, holdings));
        // A folder that was renamed goes on giving UIDs under it, and can be renamed back.
        let is_in_place = |held: &Holding| held.is_only_of(self.source) && self.paths.contains(&held.path);
        let others = holdings.folders.iter().filter(|held| !held.is_unused && !is_in_place(held));
        if others.map(|held| held.uid_validity).any(|theirs| theirs == validity) {
            return own;
        }
        match (self.lineage, retired) {
            (Lineage::Same, _) => Claim {
                uid_next: retired.map_or(own.uid_next, |next| next.max(own.uid_next)),
                highest_modseq: Some(holdings.modseq),
                ..adopted
            },
            (_, Some(_)) => own,
            (Lineage::Foreign, None) => adopted,
            (Lineage::Lost { seconds }, None) => {
                let gap = UID_GAP.saturating_add(seconds);
                let raised = |modseq: ModSeq| ModSeq(modseq.0.saturating_add(gap.saturating_mul(MODSEQS_FOR_EACH_UID)));
                // As many again must be left for new mail.
                match u32::try_from(u64::from(own.uid_next.0).saturating_add(gap.saturating_mul(2))) {
                    Ok(_) => Claim {
                        uid_next: Uid(own.uid_next.0 + gap as u32),
                        highest_modseq: own.highest_modseq.map(raised),
                        ..adopted
                    },
                    Err(_) => own,
                }
            }
        }
    }
}

/// A bound on the UIDs that deleted folders may have given under this UIDVALIDITY.
fn retired_use(validity: UidValidity, holdings: &Holdings) -> Option<Uid> {
    let retired = holdings.retired.filter(|retired| (retired.lowest..=retired.highest).contains(&validity));
    retired.map(|retired| retired.uid_next)
}
