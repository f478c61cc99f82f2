//! The way of a new spec to the pods (docs/operator.md#rollouts).
//!
//! ```text
//! check the target ──▶ for each stage: check ──▶ canary and smoke test ──▶ roll
//! ```
//!
//! Nothing is remembered: the checks, the canary and the servers' Deployment say how far it has got.

use k8s_openapi::api::batch::v1::Job;

use super::{Situation, Wanted, pool_move, progress, storage};
use crate::cluster::Role;
use crate::cluster::children::check;
use crate::cluster::children::deployment::{self, Applied};
use crate::cluster::pods::SERVER_FAILED;
use crate::cluster::revision::{Release, Revision, pinned};
use crate::conditions::Verdict;

/// The release that the pods should run from now on. The error says why it is still the old one.
pub fn advance(situation: &Situation<'_>, wanted: &mut Wanted) -> Result<Release, Verdict> {
    let (cluster, released) = (situation.names.cluster, situation.released.as_ref());
    let mut target = Revision::of(cluster);
    if let Some(released) = released.filter(|_| situation.store_id.is_some()) {
        // They mean nothing to a store that exists, so they are no reason to restart a pod.
        target.initial_marks.clone_from(&released.revision.initial_marks);
    }
    if let Some(pool) = pool_move::pool_in_use(situation) {
        // Only a move changes it.
        target = pool_move::on_pool(situation, target, &pool);
    }
    if released.is_none_or(|released| released.revision != target) {
        storage::require_backup_claim(situation, &target)?;
    }
    let released = match released {
        Some(released) if released.revision == target => return Ok(released.clone()),
        Some(released) => released,
        None => return checked(situation, wanted, target, None),
    };

    let why = target.changes_from(&released.revision);
    let staged = stage(situation, wanted, released, target);
    staged.map_err(|verdict| Verdict::new(verdict.progress, verdict.reason, format!("new {why}: {}", verdict.message)))
}

fn stage(
    situation: &Situation<'_>,
    wanted: &mut Wanted,
    released: &Release,
    target: Revision,
) -> Result<Release, Verdict> {
    let (cluster, is_serving) =
        (situation.names.cluster, situation.observed.pods_in(Role::Server).any(|pod| pod.ready));
    let is_embedded = cluster.spec.storage.embedded.is_some();
    // The check cannot open an embedded store, and goes by what the status says of it.
    if is_embedded && is_serving && cluster.status.as_ref().is_none_or(|status| status.schema_version.is_none()) {
        let verdict = Verdict::reconciling("Checking", "the admin API has not yet named the store's marks and schema");
        return Err(situation.with_patience("AdminReachable", verdict));
    }
    // The end of the way is checked first, so that it is not left half gone.
    let target = checked(situation, wanted, target, Some(released))?;
    // There can be no second pod on an embedded store, and each stage would be an outage. Nor does a canary
    // start on a store that is being restored, and there is no service to protect.
    let is_restoring = situation.observed.applied(&situation.names, Role::Server).is_some_and(|it| it.awaits_restore);
    if is_embedded || is_restoring {
        return Ok(target);
    }
    if is_serving && released.towards.as_ref() == Some(&target.id) {
        Role::LASTING.into_iter().try_for_each(|role| progress::settled(situation, role))?;
    }
    // Pods that do not work must not stand in the way of the spec that mends them.
    let next = if is_serving { released.revision.next_towards(&target.revision) } else { target.revision.clone() };
    let next = if next == target.revision {
        target
    } else {
        let with_same_image = if next.image == target.revision.image { &target } else { released };
        Release { towards: Some(target.id.clone()), ..checked(situation, wanted, next, Some(with_same_image))? }
    };
    tried(situation, wanted, next)
}

/// A tag is resolved once: if `known` has the same image, its digest is kept.
fn checked(
    situation: &Situation<'_>,
    wanted: &mut Wanted,
    revision: Revision,
    known: Option<&Release>,
) -> Result<Release, Verdict> {
    let (names, observed) = (&situation.names, situation.observed);
    let known = known.filter(|known| known.revision.image == revision.image).map(|known| known.image.clone());
    let release =
        Release { id: revision.id(), image: known.clone().unwrap_or(revision.image.clone()), revision, towards: None };
    wanted.add_config(situation, &release)?;

    let name = names.check(&release.id);
    let job: Option<Job> = observed.ours(names, name.clone());
    let pods = || observed.pods_in(Role::Check).filter(|pod| job.is_some() && pod.revision == release.id);
    let passed = pods().find_map(|pod| pod.checked_image.as_ref());
    wanted.run_once(observed, job.as_ref(), passed.is_some(), check::build(names, &release));
    if let Some(reported) = passed {
        return Ok(Release { image: known.unwrap_or_else(|| pinned(&release.image, reported)), ..release });
    }
    let verdict = match pods().find_map(|pod| pod.trouble.as_ref()).or(observed.podless_checks.get(&name)) {
        Some(trouble) if trouble.reason == SERVER_FAILED => {
            Verdict::stalled("CheckFailed", format!("Job {name}: {}", trouble.detail))
        }
        Some(trouble) => Verdict::reconciling(trouble.reason, format!("Job {name}: {}", trouble.detail)),
        None => Verdict::reconciling("Checking", format!("Job {name} checks the image and the configuration")),
    };
    Err(progress::since(job.and_then(|job| job.metadata.creation_timestamp).as_ref(), situation.now, verdict))
}

/// On one pod outside the Services.
fn tried(situation: &Situation<'_>, wanted: &mut Wanted, release: Release) -> Result<Release, Verdict> {
    let (names, observed, role) = (&situation.names, situation.observed, Role::Canary);
    let earlier = observed.applied(names, role);
    let applied = Applied::new(names, role, &release, false, earlier.clone(), true);
    let starting =
        || Verdict::reconciling("SmokeTesting", "a pod outside the Services is to deliver and fetch a message");
    let Some(canary) = observed.deployment(names, role) else {
        wanted.add(deployment::build(names, role, &applied, 1));
        return Err(starting());
    };
    // One of another release is deleted first, so that its age and its pod are this release's own.
    if earlier.as_ref() != Some(&applied) {
        return Err(starting());
    }
    wanted.add(deployment::build(names, role, &applied, 1));

    let pod = observed.pods_in(role).find(|pod| pod.revision == release.id);
    let verdict = match pod.map(|pod| (&pod.name, &pod.smoke_test, &pod.trouble)) {
        Some((_, Some(test), _)) if test.is_ready() => return Ok(release),
        Some((name, Some(test), _)) => {
            Verdict::new(test.progress, test.reason, format!("pod {name}: {}", test.message))
        }
        Some((name, _, Some(trouble))) if trouble.reason == SERVER_FAILED => {
            Verdict::stalled("CanaryFailed", format!("pod {name}: {}", trouble.detail))
        }
        Some((name, _, Some(trouble))) => {
            Verdict::reconciling(trouble.reason, format!("pod {name}: {}", trouble.detail))
        }
        _ => progress::rejection(&canary).unwrap_or_else(starting),
    };
    Err(progress::since(canary.metadata.creation_timestamp.as_ref(), situation.now, verdict))
}
