//! The controller of ShardPostClusters.

pub mod certificates;
mod children;
mod decide;
#[cfg(test)]
pub mod examples;
mod maintenance;
mod names;
mod observe;
mod pods;
pub mod pools;
mod revision;
mod rook;

use std::time::Duration;

use admin_api::{Client, ClientError, Reshards};
use crds::{ClusterStatus, ReshardStatus, ShardPostCluster};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::runtime::controller::Controller;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::{Resource, ResourceExt};

pub use self::children::ADMIN;
use self::decide::Step;
pub use self::decide::unsettled;
use self::names::{INSTANCE_LABEL, MANAGED_BY_LABEL};
pub use self::names::{Names, Role};
pub use self::pods::{SeenPod, http_client, pods_of};
pub use self::revision::Revision;
use crate::conditions::{Progress, Verdict};
use crate::controller::{Context, Managed, Outcome, Trigger};
use crate::error::Error;
use crate::kubernetes::{Kubernetes, OPERATOR};
use crate::metrics::{Metrics, Subject};
use crate::{admin, time};

/// How late a window, or a key that Rook has rotated, can be noticed.
const WHILE_READY: Duration = Duration::from_secs(15);

type Clusters = Controller<Trigger<ShardPostCluster>>;

pub fn watch_children(controller: Clusters, context: &Context) -> Clusters {
    let ours = || watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"));
    controller
        .watches(context.watched::<ConfigMap>(), ours(), labelled_cluster)
        .watches(context.watched::<Deployment>(), ours(), labelled_cluster)
        .watches(context.watched::<PersistentVolumeClaim>(), ours(), labelled_cluster)
        .watches(context.watched::<Pod>(), ours(), labelled_cluster)
        .watches(context.watched::<Service>(), ours(), labelled_cluster)
}

fn labelled_cluster<K: Resource>(child: K) -> Option<ObjectRef<Trigger<ShardPostCluster>>> {
    Some(ObjectRef::new(child.labels().get(INSTANCE_LABEL)?).within(&child.namespace()?))
}

impl Managed for ShardPostCluster {
    const TIMEOUT: Duration = Duration::from_secs(120);

    fn common(status: &mut ClusterStatus) -> (&mut i64, &mut Vec<Condition>) {
        (&mut status.observed_generation, &mut status.conditions)
    }

    async fn reconcile(&self, context: &Context, now: Timestamp) -> Result<Outcome<ClusterStatus>, Error> {
        let (kubernetes, names) = (&context.kubernetes, Names::of(self));
        let observed = observe::observe(context, self, now).await?;
        let decision = decide::decide(self, &observed, now);
        let failure = take(kubernetes, &names, &decision.steps, now).await;

        let mut outcome = Outcome {
            further: decision.further,
            news: decision.news,
            failure,
            ..Outcome::new(decision.status, decision.verdict)
        };
        outcome.look_again_in = outcome.look_again_in.min(WHILE_READY);
        let admin = admin::of_any(&names, observed.admin_secret(&names).as_ref(), &observed.pods, now, admin::QUICK);
        let admin = async {
            let admin = admin?;
            describe_store(&admin, &mut outcome).await.map_err(|error| error.to_string())?;
            Ok::<_, String>(admin)
        };
        let admin = admin.await;
        outcome.further.push(match &admin {
            Ok(_) => ("AdminReachable", Verdict::ready("Answers", "the admin API answers")),
            Err(why) => ("AdminReachable", Verdict::new(Progress::Reconciling, "NoAnswer", why)),
        });
        // One that Kubernetes refuses has halted.
        let is_rolling_out = decision.is_rolling_out && !matches!(outcome.failure, Some(Error::Rejected(_)));
        let is_closed = observed.applied(&names, Role::Server).is_some_and(|applied| applied.awaits_restore);
        maintenance::tend(kubernetes, self, &admin, is_rolling_out, is_closed, &mut outcome, now).await;
        Ok(outcome)
    }

    fn measure(metrics: &Metrics, subject: Subject<'_>, status: Option<&ClusterStatus>) {
        for (work, schedule) in [
            ("scrub", status.map(|status| &status.scrub)),
            ("sweep", status.map(|status| &status.sweep)),
            ("backup", status.map(|status| &status.backup)),
        ] {
            let success = schedule.and_then(|schedule| {
                schedule.as_ref().filter(|schedule| schedule.next_start.is_some())?.last_success.as_ref()
            });
            metrics.set_last_success(subject, work, success.map(|time| time::from_kube(time).as_second()));
        }
    }
}

async fn describe_store(admin: &Client, outcome: &mut Outcome<ClusterStatus>) -> Result<(), ClientError> {
    let (status, store) = (&mut outcome.status, admin.store().await?);
    (status.marks, status.schema_version) = (store.marks, Some(store.schema_version.into()));
    // The counts walk a list, and a cluster that is not settled is looked at often.
    if outcome.verdict.progress != Progress::Reconciling
        && let Ok(Reshards { due, running, capped, .. }) = admin.reshards().await
    {
        status.reshards = Some(ReshardStatus { due: due.into(), running: running.into(), capped: capped.into() });
    }
    Ok(())
}

/// In order. One that is refused for good holds the others up only if it is required.
/// Returns the first failure.
async fn take(kubernetes: &Kubernetes, names: &Names<'_>, steps: &[Step], now: Timestamp) -> Option<Error> {
    let mut failure = None;
    for step in steps {
        let result = match step {
            Step::Apply(object) | Step::Require(object) => kubernetes.apply(object).await,
            Step::Delete(object) => kubernetes.delete(object).await,
            Step::RenewCertificates(previous) => match certificates::renewed(names, previous.as_deref(), now) {
                Ok(secret) => kubernetes.apply(&secret.into()).await,
                Err(error) => Err(Error::Transient(format!("cannot issue the admin API's certificates: {error}"))),
            },
        };
        match result {
            Ok(()) => {}
            Err(error @ Error::Rejected(_)) if !matches!(step, Step::Require(_)) => failure = failure.or(Some(error)),
            Err(error) => return failure.or(Some(error)),
        }
    }
    failure
}
