//! IDLE (RFC 2177).

use store::{MailboxId, Watcher};
use tokio::time::{Instant, sleep_until};

use super::LOG_IN_FIRST;
use crate::completion::{DONE, Failure, Outcome, SHUTTING_DOWN};
use crate::limits::{IDLE_KEEPALIVE, MAX_COMMAND_BEFORE_LOGIN};
use crate::session::Session;

impl Session<'_> {
    pub async fn idle(&mut self) -> Outcome {
        let account = self.account.as_ref().ok_or(LOG_IN_FIRST)?;
        // Watch first and look second, so that no change falls in between.
        let mut watch = self.selection.as_ref().map(|selection| (account.watch(), selection.id()));
        self.wire.out.line("+ Idling");
        self.look().await?;
        let mut keepalive_at = Instant::now() + IDLE_KEEPALIVE;
        loop {
            tokio::select! {
                biased;
                () = self.shutdown.cancelled() => return Err(SHUTTING_DOWN),
                line = self.wire.read_line(MAX_COMMAND_BEFORE_LOGIN) => {
                    return if line?.eq_ignore_ascii_case(b"DONE") { DONE } else { Err(Failure::Bad("Expected DONE")) };
                }
                () = changed(&mut watch) => self.look().await?,
                () = sleep_until(keepalive_at) => {
                    keepalive_at = Instant::now() + IDLE_KEEPALIVE;
                    self.wire.out.line("* OK Still here");
                }
            }
        }
    }

    /// After a storage fault the client keeps waiting, and the watcher wakes again within a minute.
    async fn look(&mut self) -> Result<(), Failure> {
        let Some(selection) = &mut self.selection else { return Ok(()) };
        // A client that has stopped reading must not pile up responses.
        self.wire.flush().await?;
        match Box::pin(selection.synchronise(&mut self.wire)).await {
            Err(Failure::No { code, text }) => self.wire.out.line(format_args!("* NO [{code}] {text}")),
            other => other?,
        }
        Ok(())
    }
}

async fn changed(watch: &mut Option<(Watcher, MailboxId)>) {
    match watch {
        Some((watcher, mailbox)) => watcher.changed(*mailbox).await,
        None => std::future::pending().await,
    }
}
