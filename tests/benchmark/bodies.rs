//! What shared bodies save, and how fast a store is converted to them.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use crate::Bench;
use crate::ceph::Ceph;
use crate::generator::Generator;
use crate::lmtp::{Lmtp, on_connections};
use crate::process::timed;
use crate::report::Report;
use crate::shardpost::{ShardPost, colleague};

const MESSAGES_AN_HOUR: f64 = 600_000.0;
/// The recipients of 20 messages in a row.
const MIX: [usize; 20] = [1, 1, 1, 2, 1, 1, 1, 3, 1, 8, 1, 1, 1, 4, 1, 1, 1, 5, 1, 18];
const SHARED_FROM_BYTES: usize = 32 << 10;
const CONNECTIONS: usize = 8;

#[derive(Args)]
pub struct Options {
    /// Messages in the mix. Each is delivered 2.7 times, on average.
    #[arg(long, default_value_t = 15_000)]
    messages: usize,
    /// Large messages with one recipient each, for the second store.
    #[arg(long, default_value_t = 4000)]
    distinct: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// A generated message's number, and how many recipients it has.
type Mailing = (usize, usize);

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let samples = bench.samples.iter().map(|(_, bytes)| &bytes[..]);
    let generator = Generator::new(options.seed, samples).context("no sample is plain text")?;
    let is_large = |number: &usize| generator.message(*number).bytes.len() >= SHARED_FROM_BYTES;
    let mix: Vec<_> = (0..options.messages).zip(MIX.into_iter().cycle()).collect();
    let distinct: Vec<_> = (0..).filter(is_large).take(options.distinct).map(|number| (number, 1)).collect();

    let mut report = Report::default();
    for (name, mailings) in [("mix", mix), ("distinct", distinct)] {
        let ceph = Ceph::start(bench, &format!("{name}-ceph"), 1)?;
        let server = ShardPost::start(bench, name, &ceph.storage())?;
        deliver(server.address("lmtp.addr")?, &generator, &mailings)?;
        server.finish_reshards()?;
        let before = ceph.stored_bytes()?;

        server.control(&["mark", "enable", "blob/shared", "--pods", "1"])?;
        let migrate = ["--json", "schema", "migrate", "--to", "2", "--rate", "1000000", "--wait"];
        let (job, time) = timed(|| server.control(&migrate))?;
        let job: Value = serde_json::from_str(&job)?;
        let rewritten = job["totals"]["messages"].as_f64().context("the job has no totals")?;
        ensure!(job["state"] == "done", "the migration did not succeed: {job}");
        server.settle()?;
        let after = ceph.stored_bytes()?;
        server.control(&["scrub", "--all", "--verify", "--listing", "--wait"])?;

        let (delivered, seconds) =
            (mailings.iter().map(|(_, recipients)| recipients).sum::<usize>(), time.as_secs_f64());
        let (saved, rate) = (100.0 * (1.0 - after as f64 / before as f64), rewritten * 3600.0 / seconds);
        println!("{name}: {delivered} messages took {before} bytes and take {after}: {saved:.1}% saved");
        let measured = format!("{rate:.0} ({rewritten} in {seconds:.1} s)");
        report.bar(
            format!("{name}: rewritten an hour"),
            measured,
            format!("at least {MESSAGES_AN_HOUR}"),
            rate >= MESSAGES_AN_HOUR,
        );
    }
    Ok(report.print())
}

fn deliver(address: SocketAddr, generator: &Generator, mailings: &[Mailing]) -> Result<()> {
    let on_one_connection = |first: usize, client: &mut Lmtp| {
        for (place, (number, count)) in mailings.iter().enumerate().skip(first).step_by(CONNECTIONS) {
            let recipients: Vec<_> = (place..place + count).map(colleague).collect();
            ensure!(client.offer(&recipients, &generator.message(*number).bytes)?, "a delivery was deferred");
        }
        Ok(())
    };
    on_connections(address, CONNECTIONS, on_one_connection).map(drop)
}
