//! IMAP on a large mailbox, and the deliveries that fill it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Run;
use super::delivery::deliver;
use super::meter::{Figure, Load, repeat};
use super::results::Limit::AtMost;
use super::target::Target;
use crate::ACCOUNT;
use crate::imap::Imap;
use crate::process::timed;
use crate::report::median;

const MESSAGES: usize = 100_000;
const NEWEST: usize = 500;
const FOLDERS: usize = 200;
const FLAGS: &str = "SELECT and all flags";
const ENVELOPES: &str = "Envelopes of the newest 500";
const STORE: &str = "STORE 1:*";
const RESYNC: &str = "QRESYNC after ten changes";
const LIST: &str = "LIST-STATUS of 200 folders";
/// A cost counts as flat if ten times the size raises it no more than this.
pub const FLAT: f64 = 1.5;

/// Medians.
struct Times {
    warm: Duration,
    cold: Duration,
    envelopes: Duration,
    store: Duration,
}

pub fn run(run: &mut Run) -> Result<()> {
    let embedded = examine(run, run.embedded("mailbox", 0)?)?;
    let theirs = examine(run, run.dovecot("mailbox", "")?)?;
    let bar = |run: &mut Run, what: &str, on: &str, ours: Duration, theirs: Duration, limit| {
        run.results.bar(format!("{what}, {on}: time ÷ Dovecot's"), ours.div_duration_f64(theirs), AtMost(limit));
    };
    bar(run, ENVELOPES, "embedded", embedded.envelopes, theirs.envelopes, 1.0);
    bar(run, STORE, "embedded", embedded.store, theirs.store, 1.0);
    if run.uses_ceph() {
        let ceph = run.ceph("mailbox")?;
        let ours = examine(run, run.on(&ceph, "mailbox-0", 0)?)?;
        bar(run, FLAGS, "Ceph, warm", ours.warm, theirs.warm, 0.5);
        bar(run, FLAGS, "Ceph, cold", ours.cold, theirs.cold, 1.0);
        bar(run, ENVELOPES, "Ceph", ours.envelopes, theirs.envelopes, 3.0);
        bar(run, STORE, "Ceph", ours.store, theirs.store, 3.0);
    }
    Ok(())
}

fn examine(run: &mut Run, mut target: Target) -> Result<Times> {
    let messages = run.size(MESSAGES);
    fill(run, &target, messages)?;
    let mut imap = target.log_in(ACCOUNT)?;
    all_flags(&mut imap, messages)?;
    let warm = repeat(&target, Load::Reads, 41, |_| all_flags(&mut imap, messages))?;
    let envelopes = newest_envelopes(&target, &mut imap, messages)?;
    let store = store_all(&target, &mut imap, "FLAGS", 20)?;
    let silent = store_all(&target, &mut imap, "FLAGS.SILENT", 20)?;
    drop(imap);
    let cold = cold(&mut target, messages)?;
    let both = [(format!("{FLAGS}, warm"), &warm), (format!("{FLAGS}, cold"), &cold)];
    for (what, figure) in both.into_iter().chain([
        (ENVELOPES.into(), &envelopes),
        (STORE.into(), &store),
        (format!("{STORE}, silent"), &silent),
    ]) {
        run.results.figure(what, target.name, figure);
    }

    let resync = resynchronise(run, &target)?;
    create_folders(&target, ACCOUNT, FOLDERS)?;
    let list = list_status(&target, ACCOUNT, FOLDERS)?;
    for (what, figure) in [(RESYNC, resync), (LIST, list)] {
        run.results.figure(what, target.name, &figure);
        if let Some(operations) = figure.operations.filter(|_| !target.osds.is_empty()) {
            run.results.bar(format!("{what}, Ceph: operations"), operations, AtMost(3.0));
        }
    }
    Ok(Times { warm: warm.median, cold: cold.median, envelopes: envelopes.median, store: store.median })
}

/// ShardPost gets it over LMTP, where the last tenth must cost what the first did. Dovecot is faster with MULTIAPPEND.
fn fill(run: &mut Run, target: &Target, messages: usize) -> Result<()> {
    let mut tenths = Vec::new();
    for tenth in 0..10 {
        let mail = run.mail(messages * tenth / 10..messages * (tenth + 1) / 10);
        if target.shardpost().is_some() {
            tenths.push(deliver(&[target], &mail, |_| ACCOUNT.into())?);
        } else {
            let mut imap = target.log_in(ACCOUNT)?;
            mail.chunks(500).try_for_each(|some| imap.append(some))?;
        }
    }
    if let (Some(server), [first, .., last]) = (target.shardpost(), &tenths[..]) {
        run.results.figure("LMTP, first tenth of 100,000", target.name, first);
        run.results.figure("LMTP, last tenth of 100,000", target.name, last);
        let cost = |figure: &Figure| figure.server_cpu + figure.osd_cpu;
        let what = format!("100,000 deliveries, {}: CPU of the last tenth ÷ the first", target.name);
        run.results.bar(what, cost(last).div_duration_f64(cost(first)), AtMost(FLAT));
        server.finish_reshards()?;
    }
    Ok(())
}

pub fn all_flags(imap: &mut Imap, messages: usize) -> Result<()> {
    imap.select(messages)?;
    let responses = imap.count("UID FETCH 1:* (UID FLAGS)")?;
    ensure!(responses == messages, "{responses} responses for {messages} messages");
    Ok(())
}

/// Each time after a restart of the server, and a login that is not timed.
fn cold(target: &mut Target, messages: usize) -> Result<Figure> {
    let mut figures = Vec::new();
    for _ in 0..7 {
        target.restart()?;
        target.settle()?;
        let mut imap = target.log_in(ACCOUNT)?;
        figures.push(repeat(target, Load::Reads, 1, |_| all_flags(&mut imap, messages))?);
    }
    figures.sort_by_key(|figure| figure.median);
    // One command is too short for the kernel's count of CPU time.
    let mean = |of: fn(&Figure) -> Duration| figures.iter().map(of).sum::<Duration>() / figures.len() as u32;
    let (server_cpu, osd_cpu) = (mean(|figure| figure.server_cpu), mean(|figure| figure.osd_cpu));
    Ok(Figure { server_cpu, osd_cpu, p99: figures[6].median, ..figures[3].clone() })
}

pub fn newest_envelopes(target: &Target, imap: &mut Imap, messages: usize) -> Result<Figure> {
    let command = format!("FETCH {}:* (UID FLAGS ENVELOPE)", messages - NEWEST + 1);
    repeat(target, Load::Reads, 201, |_| {
        ensure!(imap.count(&command)? == NEWEST, "envelopes are missing");
        Ok(())
    })
}

/// Each changes every message.
pub fn store_all(target: &Target, imap: &mut Imap, item: &str, times: usize) -> Result<Figure> {
    let store = |round: usize| imap.count(&format!(r"STORE 1:* {}{item} (\Seen)", ['+', '-'][round % 2])).map(drop);
    repeat(target, Load::Writes, times, store)
}

/// The changes are eight flags, an expunge and a new message, from another connection.
pub fn resynchronise(run: &Run, target: &Target) -> Result<Figure> {
    let (mut phone, mut desk) = (target.log_in(ACCOUNT)?, target.log_in(ACCOUNT)?);
    phone.command(b"ENABLE QRESYNC")?;
    desk.count("SELECT INBOX")?;
    let (mut lines, mut rounds) = (phone.command(b"SELECT INBOX")?, Vec::new());
    for (round, message) in run.mail(0..21).iter().enumerate() {
        let code = |name: &str| lines.iter().find_map(|line| line.split_once(name)?.1.split(']').next());
        let (validity, modseq) = code("[UIDVALIDITY ").zip(code("[HIGHESTMODSEQ ")).context("SELECT lacks a code")?;
        let select = format!("SELECT INBOX (QRESYNC ({validity} {modseq}))");
        phone.count("UNSELECT")?;
        for number in 1..=8 {
            desk.count(&format!(r"STORE {} +FLAGS.SILENT (\Flagged)", 10 * round + number + 1))?;
        }
        desk.count(r"STORE 1 +FLAGS.SILENT (\Deleted)")?;
        desk.count("EXPUNGE")?;
        desk.append(&[message])?;
        rounds.push(alone(target, || phone.command(select.as_bytes()).map(|answer| lines = answer))?);
        let count = |word: &str| lines.iter().filter(|line| line.contains(word)).count();
        ensure!([count(" FETCH "), count(" VANISHED ")] == [9, 1], "the changes are not all there: {lines:?}");
    }
    Ok(counted(&rounds))
}

pub fn create_folders(target: &Target, account: &str, folders: usize) -> Result<()> {
    let mut imap = target.log_in(account)?;
    (0..folders).try_for_each(|number| imap.count(&format!("CREATE Folder{number}")).map(drop))?;
    target.settle()
}

pub fn list_status(target: &Target, account: &str, folders: usize) -> Result<Figure> {
    let mut imap = target.log_in(account)?;
    let mut list = || {
        let responses = imap.count(r#"LIST "" * RETURN (STATUS (MESSAGES UNSEEN UIDNEXT HIGHESTMODSEQ))"#)?;
        ensure!(responses > 2 * folders, "folders are missing");
        Ok(())
    };
    Ok(counted(&(0..21).map(|_| alone(target, &mut list)).collect::<Result<Vec<_>>>()?))
}

/// The time and the operations of one command, once the notifies of those before it have gone out.
fn alone(target: &Target, work: impl FnOnce() -> Result<()>) -> Result<(Duration, Option<u64>)> {
    std::thread::sleep(Duration::from_millis(100));
    let operations = || target.shardpost().map(|server| server.operations()).transpose();
    let (before, ((), time)) = (operations()?, timed(work)?);
    Ok((time, operations()?.zip(before).map(|(after, before)| (after - before) as u64)))
}

/// The median of the operations leaves out the server's own polling.
fn counted(rounds: &[(Duration, Option<u64>)]) -> Figure {
    let times = Vec::from_iter(rounds.iter().map(|round| round.0));
    let (whole, operations) = (times.iter().sum(), median(rounds.iter().map(|round| round.1)));
    Figure { operations: operations.map(|count| count as f64), ..Figure::of(times, whole) }
}
