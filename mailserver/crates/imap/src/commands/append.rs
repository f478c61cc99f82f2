//! APPEND (RFC 3501 §6.3.11, RFC 4315 §3).

use store::{Account, Error, Incoming, InternalDate, NewMessage};
use tokio::time::Instant;

use crate::completion::{Done, Failure, Outcome};
use crate::limits::STALL_TIMEOUT;
use crate::session::Session;
use crate::syntax::{Append, SequenceSet};
use crate::{flags, names};

impl Session<'_> {
    /// Whatever can be refused before the client sends the message is refused then.
    pub(super) async fn append(&mut self, account: &Account, append: Append) -> Outcome {
        let limit = self.server.settings.max_message_size;
        if append.message.len > limit {
            return Err(Failure::no("TOOBIG", format!("a message can have at most {limit} bytes")));
        }
        if append.message.len == 0 {
            return Err(Failure::no("CANNOT", "the message is empty"));
        }
        let flags = flags::to_store(&append.flags)?;
        let target = names::find(account, &names::path(&append.mailbox)?, Error::NoSuchTarget).await?.id;

        let content = self.receive_message().await?;
        if !self.wire.read_line(self.command_limit()).await?.is_empty() {
            return Err(Failure::Bad("The command must end after the message"));
        }
        let received = append.received_at.map(|(time, offset)| InternalDate { time, offset });
        let appended = account.append(target, vec![NewMessage { content, flags, received }]).await?;

        if let Some(selection) = self.selection.as_mut().filter(|selection| selection.id() == target) {
            selection.synchronise_if_possible(&mut self.wire).await?;
        }
        let uids = SequenceSet::of(appended.uids.iter().map(|uid| uid.0));
        Ok(Done(Some(format!("APPENDUID {} {uids}", appended.uid_validity))))
    }

    async fn receive_message(&mut self) -> Result<Incoming, Failure> {
        let mut message = self.server.store.incoming();
        loop {
            self.wire.deadline = Instant::now() + STALL_TIMEOUT;
            match self.wire.read_literal().await? {
                Some(piece) => message.write(&piece).await?,
                None => return Ok(message.finish()),
            }
        }
    }
}
