//! One `shardpost serve`, with the default settings.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::imap::{Imap, MailServer};
use crate::process::{Guard, output, peak_memory, wait_for};
use crate::{ACCOUNT, Bench, PASSWORD, SECOND_ACCOUNT};

const CONFIG: &str = "
lmtp: {addr: '127.0.0.1:0'}
imap: {addr: '127.0.0.1:0'}
jmap: {addr: '127.0.0.1:0'}
admin: {socket: admin.sock}
auth: {passwd_file: users}
log: {format: json}
";
/// An idle server polls for jobs.
const IDLE_OPERATIONS_A_SECOND: f64 = 8.0;

pub const COLLEAGUES: usize = 40;

pub fn user(number: usize) -> String {
    format!("user{number}@example.org")
}

pub fn colleague(number: usize) -> String {
    user(number % COLLEAGUES)
}

pub struct ShardPost {
    binaries: PathBuf,
    folder: PathBuf,
    addresses: HashMap<String, SocketAddr>,
    starts: usize,
    process: Option<Guard>,
}

impl ShardPost {
    /// `storage` is the part of the configuration that names the store.
    pub fn start(bench: &Bench, name: &str, storage: &str) -> Result<Self> {
        Self::start_for(bench, name, storage, COLLEAGUES, None)
    }

    /// With so many of [`user`].
    pub fn start_for(bench: &Bench, name: &str, storage: &str, users: usize, cache_size: Option<&str>) -> Result<Self> {
        let (binaries, folder) = (bench.binaries.clone(), bench.folder.join(name));
        ensure!(binaries.join("shardpost").is_file(), "there is no shardpost in {binaries:?}");
        std::fs::create_dir(&folder)?;
        let cache = cache_size.map(|size| format!(", cache_size: {size}")).unwrap_or_default();
        std::fs::write(
            folder.join("config.yaml"),
            format!("{storage}{CONFIG}server: {{http_addr: '127.0.0.1:0'{cache}}}\n"),
        )?;
        let users = [ACCOUNT, SECOND_ACCOUNT].map(String::from).into_iter().chain((0..users).map(user));
        std::fs::write(
            folder.join("users"),
            String::from_iter(users.map(|name| format!("{name}:{{PLAIN}}{PASSWORD}\n"))),
        )?;
        let mut server = Self { binaries, folder, addresses: HashMap::new(), starts: 0, process: None };
        server.restart()?;
        Ok(server)
    }

    pub fn address(&self, key: &str) -> Result<SocketAddr> {
        self.addresses.get(key).copied().with_context(|| format!("the server did not log its {key}"))
    }

    pub fn control(&self, arguments: &[&str]) -> Result<String> {
        output(self.shardpostctl().args(arguments))
    }

    pub fn shardpostctl(&self) -> Command {
        let mut command = Command::new(self.binaries.join("shardpostctl"));
        command.arg("--socket").arg(self.folder.join("admin.sock"));
        command
    }

    pub fn peak_memory(&self) -> Result<u64> {
        peak_memory(self.process_id()?)
    }

    pub fn process_id(&self) -> Result<u32> {
        self.process.as_ref().context("the server is not running")?.server()
    }

    /// All RADOS operations so far.
    pub fn operations(&self) -> Result<f64> {
        self.metric("imapceph_rados_op_seconds_count")
    }

    /// The sum over all labels.
    pub fn metric(&self, name: &str) -> Result<f64> {
        let (mut stream, mut page) = (TcpStream::connect(self.address("server.http_addr")?)?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut page)?;
        let series =
            page.lines().filter_map(|line| line.strip_prefix(name)).filter(|rest| rest.starts_with(['{', ' ']));
        let values = series.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok());
        values.reduce(|sum, value| sum + value).with_context(|| format!("the server has no metric {name}"))
    }

    /// Waits for the checkpoints and folds that follow deliveries. Returns all RADOS operations so far.
    pub fn settle(&self) -> Result<f64> {
        wait_for("the server to go quiet", || {
            let before = self.operations()?;
            std::thread::sleep(Duration::from_secs(1));
            let (after, in_flight) = (self.operations()?, self.metric("imapceph_rados_inflight_ops")?);
            Ok((after - before <= IDLE_OPERATIONS_A_SECOND && in_flight == 0.0).then_some(after))
        })
    }

    /// An index that has outgrown its target waits for the worker's next look, and the server is quiet until then.
    pub fn finish_reshards(&self) -> Result<()> {
        wait_for("the reshards that are due", || {
            self.settle()?;
            let status: Value = serde_json::from_str(&self.control(&["--json", "reshard-status"])?)?;
            Ok((status["due"] == 0 && status["running"] == 0).then_some(()))
        })
    }
}

impl MailServer for ShardPost {
    fn imap(&self) -> Result<Imap> {
        Imap::log_in(self.address("imap.addr")?, ACCOUNT)
    }

    fn restart(&mut self) -> Result<()> {
        self.process = None;
        self.starts += 1;
        let (config, log) = (self.folder.join("config.yaml"), self.folder.join(format!("{}.log", self.starts)));
        self.process = Some(Guard::of_server(&self.binaries.join("shardpost"), &config, &log)?);
        self.addresses = wait_for("the server to start", || {
            addresses_once_ready(&std::fs::read_to_string(&log).unwrap_or_default())
        })?;
        Ok(())
    }
}

fn addresses_once_ready(log: &str) -> Result<Option<HashMap<String, SocketAddr>>> {
    let mut addresses = HashMap::new();
    for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        ensure!(record["level"].as_str().is_some_and(|level| level != "ERROR"), "the server did not start: {line}");
        match ["event", "key", "address"].map(|field| record[field].as_str()) {
            [Some("listening"), Some(key), Some(address)] => drop(addresses.insert(key.into(), address.parse()?)),
            [Some("ready"), ..] => return Ok(Some(addresses)),
            _ => {}
        }
    }
    Ok(None)
}
