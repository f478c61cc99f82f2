//! What a load costs, as the kernel and the servers' metrics count it.

use std::time::Duration;

use anyhow::{Context, Result};

use super::target::Target;
use crate::process::timed;

/// The unit of times in `/proc`, which Linux keeps the same for all programs.
const TICK: Duration = Duration::from_millis(10);

/// All but the memory is for each operation.
#[derive(Clone, Default)]
pub struct Figure {
    pub a_second: f64,
    pub median: Duration,
    pub p99: Duration,
    pub server_cpu: Duration,
    pub osd_cpu: Duration,
    pub operations: Option<f64>,
    /// Of the servers, afterwards.
    pub memory: u64,
}

impl Figure {
    /// From the time of each operation, and of all together.
    pub fn of(mut times: Vec<Duration>, whole: Duration) -> Self {
        times.sort_unstable();
        let at = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or_default();
        Self { a_second: times.len() as f64 / whole.as_secs_f64(), median: at(50), p99: at(99), ..Self::default() }
    }
}

/// Whether a load leaves work to the background, which is then waited for and counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    Reads,
    Writes,
}

/// `work` returns the time of each of its operations. The targets share one store.
pub fn measure(targets: &[&Target], load: Load, work: impl FnOnce() -> Result<Vec<Duration>>) -> Result<Figure> {
    let osds = targets.first().map_or(&[][..], |target| &target.osds);
    let servers =
        || anyhow::Ok(targets.iter().map(|target| target.process().map(family)).collect::<Result<Vec<_>>>()?.concat());
    let operations = || -> Result<Option<f64>> {
        targets.iter().map(|target| target.shardpost().map(|server| server.operations()).transpose()).sum()
    };
    let read = || -> Result<_> { Ok((operations()?, cpu(&servers()?), cpu(osds))) };

    let before = read()?;
    let (times, whole) = timed(work)?;
    if load == Load::Writes {
        targets.iter().try_for_each(|target| target.settle())?;
    }
    let after = read()?;
    let count = u32::try_from(times.len()).ok().filter(|count| *count > 0).context("nothing was measured")?;
    Ok(Figure {
        operations: after.0.zip(before.0).map(|(after, before)| (after - before) / f64::from(count)),
        server_cpu: after.1.saturating_sub(before.1) / count,
        osd_cpu: after.2.saturating_sub(before.2) / count,
        memory: memory(&servers()?),
        ..Figure::of(times, whole)
    })
}

/// One operation, so many times in a row.
pub fn repeat(target: &Target, load: Load, times: usize, mut work: impl FnMut(usize) -> Result<()>) -> Result<Figure> {
    measure(&[target], load, || (0..times).map(|round| Ok(timed(|| work(round))?.1)).collect())
}

/// A process and those that descend from it.
pub fn family(process: u32) -> Vec<u32> {
    let children = proc_file(process, &format!("task/{process}/children"));
    children.split_whitespace().filter_map(|child| child.parse().ok()).flat_map(family).chain([process]).collect()
}

/// With that of their children that have ended.
pub fn cpu(processes: &[u32]) -> Duration {
    let ticks = |process: &u32| -> u32 {
        let status = proc_file(*process, "stat");
        // proc_pid_stat(5): fields 14 to 17, of which the second is the name in parentheses.
        let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
        fields.filter_map(|field| field.parse::<u32>().ok()).sum()
    };
    TICK * processes.iter().map(ticks).sum()
}

/// Resident bytes, with a page that several share counted once.
pub fn memory(processes: &[u32]) -> u64 {
    let kibibytes = |process: &u32| {
        let sums = proc_file(*process, "smaps_rollup");
        sums.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
    };
    processes.iter().filter_map(kibibytes).sum::<u64>() << 10
}

/// Empty if the process has ended.
pub fn proc_file(process: u32, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default()
}
