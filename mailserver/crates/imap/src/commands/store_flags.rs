//! STORE (RFC 9051 §6.4.6, RFC 7162 §3.1.3).

use futures::{StreamExt, stream};
use store::{Entry, FlagUpdate, Flags, ModSeq, Rights, Uid, Updated};

use super::Selected;
use crate::completion::{Done, Failure, NO_RIGHT, Outcome};
use crate::flags;
use crate::syntax::{FlagChange, Numbering, SequenceSet, StoreRequest};

/// Keeps the entries in hand few, however large the set.
const MESSAGES_AT_ONCE: usize = 4096;
const UNCONDITIONALLY: ModSeq = ModSeq(u64::MAX);

impl Selected<'_> {
    pub(super) async fn store(&mut self, request: StoreRequest) -> Outcome {
        let StoreRequest { numbering, set, unchanged_since, change, silent, flags } = request;
        let update = self.permitted_update(change, flags::to_store(&flags)?)?;
        let since = unchanged_since.map_or(UNCONDITIONALLY, ModSeq);
        let (mut some_expunged, mut modified) = (false, Vec::new());
        let (targets, mailbox) = (self.targets(numbering, &set).await?, self.selection.mailbox.clone());
        let commit = async |uids| (uids, mailbox.update_flags_unless_changed(uids, &update, since).await);
        // The next is committed while one is answered for.
        let mut commits = stream::iter(Vec::from_iter(targets.chunks(MESSAGES_AT_ONCE).map(commit))).buffered(2);
        while let Some((uids, updated)) = commits.next().await {
            let updated = updated.map_err(Failure::in_selected)?;
            let leaves_nothing_untold = self.selection.is_all_told() && updated.len() == uids.len();
            some_expunged |= updated.len() < uids.len();
            self.note_updated(uids, &updated);
            let mut told = self.selection.known().cursor();
            for Updated { entry, previous_modseq } in &updated {
                let Some((position, known)) = told.locate(entry.uid()) else { continue };
                // Even a silent STORE reports what another connection has changed.
                let is_refused = *previous_modseq > since;
                let with_flags = !silent || is_refused || update.apply(known.flags()) != *entry.flags();
                let has_new_modseq = self.wire.out.dialect.condstore && known.modseq() != entry.modseq();
                if with_flags || has_new_modseq || unchanged_since.is_some() {
                    self.selection.write_numbered(position as u32 + 1, entry, with_flags, &mut self.wire.out);
                    if self.wire.is_full() {
                        self.wire.pace().await?;
                    }
                }
                modified.extend(is_refused.then(|| self.selection.number(entry.uid(), numbering)));
            }
            if uids.len() == MESSAGES_AT_ONCE {
                tokio::task::yield_now().await;
            }
            match leaves_nothing_untold {
                true => self.selection.note_all_told(),
                false => self.selection.note_flags_told(updated.iter().map(|updated| updated.entry.uid())),
            }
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

    /// `uids` must ascend. Those that are not among `updated` no longer exist.
    pub(super) fn note_updated(&mut self, uids: &[Uid], updated: &[Updated]) {
        let entries = updated.iter().map(|updated| &updated.entry);
        self.selection.note_changed(entries.clone(), &mut self.wire.out);
        let mut present = entries.map(Entry::uid).peekable();
        self.selection.note_expunged(uids.iter().copied().filter(|uid| present.next_if_eq(uid).is_none()));
    }
}
