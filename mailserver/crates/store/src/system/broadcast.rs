//! Short notices from one process to all: a ring in one object, which each listener polls. That
//! needs no watch on each account, and a notice cannot be lost as a notify can.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use objects::{Comparison, Namespace, ObjectId, ReadOp, WriteOp};

use crate::context::Context;
use crate::system::ADMIN;
use crate::{Error, Store, format};

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const SLOTS: u64 = 1024;
const LAST: &str = "last";
const MAX_ROUNDS: u32 = 32;

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Broadcast {
    #[prost(string, tag = "1")]
    pub topic: String,
    #[prost(string, tag = "2")]
    pub text: String,
    /// Microseconds since 1970, by the sender's clock.
    #[prost(sint64, tag = "3")]
    pub sent: i64,
}

impl Broadcast {
    /// The text is the account's name. Its open connections are to be closed.
    pub const ACCOUNT_LOCKED: &str = "account_locked";
}

fn slot(number: u64) -> String {
    format!("b:{:04}", number % SLOTS)
}

impl Context {
    fn broadcast_object(&self) -> ObjectId {
        ObjectId::new(self.pools.store_wide(), &Namespace::new(ADMIN), "broadcast")
    }

    /// The number of the last notice, and how it is stored.
    async fn last_broadcast(&self) -> Result<(u64, Bytes), Error> {
        match self.objects.read(&self.broadcast_object(), ReadOp::default().keys([LAST])).await {
            Err(objects::Error::NotFound) => Ok((0, Bytes::new())),
            reply => {
                let stored = reply?.values.remove(LAST).unwrap_or_default();
                Ok((format::decode(&stored)?, stored))
            }
        }
    }

    pub(crate) async fn broadcast(&self, notice: &Broadcast) -> Result<(), Error> {
        for round in 1..=MAX_ROUNDS {
            let (last, stored) = self.last_broadcast().await?;
            let op = WriteOp::default()
                .create()
                .compare_key(LAST, Comparison::Equal, stored)
                .set_keys(vec![(LAST.into(), format::encode(&(last + 1))), (slot(last + 1), format::encode(notice))]);
            match self.objects.write(&self.broadcast_object(), op).await {
                Err(objects::Error::GuardFailed { .. }) => self.metrics.lost_write("broadcast", "admin"),
                result => return Ok(result.map(drop)?),
            }
            self.back_off(round).await;
        }
        Err(Error::Unavailable("other processes keep broadcasting".into()))
    }
}

impl Store {
    /// Reaches every listener, in this process too, within two seconds.
    pub async fn broadcast(&self, notice: &Broadcast) -> Result<(), Error> {
        self.context.broadcast(notice).await
    }

    /// The notices from now on. Each listener costs a read every two seconds, so have one.
    pub async fn broadcasts(&self) -> Result<Broadcasts, Error> {
        let (heard, _) = self.context.last_broadcast().await?;
        Ok(Broadcasts { context: Arc::clone(&self.context), heard, waiting: VecDeque::new() })
    }
}

pub struct Broadcasts {
    context: Arc<Context>,
    heard: u64,
    waiting: VecDeque<Broadcast>,
}

impl Broadcasts {
    /// Waits through outages. A listener that falls 1,024 notices behind misses the oldest.
    pub async fn next(&mut self) -> Broadcast {
        loop {
            if let Some(notice) = self.waiting.pop_front() {
                return notice;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Err(error) = self.poll().await {
                tracing::debug!(%error, "cannot read broadcasts");
            }
        }
    }

    async fn poll(&mut self) -> Result<(), Error> {
        let (last, _) = self.context.last_broadcast().await?;
        let slots: Vec<String> = (self.heard.max(last.saturating_sub(SLOTS)) + 1..=last).map(slot).collect();
        if !slots.is_empty() {
            let reply =
                self.context.objects.read(&self.context.broadcast_object(), ReadOp::default().keys(&slots)).await?;
            self.waiting.extend(slots.iter().filter_map(|slot| format::decode(reply.values.get(slot)?).ok()));
        }
        self.heard = last;
        Ok(())
    }
}
