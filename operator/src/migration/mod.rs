//! The controller of Migrations.
//!
//! One that is free to start first writes into its status that it has the turn, and starts at the next
//! look. Only one is reconciled at a time, so two that conflict never both have it. An online migration
//! is a job of the store, found by its idempotency key, and an import is one such for each pass. A move
//! of the system pool is the work of the cluster's controller, which owns the pods.

mod decide;
mod import;
#[cfg(test)]
mod tests;

use std::time::Duration;

use admin_api::{Client, ClientError, Idempotency};
use crds::{JobRun, Migration, MigrationStatus};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::ListParams;

pub use self::decide::asks_for;
use self::decide::{Decision, InStore, Observed, Step, decide};
use crate::admin::{QUICK, Target, cancel};
use crate::conditions::Verdict;
use crate::controller::{Context, Managed, Outcome};
use crate::error::Error;
use crate::job::key_of;
use crate::kubernetes::Kubernetes;

const WHILE_HELD: Duration = Duration::from_secs(15);

impl Managed for Migration {
    const TIMEOUT: Duration = Duration::from_secs(60);
    const AT_ONCE: u16 = 1;

    fn common(status: &mut MigrationStatus) -> (&mut i64, &mut Vec<Condition>) {
        (&mut status.observed_generation, &mut status.conditions)
    }

    async fn reconcile(&self, context: &Context, now: Timestamp) -> Result<Outcome<MigrationStatus>, Error> {
        if let Some((status, verdict)) = self.status.as_ref().and_then(|status| Some((status, decide::result(status)?)))
        {
            return Ok(Outcome::new(status.clone(), verdict));
        }
        let (kubernetes, key) = (&context.kubernetes, idempotency_key(self));
        let (namespace, name) = (self.namespace().unwrap_or_default(), &self.spec.cluster);
        let Some(Target { cluster, admin, .. }) = Target::find(kubernetes, &namespace, name, now, QUICK).await? else {
            let status = MigrationStatus { has_turn: false, ..self.status.clone().unwrap_or_default() };
            return Ok(Outcome::new(
                status,
                Verdict::reconciling("WaitingForCluster", format!("there is no cluster {name}")),
            ));
        };
        let store = match &admin {
            Ok(admin) => ask(admin, self, &key).await.map_err(|error| error.to_string()),
            Err(why) => Err(why.clone()),
        };
        let observed = Observed { cluster, store, all: of_cluster(kubernetes, &namespace, name).await? };
        let Decision { status, verdict, step } = decide(self, &observed, now);
        let mut outcome = Outcome::new(status, verdict);
        if matches!(outcome.verdict.reason, "WaitingForWindow" | "Waiting" | "Paused" | "PreCopied") {
            outcome.look_again_in = WHILE_HELD;
        }
        if let (Some(step), Ok(admin)) = (step, admin) {
            let secret = match (&self.spec.import, &step) {
                (Some(import), Step::Submit(_)) => kubernetes.get::<Secret>(&namespace, &import.secret_name).await?,
                _ => None,
            };
            let secret = self.spec.import.as_ref().map(|import| (import.secret_name.as_str(), secret.as_ref()));
            match take(kubernetes, &admin, step, key, secret).await {
                Ok(()) => {}
                Err(ClientError::Unavailable(why)) => outcome.failure = Some(Error::Transient(why)),
                Err(refusal) => {
                    outcome = Outcome::new(outcome.status, Verdict::stalled("Refused", refusal.to_string()))
                }
            }
        }
        Ok(outcome)
    }
}

pub async fn of_cluster(kubernetes: &Kubernetes, namespace: &str, cluster: &str) -> Result<Vec<Migration>, Error> {
    let all = kubernetes.list::<Migration>(namespace, ListParams::default()).await?;
    Ok(all.into_iter().filter(|it| it.spec.cluster == cluster && it.metadata.deletion_timestamp.is_none()).collect())
}

async fn ask(admin: &Client, migration: &Migration, key: &str) -> Result<InStore, ClientError> {
    let (format, job) = tokio::try_join!(admin.store(), admin.job_by_key(key))?;
    let known = migration.status.as_ref().and_then(|status| status.run.as_ref());
    let is_news = migration.spec.import.is_some() && !known.is_some_and(JobRun::has_ended);
    let failures = match job.as_ref().filter(|job| is_news && job.state.has_ended()) {
        Some(job) => Some(import::failures(admin, job).await?),
        None => None,
    };
    Ok(InStore { format, job, failures })
}

/// `secret` is an import's, with its name.
async fn take(
    kubernetes: &Kubernetes,
    admin: &Client,
    step: Step,
    key: String,
    secret: Option<(&str, Option<&Secret>)>,
) -> Result<(), ClientError> {
    match step {
        Step::Submit(spec) => {
            kubernetes.begin(format!("start {key}"));
            let once = Idempotency { key: Some(key) };
            let Some((name, secret)) = secret else { return admin.submit(&spec, &once).await.map(drop) };
            let request = import::with_secret(spec, name, secret).map_err(ClientError::Refused)?;
            admin.start_import(&request, &once).await.map(drop)
        }
        Step::Cancel(job) => {
            kubernetes.begin(format!("cancel {key}"));
            cancel(admin, &job).await
        }
        Step::SetPaused { job, paused } => {
            kubernetes.begin(format!("{} {key}", if paused { "pause" } else { "resume" }));
            admin.set_paused(&job, paused).await.map(drop)
        }
    }
}

fn idempotency_key(migration: &Migration) -> String {
    let key = key_of(
        "migration",
        migration,
        &crds::MigrationSpec { paused: false, cutover: false, ..migration.spec.clone() },
    );
    let state = migration.status.as_ref().and_then(|status| status.import.as_ref());
    key + &migration.spec.import.as_ref().map(|_| import::key_suffix(state)).unwrap_or_default()
}
