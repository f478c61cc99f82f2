//! Importing from another server. The passwords and each account's outcome are records beside the job's.

use admin_api::{Accounts, ImportOutcome, ImportPass, Job, JobSpec, Page, Passwords, StartImport, Totals, Work};
use foreign::ImapSource;
use transfer::{Import, Local, Pace};

use crate::batch::Batch;
use crate::board::id_of_key;
use crate::record::{self, Scope, item};
use crate::{Board, Error, account_to_fill};

const MAX_OUTCOMES_PER_PAGE: usize = 50;
const MAX_CA_BYTES: usize = 256 << 10;

fn passwords_key(job: &str) -> String {
    format!("secret/{job}")
}

fn outcome_key(job: &str, account: usize) -> String {
    format!("outcome/{job}/{account}")
}

/// Sorted. None unless it is an import.
fn accounts_of(spec: &JobSpec) -> &[String] {
    match (&spec.work, &spec.accounts) {
        (Work::Import { .. }, Accounts::Named(names)) => names,
        _ => &[],
    }
}

fn check(pass: &ImportPass, accounts: &[String], passwords: &Passwords) -> Result<(), String> {
    let (server, is_one) = (&pass.server, matches!(passwords, Passwords::One(_)));
    if server.host.is_empty() || server.ca.as_ref().is_some_and(|ca| ca.len() > MAX_CA_BYTES) {
        return Err(format!("the source needs a host, and its CA can have {MAX_CA_BYTES} bytes"));
    }
    if pass.messages_per_second == Some(0) || pass.bytes_per_second == Some(0) {
        return Err("a rate must be above 0".into());
    }
    if is_one != server.master_user.is_some() && !(is_one && accounts.len() == 1) {
        return Err("give a master user and its password, or the password of each account".into());
    }
    if let Some(stray) = pass.source_users.keys().find(|name| !accounts.contains(name)) {
        return Err(format!("{stray:?} has a name at the source, but is not among the accounts"));
    }
    match accounts.iter().map(|name| pass.user_of(name)).find(|user| passwords.of(user).is_none()) {
        Some(user) => Err(format!("there is no password for {user:?}")),
        None => Ok(()),
    }
}

impl Board {
    /// With the key of a job that has not ended, it only replaces that one's passwords.
    pub async fn start_import(&self, request: StartImport, key: Option<&str>) -> Result<Job, Error> {
        let (spec, mut passwords) = (self.checked(request.spec).await?, request.passwords);
        let Work::Import { pass } = &spec.work else { return Err(Error::Invalid("this is not an import".into())) };
        let accounts = accounts_of(&spec);
        check(pass, accounts, &passwords).map_err(Error::Invalid)?;
        if let Passwords::Each(all) = &mut passwords {
            all.retain(|user, _| accounts.iter().any(|name| pass.user_of(name) == user));
        }
        let (id, now) = (key.map_or_else(|| self.new_id(), id_of_key), self.store.now());
        if self.record(&id).await?.is_none_or(|old| !old.job.state.has_ended() && old.job.spec == spec) {
            // Whoever finds this item removes the passwords in the end, even if no job comes of it.
            self.claimable.push(&item(now, &id)).await?;
            record::update(&self.records, &passwords_key(&id), |_| Some(passwords.clone())).await?;
        }
        self.create(&id, spec, Scope { as_of: now, mailboxes: Default::default() }, key.is_some()).await
    }

    /// By name.
    pub async fn import_outcomes(&self, id: &str, after: &str, max: usize) -> Result<Page<ImportOutcome>, Error> {
        let spec = self.job(id).await?.spec;
        let (accounts, mut items) = (accounts_of(&spec), Vec::new());
        if accounts.is_empty() {
            return Err(Error::NotFound(format!("job {id} is not an import")));
        }
        let start = accounts.partition_point(|name| name.as_str() <= after);
        for (index, account) in accounts.iter().enumerate().skip(start).take(max.min(MAX_OUTCOMES_PER_PAGE)) {
            let outcome = record::read(&self.records, &outcome_key(id, index)).await?;
            items.push(outcome.unwrap_or(ImportOutcome { account: account.clone(), ..ImportOutcome::default() }));
        }
        let next = items.last().filter(|_| start + items.len() < accounts.len()).map(|last| last.account.clone());
        Ok(Page { items, next })
    }

    pub(crate) async fn forget_passwords(&self, id: &str) -> Result<(), Error> {
        record::remove(&self.records, &passwords_key(id)).await
    }

    /// Does nothing unless it is an import that has ended.
    pub(crate) async fn after_end(&self, job: &Job) -> Result<(), Error> {
        let is_due = job.state.has_ended() && !accounts_of(&job.spec).is_empty();
        if is_due { self.forget_passwords(&job.id).await } else { Ok(()) }
    }

    pub(crate) async fn forget_outcomes(&self, job: &Job) -> Result<(), Error> {
        for index in 0..accounts_of(&job.spec).len() {
            record::remove(&self.records, &outcome_key(&job.id, index)).await?;
        }
        Ok(())
    }
}

impl Batch<'_> {
    /// One attempt at one account. False if the job was stopped first.
    pub async fn import(&self, pass: &ImportPass, name: &str, totals: &mut Totals) -> Result<bool, Error> {
        let (board, job) = (&self.runner.board, &self.record.job);
        let passwords: Option<Passwords> = record::read(&board.records, &passwords_key(&job.id)).await?;
        let user = pass.user_of(name);
        let password = passwords.as_ref().and_then(|passwords| passwords.of(user));
        let password = password.ok_or_else(|| Error::Conflict("the job's passwords are gone".into()))?;

        // Or an account that takes longer than one window would never get past what it has copied.
        let is_resumed = self.progress.lock().checkpoint.positions.insert(name.into(), 0).is_some();
        let source = format!("imap {} {user}", pass.server.host.to_lowercase());
        let options = Import { source, is_final: pass.is_final, quick: pass.quick || is_resumed };
        let target = Local::new(board.store.clone(), &account_to_fill(name)?);
        let pace =
            self.pace.get_or_init(|| Pace::new(pass.messages_per_second, pass.bytes_per_second, self.stop.clone()));
        let work = async {
            let mut source = ImapSource::connect(&pass.server, user, password).await?;
            transfer::import(&mut source, &target, &options, pace).await
        };
        let result = match Box::pin(work).await {
            Err(transfer::Error::Stopped) => return Ok(false),
            result => result,
        };

        let error = result.as_ref().err().map(ToString::to_string);
        let outcome = ImportOutcome { account: name.into(), error, report: result.clone().ok() };
        let index = accounts_of(&job.spec).partition_point(|other| other.as_str() < name);
        record::update(&board.records, &outcome_key(&job.id, index), |_| Some(outcome.clone())).await?;
        let report = result?;
        (totals.mailboxes, totals.messages) = (report.folders.len() as u64, report.total.copied);
        totals.bytes = report.total.bytes;
        outcome.failure().map_or(Ok(true), |why| Err(Error::Conflict(why)))
    }
}
