//! Whether a job may run now.

use admin_api::{Accounts, Hold, JobSpec, Window, Work};
use jiff::{SignedDuration, Timestamp};

use crate::{Board, Error, Runner, record};

const LOOK_AT_HEALTH_AGAIN: SignedDuration = SignedDuration::from_secs(15);

/// The reason, and until when.
const HOLD_KEY: &str = "hold";

pub(crate) struct Wait {
    pub reason: String,
    pub until: Timestamp,
}

impl Board {
    pub async fn hold_batches(&self, hold: &Hold) -> Result<(), Error> {
        if hold.seconds > 3600 || hold.reason.len() > 200 {
            return Err(Error::Invalid(
                "a hold lasts at most 3600 seconds, and has a reason of at most 200 bytes".into(),
            ));
        }
        let until = self.store.now().as_second() + i64::from(hold.seconds);
        record::update(&self.records, HOLD_KEY, |_| Some((hold.reason.clone(), until))).await.map(drop)
    }
}

impl Runner {
    pub(crate) async fn gate(&self, spec: &JobSpec) -> Result<Option<Wait>, Error> {
        let now = self.board.store.now();
        let builds_index = matches!(spec.work, Work::FtsLayout { .. } | Work::FtsRebuild {});
        let is_resharding = spec.accounts == Accounts::All && builds_index;
        let window = spec.window.as_ref().or(self.settings.reshard_window.as_ref().filter(|_| is_resharding));
        if let Some(until) = window.map(Window::parse).transpose()?.and_then(|window| window.next_start(now)) {
            return Ok(Some(Wait { reason: format!("its window opens at {until}"), until }));
        }
        let is_pre_copy = matches!(&spec.work, Work::Import { pass } if !pass.is_final);
        let until = now.checked_add(LOOK_AT_HEALTH_AGAIN).unwrap_or(now);
        if spec.accounts != Accounts::All && !is_pre_copy || spec.work.frees_space() {
            return Ok((builds_index && self.board.store.is_cluster_full().await)
                .then(|| Wait { reason: "Ceph is full".into(), until }));
        }
        let hold: Option<(String, i64)> = record::read(&self.board.records, HOLD_KEY).await?;
        if let Some((reason, _)) = hold.filter(|(_, end)| now.as_second() < *end) {
            return Ok(Some(Wait { reason, until }));
        }
        let reason = match self.board.store.cluster_health().await {
            Ok(health) if health.is_error => format!("Ceph is in HEALTH_ERR: {}", health.checks.join(", ")),
            Ok(mut health) => {
                health.checks.retain(|check| self.settings.unhealthy_checks.contains(check));
                if health.checks.is_empty() {
                    return Ok(None);
                }
                format!("Ceph is unhealthy: {}", health.checks.join(", "))
            }
            Err(error) => format!("Ceph's health is not known: {error}"),
        };
        Ok(Some(Wait { reason, until }))
    }
}
