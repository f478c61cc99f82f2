//! The server's configuration file, in an immutable ConfigMap named by its hash. So a change is a
//! change of the pod template, and a pod of the old template still finds the old file.

use crds::{ServerConfig, ShardPostCluster, StorageKind};
use k8s_openapi::api::core::v1::ConfigMap;

use super::{HTTP, IMAP, IMAPS, LMTP, Names, Port, short_hash};

pub const FILE_NAME: &str = "shardpost.yaml";
pub const CONFIG_DIR: &str = "/etc/shardpost/config";
pub const USERS_DIR: &str = "/etc/shardpost/users";
pub const TLS_DIR: &str = "/etc/shardpost/tls";
pub const CEPH_DIR: &str = "/etc/shardpost/ceph";
pub const DATA_DIR: &str = "/var/lib/shardpost";
pub const SPOOL_DIR: &str = "/var/spool/shardpost";
pub const ADMIN_SOCKET: &str = "/var/spool/shardpost/admin.sock";

pub const PASSWD_KEY: &str = "passwd";
pub const TLS_KEYS: [&str; 2] = ["tls.crt", "tls.key"];
pub const CEPH_KEY: &str = "userKey";

/// What `spec.config` may not set even where the operator leaves it out.
fn is_reserved(section: &str, key: &str) -> bool {
    matches!(
        (section, key),
        ("admin" | "embedded" | "store", _)
            | ("server", "role")
            | ("ceph", "conf" | "keyring" | "key_file" | "mon_host" | "user" | "system_pool")
            | ("imap", "tls_addr")
            | ("tls", "cert_file" | "key_file")
    )
}

/// The error tells the user what is wrong with `spec.config`.
pub fn build(cluster: &ShardPostCluster, storage: StorageKind<'_>) -> Result<ConfigMap, String> {
    let mut config = ServerConfig::new();
    for (section, key, value) in managed_settings(cluster, storage) {
        config.entry(section.to_owned()).or_default().insert(key.to_owned(), value.into());
    }
    for (section, settings) in &cluster.spec.config {
        for (key, value) in settings {
            let replaced = config.entry(section.clone()).or_default().insert(key.clone(), value.clone());
            if replaced.is_some() || is_reserved(section, key) {
                return Err(format!("spec.config.{section}.{key} belongs to the operator; remove it"));
            }
        }
    }
    let file = serde_yaml::to_string(&config).map_err(|error| format!("spec.config is not valid: {error}"))?;
    let names = Names::of(cluster);
    let metadata = names.owned(names.config(&short_hash(file.as_bytes())), Names::CONFIG);
    let data = Some([(FILE_NAME.to_owned(), file)].into());
    Ok(ConfigMap { metadata, data, immutable: Some(true), binary_data: None })
}

fn managed_settings(cluster: &ShardPostCluster, storage: StorageKind<'_>) -> Vec<(&'static str, &'static str, String)> {
    let address = |port: Port| format!("0.0.0.0:{}", port.container);
    let mut settings = vec![
        ("server", "http_addr", address(HTTP)),
        ("server", "spool_dir", SPOOL_DIR.to_owned()),
        ("admin", "socket", ADMIN_SOCKET.to_owned()),
        ("lmtp", "addr", address(LMTP)),
        ("imap", "addr", address(IMAP)),
        ("auth", "passwd_file", format!("{USERS_DIR}/{PASSWD_KEY}")),
    ];
    if cluster.spec.tls.is_some() {
        let [certificate, key] = TLS_KEYS.map(|file| format!("{TLS_DIR}/{file}"));
        settings.extend([
            ("imap", "tls_addr", address(IMAPS)),
            ("tls", "cert_file", certificate),
            ("tls", "key_file", key),
        ]);
    }
    match storage {
        // A folder of its own can be private, which the root of a volume cannot.
        StorageKind::Embedded(_) => settings.push(("embedded", "path", format!("{DATA_DIR}/store"))),
        StorageKind::Ceph(ceph) => {
            settings.push(("ceph", "key_file", format!("{CEPH_DIR}/{CEPH_KEY}")));
            settings.push(("ceph", "index_pool", ceph.index_pool.clone()));
            settings.push(("ceph", "data_pool", ceph.data_pool.clone()));
            settings.extend(ceph.system_pool.clone().map(|pool| ("ceph", "system_pool", pool)));
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::examples::cluster;

    fn built(changes: Value) -> Result<ConfigMap, String> {
        let cluster = cluster(changes);
        build(&cluster, cluster.spec.storage.kind().unwrap())
    }

    #[test]
    fn the_name_follows_the_content_and_nothing_else() {
        let name = |changes| built(changes).unwrap().metadata.name;
        assert_eq!(name(json!({})), name(json!({"image": "other", "servers": {"replicas": 9}})));
        assert_ne!(name(json!({})), name(json!({"config": {"log": {"level": "debug"}}})));
    }

    #[test]
    fn further_settings_are_merged_and_stay_text() {
        let hostname = "a\nlmtp: {addr: evil}";
        let config = built(json!({"config": {"server": {"hostname": hostname}}})).unwrap();
        let file: Value = serde_yaml::from_str(&config.data.unwrap()[FILE_NAME]).unwrap();
        assert_eq!(file["server"], json!({"hostname": hostname, "http_addr": "0.0.0.0:8080", "spool_dir": SPOOL_DIR}));
        assert_eq!((&file["lmtp"]["addr"], config.immutable), (&json!("0.0.0.0:2424"), Some(true)));
    }

    #[test]
    fn the_operators_settings_cannot_be_replaced() {
        for (section, key) in [("lmtp", "addr"), ("store", "id"), ("ceph", "data_pool"), ("ceph", "system_pool")] {
            let error = built(json!({"config": {section: {key: "x"}}})).unwrap_err();
            assert!(error.contains(&format!("spec.config.{section}.{key}")));
        }
    }
}
