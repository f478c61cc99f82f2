//! imaptest's default mix: ten clients that log in, list, select, fetch, store, expunge and append.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Run;
use super::meter::{Load, in_turns, measure};
use super::results::Limit::AtLeast;
use super::target::Target;
use crate::PASSWORD;

/// Of each round.
const SECONDS: usize = 5;
/// imaptest takes the users 1 to 99.
const USERS: usize = 100;
const MIXED: &str = "imaptest's mixed load";

pub fn run(run: &mut Run) -> Result<()> {
    let Some(imaptest) = &run.options.imaptest else {
        eprintln!("The mixed load is left out: --imaptest names no program.");
        return Ok(());
    };
    let (mbox, seconds) = (run.file("mixed.mbox"), run.size(SECONDS).max(1));
    std::fs::write(&mbox, as_mbox(run.mail(0..1000)))?;
    let targets = [run.embedded("mixed", USERS)?, run.dovecot("mixed", "")?];
    // The first run makes the accounts and fills them.
    targets.iter().try_for_each(|target| commands(imaptest, &mbox, target, seconds).map(drop))?;
    let [ours, theirs] = in_turns(4, |rival, _| {
        let load = || Ok(vec![Duration::ZERO; commands(imaptest, &mbox, &targets[rival], seconds)?]);
        measure(&[&targets[rival]], Load::Writes, load)
    })?;
    run.results.figure(MIXED, targets[0].name, &ours);
    run.results.figure(MIXED, targets[1].name, &theirs);
    run.results.bar(format!("{MIXED}, embedded: rate ÷ Dovecot's"), ours.a_second() / theirs.a_second(), AtLeast(2.0));
    Ok(())
}

pub fn as_mbox(mail: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    let quoted = |message: Vec<u8>| String::from_utf8_lossy(&message).replace("\nFrom ", "\n>From ");
    let entries =
        mail.into_iter().map(|message| format!("From bob@example.org Wed Jan  1 00:00:00 2020\n{}\n", quoted(message)));
    String::from_iter(entries).into_bytes()
}

/// How many were completed. imaptest checks the answers, and any complaint ends the run.
fn commands(imaptest: &Path, mbox: &Path, target: &Target, seconds: usize) -> Result<usize> {
    let (address, mut command) = (target.imap_address()?, Command::new(imaptest));
    command.args([format!("host={}", address.ip()), format!("port={}", address.port())]);
    command.args(["user=user%d@example.org", "seed=1", &format!("pass={PASSWORD}"), &format!("secs={seconds}")]);
    let output = command.arg(format!("mbox={}", mbox.display())).output().context("starting imaptest")?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success() && !stderr.contains("Error"), "imaptest failed against {}: {stderr}", target.name);
    let totals = stdout.split_once("Totals:").and_then(|(_, table)| table.lines().last()).context("no totals")?;
    Ok(totals.split_whitespace().map(str::parse::<usize>).sum::<Result<_, _>>()?)
}
