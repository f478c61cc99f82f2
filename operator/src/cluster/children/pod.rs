//! The pods of every role. They pass the `restricted` Pod Security Standard.

use crds::PodSettings;
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMapKeySelector, ConfigMapVolumeSource, Container, ContainerPort, EnvVar, EnvVarSource,
    HTTPGetAction, KeyToPath, Lifecycle, LifecycleHandler, PersistentVolumeClaimVolumeSource, PodSecurityContext,
    PodSpec, PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext,
    SleepAction, TopologySpreadConstraint, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;

use super::access::{self, Access};
use super::{ADMIN, HTTP, LMTP, POLICY, Port, SERVER_CONTAINER, config, store_record};
use crate::cluster::names::REVISION_LABEL;
use crate::cluster::revision::Release;
use crate::cluster::{Names, Role, certificates};

const USER: i64 = 65532;
/// The server's own default for `server.drain_seconds`.
const DEFAULT_DRAIN_SECONDS: i64 = 20;
/// A pod that is to stop keeps accepting for this long, until Services no longer send to it.
const PRE_STOP_SECONDS: i64 = 3;
/// After its drain, a server waits up to 150 seconds for commits that are under way.
const EXIT_SECONDS: i64 = 160;

pub struct Blueprint<'a> {
    pub role: Role,
    pub release: &'a Release,
    pub settings: &'a PodSettings,
    pub runs_workers: bool,
    /// It runs as a runner, with no mail port.
    pub awaits_restore: bool,
}

pub fn selector(names: &Names<'_>, role: Role) -> LabelSelector {
    LabelSelector { match_labels: Some(names.labels(role.name())), match_expressions: None }
}

pub fn template(names: &Names<'_>, blueprint: &Blueprint<'_>) -> PodTemplateSpec {
    let (role, revision, settings) = (blueprint.role, &blueprint.release.revision, blueprint.settings.clone());
    let (volumes, mounts) = volumes(names, blueprint).into_iter().unzip();
    let drain = revision.setting("server", "drain_seconds").unwrap_or(DEFAULT_DRAIN_SECONDS);
    let pod = PodSpec {
        containers: vec![container(names, blueprint, mounts)],
        volumes: Some(volumes),
        restart_policy: role.runs_once().then(|| "OnFailure".to_owned()),
        image_pull_secrets: Some(revision.image_pull_secrets.clone()),
        automount_service_account_token: Some(false),
        // A Service called `shardpost` would set variables that look like the server's.
        enable_service_links: Some(false),
        security_context: Some(pod_security()),
        termination_grace_period_seconds: Some(match role {
            Role::Check | Role::Move => 1,
            _ => drain.saturating_add(PRE_STOP_SECONDS + EXIT_SECONDS),
        }),
        topology_spread_constraints: Role::LASTING
            .contains(&role)
            .then(|| spread(settings.topology_spread_constraints, &selector(names, role))),
        node_selector: settings.node_selector,
        affinity: settings.affinity,
        tolerations: settings.tolerations,
        priority_class_name: settings.priority_class_name,
        ..Default::default()
    };
    let mut labels = settings.pod_labels;
    labels.extend(names.labels(role.name()));
    labels.insert(REVISION_LABEL.to_owned(), blueprint.release.id.clone());
    let metadata =
        ObjectMeta { labels: Some(labels), annotations: Some(settings.pod_annotations), ..Default::default() };
    PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) }
}

/// By node only: the scheduler would not weigh a node that lacks the label of a second constraint.
fn spread(given: Option<Vec<TopologySpreadConstraint>>, role: &LabelSelector) -> Vec<TopologySpreadConstraint> {
    let by_node = TopologySpreadConstraint {
        topology_key: "kubernetes.io/hostname".to_owned(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".to_owned(),
        // Else the pods that a rollout is about to remove would count.
        match_label_keys: Some(vec!["pod-template-hash".to_owned()]),
        ..Default::default()
    };
    let mut constraints = given.unwrap_or_else(|| vec![by_node]);
    for constraint in &mut constraints {
        constraint.label_selector.get_or_insert_with(|| role.clone());
    }
    constraints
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

fn container(names: &Names<'_>, blueprint: &Blueprint<'_>, mounts: Vec<VolumeMount>) -> Container {
    let (role, release) = (blueprint.role, blueprint.release);
    let for_clients = access::client_ports(&release.revision).map(|(.., port)| port);
    let ports = match role {
        Role::Check | Role::Move => Vec::new(),
        Role::Runner | Role::Push => vec![HTTP, ADMIN],
        _ => [HTTP, ADMIN, LMTP, POLICY].into_iter().chain(for_clients).collect(),
    };
    let port = |port: &Port| ContainerPort {
        name: Some(port.name.to_owned()),
        container_port: port.container.into(),
        ..Default::default()
    };
    let requests = [("cpu", "100m"), ("memory", "256Mi")].map(|(name, amount)| (name.into(), Quantity(amount.into())));
    let modest = ResourceRequirements { requests: Some(requests.into()), ..Default::default() };
    let pre_stop = LifecycleHandler { sleep: Some(SleepAction { seconds: PRE_STOP_SECONDS }), ..Default::default() };
    Container {
        name: SERVER_CONTAINER.to_owned(),
        image: Some(release.image.clone()),
        args: Some(arguments(names, role)),
        env: Some(environment(names, blueprint)),
        ports: Some(ports.iter().map(port).collect()),
        resources: Some(blueprint.settings.resources.clone().unwrap_or(modest)),
        volume_mounts: Some(mounts),
        liveness_probe: (!role.runs_once()).then(|| probe("/healthz", 10)),
        readiness_probe: (!role.runs_once()).then(|| probe("/readyz", 2)),
        lifecycle: (role == Role::Server).then(|| Lifecycle { pre_stop: Some(pre_stop), ..Default::default() }),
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

fn arguments(names: &Names<'_>, role: Role) -> Vec<String> {
    let file = format!("--config={}/{}", config::CONFIG_DIR, config::FILE_NAME);
    match role {
        Role::Check => {}
        Role::Move => return vec!["system".to_owned(), "migrate".to_owned(), file],
        _ => return vec!["serve".to_owned(), file],
    }
    let mut arguments = vec!["config".to_owned(), "check".to_owned(), file];
    if names.cluster.spec.storage.embedded.is_some() {
        // Only the pod that serves can open the file.
        let status = names.cluster.status.clone().unwrap_or_default();
        arguments.extend(status.marks.iter().map(|mark| format!("--mark={mark}")));
        arguments.extend(status.schema_version.map(|version| format!("--schema={version}")));
    } else {
        arguments.push("--store".to_owned());
    }
    arguments
}

fn environment(names: &Names<'_>, blueprint: &Blueprint<'_>) -> Vec<EnvVar> {
    let plain =
        |name: &str, value: &str| EnvVar { name: name.to_owned(), value: Some(value.to_owned()), value_from: None };
    let record =
        ConfigMapKeySelector { name: names.store_record(), key: store_record::KEY.into(), optional: Some(true) };
    let value_from = Some(EnvVarSource { config_map_key_ref: Some(record), ..Default::default() });
    vec![
        EnvVar { name: "SHARDPOST_STORE__ID".to_owned(), value_from, value: None },
        plain("SHARDPOSTCTL_SOCKET", config::ADMIN_SOCKET),
        match blueprint.role {
            _ if blueprint.awaits_restore => plain("SHARDPOST_SERVER__ROLE", Role::Runner.name()),
            role @ (Role::Runner | Role::Push) => plain("SHARDPOST_SERVER__ROLE", role.name()),
            _ => plain("WORKERS_RUN", &blueprint.runs_workers.to_string()),
        },
    ]
}

fn volumes(names: &Names<'_>, blueprint: &Blueprint<'_>) -> Vec<(Volume, VolumeMount)> {
    let (role, revision, storage) = (blueprint.role, &blueprint.release.revision, &names.cluster.spec.storage);
    let config_map = Some(ConfigMapVolumeSource { name: names.config(&blueprint.release.id), ..Default::default() });
    let mut volumes = vec![
        mounted("config", config::CONFIG_DIR, Volume { config_map, ..Default::default() }),
        mounted("spool", config::SPOOL_DIR, Volume { empty_dir: Some(Default::default()), ..Default::default() }),
        mounted("admin", config::ADMIN_DIR, secret(&names.admin_secret(), &certificates::SERVER_KEYS)),
    ];
    let access = match role {
        Role::Move => Access::default(),
        Role::Runner => Access::of_runner(revision),
        _ => Access::of(revision),
    };
    for (number, (name, keys)) in access.secrets.into_iter().enumerate() {
        let folder = format!("{}/{name}", access::SECRETS_DIR);
        volumes.push(mounted(&format!("secret-{number}"), &folder, secret(name, &Vec::from_iter(keys))));
    }
    if let Some(claim_name) = revision.backup.as_ref().and_then(|backup| backup.claim_name.clone())
        && Role::LASTING.contains(&role)
    {
        let persistent_volume_claim = Some(PersistentVolumeClaimVolumeSource { claim_name, read_only: None });
        let (volume, mount) =
            mounted("backup", config::BACKUP_DIR, Volume { persistent_volume_claim, ..Default::default() });
        // Else naming a claim would show a cluster's image whatever others keep there.
        volumes.push((volume, VolumeMount { sub_path: Some(format!("shardpost-backup/{}", names.name)), ..mount }));
    }
    if storage.embedded.is_none() {
        let name = revision.ceph_secret.clone().unwrap_or_else(|| names.rook_secret());
        volumes.push(mounted("ceph", config::CEPH_DIR, secret(&name, &config::CEPH_KEYS)));
    } else if role == Role::Server {
        let claim = PersistentVolumeClaimVolumeSource { claim_name: names.claim(), read_only: None };
        volumes.push(mounted(
            "data",
            config::DATA_DIR,
            Volume { persistent_volume_claim: Some(claim), ..Default::default() },
        ));
    }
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
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::examples::{cluster, release};

    fn built(role: Role, changes: Value) -> PodTemplateSpec {
        let cluster = cluster(changes);
        let release = &release(&cluster);
        template(
            &Names::of(&cluster),
            &Blueprint {
                role,
                release,
                settings: &release.revision.servers,
                runs_workers: true,
                awaits_restore: false,
            },
        )
    }

    #[test]
    fn the_grace_period_covers_the_drain() {
        let pod = built(Role::Server, json!({"config": {"server": {"drain_seconds": 300}}})).spec.unwrap();
        assert!(pod.termination_grace_period_seconds > Some(300 + PRE_STOP_SECONDS));
    }

    #[test]
    fn no_label_brings_a_canary_into_the_services() {
        let labels = json!({"app.kubernetes.io/component": "server", "team": "mail"});
        let labels = built(Role::Canary, json!({"servers": {"podLabels": labels}})).metadata.unwrap().labels.unwrap();
        assert_eq!((&*labels["app.kubernetes.io/component"], &*labels["team"]), ("canary", "mail"));
    }

    #[test]
    fn a_pod_gets_only_the_volumes_that_it_needs() {
        for (role, changes, expected) in [
            (Role::Server, json!({"tls": {"secretName": "tls"}}), "config spool admin secret-0 secret-1 ceph"),
            (Role::Runner, json!({"tls": {"secretName": "tls"}}), "config spool admin ceph"),
            (Role::Runner, json!({"backup": {"claimName": "nfs"}}), "config spool admin backup ceph"),
            (
                Role::Runner,
                json!({"backup": {"s3": {"bucket": "mail", "credentialsSecretName": "s3"}}}),
                "config spool admin secret-0 ceph",
            ),
            (Role::Check, json!({"storage": {"embedded": {}}}), "config spool admin secret-0"),
        ] {
            let volumes = built(role, changes).spec.unwrap().volumes.unwrap();
            assert_eq!(volumes.iter().map(|volume| &*volume.name).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
