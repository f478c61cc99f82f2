//! The settings for logins, TLS, the mail ports and delivery, and the Secrets that they need in a pod.

use std::collections::{BTreeMap, BTreeSet};

use crds::{Auth, Backup, Edge, Protocol, SecretKey, ServerConfig, Upstream};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::config::BACKUP_DIR;
use super::{IMAP, IMAPS, JMAP, JMAPS, MANAGESIEVE, POP3, POP3S, Port};
use crate::cluster::revision::Revision;
use crate::object::to_json;

pub const SECRETS_DIR: &str = "/etc/shardpost/secrets";

/// `spec.config` may not set these keys even where the spec leaves them out. Gives the field that does.
pub fn field_for<'a>(section: &'a str, key: &str) -> Option<&'a str> {
    match (section, key) {
        ("auth", "allow_plaintext") => None,
        ("auth", _) => Some("auth"),
        ("tls", _) | ("imap", "tls_addr") => Some("tls"),
        ("pop3", "addr" | "tls_addr") => Some("pop3"),
        ("managesieve", "addr") => Some("manageSieve"),
        ("edge", _) | (_, "proxy_protocol") => Some("edge"),
        ("jmap", "idle_timeout_seconds") => None,
        ("lmtp", "recipient_delimiter" | "detail_mailboxes")
        | ("jmap" | "sieve" | "quota" | "outgoing" | "learning" | "backup", _) => Some(section),
        _ => None,
    }
}

/// Each with its section and key.
pub fn client_ports(revision: &Revision) -> impl Iterator<Item = (&'static str, &'static str, Port)> {
    let (has_tls, has_pop3) = (revision.tls.is_some(), revision.pop3.enabled);
    let has_jmap = revision.jmap.is_some();
    let ports = [
        (true, ("imap", "addr", IMAP)),
        (has_tls, ("imap", "tls_addr", IMAPS)),
        (has_pop3, ("pop3", "addr", POP3)),
        (has_pop3 && has_tls, ("pop3", "tls_addr", POP3S)),
        (revision.manage_sieve.enabled, ("managesieve", "addr", MANAGESIEVE)),
        (has_jmap, ("jmap", "addr", JMAP)),
        (has_jmap && has_tls, ("jmap", "tls_addr", JMAPS)),
    ];
    ports.into_iter().filter_map(|(is_open, port)| is_open.then_some(port))
}

#[derive(Default)]
pub struct Access<'a> {
    pub config: ServerConfig,
    /// The keys of each Secret, which is mounted under its name.
    pub secrets: BTreeMap<&'a String, BTreeSet<&'a str>>,
}

impl<'a> Access<'a> {
    pub fn of(revision: &'a Revision) -> Self {
        let mut access = Self::default();
        for (section, key, port) in client_ports(revision) {
            access.set(section, [(key.into(), port.address().into())]);
        }
        access.add_auth(&revision.auth);
        access.add_edge(&revision.edge);
        access.add_delivery(revision);
        revision.backup.iter().for_each(|backup| access.add_backup(backup));
        access.set("jmap", as_settings(&revision.jmap));
        if let Some(push) = revision.jmap.as_ref().map(|jmap| &jmap.push) {
            let settings = access.with_files(push, &[("ca_file", &push.ca_secret)]);
            access.set("jmap", [("push".into(), settings.into())]);
        }
        if let Some(tls) = &revision.tls {
            let mut settings = access.certificate(&tls.secret_name);
            let by_name: Vec<_> = tls.sni_secret_names.iter().map(|name| access.certificate(name)).collect();
            settings.extend((!by_name.is_empty()).then(|| ("certificates".into(), json!(by_name))));
            access.set("tls", settings);
        }
        access
    }

    /// Of all this, a runner needs only the way to the backups.
    pub fn of_runner(revision: &'a Revision) -> Self {
        let mut access = Self::default();
        revision.backup.iter().for_each(|backup| access.add_backup(backup));
        access
    }

    fn set(&mut self, section: &str, settings: impl IntoIterator<Item = (String, Value)>) {
        for (key, value) in settings {
            self.config.entry(section.into()).or_default().insert(key, value);
        }
    }

    fn file(&mut self, setting: &str, secret: &'a String, key: &'a str) -> (String, Value) {
        self.secrets.entry(secret).or_default().insert(key);
        (setting.into(), format!("{SECRETS_DIR}/{secret}/{key}").into())
    }

    fn certificate(&mut self, secret: &'a String) -> Map<String, Value> {
        Map::from_iter([self.file("cert_file", secret, "tls.crt"), self.file("key_file", secret, "tls.key")])
    }

    fn add_auth(&mut self, auth: &'a Auth) {
        self.set("auth", as_settings(auth));
        for (setting, secret) in
            [("passwd_file", &auth.passwd_secret_name), ("master_passwd_file", &auth.master_passwd_secret_name)]
        {
            let file = secret.as_ref().map(|secret| self.file(setting, secret, "passwd"));
            self.set("auth", file);
        }
        if let Some(ldap) = &auth.ldap {
            self.add_service("ldap", ldap, &ldap.upstream, &[("bind_password_file", &ldap.bind_password_secret)]);
        }
        if let Some(nauthilus) = &auth.nauthilus {
            let secrets = [("password_file", &nauthilus.password_secret), ("token_file", &nauthilus.token_secret)];
            self.add_service("nauthilus", nauthilus, &nauthilus.upstream, &secrets);
        }
        if let Some(oidc) = &auth.oidc {
            self.add_service("oidc", oidc, &oidc.upstream, &[]);
        }
    }

    fn add_service(
        &mut self,
        name: &str,
        fields: &impl Serialize,
        upstream: &'a Upstream,
        secrets: &[(&str, &'a Option<SecretKey>)],
    ) {
        let settings = self.with_files(fields, &[secrets, &[("ca_file", &upstream.ca_secret)]].concat());
        self.set("auth", [(name.into(), settings.into())]);
    }

    fn with_files(&mut self, fields: &impl Serialize, secrets: &[(&str, &'a Option<SecretKey>)]) -> Map<String, Value> {
        let mut settings = as_settings(fields);
        for (setting, secret) in secrets {
            settings.extend(secret.as_ref().map(|secret| self.file(setting, &secret.name, &secret.key)));
        }
        settings
    }

    fn add_delivery(&mut self, revision: &'a Revision) {
        self.set("lmtp", as_settings(&revision.lmtp));
        self.set("sieve", as_settings(&revision.sieve));
        self.set("quota", as_settings(&revision.quota));
        if let Some(relay) = &revision.outgoing {
            let settings =
                self.with_files(relay, &[("password_file", &relay.password_secret), ("ca_file", &relay.ca_secret)]);
            self.set("outgoing", settings);
        }
        if let Some(filter) = &revision.learning {
            let settings =
                self.with_files(filter, &[("password_file", &filter.password_secret), ("ca_file", &filter.ca_secret)]);
            self.set("learning", settings);
        }
    }

    fn add_backup(&mut self, backup: &'a Backup) {
        let numbers = [("keep_days", backup.keep_days), ("keep_weeks", backup.keep_weeks), ("sample", backup.sample)];
        self.set("backup", numbers.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
        self.set("backup", backup.claim_name.as_ref().map(|_| ("path".into(), BACKUP_DIR.into())));
        if let Some(s3) = &backup.s3 {
            let mut settings = self.with_files(s3, &[("ca_file", &s3.ca_secret)]);
            settings.extend([
                self.file("access_key_id_file", &s3.credentials_secret_name, "AWS_ACCESS_KEY_ID"),
                self.file("secret_access_key_file", &s3.credentials_secret_name, "AWS_SECRET_ACCESS_KEY"),
            ]);
            self.set("backup", [("s3".into(), settings.into())]);
        }
    }

    fn add_edge(&mut self, edge: &Edge) {
        self.set("edge", as_settings(&Edge { proxy_protocol: Vec::new(), ..edge.clone() }));
        for protocol in &edge.proxy_protocol {
            let section = match protocol {
                Protocol::Imap => "imap",
                Protocol::Pop3 => "pop3",
                Protocol::ManageSieve => "managesieve",
                Protocol::Jmap => "jmap",
                Protocol::Lmtp => "lmtp",
            };
            self.set(section, [("proxy_protocol".into(), true.into())]);
        }
    }
}

/// A field that names no Secret is the server's key, in Kubernetes's spelling.
fn as_settings(fields: &impl Serialize) -> Map<String, Value> {
    let Value::Object(fields) = to_json(fields) else { return Map::new() };
    let setting = |(field, value): (String, Value)| {
        let letters = field.chars().flat_map(|letter| {
            letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
        });
        (letters.collect(), if value.is_object() { as_settings(&value).into() } else { value })
    };
    fields.into_iter().filter(|(field, _)| !field.contains("Secret")).map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::examples::cluster;

    #[test]
    fn fields_become_keys_and_secrets_become_files() {
        let key = |name, key| json!({"name": name, "key": key});
        let revision = Revision::of(&cluster(json!({
            "auth": {
                "masterPasswdSecretName": "masters",
                "ldap": {
                    "url": "ldap://a", "baseDn": "o=a", "bindDn": "cn=b", "bindPasswordSecret": key("both", "ldap"),
                    "caSecret": key("ca", "ca.crt"), "quotaAttribute": "mailQuota",
                },
                "nauthilus": {"url": "http://b", "allowUnencrypted": true, "tokenSecret": key("both", "token")},
                "oidc": {"issuer": "https://c", "audiences": ["mail"]},
                "cache": {"lookupTtl": 0},
            },
            "tls": {"secretName": "main", "sniSecretNames": ["other"]},
            "pop3": {"enabled": true},
            "edge": {"proxyProtocol": ["POP3"], "trustedProxies": ["192.0.2.0/24"], "maxConnectionsPerAddress": 9},
        })));
        let Access { config, secrets } = Access::of(&revision);
        let file = |path| format!("{SECRETS_DIR}/{path}");
        let expected = json!({
            "auth": {
                "master_passwd_file": file("masters/passwd"),
                "ldap": {
                    "url": "ldap://a", "base_dn": "o=a", "bind_dn": "cn=b", "bind_password_file": file("both/ldap"),
                    "ca_file": file("ca/ca.crt"), "quota_attribute": "mailQuota",
                },
                "nauthilus": {"url": "http://b", "allow_unencrypted": true, "token_file": file("both/token")},
                "oidc": {"issuer": "https://c", "audiences": ["mail"]},
                "cache": {"lookup_ttl": 0},
            },
            "tls": {
                "cert_file": file("main/tls.crt"), "key_file": file("main/tls.key"),
                "certificates": [{"cert_file": file("other/tls.crt"), "key_file": file("other/tls.key")}],
            },
            "imap": {"addr": "0.0.0.0:1143", "tls_addr": "0.0.0.0:1993"},
            "pop3": {"addr": "0.0.0.0:1110", "tls_addr": "0.0.0.0:1995", "proxy_protocol": true},
            "edge": {"trusted_proxies": ["192.0.2.0/24"], "max_connections_per_address": 9},
        });
        assert_eq!(json!(config), expected);
        let pair = ["tls.crt", "tls.key"];
        let mounted =
            json!({"both": ["ldap", "token"], "ca": ["ca.crt"], "masters": ["passwd"], "main": pair, "other": pair});
        assert_eq!(json!(secrets), mounted);
        assert_eq!(json!(revision.secrets()), json!(["both", "ca", "ceph", "main", "masters", "other"]));
    }

    #[test]
    fn a_backups_window_and_restore_are_not_rolled_out() {
        let s3 = json!({"bucket": "mail", "credentialsSecretName": "s3"});
        let revision = Revision::of(&cluster(json!({"backup": {"s3": s3, "keepDays": 3}})));
        let later = json!({"backup": {"s3": s3, "keepDays": 3, "window": "never", "restore": {}}});
        assert_eq!(revision, Revision::of(&cluster(later)));
        let s3 = json!({
            "bucket": "mail", "access_key_id_file": format!("{SECRETS_DIR}/s3/AWS_ACCESS_KEY_ID"),
            "secret_access_key_file": format!("{SECRETS_DIR}/s3/AWS_SECRET_ACCESS_KEY"),
        });
        assert_eq!(json!(Access::of(&revision).config["backup"]), json!({"s3": s3, "keep_days": 3}));
    }

    #[test]
    fn delivery_has_its_sections() {
        let revision = Revision::of(&cluster(json!({
            "manageSieve": {"enabled": true},
            "lmtp": {"recipientDelimiter": ""},
            "sieve": {"before": [{"name": "spam", "script": "stop;\n"}], "maxRedirects": 0},
            "quota": {"storage": "5G", "warnAt": [80]},
            "outgoing": {"host": "relay", "user": "mail", "passwordSecret": {"name": "out", "key": "relay"}},
            "learning": {"url": "https://rspamd", "caSecret": {"name": "out", "key": "ca"}},
        })));
        let mut config = Access::of(&revision).config;
        config.retain(|section, _| !["auth", "imap"].contains(&section.as_str()));
        let expected = json!({
            "managesieve": {"addr": "0.0.0.0:4190"},
            "lmtp": {"recipient_delimiter": ""},
            "sieve": {"before": [{"name": "spam", "script": "stop;\n"}], "max_redirects": 0},
            "quota": {"storage": "5G", "warn_at": [80]},
            "outgoing": {"host": "relay", "user": "mail", "password_file": format!("{SECRETS_DIR}/out/relay")},
            "learning": {"url": "https://rspamd", "ca_file": format!("{SECRETS_DIR}/out/ca")},
        });
        assert_eq!(json!(config), expected);
    }
}
