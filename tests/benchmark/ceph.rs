//! The Ceph lab, and what its objects hold.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;

use crate::Bench;
use crate::process::{Guard, lab_script, output};

pub struct Ceph {
    folder: PathBuf,
    /// The ids of their processes.
    pub osds: Vec<u32>,
    _guard: Guard,
}

#[derive(Deserialize)]
pub struct Object {
    pub namespace: String,
    pub name: String,
    pub keys: usize,
    /// Of its omap's keys and values.
    pub bytes: usize,
    data: usize,
}

impl Ceph {
    pub fn start(bench: &Bench, name: &str, osds: u8) -> Result<Self> {
        let folder = &bench.folder.join(name);
        let guard = Guard::of_lab("ceph", folder)?;
        output(Command::new(lab_script("ceph")).arg("up").arg(folder).args([
            "--osds",
            &osds.to_string(),
            "--store",
            &bench.object_store,
        ]))?;
        let osd = |number| Ok(std::fs::read_to_string(folder.join(format!("run/osd.{number}.pid")))?.trim().parse()?);
        Ok(Self { folder: folder.into(), osds: (0..osds).map(osd).collect::<Result<_>>()?, _guard: guard })
    }

    /// `ceph.conf` and the keyring.
    pub fn access(&self) -> [PathBuf; 2] {
        ["ceph.conf", "shardpost.keyring"].map(|name| self.folder.join(name))
    }

    /// The section of a server's configuration.
    pub fn storage(&self) -> String {
        let [conf, keyring] = self.access();
        format!("ceph: {{conf: {conf:?}, keyring: {keyring:?}, system_pool: shardpost-system}}")
    }

    /// Of the pools that can have keys.
    pub fn objects(&self) -> Result<Vec<Object>> {
        self.objects_in(&["shardpost-index", "shardpost-system"])
    }

    /// Data, keys and values, before replication. The data pool must be replicated, as it is on one OSD.
    pub fn stored_bytes(&self) -> Result<usize> {
        let objects = self.objects()?.into_iter().chain(self.objects_in(&["shardpost-data"])?);
        Ok(objects.map(|object| object.bytes + object.data).sum())
    }

    fn objects_in(&self, pools: &[&str]) -> Result<Vec<Object>> {
        // Debian's own Python is the one with Ceph's bindings.
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-c", include_str!("omap_sizes.py")]).arg(self.folder.join("ceph.conf"));
        let lines = output(python.args(pools))?;
        Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}
