use std::fs::File;
use std::sync::Arc;

use access::{Authenticator, PasswdFile, Tls};
use anyhow::{Context, ensure};

use crate::Config;

/// A configuration that has passed every check that needs no store, with the files that it names.
pub struct Site {
    pub(crate) config: Config,
    pub(crate) store: store::Settings,
    pub(crate) users: Arc<dyn Authenticator>,
    pub(crate) tls: Option<Tls>,
}

impl Site {
    pub fn load(config: Config) -> anyhow::Result<Self> {
        config.validate()?;
        let file = config.auth.passwd_file.as_deref().context("set auth.passwd_file")?;
        let users = PasswdFile::open(file, config.default_quota()).context("auth.passwd_file")?;
        Self::with_users(config, Arc::new(users))
    }

    pub(crate) fn with_users(config: Config, users: Arc<dyn Authenticator>) -> anyhow::Result<Self> {
        let tls = config.tls.cert_file.as_deref().zip(config.tls.key_file.as_deref());
        let tls = tls.map(|(certificate, key)| Tls::load(certificate, key)).transpose().context("tls")?;
        let spool = &config.server.spool_dir;
        tempfile::tempfile_in(spool)
            .with_context(|| format!("server.spool_dir: cannot write to {}", spool.display()))?;
        if let Some(ceph) = &config.ceph {
            ensure!(cfg!(feature = "ceph"), crate::backend::BUILT_WITHOUT_CEPH);
            for (key, path) in [("conf", &ceph.conf), ("keyring", &ceph.keyring), ("key_file", &ceph.key_file)] {
                if let Some(path) = path {
                    File::open(path).with_context(|| format!("ceph.{key}: cannot read {}", path.display()))?;
                }
            }
        }
        Ok(Self { store: config.store_settings()?, config, users, tls })
    }
}
