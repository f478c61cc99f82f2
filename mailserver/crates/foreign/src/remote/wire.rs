//! A connection to the other server: TLS, and lines and literals with bounds on their size and time.

use std::future::Future;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use admin_api::{Endpoint, ImapServer, Security};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use transfer::Error;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// For a line, or a piece of a literal. A server may have to index a large folder first.
const PATIENCE: Duration = Duration::from_secs(300);
const MAX_LINE: u64 = 1 << 20;
const PIECE: u64 = 256 << 10;

/// Why a command did not succeed.
#[derive(Debug)]
pub enum Fault {
    /// The server said no, and the connection goes on.
    Declined(String),
    /// The connection is of no more use, but another may be.
    Broken(String),
    Fatal(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl Fault {
    pub fn about(self, what: &str) -> Error {
        match self {
            Self::Declined(why) | Self::Fatal(Error::Refused(why)) => Error::Refused(format!("{what}: {why}")),
            Self::Broken(why) | Self::Fatal(Error::Unavailable(why)) => Error::Unavailable(format!("{what}: {why}")),
            Self::Fatal(error) => error,
        }
    }
}

/// What a server said, fit for a message.
pub fn said(text: &[u8]) -> String {
    String::from_utf8_lossy(text.trim_ascii()).chars().filter(|it| !it.is_control()).take(300).collect()
}

pub fn quoted(text: &[u8]) -> Result<Vec<u8>, Fault> {
    if text.iter().any(|byte| b"\0\r\n".contains(byte)) {
        return Err(Fault::Declined("a name or password with a line break cannot be sent".into()));
    }
    let escaped = text.iter().flat_map(|byte| b"\"\\".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
    Ok([b'"'].into_iter().chain(escaped).chain([b'"']).collect())
}

/// One account at one server.
pub struct Login {
    pub server: ImapServer,
    pub user: String,
    pub password: String,
    tls: TlsConnector,
}

impl Login {
    pub async fn new(server: &ImapServer, user: &str, password: &str) -> Result<Self, Error> {
        if [user, password, server.master_user.as_deref().unwrap_or_default()].concat().contains(['\0', '\r', '\n']) {
            return Err(Error::Refused("a name or password cannot contain NUL or a line break".into()));
        }
        let endpoints = [Some(server.imap), server.pop3, server.sieve];
        let mut roots = RootCertStore::empty();
        if let Some(pem) = &server.ca {
            let bad = |why: &dyn std::fmt::Display| Error::Refused(format!("the source's CA: {why}"));
            for certificate in CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes()) {
                // The parser's error quotes the text, which may be a private key that was given by mistake.
                roots.add(certificate.map_err(|_| bad(&"it is not well-formed PEM"))?).map_err(|why| bad(&why))?;
            }
            if roots.is_empty() {
                return Err(bad(&"it has no certificate in PEM"));
            }
        } else if endpoints.iter().flatten().any(|endpoint| endpoint.security != Security::None) {
            let found = tokio::task::spawn_blocking(rustls_native_certs::load_native_certs).await;
            roots.add_parsable_certificates(found.map(|found| found.certs).unwrap_or_default());
            if roots.is_empty() {
                return Err(Error::Refused("this system trusts no authority: give the source's CA".into()));
            }
        }
        let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().map_err(|why| Error::Refused(why.to_string()))?;
        let tls = Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into();
        Ok(Self { server: server.clone(), user: user.into(), password: password.into(), tls })
    }

    pub fn place(&self, protocol: &str, endpoint: Endpoint) -> String {
        format!("{protocol} at {}, port {}", self.server.host, endpoint.port)
    }

    /// RFC 4616 §2, in base64.
    pub fn plain(&self) -> String {
        let Self { user, password, .. } = self;
        STANDARD.encode(match &self.server.master_user {
            Some(master) => format!("{user}\0{master}\0{password}"),
            None => format!("\0{user}\0{password}"),
        })
    }

    /// What a failed login means (RFC 5530 §3, RFC 3206 §4, RFC 5804 §1.3). A server may repeat what it
    /// was sent, in whole or in part, so only a response code of its answer is passed on.
    pub fn refusal(&self, fault: Fault) -> Fault {
        let passing = ["UNAVAILABLE", "INUSE", "IN-USE", "LIMIT", "SERVERBUG", "LOGIN-DELAY", "SYS/TEMP", "TRYLATER"];
        let lasting = ["AUTHENTICATIONFAILED", "AUTHORIZATIONFAILED", "EXPIRED", "PRIVACYREQUIRED", "CONTACTADMIN"];
        let (Fault::Declined(text) | Fault::Broken(text)) = &fault else { return fault };
        let has = |code: &&&str| text.contains(&format!("[{code}]")) || text.contains(&format!("({code})"));
        let who = match &self.server.master_user {
            Some(master) => format!("{master} for {}", self.user),
            None => self.user.clone(),
        };
        match (passing.iter().find(has), lasting.iter().find(has), &fault) {
            (Some(code), ..) => Fault::Broken(format!("the login of {who} is not possible now ({code})")),
            (_, Some(code), _) => Fault::Declined(format!("the login of {who} was refused ({code})")),
            (.., Fault::Declined(_)) => Fault::Declined(format!("the login of {who} was refused")),
            _ => Fault::Broken(format!("the connection ended during the login of {who}")),
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

pub struct Wire(BufReader<Box<dyn Stream>>);

async fn within<T>(time: Duration, work: impl Future<Output = io::Result<T>>) -> Result<T, Fault> {
    let late = |_| Error::Unavailable(format!("no answer within {} seconds", time.as_secs()));
    tokio::time::timeout(time, work).await.map_err(late)?.map_err(|why| {
        match why.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Error::Refused(why.to_string()).into(),
            Some(rustls::Error::InvalidMessage(_)) => Error::Refused(format!("it does not speak TLS: {why}")).into(),
            _ => Fault::Broken(why.to_string()),
        }
    })
}

fn closed() -> Fault {
    Fault::Broken("the server closed the connection".into())
}

/// Whether a password may go to this peer.
pub fn check_security(security: Security, peer: IpAddr) -> Result<(), Error> {
    if security == Security::None && !peer.to_canonical().is_loopback() {
        return Err(Error::Refused("a password goes without TLS only to a loopback address".into()));
    }
    Ok(())
}

impl Wire {
    /// With STARTTLS it is still in the clear.
    pub async fn connect(login: &Login, endpoint: Endpoint) -> Result<Self, Fault> {
        let stream = within(CONNECT_TIME, TcpStream::connect((login.server.host.as_str(), endpoint.port))).await?;
        let peer = stream.set_nodelay(true).and(stream.peer_addr()).map_err(|why| Fault::Broken(why.to_string()))?;
        check_security(endpoint.security, peer.ip())?;
        let wire = Self(BufReader::with_capacity(64 << 10, Box::new(stream)));
        match endpoint.security {
            Security::Tls => wire.secure(login).await,
            Security::None | Security::Starttls => Ok(wire),
        }
    }

    pub async fn secure(self, login: &Login) -> Result<Self, Fault> {
        if !self.0.buffer().is_empty() {
            return Err(Error::Refused("more came in the clear after the answer to STARTTLS".into()).into());
        }
        let name = ServerName::try_from(login.server.host.clone()).map_err(|why| Error::Refused(why.to_string()))?;
        let stream = within(CONNECT_TIME, login.tls.connect(name, self.0.into_inner())).await?;
        Ok(Self(BufReader::with_capacity(64 << 10, Box::new(stream))))
    }

    pub async fn send(&mut self, line: &[u8]) -> Result<(), Fault> {
        within(PATIENCE, self.0.write_all(&[line, b"\r\n"].concat())).await?;
        within(PATIENCE, self.0.flush()).await
    }

    /// Without its end.
    pub async fn line(&mut self) -> Result<Vec<u8>, Fault> {
        let mut line = Vec::new();
        let size = within(PATIENCE, (&mut self.0).take(MAX_LINE).read_until(b'\n', &mut line)).await?;
        if line.pop() != Some(b'\n') {
            return Err(if size as u64 == MAX_LINE { Fault::Broken("a line is too long".into()) } else { closed() });
        }
        line.pop_if(|byte| *byte == b'\r');
        Ok(line)
    }

    /// Memory is taken as the bytes come, and not on the server's word.
    pub async fn literal(&mut self, size: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < size {
            let from = bytes.len();
            bytes.resize(from + PIECE.min(size - from as u64) as usize, 0);
            within(PATIENCE, self.0.read_exact(&mut bytes[from..])).await?;
        }
        Ok(bytes)
    }
}
