//! The Dovecot lab.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::imap::{Imap, MailServer};
use crate::process::{Guard, lab_script, output};
use crate::{ACCOUNT, Bench};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Scan,
    Xapian,
}

pub struct Dovecot {
    folder: PathBuf,
    port: u16,
    search: Search,
    _guard: Guard,
}

impl Dovecot {
    pub fn start(bench: &Bench, search: Search) -> Result<Self> {
        Self::start_with(bench, &format!("dovecot-{search:?}").to_lowercase(), search, "")
    }

    /// `settings` override the lab's.
    pub fn start_with(bench: &Bench, name: &str, search: Search, settings: &str) -> Result<Self> {
        let folder = bench.folder.join(name);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("local.conf"), settings)?;
        let dovecot = Self { _guard: Guard::of_lab("dovecot", &folder)?, folder, port: bench.dovecot_port, search };
        dovecot.up()?;
        Ok(dovecot)
    }

    /// The id of the process that all the others descend from.
    pub fn master(&self) -> Result<u32> {
        Ok(std::fs::read_to_string(self.folder.join("run/master.pid"))?.trim().parse()?)
    }

    pub fn imap_and_lmtp(&self) -> [SocketAddr; 2] {
        [self.port, self.port + 1].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
    }

    fn up(&self) -> Result<()> {
        let mut command = self.lab("up");
        command.args(["--base-port", &self.port.to_string()]).args((self.search == Search::Xapian).then_some("--fts"));
        output(&mut command).map(drop)
    }

    fn lab(&self, verb: &str) -> Command {
        let mut command = Command::new(lab_script("dovecot"));
        command.arg(verb).arg(&self.folder);
        command
    }
}

impl MailServer for Dovecot {
    fn imap(&self) -> Result<Imap> {
        Imap::log_in(self.imap_and_lmtp()[0], ACCOUNT)
    }

    fn restart(&mut self) -> Result<()> {
        output(&mut self.lab("down"))?;
        self.up()
    }
}
