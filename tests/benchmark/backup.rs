//! A first backup, and a second after a small change.

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use crate::ceph::Ceph;
use crate::generator::Generator;
use crate::imap::MailServer;
use crate::lmtp::{self, Lmtp};
use crate::process::timed;
use crate::report::Report;
use crate::shardpost::{COLLEAGUES, ShardPost, colleague};
use crate::{ACCOUNT, Bench};

const CONNECTIONS: usize = 8;
/// One message in so many is new, and as many get a flag.
const CHANGED_ONE_IN: usize = 100;
/// Every backup walks the 256 shards of the account directory, so a small run misses these.
const MOST_OF_THE_FIRST: [(&str, f64); 3] = [("seconds", 0.2), ("bytes uploaded", 0.05), ("RADOS operations", 0.05)];

#[derive(Args)]
pub struct Options {
    /// In the account that changes. Forty accounts that do not change have a fifth as many together.
    #[arg(long, default_value_t = 20_000)]
    messages: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let samples = bench.samples.iter().map(|(_, bytes)| &bytes[..]);
    let generator = Generator::new(options.seed, samples).context("no sample is plain text")?;
    let (ceph, repository) = (Ceph::start(bench, "ceph", 1)?, bench.folder.join("repository"));
    std::fs::create_dir(&repository)?;
    // A test restore costs what its accounts hold, whatever has changed.
    let settings = format!("{}\nbackup: {{path: {repository:?}, sample: 0}}\n", ceph.storage());
    let mut server = ShardPost::start(bench, "backup", &settings)?;
    let (messages, changed) = (options.messages, options.messages.div_ceil(CHANGED_ONE_IN));
    let idle = (messages / 5).max(COLLEAGUES);

    lmtp::deliver(server.address("lmtp.addr")?, &generator, CONNECTIONS, 0, |number| number < messages)?;
    let mut client = Lmtp::greet(server.address("lmtp.addr")?)?;
    for number in 0..idle {
        let message = generator.message(2 * messages + number).bytes;
        ensure!(client.offer(&[colleague(number)], &message)?, "a delivery was deferred");
    }
    let first = back_up(&mut server, messages + idle)?;

    lmtp::deliver(server.address("lmtp.addr")?, &generator, CONNECTIONS, messages, |next| next < messages + changed)?;
    let mut imap = server.imap()?;
    imap.select(messages + changed)?;
    imap.tokens(&format!("STORE {}:{} +FLAGS.SILENT (\\Seen)", messages / 2 + 1, messages / 2 + changed))?;
    let second = back_up(&mut server, messages + idle + changed)?;

    // A cheap backup counts only if the account comes back from it.
    let restore = ["--json", "backup", "restore", "--into", "copy@example.org", "--wait", ACCOUNT];
    let (job, time) = timed(|| server.control(&restore))?;
    ensure!(serde_json::from_str::<Value>(&job)?["totals"]["messages"] == messages + changed, "the restore: {job}");
    println!("{} messages were restored and compared in {:.1} s", messages + changed, time.as_secs_f64());

    let mut report = Report::default();
    for ((what, most), (first, second)) in MOST_OF_THE_FIRST.into_iter().zip(first.into_iter().zip(second)) {
        let measured = format!("{:.3} ({second:.1} against {first:.1})", second / first);
        report.bar(
            format!("second backup ÷ first, {what}"),
            measured,
            format!("at most {most}"),
            second <= most * first,
        );
    }
    Ok(report.print())
}

/// With empty caches. The figures are in the order of `MOST_OF_THE_FIRST`.
fn back_up(server: &mut ShardPost, messages: usize) -> Result<[f64; 3]> {
    server.finish_reshards()?;
    server.restart()?;
    let before = server.settle()?;
    let job: Value = serde_json::from_str(&server.control(&["--json", "backup", "run", "--wait"])?)?;
    let operations = server.settle()? - before;
    let backup = &serde_json::from_str::<Value>(&server.control(&["--json", "backup", "status"])?)?["last"];
    ensure!(backup["messages"] == messages && backup["problem_count"] == 0, "the backup is not whole: {backup}");
    let figures = job["totals"]["milliseconds"].as_f64().zip(backup["uploaded_bytes"].as_f64());
    let (milliseconds, bytes) = figures.context("the job or the backup lacks its figures")?;
    Ok([milliseconds / 1000.0, bytes, operations])
}
