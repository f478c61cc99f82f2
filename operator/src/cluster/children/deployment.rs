//! The Deployments of servers, runners, push pods and the canary.

use crds::PodSettings;
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::pod::{self, Blueprint};
use crate::cluster::maintenance::awaits_restore;
use crate::cluster::revision::Release;
use crate::cluster::{Names, Role};
use crate::object::to_json;

const APPLIED_ANNOTATION: &str = "shardpost.io/applied";
/// With the drain of the pod before, this paces a rollout.
const MIN_READY_SECONDS: i32 = 3;

/// What a Deployment was made from, and the template that came of it. That template is used again
/// for as long as the rest is the same, so an operator that would build another restarts no pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    pub release: Release,
    pub settings: PodSettings,
    pub runs_workers: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_restore: bool,
    template: PodTemplateSpec,
}

impl Applied {
    pub fn of(deployment: &Deployment) -> Option<Self> {
        serde_json::from_str(deployment.annotations().get(APPLIED_ANNOTATION)?).ok()
    }

    /// `has_served` says that the cluster's servers have had their mail ports open.
    pub fn new(
        names: &Names<'_>,
        role: Role,
        release: &Release,
        runs_workers: bool,
        earlier: Option<Self>,
        has_served: bool,
    ) -> Self {
        let spec = &names.cluster.spec;
        let settings = &match (role, &spec.jmap) {
            (Role::Runner, _) => spec.runners.pod.clone(),
            (Role::Push, Some(jmap)) => jmap.push.pods.pod.clone(),
            // They stay as they are until the revision without JMAP is released.
            (Role::Push, None) => earlier.as_ref().map(|earlier| earlier.settings.clone()).unwrap_or_default(),
            _ => release.revision.servers.clone(),
        };
        // Pods that have served go on serving, whatever the spec says and even if the status is lost.
        let awaits_restore = awaits_restore(names.cluster) && matches!(role, Role::Server | Role::Push) && !has_served;
        let is_same = |earlier: &Self| {
            (&earlier.release.id, &earlier.release.image, &earlier.settings, earlier.runs_workers)
                == (&release.id, &release.image, settings, runs_workers)
                && earlier.awaits_restore == awaits_restore
        };
        let template = match earlier.filter(is_same) {
            Some(earlier) => earlier.template,
            None => pod::template(names, &Blueprint { role, release, settings, runs_workers, awaits_restore }),
        };
        Self { release: release.clone(), settings: settings.clone(), runs_workers, awaits_restore, template }
    }
}

pub fn build(names: &Names<'_>, role: Role, applied: &Applied, replicas: i32) -> Deployment {
    let one_more_and_none_fewer =
        RollingUpdateDeployment { max_surge: Some(IntOrString::Int(1)), max_unavailable: Some(IntOrString::Int(0)) };
    // Only one process can open an embedded store.
    let (type_, rolling_update) = if role == Role::Canary || names.cluster.spec.storage.embedded.is_some() {
        ("Recreate", None)
    } else {
        ("RollingUpdate", Some(one_more_and_none_fewer))
    };
    let spec = DeploymentSpec {
        replicas: Some(replicas),
        selector: pod::selector(names, role),
        min_ready_seconds: rolling_update.as_ref().map(|_| MIN_READY_SECONDS),
        strategy: Some(DeploymentStrategy { type_: Some(type_.to_owned()), rolling_update }),
        // The way back is an earlier spec. But a budget cannot count pods whose ReplicaSet is gone.
        revision_history_limit: Some(2),
        template: applied.template.clone(),
        ..Default::default()
    };
    let mut metadata = names.owned(names.workload(role), role.name());
    metadata.annotations = Some([(APPLIED_ANNOTATION.to_owned(), to_json(applied).to_string())].into());
    Deployment { metadata, spec: Some(spec), status: None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::examples::{cluster, release, trial};

    #[test]
    fn a_trial_never_has_two_pods() {
        let (trial, role) = (trial(), Role::Server);
        let applied = Applied::new(&Names::of(&trial), role, &release(&trial), true, None, false);
        let strategy = build(&Names::of(&trial), role, &applied, 1).spec.unwrap().strategy.unwrap();
        assert_eq!(strategy.type_.as_deref(), Some("Recreate"));
    }

    #[test]
    fn the_template_of_an_earlier_operator_stays_until_the_spec_changes() {
        let (cluster, changed) = (cluster(json!({})), cluster(json!({"image": "new"})));
        let names = &Names::of(&cluster);
        let mut earlier = Applied::new(names, Role::Server, &release(&cluster), true, None, false);
        earlier.template.spec.as_mut().unwrap().hostname = Some("as-it-was-built-then".into());
        let stored = Applied::of(&build(names, Role::Server, &earlier, 2));
        let template =
            |cluster| Applied::new(names, Role::Server, &release(cluster), true, stored.clone(), true).template;
        assert_eq!(template(&cluster), earlier.template);
        assert_eq!(template(&changed).spec.unwrap().hostname, None);
    }
}
