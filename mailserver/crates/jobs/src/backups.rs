//! Backups and restores. While the repository does not answer, such a job waits, and no account fails for that.

use std::time::Duration;

use admin_api::{Accounts, Effect, JobSpec, RestoreState, Totals, Work};
use backup::Error::{Busy, Repository, Stopped};
use backup::{Backups, Run, Saved, Snapshot};
use futures::{StreamExt, stream};
use store::AccountName;
use tokio_util::sync::CancellationToken;
use transfer::{Pace, Restore};

use crate::batch::{ATTEMPTS_PER_ACCOUNT, Batch};
use crate::{Board, Error, account_to_fill, parse_mailbox, work};

type Outcome<T> = Result<T, backup::Error>;

impl From<backup::Error> for Error {
    fn from(error: backup::Error) -> Self {
        match error {
            Repository(_) | Busy(_) | Stopped => Self::Unavailable(error.to_string()),
            backup::Error::NotFound(why) => Self::NotFound(why),
            backup::Error::Damaged(_) | backup::Error::Refused(_) => Self::Conflict(error.to_string()),
        }
    }
}

fn parse(name: &str) -> Outcome<AccountName> {
    AccountName::new(name).map_err(|why| backup::Error::Refused(format!("{name:?}: {why}")))
}

impl Board {
    pub fn with_backups(self, backups: Option<Backups>) -> Self {
        Self { backups, ..self }
    }

    pub fn backups(&self) -> Result<&Backups, Error> {
        let missing = || Error::Conflict("there is no backup repository: set backup.path or backup.s3".into());
        self.backups.as_ref().ok_or_else(missing)
    }

    /// Binds a restore to the backup that is the newest now, unless it names one.
    pub(crate) async fn check_backup(&self, spec: &mut JobSpec) -> Result<(), Error> {
        let kind = spec.work.kind();
        match (&mut spec.work, &spec.accounts) {
            (Work::Backup {}, Accounts::All) => drop(self.backups()?),
            (Work::RestoreAll { backup }, Accounts::All) => {
                let snapshot = self.backups()?.snapshot(*backup).await?;
                snapshot.check_store().await?;
                *backup = Some(snapshot.backup.number);
            }
            (Work::Backup {} | Work::RestoreAll { .. }, _) => {
                return Err(Error::Invalid(format!("a {kind} is always of all accounts")));
            }
            (Work::Restore { .. }, Accounts::All) => return Err(Error::Invalid("name the accounts to restore".into())),
            (Work::Restore { into: Some(_), .. }, Accounts::Named(names)) if names.len() > 1 => {
                return Err(Error::Invalid("only one account can be restored into another".into()));
            }
            (Work::Restore { backup, into, folder, .. }, Accounts::Named(names)) => {
                into.as_deref().map(account_to_fill).transpose()?;
                folder.as_deref().map(parse_mailbox).transpose()?;
                let snapshot = self.backups()?.snapshot(*backup).await?;
                for name in names {
                    snapshot.size(&parse(name)?).await?;
                }
                *backup = Some(snapshot.backup.number);
            }
            _ => {}
        }
        Ok(())
    }

    /// What the backup has of each account, and whether replacing could push held mail out for good.
    pub(crate) async fn effects_of_restore(&self, work: &Work, names: &[String]) -> Result<Vec<Effect>, Error> {
        let Work::Restore { backup, into, replace, .. } = work else { return Ok(Vec::new()) };
        let (snapshot, mut effects) = (self.backups()?.snapshot(*backup).await?, Vec::new());
        for name in names {
            let ((messages, bytes), account) = (snapshot.size(&parse(name)?).await?, into.as_ref().unwrap_or(name));
            let mut effect = Effect { account: account.clone(), messages, bytes, ..Effect::default() };
            if let Some(existing) = self.store.existing_account(&parse(account)?).await?.filter(|_| *replace) {
                let store::Overview { used, held, .. } = existing.overview().await?;
                let all = store::Usage { bytes: used.bytes + held.bytes, messages: used.messages + held.messages };
                effect.over_cap = self.store.is_over_undelete_cap(all);
            }
            effects.push(effect);
        }
        Ok(effects)
    }
}

fn failed(name: &str, error: &backup::Error) -> Totals {
    Totals { accounts: 1, failed: 1, problems: vec![format!("{name}: {error}")], ..Totals::default() }
}

/// Until the account is no longer busy, for about a minute.
async fn patiently<T, F: Future<Output = Outcome<T>>>(stop: &CancellationToken, attempt: impl Fn() -> F) -> Outcome<T> {
    for attempts in 1..ATTEMPTS_PER_ACCOUNT {
        match attempt().await {
            Err(Busy(_)) => {
                let pause = tokio::time::sleep(Duration::from_millis(250 << attempts));
                stop.run_until_cancelled(pause).await.ok_or(Stopped)?;
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

impl Batch<'_> {
    /// Returns whether it has ended.
    pub async fn with_repository(&self) -> Result<bool, Error> {
        let backups = self.runner.board.backups()?;
        let outcome = match &self.record.job.spec.work {
            Work::RestoreAll { backup } => self.restore_all(backups, *backup).await,
            Work::Restore { backup, into, folder, replace } => {
                let options = Restore { folder: folder.as_deref().map(parse_mailbox).transpose()?, replace: *replace };
                let restore =
                    async { self.restore(&backups.snapshot(*backup).await?, into.as_deref(), &options).await };
                restore.await
            }
            _ => self.back_up(backups).await,
        };
        match outcome {
            Ok(()) => {}
            Err(Stopped) => return Ok(false),
            Err(error @ (Repository(_) | Busy(_))) => return Err(error.into()),
            Err(error) => {
                tracing::error!(event = "job_failed", job = self.record.job.id, %error, "a job cannot be done");
                let totals = &mut self.progress.lock().totals;
                totals.failed += 1;
                totals.problems.insert(0, error.to_string());
            }
        }
        Ok(true)
    }

    /// An error leaves its account pending, and stops the others.
    async fn each_pending<F>(&self, work: impl Fn(String, CancellationToken) -> F) -> Outcome<()>
    where
        F: Future<Output = Outcome<Totals>>,
    {
        let (pending, halt) = (self.progress.lock().checkpoint.pending.clone(), &self.stop.child_token());
        let one = |name: String| {
            let work = work(name.clone(), halt.clone());
            async move {
                let totals = if halt.is_cancelled() { Err(Stopped) } else { work.await };
                totals.map(|totals| self.pass(&name, totals)).inspect_err(|_| halt.cancel())
            }
        };
        let outcomes: Vec<_> = stream::iter(pending).map(one).buffer_unordered(self.parallel()).collect().await;
        outcomes.into_iter().filter_map(Result::err).min_by_key(|error| *error == Stopped).map_or(Ok(()), Err)
    }

    async fn back_up(&self, backups: &Backups) -> Outcome<()> {
        let number = self.progress.lock().checkpoint.backup;
        let run = &match number {
            Some(number) => backups.resume(number).await?,
            None => backups.begin().await?,
        };
        self.progress.lock().checkpoint.backup = Some(run.number());
        loop {
            let pending = match self.refill().await {
                Err(Error::Store(error)) => return Err(error.into()),
                pending => pending.map_err(|error| Busy(error.to_string()))?,
            };
            if pending.is_empty() {
                break;
            }
            self.each_pending(|name, stop| async move { self.save(run, &name, &stop).await }).await?;
        }
        let accounts = self.progress.lock().totals.accounts;
        let backup = run.finish(accounts, self.stop).await?;
        let (number, is_good, uploaded_bytes) = (backup.number, backup.is_good(), backup.uploaded_bytes);
        tracing::info!(event = "backup_ended", number, is_good, uploaded_bytes, "a backup is complete");
        let totals = &mut self.progress.lock().totals;
        (totals.failed, totals.problems) = (totals.failed.max((!is_good).into()), backup.problems);
        Ok(())
    }

    async fn save(&self, run: &Run, name: &str, stop: &CancellationToken) -> Outcome<Totals> {
        let (store, name) = (&self.runner.board.store, &parse(name)?);
        let saved = match patiently(stop, || run.save(name, stop)).await {
            Err(error @ (Repository(_) | Stopped)) => return Err(error),
            // The directory can name an account whose creation was cut short.
            Err(backup::Error::NotFound(_)) => return Ok(Totals::default()),
            // An outage of the whole store is waited out, as one of the repository is.
            Err(error @ Busy(_)) if !store.is_reachable().await => return Err(error),
            Err(error) => {
                tracing::error!(event = "backup_problem", account = %name, %error, "a backup is not whole");
                run.give_up(name, &error.to_string()).await?
            }
            Ok(saved) => saved,
        };
        let Saved { is_unchanged, messages, bytes, problem_count, problems } = saved;
        let (skipped, failed) = (is_unchanged.into(), problem_count.min(1));
        Ok(Totals { accounts: 1, skipped, failed, messages, bytes, problems, ..Totals::default() })
    }

    async fn restore(&self, snapshot: &Snapshot, into: Option<&str>, options: &Restore) -> Outcome<()> {
        self.each_pending(|name, stop| async move {
            let (from, into) = (parse(&name)?, parse(into.unwrap_or(&name))?);
            let pace = Pace::new(None, None, stop.clone());
            let totals = match patiently(&stop, || snapshot.restore(&from, &into, options, &pace)).await {
                Err(error @ (Repository(_) | Stopped)) => return Err(error),
                Err(error @ Busy(_)) if !self.runner.board.store.is_reachable().await => return Err(error),
                Err(error) => failed(&name, &error),
                Ok(report) => {
                    for note in &report.notes {
                        tracing::info!(
                            event = "restore_note",
                            job = self.record.job.id,
                            account = name,
                            note,
                            "a note on a restore"
                        );
                    }
                    Totals {
                        accounts: 1,
                        failed: (!report.is_clean()).into(),
                        mailboxes: report.folders.len() as u64,
                        messages: report.total.copied,
                        bytes: report.total.bytes,
                        problems: report.problems.iter().map(|problem| format!("{name}: {problem}")).collect(),
                        ..Totals::default()
                    }
                }
            };
            for problem in &totals.problems {
                tracing::error!(
                    event = "job_account_failed",
                    job = self.record.job.id,
                    problem,
                    "a restore is not whole"
                );
            }
            Ok(totals)
        })
        .await
    }

    async fn restore_all(&self, backups: &Backups, number: Option<u64>) -> Outcome<()> {
        let (snapshot, store) = (backups.snapshot(number).await?, &self.runner.board.store);
        let has_begun = self.progress.lock().checkpoint.backup.is_some();
        if has_begun && backup::status(store).await?.restored.is_some_and(|it| it.state == RestoreState::Whole) {
            return Ok(());
        }
        snapshot.begin_whole().await?;
        self.progress.lock().checkpoint.backup = Some(snapshot.backup.number);
        let expected = snapshot.backup.accounts;
        loop {
            self.restore(&snapshot, None, &Restore::default()).await?;
            let cursor = self.progress.lock().checkpoint.in_backup.clone();
            let Some(page) = snapshot.accounts(&cursor).await? else { break };
            let progress = &mut *self.progress.lock();
            progress.checkpoint.pending = page.accounts.iter().map(ToString::to_string).collect();
            progress.checkpoint.in_backup = page.cursor;
            progress.per_mille = (1000 * progress.totals.accounts / expected.max(1)).min(1000) as u32;
            let count = page.damaged.len() as u64;
            let damage = Totals { accounts: count, failed: count, problems: page.damaged, ..Totals::default() };
            work::add(&mut progress.totals, damage);
        }
        let Totals { accounts, failed, .. } = self.progress.lock().totals;
        snapshot.end_whole(failed == 0 && accounts >= expected).await?;
        match expected.saturating_sub(accounts) {
            0 => Ok(()),
            lost => Err(backup::Error::Damaged(format!("the entries of {lost} accounts are missing"))),
        }
    }
}
