//! Lines and literals on a connection, with back-pressure.

use std::io;
use std::time::Duration;

use access::{Connection, Seat, Tls};
use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::deflate::Deflate;
use crate::dialect::Dialect;
use crate::limits::MAX_DISCARDED_LITERAL;
use crate::response::Output;
use crate::syntax::{self, Literal};

/// All that a connection holds while it waits for a command.
const IDLE_BUFFER: usize = 256;
const BULK_BUFFER: usize = 64 * 1024;
const TIME_FOR_LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The start of the next command can no longer be found.
    #[error("the command is too long")]
    TooLong,
    #[error("the client has been silent or slow for too long")]
    Silent,
}

pub struct Wire {
    connection: Connection,
    input: BytesMut,
    /// How much of `input` is known to hold no line end.
    searched: usize,
    /// What is left of a literal that has been announced and not read, until the next line is.
    unread: Option<Literal>,
    deflate: Option<Box<Deflate>>,
    /// Taken from `out`, and perhaps deflated, but not yet sent.
    unsent: Bytes,
    pub out: Output,
}

impl Wire {
    pub fn new(connection: Connection, dialect: Dialect) -> Self {
        let (input, unsent, out) = (BytesMut::new(), Bytes::new(), Output::new(dialect));
        Self { connection, input, searched: 0, unread: None, deflate: None, unsent, out }
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn set_login(&mut self, seat: Option<Seat>) {
        self.connection.set_login(seat);
    }

    /// What was sent after STARTTLS and before the handshake is dropped (RFC 9051 §6.2.1).
    pub async fn start_tls(mut self, tls: &Tls) -> io::Result<Self> {
        self.flush().await?;
        Ok(Self::new(self.connection.start_tls(tls).await?, self.out.dialect))
    }

    pub fn is_compressed(&self) -> bool {
        self.deflate.is_some()
    }

    /// From the end of the last command, and of the responses so far.
    pub async fn set_compressed(&mut self, compressed: bool) -> io::Result<()> {
        self.flush().await?;
        if compressed {
            self.deflate = Some(Box::new(Deflate::new(std::mem::take(&mut self.input))));
        } else if let Some(deflate) = self.deflate.take() {
            self.input.extend_from_slice(&deflate.received);
        }
        Ok(())
    }

    /// Returns once the next command has begun. It can be cancelled without losing input.
    pub async fn readable(&mut self) -> Result<(), WireError> {
        if self.input.is_empty() {
            self.input = BytesMut::new();
            self.fill(IDLE_BUFFER).await?;
        }
        Ok(())
    }

    /// Appends a command to `command`. It stops early, at the announcement of a literal that is
    /// part of a message or that would pass `limit`.
    pub async fn read_command(&mut self, command: &mut Vec<u8>, limit: usize) -> Result<(), WireError> {
        for literals in 0.. {
            let line = self.read_line(limit.saturating_sub(command.len())).await?;
            command.extend_from_slice(&line);
            let Some(literal) = self.unread else { break };
            // Only the mailbox's name can come before the message.
            let is_message = literals < 2 && syntax::is_upload(command);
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
        let Some(Literal { len, waits }) = self.unread else { return Ok(None) };
        // Even at its end it stays noted, as the rest of its line is still to come.
        self.unread = Some(Literal { len, waits: false });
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
        // Inflating needs no I/O, and must still give way to other tasks.
        tokio::task::coop::consume_budget().await;
        self.flush().await?;
        self.out = Output::new(self.out.dialect);
        loop {
            self.connection.set_mid_command(!self.input.is_empty() || self.unread.is_some());
            let buffer = match &mut self.deflate {
                Some(deflate) => match deflate.inflate(&mut self.input, room)? {
                    true => return Ok(()),
                    false => &mut deflate.received,
                },
                None => &mut self.input,
            };
            buffer.reserve(room);
            match self.connection.read_buf(buffer).await {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => return Err(WireError::Silent),
                Err(error) => return Err(error.into()),
                Ok(0) => return Err(WireError::Io(io::ErrorKind::UnexpectedEof.into())),
                Ok(_) if self.deflate.is_none() => return Ok(()),
                Ok(_) => {}
            }
        }
    }

    /// Waits for the client if much is waiting to be sent.
    pub async fn pace(&mut self) -> io::Result<()> {
        if self.is_full() {
            self.flush().await?;
            // A client that keeps up would otherwise have the thread to itself.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.out.len() >= BULK_BUFFER
    }

    /// It can be cancelled without losing or repeating output.
    pub async fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() || self.out.len() > 0 {
            if self.unsent.is_empty() {
                let plain = self.out.take();
                self.unsent = match &mut self.deflate {
                    Some(deflate) => deflate.deflate(&plain)?.into(),
                    None => plain,
                };
            }
            match self.connection.write(&self.unsent).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                sent if sent == self.unsent.len() => self.unsent = Bytes::new(),
                sent => self.unsent.advance(sent),
            }
        }
        self.connection.flush().await
    }

    pub async fn close(mut self) {
        if let Ok(Ok(())) = timeout(TIME_FOR_LAST_WORDS, self.flush()).await {
            self.connection.close_with(b"").await;
        }
    }
}
