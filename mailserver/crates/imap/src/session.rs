//! One connection, from the greeting to the close.

use std::sync::Arc;

use access::{Connection, Ending, Presence};
use store::AccountName;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use crate::completion::{Done, Failure, Outcome, SHUTTING_DOWN};
use crate::dialect::Dialect;
use crate::limits::{MAX_BAD_COMMANDS_IN_A_ROW, MAX_COMMAND, MAX_COMMAND_BEFORE_LOGIN, MAX_FAILED_LOGINS};
use crate::notifier::Notifier;
use crate::reach::{Login, Reach};
use crate::selection::Selection;
use crate::server::Shared;
use crate::syntax::{self, Request};
use crate::wire::Wire;

/// The states of RFC 3501 §3 are: no login, a login, and a login with a selection.
pub struct Session<'a> {
    pub server: &'a Shared,
    pub wire: Wire,
    pub presence: &'a Presence,
    pub shutdown: CancellationToken,
    pub span: Span,
    pub login: Option<Arc<Login>>,
    pub selection: Option<Selection>,
    /// From the first NOTIFY on.
    pub notifier: Option<Box<Notifier>>,
    pub failed_logins: u32,
    bad_commands: u32,
    /// What the running command wants done after its tagged response.
    pub next: Next,
}

#[derive(Default)]
pub enum Next {
    #[default]
    Command,
    StartTls(access::Tls),
    Compression(bool),
    Close,
}

/// One for each login, as a connection can have several.
pub fn span(wire: &Wire, account: Option<&AccountName>) -> Span {
    tracing::info_span!(parent: None, "imap", peer = %wire.connection().peer(), account = account.map(AccountName::as_str))
}

impl<'a> Session<'a> {
    pub fn new(server: &'a Shared, connection: Connection, presence: &'a Presence) -> Self {
        let wire = Wire::new(connection, Dialect::new(server.settings.options.separator));
        let (next, shutdown) = (Next::Command, presence.stop().clone());
        Self {
            server,
            span: span(&wire, None),
            wire,
            presence,
            shutdown,
            login: None,
            notifier: None,
            selection: None,
            failed_logins: 0,
            bad_commands: 0,
            next,
        }
    }

    /// What is rare is boxed, as each waiting connection holds the state of this.
    #[expect(clippy::manual_async_fn, reason = "an async fn would hold the session twice")]
    pub fn run(mut self) -> impl Future<Output = ()> {
        async move {
            let capabilities = self.capabilities();
            self.wire.out.line(format_args!("* OK [CAPABILITY {capabilities}] ShardPost is ready"));
            loop {
                let span = self.span.clone();
                match self.serve_command().instrument(span).await.map(|()| std::mem::take(&mut self.next)) {
                    Ok(Next::Command) => {}
                    Ok(Next::StartTls(tls)) => match Box::pin(self.wire.start_tls(&tls)).await {
                        Ok(wire) => self.wire = wire,
                        Err(error) => return tracing::debug!(%error, "STARTTLS failed"),
                    },
                    Ok(Next::Compression(is_on)) => {
                        if self.wire.set_compressed(is_on).await.is_err() {
                            return;
                        }
                    }
                    Err(Failure::Bye(text)) => {
                        let text = match self.presence.ending() {
                            Some(Ending::Maintenance) => "[UNAVAILABLE] Mailbox maintenance in progress",
                            Some(Ending::Administrator) => "The administrator has closed this connection",
                            None => text,
                        };
                        self.wire.out.line(format_args!("* BYE {text}"));
                        break;
                    }
                    Ok(Next::Close) => break,
                    Err(_) => return,
                }
            }
            Box::pin(self.wire.close()).await;
        }
    }

    pub fn reach(&self) -> Option<Reach<'a>> {
        Some(Reach { server: self.server, login: self.login.clone()?, dialect: self.wire.out.dialect })
    }

    pub fn command_limit(&self) -> usize {
        if self.login.is_some() { MAX_COMMAND } else { MAX_COMMAND_BEFORE_LOGIN }
    }

    /// Fails only if the connection must end.
    async fn serve_command(&mut self) -> Result<(), Failure> {
        let (mut command, limit) = (Vec::new(), self.command_limit());
        if self.notifier.is_some() {
            Box::pin(self.notify_until_input(false)).await?;
        }
        let reading = self.wire.read_command(&mut command, limit);
        self.shutdown.run_until_cancelled(reading).await.ok_or(SHUTTING_DOWN)??;

        let started = Instant::now();
        let tag = syntax::tag_of(&command).unwrap_or_else(|| "*".into());
        let parsed = syntax::parse(&std::mem::take(&mut command));
        if let Some(selection) = self.selection.as_mut().filter(|_| !matches!(parsed, Ok((_, Request::Fetch(_))))) {
            selection.half_read = None;
        }
        let (name, outcome) = match parsed {
            Ok((name, Request::Idle)) => (name, self.idle().await),
            // Boxed, so that a waiting connection does not hold the state of the largest command.
            Ok((name, request)) => (name, Box::pin(self.execute(&tag, request)).await),
            Err(_) if self.wire.has_unread_literal() => {
                ("invalid".into(), Err(Failure::Bad("[TOOBIG] The literal is too long for this command")))
            }
            Err(reason) => ("invalid".into(), Err(Failure::Bad(reason))),
        };
        let result = self.complete(&tag, &name, outcome)?;
        self.server.metrics.count_command(&name, result, started.elapsed());
        tracing::debug!(command = name, result);

        if self.bad_commands >= MAX_BAD_COMMANDS_IN_A_ROW {
            return Err(Failure::Bye("Too many invalid commands"));
        }
        if self.failed_logins >= MAX_FAILED_LOGINS {
            return Err(Failure::Bye("Too many failed logins"));
        }
        self.wire.discard_rest(limit, self.login.is_some()).await?;
        Ok(self.wire.pace().await?)
    }

    /// Sends the tagged response, and returns its kind.
    fn complete(&mut self, tag: &str, name: &str, outcome: Outcome) -> Result<&'static str, Failure> {
        let (status, text) = match outcome {
            Ok(Done(None)) => ("OK", format!("{name} completed")),
            Ok(Done(Some(code))) => ("OK", format!("[{code}] {name} completed")),
            Err(Failure::No { code, text }) => ("NO", format!("[{code}] {name} failed: {text}")),
            Err(Failure::Bad(text)) => ("BAD", text.into()),
            Err(fatal @ (Failure::Bye(_) | Failure::Broken)) => return Err(fatal),
        };
        self.bad_commands = if status == "BAD" { self.bad_commands + 1 } else { 0 };
        if let Some(selection) = &self.selection {
            selection.hold_back_modseq(&mut self.wire.out);
        }
        self.wire.out.line(format_args!("{tag} {status} {text}"));
        Ok(status)
    }
}
