//! EXPUNGE and UID EXPUNGE (RFC 3501 §6.4.3, RFC 4315 §2.1).

use super::Selected;
use crate::completion::{DONE, Failure, Outcome};
use crate::syntax::{Numbering, SequenceSet};

impl Selected<'_> {
    pub(super) async fn expunge(&mut self, uids: Option<&SequenceSet>) -> Outcome {
        self.selection.require_writable()?;
        let among = match uids {
            Some(set) => Some(self.targets(Numbering::Uid, set).await?),
            None => None,
        };
        let removed = self.selection.mailbox.expunge(among.as_deref()).await.map_err(Failure::in_selected)?;
        self.selection.note_expunged(removed);
        self.selection.synchronise_if_possible(self.wire).await.and(DONE)
    }
}
