//! The full-text index's bars, on one account that grows from each to the next.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::ceph::{Ceph, Object};
use crate::dovecot::{Dovecot, Search};
use crate::generator::Generator;
use crate::imap::MailServer;
use crate::lmtp::{self, Delivery};
use crate::process::timed;
use crate::rare_words::Race;
use crate::report::{Report, median};
use crate::shardpost::ShardPost;
use crate::{ACCOUNT, Bench};

const TIMES_FASTER_THAN_A_SCAN: f64 = 200.0;
const MAX_INDEX_PERCENT: f64 = 30.0;
const MAX_RESHARD_TIME: Duration = Duration::from_secs(30);
const MAX_KEYS: usize = 200_000;
const MAX_OPERATIONS: f64 = 9.0;

const SEARCHES_AGAINST_XAPIAN: usize = 21;
const CONNECTIONS_DURING_RESHARD: usize = 4;
/// Dovecot syncs once for each APPEND, which makes this the fastest way to the same mailbox.
const MESSAGES_PER_APPEND: usize = 500;

#[derive(clap::Args)]
pub struct Options {
    /// Messages for the comparison with Xapian.
    #[arg(long, default_value_t = 3000)]
    small: usize,
    /// Messages for the reshard.
    #[arg(long, default_value_t = 36_000)]
    medium: usize,
    /// Messages for the comparison with a scan, and for the rest.
    #[arg(long, default_value_t = 100_000)]
    large: usize,
    /// Searches against the scan after the first, for each of BODY and TEXT.
    #[arg(long, default_value_t = 5)]
    scans: usize,
    /// Single deliveries whose operations are counted.
    #[arg(long, default_value_t = 1024)]
    deliveries: usize,
    /// LMTP connections that fill the account.
    #[arg(long, default_value_t = 64)]
    connections: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

struct Run<'a> {
    bench: &'a Bench,
    options: &'a Options,
    generator: Generator,
    server: ShardPost,
    ceph: &'a Ceph,
    delivered: Vec<Delivery>,
    /// The keys and the name of the fullest object so far.
    fullest: (usize, String),
    report: Report,
}

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let Options { small, medium, large, .. } = *options;
    ensure!([100, small, medium, large].is_sorted(), "the sizes must rise, from at least 100");
    ensure!(![options.scans, options.deliveries, options.connections].contains(&0), "a count cannot be 0");
    let samples = bench.samples.iter().map(|(_, bytes)| &bytes[..]);
    let generator = Generator::new(options.seed, samples).context("no sample is plain text")?;
    let ceph = &Ceph::start(bench, "ceph", 3)?;
    let server = ShardPost::start(bench, "shardpost", &ceph.storage())?;
    let (delivered, fullest, report) = Default::default();
    let mut run = Run { bench, options, generator, server, ceph, delivered, fullest, report };

    run.fill_to(small)?;
    run.race(Search::Xapian)?;
    run.fill_to(medium)?;
    run.reshard()?;
    run.fill_to(large)?;
    run.weigh_index()?;
    run.race(Search::Scan)?;
    run.count_operations()?;
    let (keys, name) = &run.fullest;
    run.report.bar(
        "Most keys in an object",
        format!("{keys}, in {name}"),
        format!("under {MAX_KEYS}"),
        *keys < MAX_KEYS,
    );
    Ok(run.report.print())
}

impl Run<'_> {
    fn deliver(&self, connections: usize, is_wanted: impl Fn(usize) -> bool + Sync) -> Result<Vec<Delivery>> {
        lmtp::deliver(self.server.address("lmtp.addr")?, &self.generator, connections, self.delivered.len(), is_wanted)
    }

    fn fill_to(&mut self, messages: usize) -> Result<()> {
        let (new, time) = timed(|| self.deliver(self.options.connections, |number| number < messages))?;
        let (_, settling) = timed(|| self.server.finish_reshards())?;
        let (rate, refusals) = (new.len() as f64 / time.as_secs_f64(), refusals(&new));
        eprintln!("Filled to {messages} at {rate:.0} a second, with {refusals} refusals; quiet after {settling:.0?}.");
        self.delivered.extend(new);
        Ok(())
    }

    /// The objects of the account's full-text index. It also notes the fullest of all objects.
    fn survey(&mut self) -> Result<Vec<Object>> {
        let mut objects = self.ceph.objects()?;
        if let Some(object) = objects.iter().filter(|object| object.keys > self.fullest.0).max_by_key(|one| one.keys) {
            self.fullest = (object.keys, object.name.clone());
        }
        objects.retain(|one| one.namespace == ACCOUNT && (one.name == "ftsmap" || one.name.starts_with("ftx/")));
        ensure!(!objects.is_empty(), "the account has no full-text index");
        Ok(objects)
    }

    fn race(&mut self, search: Search) -> Result<()> {
        let (generator, messages) = (&self.generator, self.delivered.len());
        let mut dovecot = Dovecot::start(self.bench, search)?;
        let ((), time) = timed(|| {
            let mut imap = dovecot.imap()?;
            for numbers in Vec::from_iter(0..messages).chunks(MESSAGES_PER_APPEND) {
                imap.append(&Vec::from_iter(numbers.iter().map(|number| generator.message(*number).bytes)))?;
            }
            // Not timed: it waits for Dovecot's index, and fills its caches.
            imap.select(messages)?;
            imap.search("BODY", &generator.rare_word(0)).map(drop)
        })?;
        eprintln!("Dovecot took {time:.0?} to store {messages} and search them once.");
        let (later_searches, rival, bar) = match search {
            Search::Scan => (self.options.scans, "Dovecot's scan", TIMES_FASTER_THAN_A_SCAN),
            Search::Xapian => (SEARCHES_AGAINST_XAPIAN, "Xapian", 1.0),
        };
        Race { generator, messages, later_searches, rival, bar }.run(&mut self.server, &mut dovecot, &mut self.report)
    }

    fn reshard(&mut self) -> Result<()> {
        let before = generations(&self.survey()?);
        let (time, meanwhile) = std::thread::scope(|scope| {
            let job = scope.spawn(|| timed(|| self.server.control(&["reshard", "--wait", ACCOUNT])));
            let meanwhile = self.deliver(CONNECTIONS_DURING_RESHARD, |_| !job.is_finished())?;
            let (_, time) = job.join().map_err(|_| anyhow!("the reshard's thread panicked"))??;
            anyhow::Ok((time, meanwhile))
        })?;
        self.server.settle()?;
        ensure!(!generations(&self.survey()?).is_subset(&before), "the reshard made no new generation");

        let what = format!("Reshard of {}", self.delivered.len());
        self.report.bar(what, format!("{time:.1?}"), format!("under {MAX_RESHARD_TIME:?}"), time < MAX_RESHARD_TIME);
        let (refusals, slowest) =
            (refusals(&meanwhile), meanwhile.iter().map(|one| one.time).max().unwrap_or_default());
        let measured = format!("{} taken, {refusals} refused, the slowest in {slowest:.0?}", meanwhile.len());
        self.report.bar("Deliveries during it", measured, "none refused", refusals == 0 && !meanwhile.is_empty());
        self.delivered.extend(meanwhile);
        Ok(())
    }

    fn weigh_index(&mut self) -> Result<()> {
        let index = megabytes(self.survey()?.iter().map(|object| object.bytes));
        let mail = megabytes(self.delivered.iter().map(|delivery| delivery.bytes));
        let text = mail - megabytes(self.delivered.iter().map(|delivery| delivery.attached));
        eprintln!("The median message has {} bytes.", median(self.delivered.iter().map(|delivery| delivery.bytes)));
        for (what, whole) in [("the mail", mail), ("the mail without attachments", text)] {
            let percent = 100.0 * index / whole;
            let (measured, bar) = (format!("{percent:.1}% ({index:.0} of {whole:.0} MB)"), MAX_INDEX_PERCENT);
            self.report.bar(format!("Index against {what}"), measured, format!("under {bar}%"), percent < bar);
        }
        Ok(())
    }

    fn count_operations(&mut self) -> Result<()> {
        let (messages, before) = (self.delivered.len(), self.server.settle()?);
        let new = self.deliver(1, |number| number < messages + self.options.deliveries)?;
        let mean = (self.server.settle()? - before) / new.len() as f64;
        let what = format!("RADOS operations for each of {} deliveries to {messages}", new.len());
        self.report.bar(what, format!("{mean:.2}"), format!("at most {MAX_OPERATIONS}"), mean <= MAX_OPERATIONS);
        self.delivered.extend(new);
        self.survey().map(drop)
    }
}

fn generations(index: &[Object]) -> BTreeSet<String> {
    index.iter().filter_map(|object| object.name.split('/').nth(1)).map(String::from).collect()
}

fn refusals(deliveries: &[Delivery]) -> usize {
    deliveries.iter().map(|delivery| delivery.refusals).sum()
}

fn megabytes(sizes: impl Iterator<Item = usize>) -> f64 {
    sizes.sum::<usize>() as f64 / 1e6
}
