//! Delivering generated mail over LMTP.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::ACCOUNT;
use crate::generator::Generator;
use crate::imap::Connection;
use crate::process::{on_threads, timed, wait_for};

#[derive(Clone, Copy)]
pub struct Delivery {
    pub bytes: usize,
    pub attached: usize,
    /// Temporary failures before it was taken.
    pub refusals: usize,
    pub time: Duration,
}

/// Delivers the messages from `first` on, for as long as their numbers are wanted. It leaves no gap.
pub fn deliver(
    address: SocketAddr,
    generator: &Generator,
    connections: usize,
    first: usize,
    is_wanted: impl Fn(usize) -> bool + Sync,
) -> Result<Vec<Delivery>> {
    let next = AtomicUsize::new(first);
    let take =
        || next.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |next| is_wanted(next).then_some(next + 1)).ok();
    let on_one_connection = |_, client: &mut Lmtp| -> Result<Vec<Delivery>> {
        std::iter::from_fn(take).map(|number| client.deliver(generator, number)).collect()
    };
    Ok(on_connections(address, connections, on_one_connection)?.concat())
}

/// Does the work on so many connections at once, each with its number.
pub fn on_connections<T: Send>(
    address: SocketAddr,
    connections: usize,
    work: impl Fn(usize, &mut Lmtp) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    on_threads(connections, |number| work(number, &mut Lmtp::greet(address)?))
}

pub struct Lmtp(Connection);

impl Lmtp {
    pub fn greet(address: SocketAddr) -> Result<Self> {
        let mut connection = Connection::open(address)?;
        connection.line()?;
        connection.send(&[b"LHLO mx.example.org\r\n"])?;
        while !connection.line()?.starts_with("250 ") {}
        Ok(Self(connection))
    }

    /// Tries again after a temporary failure, as an MTA does.
    fn deliver(&mut self, generator: &Generator, number: usize) -> Result<Delivery> {
        let (message, mut refusals) = (generator.message(number), 0);
        let attempt = || {
            let is_taken = self.offer(&[ACCOUNT], &message.bytes)?;
            refusals += usize::from(!is_taken);
            Ok(is_taken.then_some(()))
        };
        let ((), time) = timed(|| wait_for("a delivery to be taken", attempt))?;
        Ok(Delivery { bytes: message.bytes.len(), attached: message.attached, refusals, time })
    }

    /// False if any recipient has a temporary failure.
    pub fn offer(&mut self, recipients: &[impl Display], message: &[u8]) -> Result<bool> {
        let (size, to) = (message.len(), String::from_iter(recipients.iter().map(|to| format!("RCPT TO:<{to}>\r\n"))));
        let commands = format!("MAIL FROM:<bob@example.org> BODY=8BITMIME\r\n{to}BDAT {size} LAST\r\n");
        self.0.send(&[commands.as_bytes(), message])?;
        let mut replies = (0..=recipients.len()).map(|_| self.0.line()).collect::<Result<Vec<_>>>()?;
        let accepted = replies.iter().skip(1).filter(|reply| reply.starts_with("250")).count();
        for _ in 0..accepted.max(1) {
            replies.push(self.0.line()?);
        }
        let Some(failure) = replies.iter().find(|reply| !reply.starts_with("250")) else { return Ok(true) };
        ensure!(failure.starts_with('4'), "a delivery failed for good: {failure}");
        self.0.send(&[b"RSET\r\n"])?;
        self.0.line().map(|_| false)
    }
}
