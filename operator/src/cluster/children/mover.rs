//! The Kubernetes Job that moves the store-wide state. It can be run again at any point.

use k8s_openapi::api::batch::v1::{Job, JobSpec};

use super::pod::{self, Blueprint};
use crate::cluster::revision::Release;
use crate::cluster::{Names, Role};

pub fn build(names: &Names<'_>, name: String, release: &Release, to: &str) -> Job {
    let blueprint = Blueprint {
        role: Role::Move,
        release,
        settings: &release.revision.servers,
        runs_workers: false,
        awaits_restore: false,
    };
    let mut template = pod::template(names, &blueprint);
    for container in template.spec.iter_mut().flat_map(|pod| &mut pod.containers) {
        container.args.get_or_insert_default().push(format!("--to={to}"));
    }
    // The operator decides when to give up.
    let spec = JobSpec { template, backoff_limit: Some(i32::MAX), ..JobSpec::default() };
    Job { metadata: names.owned(name, Role::Move.name()), spec: Some(spec), status: None }
}
