//! LMTP on 16 connections.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::meter::{Figure, Load, in_turns, measure};
use super::results::Limit::{AtLeast, AtMost};
use super::target::Target;
use super::{Run, floor};
use crate::lmtp::Lmtp;
use crate::process::{on_threads, timed};
use crate::report::median;
use crate::shardpost::user;

pub const CONNECTIONS: usize = 16;
const ACCOUNTS: usize = 100;
/// So many messages are folded into the full-text index at once.
const BLOCK: usize = 256;
/// Each account gets a block, so that folding it is part of the cost.
const TO_MANY: usize = BLOCK * ACCOUNTS;
const TO_ONE: usize = BLOCK * 20;
const ROUNDS: usize = 4;
const MANY: &str = "LMTP, 100 accounts";
const ONE: &str = "LMTP, one account";

/// The connections are spread over the targets. A delivery that is not taken at once ends the run.
pub fn deliver(targets: &[&Target], mail: &[Vec<u8>], to: impl Fn(usize) -> String + Sync) -> Result<Figure> {
    deliver_on(CONNECTIONS, targets, mail, to)
}

fn deliver_on(
    connections: usize,
    targets: &[&Target],
    mail: &[Vec<u8>],
    to: impl Fn(usize) -> String + Sync,
) -> Result<Figure> {
    let addresses = targets.iter().map(|target| target.lmtp_address()).collect::<Result<Vec<_>>>()?;
    let next = AtomicUsize::new(0);
    let on_one_connection = |connection: usize| -> Result<Vec<Duration>> {
        let (mut client, mut times) = (Lmtp::greet(addresses[connection % addresses.len()])?, Vec::new());
        loop {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(message) = mail.get(number) else { return Ok(times) };
            let (is_taken, time) = timed(|| client.offer(&[to(number)], message))?;
            ensure!(is_taken, "a delivery was deferred");
            times.push(time);
        }
    };
    measure(targets, Load::Writes, || Ok(on_threads(connections, on_one_connection)?.concat()))
}

/// One round's share.
fn part(mail: &[Vec<u8>], round: usize) -> &[Vec<u8>] {
    &mail[mail.len() * round / ROUNDS..mail.len() * (round + 1) / ROUNDS]
}

/// Each starts at another point of its block, or all the folds would come after the last timed delivery.
fn create_accounts(run: &Run, target: &Target) -> Result<()> {
    // One each at first: Dovecot can deadlock when several connections create the same account.
    deliver(&[target], &run.mail(2 * TO_MANY..2 * TO_MANY + ACCOUNTS + 1), user)?;
    let head_start = |account| vec![account; run.size(BLOCK * account / ACCOUNTS)];
    let to = Vec::from_iter((0..ACCOUNTS).flat_map(head_start).chain(vec![ACCOUNTS; run.size(BLOCK / 2)]));
    deliver(&[target], &run.mail(TO_MANY..TO_MANY + to.len()), |number| user(to[number])).map(drop)
}

fn to_many(target: &Target, mail: &[Vec<u8>]) -> Result<Figure> {
    deliver(&[target], mail, |number| user(number % ACCOUNTS))
}

pub fn embedded(run: &mut Run) -> Result<()> {
    let mail = run.mail(0..run.size(TO_MANY));
    eprintln!("The median message has {} bytes.", median(mail.iter().map(Vec::len)));
    let (some, targets) =
        (&mail[..run.size(TO_ONE)], [run.embedded("delivery", ACCOUNTS + 1)?, run.dovecot("delivery", "")?]);
    targets.iter().try_for_each(|target| create_accounts(run, target))?;
    let many = in_turns(ROUNDS, |rival, round| to_many(&targets[rival], part(&mail, round)))?;
    let one = in_turns(ROUNDS, |rival, round| deliver(&[&targets[rival]], part(some, round), |_| user(ACCOUNTS)))?;
    for target in &targets {
        target.log_in(&user(0))?.select(1 + ROUNDS * part(&mail, 0).len().div_ceil(ACCOUNTS))?;
        target.log_in(&user(ACCOUNTS))?.select(1 + run.size(BLOCK / 2) + some.len())?;
    }
    for (what, [ours, theirs], times) in [(MANY, many, 3.0), (ONE, one, 5.0)] {
        run.results.figure(what, targets[0].name, &ours);
        run.results.figure(what, targets[1].name, &theirs);
        run.results.bar(
            format!("{what}, embedded: rate ÷ Dovecot's"),
            ours.a_second() / theirs.a_second(),
            AtLeast(times),
        );
    }
    Ok(())
}

pub fn on_ceph(run: &mut Run) -> Result<()> {
    let (mail, ceph) = (run.mail(0..run.size(TO_MANY)), run.ceph("cluster")?);
    let server = |run: &Run, number: usize| run.on(&ceph, &format!("cluster-{number}"), ACCOUNTS + 4);
    let (first, some) = (server(run, 0)?, &mail[..run.size(TO_ONE)]);
    create_accounts(run, &first)?;
    let [many, floor] = in_turns(ROUNDS, |rival, round| match rival {
        0 => to_many(&first, part(&mail, round)),
        _ => floor::measure(&ceph, part(some, round), round, ACCOUNTS),
    })?;
    run.results.figure(MANY, first.name, &many);
    run.results.figure("Blob, guarded write and notify", "the floor", &floor);
    let times = many.each(many.osd_cpu).div_duration_f64(floor.each(floor.osd_cpu));
    run.results.bar(format!("{MANY}, Ceph: OSD CPU ÷ the floor's"), times, AtMost(1.8));

    let four = [&first, &server(run, 1)?, &server(run, 2)?, &server(run, 3)?];
    let ways = [(CONNECTIONS, &four[..1]), (4 * CONNECTIONS, &four[..]), (CONNECTIONS, &four[..])];
    let [from_one, all_as_busy, sharing] = in_turns(ROUNDS, |way, round| {
        deliver_on(ways[way].0, ways[way].1, part(some, round), |_| user(ACCOUNTS + 1 + way))
    })?;
    (0..ways.len()).try_for_each(|way| four[way].log_in(&user(ACCOUNTS + 1 + way))?.select(some.len()))?;
    run.results.figure(ONE, first.name, &from_one);
    for (figure, each) in [(all_as_busy, CONNECTIONS), (sharing, CONNECTIONS / 4)] {
        run.results.figure(format!("{ONE}, 4 servers × {each} connections"), first.name, &figure);
        let what = format!("{ONE}: rate of 4 servers × {each} connections ÷ 1 × {CONNECTIONS}");
        run.results.bar(what, figure.a_second() / from_one.a_second(), AtLeast(1.0));
    }
    Ok(())
}
