//! The server's certificate, which can be replaced while it is in use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::parse_pem;
use crate::sni::{ByName, Named};

/// Clones share a reload.
#[derive(Clone)]
pub struct Tls {
    own: Arc<Shared>,
    /// Chooses among this certificate and others.
    by_name: Option<TlsAcceptor>,
}

struct Shared {
    files: Files,
    current: RwLock<Loaded>,
}

struct Loaded {
    acceptor: TlsAcceptor,
    named: Arc<Named>,
    expiry: Expiry,
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

/// In seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expiry {
    pub certificate: Option<i64>,
    /// Of the CA that lasts longest, as a bundle keeps the outgoing one for a while.
    pub client_ca: Option<i64>,
}

/// Each starts with the file's name in the configuration, for the caller to put the section before.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{file}: cannot read a PEM {what} from {}: {cause}", path.display())]
    Unreadable { file: &'static str, what: &'static str, path: PathBuf, cause: String },
    #[error("key_file: the certificate and the key cannot be used together: {0}")]
    Unusable(rustls::Error),
    #[error("client_ca_file: it holds a certificate that cannot serve as a CA: {0}")]
    BadCa(String),
}

impl Tls {
    /// `cert_file` holds the chain, the server's own certificate first.
    pub fn load(cert_file: &Path, key_file: &Path) -> Result<Self, TlsError> {
        Self::from_files(Files { cert: cert_file.into(), key: key_file.into(), client_ca: None })
    }

    /// Admits only clients with a certificate of one of the CAs in `client_ca_file`.
    pub fn load_mutual(cert_file: &Path, key_file: &Path, client_ca_file: &Path) -> Result<Self, TlsError> {
        Self::from_files(Files { cert: cert_file.into(), key: key_file.into(), client_ca: Some(client_ca_file.into()) })
    }

    fn from_files(files: Files) -> Result<Self, TlsError> {
        Ok(Self { own: Arc::new(Shared { current: RwLock::new(files.load()?), files }), by_name: None })
    }

    /// Serves the certificate that has the name which a client asks for, and else this one. Each
    /// is still reloaded by itself. It asks for no client certificate.
    pub fn with_others<'a>(&'a self, others: impl IntoIterator<Item = &'a Self>) -> Result<Self, TlsError> {
        let all = ByName([self].into_iter().chain(others).cloned().collect());
        let by_name = acceptor(WebPkiClientVerifier::no_client_auth(), Arc::new(all))?;
        Ok(Self { own: Arc::clone(&self.own), by_name: Some(by_name) })
    }

    /// Reads the files again, for the handshakes from now on. On failure nothing changes.
    pub fn reload(&self) -> Result<(), TlsError> {
        *self.own.current.write() = self.own.files.load()?;
        Ok(())
    }

    /// For one handshake.
    pub fn acceptor(&self) -> TlsAcceptor {
        self.by_name.clone().unwrap_or_else(|| self.own.current.read().acceptor.clone())
    }

    pub fn expiry(&self) -> Expiry {
        self.own.current.read().expiry
    }

    pub(crate) fn named(&self) -> Arc<Named> {
        Arc::clone(&self.own.current.read().named)
    }
}

impl Files {
    fn load(&self) -> Result<Loaded, TlsError> {
        let chain: Vec<CertificateDer> = read_pem("cert_file", "certificate", &self.cert)?;
        let key: PrivateKeyDer = read_pem("key_file", "private key", &self.key)?.swap_remove(0);
        let mut expiry = Expiry { certificate: chain.first().and_then(not_after), client_ca: None };
        let provider = Arc::new(default_provider());
        let verifier = match &self.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                for ca in read_pem("client_ca_file", "certificate", path)? {
                    expiry.client_ca = expiry.client_ca.max(not_after(&ca));
                    roots.add(ca).map_err(|error| TlsError::BadCa(error.to_string()))?;
                }
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build();
                verifier.map_err(|error| TlsError::BadCa(error.to_string()))?
            }
        };
        let named = Named::new(CertifiedKey::from_der(chain, key, &provider).map_err(TlsError::Unusable)?);
        let acceptor = acceptor(verifier, Arc::new(SingleCertAndKey::from(Arc::clone(&named.key))))?;
        Ok(Loaded { acceptor, named: Arc::new(named), expiry })
    }
}

fn acceptor(clients: Arc<dyn ClientCertVerifier>, own: Arc<dyn ResolvesServerCert>) -> Result<TlsAcceptor, TlsError> {
    let builder = ServerConfig::builder_with_provider(Arc::new(default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(TlsError::Unusable)?;
    Ok(Arc::new(builder.with_client_cert_verifier(clients).with_cert_resolver(own)).into())
}

/// At least one item.
fn read_pem<T: PemObject>(file: &'static str, what: &'static str, path: &Path) -> Result<Vec<T>, TlsError> {
    let unreadable = |cause| TlsError::Unreadable { file, what, path: path.into(), cause };
    let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    parse_pem(&bytes).map_err(|error| unreadable(error.to_string()))
}

fn not_after(certificate: &CertificateDer) -> Option<i64> {
    Some(x509_parser::parse_x509_certificate(certificate).ok()?.1.validity().not_after.timestamp())
}
