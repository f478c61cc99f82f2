use std::collections::BTreeMap;
use std::sync::Arc;

use crate::documents::Versions;
use crate::email::Turns;
use crate::fts::SearchState;
use crate::ids::Seq;
use crate::journal::log::LogBounds;
use crate::portable::{ImportMark, PassToken, Retired};
use crate::sieve::SieveState;
use crate::threads::ThreadObjects;
use crate::uploads::Uploads;
use crate::{Error, ModSeq, Quota, QuotaWarning, UidValidity, Usage, layout};

const PURGES_REMEMBERED: usize = 4;

/// An account's counters and settings, rewritten by every commit.
#[derive(Clone, prost::Message)]
pub(crate) struct Head {
    /// What counts against the quota.
    #[prost(message, required, tag = "1")]
    pub used: Usage,
    /// The records in the trash.
    #[prost(message, required, tag = "2")]
    pub held: Usage,
    #[prost(uint64, tag = "3")]
    pub last_message: u64,
    #[prost(uint64, tag = "4")]
    pub last_mailbox: u64,
    #[prost(uint64, tag = "5")]
    pub last_trash: u64,
    #[prost(message, required, tag = "6")]
    pub last_uid_validity: UidValidity,
    #[prost(uint32, tag = "7")]
    pub mailboxes: u32,
    #[prost(uint32, tag = "8")]
    pub subscriptions: u32,
    /// Lets MODSEQs start above those of another server.
    #[prost(uint64, tag = "9")]
    pub modseq_offset: u64,
    #[prost(message, required, tag = "10")]
    pub log: LogBounds,
    #[prost(message, required, tag = "11")]
    pub threads: ThreadObjects,
    /// The trash has no record up to this number.
    #[prost(uint64, tag = "12")]
    pub trash_floor: u64,
    #[prost(message, optional, tag = "13")]
    pub lock: Option<AccountLock>,
    #[prost(message, optional, tag = "14")]
    pub quota: Option<Quota>,
    /// The tokens of the latest purges, so that a stalled process cannot repeat one.
    #[prost(string, repeated, tag = "15")]
    pub purges: Vec<String>,
    #[prost(message, required, tag = "16")]
    pub search: SearchState,
    /// `None` until there has been an annotation.
    #[prost(uint64, optional, tag = "17")]
    pub annotation_bytes: Option<u64>,
    /// `None` until the object `sieve` has been used.
    #[prost(message, optional, tag = "18")]
    pub sieve: Option<SieveState>,
    #[prost(message, optional, tag = "19")]
    pub quota_warning: Option<QuotaWarning>,
    /// `None` until a mailbox that was used has gone.
    #[prost(message, optional, tag = "20")]
    pub retired: Option<Retired>,
    /// The latest first.
    #[prost(message, repeated, tag = "21")]
    pub imports: Vec<ImportMark>,
    /// The commit that began the pass which may go on.
    #[prost(uint64, tag = "22")]
    pub last_pass: u64,
    #[prost(message, required, tag = "30")]
    pub turns: Turns,
    /// `None` until there has been one.
    #[prost(message, optional, tag = "31")]
    pub uploads: Option<Uploads>,
    #[prost(btree_map = "uint32, message", tag = "32")]
    pub collections: BTreeMap<u32, Versions>,
}

#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct AccountLock {
    #[prost(string, tag = "1")]
    pub owner: String,
    #[prost(string, tag = "2")]
    pub reason: String,
    /// Seconds since 1970.
    #[prost(sint64, tag = "3")]
    pub until: i64,
    /// Then it ends with the purge, and not at `until`.
    #[prost(bool, tag = "4")]
    pub purging: bool,
}

/// On whose behalf an account is used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Kept out by a lock.
    User,
    /// Admitted only while the lock is this owner's.
    Holder(Arc<str>),
    /// Admitted until another pass begins, and then as a holder or a user.
    Pass(Arc<PassToken>),
    /// Changes nothing that a lock's holder relies on.
    Housekeeping,
}

impl Head {
    pub fn modseq(&self, seq: Seq) -> ModSeq {
        ModSeq(seq.0 + self.modseq_offset)
    }

    pub fn live_lock(&self, now: i64) -> Option<&AccountLock> {
        self.lock.as_ref().filter(|lock| lock.purging || now < lock.until)
    }

    /// Whether `owner` may take or renew the lock. With none, it has to be free.
    pub fn check_lock(&self, owner: Option<&str>, now: i64) -> Result<(), Error> {
        let is_taken = self.live_lock(now).is_some_and(|held| held.purging || Some(&*held.owner) != owner);
        if is_taken { Err(Error::Locked) } else { Ok(()) }
    }

    pub fn admit(&self, access: &Access, now: i64) -> Result<(), Error> {
        let is_free_for = |owner: Option<&str>| match owner {
            Some(owner) => self.lock.as_ref().is_some_and(|lock| lock.owner == owner),
            None => self.live_lock(now).is_none(),
        };
        let admitted = match access {
            Access::User => is_free_for(None),
            Access::Holder(owner) => is_free_for(Some(owner)),
            Access::Pass(pass) if pass.number != self.last_pass => {
                return Err(Error::Forbidden("another import, a restore or a purge has taken the account over"));
            }
            Access::Pass(pass) => is_free_for(pass.owner.as_deref()),
            Access::Housekeeping => true,
        };
        if admitted { Ok(()) } else { Err(Error::Locked) }
    }

    /// `otherwise` is the quota that came with the user.
    pub fn check_quota(&self, otherwise: Quota, adding: impl IntoIterator<Item = u64>) -> Result<(), Error> {
        self.quota.unwrap_or(otherwise).check(self.used.plus(adding))
    }

    /// The clock keeps it apart from those of an earlier server, and the counter from our own.
    pub fn next_uid_validity(&mut self, now: i64) -> Result<UidValidity, Error> {
        let next = self.last_uid_validity.0.checked_add(1);
        let next = next.ok_or_else(|| Error::Limit("the account has used up its UIDVALIDITY values".into()))?;
        self.last_uid_validity = UidValidity(next.max(i32::try_from(now).unwrap_or(0).max(0).cast_unsigned()));
        Ok(self.last_uid_validity)
    }

    pub fn remember_purge(&mut self, token: &str) {
        self.purges.insert(0, token.into());
        self.purges.truncate(PURGES_REMEMBERED);
    }

    /// The objects for messages, their words, threads, annotations, scripts and the trash that have ever been used.
    pub fn numbered_objects(&self) -> Vec<String> {
        let messages = layout::message_objects(self.last_message);
        let lists = self.search.current.map(|_| layout::WORD_LISTS.to_owned());
        let annotations = self.annotation_bytes.map(|_| layout::ANNOTATIONS.to_owned());
        messages
            .chain(lists)
            .chain(annotations)
            .chain(self.sieve.map(|_| layout::SIEVE.to_owned()))
            .chain(self.uploads.map(|_| layout::UPLOADS.to_owned()))
            .chain(self.collections.first_key_value().map(|_| layout::DOCUMENTS.to_owned()))
            .chain(self.threads.objects())
            .chain(layout::trash_objects(self.last_trash))
            .collect()
    }
}
