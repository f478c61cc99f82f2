//! What imports and restores have in common.

use std::num::NonZeroU32;

use admin_api::{Client, Comparison, TransferReport};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use transfer::{Pace, Remote};

use super::Failure;
use super::output::{Output, harmless, table};
use super::tables::{listed, paragraphs, size};

#[derive(Args)]
pub struct Throttle {
    /// The most messages that are read in a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// The most bytes that are read in a second, such as 10M
    #[arg(long, value_name = "SIZE", value_parser = above_zero)]
    pub bandwidth: Option<u64>,
}

fn above_zero(text: &str) -> Result<u64, String> {
    Some(access::parse_size(text).map_err(|error| error.to_string())?)
        .filter(|size| *size > 0)
        .ok_or("it must be above 0".into())
}

impl Throttle {
    pub fn rate(&self) -> Option<u32> {
        self.rate.map(NonZeroU32::get)
    }
}

pub fn remote(client: &Client, account: &str) -> Result<Remote, Failure> {
    let account = jobs::account_to_fill(account).map_err(|error| Failure::Usage(error.to_string()))?;
    Ok(Remote { client: client.clone(), account })
}

/// Runs a pass in this process, and shows its report. A first signal lets it give the account's lock back.
pub async fn follow(
    throttle: &Throttle,
    output: &Output,
    pass: impl AsyncFnOnce(&Pace) -> Result<TransferReport, transfer::Error>,
) -> Result<(), Failure> {
    let (stop, bar) = (CancellationToken::new(), ProgressBar::no_length());
    let pace = Pace::new(throttle.rate(), throttle.bandwidth, stop.clone());
    bar.set_style(
        ProgressStyle::with_template("{human_pos} messages read").unwrap_or_else(|_| ProgressStyle::default_spinner()),
    );
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let watch = async {
        loop {
            tokio::select! {
                () = tokio::time::sleep(std::time::Duration::from_millis(250)) => bar.set_position(pace.messages_read()),
                _ = async { tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () } } => match stop.is_cancelled() {
                    true => return Err(transfer::Error::Stopped),
                    false => stop.cancel(),
                },
            }
        }
    };
    let report = tokio::select! {
        report = pass(&pace) => report,
        stopped = watch => stopped,
    };
    bar.finish_and_clear();
    let report = report?;
    output.show(&report, describe)?;
    Failure::unless_clean(report.is_clean())
}

pub fn describe(report: &TransferReport) -> String {
    let row = |name: &str, counts: &Comparison| {
        let Comparison { in_source, in_account, same_uid, same_content, differing, copied, updated, removed, .. } =
            *counts;
        let numbers = [in_source, in_account, same_uid, same_content, differing, copied, updated, removed];
        std::array::from_fn(|column| column.checked_sub(1).map_or_else(|| name.into(), |at| numbers[at].to_string()))
    };
    let rows = report.folders.iter().map(|folder| row(&folder.name, &folder.comparison));
    let headings =
        ["FOLDER", "SOURCE", "HERE", "SAME UID", "SAME CONTENT", "DIFFERENT", "COPIED", "UPDATED", "REMOVED"];
    let verdict = match report.problem_count {
        0 => "has no problem".into(),
        1 => "has 1 problem".into(),
        count => format!("has {count} problems"),
    };
    paragraphs([
        harmless(&format!("{} {verdict}; {} were copied.", report.account, size(report.total.bytes))),
        table(headings, rows.chain([row("(all)", &report.total)])),
        listed("Notes", &report.notes),
        listed("Problems", &report.problems),
    ])
}
