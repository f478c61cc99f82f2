//! When a recurring job is due. No I/O and no clock.

use admin_api::{Accounts, DailyHours, InvalidWindow, Job, JobSpec, Opening, Window, Work};
use crds::{Maintenance, NEVER, RunState, ScheduleStatus, ShardPostClusterSpec, Weekday};
use jiff::Timestamp;

use crate::job::describe_run;
use crate::time::{self, from_kube, to_kube};

const WEEK_SECONDS: i64 = 7 * 24 * 3600;

pub struct Schedule {
    work: Work,
    window: Option<(Window, DailyHours)>,
    /// `None` for every day.
    weekday: Option<Weekday>,
}

/// What the store has.
#[derive(Clone, Default)]
pub struct Seen {
    /// The job that the status names as current.
    pub current: Option<Job>,
    /// The job of the window that is open, or was last.
    pub latest: Option<Job>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Submit { key: String, spec: JobSpec },
    Cancel(String),
}

fn window(hours: &str, spec: &Maintenance) -> Result<Option<(Window, DailyHours)>, InvalidWindow> {
    let window = (hours != NEVER).then(|| Window { hours: hours.to_owned(), time_zone: spec.time_zone.clone() });
    window.map(|window| window.parse().map(|hours| (window, hours))).transpose()
}

impl Schedule {
    pub fn backup(spec: &ShardPostClusterSpec) -> Result<Self, InvalidWindow> {
        let hours = spec.backup.as_ref().map_or(NEVER, |backup| &backup.window);
        Ok(Self { work: Work::Backup {}, window: window(hours, &spec.maintenance)?, weekday: None })
    }

    /// The scrub and the sweep.
    pub fn both(spec: &Maintenance) -> Result<[Self; 2], InvalidWindow> {
        let window = |hours| window(hours, spec);
        let scrub = Work::Scrub { verify: false, listing: false, skip_idle: true, allow_orphans: 0 };
        Ok([
            Self { work: scrub, window: window(&spec.scrub_window)?, weekday: None },
            Self { work: Work::Sweep {}, window: window(&spec.sweep_window)?, weekday: Some(spec.sweep_day) },
        ])
    }

    pub fn name(&self) -> &'static str {
        self.work.kind()
    }

    fn is_on_its_day(&self, opening: &Opening) -> bool {
        self.weekday.is_none_or(|weekday| opening.day.weekday().to_monday_zero_offset() == weekday as i8)
    }

    /// The store starts one job for a key, so one for a window, whatever becomes of the status.
    pub fn latest_key(&self, now: Timestamp) -> Option<String> {
        let (window, hours) = self.window.as_ref()?;
        let today = hours.openings(now).next()?.day;
        let of_the_week =
            hours.openings(time::seconds_after(now, -WEEK_SECONDS)).take_while(|opening| opening.day <= today);
        let day = of_the_week.filter(|opening| self.is_on_its_day(opening)).last()?.day;
        Some(format!("{}/{day}/{}/{}", self.name(), window.hours, window.time_zone))
    }

    /// Without `seen`, the error says why the store was not asked. `hold` says why nothing may start.
    pub fn decide(
        &self,
        before: &ScheduleStatus,
        seen: Result<&Seen, &str>,
        hold: Option<&str>,
        now: Timestamp,
    ) -> (ScheduleStatus, Option<Step>) {
        let mut status = ScheduleStatus { next_start: None, waiting_for: None, ..before.clone() };
        let jobs = || seen.into_iter().flat_map(|seen| [&seen.current, &seen.latest]).flatten();
        if seen.is_ok() {
            status.current = jobs().find(|job| !job.state.has_ended()).map(describe_run);
        }
        for run in jobs().filter(|job| job.state.has_ended()).map(describe_run) {
            status.last_success = status.last_success.max(run.ended.clone().filter(|_| run.is_clean()));
            status.last = status.last.filter(|last| last.ended >= run.ended).or(Some(run));
        }
        let wanted_window = self.window.as_ref().map(|(window, _)| window);
        let outdated = jobs().find(|job| !job.state.has_ended() && job.spec.window.as_ref() != wanted_window);
        let mut step = outdated.filter(|job| !job.cancel_requested).map(|job| Step::Cancel(job.id.clone()));

        if let Some((window, hours)) = &self.window {
            let mut openings = hours.openings(now);
            let was_started = seen.is_ok_and(|seen| seen.latest.is_some());
            // One that was left over from an earlier window stands for this one's.
            let is_covered = |opening: &Opening| {
                let done = status.last.as_ref().filter(|last| last.state != RunState::Cancelled);
                status.current.is_some()
                    || done.and_then(|last| last.ended.as_ref()).is_some_and(|end| from_kube(end) >= opening.at)
            };
            let due = openings.next().filter(|opening| hours.is_open(now) && self.is_on_its_day(opening));
            let due = due.filter(|opening| !was_started && !is_covered(opening));
            status.next_start =
                due.or_else(|| openings.find(|next| self.is_on_its_day(next))).map(|next| to_kube(next.at));
            if due.is_some() {
                status.waiting_for = hold.or(seen.err()).map(str::to_owned);
                let spec = JobSpec {
                    work: self.work.clone(),
                    accounts: Accounts::All,
                    window: Some(window.clone()),
                    parallel: None,
                };
                step =
                    self.latest_key(now).filter(|_| status.waiting_for.is_none()).map(|key| Step::Submit { key, spec });
            }
        }
        (status, step.filter(|_| hold.is_none()))
    }
}
