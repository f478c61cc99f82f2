//! SELECT, EXAMINE, CLOSE and UNSELECT (RFC 3501 §6.3.1, §6.4.2, RFC 3691).

use store::{Account, Error, SystemFlag};

use crate::completion::{DONE, Done, Failure, Outcome};
use crate::names;
use crate::selection::Selection;
use crate::session::Session;

pub const SELECT_FIRST: Failure = Failure::Bad("Select a mailbox first");

impl Session<'_> {
    pub(super) async fn select(&mut self, account: &Account, name: &[u8], read_only: bool) -> Outcome {
        // Even if the new one cannot be selected. It lives until then, to keep the entries cached.
        let _previous = self.selection.take();
        let id = names::find(account, &names::path(name)?, Error::NoSuchMailbox).await?.id;
        let out = &mut self.wire.out;
        let (selection, mailbox) = Selection::open(account.open(id), read_only, out).await?;
        if let Some(position) = selection.known().iter().position(|entry| !entry.flags().has(SystemFlag::Seen)) {
            out.line(format_args!("* OK [UNSEEN {}] First unseen message", position + 1));
        }
        out.line(format_args!("* OK [UIDVALIDITY {}] UIDs are valid", mailbox.uid_validity));
        out.line(format_args!("* OK [UIDNEXT {}] Next UID", mailbox.uid_next));
        self.selection = Some(selection);
        Ok(Done(Some(if read_only { "READ-ONLY" } else { "READ-WRITE" }.into())))
    }

    pub(super) async fn close(&mut self) -> Outcome {
        if let Some(selection) = self.selection.as_ref().filter(|selection| !selection.read_only) {
            match selection.mailbox.expunge(None).await {
                Ok(_) | Err(Error::NoSuchMailbox) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.deselect().and(DONE)
    }

    pub(super) fn deselect(&mut self) -> Result<(), Failure> {
        self.selection.take().map(drop).ok_or(SELECT_FIRST)
    }
}
