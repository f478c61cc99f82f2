//! Reads all that a decision about a cluster depends on.

use std::collections::BTreeMap;
use std::time::Duration;

use admin_api::ClientError;
use crds::{Migration, ShardPostCluster};
use futures::future::try_join_all;
use futures::{StreamExt, TryFutureExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Event, PersistentVolumeClaim, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{ApiResource, ListParams};
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::children::deployment::Applied;
use super::children::store_record;
use super::decide::PushCount;
use super::names::{CLUSTERS_ANNOTATION, INSTANCE_LABEL, Names, REVISION_LABEL, Role, selector};
use super::pods::{self, SeenPod, Trouble};
use super::revision::Revision;
use super::rook;
use crate::conditions::Verdict;
use crate::controller::Context;
use crate::error::Error;
use crate::kubernetes::Kubernetes;
use crate::object::{Object, Reference};
use crate::{admin, migration};

const PODS_AT_ONCE: usize = 8;
const SMOKE_TEST_TIME: Duration = Duration::from_secs(40);

#[derive(Clone, Default)]
pub struct Observed {
    /// Most are looked up by name, so they may belong to someone else.
    pub objects: Vec<Object>,
    pub pods: Vec<SeenPod>,
    /// Why a check has no pod, by the name of its Job.
    pub podless_checks: BTreeMap<String, Trouble>,
    /// The clusters whose servers mount each Secret. Read only while one of this cluster's is unclaimed.
    pub secrets_in_use: BTreeMap<String, Vec<String>>,
    pub operators_namespace: String,
    /// Asked for only while there is a Deployment of push pods.
    pub push: Option<PushCount>,
    /// Read only while the system pool in use is not that of the spec.
    pub migrations: Vec<Migration>,
}

impl Observed {
    pub fn find(&self, reference: &Reference) -> Option<&Object> {
        self.objects.iter().find(|object| object.reference == *reference)
    }

    pub fn all<K: Resource<DynamicType = ()>>(&self) -> impl Iterator<Item = &Object> {
        let kind = ApiResource::erase::<K>(&());
        self.objects.iter().filter(move |object| object.reference.kind == kind)
    }

    pub fn ours<K: Resource<DynamicType = ()> + DeserializeOwned>(&self, names: &Names<'_>, name: String) -> Option<K> {
        self.find(&names.here::<K>(name))?.decode().filter(|object: &K| names.is_ours(object.meta()))
    }

    pub fn deployment(&self, names: &Names<'_>, role: Role) -> Option<Deployment> {
        self.ours(names, names.workload(role))
    }

    pub fn applied(&self, names: &Names<'_>, role: Role) -> Option<Applied> {
        Applied::of(&self.deployment(names, role)?)
    }

    pub fn admin_secret(&self, names: &Names<'_>) -> Option<Secret> {
        self.ours(names, names.admin_secret())
    }

    /// Those that are not on their way out.
    pub fn pods_in(&self, role: Role) -> impl Iterator<Item = &SeenPod> {
        self.pods.iter().filter(move |pod| pod.role == role && !pod.leaving)
    }
}

fn with_fixed_names(names: &Names<'_>) -> Vec<Reference> {
    let mut references = vec![
        names.here::<Secret>(names.admin_secret()),
        names.here::<ConfigMap>(names.store_record()),
        names.here::<NetworkPolicy>(names.network_policy()),
    ];
    references.extend(names.secrets_of(&Revision::of(names.cluster)));
    references.extend(names.backup_claim_of(&Revision::of(names.cluster)));
    references.extend(names.services().map(|name| names.here::<Service>(name)));
    references.extend(
        [Role::Server, Role::Runner, Role::Push, Role::Canary]
            .map(|role| names.here::<Deployment>(names.workload(role))),
    );
    references.extend(Role::LASTING.map(|role| names.here::<PodDisruptionBudget>(names.workload(role))));
    let storage = &names.cluster.spec.storage;
    references.extend(storage.embedded.as_ref().map(|_| names.here::<PersistentVolumeClaim>(names.claim())));
    references
}

pub async fn observe(context: &Context, cluster: &ShardPostCluster, now: Timestamp) -> Result<Observed, Error> {
    let (kubernetes, names) = (&context.kubernetes, &Names::of(cluster));
    let labelled = |kind, component| {
        kubernetes.list_objects(
            kind,
            &names.namespace,
            ListParams::default().labels(&selector(&names.labels(component))),
        )
    };
    let (named, configs, checks, movers, in_rook, pods) = tokio::try_join!(
        try_join_all(with_fixed_names(names).into_iter().map(|reference| kubernetes.get_object(reference))),
        labelled(ApiResource::erase::<ConfigMap>(&()), Names::CONFIG),
        labelled(ApiResource::erase::<Job>(&()), Role::Check.name()),
        labelled(ApiResource::erase::<Job>(&()), Role::Move.name()),
        rook::observe(kubernetes, names),
        pods::pods_of(kubernetes, names),
    )?;

    let mut podless_checks = BTreeMap::new();
    for check in &checks {
        let (metadata, revision) = (check.metadata(), &check.value["metadata"]["labels"][REVISION_LABEL]);
        if !pods.iter().any(|pod| pod.role == Role::Check && *revision == pod.revision) {
            let trouble = warning(kubernetes, names, &metadata.uid.unwrap_or_default(), "PodRejected").await;
            podless_checks.extend(trouble.map(|trouble| (check.reference.name.clone(), trouble)));
        }
    }
    let objects = named.into_iter().flatten().chain(configs).chain(checks).chain(movers).chain(in_rook).collect();
    let operators_namespace = kubernetes.client.default_namespace().to_owned();
    let mut observed = Observed { objects, podless_checks, operators_namespace, ..Observed::default() };
    observe_secrets(kubernetes, names, &mut observed).await?;
    let questions: Vec<_> = pods.into_iter().map(|pod| question(context, names, &observed, pod)).collect();
    observed.pods = stream::iter(questions).buffered(PODS_AT_ONCE).collect().await;
    if observed.deployment(names, Role::Push).is_some() {
        observed.push = Some(count_push(names, &observed, now).await);
    }
    let system_pool = Revision::of(cluster).system_pool;
    if observed.applied(names, Role::Server).is_some_and(|applied| applied.release.revision.system_pool != system_pool)
    {
        observed.migrations = migration::of_cluster(kubernetes, &names.namespace, &names.name).await?;
    }
    Ok(observed)
}

async fn count_push(names: &Names<'_>, observed: &Observed, now: Timestamp) -> PushCount {
    let admin = admin::of_any(names, observed.admin_secret(names).as_ref(), &observed.pods, now, admin::QUICK)?;
    admin.push().await.map_err(|error| error.to_string())
}

async fn observe_secrets(kubernetes: &Kubernetes, names: &Names<'_>, observed: &mut Observed) -> Result<(), Error> {
    let mut wanted = names.secrets_of(&Revision::of(names.cluster));
    let released = observed.applied(names, Role::Server).map(|applied| names.secrets_of(&applied.release.revision));
    for reference in released.into_iter().flatten() {
        if !wanted.contains(&reference) {
            observed.objects.extend(kubernetes.get_object(reference.clone()).await?);
            wanted.push(reference);
        }
    }
    let mut found = wanted.iter().filter_map(|reference| observed.find(reference));
    if found.any(|secret| secret.annotation(CLUSTERS_ANNOTATION).is_none()) {
        let mut servers = names.labels(Role::Server.name());
        servers.remove(INSTANCE_LABEL);
        let servers = ListParams::default().labels(&selector(&servers));
        for deployment in kubernetes.list::<Deployment>(&names.namespace, servers).await? {
            if let Some((applied, cluster)) = Applied::of(&deployment).zip(deployment.labels().get(INSTANCE_LABEL)) {
                for secret in applied.release.revision.secrets() {
                    observed.secrets_in_use.entry(secret.clone()).or_default().push(cluster.clone());
                }
            }
        }
    }
    Ok(())
}

/// Adds what the pod's status does not say.
async fn question(context: &Context, names: &Names<'_>, observed: &Observed, mut pod: SeenPod) -> SeenPod {
    if pod.awaits_volumes {
        // Only an Event says that a volume's Secret is missing.
        pod.trouble = warning(&context.kubernetes, names, &pod.uid, "PodCannotStart").await;
    }
    if let Some(address) = pod.address.filter(|_| pod.is_working() && store_record::recorded(names, observed).is_none())
    {
        pod.store = Some(pods::ask_for_store(&context.http, address).await);
    }
    let is_released = observed.applied(names, Role::Server).is_some_and(|applied| applied.release.id == pod.revision);
    if pod.role == Role::Canary && pod.ready && !is_released && !names.cluster.spec.paused {
        pod.smoke_test = Some(smoke_test(names, observed, &pod).await);
    }
    pod
}

/// It can be repeated, so its result is kept nowhere but in the rollout that follows.
async fn smoke_test(names: &Names<'_>, observed: &Observed, pod: &SeenPod) -> Verdict {
    let answer = match admin::of_pod(names, observed.admin_secret(names).as_ref(), pod, SMOKE_TEST_TIME) {
        Ok(admin) => admin.smoke_test().await,
        Err(why) => Err(ClientError::Unavailable(why)),
    };
    match answer {
        Ok(_) => Verdict::ready("SmokeTestPassed", ""),
        Err(ClientError::Unavailable(why)) => Verdict::reconciling("SmokeTestFailed", why),
        Err(refusal) => Verdict::stalled("SmokeTestFailed", refusal.to_string()),
    }
}

async fn warning(kubernetes: &Kubernetes, names: &Names<'_>, uid: &str, reason: &'static str) -> Option<Trouble> {
    // A pod's own status says whether it still cannot be scheduled.
    let params =
        ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning,reason!=FailedScheduling"));
    let events = kubernetes.list::<Event>(&names.namespace, params).inspect_err(|error| tracing::warn!(%error));
    pods::trouble_in_events(reason, events.await.ok()?)
}
