//! A question to each source of users, then one message through this process's LMTP and IMAP code
//! and the store, and out again.
//!
//! The test has servers of its own, on streams in memory. Only they know the reserved account, whose
//! name no source of users can give, and they count in no metric of deliveries or logins.

mod dialogue;

use std::sync::Arc;
use std::time::Duration;

use access::{Connection, Sessions};
use admin_api::SmokeTest;
use async_trait::async_trait;
use auth::{Answer, Backend, Purpose, Unavailable, User, Users};
use objects::{Clock, Random};
use prometheus_client::registry::Registry;
use store::{AccountName, Quota, Store};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use self::dialogue::{Dialogue, PEER};

const PATIENCE: Duration = Duration::from_secs(30);
/// Shorter, so that a silent source is named.
const PATIENCE_WITH_A_SOURCE: Duration = Duration::from_secs(20);
/// An older message is left over from a test that was cut short, even if clocks differ.
const ABANDONED_AFTER: Duration = Duration::from_mins(10);
const ADDRESS: &str = "smoke-test@shardpost.invalid";

/// The same fault gives the same text. The details are in the log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the smoke test could not {step}: {why}")]
pub struct SmokeFailure {
    step: &'static str,
    why: String,
}

#[derive(Clone)]
pub struct SmokeTester {
    store: Store,
    random: Arc<dyn Random>,
    host: String,
    sources: Option<Users>,
    lmtp: delivery::Server,
    imap: imap::Server,
}

impl SmokeTester {
    /// `sources` are those of the real users. A runner has none.
    pub fn new(
        store: Store,
        sources: Option<Users>,
        clock: Arc<dyn Clock>,
        random: Arc<dyn Random>,
        host: String,
    ) -> Self {
        let (users, unseen, max_message_size) = (Users::of(Arc::new(ReservedUser)), &mut Registry::default(), 1 << 20);
        let settings = delivery::Settings { hostname: host.clone(), max_message_size, ..Default::default() };
        let lmtp = delivery::Server::new(store.clone(), users.clone(), clock, settings, unseen);
        let settings = imap::Settings {
            spool: Default::default(),
            tls: None,
            allow_plaintext: true,
            max_message_size,
            sessions: Sessions::default(),
            options: Default::default(),
        };
        Self { imap: imap::Server::new(store.clone(), users, settings, unseen), lmtp, store, random, host, sources }
    }

    /// Any number of processes may run it at once.
    pub async fn run(&self) -> Result<SmokeTest, SmokeFailure> {
        let started = Instant::now();
        let result = self.steps(started + PATIENCE).await;
        result.inspect_err(|error| tracing::warn!(event = "smoke_test_failed", %error, "the smoke test failed"))?;
        let milliseconds = started.elapsed().as_millis() as u64;
        Ok(SmokeTest { host: self.host.clone(), version: env!("CARGO_PKG_VERSION").into(), milliseconds })
    }

    async fn steps(&self, deadline: Instant) -> Result<(), SmokeFailure> {
        if let Some(sources) = &self.sources {
            step("ask the sources of users", deadline, sources.probe(ADDRESS, PATIENCE_WITH_A_SOURCE)).await?;
        }
        let id = format!("{:016x}.{ADDRESS}", self.random.next_u64());
        let message = format!(
            "From: <{ADDRESS}>\r\nSubject: Smoke test\r\nMessage-ID: <{id}>\r\n\
             Content-Type: text/plain; charset=utf-8\r\n\r\nGr\u{fc}\u{df}e\r\n"
        );
        // First too, so that tests which keep failing halfway do not pile up messages.
        step("prepare the reserved account", deadline, self.clear()).await?;
        step("deliver the message by LMTP", deadline, self.deliver(&message)).await?;

        let server = self.imap.clone();
        let mut imap = Dialogue::with(async move |stream| {
            server.serve(Connection::new(stream, PEER), CancellationToken::new()).await
        });
        let uid = step("find the message by IMAP", deadline, find(&mut imap, &id)).await?;
        let fetched = step("fetch the message by IMAP", deadline, fetch(&mut imap, uid, &message)).await;
        let removed = step("expunge the message by IMAP", deadline, expunge(&mut imap, uid)).await;
        fetched.and(removed)?;
        step("remove the message for good", deadline, self.clear()).await
    }

    async fn clear(&self) -> Result<(), String> {
        self.store.clear_smoke_test_account(ABANDONED_AFTER).await.map_err(|error| {
            tracing::warn!(%error, "cannot clear the account of the smoke test");
            // Their texts name objects, which differ each time.
            match error {
                store::Error::Unavailable(_) => "the storage is unavailable".into(),
                store::Error::Damaged(_) => "stored data is damaged".into(),
                other => other.to_string(),
            }
        })
    }

    async fn deliver(&self, message: &str) -> Result<(), String> {
        let server = self.lmtp.clone();
        let mut lmtp = Dialogue::with(async move |stream| {
            server.serve(Connection::new(stream, PEER), CancellationToken::new()).await
        });
        lmtp.lmtp("", "220").await?;
        lmtp.lmtp("LHLO shardpost.invalid\r\n", "250").await?;
        lmtp.lmtp("MAIL FROM:<> BODY=8BITMIME\r\n", "250").await?;
        lmtp.lmtp(&format!("RCPT TO:<{ADDRESS}>\r\n"), "250").await?;
        lmtp.lmtp("DATA\r\n", "354").await?;
        lmtp.lmtp(&format!("{message}.\r\n"), "250").await
    }
}

async fn step<T>(
    step: &'static str,
    deadline: Instant,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, SmokeFailure> {
    let too_slow = |_| Err(format!("the test took more than {} seconds", PATIENCE.as_secs()));
    timeout_at(deadline, work).await.unwrap_or_else(too_slow).map_err(|why| SmokeFailure { step, why })
}

async fn find(imap: &mut Dialogue, id: &str) -> Result<u32, String> {
    imap.imap(&format!("LOGIN {ADDRESS} none")).await?;
    imap.imap("SELECT INBOX").await?;
    let responses = imap.imap(&format!("UID SEARCH HEADER Message-ID {id}")).await?;
    let uid = responses.lines().find_map(|line| line.strip_prefix("* SEARCH ")?.parse().ok());
    uid.ok_or_else(|| "it is not in the inbox exactly once".into())
}

async fn fetch(imap: &mut Dialogue, uid: u32, sent: &str) -> Result<(), String> {
    let responses = imap.imap(&format!("UID FETCH {uid} BODY.PEEK[]")).await?;
    let literal = responses.split_once("}\r\n").and_then(|(announcement, rest)| {
        let length: usize = announcement.rsplit_once('{')?.1.parse().ok()?;
        rest.get(..length)
    });
    match literal.and_then(|fetched| fetched.strip_suffix(sent)) {
        Some(trace) if trace.starts_with("Return-Path:") => Ok(()),
        _ => Err("it differs from what was delivered".into()),
    }
}

async fn expunge(imap: &mut Dialogue, uid: u32) -> Result<(), String> {
    imap.imap(&format!("UID STORE {uid} +FLAGS.SILENT (\\Deleted)")).await?;
    imap.imap(&format!("UID EXPUNGE {uid}")).await.map(drop)
}

struct ReservedUser;

#[async_trait]
impl Backend for ReservedUser {
    fn name(&self) -> &'static str {
        "smoke_test"
    }

    async fn ask(&self, _: &str, _: Purpose<'_>) -> Result<Answer, Unavailable> {
        Ok(Answer::Accepted(User { account: AccountName::smoke_test(), quota: Quota::default(), groups: Vec::new() }))
    }
}
