//! The server's certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub struct Tls {
    pub(crate) acceptor: TlsAcceptor,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read a PEM {what} from {}: {cause}", path.display())]
    Unreadable { what: &'static str, path: PathBuf, cause: pem::Error },
    #[error("the certificate and the key cannot be used together: {0}")]
    Unusable(rustls::Error),
}

impl Tls {
    /// `cert_file` holds the chain, the server's own certificate first.
    pub fn load(cert_file: &Path, key_file: &Path) -> Result<Self, TlsError> {
        let unreadable = |what, path: &Path, cause| TlsError::Unreadable { what, path: path.to_owned(), cause };
        let chain = CertificateDer::pem_file_iter(cert_file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
            .map_err(|cause| unreadable("certificate", cert_file, cause))?;
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|cause| unreadable("private key", key_file, cause))?;
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(TlsError::Unusable)?;
        Ok(Self { acceptor: Arc::new(config).into() })
    }
}
