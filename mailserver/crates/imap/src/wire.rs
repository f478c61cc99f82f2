//! Lines and literals on a connection, with their time-outs and back-pressure.

use std::io;
use std::time::Duration;

use access::{Connection, Tls};
use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, timeout, timeout_at};

use crate::limits::{MAX_DISCARDED_LITERAL, STALL_TIMEOUT};
use crate::response::Output;
use crate::syntax::{self, Literal};

/// All that a connection holds while it waits for a command.
const IDLE_BUFFER: usize = 256;
const BULK_BUFFER: usize = 64 * 1024;
const LINGER: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The start of the next command can no longer be found.
    #[error("the command is too long")]
    TooLong,
    #[error("the client has been silent for too long")]
    Silent,
}

pub struct Wire {
    connection: Connection,
    input: BytesMut,
    /// How much of `input` is known to hold no line end.
    searched: usize,
    /// What is left of a literal that has been announced and not read.
    unread: Option<Literal>,
    /// Reading fails after this.
    pub deadline: Instant,
    pub out: Output,
}

impl Wire {
    pub fn new(connection: Connection, deadline: Instant) -> Self {
        Self { connection, input: BytesMut::new(), searched: 0, unread: None, deadline, out: Output::default() }
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// What was sent after STARTTLS and before the handshake is dropped (RFC 9051 §6.2.1).
    pub async fn start_tls(mut self, tls: &Tls) -> io::Result<Self> {
        self.flush().await?;
        Ok(Self::new(self.connection.start_tls(tls).await?, self.deadline))
    }

    /// Appends a command to `command`. It stops early, at the announcement of a literal that is the
    /// message of an APPEND or that would pass `limit`.
    pub async fn read_command(&mut self, command: &mut Vec<u8>, limit: usize) -> Result<(), WireError> {
        for literals in 0.. {
            let line = self.read_line(limit.saturating_sub(command.len())).await?;
            command.extend_from_slice(&line);
            let Some(literal) = self.unread else { break };
            // Only the mailbox's name can come before the message.
            let is_message = literals < 2 && syntax::parse_append(command).is_some();
            if is_message || literal.len > limit.saturating_sub(command.len()) as u64 {
                break;
            }
            command.extend_from_slice(b"\r\n");
            while let Some(piece) = self.read_literal().await? {
                command.extend_from_slice(&piece);
            }
        }
        Ok(())
    }

    pub fn has_unread_literal(&self) -> bool {
        self.unread.is_some()
    }

    /// A line without its end, which may announce a literal. It can be cancelled without losing input.
    pub async fn read_line(&mut self, limit: usize) -> Result<Vec<u8>, WireError> {
        let line = self.take_line(limit).await?;
        self.unread = Literal::at_end_of(&line);
        Ok(line)
    }

    async fn take_line(&mut self, limit: usize) -> Result<Vec<u8>, WireError> {
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.input[self.searched..]) {
                let end = std::mem::take(&mut self.searched) + at;
                let line = self.input[..end].strip_suffix(b"\r").unwrap_or(&self.input[..end]).to_vec();
                self.input.advance(end + 1);
                return if line.len() > limit { Err(WireError::TooLong) } else { Ok(line) };
            }
            self.searched = self.input.len();
            if self.searched > limit + 1 {
                return Err(WireError::TooLong);
            }
            if self.input.is_empty() {
                self.input = BytesMut::new();
            }
            self.fill(if self.input.is_empty() { IDLE_BUFFER } else { 16 * IDLE_BUFFER }).await?;
        }
    }

    /// The next piece of the announced literal, which the client is asked for if it waits.
    pub async fn read_literal(&mut self) -> Result<Option<BytesMut>, WireError> {
        let Some(Literal { len, waits }) = self.unread.take() else { return Ok(None) };
        if waits {
            self.out.line("+ Go ahead");
        }
        if len == 0 {
            return Ok(None);
        }
        let wanted = usize::try_from(len).unwrap_or(usize::MAX);
        if self.input.is_empty() {
            self.fill(wanted.min(BULK_BUFFER) + IDLE_BUFFER).await?;
        }
        let piece = self.input.split_to(wanted.min(self.input.len()));
        self.unread = Some(Literal { len: len - piece.len() as u64, waits: false });
        Ok(Some(piece))
    }

    /// Drops what is left of a refused command, so that none of it is taken for a new one
    /// (RFC 7888 §4).
    pub async fn discard_rest(&mut self, limit: usize, is_trusted: bool) -> Result<(), WireError> {
        while let Some(literal) = self.unread.filter(|literal| !literal.waits) {
            if literal.len > if is_trusted { MAX_DISCARDED_LITERAL } else { limit as u64 } {
                return Err(WireError::TooLong);
            }
            while self.read_literal().await?.is_some() {}
            self.read_line(limit).await?;
        }
        self.unread = None;
        Ok(())
    }

    /// Responses go out only now, so that pipelined commands share a packet.
    async fn fill(&mut self, room: usize) -> Result<(), WireError> {
        self.flush().await?;
        self.out = Output::default();
        self.input.reserve(room);
        match timeout_at(self.deadline, self.connection.read_buf(&mut self.input))
            .await
            .map_err(|_| WireError::Silent)??
        {
            0 => Err(WireError::Io(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// Waits for the client if much is waiting to be sent.
    pub async fn pace(&mut self) -> io::Result<()> {
        if self.out.pending().len() >= BULK_BUFFER { self.flush().await } else { Ok(()) }
    }

    /// It can be cancelled without losing or repeating output.
    pub async fn flush(&mut self) -> io::Result<()> {
        while !self.out.pending().is_empty() {
            match timeout(STALL_TIMEOUT, self.connection.write(self.out.pending())).await?? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                sent => self.out.mark_sent(sent),
            }
        }
        timeout(STALL_TIMEOUT, self.connection.flush()).await?
    }

    /// Closing a socket with unread input resets it, and the client would lose the last response.
    pub async fn close(mut self) {
        let closing = async {
            self.flush().await?;
            self.connection.shutdown().await?;
            tokio::io::copy(&mut self.connection, &mut tokio::io::sink()).await
        };
        let _ = timeout(LINGER, closing).await;
    }
}
