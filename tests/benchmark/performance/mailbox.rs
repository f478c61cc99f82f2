//! IMAP on a large mailbox, and the deliveries that fill it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Run;
use super::delivery::deliver;
use super::meter::{Figure, Load, in_turns, repeat};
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
const LATE_RESYNC: &str = "QRESYNC after ten changes and 40 elsewhere";
const COLD_RESYNC: &str = "QRESYNC after ten changes, cold";
const LIST: &str = "LIST-STATUS of 200 folders";
/// A cost counts as flat if ten times the size raises it no more than this.
pub const FLAT: f64 = 1.5;

pub fn run(run: &mut Run) -> Result<()> {
    let (ceph, messages) = (run.uses_ceph().then(|| run.ceph("mailbox")).transpose()?, run.size(MESSAGES));
    let mut targets = vec![run.dovecot("mailbox", "")?, run.embedded("mailbox", 0)?];
    targets.extend(ceph.as_ref().map(|ceph| run.on(ceph, "mailbox-0", 0)).transpose()?);
    targets.iter().rev().try_for_each(|target| fill(run, target, messages))?;

    let selected = |target: &Target| {
        let mut imap = target.log_in(ACCOUNT)?;
        all_flags(&mut imap, messages).map(|()| imap)
    };
    let targets = &mut targets[..];
    compare(run, targets, &format!("{FLAGS}, warm"), [None, Some(0.5)], |target| {
        let mut imap = selected(target)?;
        repeat(target, Load::Reads, 14, |_| all_flags(&mut imap, messages))
    })?;
    compare(run, targets, ENVELOPES, [Some(1.0), Some(3.0)], |target| {
        newest_envelopes(target, &mut selected(target)?, messages)
    })?;
    compare(run, targets, STORE, [Some(1.0), Some(3.0)], |target| {
        store_all(target, &mut selected(target)?, "FLAGS", messages, 8)
    })?;
    compare(run, targets, &format!("{STORE}, silent"), [None; 2], |target| {
        store_all(target, &mut selected(target)?, "FLAGS.SILENT", 0, 8)
    })?;
    compare(run, targets, &format!("{FLAGS}, cold"), [None, Some(1.0)], |target| cold(target, messages))?;

    for target in targets {
        let other =
            ceph.as_ref().filter(|_| !target.osds.is_empty()).map(|ceph| run.on(ceph, "mailbox-1", 0)).transpose()?;
        let other = other.as_ref().unwrap_or(target);
        let (resync, late) = (resynchronise(run, target, other, 0)?, resynchronise(run, target, other, 20)?);
        create_folders(target, ACCOUNT, FOLDERS)?;
        let list = list_status(target, other, ACCOUNT, FOLDERS)?;
        let cold = resynchronise_cold(target)?;
        for (what, figure) in [(RESYNC, resync), (LATE_RESYNC, late), (COLD_RESYNC, cold), (LIST, list)] {
            run.results.figure(what, target.name, &figure);
            if let Some(operations) = figure.operations_each().filter(|_| !target.osds.is_empty()) {
                run.results.bar(format!("{what}, Ceph: operations"), operations, AtMost(3.0));
            }
        }
    }
    Ok(())
}

/// The first target is Dovecot, and the limits are for the others.
fn compare(
    run: &mut Run,
    targets: &mut [Target],
    what: &str,
    limits: [Option<f64>; 2],
    work: impl Fn(&mut Target) -> Result<Figure>,
) -> Result<()> {
    let figures: [Figure; 3] = in_turns(3, |rival, _| targets.get_mut(rival).map_or(Ok(Figure::default()), &work))?;
    for ((target, figure), limit) in targets.iter().zip(&figures).zip([None, limits[0], limits[1]]) {
        run.results.figure(what, target.name, figure);
        if let Some(limit) = limit {
            let times = figure.median().div_duration_f64(figures[0].median());
            run.results.bar(format!("{what}, {}: time ÷ Dovecot's", target.name), times, AtMost(limit));
        }
    }
    Ok(())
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
        let cost = |figure: &Figure| figure.each(figure.server_cpu + figure.osd_cpu);
        let what = format!("100,000 deliveries, {}: CPU of the last tenth ÷ the first", target.name);
        run.results.bar(what, cost(last).div_duration_f64(cost(first)), AtMost(FLAT));
        let reshard = repeat(target, Load::Writes, 1, |_| server.finish_reshards())?;
        let reshard = Figure { times: Vec::new(), whole: Duration::ZERO, ..reshard };
        run.results.figure("What is then left to reshard, in all", target.name, &reshard);
    }
    Ok(())
}

pub fn all_flags(imap: &mut Imap, messages: usize) -> Result<()> {
    imap.select(messages)?;
    let responses = imap.count("UID FETCH 1:* (UID FLAGS)")?;
    ensure!(responses == messages, "{responses} responses for {messages} messages");
    Ok(())
}

/// Each time after a restart of the server, a second of rest and a login.
fn cold(target: &mut Target, messages: usize) -> Result<Figure> {
    let [figure] = in_turns(3, |_, _| {
        target.restart()?;
        std::thread::sleep(Duration::from_secs(1));
        let mut imap = target.log_in(ACCOUNT)?;
        repeat(target, Load::Reads, 1, |_| all_flags(&mut imap, messages))
    })?;
    Ok(figure)
}

pub fn newest_envelopes(target: &Target, imap: &mut Imap, messages: usize) -> Result<Figure> {
    let command = format!("FETCH {}:* (UID FLAGS ENVELOPE)", messages - NEWEST + 1);
    repeat(target, Load::Reads, 100, |_| {
        ensure!(imap.count(&command)? == NEWEST, "envelopes are missing");
        Ok(())
    })
}

/// Each changes every message.
pub fn store_all(target: &Target, imap: &mut Imap, item: &str, responses: usize, times: usize) -> Result<Figure> {
    repeat(target, Load::Writes, times, |round| {
        let told = imap.count(&format!(r"STORE 1:* {}{item} (\Seen)", ['+', '-'][round % 2]))?;
        ensure!(told >= responses, "{told} responses to a STORE of {responses} messages");
        Ok(())
    })
}

/// The changes are eight flags, an expunge and a new message, made through `other`. Then so many
/// folders are made and deleted.
pub fn resynchronise(run: &Run, target: &Target, other: &Target, folders: usize) -> Result<Figure> {
    let (mut phone, mut desk) = (target.log_in(ACCOUNT)?, other.log_in(ACCOUNT)?);
    phone.command(b"ENABLE QRESYNC")?;
    desk.count("SELECT INBOX")?;
    desk.count(r"STORE 1:300 -FLAGS.SILENT (\Flagged)")?;
    let (mut lines, mut rounds) = (phone.command(b"SELECT INBOX")?, Vec::new());
    for (round, message) in run.mail(0..21).iter().enumerate() {
        let select = resuming(&lines)?;
        phone.count("UNSELECT")?;
        for number in 1..=8 {
            desk.count(&format!(r"STORE {} +FLAGS.SILENT (\Flagged)", 10 * round + number + 1))?;
        }
        desk.count(r"STORE 1 +FLAGS.SILENT (\Deleted)")?;
        desk.count("EXPUNGE")?;
        desk.append(&[message])?;
        for command in ["CREATE Brief", "DELETE Brief"].repeat(folders) {
            desk.count(command)?;
        }
        rounds.push(alone(target, || phone.command(select.as_bytes()).map(|answer| lines = answer))?);
        let count = |word: &str| lines.iter().filter(|line| line.contains(word)).count();
        ensure!([count(" FETCH "), count(" VANISHED ")] == [9, 1], "the changes are not all there: {lines:?}");
    }
    Ok(counted(&rounds))
}

/// The client comes back to a server that has been restarted, as good as one that has never seen the account.
fn resynchronise_cold(target: &mut Target) -> Result<Figure> {
    let mut rounds = Vec::new();
    let log_in =
        |target: &Target| target.log_in(ACCOUNT).and_then(|mut imap| imap.count("ENABLE QRESYNC").map(|_| imap));
    for round in 0..3 {
        let mut desk = log_in(target)?;
        let select = resuming(&desk.command(b"SELECT INBOX")?)?;
        (1..=10).try_for_each(|number| {
            desk.count(&format!(r"STORE {} +FLAGS (\Answered)", 10 * round + number)).map(drop)
        })?;
        drop(desk);
        target.restart()?;
        std::thread::sleep(Duration::from_secs(1));
        let (mut phone, mut lines) = (log_in(target)?, Vec::new());
        rounds.push(alone(target, || phone.command(select.as_bytes()).map(|answer| lines = answer))?);
        ensure!(lines.iter().filter(|line| line.contains(" FETCH ")).count() == 10, "not ten changes: {lines:?}");
    }
    Ok(counted(&rounds))
}

/// The command that goes on from this answer to a SELECT.
fn resuming(lines: &[String]) -> Result<String> {
    let code = |name: &str| lines.iter().find_map(|line| line.split_once(name)?.1.split(']').next());
    let (validity, modseq) = code("[UIDVALIDITY ").zip(code("[HIGHESTMODSEQ ")).context("SELECT lacks a code")?;
    Ok(format!("SELECT INBOX (QRESYNC ({validity} {modseq}))"))
}

pub fn create_folders(target: &Target, account: &str, folders: usize) -> Result<()> {
    let mut imap = target.log_in(account)?;
    (0..folders).try_for_each(|number| imap.count(&format!("CREATE Folder{number}")).map(drop))?;
    target.settle()
}

/// Before each, a message comes through `other`.
pub fn list_status(target: &Target, other: &Target, account: &str, folders: usize) -> Result<Figure> {
    let (mut imap, mut desk) = (target.log_in(account)?, other.log_in(account)?);
    let mut list = || {
        let responses = imap.count(r#"LIST "" * RETURN (STATUS (MESSAGES UNSEEN UIDNEXT HIGHESTMODSEQ))"#)?;
        ensure!(responses > 2 * folders, "folders are missing");
        Ok(())
    };
    let round = |_| desk.append(&["Subject: New\r\n\r\n"]).and_then(|()| alone(target, &mut list));
    Ok(counted(&(0..21).map(round).collect::<Result<Vec<_>>>()?))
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
    let operations = median(rounds.iter().map(|round| round.1)).map(|each| (each * rounds.len() as u64) as f64);
    Figure { operations, ..Figure::of(times) }
}
