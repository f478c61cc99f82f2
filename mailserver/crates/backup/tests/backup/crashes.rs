//! Runners that die or stall between any two requests to the repository.

use tokio::time::timeout;

use super::*;

/// With one backup, and changes since.
async fn changed_site() -> Site {
    let mut site = Site::new().await;
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..2, 100).await;
    site.deliver(BOB, 0..1, 100).await;
    site.back_up().await;
    site.expunge(ALICE, 1..=2).await;
    site.deliver(ALICE, 2..4, 100).await;
    site
}

async fn assert_up_to_date(site: &Site, steps: u32) {
    for account in [ALICE, BOB] {
        assert_eq!(site.in_backup(None, account).await, site.picture(account).await, "after {steps} steps");
    }
}

#[tokio::test(start_paused = true)]
async fn a_backup_counts_only_when_it_is_complete_and_can_be_resumed_anywhere() {
    for steps in 0.. {
        let site = changed_site().await;
        let run = site.backups().begin().await.unwrap();
        let is_done = timeout(steps * REQUEST, site.complete(&run)).await.is_ok();
        let newest = site.numbers().await[0];
        let inbox = &site.in_backup(None, ALICE).await.folders[&MailboxPath::inbox()];
        assert_eq!(inbox.1[0].0.uid, Uid(if newest == 1 { 1 } else { 3 }), "after {steps} steps");

        let backup = site.complete(&site.backups().resume(2).await.unwrap()).await.unwrap();
        assert_eq!((backup.is_good(), backup.accounts, site.numbers().await), (true, 2, vec![2]));
        assert_eq!(site.objects("accounts").await.len(), 6, "a root, a page and a pack each, after {steps} steps");
        assert_up_to_date(&site, steps).await;
        if is_done {
            assert!(steps > 20);
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_runner_that_wakes_after_later_backups_harms_none() {
    for steps in 0.. {
        let site = changed_site().await;
        let mut stalled = Box::pin(async { site.complete(&site.backups().begin().await?).await });
        if timeout(steps * REQUEST, &mut stalled).await.is_ok() {
            assert!(steps > 30);
            break;
        }
        for round in 4..6 {
            site.deliver(ALICE, round..round + 1, 100).await;
            assert!(site.back_up().await.is_good());
        }
        drop(stalled.await);
        assert_up_to_date(&site, steps).await;
        assert!(site.back_up().await.is_good());
        assert_up_to_date(&site, steps).await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_an_abandoned_backup_has_uploaded_is_used() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..5, 100).await;
    let abandoned = site.backups().begin().await.unwrap();
    abandoned.save(&name(ALICE), &CancellationToken::new()).await.unwrap();
    let backup = site.back_up().await;
    assert_eq!((backup.messages, backup.uploaded_bytes), (5, 0));
    assert!(matches!(site.complete(&abandoned).await, Err(Error::Refused(_))));
    assert_eq!(site.numbers().await, [2]);
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}
