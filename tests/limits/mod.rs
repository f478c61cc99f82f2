//! Past the limits of `docs/limits.md`, and just below the costly ones, with a cap on the server's memory.
//!
//! Input that cost more than it should would take minutes or gigabytes, and so meet the cap or the clients' patience.

mod archives;
mod http;
mod imap;
mod mail;

use std::io::{BufReader, Read, Write};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::Instant;

use crate::clients::{Client, PATIENCE, connect};
use crate::process::{Server, site};

const MEMORY_KIB: usize = 512 << 10;
const MAX_MESSAGE: usize = 4 << 20;

fn capped(program: &str, site: &TempDir) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"ulimit -d {MEMORY_KIB} && exec "$0" "$@""#), program]).current_dir(site);
    // Their stacks count, so the cap must not depend on the machine.
    command.env("TOKIO_WORKER_THREADS", "2");
    command
}

struct Trial {
    server: Server,
    site: TempDir,
}

impl Trial {
    fn start() -> Self {
        let site = site();
        let mut command = capped(env!("CARGO_BIN_EXE_shardpost"), &site);
        for key in ["LMTP__POLICY_ADDR", "POP3__ADDR", "MANAGESIEVE__ADDR", "JMAP__ADDR"] {
            command.env(format!("SHARDPOST_{key}"), "127.0.0.1:0");
        }
        command.env("SHARDPOST_SERVER__MAX_MESSAGE_SIZE", MAX_MESSAGE.to_string());
        command.env("SHARDPOST_SERVER__MAX_SPOOL_SIZE", (4 * MAX_MESSAGE).to_string());
        command.env("SHARDPOST_JMAP__MAX_REQUEST_READS", (2 * MAX_MESSAGE).to_string());
        Self { server: Server::spawn(command.args(["serve", "--config", "config.yaml"])), site }
    }

    fn connect(&self, key: &str) -> Client {
        Client(BufReader::new(connect(self.server.address(key))))
    }

    /// The server must still take and show mail, and never have panicked.
    fn finish(mut self) {
        Client::lmtp(&self.server).deliver(b"\r\nstill here").unwrap();
        let fetched = Client::imap(&self.server).select_inbox().command("FETCH * BODY[TEXT]");
        assert_eq!(fetched, [b"still here"]);
        self.server.signal("TERM");
        for record in self.server.log_until("stopped") {
            assert!(record["level"] != "ERROR" && !record.to_string().contains("panic"), "{record}");
        }
        assert!(self.server.wait().success());
    }
}

/// Room in the spool is taken as the server reads, and it does not say how far it has read.
fn await_full_spool(announce: impl Fn() -> String, refusal: &str) {
    let deadline = Instant::now() + PATIENCE;
    while !announce().starts_with(refusal) {
        assert!(Instant::now() < deadline, "no {refusal:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl<S: Read + Write> Client<S> {
    fn answer_to(mut self, input: impl AsRef<[u8]>) -> String {
        self.send(input).unwrap();
        self.line().unwrap()
    }

    fn say(&mut self, input: impl AsRef<[u8]>, answer: &str) {
        self.send(input).unwrap();
        self.expect(answer);
    }

    /// All that the server says until it hangs up, which it may do before it has read the input.
    fn last_words(mut self, input: impl AsRef<[u8]>) -> Vec<String> {
        drop(self.send(input));
        let mut lines = Vec::new();
        loop {
            match self.line() {
                Ok(line) => lines.push(line),
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("still open after {lines:?}"),
                Err(_) => return lines,
            }
        }
    }

    fn gets_sent_away(self, input: impl AsRef<[u8]>, last: &str) {
        let lines = self.last_words(input);
        assert!(lines.last().is_some_and(|line| line.starts_with(last)), "{lines:?} for {last:?}");
    }
}
