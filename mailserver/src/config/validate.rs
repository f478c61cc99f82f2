//! The rules that span keys, and the limits of single ones.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use store::{Mark, Settings};

use crate::config::maintenance::DAY_SECONDS;
use crate::config::{Ceph, Config};

pub(super) fn within(key: &str, value: u64, allowed: RangeInclusive<u64>) -> anyhow::Result<()> {
    let (low, high) = (allowed.start(), allowed.end());
    ensure!(allowed.contains(&value), "{key} is {value}, but must be from {low} to {high}");
    Ok(())
}

fn marks(key: &str, names: &[String]) -> anyhow::Result<BTreeSet<Mark>> {
    names.iter().map(|name| name.parse().with_context(|| format!("{key}: {name:?}"))).collect()
}

impl Config {
    pub(crate) fn validate(&self) -> anyhow::Result<()> {
        match (&self.embedded, &self.ceph) {
            (Some(_), None) => {}
            (None, Some(ceph)) => ceph.validate()?,
            _ => bail!("set exactly one of `embedded` and `ceph`"),
        }
        let server = &self.server;
        // IMAP counts the bytes of a literal in 32 bits.
        within("server.max_message_size", server.max_message_size.0, 1024..=2 << 30)?;
        let least_spool = access::Spool::SHARES * server.max_message_size.0;
        within("server.max_spool_size", server.max_spool_size.0, least_spool..=1 << 50)?;
        within("server.cache_size", server.cache_size.0, 1 << 20..=1 << 40)?;
        within("server.mbox_shard_size", server.mbox_shard_size.into(), 1..=Settings::MAX_SHARD_SIZE.into())?;
        within("server.account_log_retention", server.account_log_retention, 1..=Settings::MAX_LOG_RETENTION)?;
        let is_name = server.hostname.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        ensure!(is_name && !server.hostname.is_empty(), "server.hostname {:?} is not a host name", server.hostname);

        self.validate_maintenance()?;
        self.auth.validate()?;
        self.fts.validate()?;
        self.outgoing.validate()?;
        self.learning.validate()?;
        self.backup.settings()?;
        self.mailboxes.paths(&self.imap.options()?)?;

        self.delivery_settings(Default::default())?;
        self.validate_edge()?;
        self.validate_jmap()?;
        self.validate_push()?;

        let addresses = [
            ("server.http_addr", server.http_addr),
            ("admin.addr", self.admin.addr),
            ("lmtp.addr", self.lmtp.addr),
            ("lmtp.policy_addr", self.lmtp.policy_addr),
            ("managesieve.addr", self.managesieve.addr),
            ("imap.addr", self.imap.addr),
            ("imap.tls_addr", self.imap.tls_addr),
            ("pop3.addr", self.pop3.addr),
            ("pop3.tls_addr", self.pop3.tls_addr),
            ("jmap.addr", self.jmap.addr),
            ("jmap.tls_addr", self.jmap.tls_addr),
        ];
        for (at, (key, address)) in addresses.iter().enumerate() {
            let fixed = address.filter(|address| address.port() != 0);
            if let Some((other, _)) = addresses[..at].iter().find(|(_, earlier)| fixed.is_some() && *earlier == fixed) {
                bail!("{other} and {key} have the same address");
            }
        }
        Ok(())
    }

    fn validate_maintenance(&self) -> anyhow::Result<()> {
        within("server.registration_seconds", self.server.registration_seconds, 3..=3600)?;
        within("jobs.max_running", self.jobs.max_running.into(), 1..=64)?;
        within("jobs.lease_seconds", self.jobs.lease_seconds, 4..=3600)?;
        within("jobs.retention_days", self.jobs.retention_days, 1..=3650)?;
        within("scrub.parallel", self.scrub.parallel.into(), 1..=64)?;
        within("scrub.intent_grace_seconds", self.scrub.intent_grace_seconds, 0..=7 * DAY_SECONDS)?;
        within("scrub.interval_days", self.scrub.interval_days, 0..=3650)?;
        ensure!((0.0..=3650.0).contains(&self.undelete.days), "undelete.days must be from 0 to 3650");
        // 0 could be read as "none" or as "no limit", and the one would destroy what the other keeps.
        within("undelete.max_size", self.undelete.max_size.0, 1..=1 << 50)?;
        within("undelete.max_messages", self.undelete.max_messages, 1..=10_000_000)?;
        let admin = &self.admin;
        let has_files = admin.cert_file.is_some() && admin.key_file.is_some() && admin.client_ca_file.is_some();
        ensure!(
            admin.addr.is_none() || has_files,
            "admin.addr needs admin.cert_file, admin.key_file and admin.client_ca_file"
        );
        Ok(())
    }

    pub(crate) fn job_settings(&self) -> jobs::Settings {
        jobs::Settings {
            host: self.server.hostname.clone(),
            max_running: self.jobs.max_running as usize,
            parallel: self.scrub.parallel,
            lease: Duration::from_secs(self.jobs.lease_seconds),
            retention: Duration::from_secs(self.jobs.retention_days * DAY_SECONDS),
            unhealthy_checks: self.jobs.unhealthy_checks.clone(),
            reshard_window: self.fts.window(),
            max_reshards: self.fts.build_max_running as usize,
        }
    }

    /// Of a configuration that is valid.
    pub(crate) fn store_settings(&self) -> anyhow::Result<Settings> {
        let defaults = Settings::default();
        let withheld = marks("server.withhold_capabilities", &self.server.withhold_capabilities)?;
        let chunk_size = self.ceph.as_ref().and_then(|ceph| NonZeroU32::new(ceph.chunk_size.0.try_into().ok()?));
        Ok(Settings {
            expected_id: self.store.id.as_deref().map(|id| id.trim().parse()).transpose().context("store.id")?,
            chunk_size: chunk_size.unwrap_or(defaults.chunk_size),
            mailbox_shard_size: NonZeroU32::new(self.server.mbox_shard_size).unwrap_or(defaults.mailbox_shard_size),
            log_retention: self.server.account_log_retention,
            cache_bytes: self.server.cache_size.0,
            spool_dir: self.server.spool_dir.clone(),
            undelete_period: Duration::from_secs((self.undelete.days * DAY_SECONDS as f64).round() as u64),
            undelete_cap: store::Quota {
                bytes: Some(self.undelete.max_size.0),
                messages: Some(self.undelete.max_messages),
            },
            intent_grace: Duration::from_secs(self.scrub.intent_grace_seconds),
            scrub_interval: Duration::from_secs(self.scrub.interval_days * DAY_SECONDS),
            registration_fresh: Duration::from_secs(self.server.registration_seconds),
            initial_marks: &marks("store.initial_marks", &self.store.initial_marks)? - &withheld,
            capabilities: &defaults.capabilities - &withheld,
            first_mailboxes: self.mailboxes.paths(&self.imap.options()?)?,
            search: self.fts.settings(),
            submissions: self.outgoing.limits(),
            learning: self.learning.limits(),
            ..defaults
        })
    }

    pub(crate) fn default_quota(&self) -> store::Quota {
        let limit = |value: u64| (value != 0).then_some(value);
        store::Quota { bytes: limit(self.quota.storage.0), messages: limit(self.quota.messages) }
    }
}

impl Ceph {
    fn validate(&self) -> anyhow::Result<()> {
        let (inline, in_file) = (self.mon_host.is_some(), self.mon_host_file.is_some());
        ensure!(self.conf.is_some() || inline || in_file, "set ceph.conf, ceph.mon_host or ceph.mon_host_file");
        ensure!(!(inline && in_file), "set only one of ceph.mon_host and ceph.mon_host_file");
        ensure!(self.keyring.is_none() || self.key_file.is_none(), "set only one of ceph.keyring and ceph.key_file");
        ensure!(!self.user.starts_with("client."), "give ceph.user without `client.`");
        let (index, data, system) = (&self.index_pool, &self.data_pool, &self.system_pool);
        ensure!(!index.is_empty() && !data.is_empty(), "ceph.index_pool and ceph.data_pool cannot be empty");
        let distinct = index != data && system != index && system != data;
        ensure!(distinct, "ceph.index_pool, ceph.data_pool and ceph.system_pool must be different pools");
        within("ceph.chunk_size", self.chunk_size.0, 64 << 10..=32 << 20)
    }
}
