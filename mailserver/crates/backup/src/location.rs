//! Where a repository is, and how it is reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{Certificate, ClientOptions, CredentialProvider, ObjectStore, RetryConfig};

use crate::Error;

/// Of a request with its body, which can be the largest message.
const REQUEST_TIME: Duration = Duration::from_mins(10);

#[derive(Clone, Debug)]
pub enum Location {
    S3(S3),
    /// It is never created, so that a volume which is not mounted is noticed.
    Folder(PathBuf),
    Other(Arc<dyn ObjectStore>),
}

#[derive(Clone, Debug)]
pub struct S3 {
    /// Without one, Amazon's for the region.
    pub endpoint: Option<String>,
    pub region: String,
    pub bucket: String,
    pub prefix: String,
    pub access_key_id_file: PathBuf,
    pub secret_access_key_file: PathBuf,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub allow_unencrypted: bool,
}

impl Location {
    /// All that can be checked without a request. A folder may still be missing.
    pub fn check(&self) -> Result<(), String> {
        let Self::S3(s3) = self else { return Ok(()) };
        s3.keys().read().and_then(|_| s3.open()).map(drop)
    }

    pub(crate) fn open(&self) -> Result<Arc<dyn ObjectStore>, Error> {
        match self {
            Self::S3(s3) => s3.open().map_err(Error::Repository),
            Self::Folder(path) => {
                Ok(Arc::new(LocalFileSystem::new_with_prefix(path)?.with_fsync(true).with_automatic_cleanup(true)))
            }
            Self::Other(objects) => Ok(Arc::clone(objects)),
        }
    }
}

fn consists_of(text: &str, others: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || others.contains(letter))
}

impl S3 {
    fn keys(&self) -> KeyFiles {
        KeyFiles { id: self.access_key_id_file.clone(), secret: self.secret_access_key_file.clone() }
    }

    fn open(&self) -> Result<Arc<dyn ObjectStore>, String> {
        for (key, name) in [("bucket", &self.bucket), ("region", &self.region)] {
            if !consists_of(name, ".-_") || name.starts_with('.') {
                return Err(format!("{key}: {name:?} is not a name"));
            }
        }
        let prefix = object_store::path::Path::parse(&self.prefix).map_err(|error| format!("prefix: {error}"))?;
        let is_plain = self.is_plain()?;
        let mut client = ClientOptions::new()
            .with_allow_http(is_plain)
            .with_timeout(REQUEST_TIME)
            .with_no_system_certificates(is_plain || self.ca_file.is_some());
        if let Some(path) = &self.ca_file {
            let pem = std::fs::read(path).map_err(|error| format!("ca_file: {}: {error}", path.display()))?;
            let all = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
            let all = all.ok_or_else(|| format!("ca_file: {} has no certificate", path.display()))?;
            client = all.into_iter().fold(client, ClientOptions::with_root_certificate);
        }
        // With a provider of our own, the library looks neither at the environment nor at a metadata service.
        let mut builder = AmazonS3Builder::new()
            .with_credentials(Arc::new(self.keys()))
            .with_client_options(client)
            .with_retry(RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(30), ..Default::default() })
            .with_region(&self.region)
            .with_bucket_name(&self.bucket);
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        Ok(Arc::new(PrefixStore::new(builder.build().map_err(|error| error.to_string())?, prefix)))
    }

    /// The endpoint is not quoted, as a wrong one may have a password in it.
    fn is_plain(&self) -> Result<bool, String> {
        let Some(endpoint) = &self.endpoint else { return Ok(false) };
        let is_url =
            |host: &str| consists_of(host.trim_end_matches('/'), ".-_:[]") && url::Url::parse(endpoint).is_ok();
        match endpoint.split_once("://").filter(|(_, host)| is_url(host)) {
            Some(("https", _)) => Ok(false),
            Some(("http", _)) if self.allow_unencrypted => Ok(true),
            Some(("http", _)) => Err("endpoint: plain HTTP needs allow_unencrypted".into()),
            _ => Err("endpoint: give only a scheme, a host and a port, as in https://s3.example.org".into()),
        }
    }
}

/// They are read for each request, so new keys need no restart.
#[derive(Clone, Debug)]
struct KeyFiles {
    id: PathBuf,
    secret: PathBuf,
}

impl KeyFiles {
    fn read(&self) -> Result<AwsCredential, String> {
        let read = |key: &str, path: &Path| {
            let text = std::fs::read_to_string(path).map_err(|error| format!("{key}: {}: {error}", path.display()))?;
            let is_key = !text.trim().is_empty() && text.trim().bytes().all(|byte| byte.is_ascii_graphic());
            is_key.then(|| text.trim().to_owned()).ok_or_else(|| format!("{key}: {} has no key", path.display()))
        };
        let (key_id, secret_key) =
            (read("access_key_id_file", &self.id)?, read("secret_access_key_file", &self.secret)?);
        Ok(AwsCredential { key_id, secret_key, token: None })
    }
}

#[async_trait]
impl CredentialProvider for KeyFiles {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let files = self.clone();
        let keys = tokio::task::spawn_blocking(move || files.read()).await?;
        keys.map(Arc::new).map_err(|why| object_store::Error::Generic { store: "S3", source: why.into() })
    }
}
