//! What leaves the repository, and who may remove it.

use admin_api::RestoreState;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_purged_accounts_mail_leaves_with_the_last_backup_that_has_it() {
    let mut site = Site::new().await;
    site.settings.retention = Retention { days: 2, weeks: 0 };
    site.deliver(ALICE, 0..10, 10_000).await;
    site.deliver(BOB, 0..1, 100).await;
    site.back_up().await;
    let before = site.picture(ALICE).await;
    site.account(ALICE).purge("test").await.unwrap();
    tokio::time::sleep(Duration::from_hours(25)).await;
    site.back_up().await;
    assert_eq!(site.in_backup(Some(1), ALICE).await, before);

    tokio::time::sleep(Duration::from_hours(25)).await;
    site.back_up().await;
    assert_eq!((site.numbers().await, site.objects("catalog").await.len()), (vec![3, 2], 4));
    assert!(site.stored_bytes().await < 5000);
    assert_eq!(site.in_backup(Some(2), BOB).await, site.picture(BOB).await);
}

#[tokio::test(start_paused = true)]
async fn a_pack_of_mostly_expunged_mail_is_replaced() {
    let mut site = Site::new().await;
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..10, 10_000).await;
    site.back_up().await;
    site.expunge(ALICE, 1..=8).await;
    site.back_up().await;
    assert!(site.stored_bytes().await > 100_000);
    site.deliver(ALICE, 10..11, 100).await;
    site.back_up().await;
    assert!(site.stored_bytes().await < 25_000);
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}

#[tokio::test(start_paused = true)]
async fn another_store_changes_nothing_until_it_is_restored_and_takes_over() {
    let mut site = Site::new().await;
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    let (heir, before) = (site.elsewhere().await, site.objects("").await);
    assert!(matches!(heir.backups().begin().await, Err(Error::Refused(_))));
    assert!(matches!(heir.backups().take_over().await, Err(Error::Refused(_))));

    let snapshot = heir.backups().snapshot(None).await.unwrap();
    snapshot.begin_whole().await.unwrap();
    heir.restore(None, ALICE).await.unwrap();
    snapshot.end_whole(false).await.unwrap();
    assert!(matches!(heir.backups().take_over().await, Err(Error::Refused(_))));
    snapshot.end_whole(true).await.unwrap();
    assert!(matches!(heir.backups().begin().await, Err(Error::Refused(_))));
    assert_eq!(site.objects("").await, before);

    let late = site.backups().begin().await.unwrap();
    let status = heir.backups().take_over().await.unwrap();
    assert_eq!((status.last_good.unwrap().number, status.restored.unwrap().state), (1, RestoreState::Whole));
    assert!(matches!(site.complete(&late).await, Err(Error::Refused(_))));
    assert!(heir.back_up().await.is_good());
    assert_eq!(heir.numbers().await, [3]);
    assert_eq!(site.elsewhere().await.restore(None, ALICE).await.unwrap().total.same_content, 2);
}

#[tokio::test(start_paused = true)]
async fn a_repository_without_its_owner_is_still_not_anybodys() {
    let site = Site::new().await;
    site.back_up().await;
    site.repository.delete(&"owner".into()).await.unwrap();
    assert!(matches!(site.elsewhere().await.backups().begin().await, Err(Error::Refused(_))));
    assert_eq!(site.back_up().await.number, 2);
}
