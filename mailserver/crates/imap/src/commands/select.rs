//! SELECT, EXAMINE, CLOSE and UNSELECT (RFC 9051 §6.3.2, §6.4.1), with QRESYNC (RFC 7162 §3.2.5).

use store::{Error, ModSeq, Rights, SpecialUse};

use super::SELECT_FIRST;
use crate::completion::{DONE, Done, Failure, Outcome};
use crate::reach::Reach;
use crate::search::contains;
use crate::selection::Selection;
use crate::session::Session;
use crate::syntax::{Resync, SelectRequest};
use crate::wire::Wire;

impl Session<'_> {
    pub(super) async fn select(&mut self, reach: &Reach<'_>, request: SelectRequest) -> Outcome {
        if request.resync.is_some() && !reach.dialect.qresync {
            return Err(Failure::Bad("Enable QRESYNC first"));
        }
        // Even if the new one cannot be selected. It lives until then, to keep the entries cached.
        let (previous, out) = (self.selection.take(), &mut self.wire.out);
        if previous.is_some() {
            out.line("* OK [CLOSED] The previous mailbox is closed");
        }
        out.dialect.condstore |= request.condstore;
        let path = reach.dialect.path(&request.mailbox)?;
        let (found, watermark) = reach.find_to_open(path.clone()).await?;
        let role = found.special_use().map(SpecialUse::attribute);
        let (mut selection, mailbox) = Selection::open(found, watermark, &reach.login, request.read_only, out).await?;
        if out.dialect.rev2 {
            out.listed("LIST", role.as_slice()).mailbox(&path).line("");
        } else if let Some(first) = selection.known().unseen().next() {
            out.line(format_args!("* OK [UNSEEN {}] First unseen message", selection.sequence_number(first.uid())));
        }
        out.line(format_args!("* OK [UIDVALIDITY {}] UIDs are valid", mailbox.uid_validity));
        out.line(format_args!("* OK [UIDNEXT {}] Next UID", mailbox.uid_next));
        selection.write_highest_modseq(out);
        out.line(format_args!("* OK [MAILBOXID ({})] Its lasting name", selection.ids.mailbox(mailbox.id)));
        if let Some(resync) = request.resync.filter(|resync| resync.uid_validity == mailbox.uid_validity.0) {
            resynchronise(&selection, resync, &mut self.wire).await?;
        }
        selection.muted = self.notifier.as_ref().map(|notifier| notifier.muted()).unwrap_or_default();
        let access = if selection.is_read_only() { "READ-ONLY" } else { "READ-WRITE" };
        self.selection = Some(selection);
        Ok(Done(Some(access.into())))
    }

    /// Without the right to expunge, it only closes (RFC 4314 §4).
    pub(super) async fn close(&mut self) -> Outcome {
        let selection = self.selection.as_mut().ok_or(SELECT_FIRST)?;
        let is_reachable = match selection.is_shared() {
            true => match selection.refresh(&mut self.wire.out).await {
                Err(Failure::Bye(_)) => false,
                other => other.map(|()| true)?,
            },
            false => true,
        };
        if is_reachable && selection.rights().has(Rights::EXPUNGE) {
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

async fn resynchronise(selection: &Selection, resync: Resync, wire: &mut Wire) -> Result<(), Failure> {
    let (since, last) = (ModSeq(resync.modseq), selection.last_uid_ever());
    if since >= selection.known_modseq() {
        return Ok(());
    }
    let asked = resync.uids.map_or(vec![1..=last], |uids| uids.ranges(last));
    selection.report_vanished(&asked, since, wire).await?;
    for entry in selection.known().changed_since(since).filter(|entry| contains(&asked, entry.uid().0)) {
        selection.write_update(entry, &mut wire.out);
        wire.pace().await?;
    }
    Ok(())
}
