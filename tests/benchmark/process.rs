//! Other programs, and the promise that none outlives the benchmark.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::time::Instant;

/// Only ends a run that hangs.
pub const PATIENCE: Duration = Duration::from_secs(900);

pub fn lab_script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../e2e/lab").join(name)
}

/// Its standard output, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("starting {program:?}"))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{program:?} failed with {}: {stdout}{stderr}", output.status);
    Ok(stdout)
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// Does the work on so many threads at once, each with its number.
pub fn on_threads<T: Send>(threads: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|number| scope.spawn(move || work(number))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a client panicked"))?).collect()
    })
}

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = look()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Resident bytes.
pub fn peak_memory(process: u32) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("the process has ended")?;
    Ok(kibibytes.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}

/// A shell that cleans up when its input ends: when this is dropped, or the benchmark is killed.
pub struct Guard(Child);

impl Guard {
    pub fn of_lab(name: &str, folder: &Path) -> Result<Self> {
        Self::spawn(Command::new("sh").args(["-c", r#"read _; "$0" down "$1""#]).arg(lab_script(name)).arg(folder))
    }

    /// Runs `shardpost serve`. A failure is the last line of the log.
    pub fn of_server(binary: &Path, config: &Path, log: &Path) -> Result<Self> {
        let script = r#""$0" serve --config "$1" 2>"$2" & read _; kill $!; wait"#;
        Self::spawn(Command::new("sh").args(["-c", script]).args([binary, config, log]))
    }

    /// The id of the server's process.
    pub fn server(&self) -> Result<u32> {
        Ok(std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0.id()))?.trim().parse()?)
    }

    fn spawn(shell: &mut Command) -> Result<Self> {
        // A group of its own keeps Ctrl-C away from it.
        Ok(Self(shell.stdin(Stdio::piped()).process_group(0).spawn()?))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // Waiting closes the input first.
        drop(self.0.wait());
    }
}
