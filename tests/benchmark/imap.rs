//! Just enough IMAP.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Result, ensure};

use crate::PASSWORD;
use crate::process::PATIENCE;

pub trait MailServer {
    fn imap(&self) -> Result<Imap>;
    /// It keeps its mail, and loses what it had in memory.
    fn restart(&mut self) -> Result<()>;
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::with_capacity(16 << 10, stream)))
    }

    pub fn send(&mut self, pieces: &[&[u8]]) -> Result<()> {
        Ok(self.0.get_mut().write_all(&pieces.concat())?)
    }

    pub fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        Ok(self.0.read_exact(&mut bytes).map(|()| bytes)?)
    }

    pub fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        ensure!(self.0.read_until(b'\n', &mut line)? > 0, "the server closed the connection");
        Ok(String::from_utf8_lossy(line.trim_ascii_end()).into())
    }
}

pub struct Imap(Connection);

impl Imap {
    pub fn log_in(address: SocketAddr, account: &str) -> Result<Self> {
        let mut imap = Self(Connection::open(address)?);
        imap.command(format!("LOGIN {account} {PASSWORD}").as_bytes())?;
        Ok(imap)
    }

    /// The lines before its OK.
    pub fn command(&mut self, command: &[u8]) -> Result<Vec<String>> {
        self.0.send(&[b"tag ", command, b"\r\n"])?;
        let mut lines = Vec::new();
        loop {
            let line = self.0.line()?;
            if let Some(status) = line.strip_prefix("tag ") {
                ensure!(status.starts_with("OK"), "{status}, for {}", command[..command.len().min(60)].escape_ascii());
                return Ok(lines);
            }
            lines.push(line);
        }
    }

    /// Counts the untagged responses. It takes little of the CPU that the server needs.
    pub fn count(&mut self, command: &str) -> Result<usize> {
        self.0.send(&[b"tag ", command.as_bytes(), b"\r\n"])?;
        let (mut line, mut responses) = (Vec::new(), 0);
        while !line.starts_with(b"tag ") {
            responses += usize::from(line.starts_with(b"* "));
            line.clear();
            ensure!(self.0.0.read_until(b'\n', &mut line)? > 0, "the server closed the connection");
        }
        ensure!(line.starts_with(b"tag OK"), "{}, for {command}", line.escape_ascii());
        Ok(responses)
    }

    pub fn idle(&mut self) -> Result<()> {
        self.0.send(&[b"tag IDLE\r\n"])?;
        while !self.0.line()?.starts_with('+') {}
        Ok(())
    }

    pub fn wait_for_mail(&mut self) -> Result<()> {
        while !self.0.line()?.ends_with(" EXISTS") {}
        Ok(())
    }

    /// Each untagged response as its words, strings and parentheses, however they were quoted. Strings start with `"`.
    pub fn tokens(&mut self, command: &str) -> Result<Vec<Vec<Vec<u8>>>> {
        self.0.send(&[b"tag ", command.as_bytes(), b"\r\n"])?;
        let (mut responses, mut tokens) = (Vec::new(), Vec::new());
        loop {
            let mut line = Vec::new();
            ensure!(self.0.0.read_until(b'\n', &mut line)? > 0, "the server closed the connection");
            if tokens.is_empty() && line.starts_with(b"tag ") {
                ensure!(line.starts_with(b"tag OK"), "{}, for {command}", line.escape_ascii());
                return Ok(responses);
            }
            tokens.extend(split(&line));
            match tokens.pop_if(|last| last.starts_with(b"{")) {
                Some(length) => {
                    let mut string = vec![b'"'; 1 + str::from_utf8(&length[1..length.len() - 1])?.parse::<usize>()?];
                    self.0.0.read_exact(&mut string[1..])?;
                    tokens.push(string);
                }
                None => responses.push(std::mem::take(&mut tokens)),
            }
        }
    }

    /// It must have so many messages.
    pub fn select(&mut self, messages: usize) -> Result<()> {
        let lines = self.command(b"SELECT INBOX")?;
        ensure!(lines.contains(&format!("* {messages} EXISTS")), "INBOX does not have {messages} messages: {lines:?}");
        Ok(())
    }

    /// More than one needs MULTIAPPEND.
    pub fn append(&mut self, messages: &[impl AsRef<[u8]>]) -> Result<()> {
        let literals: Vec<_> = messages.iter().map(|message| literal(message.as_ref())).collect();
        self.command(&[b"APPEND INBOX", &literals.concat()[..]].concat()).map(drop)
    }

    /// Sequence numbers.
    pub fn search(&mut self, key: &str, text: &str) -> Result<BTreeSet<usize>> {
        let is_quotable = text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte));
        let text = if is_quotable { format!(" \"{text}\"").into() } else { literal(text.as_bytes()) };
        let lines = self.command(&[b"SEARCH CHARSET UTF-8 ", key.as_bytes(), &text].concat())?;
        let numbers = lines.iter().filter_map(|line| line.strip_prefix("* SEARCH")).flat_map(str::split_whitespace);
        Ok(numbers.map(str::parse).collect::<Result<_, _>>()?)
    }

    pub fn message_ids(&mut self, messages: &BTreeSet<usize>) -> Result<BTreeSet<String>> {
        let mut ids = BTreeSet::new();
        for number in messages {
            let lines = self.command(format!("FETCH {number} BODY.PEEK[HEADER.FIELDS (Message-ID)]").as_bytes())?;
            ids.extend(lines.iter().filter_map(|line| line.strip_prefix("Message-ID: ")).map(String::from));
        }
        ensure!(ids.len() == messages.len(), "{} messages have {} ids", messages.len(), ids.len());
        Ok(ids)
    }
}

fn literal(bytes: &[u8]) -> Vec<u8> {
    [format!(" {{{}+}}\r\n", bytes.len()).as_bytes(), bytes].concat()
}

fn split(line: &[u8]) -> Vec<Vec<u8>> {
    let (mut bytes, mut tokens) = (line.iter().copied().peekable(), Vec::new());
    while let Some(first) = bytes.find(|byte| !byte.is_ascii_whitespace()) {
        let mut token = vec![first];
        match first {
            b'(' | b')' => {}
            b'"' => {
                while let Some(byte) = bytes.next().filter(|byte| *byte != b'"') {
                    token.extend(if byte == b'\\' { bytes.next() } else { Some(byte) });
                }
            }
            _ => token.extend(std::iter::from_fn(|| bytes.next_if(|byte| !b" ()\r\n".contains(byte)))),
        }
        tokens.push(token);
    }
    tokens
}
