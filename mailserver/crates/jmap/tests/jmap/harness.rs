use std::sync::Arc;
use std::time::Duration;

use access::Connection;
use auth::Users;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use jmap::{Server, Settings};
use serde_json::{Value, json};
use store::testing::{Cluster, Process};
use store::{Account, AccountName, Grantee, Identifier, MailboxId, MailboxPath, Quota, Rights, RightsUpdate};
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

pub const ALICE: &str = "alice@example.org";
pub const BOB: &str = "bob@example.org";
/// Has a quota of two messages.
pub const CAROL: &str = "carol@example.org";
pub const MAX_UPLOAD: usize = 600 << 10;
pub const INBOX: MailboxId = MailboxId::INBOX;
pub const ABROAD: &str = "dave@example.net";
const USERS: &str = "dave@example.net:{PLAIN}secret\nalice@example.org:{PLAIN}secret\nbob@example.org:{PLAIN}secret\n\
    carol@example.org:{PLAIN}secret::::::userdb_quota_rule=*:messages=2";
const CAPABILITIES: [&str; 5] = ["core", "mail", "submission", "vacationresponse", "quota"];

pub struct Site {
    pub processes: Vec<Process>,
    pub servers: Vec<Server>,
    pub shutdown: CancellationToken,
    pub sessions: access::Sessions,
    _cluster: Cluster,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// Messages with the same topic are in one thread.
pub fn mail(topic: impl std::fmt::Display, text: &str) -> String {
    format!(
        "From: Bob <bob@example.org>\r\nReferences: <{topic}@example.org>\r\nSubject: about {topic}\r\n\r\n{text}\r\n"
    )
}

pub fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

impl Site {
    pub async fn new() -> Self {
        Self::with(|_, _| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Settings, &mut store::Settings)) -> Self {
        let mut settings = Settings {
            public_url: None,
            forwarding_proxies: Default::default(),
            cors_origins: Vec::new(),
            allow_plaintext: false,
            hostname: "mail.example.org".into(),
            max_message_size: 1 << 20,
            max_upload_size: MAX_UPLOAD as u64,
            uploads: store::UploadLimits { lifetime: Duration::from_hours(2), max_bytes: 1 << 20 },
            shared_prefix: MailboxPath::new(["Other Users"]).ok(),
            sharing: Default::default(),
            spool: Default::default(),
            sending_rate: Default::default(),
            max_request_reads: 1 << 30,
            sessions: Default::default(),
            random: Arc::new(objects::SeededRandom::new(1)),
        };
        let mut store = store::Settings {
            chunk_size: (64 << 10).try_into().unwrap(),
            submissions: Some(Default::default()),
            ..Default::default()
        };
        adjust(&mut settings, &mut store);
        let (cluster, users, mut processes, mut servers) =
            (Cluster::new(1), Users::from_passwd(USERS).unwrap(), Vec::new(), Vec::new());
        for _ in 0..2 {
            let mut process = cluster.start(store.clone()).await.unwrap();
            servers.push(Server::new(process.store.clone(), users.clone(), settings.clone(), &mut process.metrics));
            processes.push(process);
        }
        Self { processes, servers, shutdown: CancellationToken::new(), sessions: settings.sessions, _cluster: cluster }
    }

    /// The peer is only what the server is told: the stream is in memory.
    pub fn connect(&self, server: usize, peer: &str) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(64 << 10);
        let (server, shutdown, connection) =
            (self.servers[server].clone(), self.shutdown.clone(), Connection::new(theirs, peer.parse().unwrap()));
        tokio::spawn(async move { server.serve(connection, shutdown).await });
        ours
    }

    /// `line` is the method and the target.
    pub async fn open(
        &self,
        (server, peer): (usize, &str),
        line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Response<Incoming> {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(self.connect(server, peer))).await.unwrap();
        tokio::spawn(connection);
        let (method, target) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(target).header("host", "mail.example.org");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        sender.send_request(request.body(Full::new(body.into())).unwrap()).await.unwrap()
    }

    pub async fn send(
        &self,
        from: (usize, &str),
        line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Reply {
        let (head, body) = self.open(from, line, headers, body).await.into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.collect().await.unwrap().to_bytes() }
    }

    pub async fn log_in(&self, server: usize, user: &'static str) -> Client<'_> {
        let mut client = Client { site: self, server, user, account: String::new() };
        client.account = text(&client.session().await["primaryAccounts"]["urn:ietf:params:jmap:mail"]);
        client
    }

    pub async fn alice(&self) -> Client<'_> {
        self.log_in(0, ALICE).await
    }

    /// As another protocol on the second server has it.
    pub fn account(&self, user: &str) -> Account {
        self.processes[1].store.account(&AccountName::new(user).unwrap(), Quota::default())
    }

    /// To Alice, through the second server. Returns the Email's id.
    pub async fn deliver(&self, mailbox: MailboxId, message: impl AsRef<[u8]>) -> String {
        let content = store::testing::incoming(&self.processes[1].store, message.as_ref()).await.unwrap();
        let filing = store::Filing { content, targets: [(mailbox, Default::default())].into(), received: None };
        let account = self.account(ALICE);
        account.object_ids().await.unwrap().email(account.file(vec![filing]).await.unwrap()[0].message)
    }

    /// Of Alice, by both its ids. It is made if it is missing.
    pub async fn mailbox(&self, name: &str) -> (MailboxId, String) {
        let (account, path) = (self.account(ALICE), MailboxPath::new(name.split('/')).unwrap());
        let id = match account.mailboxes().await.unwrap().find(&path) {
            Some(mailbox) => mailbox.id,
            None => account.create_mailbox(&path).await.unwrap(),
        };
        (id, account.object_ids().await.unwrap().mailbox(id))
    }

    /// One of Alice's, with Bob.
    pub async fn share(&self, mailbox: MailboxId, rights: Rights) {
        let identifier = Identifier { grantee: Grantee::User(AccountName::new(BOB).unwrap()), is_negative: false };
        self.account(ALICE).update_rights(mailbox, identifier, RightsUpdate::Set(rights)).await.unwrap();
    }

    /// The first server's operations for some work.
    pub async fn cost<T>(&self, work: impl Future<Output = T>) -> (T, u64) {
        let process = &self.processes[0];
        process.store.settle().await;
        let (before, result) = (process.meter.counts().total(), work.await);
        (result, process.meter.counts().total() - before)
    }

    pub async fn check(&self) {
        for process in &self.processes {
            process.store.settle().await;
        }
        store::testing::check(&self.account(ALICE)).await.unwrap();
    }
}

#[derive(Clone)]
pub struct Client<'a> {
    site: &'a Site,
    server: usize,
    user: &'static str,
    pub account: String,
}

impl Client<'_> {
    /// The same user in another account.
    pub fn visiting(&self, other: &Self) -> Self {
        Self { account: other.account.clone(), ..self.clone() }
    }

    pub async fn send(&self, line: &str, body: impl Into<Bytes>) -> Reply {
        let headers = [("authorization", &*basic(self.user, "secret")), ("content-type", "application/json")];
        self.site.send((self.server, "127.0.0.1:1"), line, &headers, body).await
    }

    pub async fn session(&self) -> Value {
        self.send("GET /.well-known/jmap", "").await.json()
    }

    /// Returns the responses. Each call gets the `accountId`, unless it has one.
    pub async fn request(&self, mut calls: Value) -> Vec<Value> {
        for call in calls.as_array_mut().unwrap() {
            call[1].as_object_mut().unwrap().entry("accountId").or_insert(self.account.as_str().into());
        }
        let request =
            json!({ "using": CAPABILITIES.map(|name| format!("urn:ietf:params:jmap:{name}")), "methodCalls": calls });
        let reply = self.send("POST /jmap/api", request.to_string()).await;
        assert_eq!(reply.status, 200, "{:?}", reply.body);
        reply.json()["methodResponses"].as_array().unwrap().clone()
    }

    /// The response's arguments, or the error's type.
    pub async fn try_call(&self, method: &str, arguments: Value) -> Result<Value, String> {
        let response = self.request(json!([[method, arguments, "0"]])).await.remove(0);
        if response[0] == method { Ok(response[1].clone()) } else { Err(text(&response[1]["type"])) }
    }

    pub async fn call(&self, method: &str, arguments: Value) -> Value {
        self.try_call(method, arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{error} for {method} {arguments}"))
    }

    /// `null` if it is not found.
    pub async fn get(&self, kind: &str, id: &str, properties: &[&str]) -> Value {
        self.call(&format!("{kind}/get"), json!({ "ids": [id], "properties": properties })).await["list"][0].clone()
    }

    pub async fn state(&self, kind: &str) -> String {
        text(&self.call(&format!("{kind}/get"), json!({ "ids": [] })).await["state"])
    }

    /// What the server has set, or the error's type.
    pub async fn create(&self, kind: &str, record: Value) -> Result<Value, String> {
        let response = self.call(&format!("{kind}/set"), json!({ "create": { "new": record } })).await;
        response["created"].get("new").cloned().ok_or_else(|| text(&response["notCreated"]["new"]["type"]))
    }

    /// `ok`, or the error's type.
    pub async fn update(&self, kind: &str, id: &str, patch: Value) -> String {
        let response = self.call(&format!("{kind}/set"), json!({ "update": { id: patch } })).await;
        if response["updated"].get(id).is_some() { "ok".into() } else { text(&response["notUpdated"][id]["type"]) }
    }

    /// Likewise.
    pub async fn destroy(&self, kind: &str, id: &str) -> String {
        let response = self.call(&format!("{kind}/set"), json!({ "destroy": [id] })).await;
        if response["destroyed"] == json!([id]) { "ok".into() } else { text(&response["notDestroyed"][id]["type"]) }
    }

    pub async fn find(&self, filter: Value) -> Vec<String> {
        strings(
            &self.call("Email/query", json!({ "filter": filter, "sort": [{ "property": "receivedAt" }] })).await["ids"],
        )
    }

    pub async fn upload(&self, bytes: impl Into<Bytes>) -> String {
        text(&self.send(&format!("POST /jmap/upload/{}", self.account), bytes).await.json()["blobId"])
    }

    pub async fn download(&self, blob: &str) -> Reply {
        self.send(&format!("GET /jmap/download/{}/{blob}/name?type=text/plain", self.account), "").await
    }
}
