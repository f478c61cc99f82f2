//! The FETCH response for one message.

use std::ops::Range;

use message::{Description, TransferDecoder};
use store::{Body, Entry, Error};

use crate::completion::{Failure, log_fault};
use crate::response::Output;
use crate::section::{self, Pieces};
use crate::selection::Selection;
use crate::syntax::{FetchItem, SectionForm, SectionItem};
use crate::wire::Wire;

/// A message with as much of it as the items need.
pub struct Fetched {
    pub entry: Entry,
    pub description: Option<Description>,
    pub body: Option<Body>,
}

impl Fetched {
    pub fn first_offset(&self, item: &SectionItem) -> u64 {
        self.pieces(item).map_or(self.entry.size(), |pieces| pieces.offset())
    }

    /// A slice from the start can be a preview, but after one of these the next will be asked for.
    pub fn is_middle_slice(&self, item: &SectionItem) -> bool {
        self.locate(item).is_some_and(|whole| {
            let slice = section::narrow(whole.clone(), item.partial);
            whole.start < slice.start && slice.end < whole.end
        })
    }

    /// `None` if the section cannot be decoded.
    pub fn decoder(&self, item: &SectionItem) -> Option<TransferDecoder> {
        match self.description.as_ref().filter(|_| item.is_decoded()) {
            Some(description) => section::decoder(&description.root, &item.section),
            None => Some(TransferDecoder::default()),
        }
    }

    /// Only the whole message is asked for without a description.
    fn locate(&self, item: &SectionItem) -> Option<Range<u64>> {
        match &self.description {
            Some(description) => section::locate(&description.root, &item.section),
            None => Some(0..self.entry.size()),
        }
    }

    fn pieces<'a>(&self, item: &'a SectionItem) -> Option<Pieces<'a>> {
        Some(Pieces::new(self.locate(item)?, &item.section, self.decoder(item)?, item.partial))
    }

    pub async fn respond(
        &mut self,
        items: &[&FetchItem],
        selection: &Selection,
        wire: &mut Wire,
    ) -> Result<(), Failure> {
        let entry = &selection.entry(self.entry.uid()).unwrap_or(&self.entry).clone();
        wire.out.put("* ").number(selection.sequence_number(entry.uid())).put(" FETCH (");
        for (index, item) in items.iter().enumerate() {
            let out = wire.out.put(if index == 0 { "" } else { " " });
            match (item, &self.description) {
                (FetchItem::Preview, Some(description)) => _ = out.put("PREVIEW ").string(&description.preview),
                (FetchItem::Envelope, Some(description)) => _ = out.put("ENVELOPE ").envelope(&description.root),
                (FetchItem::Structure { extended }, Some(description)) => {
                    out.put(if *extended { "BODYSTRUCTURE " } else { "BODY " }).structure(&description.root, *extended);
                }
                (FetchItem::Section(item), _) => self.send_section(item, wire).await?,
                (item, _) => write_attribute(item, entry, selection, out)?,
            }
        }
        wire.out.put(")\r\n");
        Ok(wire.pace().await?)
    }

    async fn send_section(&mut self, item: &SectionItem, wire: &mut Wire) -> Result<(), Failure> {
        match item.form {
            SectionForm::Rfc822(name) => wire.out.text(name),
            SectionForm::Body => wire.out.put("BODY").section(&item.section),
            SectionForm::Binary => wire.out.put("BINARY").section(&item.section),
            SectionForm::BinarySize => wire.out.put("BINARY.SIZE").section(&item.section),
        };
        if let Some(partial) = item.partial {
            wire.out.text(format_args!("<{}>", partial.offset));
        }
        let Some((mut pieces, body)) = self.pieces(item).zip(self.body.as_mut()) else {
            wire.out.text(if item.form == SectionForm::BinarySize { " 0" } else { " NIL" });
            return Ok(());
        };
        let (len, has_nul) = match pieces.known_len().filter(|_| item.form != SectionForm::Binary) {
            Some(len) => (len, false),
            None => pieces.measure(body).await.map_err(too_late)?,
        };
        if item.form == SectionForm::BinarySize {
            wire.out.put(" ").text(len);
            return Ok(());
        }
        let keeps_nul = has_nul && item.form == SectionForm::Binary;
        wire.out.line(format_args!(" {}{{{len}}}", if keeps_nul { "~" } else { "" }));
        while let Some(piece) = pieces.next(body).await.map_err(too_late)? {
            if keeps_nul {
                wire.out.binary(&piece)
            } else {
                wire.out.content(&piece)
            };
            wire.pace().await?;
        }
        Ok(())
    }
}

/// The whole response, for items that need nothing but the entry.
pub fn respond_from_entry(
    items: &[FetchItem],
    (number, entry): (u32, &Entry),
    selection: &Selection,
    out: &mut Output,
) -> Result<(), Failure> {
    out.put("* ").number(number).put(" FETCH (");
    for (index, item) in items.iter().enumerate() {
        write_attribute(item, entry, selection, if index == 0 { out } else { out.put(" ") })?;
    }
    out.put(")\r\n");
    Ok(())
}

fn write_attribute(item: &FetchItem, entry: &Entry, selection: &Selection, out: &mut Output) -> Result<(), Failure> {
    match item {
        FetchItem::Uid => _ = out.put("UID ").number(entry.uid().0),
        FetchItem::Flags => selection.write_flags(entry, out),
        FetchItem::ModSeq => _ = out.put("MODSEQ (").number(entry.modseq().0).put(")"),
        FetchItem::Size => _ = out.put("RFC822.SIZE ").number(entry.size()),
        FetchItem::InternalDate => {
            _ = out.put("INTERNALDATE ").date_time(entry.received().time, entry.received().offset)
        }
        FetchItem::SaveDate => _ = out.put("SAVEDATE ").date_time(entry.saved(), jiff::tz::Offset::UTC),
        FetchItem::EmailId => _ = out.put("EMAILID ").atoms([selection.ids.email(entry.message())]),
        // Threads span the owner's account, and would tell a guest what else is in it.
        FetchItem::ThreadId if selection.is_shared() => _ = out.put("THREADID NIL"),
        FetchItem::ThreadId => _ = out.put("THREADID ").atoms([selection.ids.thread(entry.thread())]),
        FetchItem::Preview | FetchItem::Envelope | FetchItem::Structure { .. } | FetchItem::Section(_) => {
            return Err(Failure::Broken);
        }
    }
    Ok(())
}

/// A response that has begun cannot be taken back, and filling it up would give the client wrong
/// mail. So a fault here ends the connection.
fn too_late(error: Error) -> Failure {
    log_fault(&error);
    Failure::Broken
}
