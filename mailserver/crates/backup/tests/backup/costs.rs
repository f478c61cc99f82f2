//! A later backup costs what has changed.

use std::sync::atomic::{AtomicU64, Ordering};

use store::{FlagUpdate, Flags, SystemFlag};

use super::*;

/// With empty caches: the backup, the operations on accounts' indexes, and those on their contents.
async fn measured(site: &Site) -> (Backup, u64, u64) {
    let counts = Arc::new([AtomicU64::new(0), AtomicU64::new(0)]);
    let (counted, data) = (Arc::clone(&counts), site.cluster.pools.data.clone());
    site.process.store.settle().await;
    testing::empty_caches(&site.process.store);
    site.process.client.set_hook(move |call| {
        let is_of_account = call.object.is_some_and(|object| !object.namespace.as_str().starts_with('~'));
        counted[usize::from(*call.pool == data)].fetch_add(is_of_account.into(), Ordering::Relaxed);
        None
    });
    let backup = site.back_up().await;
    site.process.client.clear_hook();
    assert!(backup.is_good(), "{backup:?}");
    (backup, counts[0].load(Ordering::Relaxed), counts[1].load(Ordering::Relaxed))
}

#[tokio::test(start_paused = true)]
async fn an_unchanged_account_costs_one_read_and_no_upload() {
    let site = Site::new().await;
    for number in 0..20 {
        site.deliver(&format!("user{number}"), 0..3, 100).await;
    }
    let (first, _, contents) = measured(&site).await;
    assert_eq!((first.accounts, first.messages, contents), (20, 60, 60));
    let before = site.objects("accounts").await;
    let (second, index, contents) = measured(&site).await;
    assert_eq!((second.accounts, second.messages, second.uploaded_bytes, index, contents), (20, 60, 0, 20, 0));
    assert_eq!(site.objects("accounts").await, before);
}

#[tokio::test(start_paused = true)]
async fn flags_moves_and_new_mail_upload_only_themselves() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..3000, 300).await;
    let (first, ..) = measured(&site).await;
    let (alice, objects) = (site.account(ALICE), site.objects("accounts").await.len());
    let inbox = alice.open(MailboxId::INBOX);

    inbox.update_flags(&[Uid(1500)], &FlagUpdate::Add(Flags::default().with(SystemFlag::Seen))).await.unwrap();
    let (second, _, contents) = measured(&site).await;
    assert_eq!((contents, site.objects("accounts").await.len()), (0, objects + 2), "one page and the root");
    assert!(second.uploaded_bytes * 100 < first.uploaded_bytes, "{second:?}");

    let archive = alice.create_mailbox(&path("Old/2020")).await.unwrap();
    inbox.move_to(&[Uid(7), Uid(8)], archive).await.unwrap();
    inbox.copy_to(&[Uid(9)], archive).await.unwrap();
    site.deliver(ALICE, 3000..3002, 300).await;
    let (third, index, contents) = measured(&site).await;
    assert_eq!(contents, 2);
    assert!(index < 40 && third.uploaded_bytes * 50 < first.uploaded_bytes, "{index} {third:?}");
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}

#[tokio::test(start_paused = true)]
async fn a_large_account_goes_on_from_where_its_runner_died() {
    let mut site = Site::new().await;
    site.settings.pack_bytes = 2000;
    site.deliver(ALICE, 0..100, 1000).await;
    let run = site.backups().begin().await.unwrap();
    assert!(tokio::time::timeout(45 * REQUEST, site.complete(&run)).await.is_err());

    let reads = Arc::new(AtomicU64::new(0));
    let (counted, data) = (Arc::clone(&reads), site.cluster.pools.data.clone());
    site.process.client.set_hook(move |call| {
        counted.fetch_add((*call.pool == data).into(), Ordering::Relaxed);
        None
    });
    assert!(site.complete(&site.backups().resume(run.number()).await.unwrap()).await.unwrap().is_good());
    assert!((1..50).contains(&reads.load(Ordering::Relaxed)), "{reads:?}");
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}
