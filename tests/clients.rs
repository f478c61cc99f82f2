//! Just enough LMTP, IMAP, ManageSieve and HTTP.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::process::Server;

/// Only ends a test that hangs.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

pub fn http_get(server: &Server, path: &str) -> (u16, String) {
    let (mut stream, mut response) = (connect(server.address("server.http_addr")), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
}

pub struct Client<S = TcpStream>(pub BufReader<S>);

impl<S: Read + Write> Client<S> {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    pub fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        match self.0.read_until(b'\n', &mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(String::from_utf8_lossy(&line).into()),
        }
    }

    pub fn expect(&mut self, start: &str) {
        let line = self.line().unwrap();
        assert!(line.starts_with(start), "{line:?} for {start:?}");
    }

    /// Runs an IMAP command that must succeed, and returns the literals of its responses.
    pub fn command(&mut self, command: &str) -> Vec<Vec<u8>> {
        self.send(format!("a {command}\r\n")).unwrap();
        let mut literals = Vec::new();
        loop {
            let line = self.line().unwrap();
            if let Some((_, size)) = line.strip_suffix("}\r\n").and_then(|line| line.rsplit_once('{')) {
                let mut literal = vec![0; size.parse().unwrap()];
                self.0.read_exact(&mut literal).unwrap();
                literals.push(literal);
            } else if line.starts_with("a ") {
                assert!(line.starts_with("a OK"), "{line:?} for {command:?}");
                return literals;
            }
        }
    }

    /// All lines before the one that starts with `end`, which must go on with OK.
    pub fn answer(&mut self, command: &str, end: &str) -> String {
        self.send(command).unwrap();
        let mut lines = String::new();
        loop {
            let line = self.line().unwrap();
            if line.starts_with(&format!("{end}OK")) {
                return lines;
            }
            assert!(
                !["NO", "BAD"].iter().any(|word| line.starts_with(&format!("{end}{word}"))),
                "{line} for {command}"
            );
            lines += &line;
        }
    }

    pub fn select_inbox(mut self) -> Self {
        self.command("LOGIN alice@example.org secret");
        self.command("SELECT INBOX");
        self
    }
}

impl Client {
    pub fn lmtp(server: &Server) -> Self {
        let mut client = Self(BufReader::new(connect(server.address("lmtp.addr"))));
        client.send("LHLO mx.example.org\r\n").unwrap();
        while !client.line().unwrap().starts_with("250 ") {}
        client
    }

    pub fn imap(server: &Server) -> Self {
        let mut client = Self(BufReader::new(connect(server.address("imap.addr"))));
        client.expect("* OK");
        client
    }

    /// Logged in as Alice.
    pub fn managesieve(server: &Server) -> Self {
        let mut client = Self(BufReader::new(connect(server.address("managesieve.addr"))));
        client.answer("", "");
        client.answer("AUTHENTICATE \"PLAIN\" \"AGFsaWNlQGV4YW1wbGUub3JnAHNlY3JldA==\"\r\n", "");
        client
    }

    pub fn address_alice(&mut self) -> io::Result<()> {
        self.send("MAIL FROM:<bob@example.org>\r\nRCPT TO:<alice@example.org>\r\n")?;
        assert!(self.line()?.starts_with("250") && self.line()?.starts_with("250"));
        Ok(())
    }

    /// `Ok` means acknowledged.
    pub fn deliver(&mut self, message: &[u8]) -> io::Result<()> {
        self.address_alice()?;
        self.send([format!("BDAT {} LAST\r\n", message.len()).as_bytes(), message].concat())?;
        self.line().map(|reply| assert!(reply.starts_with("250"), "{reply}"))
    }
}

/// Alice's messages without their five trace lines.
pub fn inbox(server: &Server) -> Vec<Vec<u8>> {
    let messages = Client::imap(server).select_inbox().command("UID FETCH 1:* BODY.PEEK[]");
    messages.iter().map(|message| message.splitn(6, |byte| *byte == b'\n').last().unwrap().to_vec()).collect()
}
