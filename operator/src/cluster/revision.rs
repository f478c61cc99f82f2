//! The part of a spec that is rolled out, and the way from one to the next.

use std::collections::BTreeSet;

use crds::{
    Auth, Backup, Edge, Jmap, Learning, Lmtp, Outgoing, PodSettings, Quota, ServerConfig, ShardPostCluster, Sieve,
    Switch, Tls,
};
use k8s_openapi::api::core::v1::LocalObjectReference;
use serde::{Deserialize, Serialize};

use super::children::access::Access;
use super::pools;
use crate::object::{short_hash, to_json};

/// Whatever can make a server fail. It is kept on the Deployments, so later releases must read it:
/// a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub image: String,
    pub image_pull_secrets: Vec<LocalObjectReference>,
    pub config: ServerConfig,
    pub initial_marks: Option<Vec<String>>,
    pub auth: Auth,
    pub tls: Option<Tls>,
    pub pop3: Switch,
    pub manage_sieve: Switch,
    pub jmap: Option<Jmap>,
    pub lmtp: Lmtp,
    pub sieve: Sieve,
    pub quota: Quota,
    pub outgoing: Option<Outgoing>,
    pub learning: Option<Learning>,
    pub edge: Edge,
    /// Without what only the operator acts on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    pub ceph_secret: Option<String>,
    pub system_pool: Option<String>,
    pub servers: PodSettings,
}

/// A revision as pods run it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// Names its configuration, its check and its pods.
    pub id: String,
    /// By digest, once a check has found one.
    pub image: String,
    pub revision: Revision,
    /// If it is a stage, the id of the revision that it leads to.
    pub towards: Option<String>,
}

impl Revision {
    pub fn of(cluster: &ShardPostCluster) -> Self {
        let mut spec = cluster.spec.clone();
        if let Some(hours) = spec.maintenance.reshard_window {
            let window = [("reshard_window", hours), ("reshard_window_tz", spec.maintenance.time_zone)];
            spec.config
                .entry("fts".to_owned())
                .or_default()
                .extend(window.map(|(key, value)| (key.to_owned(), value.into())));
        }
        if let Some(jmap) = &mut spec.jmap {
            jmap.push.pods = Default::default();
        }
        spec.config.retain(|_, keys| !keys.is_empty());
        Self {
            image: spec.image,
            image_pull_secrets: spec.image_pull_secrets,
            config: spec.config,
            initial_marks: spec.initial_marks,
            auth: spec.auth,
            tls: spec.tls,
            pop3: spec.pop3,
            manage_sieve: spec.manage_sieve,
            jmap: spec.jmap,
            lmtp: spec.lmtp,
            sieve: spec.sieve,
            quota: spec.quota,
            outgoing: spec.outgoing,
            learning: spec.learning,
            edge: spec.edge,
            backup: spec.backup.map(|backup| Backup { window: String::new(), restore: None, ..backup }),
            ceph_secret: spec.storage.ceph.map(|ceph| ceph.secret_name),
            system_pool: pools::of(cluster).and_then(|pools| pools.system),
            servers: spec.servers.pod,
        }
    }

    /// The users' Secrets that its pods mount.
    pub fn secrets(&self) -> BTreeSet<&String> {
        Access::of(self).secrets.into_keys().chain(&self.ceph_secret).collect()
    }

    pub fn id(&self) -> String {
        short_hash(self)
    }

    /// Keys go out before the image changes and come in after it, as a version refuses a key that it
    /// does not know. New values of the other keys travel with the image.
    pub fn next_towards(&self, target: &Self) -> Self {
        if self.image == target.image {
            return target.clone();
        }
        let without_removed_keys = with_keys_of(&self.config, &target.config);
        if without_removed_keys == self.config {
            Self { config: with_keys_of(&target.config, &self.config), ..target.clone() }
        } else {
            // Through the target's Secrets, as the old ones may have been pruned.
            let (image, image_pull_secrets) = (self.image.clone(), self.image_pull_secrets.clone());
            Self { image, image_pull_secrets, config: without_removed_keys, ..target.clone() }
        }
    }

    /// The names of the fields that differ, to say why a rollout happens.
    pub fn changes_from(&self, earlier: &Self) -> String {
        let (new, old) = (to_json(self), to_json(earlier));
        let fields = [&new, &old].into_iter().filter_map(|side| side.as_object()).flat_map(|side| side.keys());
        let changed =
            std::collections::BTreeSet::from_iter(fields.map(String::as_str).filter(|field| old[field] != new[field]));
        Vec::from_iter(changed).join(", ")
    }

    pub fn setting(&self, section: &str, key: &str) -> Option<i64> {
        self.config.get(section)?.get(key)?.as_i64()
    }
}

fn with_keys_of(values: &ServerConfig, keys: &ServerConfig) -> ServerConfig {
    let mut config = values.clone();
    config.retain(|section, settings| {
        settings.retain(|key, _| keys.get(section).is_some_and(|other| other.contains_key(key)));
        !settings.is_empty()
    });
    config
}

/// `reported` is the `imageID` of a container. The runtime may give the digest under which it knows
/// the same image in another repository, or none; other nodes could pull neither.
pub fn pinned(image: &str, reported: &str) -> String {
    let without_tag = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name);
    let is_same_repository = |repository: &str| {
        repository.strip_suffix(without_tag).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    match reported.split_once('@') {
        Some((repository, digest)) if !image.contains('@') && is_same_repository(repository) => {
            format!("{without_tag}@{digest}")
        }
        _ => image.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::examples::cluster;

    fn revision((image, config): &(&str, Value)) -> Revision {
        Revision::of(&cluster(json!({"image": image, "config": {"log": config, "empty": {}}})))
    }

    #[test]
    fn keys_come_after_the_image_and_go_before_it() {
        for way in [
            &[("old", json!({})), ("new", json!({}))][..],
            &[("old", json!({"a": 1})), ("old", json!({"b": 1}))],
            &[("old", json!({"a": 1})), ("new", json!({"a": 2})), ("new", json!({"a": 2, "b": 1}))],
            &[("new", json!({"a": 2, "b": 1})), ("new", json!({"a": 2})), ("old", json!({"a": 1}))],
            &[("old", json!({"a": 1})), ("old", json!({})), ("new", json!({})), ("new", json!({"b": 1}))],
        ] {
            let stages: Vec<_> = way.iter().map(revision).collect();
            for pair in stages.windows(2) {
                assert_eq!(pair[0].next_towards(stages.last().unwrap()), pair[1], "{way:?}");
            }
        }
    }

    #[test]
    fn only_a_digest_of_the_same_repository_is_pinned() {
        for (image, reported, expected) in [
            ("example.org:5000/mail:1", "example.org:5000/mail@sha256:a", "example.org:5000/mail@sha256:a"),
            ("example.org:5000/mail", "example.org:5000/mail@sha256:a", "example.org:5000/mail@sha256:a"),
            ("mail:1", "docker-pullable://example.org/library/mail@sha256:a", "mail@sha256:a"),
            ("mail:1", "example.org/email@sha256:a", "mail:1"),
            ("mail:1", "sha256:a", "mail:1"),
            ("mail:1@sha256:b", "mail@sha256:a", "mail:1@sha256:b"),
        ] {
            assert_eq!(pinned(image, reported), expected);
        }
    }
}
