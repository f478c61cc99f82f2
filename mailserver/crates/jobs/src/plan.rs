//! Plan first, apply once.

use admin_api::{Accounts, Effect, Job, JobSpec, Plan, Work};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use store::{Account, Mailbox, MailboxId, MailboxTree, Mark};

use crate::board::without_passwords;
use crate::board::{checked_id, id_of_key};
use crate::record::{self, PLAN_PREFIX, Scope, item};
use crate::select::to_expunge;
use crate::work::trash_selection;
use crate::{Board, Error, existing_account, parse_mailbox};

const PLAN_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// Of a batch. Looking at every account would be the job itself.
const SAMPLE: usize = 100;
const ACCOUNTS_AT_ONCE: usize = 8;

impl Board {
    /// Changes nothing in any account.
    pub async fn plan(&self, spec: JobSpec) -> Result<Plan, Error> {
        let spec = self.checked(without_passwords(spec)?).await?;
        // The store keeps whole seconds. Starting on one puts all that came before on the right side.
        let into_second = self.store.now().subsec_nanosecond().unsigned_abs();
        tokio::time::sleep(std::time::Duration::from_nanos(u64::from(1_001_000_000 - into_second))).await;
        let created = self.store.now();

        let mut names = match &spec.accounts {
            Accounts::Named(names) => names.clone(),
            Accounts::All => self.store.accounts(None, SAMPLE + 1).await?.iter().map(ToString::to_string).collect(),
        };
        let is_sample = spec.accounts == Accounts::All && names.drain(SAMPLE.min(names.len())..).count() > 0;
        let effects = if matches!(spec.work, Work::Restore { .. }) {
            self.effects_of_restore(&spec.work, &names).await?
        } else {
            let looks: Vec<_> = names.iter().map(|name| self.effect_on(name, &spec, created)).collect();
            let effects: Vec<Option<Effect>> = stream::iter(looks).buffered(ACCOUNTS_AT_ONCE).try_collect().await?;
            effects.into_iter().flatten().collect()
        };
        let mut notes = self.notes(&spec.work).await?;
        let is_over_cap = effects.iter().any(|effect| effect.over_cap);
        if is_over_cap {
            notes.push(
                "This is partly final: it passes the cap on held mail, so the oldest of that is released.".into(),
            );
        }
        let plan = Plan {
            id: self.new_id(),
            created,
            expires: created.checked_add(PLAN_LIFE).unwrap_or(created),
            is_final: is_over_cap
                || matches!(spec.work, Work::Purge {} | Work::Release { .. } | Work::Scrub { allow_orphans: 1.., .. })
                || spec.work.is_destructive() && self.store.undelete_period().is_zero(),
            notes,
            effects,
            is_sample,
            job: None,
            spec,
        };
        self.expire_plan_later(&plan.id).await?;
        record::update(&self.records, &format!("{PLAN_PREFIX}{}", plan.id), |_| Some(plan.clone())).await?;
        Ok(plan)
    }

    /// Applying a plan again returns the job that it has started.
    pub async fn apply(&self, id: &str, key: Option<&str>) -> Result<Job, Error> {
        let (now, job_id) = (self.store.now(), key.map_or_else(|| id.to_owned(), id_of_key));
        let take = |plan: Option<Plan>| {
            plan.filter(|plan| plan.job.is_none() && now < plan.expires)
                .map(|plan| Plan { job: Some(job_id.clone()), ..plan })
        };
        let plan = record::update(&self.records, &format!("{PLAN_PREFIX}{}", checked_id(id)?), take).await?;
        let plan = plan.ok_or_else(|| Error::NotFound(format!("there is no plan {id}")))?;
        let job_id = plan
            .job
            .ok_or_else(|| Error::Conflict(format!("plan {id} expired at {}; make a new one", plan.expires)))?;
        let is_bound = |effect: &Effect| plan.spec.accounts != Accounts::All && !effect.mailbox_ids.is_empty();
        let mailboxes =
            plan.effects.into_iter().filter(is_bound).map(|effect| (effect.account, effect.mailbox_ids)).collect();
        self.create(&job_id, plan.spec, Scope { as_of: plan.created, mailboxes }, job_id != id).await
    }

    /// Sooner than any job expires, or the plan could start its job again.
    pub(crate) async fn expire_plan_later(&self, id: &str) -> Result<(), Error> {
        let time = self.store.now().checked_add(2 * PLAN_LIFE).unwrap_or(Timestamp::MAX);
        Ok(self.expiry.push(&item(time, &format!("{PLAN_PREFIX}{id}"))).await?)
    }

    async fn effect_on(&self, name: &str, spec: &JobSpec, as_of: Timestamp) -> Result<Option<Effect>, Error> {
        let effect = async {
            let account = existing_account(&self.store, name).await?;
            let mut effect = effect(&account, &spec.work, as_of).await?;
            if matches!(spec.work, Work::Expunge { .. } | Work::MailboxDelete { .. }) {
                let held = account.overview().await?.held;
                let (bytes, messages) = (held.bytes + effect.bytes, held.messages + effect.messages + effect.mailboxes);
                effect.over_cap = self.store.is_over_undelete_cap(store::Usage { bytes, messages });
            }
            Ok(effect)
        };
        match effect.await {
            Err(Error::NotFound(_) | Error::Store(store::Error::Locked)) if spec.accounts == Accounts::All => Ok(None),
            result => result.map(|effect| Some(Effect { account: name.into(), ..effect })),
        }
    }

    async fn notes(&self, work: &Work) -> Result<Vec<String>, Error> {
        const LOCKS: &str = "It locks the account: its connections are closed, and its mail is deferred meanwhile.";
        let marks = self.store.marks().await?;
        let held = match self.store.undelete_period().as_secs() {
            0 => "This is final: the undelete period is 0.".into(),
            seconds => format!(
                "What it removes can be undeleted for {} days, within the cap on held mail.",
                seconds as f64 / 86_400.0
            ),
        };
        let locks_without =
            |mark| (!marks.contains(&mark)).then(|| format!("{LOCKS} With the mark {mark} it would not."));
        Ok(match work {
            Work::Purge {} => vec![
                "A purge is final. It removes all mail and mailboxes, held mail too, and nothing can be undeleted."
                    .into(),
                "That includes mail that arrives between this plan and the job.".into(),
                "It also takes away the rights that others have given to this user.".into(),
                LOCKS.into(),
            ],
            Work::Release { .. } => vec!["This is final. What it releases can no longer be undeleted.".into()],
            Work::Expunge { .. } => vec![held],
            Work::MailboxDelete { .. } => [
                Some("That includes mail that arrives in these mailboxes before the job runs.".into()),
                Some(held),
                locks_without(Mark::MailboxLock),
            ]
            .into_iter()
            .flatten()
            .collect(),
            Work::QuotaRecount {} => locks_without(Mark::QuotaOnline).into_iter().collect(),
            Work::FtsLayout { .. } | Work::FtsRebuild {} => locks_without(Mark::FtsOnline).into_iter().collect(),
            Work::Undelete { .. } => {
                vec!["Messages come back with new UIDs and without \\Deleted, also over the quota.".into()]
            }
            Work::Scrub { allow_orphans: count @ 1.., .. } => {
                vec![format!(
                    "This is final. It deletes up to {count} chunks of each account that the index does not name."
                )]
            }
            Work::Sweep {} | Work::Backfill {} => vec!["It lists the pools, which visits every object.".into()],
            Work::Schema { .. } => {
                vec!["It locks nothing, and users see no difference. The version cannot be lowered again.".into()]
            }
            Work::Restore { backup, replace, .. } => [
                backup.map(|number| format!("The counts are those of the whole account in backup {number}.")),
                replace.then(|| "It removes what the backup lacks, also mail that arrives before the job runs.".into()),
                replace.then(|| "It sets flags, scripts, rights and settings back, which cannot be undone.".into()),
                replace.then_some(held),
                Some(LOCKS.into()),
            ]
            .into_iter()
            .flatten()
            .collect(),
            Work::RestoreAll { .. } => vec!["Until it has ended, no server can start.".into()],
            Work::Scrub { .. } | Work::Import { .. } | Work::Backup {} => Vec::new(),
        })
    }
}

fn find(account: &Account, tree: &MailboxTree, name: &str) -> Result<MailboxId, Error> {
    let missing = || Error::NotFound(format!("{} has no mailbox {name:?}", account.name()));
    Ok(tree.find(&parse_mailbox(name)?).ok_or_else(missing)?.id)
}

async fn effect(account: &Account, work: &Work, as_of: Timestamp) -> Result<Effect, Error> {
    let mut effect = Effect::default();
    let mut count_mailbox = |mailbox: &Mailbox| {
        effect.mailboxes += 1;
        effect.messages += u64::from(mailbox.messages);
        effect.bytes += mailbox.bytes;
    };
    match work {
        Work::Expunge { mailbox, saved_before, only_deleted } => {
            if let Some(name) = mailbox {
                effect.mailbox_ids = vec![find(account, &account.mailboxes().await?, name)?.0];
            }
            for doomed in to_expunge(account, mailbox.as_deref(), *saved_before, as_of, *only_deleted).await? {
                effect.messages += doomed.messages.len() as u64;
                effect.bytes += doomed.messages.iter().map(|(_, size)| size).sum::<u64>();
            }
        }
        Work::MailboxDelete { mailbox } => {
            let (top, tree) = (parse_mailbox(mailbox)?, account.mailboxes().await?);
            find(account, &tree, mailbox)?;
            let doomed: Vec<&Mailbox> =
                tree.iter().filter(|(path, _)| path.starts_with(&top)).map(|(_, mailbox)| mailbox).collect();
            doomed.iter().for_each(|mailbox| count_mailbox(mailbox));
            effect.mailbox_ids = doomed.iter().map(|mailbox| mailbox.id.0).collect();
        }
        Work::Undelete { .. } | Work::Release { .. } => {
            let (selection, mut next) = (trash_selection(work, as_of)?, Some(0));
            while let Some(after) = next {
                let records;
                (records, next) = selection.page(account, after).await?;
                for removed in records {
                    *(if removed.entry.is_some() { &mut effect.messages } else { &mut effect.mailboxes }) += 1;
                    effect.bytes += removed.size();
                }
            }
        }
        Work::Purge {}
        | Work::Scrub { .. }
        | Work::QuotaRecount {}
        | Work::FtsLayout { .. }
        | Work::FtsRebuild {}
        | Work::Schema { .. }
        | Work::Import { .. }
        | Work::Backup {}
        | Work::Restore { .. }
        | Work::RestoreAll { .. }
        | Work::Sweep {}
        | Work::Backfill {} => {
            let overview = account.overview().await?;
            overview.mailboxes.iter().for_each(|(_, mailbox)| count_mailbox(mailbox));
            if *work == (Work::Purge {}) {
                effect.messages += overview.held.messages;
                effect.bytes += overview.held.bytes;
            }
        }
    }
    Ok(effect)
}
