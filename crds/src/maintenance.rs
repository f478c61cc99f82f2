use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{JobRun, rules};

/// In place of a window.
pub const NEVER: &str = "never";

#[derive(KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// Of every window, those of Jobs too. A name such as `Europe/Berlin`.
    #[schemars(length(min = 1, max = 64))]
    #[serde(default = "default_time_zone")]
    pub time_zone: String,
    /// The hours of the nightly scrub, which may span midnight, or `never`. It pauses at their end.
    #[schemars(length(max = 16))]
    #[x_kube(validation = window_or_never())]
    #[serde(default = "default_scrub_window")]
    pub scrub_window: String,
    /// The hours of the weekly sweep, which lists the pools, or `never`.
    #[schemars(length(max = 16))]
    #[x_kube(validation = window_or_never())]
    #[serde(default = "default_sweep_window")]
    pub sweep_window: String,
    /// The day on which the sweep starts. If it needs longer, it goes on in the window of the days after.
    #[serde(default = "default_sweep_day")]
    pub sweep_day: Weekday,
    /// The hours in which full-text indexes that are due are resharded; by default, any. Urgent ones do not wait. It is
    /// part of the servers' configuration, so a change is rolled out.
    #[schemars(length(max = 16))]
    #[x_kube(validation = rules::window())]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reshard_window: Option<String>,
}

pub(crate) fn window_or_never() -> kube::core::Rule {
    kube::core::Rule::new(format!("self == '{NEVER}' || {}", rules::WINDOW))
        .message("give two different times of the day, as in 01:00-05:00, or never")
}

fn default_time_zone() -> String {
    "UTC".to_owned()
}

fn default_scrub_window() -> String {
    "01:00-05:00".to_owned()
}

fn default_sweep_window() -> String {
    NEVER.to_owned()
}

fn default_sweep_day() -> Weekday {
    Weekday::Sunday
}

impl Default for Maintenance {
    fn default() -> Self {
        Self {
            time_zone: default_time_zone(),
            scrub_window: default_scrub_window(),
            sweep_window: default_sweep_window(),
            sweep_day: default_sweep_day(),
            reshard_window: None,
        }
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Weekday {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleStatus {
    /// The run that has started and not ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<JobRun>,
    /// The last run that ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<JobRun>,
    /// When a run last ended with nothing left unrepaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success: Option<Time>,
    /// When the next window opens. It is in the past while a run that is due cannot start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_start: Option<Time>,
    /// Why a run that is due has not started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReshardStatus {
    /// Accounts whose index needs a reshard, with those that are getting one.
    pub due: i64,
    /// Those that are getting one.
    pub running: i64,
    /// Accounts whose index is over its target with as many objects as it may have.
    pub capped: i64,
}
