use std::time::Duration;

use access::Connection;
use auth::Users;
use imap::{Server, Settings};
use objects::{Error, Fault};
use store::testing::{Cluster, Process};
use store::{Account, AccountName, MailboxId, Quota};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio_util::sync::CancellationToken;

pub const MAX_MESSAGE: u64 = 3 << 20;
pub const CHUNK: u32 = 256 << 10;
const USERS: &str = "alice:{PLAIN}secret\nbob:{PLAIN}a\"b\\c::::::userdb_quota_rule=*:messages=1\n\
    carol:{PLAIN}secret::::::userdb_acl_groups=Staff,other\ndave@example.org:{PLAIN}secret\n$staff:{PLAIN}secret\n\
    caroline:{PLAIN}secret::::::user=carol\nerin@example.net:{PLAIN}secret::::::userdb_acl_groups=staff";
/// On the paused clock. Shorter than the store's poll, so that a lost wake-up fails a test.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Site {
    pub cluster: Cluster,
    pub processes: Vec<Process>,
    servers: Vec<Server>,
    pub shutdown: CancellationToken,
}

impl Site {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        Self::on_store(store::Settings::default(), adjust).await
    }

    pub async fn on_store(store: store::Settings, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings {
            tls: None,
            allow_plaintext: false,
            max_message_size: MAX_MESSAGE,
            sessions: Default::default(),
            spool: Default::default(),
            options: Default::default(),
        };
        adjust(&mut settings);
        let users = Users::from_passwd(USERS).unwrap();
        let (cluster, mut processes, mut servers) = (Cluster::new(1), Vec::new(), Vec::new());
        for _ in 0..2 {
            let store_settings = store::Settings { chunk_size: CHUNK.try_into().unwrap(), ..store.clone() };
            let mut process = cluster.start(store_settings).await.unwrap();
            servers.push(Server::new(process.store.clone(), users.clone(), settings.clone(), &mut process.metrics));
            processes.push(process);
        }
        Self { cluster, processes, servers, shutdown: CancellationToken::new() }
    }

    /// The peer is only what the server is told: the stream is in memory. The greeting is unread.
    pub fn connect_from(&self, server: usize, peer: &str) -> Client {
        let (ours, theirs) = tokio::io::duplex(16 << 10);
        let (server, shutdown) = (self.servers[server].clone(), self.shutdown.clone());
        let connection = Connection::new(theirs, peer.parse().unwrap());
        tokio::spawn(async move { server.serve(connection, shutdown).await });
        Client(BufReader::new(ours))
    }

    pub async fn connect(&self, server: usize) -> Client {
        let mut client = self.connect_from(server, "127.0.0.1:1");
        client.talk("S: * OK …").await;
        client
    }

    pub async fn log_in(&self, server: usize) -> Client {
        self.log_in_as(server, "alice").await
    }

    pub async fn log_in_as(&self, server: usize, user: &str) -> Client {
        let mut client = self.connect(server).await;
        client.ok(&format!("LOGIN {user} secret")).await;
        client
    }

    pub async fn select(&self, server: usize) -> Client {
        let mut client = self.log_in(server).await;
        client.ok("SELECT INBOX").await;
        client
    }

    /// A client in an inbox with these messages, none of them recent.
    pub async fn inbox_with(&self, messages: &[impl AsRef<[u8]>]) -> Client {
        for message in messages {
            self.deliver(message).await;
        }
        let mut client = self.select(0).await;
        client.ok("SELECT INBOX").await;
        client
    }

    /// A client in an inbox of `messages << times`, made by copying.
    pub async fn doubled_inbox(&self, messages: usize, times: usize) -> Client {
        let mut client = self.inbox_with(&numbered(messages)).await;
        for _ in 0..times {
            client.ok("COPY 1:* INBOX").await;
        }
        client
    }

    pub fn alice(&self) -> Account {
        self.processes[1].store.account(&AccountName::new("alice").unwrap(), Quota::default())
    }

    /// Through the second server.
    pub async fn deliver(&self, message: impl AsRef<[u8]>) {
        let content = store::testing::incoming(&self.processes[1].store, message.as_ref()).await.unwrap();
        self.alice().append(MailboxId::INBOX, vec![content.into()]).await.unwrap();
    }

    /// Fails the first server's operations for which `when` holds.
    pub fn fail(&self, when: impl Fn(&objects::Call<'_>) -> bool + Send + Sync + 'static) {
        let fault = Fault::Fail(Error::Unavailable("no route to the OSD".into()));
        self.processes[0].client.set_hook(move |call| when(call).then(|| fault.clone()));
    }

    pub async fn check(&self) {
        store::testing::check(&self.alice()).await.unwrap();
    }
}

pub struct Client<S = DuplexStream>(pub BufReader<S>);

impl<S: AsyncRead + AsyncWrite + Unpin> Client<S> {
    /// `C:` lines are sent, neighbours in one write. `S:` lines must be the next lines received,
    /// with `…` for any text.
    pub async fn talk(&mut self, script: &str) {
        let mut unsent = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (side, text) = (&line[..2], line.get(3..).unwrap_or_default());
            if side == "C:" {
                unsent += &format!("{text}\r\n");
                continue;
            }
            self.send(std::mem::take(&mut unsent)).await;
            let received = self.line().await;
            assert!(side == "S:" && fits(text, &received), "expected {text:?}\nreceived {received:?}");
        }
        self.send(unsent).await;
    }

    /// The untagged responses to a command that must succeed.
    pub async fn ok(&mut self, command: &str) -> Vec<String> {
        let (lines, completion) = self.run(command).await;
        assert!(completion.starts_with("OK "), "{command}: {completion}");
        lines
    }

    /// A command that must get only this tagged response.
    pub async fn refused(&mut self, command: &str, expected: &str) {
        let (lines, completion) = self.run(command).await;
        assert!(lines.is_empty() && fits(expected, &completion), "{command:.80}: {lines:?} {completion}");
    }

    /// Fails if anything comes unasked, once all that is under way has happened.
    pub async fn hears_nothing(&mut self) {
        if let Ok(bytes) = tokio::time::timeout(PATIENCE, self.0.fill_buf()).await {
            panic!("received {:?}", String::from_utf8_lossy(bytes.unwrap()));
        }
    }

    pub async fn run(&mut self, command: &str) -> (Vec<String>, String) {
        self.send(format!("tag {command}\r\n")).await;
        let mut lines = Vec::new();
        loop {
            let line = self.line().await;
            match line.strip_prefix("tag ") {
                Some(completion) => return (lines, completion.to_owned()),
                None => lines.push(line),
            }
        }
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    pub async fn line(&mut self) -> String {
        let mut line = Vec::new();
        tokio::time::timeout(PATIENCE, self.0.read_until(b'\n', &mut line)).await.expect("a response").unwrap();
        String::from_utf8_lossy(line.strip_suffix(b"\r\n").expect("a whole line")).into_owned()
    }

    /// The literal that ends the first line of the one response to a FETCH.
    pub async fn literal(&mut self, command: &str) -> Vec<u8> {
        self.send(format!("tag {command}\r\n")).await;
        let line = self.line().await;
        let mut bytes = vec![0; line.rsplit('{').next().unwrap().trim_end_matches('}').parse().expect(&line)];
        self.0.read_exact(&mut bytes).await.unwrap();
        self.talk("S: )\nS: tag OK …").await;
        bytes
    }

    /// All that comes until the server closes.
    pub async fn rest(&mut self) -> String {
        let mut rest = Vec::new();
        self.0.read_to_end(&mut rest).await.unwrap();
        String::from_utf8_lossy(&rest).into_owned()
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('…') else { return pattern == text };
    text.strip_prefix(head)
        .is_some_and(|rest| (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|rest| fits(tail, rest)))
}

pub fn numbered(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("Subject: {number}\r\n\r\nbody {number}\r\n")).collect()
}

pub const TEXT_AND_IMAGE: &str = "From: Ann <ann@example.org>\r\nTo: user@example.com, Team: b@example.org;\r\n\
    Subject: A \"photo\"\r\nDate: Sat, 24 Mar 2007 23:30:00 -0500\r\nMessage-ID: <1@example.org>\r\n\
    Content-Type: multipart/mixed; boundary=b\r\n\r\n\
    --b\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Language: en\r\n\r\nLook\r\n\r\n\
    --b\r\nContent-Type: image/png; name=a.png\r\nContent-Transfer-Encoding: base64\r\nContent-ID: <a>\r\n\
    Content-Disposition: attachment; filename=a.png\r\n\r\nAAAA\r\n--b--\r\n";
