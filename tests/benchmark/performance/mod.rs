//! The same load against ShardPost and Dovecot in turn. `docs/performance.md` has the method.

mod chart;
mod delivery;
mod floor;
mod growth;
mod idle;
mod mailbox;
mod meter;
mod mixed;
mod results;
mod target;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use self::results::Results;
use crate::Bench;
use crate::generator::Generator;

#[derive(Args)]
pub struct Options {
    /// Leave the other parts out.
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// Leave out all that needs Ceph.
    #[arg(long)]
    no_ceph: bool,
    /// Measure growth on Ceph, and not in the embedded store. That takes about an hour more.
    #[arg(long, conflicts_with = "no_ceph")]
    growth_on_ceph: bool,
    /// Divide every size by this. Such figures only show that the benchmark runs.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=100))]
    shrink: u8,
    /// Dovecot's imaptest, for the mixed load. Without it that part is left out.
    #[arg(long, value_name = "PROGRAM")]
    imaptest: Option<PathBuf>,
    /// Write the bars as an SVG chart.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// LMTP into the embedded store.
    Delivery,
    /// LMTP on Ceph, against its floor and from four servers.
    Cluster,
    /// IMAP on 100,000 messages, and the 100,000 deliveries that fill the mailbox.
    Mailbox,
    /// Idle connections, and their wake-ups.
    Idle,
    /// imaptest.
    Mixed,
    /// Ten times the messages, folders and accounts.
    Growth,
}

/// What every part works with.
struct Run<'a> {
    bench: &'a Bench,
    options: &'a Options,
    generator: Generator,
    results: Results,
}

impl Run<'_> {
    fn size(&self, full: usize) -> usize {
        full / usize::from(self.options.shrink)
    }

    fn uses_ceph(&self) -> bool {
        !self.options.no_ceph
    }

    /// Made beforehand, as the client shares the cores with the servers.
    fn mail(&self, numbers: std::ops::Range<usize>) -> Vec<Vec<u8>> {
        numbers.map(|number| self.generator.message(number).bytes).collect()
    }
}

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let samples = bench.samples.iter().map(|(_, bytes)| &bytes[..]);
    let generator = Generator::new(options.seed, samples).context("no sample is plain text")?;
    let run = &mut Run { bench, options, generator, results: Results::default() };
    rlimit::increase_nofile_limit(u64::MAX)?;
    for part in Part::value_variants().iter().filter(|part| options.only.is_empty() || options.only.contains(part)) {
        match part {
            Part::Delivery => delivery::embedded(run)?,
            Part::Cluster | Part::Idle if !run.uses_ceph() => {}
            Part::Cluster => delivery::on_ceph(run)?,
            Part::Mailbox => mailbox::run(run)?,
            Part::Idle => idle::run(run)?,
            Part::Mixed => mixed::run(run)?,
            Part::Growth => growth::run(run)?,
        }
    }
    if let Some(file) = &options.chart {
        std::fs::write(file, chart::draw(&run.results.bars))?;
    }
    Ok(std::mem::take(&mut run.results).print())
}
