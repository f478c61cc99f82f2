//! The controller of Jobs.
//!
//! The status is never what says that a job was submitted. Each look asks the store for the
//! resource's idempotency key, so neither a crash nor a resource that is made again runs it twice.

mod decide;
#[cfg(test)]
mod tests;
mod translate;

use std::time::Duration;

use admin_api::{Client, ClientError, Idempotency, JobSpec};
use crds::{Job, JobStatus};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use self::decide::{Decision, Observed, Step, decide};
pub use self::decide::{judge, require_open};
pub use self::translate::{key_of, run as describe_run};
use crate::admin::{Target, cancel};
use crate::conditions::Verdict;
use crate::controller::{Context, Managed, Outcome};
use crate::error::Error;

/// A plan reads up to 1,000 accounts.
const CALL_TIME: Duration = Duration::from_secs(120);
const WHILE_WAITING: Duration = Duration::from_secs(15);

impl Managed for Job {
    const TIMEOUT: Duration = Duration::from_secs(300);

    fn common(status: &mut JobStatus) -> (&mut i64, &mut Vec<Condition>) {
        (&mut status.observed_generation, &mut status.conditions)
    }

    async fn reconcile(&self, context: &Context, now: Timestamp) -> Result<Outcome<JobStatus>, Error> {
        let key = translate::idempotency_key(self);
        let seen = if decide::is_over(self) { Err(String::new()) } else { observe(self, &key, context, now).await? };
        let observed = seen.as_ref().map(|(_, observed)| observed).map_err(String::as_str);
        let Decision { status, verdict, step } = decide(self, observed, now);
        let mut outcome = Outcome::new(status, verdict);
        let is_waiting = matches!(outcome.verdict.reason, "WaitingForWindow" | "Waiting");
        if is_waiting || self.spec.ttl_seconds_after_finished.is_some() && outcome.verdict.is_ready() {
            outcome.look_again_in = WHILE_WAITING;
        }
        match (step, seen) {
            (Some(Step::Delete), _) => context.kubernetes.delete(&self.clone().into()).await?,
            (Some(step), Ok((admin, _))) => {
                context.kubernetes.begin(format!("{} job {key}", step.verb()));
                if let Err(error) = take(&step, &admin, key, &mut outcome.status).await {
                    outcome = after_failure(&step, error, outcome);
                }
            }
            _ => {}
        }
        Ok(outcome)
    }
}

impl Step {
    fn verb(&self) -> &'static str {
        match self {
            Self::Plan(_) => "plan",
            Self::Start(_) => "start",
            Self::Cancel(_) => "cancel",
            Self::Delete => "delete",
        }
    }
}

/// The inner error says why the store cannot be asked.
async fn observe(
    job: &Job,
    key: &str,
    context: &Context,
    now: Timestamp,
) -> Result<Result<(Client, Observed), String>, Error> {
    let (namespace, name) = (job.namespace().unwrap_or_default(), &job.spec.cluster);
    let target = Target::find(&context.kubernetes, &namespace, name, now, CALL_TIME).await?;
    let ask = async {
        let Target { cluster, admin, .. } = target.ok_or_else(|| format!("there is no cluster {name}"))?;
        let admin = admin?;
        let run = admin.job_by_key(key).await.map_err(|error| error.to_string())?.as_ref().map(describe_run);
        Ok((admin, Observed { time_zone: cluster.spec.maintenance.time_zone, is_paused: cluster.spec.paused, run }))
    };
    Ok(ask.await)
}

async fn take(step: &Step, admin: &Client, key: String, status: &mut JobStatus) -> Result<(), ClientError> {
    let idempotency = Idempotency { key: Some(key) };
    let mut plan = async |spec: &JobSpec| {
        let plan = admin.plan(spec).await?;
        status.plan = Some(translate::plan(&plan));
        Ok::<_, ClientError>(plan.id)
    };
    match step {
        Step::Plan(spec) => plan(spec).await.map(drop),
        Step::Start(spec) if spec.work.is_destructive() => {
            admin.apply(&plan(spec).await?, &idempotency).await.map(drop)
        }
        Step::Start(spec) => admin.submit(spec, &idempotency).await.map(drop),
        Step::Cancel(id) => cancel(admin, id).await,
        Step::Delete => Ok(()),
    }
}

fn after_failure(step: &Step, error: ClientError, mut outcome: Outcome<JobStatus>) -> Outcome<JobStatus> {
    if let ClientError::Unavailable(why) = error {
        outcome.failure = Some(Error::Transient(format!("cannot {} the job: {why}", step.verb())));
        return outcome;
    }
    // A purge of an account that is not there must not lie in wait for one of that name.
    if matches!(step, Step::Start(spec) if spec.work.is_destructive()) {
        outcome.status.refusal = Some(error.to_string());
    }
    Outcome::new(outcome.status, Verdict::stalled("Refused", error.to_string()))
}
