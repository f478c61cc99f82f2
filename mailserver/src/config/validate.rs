//! The rules that span keys, and the limits of single ones.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use anyhow::{Context, bail, ensure};
use store::Settings;

use crate::config::{Ceph, Config};

fn within(key: &str, value: u64, allowed: RangeInclusive<u64>) -> anyhow::Result<()> {
    let (low, high) = (allowed.start(), allowed.end());
    ensure!(allowed.contains(&value), "{key} is {value}, but must be from {low} to {high}");
    Ok(())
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
        within("server.cache_size", server.cache_size.0, 1 << 20..=1 << 40)?;
        within("server.mbox_shard_size", server.mbox_shard_size.into(), 1..=Settings::MAX_SHARD_SIZE.into())?;
        within("server.account_log_retention", server.account_log_retention, 1..=Settings::MAX_LOG_RETENTION)?;
        let is_name = server.hostname.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        ensure!(is_name && !server.hostname.is_empty(), "server.hostname {:?} is not a host name", server.hostname);

        let tls = &self.tls;
        ensure!(
            tls.cert_file.is_some() == tls.key_file.is_some(),
            "set both tls.cert_file and tls.key_file, or neither"
        );
        ensure!(
            self.imap.tls_addr.is_none() || tls.cert_file.is_some(),
            "imap.tls_addr needs tls.cert_file and tls.key_file"
        );

        let addresses = [
            ("server.http_addr", server.http_addr),
            ("lmtp.addr", self.lmtp.addr),
            ("imap.addr", self.imap.addr),
            ("imap.tls_addr", self.imap.tls_addr),
        ];
        for (at, (key, address)) in addresses.iter().enumerate() {
            let fixed = address.filter(|address| address.port() != 0);
            if let Some((other, _)) = addresses[..at].iter().find(|(_, earlier)| fixed.is_some() && *earlier == fixed) {
                bail!("{other} and {key} have the same address");
            }
        }
        Ok(())
    }

    pub(crate) fn store_settings(&self) -> anyhow::Result<Settings> {
        let defaults = Settings::default();
        let chunk_size = self.ceph.as_ref().and_then(|ceph| NonZeroU32::new(ceph.chunk_size.0.try_into().ok()?));
        Ok(Settings {
            expected_id: self.store.id.as_deref().map(|id| id.trim().parse()).transpose().context("store.id")?,
            chunk_size: chunk_size.unwrap_or(defaults.chunk_size),
            mailbox_shard_size: NonZeroU32::new(self.server.mbox_shard_size).unwrap_or(defaults.mailbox_shard_size),
            log_retention: self.server.account_log_retention,
            cache_bytes: self.server.cache_size.0,
            spool_dir: self.server.spool_dir.clone(),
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
        ensure!(self.conf.is_some() || self.mon_host.is_some(), "set ceph.conf or ceph.mon_host");
        ensure!(self.keyring.is_none() || self.key_file.is_none(), "set only one of ceph.keyring and ceph.key_file");
        ensure!(!self.user.starts_with("client."), "give ceph.user without `client.`");
        let (index, data, system) = (&self.index_pool, &self.data_pool, &self.system_pool);
        ensure!(!index.is_empty() && !data.is_empty(), "ceph.index_pool and ceph.data_pool cannot be empty");
        let distinct = index != data && system != index && system != data;
        ensure!(distinct, "ceph.index_pool, ceph.data_pool and ceph.system_pool must be different pools");
        within("ceph.chunk_size", self.chunk_size.0, 64 << 10..=32 << 20)
    }
}
