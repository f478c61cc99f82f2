//! From the spec and what was observed to the next steps and the status. No I/O and no clock.

mod rollout;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crds::{ClusterStatus, ShardPostCluster, StorageKind, StoreId};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::children::{Child, Names, claim, config, deployment, services, store_record};
use super::observe::Observed;
use crate::conditions::{Conditions, Progress, Verdict};

#[derive(Debug)]
pub enum Step {
    Apply(Child),
    DeleteConfigMap(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply(child) => write!(f, "apply {child}"),
            Self::DeleteConfigMap(name) => write!(f, "delete ConfigMap {name}"),
        }
    }
}

#[derive(Debug)]
pub struct Decision {
    pub steps: Vec<Step>,
    pub verdict: Verdict,
    pub store_id: Option<StoreId>,
    pub ready_replicas: i32,
}

pub fn decide(cluster: &ShardPostCluster, observed: &Observed) -> Decision {
    let names = Names::of(cluster);
    // The record is what pods obey. The status restores a lost record, as the record does a lost status.
    let store_id = store_record::recorded(&names, observed).or_else(|| cluster.status.as_ref()?.store_id.clone());
    let (steps, verdict) = plan(cluster, observed, store_id.as_ref()).unwrap_or_else(|stalled| (Vec::new(), stalled));
    let ours = observed.deployment.as_ref().filter(|deployment| names.is_ours(&deployment.metadata));
    let ready_replicas = ours.and_then(|deployment| deployment.status.as_ref()?.ready_replicas).unwrap_or(0);
    Decision { steps, verdict, store_id, ready_replicas }
}

fn stalled(reason: &'static str, message: impl Into<String>) -> Verdict {
    Verdict::new(Progress::Stalled, reason, message)
}

/// An error means that it is not safe to touch anything.
fn plan(
    cluster: &ShardPostCluster,
    observed: &Observed,
    known: Option<&StoreId>,
) -> Result<(Vec<Step>, Verdict), Verdict> {
    let storage = cluster.spec.storage.kind().ok_or_else(|| stalled("InvalidSpec", "set one kind of spec.storage"))?;
    let config = config::build(cluster, storage).map_err(|message| stalled("InvalidSpec", message))?;
    let (names, config_name) = (Names::of(cluster), config.name_any());

    // The record goes first, so that no pod starts without it once the store is known.
    let mut wanted = storage_children(&names, storage, observed, known)?;
    wanted.push(config.into());
    wanted.extend(services::build(cluster).map(Child::from));
    wanted.push(deployment::build(cluster, storage, &config_name).into());

    let mut steps = steps_towards(wanted, observed, &names)?;
    let changing = steps.iter().any(|step| matches!(step, Step::Apply(Child::Deployment(_))));
    let verdict = match observed.deployment.as_ref().filter(|_| !changing) {
        Some(current) => rollout::judge(current, deployment::replicas(cluster), &observed.pods),
        None => Verdict::new(Progress::Reconciling, "RollingOut", "applying the Deployment"),
    };
    if verdict.progress != Progress::Ready {
        return Ok((steps, verdict));
    }
    steps.extend(unused_configs(observed, &config_name).map(Step::DeleteConfigMap));
    Ok((steps, if known.is_some() { verdict } else { waiting_for_store(observed) }))
}

fn storage_children(
    names: &Names<'_>,
    storage: StorageKind<'_>,
    observed: &Observed,
    known: Option<&StoreId>,
) -> Result<Vec<Child>, Verdict> {
    let reported = observed.pods.iter().filter_map(|pod| pod.store.as_ref()?.as_ref().ok());
    let stores: BTreeSet<_> = reported.chain(known).collect();
    if stores.len() > 1 {
        let stores = stores.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        return Err(stalled("StoreMismatch", format!("this cluster has been on more than one store: {stores}")));
    }
    let record = |claim| stores.first().map(|id| Child::from(store_record::build(names, id, claim)));
    match storage {
        StorageKind::Ceph(_) => Ok(record(None).into_iter().collect()),
        StorageKind::Embedded(_) if known.is_some() && observed.claim.is_none() => {
            let lost = format!("PersistentVolumeClaim {} held the mail and is gone", names.claim());
            Err(stalled("ClaimLost", format!("{lost}; restore it, or delete this resource to start empty")))
        }
        StorageKind::Embedded(embedded) => {
            Ok(record(observed.claim.as_ref()).into_iter().chain([claim::build(names, embedded).into()]).collect())
        }
    }
}

fn steps_towards(wanted: Vec<Child>, observed: &Observed, names: &Names<'_>) -> Result<Vec<Step>, Verdict> {
    let (existing, mut steps) = (observed.children(), Vec::new());
    for child in wanted.into_iter().map(Child::with_applied_hash) {
        match existing.iter().find(|existing| existing.has_name_of(&child)) {
            Some(existing) if !names.is_ours(existing.metadata()) => {
                return Err(stalled("NameTaken", format!("{child} exists and does not belong to this cluster")));
            }
            Some(existing) if child.is_met_by(existing) => {}
            _ => steps.push(Step::Apply(child)),
        }
    }
    Ok(steps)
}

/// Only for a finished rollout: before that, the old ReplicaSet may still have to make a pod.
fn unused_configs(observed: &Observed, current: &str) -> impl Iterator<Item = String> {
    let in_use = |name: &str| observed.pods.iter().any(|pod| pod.config.as_deref() == Some(name));
    observed.configs.iter().map(ResourceExt::name_any).filter(move |name| name != current && !in_use(name))
}

fn waiting_for_store(observed: &Observed) -> Verdict {
    let failure = observed.pods.iter().find_map(|pod| Some((&pod.name, pod.store.as_ref()?.as_ref().err()?)));
    let message = match failure {
        Some((pod, error)) => format!("cannot ask pod {pod} for the store's id: {error}"),
        None => "recording the store's id".to_owned(),
    };
    Verdict::new(Progress::Reconciling, "WaitingForStore", message)
}

impl Decision {
    pub fn status(&self, cluster: &ShardPostCluster, now: Timestamp) -> ClusterStatus {
        let generation = cluster.metadata.generation.unwrap_or_default();
        let previous = cluster.status.as_ref().map_or(&[][..], |status| &status.conditions);
        let maker = Conditions { previous, generation, now };
        let mut conditions = maker.of(&self.verdict);
        conditions.push(match self.ready_replicas {
            0 => maker.one("Available", false, "NoPodReady", "no server pod is ready"),
            _ => maker.one("Available", true, "Serving", "at least one server pod is ready"),
        });
        let (store_id, ready_replicas) = (self.store_id.clone(), self.ready_replicas);
        ClusterStatus { observed_generation: generation, conditions, store_id, ready_replicas }
    }

    /// Events, a pod's answer and other people's objects change without a watch noticing.
    pub fn look_again_in(&self) -> Duration {
        Duration::from_secs(match self.verdict.progress {
            Progress::Reconciling => 5,
            Progress::Stalled => 30,
            Progress::Ready => 600,
        })
    }
}
