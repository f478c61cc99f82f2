//! The server's configuration file, in an immutable ConfigMap for each revision. So a pod of the
//! old template still finds the old file.

use k8s_openapi::api::core::v1::ConfigMap;

use super::access::{self, Access};
use super::{ADMIN, HTTP, LMTP, POLICY};
use crate::cluster::revision::Release;
use crate::cluster::{Names, certificates, pools};

pub const FILE_NAME: &str = "shardpost.yaml";
pub const CONFIG_DIR: &str = "/etc/shardpost/config";
pub const CEPH_DIR: &str = "/etc/shardpost/ceph";
pub const ADMIN_DIR: &str = "/etc/shardpost/admin";
pub const DATA_DIR: &str = "/var/lib/shardpost";
pub const BACKUP_DIR: &str = "/var/backups/shardpost";
pub const SPOOL_DIR: &str = "/var/spool/shardpost";
pub const ADMIN_SOCKET: &str = "/var/spool/shardpost/admin.sock";

pub const CEPH_KEYS: [&str; 3] = ["mon_host", "userID", "userKey"];

/// What `spec.config` may not set even where the operator leaves it out.
fn is_reserved(section: &str, key: &str) -> bool {
    matches!(
        (section, key),
        ("admin" | "embedded" | "store", _)
            | ("server", "role")
            | ("workers", "run")
            | ("ceph", "conf" | "keyring" | "mon_host" | "user" | "system_pool")
    )
}

/// The error tells the user what is wrong with `spec.config`.
pub fn build(names: &Names<'_>, release: &Release) -> Result<ConfigMap, String> {
    let mut config = Access::of(&release.revision).config;
    for (section, key, value) in managed_settings(names, release) {
        config.entry(section.to_owned()).or_default().insert(key.to_owned(), value.into());
    }
    let push = config.get_mut("jmap").and_then(|jmap| jmap.get_mut("push"));
    if let Some(push) = push.filter(|_| names.cluster.spec.storage.embedded.is_none()) {
        push["in_servers"] = false.into();
    }
    if let Some(marks) = &release.revision.initial_marks {
        config.entry("store".to_owned()).or_default().insert("initial_marks".to_owned(), marks.clone().into());
    }
    for (section, settings) in &release.revision.config {
        for (key, value) in settings {
            if let Some(field) = access::field_for(section, key) {
                return Err(format!("spec.config.{section}.{key} cannot be set; use spec.{field}"));
            }
            let replaced = config.entry(section.clone()).or_default().insert(key.clone(), value.clone());
            if replaced.is_some() || is_reserved(section, key) {
                return Err(format!("spec.config.{section}.{key} belongs to the operator; remove it"));
            }
        }
    }
    let file = serde_yaml::to_string(&config).map_err(|error| format!("spec.config is not valid: {error}"))?;
    let metadata = names.owned(names.config(&release.id), Names::CONFIG);
    let data = Some([(FILE_NAME.to_owned(), file)].into());
    Ok(ConfigMap { metadata, data, immutable: Some(true), binary_data: None })
}

fn managed_settings(names: &Names<'_>, release: &Release) -> Vec<(&'static str, &'static str, String)> {
    let mut settings = vec![
        ("server", "http_addr", HTTP.address()),
        ("server", "spool_dir", SPOOL_DIR.to_owned()),
        ("admin", "socket", ADMIN_SOCKET.to_owned()),
        ("admin", "addr", ADMIN.address()),
        ("lmtp", "addr", LMTP.address()),
        ("lmtp", "policy_addr", POLICY.address()),
    ];
    let mut files = |section, keys: &[&'static str], folder: &str, files: &[&str]| {
        settings.extend(keys.iter().zip(files).map(|(key, file)| (section, *key, format!("{folder}/{file}"))));
    };
    files("admin", &["cert_file", "key_file", "client_ca_file"], ADMIN_DIR, &certificates::SERVER_KEYS);
    match pools::of(names.cluster) {
        // A folder of its own can be private, which the root of a volume cannot.
        None => files("embedded", &["path"], DATA_DIR, &["store"]),
        Some(pools) => {
            files("ceph", &["mon_host_file", "user_file", "key_file"], CEPH_DIR, &CEPH_KEYS);
            settings.extend([("ceph", "index_pool", pools.index), ("ceph", "data_pool", pools.data)]);
            settings.extend(release.revision.system_pool.clone().map(|pool| ("ceph", "system_pool", pool)));
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::examples::{cluster, release};

    fn built(changes: Value) -> Result<ConfigMap, String> {
        let cluster = cluster(changes);
        build(&Names::of(&cluster), &release(&cluster))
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
        for (section, key) in [
            ("lmtp", "addr"),
            ("store", "id"),
            ("ceph", "data_pool"),
            ("ceph", "system_pool"),
            ("auth", "ldap"),
            ("pop3", "addr"),
        ] {
            let error = built(json!({"config": {section: {key: "x"}}})).unwrap_err();
            assert!(error.contains(&format!("spec.config.{section}.{key}")));
        }
    }
}
