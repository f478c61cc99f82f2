//! The controller of ClusterMarks (docs/operator.md#marks).

mod decide;
#[cfg(test)]
mod tests;

use std::time::Duration;

use admin_api::EnableMark;
use crds::{ClusterMark, MarkStatus};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use self::decide::{Decision, Observed, decide};
use crate::admin::{self, Target};
use crate::conditions::Verdict;
use crate::controller::{Context, Managed, Outcome};
use crate::error::Error;

impl Managed for ClusterMark {
    const TIMEOUT: Duration = Duration::from_secs(60);

    fn common(status: &mut MarkStatus) -> (&mut i64, &mut Vec<Condition>) {
        (&mut status.observed_generation, &mut status.conditions)
    }

    async fn reconcile(&self, context: &Context, now: Timestamp) -> Result<Outcome<MarkStatus>, Error> {
        let (kubernetes, namespace) = (&context.kubernetes, self.namespace().unwrap_or_default());
        let Some(Target { cluster, pods, admin }) =
            Target::find(kubernetes, &namespace, &self.spec.cluster, now, admin::QUICK).await?
        else {
            let verdict =
                Verdict::reconciling("WaitingForCluster", format!("there is no cluster {}", self.spec.cluster));
            return Ok(Outcome::new(MarkStatus::default(), verdict));
        };
        let marks = match &admin {
            Ok(admin) => admin.marks().await.map_err(|error| error.to_string()),
            Err(why) => Err(why.clone()),
        };
        let Decision { status, verdict, enable_for } = decide(self, &Observed { cluster, pods, marks }, now);
        let mut outcome = Outcome::new(status, verdict);
        if let Some((pods, admin)) = enable_for.zip(admin.ok()) {
            let action = kubernetes.begin(format!("enable {}", self.spec.mark));
            // The store checks the count and the capabilities again. The next look finds the mark enabled.
            let enabled = admin.enable_mark(&EnableMark { name: self.spec.mark.clone(), pods }).await;
            outcome.failure = enabled.err().map(|error| Error::Transient(format!("cannot {action}: {error}")));
        }
        Ok(outcome)
    }
}
