//! Jobs and plans as they are stored: JSON, as they are mostly the admin API's own types.

use std::collections::BTreeMap;

use admin_api::{Job, JobState};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use store::{Due, Records};

use crate::Error;

pub(crate) const JOB_PREFIX: &str = "job/";
pub(crate) const PLAN_PREFIX: &str = "plan/";
/// A job is announced before its record is written.
pub(crate) const RECORD_AWAITED_SECONDS: i64 = 600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobRecord {
    pub job: Job,
    pub scope: Scope,
    pub checkpoint: Checkpoint,
    pub lease: Option<Lease>,
    /// When a job that waits is to be looked at again.
    pub not_before: Timestamp,
    /// Takeovers since it last got any further.
    pub fruitless_takeovers: u32,
    /// Its id comes from an idempotency key, so the record is kept for good.
    pub keyed: bool,
}

/// What the job was decided on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scope {
    pub as_of: Timestamp,
    /// By account, where the accounts and a mailbox were named.
    pub mailboxes: BTreeMap<String, Vec<u64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Checkpoint {
    /// Accounts that are not done yet, of those before the cursor.
    pub pending: Vec<String>,
    /// An encoded `IndexCursor` into the account directory.
    pub cursor: Vec<u8>,
    /// How far a migration has come in those of them that it has begun.
    pub positions: BTreeMap<String, u64>,
    /// The schema version that the present pass leads to, and the messages converted before that pass.
    pub pass: Option<(u32, u64)>,
    /// The backup that is being made, or restored whole.
    pub backup: Option<u64>,
    /// The cursor into that backup's accounts.
    pub in_backup: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// New with each claim.
    pub token: u64,
    pub until: Timestamp,
}

impl JobRecord {
    pub fn end(&mut self, state: JobState, now: Timestamp) {
        (self.job.state, self.job.ended) = (state, Some(now));
        (self.lease, self.checkpoint) = (None, Checkpoint::default());
    }

    /// When a runner may next claim it.
    pub fn claimable_at(&self) -> Timestamp {
        self.lease.as_ref().map_or(self.not_before, |lease| lease.until)
    }

    /// Sorts the newest first.
    pub fn list_key(&self) -> String {
        format!("{:017}/{}", 10i64.pow(16) - self.job.created.as_millisecond(), self.job.id)
    }
}

pub(crate) fn item(time: Timestamp, id: &str) -> Due<()> {
    Due { time: time.as_second(), id: id.into(), value: () }
}

fn decode<T: DeserializeOwned>(key: &str, text: &str) -> Result<T, Error> {
    serde_json::from_str(text).map_err(|error| store::Error::Damaged(format!("kv.{key}: {error}")).into())
}

pub(crate) async fn read<T: DeserializeOwned>(records: &Records, key: &str) -> Result<Option<T>, Error> {
    records.get::<String>(key).await?.map(|(text, _)| decode(key, &text)).transpose()
}

/// Like [`Records::update`]: `decide` gives the new value or `None`, and the result is the record as it then is.
pub(crate) async fn update<T: Serialize + DeserializeOwned>(
    records: &Records,
    key: &str,
    mut decide: impl FnMut(Option<T>) -> Option<T>,
) -> Result<Option<T>, Error> {
    // One that cannot be read is left alone, and reported below.
    let on_text = |old: Option<&String>| {
        serde_json::to_string(&decide(old.map(|text| decode(key, text)).transpose().ok()?)?).ok()
    };
    records.update(key, on_text).await?.map(|text| decode(key, &text)).transpose()
}

pub(crate) async fn remove(records: &Records, key: &str) -> Result<(), Error> {
    if let Some((_, revision)) = records.get::<String>(key).await? {
        records.remove(key, revision).await?;
    }
    Ok(())
}
