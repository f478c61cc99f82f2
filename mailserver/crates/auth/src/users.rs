//! The front that every protocol asks.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use access::Client;
use objects::{Random, SystemRandom};
use prometheus_client::registry::Registry;
use store::{AuthFlush, AuthFlushes, Quota};

use crate::cache::Cache;
use crate::chain::Chain;
use crate::login::{Failure, Proof};
use crate::metrics::Metrics;
use crate::throttle::Throttle;
use crate::{
    Answer, Backend, BadLine, Credentials, Login, Oidc, Origin, PasswdFile, Protocol, Purpose, Refusal, Settings,
    Unavailable, User, names,
};

/// SHA-crypt takes time in the square of a password's length.
const MAX_PASSWORD: usize = 1024;
/// As in `user*master`.
const MASTER_SEPARATOR: char = '*';

#[derive(Default)]
pub struct Sources {
    /// In the order in which they are asked.
    pub backends: Vec<Arc<dyn Backend>>,
    pub masters: Option<PasswdFile>,
    pub tokens: Option<Oidc>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Users(Arc<Front>);

struct Front {
    chain: Chain,
    masters: Option<PasswdFile>,
    tokens: Option<Oidc>,
    throttle: Throttle,
    detail_separators: String,
}

impl Users {
    pub fn new(Sources { backends, masters, tokens }: Sources, settings: &Settings, random: &dyn Random) -> Self {
        let metrics = Metrics::new(backends.iter().map(|backend| backend.name()));
        let chain = Chain { backends, cache: Cache::new(settings, random), metrics };
        let (throttle, detail_separators) = (Throttle::new(settings, random), settings.detail_separators.clone());
        Self(Arc::new(Front { chain, masters, tokens, throttle, detail_separators }))
    }

    /// With one source, and the default of every setting.
    pub fn of(backend: Arc<dyn Backend>) -> Self {
        Self::new(Sources { backends: vec![backend], ..Sources::default() }, &Settings::default(), &SystemRandom)
    }

    /// With the text of a password file as the one source, and no default quota.
    pub fn from_passwd(text: &str) -> Result<Self, BadLine> {
        Ok(Self::of(Arc::new(PasswdFile::parse(text, Quota::default())?)))
    }

    /// The SASL mechanisms to advertise, where the connection may carry a secret at all.
    pub fn mechanisms(&self) -> &'static [&'static str] {
        if self.0.tokens.is_some() { &["PLAIN", "LOGIN", "OAUTHBEARER", "XOAUTH2"] } else { &["PLAIN", "LOGIN"] }
    }

    /// Logs the outcome, and delays a refusal. It may be dropped at any point.
    pub async fn login(&self, client: &Client, protocol: Protocol, credentials: Credentials) -> Result<Login, Refusal> {
        let origin = Origin { client: *client, protocol, method: credentials.method };
        let credentials = self.0.with_master_apart(credentials);
        let Some(turn) = self.0.throttle.admit(client.peer.ip(), credentials.guess()).await else {
            return Err(self.0.report_failure(origin, &credentials, &Failure::Throttled));
        };
        // Boxed, or the state of a check would be part of every connection's task.
        match Box::pin(self.0.check(origin, &credentials)).await {
            Ok(login) => {
                turn.succeed();
                self.0.report_login(origin, &login);
                Ok(login)
            }
            Err(failure) => {
                let refusal = self.0.report_failure(origin, &credentials, &failure);
                let wait = if let Failure::Denied { wait, .. } = failure { wait } else { Duration::ZERO };
                turn.fail(refusal != Refusal::Unavailable, wait).await;
                Err(refusal)
            }
        }
    }

    /// The user who receives mail for `address`.
    pub async fn lookup(&self, address: &str) -> Result<Option<User>, Unavailable> {
        Ok(self.lookup_with_detail(address).await?.map(|(user, _)| user))
    }

    /// The same, with the detail if the address is the user's only without it.
    pub async fn lookup_with_detail<'a>(
        &self,
        address: &'a str,
    ) -> Result<Option<(User, Option<&'a str>)>, Unavailable> {
        Ok(match (self.0.find(address).await?, names::split_detail(address, &self.0.detail_separators)) {
            (None, Some((address, detail))) => self.0.find(&address).await?.map(|user| (user, Some(detail))),
            (user, _) => user.map(|user| (user, None)),
        })
    }

    /// Whether or not anybody has either address.
    pub fn without_detail(&self, address: &str) -> Option<String> {
        names::split_detail(address, &self.0.detail_separators).map(|(address, _)| address)
    }

    /// In this process only.
    pub fn flush(&self, flush: &AuthFlush) {
        self.0.chain.cache.flush(flush);
        self.0.chain.metrics.flushes.inc();
        tracing::info!(event = "auth_flushed", ?flush, "dropped cached logins");
    }

    pub async fn follow(self, mut flushes: AuthFlushes) -> Infallible {
        loop {
            self.flush(&flushes.next().await);
        }
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.0.chain.metrics.register(registry);
    }

    /// Has every source look `name` up, and fetches the issuer's keys, whatever is cached. The error
    /// names the first that cannot answer, in the same words for the same fault.
    pub async fn probe(&self, name: &str, patience: Duration) -> Result<(), String> {
        for backend in self.0.all_backends() {
            let lookup = async { backend.ask(name, Purpose::Lookup).await.map_err(|Unavailable(why)| why) };
            remote::within(patience, lookup).await.map_err(|why| Unavailable::of(backend.name(), &why).0)?;
        }
        let Some(tokens) = &self.0.tokens else { return Ok(()) };
        remote::within(patience, tokens.fetch_keys()).await.map_err(|why| Unavailable::of("oidc", &why).0)
    }

    /// Each source by name, and whether the present version of one of its files is of no use.
    pub async fn broken_files(&self) -> Vec<(&'static str, bool)> {
        let mut all = Vec::new();
        for backend in self.0.all_backends() {
            all.push((backend.name(), backend.has_broken_file().await));
        }
        if let Some(tokens) = &self.0.tokens {
            all.push(("oidc", tokens.has_broken_file().await));
        }
        all
    }
}

impl Front {
    fn all_backends(&self) -> Vec<&dyn Backend> {
        let masters = self.masters.iter().map(|masters| masters as &dyn Backend);
        self.chain.backends.iter().map(Arc::as_ref).chain(masters).collect()
    }

    fn with_master_apart(&self, mut credentials: Credentials) -> Credentials {
        if let (Some(_), None, Proof::Password { name, .. }) =
            (&self.masters, &credentials.act_as, &mut credentials.proof)
            && let Some((user, master)) = name.rsplit_once(MASTER_SEPARATOR)
        {
            (credentials.act_as, *name) = (Some(user.into()), master.into());
        }
        credentials
    }

    async fn check(&self, origin: Origin, credentials: &Credentials) -> Result<Login, Failure> {
        let claimed;
        let (name, purpose) = match &credentials.proof {
            Proof::Malformed => return Err(Failure::denied("the SASL response is malformed")),
            // To LDAP an empty password, or what C takes for one, is an anonymous bind (RFC 4513 §5.1.2).
            Proof::Password { password, .. } if password.is_empty() || password.contains(&0) => {
                return Err(Failure::denied("the password is empty or has a NUL"));
            }
            Proof::Password { password, .. } if password.len() > MAX_PASSWORD => {
                return Err(Failure::denied("the password is too long"));
            }
            Proof::Password { name, password } => (name, Purpose::Password(password, origin)),
            Proof::Token(token) => {
                let tokens = self.tokens.as_ref().ok_or(Failure::denied("no issuer of tokens is configured"))?;
                claimed = tokens.name_in(token).await?;
                (&claimed, Purpose::Token(origin))
            }
        };
        let other = credentials.act_as.as_deref().filter(|other| other.to_lowercase() != name.to_lowercase());
        let mut is_master = false;
        if let (Some(other), Some(masters), Purpose::Password(password, _)) = (other, &self.masters, purpose) {
            match masters.ask(name, purpose).await? {
                Answer::Accepted(master) => {
                    let user = self.find(other).await?.ok_or(Failure::Forbidden)?;
                    return Ok(Login { user, master: Some(master.account) });
                }
                Answer::Unknown => masters.feign(password).await?,
                Answer::Refused { .. } => is_master = true,
            }
        }
        let user = match self.chain.ask(name, purpose).await? {
            Answer::Accepted(user) => user,
            Answer::Refused { wait } => {
                let is_known = is_master || !self.chain.backends.iter().any(|backend| backend.refuses_strangers());
                return Err(Failure::Denied { why: "the source refused", wait, is_known });
            }
            Answer::Unknown => {
                let why = if is_master { "the master's password is wrong" } else { "no source knows the name" };
                return Err(Failure::Denied { why, wait: Duration::ZERO, is_known: is_master });
            }
        };
        // Anyone may ask for another of their own names.
        if let Some(other) = other
            && self.find(other).await?.is_none_or(|other| other.account != user.account)
        {
            return Err(Failure::Forbidden);
        }
        Ok(Login { user, master: None })
    }

    async fn find(&self, name: &str) -> Result<Option<User>, Unavailable> {
        Ok(Box::pin(self.chain.ask(name, Purpose::Lookup)).await?.user())
    }

    fn report_login(&self, origin: Origin, login: &Login) {
        let (Origin { client: Client { peer, tls, .. }, protocol, method }, metrics) = (origin, &self.chain.metrics);
        let (protocol, account) = (protocol.name(), login.user.account.as_str());
        metrics.count_login(origin, "ok");
        tracing::info!(parent: None, event = "login", protocol, %peer, method, tls = tls.is_some(), account, "logged in");
        if let Some(master) = login.master.as_ref().map(|master| master.as_str()) {
            metrics.master_logins.inc();
            tracing::info!(target: "audit", parent: None, event = "master_login", protocol, %peer, master, account, "a master logged in");
        }
    }

    fn report_failure(&self, origin: Origin, credentials: &Credentials, failure: &Failure) -> Refusal {
        let (refusal, result, why) = match failure {
            Failure::Denied { why, .. } => (Refusal::Denied, "denied", *why),
            Failure::Forbidden => (Refusal::Forbidden, "forbidden", "no right to act as that user, or no such user"),
            Failure::Throttled => (Refusal::Unavailable, "throttled", "too many failed logins"),
            Failure::Unavailable(Unavailable(why)) => (Refusal::Unavailable, "unavailable", why.as_str()),
        };
        self.chain.metrics.count_login(origin, result);
        let (protocol, peer, method) = (origin.protocol.name(), origin.client.peer, origin.method);
        // People type their password where the name belongs, and a password can look like an address.
        let is_proven = matches!(failure, Failure::Forbidden);
        let is_known = is_proven || matches!(failure, Failure::Denied { is_known: true, .. });
        let name = credentials.guess().filter(|_| is_known).map(|(name, _)| names::shortened(name));
        let act_as = credentials.act_as.as_deref().filter(|_| is_proven).map(names::shortened);
        if let Failure::Unavailable(_) = failure {
            tracing::warn!(parent: None, event = "login_unavailable", protocol, %peer, method, error = why, "login not checked");
        } else {
            tracing::info!(parent: None, event = "login_failed", protocol, %peer, method, name, act_as, why, "login failed");
        }
        refusal
    }
}
