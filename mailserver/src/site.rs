use std::fs::File;
use std::sync::Arc;

use access::{Authenticator, PasswdFile, Tls};
use admin::MutualTls;
use anyhow::{Context, ensure};

use crate::Config;
use crate::config::{Admin, Role};

/// A configuration that has passed every check that needs no store, with the files that it names.
pub struct Site {
    pub(crate) config: Config,
    pub(crate) store: store::Settings,
    /// A runner has none.
    pub(crate) users: Option<Arc<dyn Authenticator>>,
    pub(crate) admin_tls: Option<MutualTls>,
    pub(crate) tls: Option<Tls>,
}

impl Site {
    pub fn load(config: Config) -> anyhow::Result<Self> {
        config.validate()?;
        if config.server.role == Role::Runner {
            return Self::with_users(config, None);
        }
        let file = config.auth.passwd_file.as_deref().context("set auth.passwd_file")?;
        let users = PasswdFile::open(file, config.default_quota()).context("auth.passwd_file")?;
        Self::with_users(config, Some(Arc::new(users)))
    }

    pub(crate) fn with_users(config: Config, users: Option<Arc<dyn Authenticator>>) -> anyhow::Result<Self> {
        let tls = config.tls.cert_file.as_deref().zip(config.tls.key_file.as_deref()).filter(|_| users.is_some());
        let tls = tls.map(|(certificate, key)| Tls::load(certificate, key)).transpose().context("tls")?;
        let admin_tls = match &config.admin {
            Admin {
                addr: Some(_),
                cert_file: Some(certificate),
                key_file: Some(key),
                client_ca_file: Some(ca),
                ..
            } => Some(MutualTls::load(certificate, key, ca).context("admin")?),
            _ => None,
        };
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
        Ok(Self { store: config.store_settings()?, config, users, admin_tls, tls })
    }
}
