//! Connections in IDLE: what they cost, and how soon they hear of mail.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Run;
use super::meter::{Figure, Load, family, measure, memory, proc_file, repeat};
use super::results::Limit::AtMost;
use super::target::Target;
use crate::ceph::Ceph;
use crate::imap::Imap;
use crate::lmtp::Lmtp;
use crate::process::{on_threads, timed};
use crate::shardpost::user;

const CONNECTIONS: usize = 10_000;
const WAKE_UPS: usize = 100;
/// Whole periods of the watches' pings.
const QUIET_SECONDS: usize = 15;
/// In this time each of ShardPost's connections looks for itself once.
const IDLE_SECONDS: usize = 60;
/// Dovecot wakes a hibernated client either at once or after half a second. The bars are for the former.
const QUICK: Duration = Duration::from_millis(250);
const FILLED_MAILBOXES: usize = 200;
const WAKE_UP: [&str; 2] = ["From MAIL FROM to the wake-up", "From the 250 to the wake-up"];

pub fn run(run: &mut Run) -> Result<()> {
    let ours = {
        let (ceph, connections) = (run.ceph("idle")?, run.size(CONNECTIONS));
        let users = connections + run.size(FILLED_MAILBOXES);
        let (imap, lmtp) = (run.on(&ceph, "idle-0", users)?, run.on(&ceph, "idle-1", users)?);
        // The other server makes the accounts, so that this one's memory is that of the connections alone.
        let address = lmtp.imap_address()?;
        let create = |number| Ok(timed(|| Imap::log_in(address, &user(number))?.select(0))?.1);
        let created = measure(&[&lmtp], Load::Writes, || on_clients(connections, create))?;
        run.results.figure("First login of an account", lmtp.name, &created);
        let (each, wake_up) = idle_and_wake(run, &imap, &lmtp, connections, || Ok(vec![imap.process()?]))?;
        run.results.bar("10,000 idle connections on empty mailboxes, Ceph: KiB each", each, AtMost(20.0));
        on_filled_mailboxes(run, &ceph, &lmtp, connections..users)?;
        wake_up.map(|figure| figure.median())
    };
    // It has a process for each connection until that sleeps, so it gets a tenth of them.
    let dovecot = run.dovecot("idle", "imap_hibernate_timeout = 1s\n")?;
    let is_dormitory = |process: &u32| proc_file(*process, "comm").starts_with("imap-hibernate");
    let dormitories = || Ok(family(dovecot.process()?).into_iter().filter(is_dormitory).collect());
    let (_, theirs) = idle_and_wake(run, &dovecot, &dovecot, (run.size(CONNECTIONS) / 10).max(WAKE_UPS), dormitories)?;
    for ((what, ours), all) in WAKE_UP.iter().zip(ours).zip(theirs) {
        let quick = Figure::of(all.times.iter().copied().filter(|time| *time < QUICK).collect());
        run.results.figure(format!("{what}, the {} quick ones", quick.count), dovecot.name, &quick);
        let theirs = if quick.count > 0 { quick.median() } else { all.median() };
        run.results.bar(
            format!("{what}, Ceph: time ÷ Dovecot's quick ones"),
            ours.div_duration_f64(theirs),
            AtMost(0.5),
        );
    }
    Ok(())
}

/// A selected mailbox stays in memory, so a connection costs more the more it has.
fn on_filled_mailboxes(run: &mut Run, ceph: &Ceph, filler: &Target, users: Range<usize>) -> Result<()> {
    const DOUBLINGS: usize = 7;
    let (accounts, mail, address) = (users.len(), run.mail(0..32), filler.imap_address()?);
    let messages = mail.len() << DOUBLINGS;
    let fill = |number| {
        let mut client = Imap::log_in(address, &user(users.start + number))?;
        client.append(&mail).and_then(|()| client.select(mail.len()))?;
        (0..DOUBLINGS).try_for_each(|_| client.count("COPY 1:* INBOX").map(drop))
    };
    on_clients(accounts, fill).and_then(|_| filler.settle())?;
    let server = run.on(ceph, "idle-2", users.end)?;
    let (address, before) = (server.imap_address()?, memory(&[server.process()?]));
    let connect = |number| {
        let mut client = Imap::log_in(address, &user(number))?;
        client.select(messages).and_then(|()| client.idle()).map(|()| client)
    };
    let _clients = users.map(connect).collect::<Result<Vec<_>>>()?;
    let idling = Figure { times: Vec::new(), whole: Duration::ZERO, ..quiet_seconds(&server, QUIET_SECONDS)? };
    let each = idling.memory.saturating_sub(before) as f64 / 1024.0 / accounts as f64;
    let what = format!("A second with {accounts} in IDLE on {messages} messages, at {each:.0} KiB each");
    run.results.figure(what, server.name, &idling);
    Ok(())
}

/// Returns the KiB that the `holders` need for a connection, and the times of [`WAKE_UP`].
fn idle_and_wake(
    run: &mut Run,
    imap: &Target,
    lmtp: &Target,
    connections: usize,
    holders: impl Fn() -> Result<Vec<u32>>,
) -> Result<(f64, [Figure; 2])> {
    let (address, before) = (imap.imap_address()?, memory(&holders()?));
    let connect = |number| {
        let mut client = Imap::log_in(address, &user(number))?;
        client.select(0).and_then(|()| client.idle()).map(|()| (number, client))
    };
    let wait = |seconds| {
        let seconds = quiet_seconds(imap, seconds)?;
        anyhow::Ok(Figure { times: Vec::new(), whole: Duration::ZERO, memory: memory(&holders()?), ..seconds })
    };
    if imap.shardpost().is_some() {
        run.results.figure("A second with no connection", imap.name, &wait(QUIET_SECONDS)?);
    }
    let mut clients = on_clients(connections, connect)?;
    let idling = wait(if imap.shardpost().is_some() { IDLE_SECONDS } else { QUIET_SECONDS })?;
    let each = idling.memory.saturating_sub(before) as f64 / 1024.0 / connections as f64;
    run.results.figure(format!("A second with {connections} in IDLE, at {each:.1} KiB each"), imap.name, &idling);

    let (mail, mut sender) = (run.mail(0..WAKE_UPS), Lmtp::greet(lmtp.lmtp_address()?)?);
    let wake = |(message, (number, client)): (&Vec<u8>, &mut (usize, Imap))| {
        std::thread::sleep(Duration::from_millis(50));
        let (is_taken, delivery) = timed(|| sender.offer(&[user(*number)], message))?;
        ensure!(is_taken, "a delivery was deferred");
        let ((), rest) = timed(|| client.wait_for_mail())?;
        Ok((delivery + rest, rest))
    };
    let (whole, rest) = mail.iter().zip(&mut clients).map(wake).collect::<Result<_>>()?;
    let figures = [whole, rest].map(Figure::of);
    WAKE_UP.iter().zip(&figures).for_each(|(what, figure)| run.results.figure(what, imap.name, figure));
    Ok((each, figures))
}

fn quiet_seconds(target: &Target, seconds: usize) -> Result<Figure> {
    // For Dovecot to put its clients to sleep.
    std::thread::sleep(Duration::from_secs(3));
    repeat(target, Load::Reads, seconds, |_| {
        std::thread::sleep(Duration::from_secs(1));
        Ok(())
    })
}

/// For each number, a few at once, in no order.
pub fn on_clients<T: Send>(count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    const AT_ONCE: usize = 16;
    let some = |first| (first..count).step_by(AT_ONCE).map(&work).collect::<Result<Vec<_>>>();
    Ok(on_threads(AT_ONCE, some)?.into_iter().flatten().collect())
}
