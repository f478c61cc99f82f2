//! APPEND and REPLACE, with several messages and with CATENATE (RFC 9051 §6.3.12, RFC 3502, 4469, 8508).

mod binary;
mod url;

use std::mem::take;

use access::{SpoolClaim, SpoolFull};
use store::{Appended, Batch, Error, Flags, IncomingBuilder, InternalDate, NewMessage, Rights, Uid};

use super::Selected;
use crate::completion::{Done, Failure, Outcome};
use crate::flags;
use crate::limits::{MAX_UPLOAD_PARTS, MAX_URL};
use crate::reach::{Found, Reach};
use crate::session::Session;
use crate::syntax::{SequenceSet, Step, Upload, UploadParser};

/// From this size on, the quota is read before the literal. A smaller one costs less than that read.
const QUOTA_FIRST_BYTES: u64 = 256 << 10;

/// The message that is being received.
struct Draft {
    content: IncomingBuilder,
    flags: Flags,
    received: Option<InternalDate>,
    is_binary: bool,
    max_size: u64,
    /// The bytes of the command's earlier messages.
    earlier: u64,
    claim: SpoolClaim,
}

impl Draft {
    fn new(reach: &Reach<'_>) -> Self {
        let (content, max_size) = (reach.server.store.incoming(), reach.server.settings.max_message_size);
        let claim = reach.server.settings.spool.claim(Some(reach.user()));
        Self { content, flags: Flags::default(), received: None, is_binary: false, max_size, earlier: 0, claim }
    }

    fn check_room(&self, len: u64) -> Result<(), Failure> {
        if self.content.size().saturating_add(len) > self.max_size {
            return Err(Failure::no("TOOBIG", format!("a message can have at most {} bytes", self.max_size)));
        }
        self.claim.check(self.earlier + self.content.size() + len).map_err(unavailable)
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.check_room(bytes.len() as u64)?;
        self.claim.grow_to(self.earlier + self.content.size() + bytes.len() as u64).map_err(unavailable)?;
        Ok(self.content.write(bytes).await?)
    }

    /// Leaves it empty for the next message.
    async fn finish(&mut self, reach: &Reach<'_>) -> Result<NewMessage, Failure> {
        let content = std::mem::replace(&mut self.content, reach.server.store.incoming());
        let (flags, received, is_binary) = (take(&mut self.flags), self.received.take(), take(&mut self.is_binary));
        self.earlier += content.size();
        if content.size() == 0 {
            return Err(empty());
        }
        let content = if is_binary { binary::encode_parts(reach, content.finish()).await? } else { content.finish() };
        Ok(NewMessage { content, flags, received })
    }
}

fn unavailable(full: SpoolFull) -> Failure {
    Failure::no("UNAVAILABLE", full)
}

fn empty() -> Failure {
    Failure::no("CANNOT", "the message is empty")
}

impl Session<'_> {
    /// Whatever can be refused before the client sends a literal is refused then.
    pub(super) async fn upload(&mut self, reach: &Reach<'_>, upload: Upload) -> Outcome {
        let mut parser = UploadParser::default();
        let steps = parser.line(&upload.first_line).map_err(Failure::Bad)?;
        let mut replaced = None;
        if let Some((numbering, set)) = &upload.replaces {
            let mut selected = self.selected(reach).await?;
            selected.selection.require(Rights::MARK_DELETED | Rights::EXPUNGE)?;
            replaced = Some(selected.targets(*numbering, set).await?.pop().ok_or(Error::Expunged)?);
        }
        let target = reach.find(&upload.mailbox, Rights::INSERT, Error::NoSuchTarget).await?;
        // It holds the room in the spool until the messages are stored.
        let mut draft = Draft::new(reach);
        let messages =
            self.receive(reach, &target, &mut draft, replaced.is_some(), parser, steps).await?.into_messages();

        // The messages may have taken long, and a right may have gone meanwhile.
        let target = if target.is_own {
            target
        } else {
            reach.find(&upload.mailbox, Rights::INSERT, Error::NoSuchTarget).await?
        };
        if let Some(uid) = replaced {
            let [message] = messages.try_into().map_err(|_| Failure::Bad("REPLACE takes one message"))?;
            return self.selected(reach).await?.replace(uid, &target, message).await;
        }
        let appended = target.account.append(target.mailbox.id, messages).await?;
        if let Some(selection) = self.selection.as_mut().filter(|selection| selection.is(&target)) {
            selection.synchronise_if_possible(&mut self.wire).await?;
        }
        Ok(Done(append_uid(&appended, &target)))
    }

    async fn receive(
        &mut self,
        reach: &Reach<'_>,
        target: &Found,
        draft: &mut Draft,
        makes_room: bool,
        mut parser: UploadParser,
        mut steps: Vec<Step>,
    ) -> Result<Batch, Failure> {
        let (mut batch, mut parts) = (reach.server.store.batch(), 0);
        let mut sources = url::Sources::default();
        loop {
            parts += steps.iter().filter(|step| !matches!(step, Step::Begin { .. } | Step::End)).count();
            if parts > MAX_UPLOAD_PARTS {
                return Err(Failure::no("LIMIT", format!("a command can have at most {MAX_UPLOAD_PARTS} parts")));
            }
            for step in steps {
                match step {
                    Step::Begin { flags, received_at } => {
                        draft.flags = target.rights.permitted(&flags::to_store(&flags)?);
                        draft.received = received_at.map(|(time, offset)| InternalDate { time, offset });
                    }
                    Step::Literal { len: 0, is_whole_message: true, .. } => return Err(empty()),
                    Step::Literal { len, is_binary, .. } => {
                        draft.check_room(len)?;
                        batch.check_room(draft.content.size() + len)?;
                        if len >= QUOTA_FIRST_BYTES && !makes_room {
                            target.account.check_room(draft.earlier + draft.content.size() + len).await?;
                        }
                        draft.is_binary |= is_binary;
                        while let Some(piece) = self.wire.read_literal().await? {
                            draft.write(&piece).await?;
                        }
                    }
                    Step::Url(text) => sources.append(reach, self.selection.as_ref(), &text, draft).await?,
                    Step::UrlInLiteral { len } if len > MAX_URL => {
                        return Err(Failure::Bad("[TOOBIG] The URL is too long"));
                    }
                    Step::UrlInLiteral { .. } => {
                        let mut text = Vec::new();
                        while let Some(piece) = self.wire.read_literal().await? {
                            text.extend_from_slice(&piece);
                        }
                        sources.append(reach, self.selection.as_ref(), &text, draft).await?;
                    }
                    Step::End => batch.push(draft.finish(reach).await?).await?,
                }
            }
            if parser.is_done() {
                return Ok(batch);
            }
            steps = parser.line(&self.wire.read_line(self.command_limit()).await?).map_err(Failure::Bad)?;
        }
    }
}

impl Selected<'_> {
    /// Between accounts it takes two steps, and the new message is stored first.
    async fn replace(&mut self, uid: Uid, target: &Found, message: NewMessage) -> Outcome {
        self.selection.require(Rights::MARK_DELETED | Rights::EXPUNGE)?;
        let source = &self.selection.mailbox;
        let appended = if target.account.name() == self.selection.account.name() {
            source.replace(uid, target.mailbox.id, message).await.map_err(Failure::in_selected)?
        } else {
            source.view().await.map_err(Failure::in_selected)?.entries.get(uid).ok_or(Error::Expunged)?;
            let appended = target.account.append(target.mailbox.id, vec![message]).await?;
            source.remove(Some(&[uid])).await.map_err(Failure::in_selected)?;
            appended
        };
        if let Some(code) = append_uid(&appended, target) {
            self.wire.out.line(format_args!("* OK [{code}] Stored"));
        }
        self.selection.note_expunged([uid]);
        self.finish_removal().await
    }
}

/// Not for a mailbox that the user cannot read (RFC 4315 §3).
fn append_uid(appended: &Appended, target: &Found) -> Option<String> {
    let uids = SequenceSet::of(appended.uids.iter().map(|uid| uid.0));
    target.rights.has(Rights::READ).then(|| format!("APPENDUID {} {uids}", appended.uid_validity))
}
