//! A server under load, whichever it is.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;

use super::Run;
use crate::ceph::Ceph;
use crate::dovecot::{Dovecot, Search};
use crate::imap::{Imap, MailServer};
use crate::shardpost::ShardPost;

pub enum Server {
    Dovecot(Dovecot),
    ShardPost(ShardPost),
}

pub struct Target {
    pub name: &'static str,
    pub server: Server,
    /// The processes of the OSDs.
    pub osds: Vec<u32>,
}

impl Run<'_> {
    /// `settings` override the lab's.
    pub(super) fn dovecot(&self, folder: &str, settings: &str) -> Result<Target> {
        let dovecot = Dovecot::start_with(self.bench, &format!("{folder}-dovecot"), Search::Scan, settings)?;
        Ok(Target { name: "Dovecot", server: Server::Dovecot(dovecot), osds: Vec::new() })
    }

    pub(super) fn embedded(&self, folder: &str, users: usize) -> Result<Target> {
        self.with_cache(None, folder, users, None)
    }

    pub(super) fn ceph(&self, folder: &str) -> Result<Ceph> {
        Ceph::start(self.bench, &format!("{folder}-ceph"), 3)
    }

    pub(super) fn on(&self, ceph: &Ceph, folder: &str, users: usize) -> Result<Target> {
        self.with_cache(Some(ceph), folder, users, None)
    }

    pub(super) fn with_cache(
        &self,
        ceph: Option<&Ceph>,
        folder: &str,
        users: usize,
        cache: Option<&str>,
    ) -> Result<Target> {
        let (name, storage, osds) = match ceph {
            Some(ceph) => ("Ceph", ceph.storage(), ceph.osds.clone()),
            None => ("embedded", "embedded: {path: data}".into(), Vec::new()),
        };
        Ok(Target {
            name,
            osds,
            server: Server::ShardPost(ShardPost::start_for(self.bench, folder, &storage, users, cache)?),
        })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.bench.folder.join(name)
    }
}

impl Target {
    pub fn shardpost(&self) -> Option<&ShardPost> {
        if let Server::ShardPost(server) = &self.server { Some(server) } else { None }
    }

    pub fn imap_address(&self) -> Result<SocketAddr> {
        match &self.server {
            Server::Dovecot(dovecot) => Ok(dovecot.imap_and_lmtp()[0]),
            Server::ShardPost(server) => server.address("imap.addr"),
        }
    }

    pub fn lmtp_address(&self) -> Result<SocketAddr> {
        match &self.server {
            Server::Dovecot(dovecot) => Ok(dovecot.imap_and_lmtp()[1]),
            Server::ShardPost(server) => server.address("lmtp.addr"),
        }
    }

    pub fn log_in(&self, account: &str) -> Result<Imap> {
        Imap::log_in(self.imap_address()?, account)
    }

    /// The first process, which any others descend from.
    pub fn process(&self) -> Result<u32> {
        match &self.server {
            Server::Dovecot(dovecot) => dovecot.master(),
            Server::ShardPost(server) => server.process_id(),
        }
    }

    pub fn restart(&mut self) -> Result<()> {
        match &mut self.server {
            Server::Dovecot(dovecot) => dovecot.restart(),
            Server::ShardPost(server) => server.restart(),
        }
    }

    /// Waits for the work that a load has left to the background.
    pub fn settle(&self) -> Result<()> {
        self.shardpost().map(ShardPost::settle).transpose().map(drop)
    }
}
