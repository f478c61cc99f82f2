use std::fs::File;
use std::sync::Arc;

use access::{Tls, TlsError};
use anyhow::{Context, anyhow, ensure};
use delivery::Globals;
use outgoing::{Relay, Rspamd};

use crate::config::{Admin, Ceph, Role};
use crate::reload::Watched;
use crate::users::Logins;
use crate::{Config, global_scripts};

/// A configuration that has passed every check that needs no store, with the files that it names.
pub struct Site {
    pub(crate) config: Config,
    pub(crate) store: store::Settings,
    /// A runner has none.
    pub(crate) logins: Option<Logins>,
    pub(crate) admin_tls: Option<Certificate>,
    /// Of the mail ports. The first is the default.
    pub(crate) certificates: Vec<Certificate>,
    /// Chooses among them.
    pub(crate) tls: Option<Tls>,
    pub(crate) ceph_files: Watched,
    pub(crate) relay: Option<Arc<Relay>>,
    pub(crate) rspamd: Option<Arc<Rspamd>>,
    /// If this process pushes.
    pub(crate) push_client: Option<Arc<push::Https>>,
    pub(crate) backup: Option<backup::Settings>,
    pub(crate) global_scripts: Globals,
    pub(crate) script_files: Watched,
}

pub(crate) struct Certificate {
    /// Of the configuration.
    pub section: String,
    pub files: Watched,
    pub tls: Tls,
}

impl Certificate {
    fn new(section: String, files: Watched, tls: Result<Tls, TlsError>) -> anyhow::Result<Self> {
        Ok(Self { tls: tls.map_err(|error| anyhow!("{section}.{error}"))?, section, files })
    }
}

impl Site {
    pub fn load(config: Config) -> anyhow::Result<Self> {
        config.validate()?;
        if config.server.role == Role::Runner {
            return Self::with_logins(config, None);
        }
        let logins = Logins::load(&config)?;
        Self::with_logins(config, Some(logins))
    }

    pub(crate) fn with_logins(config: Config, logins: Option<Logins>) -> anyhow::Result<Self> {
        let serves_mail = config.server.role == Role::Server;
        let pairs = config.tls.pairs().filter(|_| serves_mail);
        let certificates = pairs
            .map(|(section, cert, key)| Certificate::new(section, Watched::new([cert, key]), Tls::load(cert, key)))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let mut all = certificates.iter().map(|certificate| &certificate.tls);
        let tls = all.next().map(|default| default.with_others(all)).transpose()?;
        let admin_tls = match &config.admin {
            Admin { addr: Some(_), cert_file: Some(cert), key_file: Some(key), client_ca_file: Some(ca), .. } => {
                Some(Certificate::new("admin".into(), Watched::new([cert, key, ca]), Tls::load_mutual(cert, key, ca))?)
            }
            _ => None,
        };
        let spool = &config.server.spool_dir;
        // The error's own text can hold a random file name.
        tempfile::tempfile_in(spool)
            .map_err(|error| anyhow!("server.spool_dir: cannot write to {}: {}", spool.display(), error.kind()))?;
        ensure!(config.ceph.is_none() || cfg!(feature = "ceph"), crate::link::BUILT_WITHOUT_CEPH);
        let ceph_files = || config.ceph.iter().flat_map(Ceph::files);
        for (key, path) in ceph_files() {
            File::open(path).with_context(|| format!("{key}: cannot read {}", path.display()))?;
        }
        let ceph_files = Watched::new(ceph_files().map(|(_, path)| path));
        let (relay, rspamd) = (config.outgoing.relay(&config.server)?, config.learning.rspamd(&config.server)?);
        let (global_scripts, script_files) = (Globals::default(), Watched::new(config.sieve.files()));
        if serves_mail {
            global_scripts::load(&config.sieve, &global_scripts)?;
        }
        Ok(Self {
            store: config.store_settings()?,
            push_client: config.push_client()?,
            backup: config.backup.checked()?,
            config,
            logins,
            admin_tls,
            certificates,
            tls,
            ceph_files,
            relay,
            rspamd,
            global_scripts,
            script_files,
        })
    }
}
