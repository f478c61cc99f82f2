//! Telling the client what has changed (RFC 9051 §7.5, RFC 7162).

use std::ops::RangeInclusive;

use store::{Entry, MailboxView, ModSeq, SystemFlag, Uid};

use super::Selection;
use crate::completion::Failure;
use crate::response::Output;
use crate::search::contains;
use crate::syntax::{Numbering, SequenceSet, runs};
use crate::wire::Wire;

const RANGES_PER_LINE: usize = 500;

/// Whether the running command lets sequence numbers change (RFC 9051 §7.5.1).
#[derive(Clone, Copy, PartialEq)]
pub enum Expunges {
    Report,
    Withhold,
}

/// What a NOTIFY client does not want to hear of (RFC 5465 §5).
#[derive(Clone, Copy, Default)]
pub struct Muted {
    pub messages: bool,
    pub flags: bool,
}

/// What a report is sent with.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Command,
    /// The client waits for nothing else.
    Unasked,
}

impl Selection {
    /// Also announces new messages to a UID command, whose client may know them from elsewhere,
    /// even if it has muted them.
    pub async fn refresh_for(&mut self, numbering: Numbering, out: &mut Output) -> Result<(), Failure> {
        self.take_for(self.mailbox.view().await.map_err(Failure::in_selected)?, numbering, out).await
    }

    /// The same, with a view that has just been read.
    pub async fn take_for(&mut self, view: MailboxView, numbering: Numbering, out: &mut Output) -> Result<(), Failure> {
        self.take(view, out)?;
        let (first, latest) = (Uid(self.last_uid().saturating_add(1)), self.latest.clone());
        if numbering == Numbering::Uid && latest.last().is_some_and(|last| last.uid() >= first) {
            self.known.update(latest.range(first..=Uid(u32::MAX)).map(|entry| (entry.uid(), Some(entry))));
            self.announce_exists(out);
            self.claim_recent_from(first, None, out).await;
        }
        Ok(())
    }

    pub async fn synchronise(&mut self, wire: &mut Wire, expunges: Expunges) -> Result<(), Failure> {
        self.refresh(&mut wire.out).await?;
        self.report(wire, expunges, self.muted, Occasion::Command).await
    }

    /// For IDLE and NOTIFY.
    pub async fn synchronise_unasked(&mut self, wire: &mut Wire, expunges: Expunges) -> Result<(), Failure> {
        self.refresh(&mut wire.out).await?;
        self.report(wire, expunges, self.muted, Occasion::Unasked).await
    }

    /// For after a change, whose own outcome must reach the client even if this read fails.
    pub async fn synchronise_if_possible(&mut self, wire: &mut Wire) -> Result<(), Failure> {
        let _ = self.refresh(&mut wire.out).await;
        self.report(wire, Expunges::Report, Muted { messages: false, ..self.muted }, Occasion::Command).await
    }

    /// For the end of FETCH, STORE and SEARCH.
    pub async fn conclude(&mut self, wire: &mut Wire, numbering: Numbering) -> Result<(), Failure> {
        // A client resumes from the highest MODSEQ that it has seen, and would miss the changes below it.
        if wire.out.dialect.condstore && self.has_later_changes {
            let _ = self.refresh(&mut wire.out).await;
        }
        let expunges = if numbering == Numbering::Uid { Expunges::Report } else { Expunges::Withhold };
        self.report(wire, expunges, self.muted, Occasion::Command).await
    }

    /// Before each tagged response, at which a client takes the highest MODSEQ that it has seen for
    /// its place unless it is told another (RFC 7162 §6).
    pub fn hold_back_modseq(&self, out: &mut Output) {
        if out.dialect.qresync && (self.has_later_changes || self.known_modseq < self.latest_modseq) {
            self.write_highest_modseq(out);
        }
    }

    /// Brings the client up to what was last read.
    async fn report(
        &mut self,
        wire: &mut Wire,
        expunges: Expunges,
        muted: Muted,
        occasion: Occasion,
    ) -> Result<(), Failure> {
        let (before, latest) = (self.known.clone(), self.latest.clone());
        let mut difference = latest.since(&before);
        let mut untold = Vec::new();
        if expunges == Expunges::Withhold || muted.messages {
            untold.append(&mut difference.removed);
        }
        untold.extend(difference.added.extract_if(.., |_| muted.messages).map(Entry::uid));
        untold.extend(difference.changed.extract_if(.., |_| muted.flags).map(Entry::uid));

        if wire.out.dialect.qresync {
            write_vanished("", &runs(difference.removed.iter().map(|uid| uid.0)), wire).await?;
        } else {
            // From the top, so that no response renumbers a message that is still to be named.
            for &uid in difference.removed.iter().rev() {
                wire.out.line(format_args!("* {} EXPUNGE", self.sequence_number(uid)));
                wire.pace().await?;
            }
        }
        self.known = latest.clone();
        self.known.update(untold.iter().map(|&uid| (uid, before.get(uid))));
        if untold.is_empty() {
            self.known_modseq = self.latest_modseq;
        }
        if let Some(first) = difference.added.first() {
            self.announce_exists(&mut wire.out);
            // A client that waits for mail need not also wait for the write that claims it.
            if occasion == Occasion::Unasked {
                wire.flush().await?;
            }
            self.claim_recent_from(first.uid(), None, &mut wire.out).await;
        } else if difference.removed.iter().any(|&uid| self.is_recent(uid)) {
            self.announce_recent(&mut wire.out);
        }
        for entry in difference.changed {
            if wire.out.dialect.condstore || before.get(entry.uid()).map(Entry::flags) != Some(entry.flags()) {
                self.write_update(entry, &mut wire.out);
                wire.pace().await?;
            }
        }
        Ok(())
    }

    /// Those among `asked` that went after `since` and that the client has not been told to count. If the
    /// mailbox does not remember that far back, all that are not there (RFC 7162 §3.2.6).
    pub async fn report_vanished(
        &self,
        asked: &[RangeInclusive<u32>],
        since: ModSeq,
        wire: &mut Wire,
    ) -> Result<(), Failure> {
        let is_gone = |uid: &u32| contains(asked, *uid) && self.known.get(Uid(*uid)).is_none();
        let vanished = match self.mailbox.expunged_since(since).await.map_err(Failure::in_selected)? {
            Some(uids) => runs(uids.into_iter().map(|uid| uid.0).filter(is_gone)),
            None => asked.iter().flat_map(|range| self.gaps_in(range)).collect(),
        };
        write_vanished("(EARLIER) ", &vanished, wire).await
    }

    fn gaps_in(&self, range: &RangeInclusive<u32>) -> Vec<RangeInclusive<u32>> {
        let (mut start, end) = ((*range.start()).max(1), (*range.end()).min(self.last_uid_ever()));
        let present = Uid(start)..=Uid(end);
        let mut uids: Vec<_> =
            self.known.range(present.clone()).chain(self.latest.range(present)).map(|entry| entry.uid().0).collect();
        uids.sort_unstable();
        let gaps =
            uids.into_iter().chain([end + 1]).map(|uid| std::mem::replace(&mut start, uid.saturating_add(1))..=uid - 1);
        gaps.filter(|gap| !gap.is_empty()).collect()
    }

    pub fn write_highest_modseq(&self, out: &mut Output) {
        out.line(format_args!("* OK [HIGHESTMODSEQ {}] All is known up to here", self.known_modseq));
    }

    pub fn write_update(&self, entry: &Entry, out: &mut Output) {
        self.write_numbered(self.sequence_number(entry.uid()), entry, true, out);
    }

    pub fn write_numbered(&self, number: u32, entry: &Entry, with_flags: bool, out: &mut Output) {
        out.put("* ").number(number).put(" FETCH (UID ").number(entry.uid().0);
        if with_flags {
            self.write_flags(entry, out.put(" "));
        }
        if out.dialect.condstore {
            out.put(" MODSEQ (").number(entry.modseq().0).put(")");
        }
        out.put(")\r\n");
    }

    pub fn write_flags(&self, entry: &Entry, out: &mut Output) {
        let mut is_first = true;
        out.put("FLAGS (");
        let mut write = |name| _ = if std::mem::take(&mut is_first) { out.put(name) } else { out.put(" ").put(name) };
        entry.flags().system().map(SystemFlag::name).for_each(&mut write);
        self.is_recent(entry.uid()).then(|| write(r"\Recent"));
        entry.flags().keywords().for_each(write);
        out.put(")");
    }
}

async fn write_vanished(tag: &str, uids: &[RangeInclusive<u32>], wire: &mut Wire) -> Result<(), Failure> {
    for ranges in uids.chunks(RANGES_PER_LINE) {
        wire.out.line(format_args!("* VANISHED {tag}{}", SequenceSet::of_ranges(ranges)));
        wire.pace().await?;
    }
    Ok(())
}
