//! How far a Deployment that has the right spec has got.

use k8s_openapi::api::apps::v1::Deployment;

use crate::cluster::observe::ServerPod;
use crate::conditions::{Progress, Verdict};

pub fn judge(deployment: &Deployment, wanted: i32, pods: &[ServerPod]) -> Verdict {
    let current =
        deployment.status.as_ref().filter(|status| status.observed_generation >= deployment.metadata.generation);
    let Some(status) = current else {
        return Verdict::new(Progress::Reconciling, "RollingOut", "waiting for Kubernetes to see the Deployment");
    };
    let counts = [status.replicas, status.updated_replicas, status.available_replicas].map(Option::unwrap_or_default);
    if counts == [wanted; 3] {
        return Verdict::new(Progress::Ready, "Serving", format!("{wanted} of {wanted} server pods are ready"));
    }

    let condition = |type_: &str, holds: &str| {
        status.conditions.iter().flatten().find(|condition| condition.type_ == type_ && condition.status == holds)
    };
    // Until the Deployment's deadline, trouble may pass by itself: a Secret is issued, Ceph comes up.
    let progress = if condition("Progressing", "False").is_some() { Progress::Stalled } else { Progress::Reconciling };
    if let Some((pod, trouble)) = pods.iter().find_map(|pod| Some((&pod.name, pod.trouble.as_ref()?))) {
        return Verdict::new(progress, trouble.reason, format!("pod {pod}: {}", trouble.detail));
    }
    if let Some(failure) = condition("ReplicaFailure", "True") {
        return Verdict::new(progress, "PodRejected", failure.message.clone().unwrap_or_default());
    }
    let [all, updated, ready] = counts;
    let reason = if all == updated { "WaitingForPods" } else { "RollingOut" };
    Verdict::new(progress, reason, format!("{wanted} pods wanted, {updated} up to date, {ready} ready"))
}
