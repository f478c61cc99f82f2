//! LMTP on 16 connections.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Run;
use super::meter::{Figure, Load, measure};
use super::results::Limit::{AtLeast, AtMost};
use super::target::Target;
use crate::lmtp::Lmtp;
use crate::process::{on_threads, timed};
use crate::shardpost::user;

pub const CONNECTIONS: usize = 16;
const ACCOUNTS: usize = 100;
/// Each account gets a block of the full-text index, so that folding it is part of the cost.
const TO_MANY: usize = 256 * ACCOUNTS;
const TO_ONE: usize = 256 * 20;
const MANY: &str = "LMTP, 100 accounts";
const ONE: &str = "LMTP, one account";

/// The connections are spread over the targets. A delivery that is not taken at once ends the run.
pub fn deliver(targets: &[&Target], mail: &[Vec<u8>], to: impl Fn(usize) -> String + Sync) -> Result<Figure> {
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
    measure(targets, Load::Writes, || Ok(on_threads(CONNECTIONS, on_one_connection)?.concat()))
}

/// To accounts that exist.
fn to_many(run: &Run, target: &Target, mail: &[Vec<u8>]) -> Result<Figure> {
    deliver(&[target], &run.mail(TO_MANY..TO_MANY + ACCOUNTS), user)?;
    let figure = deliver(&[target], mail, |number| user(number % ACCOUNTS))?;
    target.log_in(&user(0))?.select(1 + mail.len().div_ceil(ACCOUNTS)).map(|()| figure)
}

fn to_one(targets: &[&Target], mail: &[Vec<u8>], account: usize) -> Result<Figure> {
    let figure = deliver(targets, mail, |_| user(account))?;
    targets.iter().try_for_each(|target| target.log_in(&user(account))?.select(mail.len())).map(|()| figure)
}

pub fn embedded(run: &mut Run) -> Result<()> {
    let (mail, mut rates) = (run.mail(0..run.size(TO_MANY)), Vec::new());
    for target in [run.embedded("delivery", ACCOUNTS + 1)?, run.dovecot("delivery", "")?] {
        let (many, one) = (to_many(run, &target, &mail)?, to_one(&[&target], &mail[..run.size(TO_ONE)], ACCOUNTS)?);
        run.results.figure(MANY, target.name, &many);
        run.results.figure(ONE, target.name, &one);
        rates.push([many.a_second, one.a_second]);
    }
    for (index, (what, times)) in [(MANY, 3.0), (ONE, 5.0)].into_iter().enumerate() {
        run.results.bar(
            format!("{what}, embedded: rate ÷ Dovecot's"),
            rates[0][index] / rates[1][index],
            AtLeast(times),
        );
    }
    Ok(())
}

pub fn on_ceph(run: &mut Run) -> Result<()> {
    let (mail, ceph) = (run.mail(0..run.size(TO_MANY)), run.ceph("cluster")?);
    let server = |run: &Run, number: usize| run.on(&ceph, &format!("cluster-{number}"), ACCOUNTS + 2);
    let (first, some) = (server(run, 0)?, &mail[..run.size(TO_ONE)]);
    let many = to_many(run, &first, &mail)?;
    run.results.figure(MANY, first.name, &many);
    #[cfg(feature = "ceph")]
    {
        let floor = super::floor::measure(&ceph, some, ACCOUNTS)?;
        run.results.figure("Blob, guarded write and notify", "the floor", &floor);
        let times = many.osd_cpu.div_duration_f64(floor.osd_cpu);
        run.results.bar(format!("{MANY}, Ceph: OSD CPU ÷ the floor's"), times, AtMost(1.8));
    }

    let from_one = to_one(&[&first], some, ACCOUNTS)?;
    run.results.figure(ONE, first.name, &from_one);
    let from_four = to_one(&[&first, &server(run, 1)?, &server(run, 2)?, &server(run, 3)?], some, ACCOUNTS + 1)?;
    run.results.figure(ONE, "Ceph, 4 servers", &from_four);
    let times = from_four.a_second / from_one.a_second;
    run.results.bar(format!("{ONE}: rate of four servers ÷ that of one"), times, AtLeast(1.0));
    Ok(())
}
