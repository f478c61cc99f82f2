//! What the clients of one server see when another process locks an account, on a paused clock.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::sync::Arc;
use std::time::Duration;

use access::{Connection, Sessions};
use admin::RollCall;
use auth::Users;
use objects::{SeededRandom, SimulatedClock};
use store::testing::{self, Cluster, Process};
use store::{Account, AccountName, MailboxId, Quota};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const USERS: &str = "alice@example.org:{PLAIN}a\nbob@example.org:{PLAIN}b";
const PEER: &str = "127.0.0.1:1";
const LOCK_LIFE: Duration = Duration::from_secs(45);
const BUFFER: usize = 16 << 10;

struct Site {
    runner: Process,
    imap: imap::Server,
    lmtp: delivery::Server,
}

struct Client {
    stream: BufReader<DuplexStream>,
    serving: JoinHandle<()>,
}

impl Site {
    async fn new() -> Self {
        let (cluster, sessions) = (Cluster::new(1), Sessions::default());
        let Process { store, mut metrics, .. } = cluster.start(store::Settings::default()).await.unwrap();
        let roll_call = RollCall::open(store.clone(), Arc::new(SeededRandom::new(1)), sessions.clone(), "host".into());
        tokio::spawn(roll_call.await.unwrap().listen(store.broadcasts().await.unwrap()));

        let users = Users::from_passwd(USERS).unwrap();
        let max_message_size = 1 << 20;
        let settings = imap::Settings {
            spool: Default::default(),
            tls: None,
            allow_plaintext: false,
            max_message_size,
            sessions,
            options: Default::default(),
        };
        let imap = imap::Server::new(store.clone(), users.clone(), settings, &mut metrics);
        let clock = Arc::new(SimulatedClock::starting_at(store.now()));
        let settings = delivery::Settings { hostname: "host".into(), max_message_size, ..Default::default() };
        let lmtp = delivery::Server::new(store, users, clock, settings, &mut metrics);
        Self { runner: cluster.start(store::Settings::default()).await.unwrap(), imap, lmtp }
    }

    fn account(&self, name: &str) -> Account {
        self.runner.store.account(&AccountName::new(&format!("{name}@example.org")).unwrap(), Quota::default())
    }

    async fn lock_alice(&self) -> Account {
        self.account("alice").lock("job", "recount", LOCK_LIFE).await.unwrap()
    }

    async fn give_alice(&self, message: &[u8]) {
        let content = testing::incoming(&self.runner.store, message).await.unwrap();
        self.account("alice").append(MailboxId::INBOX, vec![content.into()]).await.unwrap();
    }

    fn imap(&self) -> Client {
        let ((ours, theirs), server) = (tokio::io::duplex(BUFFER), self.imap.clone());
        let connection = Connection::new(theirs, PEER.parse().unwrap());
        let serving = tokio::spawn(async move { server.serve(connection, CancellationToken::new()).await });
        Client { stream: BufReader::new(ours), serving }
    }

    async fn inbox_of(&self, login: &str) -> Client {
        let mut client = self.imap();
        for command in [&format!("LOGIN {login}"), "SELECT INBOX"] {
            assert!(client.command(command).await.starts_with("OK "));
        }
        client
    }

    fn lmtp(&self) -> Client {
        let ((ours, theirs), server) = (tokio::io::duplex(BUFFER), self.lmtp.clone());
        let serving = tokio::spawn(async move {
            server.serve(Connection::new(theirs, PEER.parse().unwrap()), CancellationToken::new()).await
        });
        Client { stream: BufReader::new(ours), serving }
    }
}

impl Client {
    async fn send(&mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).await.unwrap();
    }

    async fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stream.read_line(&mut line).await.unwrap() > 0, "the connection was closed");
        line.trim_end().into()
    }

    /// The rest of the next line that starts like this.
    async fn skip_to(&mut self, start: &str) -> String {
        loop {
            if let Some(rest) = self.line().await.strip_prefix(start) {
                return rest.into();
            }
        }
    }

    async fn command(&mut self, command: &str) -> String {
        self.send(&format!("tag {command}\r\n")).await;
        self.skip_to("tag ").await
    }

    async fn deliver_to_both(&mut self) -> [String; 2] {
        self.send("MAIL FROM:<>\r\nRCPT TO:<alice@example.org>\r\nRCPT TO:<bob@example.org>\r\nDATA\r\n").await;
        self.skip_to("354").await;
        self.send("Subject: hello\r\n\r\n.\r\n").await;
        [self.line().await, self.line().await]
    }
}

#[tokio::test(start_paused = true)]
async fn lmtp_defers_only_the_locked_recipient_and_only_while_the_lock_lasts() {
    let site = Site::new().await;
    let mut mta = site.lmtp();
    mta.send("LHLO mx.example.org\r\n").await;
    let holder = site.lock_alice().await;
    let [alice, bob] = mta.deliver_to_both().await;
    assert_eq!(alice, "451 4.2.1 Mailbox maintenance in progress");
    assert!(bob.starts_with("250 "), "{bob}");
    assert_eq!(holder.usage().await.unwrap().messages, 0);

    holder.unlock().await.unwrap();
    assert!(mta.deliver_to_both().await.iter().all(|reply| reply.starts_with("250 ")));
    for (name, messages) in [("alice", 1), ("bob", 2)] {
        assert_eq!(site.account(name).usage().await.unwrap().messages, messages);
        assert_eq!(testing::intents(&site.account(name)).await.unwrap(), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn imap_refuses_every_command_on_a_locked_account_and_changes_nothing() {
    let site = Site::new().await;
    site.give_alice(b"Subject: hello\r\n\r\n").await;
    let mut client = site.inbox_of("alice@example.org a").await;
    let holder = site.lock_alice().await;
    let before = holder.mailboxes().await.unwrap();
    // No time passes, so the notice that closes the connection has not come yet.
    for command in [
        "NOOP",
        "LIST \"\" *",
        "STATUS Sent (MESSAGES)",
        "FETCH 1 BODY[]",
        "UID SEARCH ALL",
        "STORE 1 +FLAGS \\Deleted",
        "COPY 1 Sent",
        "MOVE 1 Sent",
        "EXPUNGE",
        "APPEND INBOX {2+}\r\nhi",
        "CREATE New",
        "RENAME Sent Old",
        "DELETE Junk",
        "SUBSCRIBE New",
        "SELECT INBOX",
    ] {
        let answer = client.command(command).await;
        let is_refused = answer.starts_with("NO [UNAVAILABLE] ") && answer.ends_with("Mailbox maintenance in progress");
        assert!(is_refused, "{command}: {answer}");
    }
    assert!(before.iter().eq(holder.mailboxes().await.unwrap().iter()));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_comes_during_the_lock_is_refused_until_it_ends() {
    let site = Site::new().await;
    site.lock_alice().await;
    sleep(LOCK_LIFE / 2).await;
    let mut client = site.imap();
    assert!(client.command("LOGIN alice@example.org a").await.starts_with("OK "));
    assert_eq!(client.command("SELECT INBOX").await, "NO [UNAVAILABLE] SELECT failed: Mailbox maintenance in progress");
    sleep(LOCK_LIFE).await;
    assert!(client.command("SELECT INBOX").await.starts_with("OK "));
}

#[tokio::test(start_paused = true)]
async fn within_five_seconds_every_connection_of_the_account_is_closed_whatever_it_is_doing() {
    // The lock comes just after a look at the notices, between two, and just before one.
    for offset in [1, 1000, 1999].map(Duration::from_millis) {
        let site = Site::new().await;
        site.give_alice(&vec![b'x'; 20 * BUFFER]).await;
        let mut clients = Vec::new();
        for (unfinished, is_told) in [
            ("", true),
            ("a IDLE\r\n", true),
            ("a APPEND INBOX {100+}\r\nhalf", false),
            ("a FETCH 1 BODY[]\r\n", false),
        ] {
            let mut client = site.inbox_of("alice@example.org a").await;
            client.send(unfinished).await;
            clients.push((client, unfinished, is_told));
        }
        let mut bob = site.inbox_of("bob@example.org b").await;
        sleep(offset).await;
        assert!(clients.iter().all(|(client, ..)| !client.serving.is_finished()));

        site.lock_alice().await;
        sleep(Duration::from_secs(5)).await;
        for (mut client, unfinished, is_told) in clients {
            assert!(client.serving.is_finished(), "{unfinished:?} is still open");
            let mut rest = String::new();
            client.stream.read_to_string(&mut rest).await.unwrap();
            assert!(!is_told || rest.ends_with("* BYE [UNAVAILABLE] Mailbox maintenance in progress\r\n"), "{rest}");
        }
        assert!(bob.command("NOOP").await.starts_with("OK "));
    }
}

#[tokio::test(start_paused = true)]
async fn who_logs_in_after_a_short_lock_is_not_closed_by_word_of_it() {
    let site = Site::new().await;
    let mut before = site.inbox_of("alice@example.org a").await;
    site.lock_alice().await.unlock().await.unwrap();
    tokio::time::sleep(Duration::from_millis(1)).await;
    let mut after = site.inbox_of("alice@example.org a").await;
    before.skip_to("* BYE").await;
    assert!(after.command("NOOP").await.starts_with("OK "));
}
