//! Ten times the messages, folders and accounts, and what a heavy command does to other users.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::Instant;

use super::Run;
use super::delivery::deliver;
use super::idle::on_clients;
use super::mailbox::{FLAT, all_flags, create_folders, list_status, newest_envelopes, resynchronise, store_all};
use super::meter::{Figure, Load, measure, repeat};
use super::mixed::as_mbox;
use super::results::Limit::AtMost;
use super::target::Target;
use crate::ACCOUNT;
use crate::imap::Imap;
use crate::process::{on_threads, timed};
use crate::shardpost::user;

const MESSAGES: usize = 1_000_000;
const FOLDERS: usize = 5_000;
const ACCOUNTS: usize = 100_000;
/// A tenth of the accounts fill it.
const SMALL_CACHE_MIB: u64 = 32;
const PACE: Duration = Duration::from_millis(10);
const DELIVERIES: usize = 2_048;
/// With a heavy command beside them, other users may wait this many times as long.
const A_FEW_TIMES: f64 = 4.0;

/// The work, what it cost, and how many of the things that grow it had to go through.
type Costs = Vec<(&'static str, Figure, usize)>;

pub fn run(run: &mut Run) -> Result<()> {
    let ceph = run.options.growth_on_ceph.then(|| run.ceph("growth")).transpose()?;
    let (accounts, messages) = (run.size(ACCOUNTS), run.size(MESSAGES));
    {
        let target = &run.with_cache(ceph.as_ref(), "accounts", accounts, Some(&format!("{SMALL_CACHE_MIB}M")))?;
        let [few, many] =
            compare(run, target, "accounts", accounts, |run, had, wanted| with_accounts(run, target, had, wanted))?;
        let what = format!("Memory at {accounts} accounts ÷ (at a tenth + the cache of {SMALL_CACHE_MIB} MiB)");
        run.results.bar(what, many as f64 / (few + (SMALL_CACHE_MIB << 20)) as f64, AtMost(1.0));
    }
    let target = &run.with_cache(ceph.as_ref(), "growth", accounts + 2, None)?;
    compare(run, target, "folders", run.size(FOLDERS), |run, _, folders| with_folders(run, target, folders))?;
    compare(run, target, "messages", messages, |run, had, messages| with_messages(run, target, had, messages))?;
    beside_heavy_commands(run, target)
}

/// `grow` is told the size before and the size that is wanted. Returns the memory at both sizes.
fn compare(
    run: &mut Run,
    target: &Target,
    things: &str,
    size: usize,
    grow: impl Fn(&Run, usize, usize) -> Result<Costs>,
) -> Result<[u64; 2]> {
    let (small, large) = (grow(run, 0, size / 10)?, grow(run, size / 10, size)?);
    let memory = [&small, &large].map(|costs| costs.iter().map(|(_, figure, _)| figure.memory).max().unwrap_or(0));
    for ((what, small, few), (_, large, many)) in small.into_iter().zip(large) {
        run.results.figure(format!("{what}, {} {things}", size / 10), target.name, &small);
        run.results.figure(format!("{what}, {size} {things}"), target.name, &large);
        let (times, each) =
            (large.median().div_duration_f64(small.median()), if many > few { ", for each" } else { "" });
        let what = format!("{what}: time at {size} {things} ÷ at a tenth{each}");
        run.results.bar(what, times * few as f64 / many as f64, AtMost(FLAT));
    }
    Ok(memory)
}

fn with_folders(run: &Run, target: &Target, folders: usize) -> Result<Costs> {
    let account = &user(run.size(ACCOUNTS) + usize::from(folders == run.size(FOLDERS)));
    create_folders(target, account, folders)?;
    let mut imap = target.log_in(account)?;
    let create = repeat(target, Load::Writes, 101, |round| imap.count(&format!("CREATE More{round}")).map(drop))?;
    let select =
        repeat(target, Load::Reads, 1001, |round| imap.count(&format!("SELECT More{}", round % 100)).map(drop))?;
    let delivery = deliver(&[target], &run.mail(0..DELIVERIES), |_| account.clone())?;
    let list = list_status(target, target, account, folders)?;
    Ok(vec![("CREATE", create, 1), ("SELECT", select, 1), ("LMTP", delivery, 1), ("LIST-STATUS", list, folders + 101)])
}

fn with_accounts(run: &Run, target: &Target, had: usize, accounts: usize) -> Result<Costs> {
    let address = target.imap_address()?;
    let first_login = |number| Ok(timed(|| Imap::log_in(address, &user(had + number))?.select(0))?.1);
    let created = measure(&[target], Load::Writes, || on_clients(accounts - had, first_login))?;
    let delivery = deliver(&[target], &run.mail(0..DELIVERIES), |number| user(number * accounts / DELIVERIES))?;
    Ok(vec![("First login", created, 1), ("LMTP", delivery, 1)])
}

fn with_messages(run: &Run, target: &Target, had: usize, wanted: usize) -> Result<Costs> {
    let (server, file) = (target.shardpost().context("only ShardPost imports")?, run.file(&format!("{wanted}.mbox")));
    let mut mbox = File::create(&file)?;
    (had..wanted).try_for_each(|number| mbox.write_all(&as_mbox([small_message(run, number)])))?;
    let file = file.display().to_string();
    let import = || server.control(&["import", "mbox", "--final", "--account", ACCOUNT, "--into", "INBOX", &file]);
    let (_, time) = timed(import)?;
    eprintln!("Imported {} messages in {time:.0?}.", wanted - had);
    server.finish_reshards()?;

    let delivery = deliver(&[target], &run.mail(0..DELIVERIES), |_| ACCOUNT.into())?;
    let mut imap = target.log_in(ACCOUNT)?;
    let messages = wanted + DELIVERIES * (1 + usize::from(had > 0));
    let flags = repeat(target, Load::Reads, 5, |_| all_flags(&mut imap, messages))?;
    let envelopes = newest_envelopes(target, &mut imap, messages)?;
    let flag =
        |round: usize| imap.count(&format!("STORE {} +FLAGS (Step{wanted})", round * messages / 201 + 1)).map(drop);
    let one_flag = repeat(target, Load::Writes, 201, flag)?;
    let store = store_all(target, &mut imap, "FLAGS.SILENT", 0, 4)?;
    Ok(vec![
        ("LMTP", delivery, 1),
        ("Envelopes of the newest 500", envelopes, 1),
        ("STORE of one flag", one_flag, 1),
        ("QRESYNC after ten changes", resynchronise(run, target, target, 0)?, 1),
        ("SELECT and all flags", flags, messages),
        ("STORE 1:*, silent", store, messages),
    ])
}

fn small_message(run: &Run, number: usize) -> Vec<u8> {
    let (id, word) = (run.generator.message_id(number), run.generator.rare_word(number));
    format!("From: bob@example.org\nSubject: Note {number}\nMessage-ID: {id}\n\nThe word is {word}.\n").into_bytes()
}

/// Another user reads a message and sets a flag, again and again.
fn beside_heavy_commands(run: &mut Run, target: &Target) -> Result<()> {
    let (address, message) = (target.imap_address()?, run.mail(0..1));
    let beside = |heavy: &(dyn Fn(&mut Imap, usize) -> Result<()> + Sync)| {
        let is_over = AtomicBool::new(false);
        let light = || {
            let (mut imap, mut times) = (Imap::log_in(address, &user(1))?, Vec::new());
            imap.append(&message).and_then(|()| imap.count("SELECT INBOX"))?;
            let mut due = Instant::now();
            // Each counts from when it was due, so that one stall shows in all that it holds up.
            for sign in ['+', '-'].iter().cycle() {
                due += PACE;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                imap.count("FETCH 1 (ENVELOPE BODY.PEEK[])")?;
                imap.count(&format!(r"STORE 1 {sign}FLAGS (\Flagged)"))?;
                times.push(due.elapsed());
                if is_over.load(Ordering::Relaxed) {
                    break;
                }
            }
            Ok(times)
        };
        let heavy = || {
            let (mut imap, mut spent) = (Imap::log_in(address, ACCOUNT)?, Duration::ZERO);
            imap.count("SELECT INBOX")?;
            for round in 0.. {
                spent += timed(|| heavy(&mut imap, round))?.1;
                if spent > Duration::from_secs(10) {
                    break;
                }
            }
            Ok(Vec::new())
        };
        let either = |thread| if thread == 0 { light() } else { (heavy(), is_over.store(true, Ordering::Relaxed)).0 };
        let times = on_threads(2, either)?;
        target.settle().map(|()| Figure::of(times.concat()))
    };
    let alone = beside(&|_, _| {
        std::thread::sleep(Duration::from_secs(1));
        Ok(())
    })?;
    run.results.figure("FETCH and STORE, alone", target.name, &alone);
    let commands = [
        ("all flags", ["UID FETCH 1:* (UID FLAGS)"; 2]),
        ("STORE 1:*", [r"STORE 1:* +FLAGS.SILENT (\Seen)", r"STORE 1:* -FLAGS.SILENT (\Seen)"]),
        ("SORT", ["SORT RETURN (MIN) (SUBJECT) UTF-8 ALL"; 2]),
        ("SEARCH", ["SEARCH RETURN (COUNT) TEXT ote"; 2]),
    ];
    for (name, commands) in commands {
        let figure = beside(&|imap, round| imap.count(commands[round % 2]).map(drop))?;
        run.results.figure(format!("FETCH and STORE, beside {name}"), target.name, &figure);
        let times = figure.percentile(99).div_duration_f64(alone.percentile(99));
        run.results.bar(format!("Another user's p99 beside {name} ÷ alone"), times, AtMost(A_FEW_TIMES));
    }
    Ok(())
}
