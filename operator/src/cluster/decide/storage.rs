//! Keeping hold of the store: its record, and a trial's claim.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;

use super::{Situation, Wanted};
use crate::cluster::children::{claim, store_record};
use crate::cluster::revision::Revision;
use crate::conditions::Verdict;
use crate::object::Object;

pub fn plan(situation: &Situation<'_>, wanted: &mut Wanted) -> Result<(), Verdict> {
    let (names, observed, known) = (&situation.names, situation.observed, situation.store_id.as_ref());
    let storage = &names.cluster.spec.storage;
    storage.kind().ok_or_else(|| Verdict::stalled("InvalidSpec", "set one kind of spec.storage"))?;
    let reported = observed.pods.iter().filter_map(|pod| pod.store.as_ref()?.as_ref().ok());
    let stores: BTreeSet<_> = reported.chain(known).collect();
    if stores.len() > 1 {
        let stores = stores.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        return Err(Verdict::stalled(
            "StoreMismatch",
            format!("this cluster has been on more than one store: {stores}"),
        ));
    }
    let existing = observed.find(&names.here::<PersistentVolumeClaim>(names.claim())).and_then(Object::decode);
    if storage.embedded.is_some() && known.is_some() && existing.is_none() {
        let lost = format!("PersistentVolumeClaim {} held the mail and is gone", names.claim());
        return Err(Verdict::stalled(
            "ClaimLost",
            format!("{lost}; restore it, or delete this resource to start empty"),
        ));
    }
    if let Some(id) = stores.first() {
        wanted.require(store_record::build(names, id, existing.as_ref()));
    }
    if let Some(embedded) = &storage.embedded {
        wanted.add(claim::build(names, embedded));
    }
    Ok(())
}

/// While a pod could name the store, and there is no record of it.
pub fn unrecorded(situation: &Situation<'_>) -> Option<Verdict> {
    let pods = &situation.observed.pods;
    if situation.store_id.is_some() || !pods.iter().any(|pod| pod.is_working()) {
        return None;
    }
    let waiting = |message| Verdict::reconciling("WaitingForStore", message);
    Some(match pods.iter().find_map(|pod| Some((&pod.name, pod.store.as_ref()?.as_ref().err()?))) {
        Some((pod, error)) => {
            situation.with_patience("Ready", waiting(format!("cannot ask pod {pod} for the store's id: {error}")))
        }
        None => waiting("recording the store's id".to_owned()),
    })
}

/// Neither the check nor the canary mounts it, and a trial's pod would stop before its successor waited for it.
pub fn require_backup_claim(situation: &Situation<'_>, revision: &Revision) -> Result<(), Verdict> {
    match situation.names.backup_claim_of(revision).filter(|claim| situation.observed.find(claim).is_none()) {
        Some(claim) => {
            Err(situation.with_patience("Ready", Verdict::reconciling("ClaimMissing", format!("there is no {claim}"))))
        }
        None => Ok(()),
    }
}
