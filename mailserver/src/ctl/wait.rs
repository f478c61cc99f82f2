use std::time::Duration;

use admin_api::{Client, ClientError, Job};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::output::harmless;

/// The job goes on without this server, so a restart or a short outage is waited out.
const PATIENCE: Duration = Duration::from_secs(120);

/// Shows a progress bar if standard error is a terminal.
pub async fn until_ended(client: &Client, mut job: Job) -> Result<Job, ClientError> {
    let style = ProgressStyle::with_template("{prefix} [{bar:30}] {percent:>3}% {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(1000).with_style(style.progress_chars("=> ")).with_prefix(format!(
        "{} {}",
        job.spec.work.kind(),
        job.id
    ));
    let (mut pause, mut last_answer) = (Duration::from_millis(50), Instant::now());
    while !job.state.has_ended() {
        bar.set_position(job.per_mille.into());
        let detail = job.reason.clone().unwrap_or_else(|| format!("{} accounts done", job.totals.accounts));
        bar.set_message(harmless(&format!("{}: {detail}", job.state.name())));
        sleep(pause).await;
        pause = (2 * pause).min(Duration::from_secs(1));
        match client.job(&job.id).await {
            Ok(now) => (job, last_answer) = (now, Instant::now()),
            Err(ClientError::Unavailable(_)) if last_answer.elapsed() < PATIENCE => {}
            Err(ClientError::Unavailable(why)) => {
                return Err(ClientError::Unavailable(format!("{why}; job {} goes on", job.id)));
            }
            Err(error) => return Err(error),
        }
    }
    bar.finish_and_clear();
    Ok(job)
}
