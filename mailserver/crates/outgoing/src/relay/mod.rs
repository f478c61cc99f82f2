//! The SMTP client: where the relay is, and how a session with it begins.

mod data;
pub mod fuzzing;
mod transaction;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use remote::{Followed, SetupError};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
pub(crate) use transaction::Session;
use wire::{Trouble, Wire, within};

/// For the connection, TLS, the greetings and the login together.
const SETUP_TIME: Duration = Duration::from_secs(120);
const CONNECT_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    /// Required, not opportunistic.
    StartTls,
    Implicit,
    None,
}

#[derive(Clone, Debug)]
pub struct Login {
    pub user: String,
    pub password_file: PathBuf,
}

#[derive(Clone, Debug)]
pub struct RelaySettings {
    pub host: String,
    pub port: u16,
    pub security: Security,
    /// Without it, the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub login: Option<Login>,
    /// This server's, for EHLO and in bounces.
    pub own_name: String,
}

/// It looks at its files again for each connection.
pub struct Relay {
    host: ServerName<'static>,
    port: u16,
    security: Security,
    tls: Followed<TlsConnector>,
    login: Option<(String, Followed<String>)>,
    pub(crate) own_name: String,
}

impl Relay {
    /// Connects to nothing: a server starts while its relay is down.
    pub fn open(settings: RelaySettings) -> Result<Self, SetupError> {
        let RelaySettings { host, port, security, ca_file, login, own_name } = settings;
        let bare = host.trim().trim_matches(['[', ']']);
        let Ok(host) = ServerName::try_from(bare.to_owned()) else {
            return Err(SetupError::new("outgoing.host", "expected a name or an IP address, without a port"));
        };
        if security == Security::None && login.is_some() && !remote::is_loopback(bare) {
            return Err(SetupError::new("outgoing.tls", format!("the password would go to {bare} in the clear")));
        }
        if login.as_ref().is_some_and(|login| login.user.is_empty() || login.user.contains(char::is_control)) {
            return Err(SetupError::new("outgoing.user", "it cannot be empty or have control characters"));
        }
        let password = |login: Login| Ok((login.user, remote::secret("outgoing.password_file", &login.password_file)?));
        let connector = |config| Ok(TlsConnector::from(Arc::new(config)));
        let tls = remote::trusting("outgoing.ca_file", ca_file.as_deref(), security != Security::None, connector)?;
        Ok(Self { host, port, security, tls, login: login.map(password).transpose()?, own_name })
    }

    /// Whether a file has changed into something that cannot be used.
    pub async fn has_broken_file(&self) -> bool {
        let password = async { Some(self.login.as_ref()?.1.is_broken().await) };
        self.tls.is_broken().await || password.await == Some(true)
    }

    pub(crate) fn name(&self) -> String {
        self.host.to_str().into()
    }

    pub(crate) async fn connect(&self) -> Result<Session, Trouble> {
        within(SETUP_TIME, async {
            let address = (self.name(), self.port);
            let stream = within(CONNECT_TIME, async { Ok(TcpStream::connect(address).await?) }).await?;
            stream.set_nodelay(true)?;
            let mut wire = Wire::new(stream);
            if self.security == Security::Implicit {
                wire = self.secure(wire).await?;
            }
            wire.reply().await?.require(220)?;
            let mut session = Session::greet(wire, &self.own_name).await?;
            if self.security == Security::StartTls {
                if !session.offers("STARTTLS") {
                    return Err(Trouble::own("4.7.4 the relay does not offer STARTTLS"));
                }
                session.wire.command("STARTTLS").await?.require(220)?;
                // What it has said before counts for nothing (RFC 3207, 4.2).
                session = Session::greet(self.secure(session.wire).await?, &self.own_name).await?;
            }
            if let Some((user, password)) = &self.login {
                log_in(&mut session, user, &password.current().await.value).await?;
            }
            Ok(session)
        })
        .await
    }

    async fn secure(&self, wire: Wire) -> Result<Wire, Trouble> {
        let handshake = self.tls.current().await.value.connect(self.host.clone(), wire.into_stream()?);
        handshake.await.map(Wire::new).map_err(|error| Trouble::own(&format!("4.7.5 TLS with the relay: {error}")))
    }
}

/// RFC 4954. The relay's words are dropped, as some quote what they were sent.
async fn log_in(session: &mut Session, user: &str, password: &str) -> Result<(), Trouble> {
    let (mechanism, answers) = if session.offers_mechanism("PLAIN") {
        ("PLAIN", vec![format!("\0{user}\0{password}")])
    } else if session.offers_mechanism("LOGIN") {
        ("LOGIN", vec![user.to_owned(), password.to_owned()])
    } else {
        return Err(Trouble::own("4.7.4 the relay offers neither AUTH PLAIN nor AUTH LOGIN"));
    };
    let mut code = session.wire.command(&format!("AUTH {mechanism}")).await?.code;
    for answer in answers {
        if code == 334 {
            code = session.wire.command(&BASE64_STANDARD.encode(answer)).await?.code;
        }
    }
    if code == 235 { Ok(()) } else { Err(Trouble::own(&format!("4.7.8 the relay has refused the login with {code}"))) }
}
