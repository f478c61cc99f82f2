//! What each kind of job does to one account. All of it can be repeated.

use std::time::Duration;

use admin_api::{Totals, Work};
use jiff::{SignedDuration, Timestamp};
use store::{Account, Mailbox, MailboxId, MailboxPath, Mark, ScrubOptions, ScrubReport, Source, Store};

use crate::record::Scope;
use crate::select::to_expunge;
use crate::{Error, TrashSelection, parse_mailbox};

const MAX_NAMED: usize = 50;
/// So long can a dead runner keep users out.
const LOCK_LIFE: Duration = Duration::from_secs(45);

pub(crate) fn add(totals: &mut Totals, more: Totals) {
    totals.accounts += more.accounts;
    totals.skipped += more.skipped;
    totals.failed += more.failed;
    totals.mailboxes += more.mailboxes;
    totals.messages += more.messages;
    totals.bytes += more.bytes;
    totals.repaired += more.repaired;
    totals.unrepaired += more.unrepaired;
    for (kept, new) in [(&mut totals.problems, more.problems), (&mut totals.repairs, more.repairs)] {
        kept.extend(new.into_iter().take(MAX_NAMED.saturating_sub(kept.len())));
    }
}

fn add_scrub_report(totals: &mut Totals, account: &Account, report: &ScrubReport) {
    let named = |repaired| {
        let findings = report.findings.iter().filter(|finding| finding.repaired == repaired);
        findings.map(|finding| format!("{}: {}: {}", account.name(), finding.kind.name(), finding.detail)).collect()
    };
    let ScrubReport { skipped, messages, verified_bytes: bytes, repaired, unrepaired, .. } = *report;
    let (problems, repairs) = (named(false), named(true));
    add(
        totals,
        Totals {
            skipped: skipped.into(),
            messages,
            bytes,
            repaired,
            unrepaired,
            problems,
            repairs,
            ..Totals::default()
        },
    );
}

/// Never reaches what was removed after the job was decided on.
pub(crate) fn trash_selection(work: &Work, as_of: Timestamp) -> Result<TrashSelection, Error> {
    Ok(match work {
        Work::Undelete { since, until, mailbox } => TrashSelection {
            since: Some(*since),
            until: Some(until.map_or(as_of, |until| until.min(as_of))),
            below: mailbox.as_deref().map(parse_mailbox).transpose()?,
        },
        _ => {
            // A plan is made at the start of a second, and all of that second is after it.
            let last = as_of.checked_sub(SignedDuration::from_secs(1)).unwrap_or(as_of);
            let until = if let Work::Release { until: Some(until) } = work { last.min(*until) } else { last };
            TrashSelection { since: None, until: Some(until), below: None }
        }
    })
}

/// One job's work, for any of its accounts.
pub(crate) struct Task<'a> {
    pub store: &'a Store,
    pub job_id: &'a str,
    pub work: &'a Work,
    pub is_batch: bool,
    pub scope: &'a Scope,
}

impl Task<'_> {
    /// Adds to the totals as it goes, so that an attempt that fails halfway still counts.
    pub async fn run(&self, account: &Account, totals: &mut Totals) -> Result<(), Error> {
        let (as_of, planned) = (self.scope.as_of, self.scope.mailboxes.get(account.name().as_str()));
        match self.work {
            &Work::Scrub { verify, listing, skip_idle, allow_orphans } => {
                add_scrub_report(
                    totals,
                    account,
                    &account
                        .scrub(ScrubOptions { skip_idle, verify, listing, allow_orphans, one_of_many: self.is_batch })
                        .await?,
                );
            }
            Work::QuotaRecount {} => {
                let report = self
                    .locked_without(Mark::QuotaOnline, account, |account| async move { account.recount().await })
                    .await?;
                add_scrub_report(totals, account, &report);
            }
            Work::Undelete { .. } => {
                let (selection, mut next) = (trash_selection(self.work, as_of)?, Some(0));
                while let Some(after) = next {
                    let records;
                    (records, next) = selection.page(account, after).await?;
                    let restored =
                        account.restore(&records.iter().map(|removed| removed.number).collect::<Vec<_>>()).await?;
                    add(totals, moved(restored.mailboxes, restored.messages, restored.bytes));
                }
            }
            Work::Expunge { mailbox, saved_before, only_deleted } => {
                for doomed in to_expunge(account, mailbox.as_deref(), *saved_before, as_of, *only_deleted).await? {
                    if planned.is_some_and(|ids| !ids.contains(&doomed.mailbox.0)) {
                        continue;
                    }
                    let (mailbox, uids) =
                        (account.open(doomed.mailbox), doomed.messages.iter().map(|(uid, _)| *uid).collect::<Vec<_>>());
                    let removed = match if *only_deleted {
                        mailbox.expunge(Some(&uids)).await
                    } else {
                        mailbox.remove(Some(&uids)).await
                    } {
                        Err(store::Error::NoSuchMailbox) => continue,
                        removed => removed?,
                    };
                    let bytes = doomed
                        .messages
                        .iter()
                        .filter(|(uid, _)| removed.binary_search(uid).is_ok())
                        .map(|(_, size)| size)
                        .sum();
                    add(totals, moved(0, removed.len() as u64, bytes));
                }
            }
            Work::MailboxDelete { mailbox } => {
                let Some(ids @ &[top, ..]) = planned.map(Vec::as_slice) else { return Ok(()) };
                // This job may hold the lock already, from before a takeover.
                let (tree, named) = (account.overview().await?.mailboxes, parse_mailbox(mailbox)?);
                let is_new =
                    |(path, below): (MailboxPath, &Mailbox)| path.starts_with(&named) && !ids.contains(&below.id.0);
                if tree.path(MailboxId(top)).is_some_and(|path| path != named || tree.iter().any(is_new)) {
                    return Err(Error::Conflict(format!(
                        "{mailbox:?} has been renamed or has new mailboxes; make a new plan"
                    )));
                }
                let delete = |account: Account| async move { account.delete_tree(MailboxId(top)).await };
                for mailbox in self.locked_without(Mark::MailboxLock, account, delete).await? {
                    add(totals, moved(1, mailbox.messages.into(), mailbox.bytes));
                }
            }
            Work::Release { .. } => {
                let released = account.release_removed(trash_selection(self.work, as_of)?.until).await?;
                add(totals, moved(0, released.messages, released.bytes));
            }
            Work::Purge {} => {
                let before = account.overview().await?;
                account.purge(self.job_id).await?;
                let (used, held) = (before.used, before.held);
                add(
                    totals,
                    moved(
                        before.mailboxes.iter().count() as u64,
                        used.messages + held.messages,
                        used.bytes + held.bytes,
                    ),
                );
                self.store.revoke_rights_of(account.name()).await?;
            }
            Work::FtsLayout { due_only: true } if !account.confirm_reshard_need().await?.is_due => totals.skipped += 1,
            Work::FtsLayout { .. } | Work::FtsRebuild {} => {
                let source = if *self.work == (Work::FtsRebuild {}) { Source::Mail } else { Source::Index };
                let build = |account: Account| async move { account.build_search_index(self.job_id, source).await };
                self.locked_without(Mark::FtsOnline, account, build).await?;
                account.confirm_reshard_need().await?;
                totals.messages += account.usage().await?.messages;
            }
            Work::Sweep {}
            | Work::Backfill {}
            | Work::Schema { .. }
            | Work::Import { .. }
            | Work::Backup {}
            | Work::Restore { .. }
            | Work::RestoreAll { .. } => {
                return Err(Error::Invalid("this work is not of one account".into()));
            }
        }
        Ok(())
    }

    /// The lock is the job's and not the runner's, so that a takeover need not wait for it.
    async fn locked_without<T, F>(
        &self,
        mark: Mark,
        account: &Account,
        work: impl FnOnce(Account) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, store::Error>>,
    {
        if self.store.marks().await?.contains(&mark) {
            return Ok(work(account.clone()).await?);
        }
        let holder = account.lock(self.job_id, self.work.kind(), LOCK_LIFE).await?;
        let renew = async {
            loop {
                tokio::time::sleep(LOCK_LIFE / 3).await;
                if let Err(error) = holder.lock(self.job_id, self.work.kind(), LOCK_LIFE).await {
                    return error;
                }
            }
        };
        let result = tokio::select! {
            biased;
            result = work(holder.clone()) => result,
            error = renew => Err(error),
        };
        holder.unlock().await?;
        Ok(result?)
    }
}

fn moved(mailboxes: u64, messages: u64, bytes: u64) -> Totals {
    Totals { mailboxes, messages, bytes, ..Totals::default() }
}
