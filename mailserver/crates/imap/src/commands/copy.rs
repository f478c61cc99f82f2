//! COPY and MOVE (RFC 3501 §6.4.7, RFC 6851), with COPYUID (RFC 4315 §3).

use store::{Copied, Error};

use super::Selected;
use crate::completion::{DONE, Done, Failure, Outcome};
use crate::names;
use crate::syntax::{Numbering, SequenceSet};

impl Selected<'_> {
    pub(super) async fn copy(&mut self, numbering: Numbering, set: &SequenceSet, name: &[u8], moves: bool) -> Outcome {
        if moves {
            self.selection.require_writable()?;
        } else if numbering == Numbering::Uid {
            // A UID that has gone is ignored, where the store would refuse the whole copy.
            self.selection.refresh_for(numbering, &mut self.wire.out).await?;
        }
        let uids = self.targets(numbering, set).await?;
        let target = names::find(self.account, &names::path(name)?, Error::NoSuchTarget).await?.id;
        let source = &self.selection.mailbox;
        let copied = if moves { source.move_to(&uids, target).await } else { source.copy_to(&uids, target).await };
        let outcome = match copied {
            Ok(moved) if moves => {
                // Before the EXPUNGE responses, while the client still has the messages (RFC 6851 §4.3).
                if let Some(code) = copy_uid(&moved) {
                    self.wire.out.line(format_args!("* OK [{code}] Moved"));
                }
                self.selection.note_expunged(uids);
                DONE
            }
            Ok(copied) => Ok(Done(copy_uid(&copied))),
            // The client learns below which messages have gone (RFC 2180 §4.4.1).
            Err(error @ Error::Expunged) => Err(error.into()),
            Err(error) => return Err(Failure::in_selected(error)),
        };
        self.selection.synchronise_if_possible(self.wire).await.and(outcome)
    }
}

fn copy_uid(copied: &Copied) -> Option<String> {
    let from = SequenceSet::of(copied.uids.iter().map(|(from, _)| from.0));
    let to = SequenceSet::of(copied.uids.iter().map(|(_, to)| to.0));
    (!copied.uids.is_empty()).then(|| format!("COPYUID {} {from} {to}", copied.uid_validity))
}
