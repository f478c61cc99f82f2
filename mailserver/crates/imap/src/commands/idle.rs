//! IDLE (RFC 9051 §6.3.13).

use store::{MailboxId, Watcher};
use tokio::time::{Instant, sleep_until};

use super::LOG_IN_FIRST;
use crate::completion::{DONE, Failure, Outcome, SHUTTING_DOWN};
use crate::limits::{IDLE_KEEPALIVE, MAX_COMMAND_BEFORE_LOGIN};
use crate::selection::Expunges;
use crate::session::Session;

impl Session<'_> {
    pub async fn idle(&mut self) -> Outcome {
        self.login.as_ref().ok_or(LOG_IN_FIRST)?;
        // Watch first and look second, so that no change falls in between.
        let watched = self.selection.as_ref().filter(|_| self.notifier.is_none());
        let mut watch = watched.map(|selection| (selection.account.watch(), selection.id()));
        self.wire.out.line("+ Idling");
        self.look(Expunges::Report).await?;
        if self.notifier.is_some() {
            Box::pin(self.notify_until_input(true)).await?;
        }
        let mut keepalive_at = Instant::now() + IDLE_KEEPALIVE;
        loop {
            tokio::select! {
                biased;
                () = self.shutdown.cancelled() => return Err(SHUTTING_DOWN),
                line = self.wire.read_line(MAX_COMMAND_BEFORE_LOGIN) => {
                    return if line?.eq_ignore_ascii_case(b"DONE") { DONE } else { Err(Failure::Bad("Expected DONE")) };
                }
                () = changed(&mut watch) => self.look(Expunges::Report).await?,
                () = sleep_until(keepalive_at) => keepalive_at = self.keep_alive(),
            }
        }
    }

    /// Returns when to do it again.
    pub(super) fn keep_alive(&mut self) -> Instant {
        self.wire.out.line("* OK Still here");
        Instant::now() + IDLE_KEEPALIVE
    }

    pub(super) async fn look(&mut self, expunges: Expunges) -> Result<(), Failure> {
        let Some(selection) = &mut self.selection else { return Ok(()) };
        // A client that has stopped reading must not pile up responses.
        self.wire.flush().await?;
        let result = Box::pin(selection.synchronise_unasked(&mut self.wire, expunges)).await;
        self.carry_on_after(result)
    }

    /// After a storage fault the client keeps waiting, and the watcher wakes again within a minute.
    pub(super) fn carry_on_after(&mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        let Err(Failure::No { code, text }) = result else { return result };
        self.wire.out.line(format_args!("* NO [{code}] {text}"));
        Ok(())
    }
}

async fn changed(watch: &mut Option<(Watcher, MailboxId)>) {
    match watch {
        Some((watcher, mailbox)) => watcher.changed(*mailbox).await,
        None => std::future::pending().await,
    }
}
