//! As much of POP3 (RFC 1939) as shows a maildrop without changing it.

use std::collections::BTreeMap;

use admin_api::{Endpoint, Security};

use super::wire::{Fault, Login, Wire, said};
use crate::{MAX_MESSAGES, number, words};

const MAX_HEADER_BYTES: usize = 16 << 20;
/// So few that they fit into the socket's buffer while the server is still answering.
const PIPELINE: usize = 100;

pub struct Listed {
    pub number: u32,
    pub uidl: String,
    pub size: Option<u64>,
}

pub struct Pop3 {
    wire: Wire,
    pipelines: bool,
}

impl Pop3 {
    pub async fn open(login: &Login, endpoint: Endpoint) -> Result<Self, Fault> {
        let mut pop3 = Self { wire: Wire::connect(login, endpoint).await?, pipelines: false };
        pop3.status().await.map_err(|fault| Fault::Broken(fault.about("its greeting").to_string()))?;
        if endpoint.security == Security::Starttls {
            pop3.ask("STLS").await.map_err(|fault| fault.about("STLS"))?;
            pop3.wire = pop3.wire.secure(login).await?;
        }
        let steps = match login.server.master_user {
            Some(_) => ["AUTH PLAIN".into(), login.plain()],
            None => [format!("USER {}", login.user), format!("PASS {}", login.password)],
        };
        for step in steps {
            pop3.ask(&step).await.map_err(|fault| login.refusal(fault))?;
        }
        let mut pipelines = false;
        match pop3.lines("CAPA", |line| pipelines |= line.eq_ignore_ascii_case(b"PIPELINING")).await {
            Ok(()) | Err(Fault::Declined(_)) => Ok(Self { pipelines, ..pop3 }),
            Err(fault) => Err(fault),
        }
    }

    async fn status(&mut self) -> Result<(), Fault> {
        let line = self.wire.line().await?;
        if line.starts_with(b"+") { Ok(()) } else { Err(Fault::Declined(said(&line))) }
    }

    async fn ask(&mut self, command: &str) -> Result<(), Fault> {
        self.wire.send(command.as_bytes()).await?;
        self.status().await
    }

    async fn lines(&mut self, command: &str, each: impl FnMut(&[u8]) + Send) -> Result<(), Fault> {
        self.ask(command).await?;
        self.rest(each).await
    }

    async fn rest(&mut self, mut each: impl FnMut(&[u8]) + Send) -> Result<(), Fault> {
        for _ in 0..=MAX_MESSAGES {
            match self.wire.line().await?.as_slice() {
                b"." => return Ok(()),
                [b'.', line @ ..] | line => each(line),
            }
        }
        Err(Fault::Broken("the answer does not end".into()))
    }

    pub async fn list(&mut self) -> Result<Vec<Listed>, Fault> {
        let mut all = BTreeMap::new();
        let add = |line: &[u8]| {
            if let Some((number, uidl)) =
                words(line).next().and_then(number).zip(line.splitn(2, |it| *it == b' ').nth(1))
            {
                all.insert(number, Listed { number, uidl: said(uidl), size: None });
            }
        };
        self.lines("UIDL", add).await?;
        let add_size = |line: &[u8]| {
            if let Some(listed) = words(line).next().and_then(number).and_then(|it: u32| all.get_mut(&it)) {
                listed.size = words(line).nth(1).and_then(number);
            }
        };
        self.lines("LIST", add_size).await?;
        Ok(all.into_values().collect())
    }

    /// Hands over each header as it comes, or `None` where the server does not give it.
    pub async fn headers(&mut self, numbers: &[u32], mut each: impl FnMut(Option<&[u8]>) + Send) -> Result<(), Fault> {
        for chunk in numbers.chunks(if self.pipelines { PIPELINE } else { 1 }) {
            let commands: Vec<_> = chunk.iter().map(|number| format!("TOP {number} 0")).collect();
            self.wire.send(commands.join("\r\n").as_bytes()).await?;
            for _ in chunk {
                let mut header = Vec::new();
                let add = |line: &[u8]| {
                    if header.len() < MAX_HEADER_BYTES {
                        header.extend_from_slice(line);
                        header.push(b'\n');
                    }
                };
                match self.status().await {
                    Ok(()) => self.rest(add).await.map(|()| each(Some(&header)))?,
                    Err(Fault::Declined(_)) => each(None),
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(())
    }

    /// Frees the maildrop for the user at once. Hanging up would do so too, so a failure is of no concern.
    pub async fn quit(mut self) {
        _ = self.ask("QUIT").await;
    }
}
