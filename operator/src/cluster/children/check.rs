//! The Kubernetes Job that tries an image with a configuration, before any pod that serves is touched.

use k8s_openapi::api::batch::v1::{Job, JobSpec};

use super::pod::{self, Blueprint};
use crate::cluster::names::REVISION_LABEL;
use crate::cluster::revision::Release;
use crate::cluster::{Names, Role};

pub fn build(names: &Names<'_>, release: &Release) -> Job {
    let blueprint = Blueprint {
        role: Role::Check,
        release,
        settings: &release.revision.servers,
        runs_workers: false,
        awaits_restore: false,
    };
    let mut metadata = names.owned(names.check(&release.id), Role::Check.name());
    metadata.labels.get_or_insert_default().insert(REVISION_LABEL.to_owned(), release.id.clone());
    // The kubelet tries again, at most five minutes apart. So the last error stays in view, and a
    // Secret that is put right or a Ceph that comes back needs nobody to start the check again.
    let spec =
        JobSpec { template: pod::template(names, &blueprint), backoff_limit: Some(i32::MAX), ..JobSpec::default() };
    Job { metadata, spec: Some(spec), status: None }
}
