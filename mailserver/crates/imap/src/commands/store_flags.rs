//! STORE (RFC 9051 §6.4.6, RFC 7162 §3.1.3).

use store::{Entry, Error, FlagUpdate, Flags, ModSeq, Rights, Uid, Updated};

use super::Selected;
use crate::completion::{Done, Failure, NO_RIGHT, Outcome};
use crate::flags;
use crate::syntax::{FlagChange, Numbering, SequenceSet, StoreRequest};

/// Keeps the entries in hand few, however large the set.
const MESSAGES_AT_ONCE: usize = 4096;
pub const UNCONDITIONALLY: ModSeq = ModSeq(u64::MAX);

impl Selected<'_> {
    pub(super) async fn store(&mut self, request: StoreRequest) -> Outcome {
        let StoreRequest { numbering, set, unchanged_since, change, silent, flags } = request;
        let update = self.permitted_update(change, flags::to_store(&flags)?)?;
        let since = unchanged_since.map_or(UNCONDITIONALLY, ModSeq);
        let (mut some_expunged, mut modified) = (false, Vec::new());
        for uids in self.targets(numbering, &set).await?.chunks(MESSAGES_AT_ONCE) {
            let updated = self.update_flags(uids, &update, since).await.map_err(Failure::in_selected)?;
            some_expunged |= updated.len() < uids.len();
            for Updated { entry, previous_modseq } in &updated {
                let known = self.selection.known().get(entry.uid());
                // Even a silent STORE reports what another connection has changed.
                let is_refused = *previous_modseq > since;
                let is_expected =
                    !is_refused && known.is_some_and(|known| update.apply(known.flags()) == *entry.flags());
                let has_new_modseq =
                    self.wire.out.dialect.condstore && known.map(Entry::modseq) != Some(entry.modseq());
                if !silent || !is_expected || has_new_modseq || unchanged_since.is_some() {
                    self.selection.write_update(entry, !silent || !is_expected, &mut self.wire.out);
                    if self.wire.is_full() {
                        self.wire.pace().await?;
                    }
                }
                modified.extend(is_refused.then(|| self.selection.number(entry.uid(), numbering)));
            }
            self.selection.note_flags_told(updated.iter().map(|updated| updated.entry.uid()));
        }
        self.selection.conclude(self.wire, numbering).await?;
        let modified = (!modified.is_empty()).then(|| format!("MODIFIED {}", SequenceSet::of(modified)));
        // An OK would promise a FETCH response for each message (RFC 2180 §4.2).
        if some_expunged && (!silent || unchanged_since.is_some()) && numbering == Numbering::Sequence {
            let code = modified.unwrap_or("EXPUNGEISSUED".into());
            return Err(Failure::no(code, "some of the messages have been deleted by another connection"));
        }
        Ok(Done(modified))
    }

    /// It fails only if the user may change none of the flags (RFC 4314 §4).
    fn permitted_update(&mut self, change: FlagChange, named: Flags) -> Result<FlagUpdate, Failure> {
        self.selection.require(Rights::NONE)?;
        let rights = self.selection.rights();
        let flags = rights.permitted(&named);
        if !rights.has_any(Rights::ALL_FLAGS)
            || flags == Flags::default() && flags != named && change != FlagChange::Replace
        {
            return Err(NO_RIGHT);
        }
        self.selection.announce_keywords([&flags], &mut self.wire.out);
        Ok(match change {
            FlagChange::Add => FlagUpdate::Add(flags),
            FlagChange::Remove => FlagUpdate::Remove(flags),
            FlagChange::Replace => FlagUpdate::SetWithin(flags, rights),
        })
    }

    /// Returns the entries that still exist. `uids` must ascend.
    pub(super) async fn update_flags(
        &mut self,
        uids: &[Uid],
        update: &FlagUpdate,
        since: ModSeq,
    ) -> Result<Vec<Updated>, Error> {
        let updated = self.selection.mailbox.update_flags_unless_changed(uids, update, since).await?;
        let entries = updated.iter().map(|updated| &updated.entry);
        self.selection.note_changed(entries.clone(), &mut self.wire.out);
        let mut present = entries.map(Entry::uid).peekable();
        self.selection.note_expunged(uids.iter().copied().filter(|uid| present.next_if_eq(uid).is_none()));
        Ok(updated)
    }
}
