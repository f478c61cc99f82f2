//! Conditions as kstatus, Flux and `kubectl wait` read them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

/// Also the limit of an Event's note.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Ready,
    /// On its way.
    Reconciling,
    /// Needs a person.
    Stalled,
}

/// Where a resource stands, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub progress: Progress,
    pub reason: &'static str,
    pub message: String,
}

impl Verdict {
    pub fn new(progress: Progress, reason: &'static str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { progress, reason, message }
    }
}

/// Makes conditions that keep their time of transition for as long as their status stays the same.
pub struct Conditions<'a> {
    pub previous: &'a [Condition],
    pub generation: i64,
    pub now: Timestamp,
}

impl Conditions<'_> {
    /// `Ready`, and beside it `Reconciling` or `Stalled`, which are there only while they are true.
    pub fn of(&self, verdict: &Verdict) -> Vec<Condition> {
        let condition = |type_, holds| self.one(type_, holds, verdict.reason, &verdict.message);
        match verdict.progress {
            Progress::Ready => vec![condition("Ready", true)],
            Progress::Reconciling => vec![condition("Ready", false), condition("Reconciling", true)],
            Progress::Stalled => vec![condition("Ready", false), condition("Stalled", true)],
        }
    }

    pub fn one(&self, type_: &str, holds: bool, reason: &str, message: &str) -> Condition {
        let status = if holds { "True" } else { "False" };
        let unchanged = self.previous.iter().find(|previous| previous.type_ == type_ && previous.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged.map_or(Time(self.now), |previous| previous.last_transition_time.clone()),
        }
    }
}
