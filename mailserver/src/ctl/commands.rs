//! From a command to its calls of the admin API.

use admin_api::{
    Accounts, AuthFlush, Client, ClientError, ConnectionFilter, EnableMark, Idempotency, Job, JobFilter, JobSpec,
    JobState, Page, Paging, Quota, Search, TrashFilter, Work,
};

use super::arguments::{
    AccountCommand, AuthCommand, ConnectionCommand, JobCommand, MarkCommand, QuotaCommand, Remote, SchemaCommand,
    ServerCommand,
};
use super::backup::{self, BackupCommand};
use super::jobs::{Bounds, Pace, Start};
use super::output::{Output, harmless};
use super::{Failure, archive, import, push, queue, tables, wait};

pub async fn run(command: Remote, client: &Client, output: &Output) -> Result<(), Failure> {
    let follow = async |job: Job, wait: bool| {
        let job = if wait { wait::until_ended(client, job).await? } else { job };
        output.show(&job, tables::job)?;
        let is_clean = job.state == JobState::Done && job.totals.unrepaired == 0;
        if wait && !is_clean { Err(Failure::Unclean) } else { Ok(()) }
    };
    let submit = async |spec: JobSpec, start: Start| {
        follow(client.submit(&spec, &Idempotency { key: start.idempotency_key }).await?, start.wait).await
    };
    let show_trash = async |account: &str, since, Bounds { until, mailbox }, preview| {
        let filter = TrashFilter { since, until, mailbox };
        let records = all(usize::MAX, async |paging| client.trash(account, &filter, paging).await).await?;
        Ok(output.show(&records, |records| tables::trash(records, preview))?)
    };

    match command {
        Remote::Account(AccountCommand::List) => {
            output.show(&all(usize::MAX, async |paging| client.accounts(paging).await).await?, |names| {
                names.join("\n")
            })?;
        }
        Remote::Account(AccountCommand::Show { account }) => {
            output.show(&client.account(&account).await?, tables::account)?
        }
        Remote::Account(AccountCommand::Object { account, object }) => {
            let keys = all(usize::MAX, async |paging| client.object(&account, &object, paging).await).await?;
            let line = |key: &admin_api::ObjectKey| harmless(&format!("{}  {}", key.key, key.value));
            output.show(&keys, |keys| keys.iter().map(line).collect::<Vec<_>>().join("\n"))?;
        }
        Remote::Auth(AuthCommand::Flush { account, all }) => {
            output.show(&client.flush_auth(&AuthFlush { account, all }).await?, |flush| {
                let whose = harmless(flush.account.as_deref().unwrap_or("all accounts"));
                format!("Every server drops what it has cached of {whose}.")
            })?;
        }
        Remote::Quota(QuotaCommand::Set { account, limits }) => {
            let [bytes, messages] = [limits.storage, limits.messages].map(|limit| limit.filter(|limit| *limit > 0));
            output.show(&client.set_quota(&account, Some(Quota { messages, bytes })).await?, tables::account)?;
        }
        Remote::Quota(QuotaCommand::Clear { account }) => {
            output.show(&client.set_quota(&account, None).await?, tables::account)?
        }
        Remote::Import(command) => import::run(command, client, output).await?,
        Remote::Export(options) => archive::export(options, client, output).await?,
        Remote::Restore(options) => archive::restore(options, client, output).await?,
        Remote::Backup(BackupCommand::Run { pace: Pace { parallel }, hours, start }) => {
            submit(JobSpec { parallel, ..hours.spec(Work::Backup {}) }, start).await?
        }
        Remote::Backup(BackupCommand::List) => output.show(&client.backups().await?, |all| backup::list(all))?,
        Remote::Backup(BackupCommand::Status) => output.show(&client.backup_status().await?, backup::status)?,
        Remote::Backup(BackupCommand::Restore { selection, start }) => submit(selection.spec(false), start).await?,
        Remote::Backup(BackupCommand::RestoreAll { from, pace: Pace { parallel }, start }) => {
            let work = Work::RestoreAll { backup: from };
            submit(JobSpec { work, accounts: Accounts::All, window: None, parallel }, start).await?
        }
        Remote::Backup(BackupCommand::TakeOver) => output.show(&client.take_over_backups().await?, backup::status)?,
        Remote::PushStatus => output.show(&client.push().await?, push::status)?,
        Remote::Queue(command) => queue::run(command, client, output).await?,
        Remote::Scrub { options, target, start } => submit(target.spec(options.work(0)), start).await?,
        Remote::Recount { target, start } => submit(target.spec(Work::QuotaRecount {}), start).await?,
        Remote::Search { place, mailbox, limit, account, words } => {
            let search = Search { words: words.join(" "), place, mailbox, limit: Some(limit.into()) };
            output.show(&client.search(&account, &search).await?, tables::found)?;
        }
        Remote::Reshard { rebuild: true, target, start, .. } => submit(target.spec(Work::FtsRebuild {}), start).await?,
        Remote::Reshard { due_only, target, start, .. } => {
            submit(target.spec(Work::FtsLayout { due_only }), start).await?
        }
        Remote::ReshardStatus => output.show(&client.reshards().await?, tables::reshards)?,
        Remote::Undelete { range, dry_run: true, account, .. } => {
            return show_trash(&account, Some(range.since), range.bounds, false).await;
        }
        Remote::Undelete { range, account, .. } => {
            let spec =
                JobSpec { work: range.work(), accounts: Accounts::Named(vec![account]), window: None, parallel: None };
            submit(spec, Start { wait: true, idempotency_key: None }).await?;
        }
        Remote::Trash { since, bounds, preview, account } => return show_trash(&account, since, bounds, preview).await,
        Remote::Plan { work } => output.show(&client.plan(&work.spec()).await?, tables::plan)?,
        Remote::Apply { plan, start } => {
            follow(client.apply(&plan, &Idempotency { key: start.idempotency_key }).await?, start.wait).await?
        }
        Remote::Job(JobCommand::List { state, limit }) => {
            output
                .show(&all(limit, async |paging| client.jobs(&JobFilter { state }, paging).await).await?, |jobs| {
                    tables::jobs(jobs)
                })?;
        }
        Remote::Job(JobCommand::Show { id, wait }) => follow(client.job(&id).await?, wait).await?,
        Remote::Job(JobCommand::Cancel { id }) => follow(client.cancel(&id).await?, false).await?,
        Remote::Job(JobCommand::Pause { id }) => follow(client.set_paused(&id, true).await?, false).await?,
        Remote::Job(JobCommand::Resume { id }) => follow(client.set_paused(&id, false).await?, false).await?,
        Remote::Schema(SchemaCommand::Status) => output.show(&client.store().await?, tables::schema)?,
        Remote::Schema(SchemaCommand::Migrate { to, rate, pace: Pace { parallel }, hours, start }) => {
            let work = Work::Schema { version: to, messages_per_second: rate };
            submit(JobSpec { parallel, ..hours.spec(work) }, start).await?;
        }
        Remote::Mark(MarkCommand::Status) => output.show(&client.marks().await?, |marks| tables::marks(marks))?,
        Remote::Mark(MarkCommand::Enable { name, pods }) => {
            output.show(&client.enable_mark(&EnableMark { name, pods }).await?, |mark| {
                tables::marks(std::slice::from_ref(mark))
            })?;
        }
        Remote::SmokeTest => output.show(&client.smoke_test().await?, tables::smoke_test)?,
        Remote::Server(ServerCommand::List) => {
            output.show(&client.servers().await?, |servers| tables::servers(servers))?
        }
        Remote::Connection(ConnectionCommand::List { account }) => {
            output.show(&client.connections(&ConnectionFilter { account, id: None }).await?, tables::connections)?;
        }
        Remote::Connection(ConnectionCommand::End { account, id }) => {
            output.show(&client.end_connections(&ConnectionFilter { account, id }).await?, tables::connections)?;
        }
    }
    Ok(())
}

/// Page after page, up to `most` items.
pub async fn all<T>(
    most: usize,
    page: impl AsyncFn(&Paging) -> Result<Page<T>, ClientError>,
) -> Result<Vec<T>, ClientError> {
    let (mut items, mut paging) = (Vec::new(), Paging { after: None, limit: Some(most.clamp(100, 1000)) });
    loop {
        let Page { items: more, next } = page(&paging).await?;
        items.extend(more);
        paging.after = next;
        if paging.after.is_none() || items.len() >= most {
            items.truncate(most);
            return Ok(items);
        }
    }
}
