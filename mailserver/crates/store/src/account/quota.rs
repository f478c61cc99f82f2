use crate::error::Attempt;
use crate::journal::{Change, Event, Reader, Transaction};
use crate::{Account, Error};

/// Limits on an account; `None` is no limit.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message, serde::Serialize, serde::Deserialize)]
pub struct Quota {
    #[prost(uint64, optional, tag = "1")]
    pub bytes: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub messages: Option<u64>,
}

/// Every entry counts, so a copy counts again although it shares its bytes.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Usage {
    #[prost(uint64, tag = "1")]
    pub bytes: u64,
    #[prost(uint64, tag = "2")]
    pub messages: u64,
}

impl Usage {
    /// With further messages of these sizes.
    pub(crate) fn plus(self, sizes: impl IntoIterator<Item = u64>) -> Self {
        sizes.into_iter().fold(self, |sum, size| Self { bytes: sum.bytes + size, messages: sum.messages + 1 })
    }

    pub(crate) fn minus(self, size: u64) -> Self {
        Self { bytes: self.bytes.saturating_sub(size), messages: self.messages.saturating_sub(1) }
    }
}

impl Quota {
    pub fn check(self, usage: Usage) -> Result<(), Error> {
        let over = |limit: Option<u64>, used: u64| limit.is_some_and(|limit| used > limit);
        if over(self.bytes, usage.bytes) || over(self.messages, usage.messages) {
            Err(Error::OverQuota)
        } else {
            Ok(())
        }
    }
}

impl Account {
    /// The one that counts for this handle, and what is used of it.
    pub async fn quota(&self) -> Result<(Quota, Usage), Error> {
        let read = |reader: Reader| async move { Ok((reader.snapshot.head.quota, reader.snapshot.head.used)) };
        self.read(&[], read).await.map(|(stored, used)| (stored.unwrap_or(self.quota), used))
    }

    /// Fails with `OverQuota` if a message of this size would.
    pub async fn check_room(&self, size: u64) -> Result<(), Error> {
        self.read(&[], |reader| async move { Ok(reader.snapshot.head.check_quota(self.quota, [size])?) }).await
    }

    /// Stores a quota that counts in place of the one that comes with the user; `None` removes it.
    pub async fn set_quota(&self, quota: Option<Quota>) -> Result<(), Error> {
        self.commit(SetQuota(quota)).await
    }
}

struct SetQuota(Option<Quota>);

impl Change for SetQuota {
    type Outcome = ();
    const EVENT: Event = Event::Quota;

    async fn decide(&self, txn: &mut Transaction) -> Attempt<()> {
        if std::mem::replace(&mut txn.head.quota, self.0) != self.0 {
            txn.keep_head();
        }
        Ok(())
    }
}
