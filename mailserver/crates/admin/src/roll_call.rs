//! Connections are known only to their own process. So one process broadcasts a question, and each
//! writes its answer into an index. This also closes the connections of an account that is locked.

use std::sync::Arc;
use std::time::Duration;

use access::{Ending, Sessions};
use admin_api::{Connection, ConnectionFilter, Connections};
use objects::Random;
use serde::{Deserialize, Serialize};
use store::{Broadcast, Broadcasts, Error, Index, Store};
use tokio::time::{Instant, sleep};

const MAX_NOTICE_AGE: Duration = Duration::from_secs(5);
const TOPIC: &str = "roll_call";
const MAX_LISTED: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(6);
/// Answers that came too late for their question are removed by a later one.
const STALE_SECONDS: i64 = 600;

#[derive(Serialize, Deserialize)]
struct Question {
    /// Starts with the time.
    id: String,
    filter: ConnectionFilter,
    end: bool,
}

#[derive(Clone)]
pub struct RollCall {
    store: Store,
    random: Arc<dyn Random>,
    answers: Index,
    sessions: Sessions,
    host: String,
}

impl RollCall {
    pub async fn open(store: Store, random: Arc<dyn Random>, sessions: Sessions, host: String) -> Result<Self, Error> {
        Ok(Self { answers: store.index("roll_call", 1).await?, store, random, sessions, host })
    }

    /// Every registered process must run this. It never returns.
    pub async fn listen(self, mut notices: Broadcasts) {
        // Apart, so that a slow answer cannot hold up the closing of connections.
        let mut answering = tokio::task::JoinSet::new();
        loop {
            let Broadcast { topic, text, sent } = notices.next().await;
            while answering.try_join_next().is_some() {}
            if topic == Broadcast::ACCOUNT_LOCKED {
                // A short lock may have ended by now, and who has come since is left alone. The sender's clock
                // is believed only so far.
                let locked_at = sent.max(self.store.now().as_microsecond() - MAX_NOTICE_AGE.as_micros() as i64);
                let was_open = |session: &access::Session| session.since.as_microsecond() <= locked_at;
                self.sessions.end(Ending::Maintenance, |session| session.account.as_str() == text && was_open(session));
            } else if let Some(question) =
                serde_json::from_str(&text).ok().filter(|_| topic == TOPIC && answering.len() < 16)
            {
                answering.spawn(self.clone().answer(question));
            }
        }
    }

    async fn answer(self, Question { id, filter, end }: Question) {
        let process = self.store.process_id();
        let id_of = |session: &access::Session| format!("{process}-{}", session.number);
        let chosen = |session: &access::Session| {
            filter.account.as_ref().is_none_or(|account| session.account.as_str() == account)
                && filter.id.as_ref().is_none_or(|id| id_of(session) == *id)
        };
        let sessions = if end { self.sessions.end(Ending::Administrator, chosen) } else { self.sessions.list(chosen) };
        let describe = |session: &access::Session| Connection {
            id: id_of(session),
            host: self.host.clone(),
            protocol: session.protocol.into(),
            account: session.account.to_string(),
            peer: session.peer.to_string(),
            tls: session.tls,
            since: session.since,
        };
        let answer = Connections {
            connections: sessions.iter().take(MAX_LISTED).map(describe).collect(),
            cut_short: (sessions.len() > MAX_LISTED).then(|| self.host.clone()).into_iter().collect(),
            silent: Vec::new(),
        };
        if let Err(error) =
            self.answers.set(&format!("{id}/{process}"), &serde_json::to_string(&answer).unwrap_or_default()).await
        {
            tracing::warn!(%error, "cannot answer a roll call");
        }
    }

    pub(crate) async fn ask(&self, filter: ConnectionFilter, end: bool) -> Result<Connections, Error> {
        let now = self.store.now().as_second();
        let id = format!("{now:012}.{:016x}", self.random.next_u64());
        let mut awaited = self.store.servers().await?;
        let text = serde_json::to_string(&Question { id: id.clone(), filter, end }).unwrap_or_default();
        self.store.broadcast(&Broadcast { topic: TOPIC.into(), text, sent: self.store.now().as_microsecond() }).await?;

        let (mut all, deadline, stale) =
            (Connections::default(), Instant::now() + PATIENCE, format!("{:012}", now - STALE_SECONDS));
        while !awaited.is_empty() && Instant::now() < deadline {
            sleep(Duration::from_millis(200)).await;
            for (key, text) in self.answers.page::<String>("", 1024).await? {
                let process = key.strip_prefix(&id).and_then(|rest| rest.strip_prefix('/'));
                if let Some(process) = process {
                    let answer: Connections = serde_json::from_str(&text).unwrap_or_default();
                    all.connections.extend(answer.connections);
                    all.cut_short.extend(answer.cut_short);
                    awaited.retain(|server| server.id != process);
                }
                if process.is_some() || key < stale {
                    self.answers.remove(&key).await?;
                }
            }
        }
        all.connections.sort_by(|a, b| (&a.account, a.since).cmp(&(&b.account, b.since)));
        Ok(Connections { silent: awaited.into_iter().map(|server| server.host).collect(), ..all })
    }
}
