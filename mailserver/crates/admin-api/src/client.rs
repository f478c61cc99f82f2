use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, Identity, Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;

use crate::{
    Account, AuthFlush, ConnectionFilter, Connections, EnableMark, Found, Hold, Idempotency, ImportOutcome, Job,
    JobFilter, JobKey, JobSpec, Limit, Mark, ObjectKey, Page, Paging, Plan, Problem, Push, Queue, QueueChange,
    QueueFilter, Quota, Removed, Reshards, Search, Server, SmokeTest, StartImport, StoreFormat, TrashFilter,
};

/// Longer than the server waits for Ceph, so that its own answer comes first.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("{0}")]
    NotFound(String),
    /// Sending the same again cannot help.
    #[error("{0}")]
    Refused(String),
    /// Try again later. A change may have been made.
    #[error("{0}")]
    Unavailable(String),
}

fn with_causes(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn mutual_tls(ca_pem: &[u8], identity_pem: &[u8]) -> Answer<ClientBuilder> {
    let bad = |what: &str, error| ClientError::Refused(format!("{what}: {}", with_causes(&error)));
    let roots = Certificate::from_pem_bundle(ca_pem).map_err(|error| bad("the CA", error))?;
    let identity = Identity::from_pem(identity_pem).map_err(|error| bad("the certificate and key", error))?;
    Ok(ClientBuilder::new().https_only(true).tls_certs_only(roots).identity(identity))
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: String,
    /// For messages.
    place: String,
}

type Answer<T> = Result<T, ClientError>;

impl Client {
    pub fn on_socket(path: &Path) -> Answer<Self> {
        Self::new(
            ClientBuilder::new().unix_socket(path).tls_certs_only([]).timeout(TIMEOUT),
            "http://localhost",
            path.display().to_string(),
        )
    }

    /// `identity_pem` has the client's certificate and key. Only `ca_pem` is trusted.
    pub fn over_tls(url: &str, ca_pem: &[u8], identity_pem: &[u8]) -> Answer<Self> {
        Self::new(mutual_tls(ca_pem, identity_pem)?.timeout(TIMEOUT), url, url.into())
    }

    /// Connects to `address`, and expects a certificate for the DNS name `name`. `timeout` is for each request.
    pub fn over_tls_at(
        name: &str,
        address: SocketAddr,
        ca_pem: &[u8],
        identity_pem: &[u8],
        timeout: Duration,
    ) -> Answer<Self> {
        // Anything else could lead the URL to another host.
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        let url = format!("https://{name}:{}", address.port());
        if !is_name || !reqwest::Url::parse(&url).is_ok_and(|url| url.domain().is_some()) {
            return Err(ClientError::Refused(format!("{name:?} is not a DNS name")));
        }
        let builder = mutual_tls(ca_pem, identity_pem)?.resolve(name, address).timeout(timeout);
        Self::new(builder, &url, name.into())
    }

    fn new(builder: ClientBuilder, base: &str, place: String) -> Answer<Self> {
        let builder = builder.no_proxy().redirect(reqwest::redirect::Policy::none());
        let http = builder
            .connect_timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| ClientError::Refused(with_causes(&error)))?;
        Ok(Self { http, base: base.trim_end_matches('/').into(), place })
    }

    pub async fn servers(&self) -> Answer<Vec<Server>> {
        self.send(self.to(Method::GET, "servers")).await
    }

    /// The process that answers asks its sources of users, and delivers, fetches and removes a message.
    pub async fn smoke_test(&self) -> Answer<SmokeTest> {
        self.send(self.to(Method::POST, "smoke-test")).await
    }

    pub async fn store(&self) -> Answer<StoreFormat> {
        self.send(self.to(Method::GET, "store")).await
    }

    pub async fn marks(&self) -> Answer<Vec<Mark>> {
        self.send(self.to(Method::GET, "marks")).await
    }

    pub async fn enable_mark(&self, request: &EnableMark) -> Answer<Mark> {
        self.send(self.to(Method::POST, "marks").json(request)).await
    }

    pub async fn connections(&self, filter: &ConnectionFilter) -> Answer<Connections> {
        self.send(self.to(Method::GET, "connections").query(filter)).await
    }

    /// Returns those that were ended.
    pub async fn end_connections(&self, filter: &ConnectionFilter) -> Answer<Connections> {
        self.send(self.to(Method::DELETE, "connections").query(filter)).await
    }

    pub async fn flush_auth(&self, request: &AuthFlush) -> Answer<AuthFlush> {
        self.send(self.to(Method::POST, "auth/flush").json(request)).await
    }

    pub async fn accounts(&self, paging: &Paging) -> Answer<Page<String>> {
        self.send(self.to(Method::GET, "accounts").query(paging)).await
    }

    pub async fn account(&self, account: &str) -> Answer<Account> {
        self.send(self.about(account, Method::GET, "account")).await
    }

    pub async fn object(&self, account: &str, object: &str, paging: &Paging) -> Answer<Page<ObjectKey>> {
        self.send(self.about(account, Method::GET, "account/object").query(&[("object", object)]).query(paging)).await
    }

    /// `None` removes it.
    pub async fn set_quota(&self, account: &str, quota: Option<Quota>) -> Answer<Account> {
        match quota {
            Some(quota) => self.send(self.about(account, Method::PUT, "account/quota").json(&quota)).await,
            None => self.send(self.about(account, Method::DELETE, "account/quota")).await,
        }
    }

    pub async fn trash(&self, account: &str, filter: &TrashFilter, paging: &Paging) -> Answer<Page<Removed>> {
        self.send(self.about(account, Method::GET, "account/trash").query(filter).query(paging)).await
    }

    pub async fn search(&self, account: &str, search: &Search) -> Answer<Found> {
        self.send(self.about(account, Method::GET, "account/search").query(search)).await
    }

    /// The account's archive, piece by piece.
    pub async fn export(&self, account: &str) -> Answer<Download> {
        // The time-out is for each piece instead.
        let request = self.about(account, Method::GET, "account/export").timeout(Duration::from_hours(24 * 365));
        let response = tokio::time::timeout(TIMEOUT, self.succeeded(request)).await.map_err(|_| self.silent())??;
        Ok(Download { client: self.clone(), response })
    }

    /// One call of a pass that runs at the caller's end.
    pub async fn transfer<T: DeserializeOwned>(&self, account: &str, call: Vec<u8>) -> Answer<T> {
        self.send(self.about(account, Method::POST, "account/transfer").body(call)).await
    }

    pub async fn reshards(&self) -> Answer<Reshards> {
        self.send(self.to(Method::GET, "reshards")).await
    }

    pub async fn push(&self) -> Answer<Push> {
        self.send(self.to(Method::GET, "push")).await
    }

    pub async fn backups(&self) -> Answer<Vec<crate::Backup>> {
        self.send(self.to(Method::GET, "backups")).await
    }

    pub async fn backup_status(&self) -> Answer<crate::BackupStatus> {
        self.send(self.to(Method::GET, "backups/status")).await
    }

    pub async fn take_over_backups(&self) -> Answer<crate::BackupStatus> {
        self.send(self.to(Method::POST, "backups/take-over")).await
    }

    pub async fn queue(&self, filter: &QueueFilter, limit: &Limit) -> Answer<Queue> {
        self.send(self.to(Method::GET, "queue").query(filter).query(limit)).await
    }

    pub async fn retry_queued(&self, filter: &QueueFilter) -> Answer<QueueChange> {
        self.send(self.to(Method::POST, "queue/retry").query(filter)).await
    }

    pub async fn drop_queued(&self, filter: &QueueFilter) -> Answer<QueueChange> {
        self.send(self.to(Method::DELETE, "queue").query(filter)).await
    }

    pub async fn plan(&self, spec: &JobSpec) -> Answer<Plan> {
        self.send(self.to(Method::POST, "plans").json(spec)).await
    }

    pub async fn apply(&self, plan: &str, idempotency: &Idempotency) -> Answer<Job> {
        self.send(self.to(Method::POST, &format!("plans/{}/apply", checked(plan)?)).query(idempotency)).await
    }

    /// For work that is not destructive.
    pub async fn submit(&self, spec: &JobSpec, idempotency: &Idempotency) -> Answer<Job> {
        self.send(self.to(Method::POST, "jobs").query(idempotency).json(spec)).await
    }

    pub async fn start_import(&self, request: &StartImport, idempotency: &Idempotency) -> Answer<Job> {
        self.send(self.to(Method::POST, "imports").query(idempotency).json(request)).await
    }

    pub async fn import_outcomes(&self, job: &str, paging: &Paging) -> Answer<Page<ImportOutcome>> {
        self.send(self.to(Method::GET, &format!("imports/{}", checked(job)?)).query(paging)).await
    }

    pub async fn jobs(&self, filter: &JobFilter, paging: &Paging) -> Answer<Page<Job>> {
        self.send(self.to(Method::GET, "jobs").query(filter).query(paging)).await
    }

    pub async fn job(&self, id: &str) -> Answer<Job> {
        self.send(self.to(Method::GET, &format!("jobs/{}", checked(id)?))).await
    }

    /// The job that this idempotency key has started, however long ago.
    pub async fn job_by_key(&self, key: &str) -> Answer<Option<Job>> {
        self.send(self.to(Method::GET, "job-by-key").query(&JobKey { key: key.into() })).await
    }

    pub async fn hold_batches(&self, hold: &Hold) -> Answer<Hold> {
        self.send(self.to(Method::PUT, "hold").json(hold)).await
    }

    pub async fn cancel(&self, id: &str) -> Answer<Job> {
        self.send(self.to(Method::POST, &format!("jobs/{}/cancel", checked(id)?))).await
    }

    pub async fn set_paused(&self, id: &str, paused: bool) -> Answer<Job> {
        let verb = if paused { "pause" } else { "resume" };
        self.send(self.to(Method::POST, &format!("jobs/{}/{verb}", checked(id)?))).await
    }

    fn to(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/{path}", self.base))
    }

    /// The name is in the query, where no text of it can become part of the path.
    fn about(&self, account: &str, method: Method, path: &str) -> RequestBuilder {
        self.to(method, path).query(&[("account", account)])
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Answer<T> {
        self.succeeded(request).await?.json().await.map_err(|error| self.failed(error))
    }

    fn failed(&self, error: reqwest::Error) -> ClientError {
        ClientError::Unavailable(format!("{}: {}", self.place, with_causes(&error.without_url())))
    }

    fn silent(&self) -> ClientError {
        ClientError::Unavailable(format!("{}: it has sent nothing for {} seconds", self.place, TIMEOUT.as_secs()))
    }

    async fn succeeded(&self, request: RequestBuilder) -> Answer<Response> {
        let response = request.send().await.map_err(|error| self.failed(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let why = response.json::<Problem>().await.map_or_else(|_| status.to_string(), |problem| problem.error);
        Err(match status {
            StatusCode::NOT_FOUND => ClientError::NotFound(why),
            StatusCode::SERVICE_UNAVAILABLE => ClientError::Unavailable(why),
            _ => ClientError::Refused(why),
        })
    }
}

pub struct Download {
    client: Client,
    response: Response,
}

impl Download {
    /// `None` at the end.
    pub async fn next(&mut self) -> Answer<Option<bytes::Bytes>> {
        let piece = tokio::time::timeout(TIMEOUT, self.response.chunk()).await.map_err(|_| self.client.silent())?;
        piece.map_err(|error| self.client.failed(error))
    }
}

fn checked(id: &str) -> Answer<&str> {
    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_id { Ok(id) } else { Err(ClientError::NotFound(format!("{id:?} is not the id of a job or a plan"))) }
}
