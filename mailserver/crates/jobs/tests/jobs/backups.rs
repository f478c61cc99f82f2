//! Backups and restores as jobs.

use admin_api::RestoreState;
use backup::object_store::memory::InMemory;
use backup::{Backups, Location};

use super::*;

impl Site {
    fn with_repository(self, location: &Location) -> Self {
        let settings = backup::Settings { sample: 1, ..backup::Settings::new(location.clone()) };
        let board = self.board.with_backups(Some(Backups::new(self.admin.store.clone(), settings.clone())));
        Self { board, backup: Some(settings), ..self }
    }

    async fn start_on_all(&self, work: Work) -> Result<Job, Error> {
        self.board.submit(JobSpec { work, accounts: Accounts::All, window: None, parallel: None }, None).await
    }

    async fn messages_of_alice(&self) -> u64 {
        self.account(ALICE).usage().await.unwrap().messages
    }
}

fn in_memory() -> Location {
    Location::Other(Arc::new(InMemory::new()))
}

#[tokio::test(start_paused = true)]
async fn a_backup_and_a_restore_of_everything_outlast_their_runners() {
    let location = in_memory();
    let site = Site::with_accounts(140).await.with_repository(&location);
    site.deliver(MailboxId::INBOX, 3).await.unwrap();
    let heir = Site::on(Cluster::new(2), store::Settings::default()).await.with_repository(&location);
    for (site, work) in [(&site, Work::Backup {}), (&heir, Work::RestoreAll { backup: None })] {
        let (first, job) = (site.runner().await, site.start_on_all(work).await.unwrap());
        site.until(&job, |job| job.totals.accounts > 20).await;
        first.kill();
        let _second = site.runner().await;
        let job = site.ended(&job).await;
        assert_eq!((job.state, job.takeovers, job.totals.accounts), (JobState::Done, 1, 141), "{job:?}");
    }
    let backups = site.board.backups().unwrap().list().await.unwrap();
    assert_eq!(Vec::from_iter(backups.iter().map(|it| (it.accounts, it.messages, it.is_good()))), [(141, 3, true)]);
    assert_eq!(heir.admin.store.accounts(None, 1000).await, site.admin.store.accounts(None, 1000).await);
    assert_eq!(heir.messages_of_alice().await, 3);
    assert_eq!(backup::status(&heir.admin.store).await.unwrap().restored.unwrap().state, RestoreState::Whole);

    assert!(matches!(heir.start_on_all(Work::RestoreAll { backup: None }).await, Err(Error::Conflict(_))));
    let refused = heir.ended(&heir.start_on_all(Work::Backup {}).await.unwrap()).await;
    assert!(refused.state == JobState::Failed && refused.totals.problems[0].contains("belongs to"), "{refused:?}");
}

#[tokio::test(start_paused = true)]
async fn a_locked_account_fails_the_job_and_the_others_are_backed_up() {
    let site = Site::with_accounts(3).await.with_repository(&in_memory());
    site.account(ALICE).lock("test", "test", 60 * MINUTE).await.unwrap();
    let _runner = site.runner().await;
    let job = site.ended(&site.start_on_all(Work::Backup {}).await.unwrap()).await;
    assert_eq!((job.state, job.totals.accounts, job.totals.failed), (JobState::Failed, 4, 1));
    assert!(job.totals.problems[0].starts_with(ALICE), "{job:?}");
    let status = backup::status(&site.admin.store).await.unwrap();
    assert_eq!((status.last.unwrap().accounts, status.last_good), (4, None));
}

#[tokio::test(start_paused = true)]
async fn a_backup_waits_for_its_repository() {
    let top = tempfile::tempdir().unwrap();
    let site = Site::with_accounts(1).await;
    assert!(matches!(site.start_on_all(Work::Backup {}).await, Err(Error::Conflict(_))));
    let site = site.with_repository(&Location::Folder(top.path().join("mount")));
    let (_runner, job) = (site.runner().await, site.start_on_all(Work::Backup {}).await.unwrap());
    site.until(&job, |job| job.reason.as_ref().is_some_and(|why| why.contains("repository"))).await;
    std::fs::create_dir(top.path().join("mount")).unwrap();
    assert_eq!(site.ended(&job).await.state, JobState::Done);
}

#[tokio::test(start_paused = true)]
async fn a_restore_adds_and_replaces_only_through_a_plan() {
    let site = Site::with_accounts(0).await.with_repository(&in_memory());
    site.deliver(MailboxId::INBOX, 2).await.unwrap();
    let _runner = site.runner().await;
    site.ended(&site.start_on_all(Work::Backup {}).await.unwrap()).await;
    site.account(ALICE).open(MailboxId::INBOX).remove(None).await.unwrap();
    let new = testing::incoming(&site.admin.store, b"Subject: new\r\n\r\n").await.unwrap();
    site.account(ALICE).append(MailboxId::INBOX, vec![new.into()]).await.unwrap();

    let restore = |backup, replace| Work::Restore { backup, into: None, folder: None, replace };
    assert!(matches!(site.board.submit(for_alice(restore(Some(7), false)), None).await, Err(Error::NotFound(_))));
    assert!(matches!(site.board.submit(for_alice(restore(None, true)), None).await, Err(Error::Invalid(_))));
    let job = site.ended(&site.board.submit(for_alice(restore(None, false)), None).await.unwrap()).await;
    assert_eq!((job.state, job.totals.messages, job.spec.work), (JobState::Done, 2, restore(Some(1), false)));
    assert_eq!(site.messages_of_alice().await, 3);
    assert_eq!(site.plan_and_run(restore(None, true)).await.state, JobState::Done);
    assert_eq!(site.messages_of_alice().await, 2);
}
