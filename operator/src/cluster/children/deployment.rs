//! The server pods. They pass the `restricted` Pod Security Standard.

use crds::{ShardPostCluster, StorageKind};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment};
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapKeySelector, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource,
    HTTPGetAction, KeyToPath, Lifecycle, LifecycleHandler, PersistentVolumeClaimVolumeSource, PodSecurityContext,
    PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile, SecretKeySelector, SecretVolumeSource,
    SecurityContext, SleepAction, TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;

use super::{HTTP, IMAP, IMAPS, LMTP, Names, Port, SERVER_CONTAINER, config, store_record};

const USER: i64 = 65532;
/// The server's own default for `server.drain_seconds`.
const DEFAULT_DRAIN_SECONDS: i64 = 20;
/// A pod that is to stop keeps accepting for this long, until Services no longer send to it.
const PRE_STOP_SECONDS: i64 = 3;
const EXIT_SECONDS: i64 = 7;

pub fn replicas(cluster: &ShardPostCluster) -> i32 {
    if cluster.spec.storage.embedded.is_some() { 1 } else { cluster.spec.servers.replicas.unwrap_or(2) }
}

pub fn build(cluster: &ShardPostCluster, storage: StorageKind<'_>, config_name: &str) -> Deployment {
    let names = Names::of(cluster);
    let labels = Some(names.labels(Names::SERVER));
    let selector = LabelSelector { match_labels: labels.clone(), match_expressions: None };
    let (volumes, mounts) = volumes(cluster, storage, config_name).into_iter().unzip();
    let drain = cluster.spec.config.get("server").and_then(|server| server.get("drain_seconds")?.as_i64());
    let pod = PodSpec {
        containers: vec![container(cluster, storage, mounts)],
        volumes: Some(volumes),
        image_pull_secrets: Some(cluster.spec.image_pull_secrets.clone()).filter(|secrets| !secrets.is_empty()),
        automount_service_account_token: Some(false),
        // A Service called `shardpost` would set variables that look like the server's.
        enable_service_links: Some(false),
        security_context: Some(pod_security()),
        termination_grace_period_seconds: Some(
            drain.unwrap_or(DEFAULT_DRAIN_SECONDS).saturating_add(PRE_STOP_SECONDS + EXIT_SECONDS),
        ),
        topology_spread_constraints: Some(vec![TopologySpreadConstraint {
            topology_key: "kubernetes.io/hostname".to_owned(),
            max_skew: 1,
            when_unsatisfiable: "ScheduleAnyway".to_owned(),
            label_selector: Some(selector.clone()),
            ..Default::default()
        }]),
        ..Default::default()
    };
    let spec = DeploymentSpec {
        replicas: Some(replicas(cluster)),
        selector,
        strategy: Some(strategy(storage)),
        // The way back is an earlier spec; the ConfigMaps of earlier templates are deleted.
        revision_history_limit: Some(0),
        template: PodTemplateSpec { metadata: Some(ObjectMeta { labels, ..Default::default() }), spec: Some(pod) },
        ..Default::default()
    };
    Deployment { metadata: names.owned(names.deployment(), Names::SERVER), spec: Some(spec), status: None }
}

fn strategy(storage: StorageKind<'_>) -> DeploymentStrategy {
    let one_more_and_none_fewer =
        RollingUpdateDeployment { max_surge: Some(IntOrString::Int(1)), max_unavailable: Some(IntOrString::Int(0)) };
    let (type_, rolling_update) = match storage {
        StorageKind::Ceph(_) => ("RollingUpdate", Some(one_more_and_none_fewer)),
        // Only one process can open the file.
        StorageKind::Embedded(_) => ("Recreate", None),
    };
    DeploymentStrategy { type_: Some(type_.to_owned()), rolling_update }
}

fn pod_security() -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(USER),
        run_as_group: Some(USER),
        fs_group: Some(USER),
        fs_group_change_policy: Some("OnRootMismatch".to_owned()),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
        ..Default::default()
    }
}

fn container(cluster: &ShardPostCluster, storage: StorageKind<'_>, mounts: Vec<VolumeMount>) -> Container {
    let ports = [IMAP, LMTP, HTTP].into_iter().chain(cluster.spec.tls.as_ref().map(|_| IMAPS));
    let port = |port: Port| ContainerPort {
        name: Some(port.name.to_owned()),
        container_port: port.container.into(),
        ..Default::default()
    };
    let requests = [("cpu", "100m"), ("memory", "256Mi")].map(|(name, amount)| (name.into(), Quantity(amount.into())));
    let modest = ResourceRequirements { requests: Some(requests.into()), ..Default::default() };
    let pre_stop = LifecycleHandler { sleep: Some(SleepAction { seconds: PRE_STOP_SECONDS }), ..Default::default() };
    Container {
        name: SERVER_CONTAINER.to_owned(),
        image: Some(cluster.spec.image.clone()),
        args: Some(vec!["serve".into(), "--config".into(), format!("{}/{}", config::CONFIG_DIR, config::FILE_NAME)]),
        env: Some(environment(cluster, storage)),
        ports: Some(ports.map(port).collect()),
        resources: Some(cluster.spec.servers.resources.clone().unwrap_or(modest)),
        volume_mounts: Some(mounts),
        liveness_probe: Some(probe("/healthz", 10)),
        readiness_probe: Some(probe("/readyz", 2)),
        lifecycle: Some(Lifecycle { pre_stop: Some(pre_stop), ..Default::default() }),
        // This is how the reason for a failed start gets into the cluster's status.
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn probe(path: &str, period_seconds: i32) -> Probe {
    let port = IntOrString::String(HTTP.name.to_owned());
    Probe {
        http_get: Some(HTTPGetAction { path: Some(path.to_owned()), port, ..Default::default() }),
        period_seconds: Some(period_seconds),
        timeout_seconds: Some(5),
        failure_threshold: Some(3),
        ..Default::default()
    }
}

fn environment(cluster: &ShardPostCluster, storage: StorageKind<'_>) -> Vec<EnvVar> {
    let variable = |name: &str, source| EnvVar { name: name.to_owned(), value_from: Some(source), value: None };
    let name = Names::of(cluster).store_record();
    let config_map_key_ref = Some(ConfigMapKeySelector { name, key: store_record::KEY.into(), optional: Some(true) });
    let mut variables =
        vec![variable("SHARDPOST_STORE__ID", EnvVarSource { config_map_key_ref, ..Default::default() })];
    let socket = Some(config::ADMIN_SOCKET.to_owned());
    variables.push(EnvVar { name: "SHARDPOSTCTL_SOCKET".to_owned(), value: socket, value_from: None });
    if let StorageKind::Ceph(ceph) = storage {
        for (name, key) in [("SHARDPOST_CEPH__MON_HOST", "mon_host"), ("SHARDPOST_CEPH__USER", "userID")] {
            let selector = SecretKeySelector { name: ceph.secret_name.clone(), key: key.to_owned(), optional: None };
            variables.push(variable(name, EnvVarSource { secret_key_ref: Some(selector), ..Default::default() }));
        }
    }
    variables
}

fn volumes(cluster: &ShardPostCluster, storage: StorageKind<'_>, config_name: &str) -> Vec<(Volume, VolumeMount)> {
    let config_map = Some(ConfigMapVolumeSource { name: config_name.to_owned(), ..Default::default() });
    let mut volumes = vec![
        mounted("config", config::CONFIG_DIR, Volume { config_map, ..Default::default() }),
        mounted("spool", config::SPOOL_DIR, Volume { empty_dir: Some(Default::default()), ..Default::default() }),
        mounted("users", config::USERS_DIR, secret(&cluster.spec.auth.passwd_secret_name, &[config::PASSWD_KEY])),
    ];
    if let Some(tls) = &cluster.spec.tls {
        volumes.push(mounted("tls", config::TLS_DIR, secret(&tls.secret_name, &config::TLS_KEYS)));
    }
    volumes.push(match storage {
        StorageKind::Ceph(ceph) => mounted("ceph", config::CEPH_DIR, secret(&ceph.secret_name, &[config::CEPH_KEY])),
        StorageKind::Embedded(_) => {
            let claim = PersistentVolumeClaimVolumeSource { claim_name: Names::of(cluster).claim(), read_only: None };
            mounted("data", config::DATA_DIR, Volume { persistent_volume_claim: Some(claim), ..Default::default() })
        }
    });
    volumes
}

/// Whole folders, because the kubelet does not update a file that is mounted by itself.
fn mounted(name: &str, path: &str, volume: Volume) -> (Volume, VolumeMount) {
    let mount = VolumeMount { name: name.to_owned(), mount_path: path.to_owned(), ..Default::default() };
    (Volume { name: name.to_owned(), ..volume }, mount)
}

/// Naming the keys keeps the Secret's others out of the pod, and makes a missing one an error that names it.
fn secret(name: &str, keys: &[&str]) -> Volume {
    let items = keys.iter().map(|key| KeyToPath { key: (*key).to_owned(), path: (*key).to_owned(), mode: None });
    let source = SecretVolumeSource {
        secret_name: Some(name.to_owned()),
        items: Some(items.collect()),
        default_mode: Some(0o440),
        optional: None,
    };
    Volume { secret: Some(source), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::examples::{cluster, trial};

    fn spec(cluster: &ShardPostCluster) -> DeploymentSpec {
        build(cluster, cluster.spec.storage.kind().unwrap(), "config").spec.unwrap()
    }

    #[test]
    fn a_trial_never_has_two_pods() {
        let spec = spec(&trial());
        assert_eq!((spec.replicas, spec.strategy.unwrap().type_.as_deref()), (Some(1), Some("Recreate")));
    }

    #[test]
    fn scaling_and_exposing_restart_no_pod() {
        let changed = spec(&cluster(json!({"servers": {"replicas": 5}, "service": {"type": "NodePort"}})));
        assert_eq!((changed.replicas, changed.template), (Some(5), spec(&cluster(json!({}))).template));
    }

    #[test]
    fn the_grace_period_covers_the_drain() {
        let pod = spec(&cluster(json!({"config": {"server": {"drain_seconds": 300}}}))).template.spec.unwrap();
        assert!(pod.termination_grace_period_seconds > Some(300 + PRE_STOP_SECONDS));
    }
}
