//! What a load costs, as the kernel and the servers' metrics count it.

use std::time::Duration;

use anyhow::Result;

use super::target::Target;
use crate::process::timed;

/// The unit of times in `/proc`, which Linux keeps the same for all programs.
const TICK: Duration = Duration::from_millis(10);

/// What some operations have cost in all.
#[derive(Clone, Default)]
pub struct Figure {
    pub count: u32,
    /// Of each, where they were timed.
    pub times: Vec<Duration>,
    /// Nothing if the client has set the pace.
    pub whole: Duration,
    pub server_cpu: Duration,
    pub osd_cpu: Duration,
    pub operations: Option<f64>,
    /// Of the servers, afterwards.
    pub memory: u64,
}

impl Figure {
    pub fn of(times: Vec<Duration>) -> Self {
        Self { count: times.len() as u32, times, ..Self::default() }
    }

    pub fn a_second(&self) -> f64 {
        if self.whole.is_zero() { 0.0 } else { f64::from(self.count) / self.whole.as_secs_f64() }
    }

    pub fn each(&self, total: Duration) -> Duration {
        total / self.count.max(1)
    }

    pub fn operations_each(&self) -> Option<f64> {
        Some(self.operations? / f64::from(self.count))
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        let mut times = self.times.clone();
        times.sort_unstable();
        times.get(times.len() * percent / 100).copied().unwrap_or_default()
    }

    pub fn add(&mut self, later: Self) {
        self.count += later.count;
        self.times.extend(later.times);
        self.whole += later.whole;
        self.server_cpu += later.server_cpu;
        self.osd_cpu += later.osd_cpu;
        self.operations = later.operations.map(|more| more + self.operations.unwrap_or(0.0));
        self.memory = later.memory;
    }
}

/// The sum of so many rounds for each rival. They take turns, as the speed of a shared machine drifts.
pub fn in_turns<const RIVALS: usize>(
    rounds: usize,
    mut work: impl FnMut(usize, usize) -> Result<Figure>,
) -> Result<[Figure; RIVALS]> {
    let mut sums = std::array::from_fn(|_| Figure::default());
    for round in 0..rounds {
        for (rival, sum) in sums.iter_mut().enumerate() {
            sum.add(work(rival, round)?);
        }
    }
    Ok(sums)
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
    Ok(Figure {
        whole,
        operations: after.0.zip(before.0).map(|(after, before)| after - before),
        server_cpu: after.1.saturating_sub(before.1),
        osd_cpu: after.2.saturating_sub(before.2),
        memory: memory(&servers()?),
        ..Figure::of(times)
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
