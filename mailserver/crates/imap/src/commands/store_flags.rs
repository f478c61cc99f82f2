//! STORE (RFC 3501 §6.4.6).

use store::{Entry, Error, FlagUpdate, Uid};

use super::Selected;
use crate::completion::{DONE, Failure, Outcome};
use crate::flags;
use crate::syntax::{Flag, FlagChange, Numbering, SequenceSet};

/// Keeps the entries in hand few, however large the set.
const MESSAGES_AT_ONCE: usize = 4096;

impl Selected<'_> {
    pub(super) async fn store(
        &mut self,
        numbering: Numbering,
        set: &SequenceSet,
        change: FlagChange,
        silent: bool,
        flags: &[Flag],
    ) -> Outcome {
        self.selection.require_writable()?;
        let flags = flags::to_store(flags)?;
        self.selection.announce_keywords([&flags], &mut self.wire.out);
        let update = match change {
            FlagChange::Add => FlagUpdate::Add(flags),
            FlagChange::Remove => FlagUpdate::Remove(flags),
            FlagChange::Replace => FlagUpdate::Set(flags),
        };
        let mut some_expunged = false;
        for uids in self.targets(numbering, set).await?.chunks(MESSAGES_AT_ONCE) {
            let entries = self.update_flags(uids, &update).await.map_err(Failure::in_selected)?;
            some_expunged |= entries.len() < uids.len();
            for entry in &entries {
                // Even a silent STORE reports what another connection has changed.
                let expected = self.selection.known().get(entry.uid()).map(|known| update.apply(known.flags()));
                if !silent || expected.as_ref() != Some(entry.flags()) {
                    self.selection.write_flag_update(entry, &mut self.wire.out);
                    self.wire.pace().await?;
                }
            }
            self.selection.note_flags_told(entries.iter().map(Entry::uid));
        }
        self.selection.report(self.wire, numbering.into()).await?;
        // An OK would promise a FETCH response for each message (RFC 2180 §4.2).
        if some_expunged && !silent && numbering == Numbering::Sequence {
            return Err(Failure::no("EXPUNGEISSUED", "some of the messages have been deleted by another connection"));
        }
        DONE
    }

    /// Returns the entries that still exist. `uids` must ascend.
    pub(super) async fn update_flags(&mut self, uids: &[Uid], update: &FlagUpdate) -> Result<Vec<Entry>, Error> {
        let updated = self.selection.mailbox.update_flags(uids, update).await?;
        let entries: Vec<_> = updated.into_iter().map(|updated| updated.entry).collect();
        self.selection.note_changed(&entries, &mut self.wire.out);
        self.selection
            .note_expunged(uids.iter().copied().filter(|uid| entries.binary_search_by_key(uid, Entry::uid).is_err()));
        Ok(entries)
    }
}
