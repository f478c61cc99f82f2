//! Starting, finding and cancelling jobs. Any process can, whether or not it runs them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use admin_api::{Accounts, Job, JobSpec, JobState, Page, Totals, Window, Work};
use objects::Random;
use store::{DueQueue, Index, Mark, Records, Store};
use tokio::sync::Notify;

use crate::record::{self, Checkpoint, JOB_PREFIX, JobRecord, RECORD_AWAITED_SECONDS, Scope, item};
use crate::{Error, account_to_fill, existing_account, parse_mailbox, schema};

const MAX_NAMED_ACCOUNTS: usize = 1000;
const MAX_PARALLEL: u32 = 64;
/// Other ids are shorter.
const KEYED_ID_LEN: usize = 24;

#[derive(Clone)]
pub struct Board {
    pub(crate) store: Store,
    pub(crate) records: Records,
    pub(crate) random: Arc<dyn Random>,
    /// Every job, newest first.
    pub(crate) list: Index,
    /// Each job that has not ended, at the time when a runner should look at it.
    pub(crate) claimable: DueQueue,
    /// The keys of records, at the time when they are removed.
    pub(crate) expiry: DueQueue,
    /// Spares a runner in this process the wait for its next look.
    pub(crate) submitted: Arc<Notify>,
    pub(crate) backups: Option<backup::Backups>,
}

impl Board {
    pub async fn open(store: Store, random: Arc<dyn Random>) -> Result<Self, store::Error> {
        Ok(Self {
            list: store.index("job", 4).await?,
            claimable: store.queue("jobs/claimable", 1).await?,
            expiry: store.queue("jobs/expiry", 4).await?,
            records: store.records(),
            submitted: Arc::default(),
            backups: None,
            store,
            random,
        })
    }

    /// For work that is not destructive. If the same batch is still under way, that one is returned.
    pub async fn submit(&self, spec: JobSpec, key: Option<&str>) -> Result<Job, Error> {
        if spec.work.is_destructive() {
            return Err(Error::Invalid(format!("this {} removes mail: make a plan, and apply that", spec.work.kind())));
        }
        let spec = self.checked(without_passwords(spec)?).await?;
        let mut id = key.map_or_else(|| self.new_id(), id_of_key);
        if spec.accounts == Accounts::All && self.record(&id).await?.is_none() {
            let running = self.only_batch(&spec, &id).await?;
            // Only its key may create a keyed job, or the record would not be kept for good.
            if running != id
                && (key.is_some() || running.len() == KEYED_ID_LEN && self.record(&running).await?.is_none())
            {
                return Err(Error::Conflict(format!(
                    "job {running}, a {} of all accounts, has not ended",
                    spec.work.kind()
                )));
            }
            id = running;
        }
        let scope = Scope { as_of: self.store.now(), mailboxes: BTreeMap::new() };
        self.create(&id, spec, scope, key.is_some()).await
    }

    pub async fn job(&self, id: &str) -> Result<Job, Error> {
        Ok(self.record(checked_id(id)?).await?.ok_or_else(|| no_such_job(id))?.job)
    }

    /// The job that this idempotency key has started. Its record is never removed.
    pub async fn job_by_key(&self, key: &str) -> Result<Option<Job>, Error> {
        Ok(self.record(&id_of_key(key)).await?.map(|record| record.job))
    }

    /// Newest first. With a state, a page can be short and still have others behind it.
    pub async fn jobs(&self, state: Option<JobState>, after: &str, max: usize) -> Result<Page<Job>, Error> {
        let keys = self.list.page::<String>(after, max).await?;
        let next = keys.last().filter(|_| keys.len() == max).map(|(key, _)| key.clone());
        let mut items = Vec::new();
        for (_, id) in keys {
            items.extend(
                self.record(&id)
                    .await?
                    .map(|record| record.job)
                    .filter(|job| state.is_none_or(|state| job.state == state)),
            );
        }
        Ok(Page { items, next })
    }

    /// A running job stops at its next heartbeat. What it has done stays done.
    pub async fn cancel(&self, id: &str) -> Result<Job, Error> {
        let now = self.store.now();
        let cancel = |mut record: JobRecord| {
            if record.job.state.has_ended() {
                return None;
            }
            record.job.cancel_requested = true;
            if record.lease.is_none() {
                record.job.reason = None;
                record.end(JobState::Cancelled, now);
            }
            Some(record)
        };
        let job = self.change(checked_id(id)?, cancel).await?.ok_or_else(|| no_such_job(id))?.job;
        if !job.cancel_requested {
            return Err(Error::Conflict(format!("job {id} has ended already: {}", job.state.name())));
        }
        self.after_end(&job).await?;
        Ok(job)
    }

    /// A running job stops at its next heartbeat, and keeps its progress. Repeating this changes nothing.
    pub async fn set_paused(&self, id: &str, paused: bool) -> Result<Job, Error> {
        let now = self.store.now();
        let set = |mut record: JobRecord| {
            let is_news = !record.job.state.has_ended() && record.job.paused != paused;
            (record.job.paused, record.not_before) = (paused, now);
            is_news.then_some(record)
        };
        let record = self.change(checked_id(id)?, set).await?.ok_or_else(|| no_such_job(id))?;
        if !record.job.state.has_ended() {
            self.announce(&record).await?;
            self.submitted.notify_one();
        }
        Ok(record.job)
    }

    /// Enters every job and plan in the list and the queues again. Returns the number of jobs.
    pub async fn backfill(&self) -> Result<u64, Error> {
        let mut jobs = 0;
        for key in self.records.list_keys("").await? {
            if let Some(id) = key.strip_prefix(JOB_PREFIX)
                && let Some(record) = self.record(id).await?
            {
                self.announce(&record).await?;
                jobs += 1;
            } else if let Some(id) = key.strip_prefix(record::PLAN_PREFIX) {
                self.expire_plan_later(id).await?;
            }
        }
        Ok(jobs)
    }

    pub(crate) fn new_id(&self) -> String {
        format!("{:016x}", self.random.next_u64())
    }

    pub(crate) async fn record(&self, id: &str) -> Result<Option<JobRecord>, Error> {
        record::read(&self.records, &format!("{JOB_PREFIX}{id}")).await
    }

    pub(crate) async fn change(
        &self,
        id: &str,
        mut decide: impl FnMut(JobRecord) -> Option<JobRecord>,
    ) -> Result<Option<JobRecord>, Error> {
        record::update(&self.records, &format!("{JOB_PREFIX}{id}"), |old| decide(old?)).await
    }

    /// Or returns the job that has this id already, if it is for the same work.
    pub(crate) async fn create(&self, id: &str, spec: JobSpec, scope: Scope, keyed: bool) -> Result<Job, Error> {
        let now = self.store.now();
        let pending = if let Accounts::Named(names) = &spec.accounts { names.clone() } else { Vec::new() };
        let job = Job {
            id: id.into(),
            spec: spec.clone(),
            state: JobState::Queued,
            reason: None,
            created: now,
            started: None,
            ended: None,
            runner: None,
            takeovers: 0,
            cancel_requested: false,
            paused: false,
            per_mille: 0,
            totals: Totals::default(),
        };
        let checkpoint = Checkpoint { pending, ..Checkpoint::default() };
        let new = JobRecord { job, scope, checkpoint, lease: None, not_before: now, fruitless_takeovers: 0, keyed };

        // Before, so that a crash leaves no job that nobody finds; and after, in case this was slow.
        self.claimable.push(&item(now, id)).await?;
        let stored =
            record::update(&self.records, &format!("{JOB_PREFIX}{id}"), |old| old.is_none().then(|| new.clone()))
                .await?;
        let stored = stored.ok_or_else(|| no_such_job(id))?;
        if stored.job.spec != spec {
            return Err(Error::Conflict(format!(
                "job {id} stands in the way: it is a {} with other settings",
                stored.job.spec.work.kind()
            )));
        }
        self.announce(&stored).await?;
        self.submitted.notify_one();
        Ok(stored.job)
    }

    async fn announce(&self, record: &JobRecord) -> Result<(), Error> {
        self.list.set(&record.list_key(), &record.job.id).await?;
        Ok(self.claimable.push(&item(record.claimable_at(), &record.job.id)).await?)
    }

    /// The id of the one batch of this kind: that under way, or else `ours`.
    async fn only_batch(&self, spec: &JobSpec, ours: &str) -> Result<String, Error> {
        let key = format!("batch/{}", spec.work.kind());
        let (named, now): (Option<(String, i64)>, _) =
            (record::read(&self.records, &key).await?, self.store.now().as_second());
        if let Some((id, since)) = &named {
            // One that has no record yet is being created, or its creator has died: create it too.
            let is_new = now < since + RECORD_AWAITED_SECONDS;
            if self.record(id).await?.map_or(is_new, |record| !record.job.state.has_ended()) {
                return Ok(id.clone());
            }
        }
        let winner =
            record::update(&self.records, &key, |held| (held == named).then(|| (ours.to_owned(), now))).await?;
        Ok(winner.map_or_else(|| ours.into(), |(id, _)| id))
    }

    /// Refuses what cannot work, and names each account once.
    pub(crate) async fn checked(&self, mut spec: JobSpec) -> Result<JobSpec, Error> {
        let invalid = |why: String| Err(Error::Invalid(why));
        let kind = spec.work.kind();
        spec.window.as_ref().map(Window::parse).transpose()?;
        if spec.parallel.is_some_and(|parallel| !(1..=MAX_PARALLEL).contains(&parallel)) {
            return invalid(format!("parallel must be from 1 to {MAX_PARALLEL}"));
        }
        match &spec.work {
            Work::Undelete { since, until: Some(until), .. } if until < since => {
                return invalid("until is before since".into());
            }
            Work::Expunge { mailbox: None, saved_before: None, only_deleted: false } => {
                return invalid("say what to expunge: a mailbox, a time, or only deleted messages".into());
            }
            Work::FtsLayout { .. } | Work::FtsRebuild {} if !self.store.marks().await?.contains(&Mark::FtsLayout3) => {
                return Err(Error::Conflict(format!("enable the mark {} first", Mark::FtsLayout3)));
            }
            Work::Schema { messages_per_second: Some(0), .. } => return invalid("the rate must be above 0".into()),
            Work::Schema { version, .. } => drop(schema::steps_to(&self.store, *version).await?),
            Work::MailboxDelete { mailbox } if parse_mailbox(mailbox)?.is_inbox() => {
                return invalid("the inbox cannot be deleted".into());
            }
            Work::Undelete { mailbox: Some(mailbox), .. } | Work::Expunge { mailbox: Some(mailbox), .. } => {
                drop(parse_mailbox(mailbox)?)
            }
            _ => {}
        }
        match (&spec.work, &mut spec.accounts) {
            (Work::Purge {} | Work::MailboxDelete { .. } | Work::Import { .. }, Accounts::All) => {
                return invalid(format!("name the accounts for a {kind}"));
            }
            (Work::Sweep {} | Work::Backfill {} | Work::Schema { .. }, Accounts::Named(_)) => {
                return invalid(format!("a {kind} is always of all accounts"));
            }
            (_, Accounts::All) => {}
            (_, Accounts::Named(names)) => {
                if !(1..=MAX_NAMED_ACCOUNTS).contains(&names.len()) {
                    return invalid(format!("name from 1 to {MAX_NAMED_ACCOUNTS} accounts"));
                }
                *names = names.drain(..).collect::<BTreeSet<_>>().into_iter().collect();
                for name in names.iter() {
                    match spec.work {
                        Work::Import { .. } => drop(account_to_fill(name)?),
                        Work::Restore { .. } => {}
                        _ => drop(existing_account(&self.store, name).await?),
                    }
                }
            }
        }
        self.check_backup(&mut spec).await?;
        Ok(spec)
    }
}

pub(crate) fn without_passwords(spec: JobSpec) -> Result<JobSpec, Error> {
    match spec.work {
        Work::Import { .. } => Err(Error::Invalid("an import is started with its passwords, at /v1/imports".into())),
        _ => Ok(spec),
    }
}

pub(crate) fn id_of_key(key: &str) -> String {
    blake3::hash(key.as_bytes()).to_hex()[..KEYED_ID_LEN].to_owned()
}

/// An id becomes part of an object's name.
pub(crate) fn checked_id(id: &str) -> Result<&str, Error> {
    let is_id = (1..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(id) } else { Err(Error::NotFound(format!("{id:?} is not the id of a job or a plan"))) }
}

fn no_such_job(id: &str) -> Error {
    Error::NotFound(format!("there is no job {id}"))
}
