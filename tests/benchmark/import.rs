//! An import against delivery of the same mail, and its memory at two sizes.

use std::fmt::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::ceph::Ceph;
use crate::dovecot::{Dovecot, Search};
use crate::generator::Generator;
use crate::imap::MailServer;
use crate::lmtp::{Lmtp, on_connections};
use crate::process::{peak_memory, timed};
use crate::report::Report;
use crate::shardpost::{ShardPost, colleague};
use crate::{ACCOUNT, Bench, PASSWORD};

const TIMES_FASTER: f64 = 2.0;
const MEMORY_GROWTH: f64 = 1.5;

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value_t = 10_000)]
    messages: usize,
    /// The larger account has so many times the messages.
    #[arg(long, default_value_t = 10)]
    growth: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let samples = bench.samples.iter().map(|(_, bytes)| &bytes[..]);
    let generator = Generator::new(options.seed, samples).context("no sample is plain text")?;
    let mail = Vec::from_iter((0..options.messages).map(|number| generator.message(number).bytes));
    let (dovecot, password) = (Dovecot::start(bench, Search::Scan)?, bench.folder.join("password"));
    let mut imap = dovecot.imap()?;
    mail.chunks(500).try_for_each(|some| imap.append(some))?;
    std::fs::write(&password, PASSWORD)?;
    let small = maildir(&bench.folder.join("small"), &generator, options.messages)?;
    let large = maildir(&bench.folder.join("large"), &generator, options.messages * options.growth)?;

    let ceph = Ceph::start(bench, "ceph", 3)?;
    let (mut server, mut report) = (ShardPost::start(bench, "import", &ceph.storage())?, Report::default());
    let rate = |what: &str, work: &dyn Fn() -> Result<()>| {
        let (before, ((), time)) = (server.settle()?, timed(work)?);
        let (rate, operations) = (mail.len() as f64 / time.as_secs_f64(), server.settle()? - before);
        println!("{what}: {rate:.0} a second, {:.2} operations each", operations / mail.len() as f64);
        server.finish_reshards().map(|()| rate)
    };
    let lmtp = server.address("lmtp.addr")?;
    let by_one = rate("LMTP, 1 connection", &|| deliver(lmtp, &colleague(0), &mail, 1))?;
    let by_many = rate("LMTP, 16 connections", &|| deliver(lmtp, &colleague(1), &mail, 16))?;
    let from_files = rate("import from Maildir", &|| import_files(&server, &colleague(2), &small).map(drop))?;
    let from_server = rate("import from Dovecot", &|| {
        let (port, password) = (bench.dovecot_port, password.display());
        let source = format!(
            "--host 127.0.0.1 --security none --port {port} --pop3-port {} --sieve-port {}",
            port + 2,
            port + 3
        );
        let command = format!("import imap {source} --password-file {password} --final --wait {ACCOUNT}");
        server.control(&Vec::from_iter(command.split(' '))).map(drop)
    })?;
    for (source, imported) in [("Maildir", from_files), ("Dovecot", from_server)] {
        for (connections, delivered) in [("1 connection", by_one), ("16 connections", by_many)] {
            let (what, times) = (format!("import from {source} against LMTP, {connections}"), imported / delivered);
            report.bar(what, format!("{times:.2} times"), format!("at least {TIMES_FASTER}"), times >= TIMES_FASTER);
        }
    }

    let mut peaks = Vec::new();
    for (number, folder) in [(3, &small), (4, &large)] {
        server.restart()?;
        peaks.push([import_files(&server, &colleague(number), folder)?, server.peak_memory()?]);
        server.finish_reshards()?;
    }
    for (index, process) in ["shardpostctl", "the server"].into_iter().enumerate() {
        let [less, more] = [0, 1].map(|size| peaks[size][index] as f64 / f64::from(1 << 20));
        let what = format!("peak memory of {process}, at {} times the messages", options.growth);
        report.bar(
            what,
            format!("{less:.0} to {more:.0} MiB"),
            format!("at most {MEMORY_GROWTH} times"),
            more <= less * MEMORY_GROWTH,
        );
    }
    server.control(&["scrub", "--all", "--wait"])?;
    Ok(report.print())
}

/// With Dovecot's list of UIDs.
fn maildir(folder: &Path, generator: &Generator, messages: usize) -> Result<PathBuf> {
    ["cur", "new", "tmp"].into_iter().try_for_each(|part| std::fs::create_dir_all(folder.join(part)))?;
    let mut list = format!("3 V1 N{}\n", messages + 1);
    for uid in 1..=messages {
        let (name, bytes) = (format!("1700000000.M{uid}P1.example"), generator.message(uid - 1).bytes);
        std::fs::write(folder.join(format!("cur/{name}:2,S")), bytes)?;
        writeln!(list, "{uid} :{name}")?;
    }
    std::fs::write(folder.join("dovecot-uidlist"), list)?;
    Ok(folder.into())
}

/// Returns the peak memory of shardpostctl.
fn import_files(server: &ShardPost, account: &str, folder: &Path) -> Result<u64> {
    let mut command = server.shardpostctl();
    command.args(["import", "maildir", "--final", "--account", account]).arg(folder).stdout(Stdio::null());
    let (mut child, mut peak) = (command.spawn()?, 0);
    while child.try_wait()?.is_none() {
        peak = peak_memory(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    ensure!(child.wait()?.success(), "the import was not clean");
    Ok(peak)
}

fn deliver(address: SocketAddr, account: &str, mail: &[Vec<u8>], connections: usize) -> Result<()> {
    let on_one_connection = |first: usize, client: &mut Lmtp| {
        for message in mail.iter().skip(first).step_by(connections) {
            ensure!(client.offer(&[account], message)?, "a delivery was deferred");
        }
        Ok(())
    };
    on_connections(address, connections, on_one_connection).map(drop)
}
