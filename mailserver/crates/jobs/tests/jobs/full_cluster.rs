//! What makes room has to work when there is none.

use admin_api::{JobState, Work};
use objects::Health;
use store::{MailboxId, Mark};

use crate::{ALICE, Site, for_alice};

async fn full_site() -> Site {
    let site = Site::with_accounts(0).await;
    for _ in 0..3 {
        site.deliver(MailboxId::INBOX, 1000).await.unwrap();
    }
    site.cluster.simulated.set_full(true);
    site.cluster.simulated.set_health(Health { is_error: true, checks: vec!["OSD_FULL".into()] });
    assert!(site.admin.store.is_cluster_full().await);
    site
}

async fn assert_emptied_by(works: &[Work]) {
    let site = full_site().await;
    let runner = site.runner().await;
    assert!(runner.process.store.is_cluster_full().await);
    for work in works {
        let job = site.plan_and_run(work.clone()).await;
        assert_eq!((job.state, job.totals.messages), (JobState::Done, 3000), "{job:?}");
    }
    let overview = site.account(ALICE).overview().await.unwrap();
    assert_eq!((overview.used.bytes, overview.held.bytes), (0, 0));
    assert!(site.deliver(MailboxId::INBOX, 1).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn an_expunge_and_a_release_are_planned_and_done() {
    let expunge = Work::Expunge { mailbox: Some("INBOX".into()), saved_before: None, only_deleted: false };
    assert_emptied_by(&[expunge, Work::Release { until: None }]).await;
}

#[tokio::test(start_paused = true)]
async fn a_purge_is_planned_and_done() {
    assert_emptied_by(&[Work::Purge {}]).await;
}

#[tokio::test(start_paused = true)]
async fn no_index_is_built_until_there_is_room() {
    let site = full_site().await;
    site.admin.store.register("admin", "server", "0").await.unwrap();
    site.admin.store.enable_mark(Mark::FtsLayout3, 1).await.unwrap();
    let (_runner, job) = (site.runner().await, site.board.submit(for_alice(Work::FtsRebuild {}), None).await.unwrap());
    let waiting = site.until(&job, |job| job.state == JobState::Waiting).await;
    assert_eq!(waiting.reason.as_deref(), Some("Ceph is full"));

    site.cluster.simulated.set_full(false);
    site.cluster.simulated.set_health(Health::default());
    assert_eq!(site.ended(&job).await.state, JobState::Done);
}
