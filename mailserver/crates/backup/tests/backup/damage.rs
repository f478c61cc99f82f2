//! Damage in the store, and in the repository.

use objects::Fault;

use super::*;

/// As if these objects of Alice's were gone.
fn lose(site: &Site, prefix: &'static str) {
    testing::empty_caches(&site.process.store);
    site.process.client.set_hook(move |call| {
        let object = call.object.filter(|object| object.namespace.as_str() == ALICE && call.write.is_none())?;
        object.name.starts_with(prefix).then_some(Fault::Fail(objects::Error::NotFound))
    });
}

#[tokio::test(start_paused = true)]
async fn a_locked_account_keeps_its_last_copy_and_the_last_good_backup_stays() {
    let mut site = Site::new().await;
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    let before = site.picture(ALICE).await;
    site.deliver(ALICE, 2..3, 100).await;
    site.deliver(BOB, 0..1, 100).await;
    let holder = site.account(ALICE).lock("test", "test", Duration::from_hours(1)).await.unwrap();

    for number in [2, 3] {
        let backup = site.back_up().await;
        assert_eq!(backup.problems, [format!("{ALICE}: mailbox maintenance in progress; its earlier copy is kept")]);
        assert_eq!((backup.is_good(), site.numbers().await), (false, vec![number, 1]));
    }
    assert_eq!(backup::status(&site.process.store).await.unwrap().last_good.unwrap().number, 1);
    assert_eq!(site.in_backup(Some(3), ALICE).await, before);
    assert_eq!(site.in_backup(Some(3), BOB).await, site.picture(BOB).await);

    holder.unlock().await.unwrap();
    assert!(site.back_up().await.is_good());
    assert_eq!(site.numbers().await, [4]);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_message_is_named_and_tried_again_and_the_others_keep_their_copies() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    site.deliver(ALICE, 2..3, 100).await;
    lose(&site, "msg/");
    let backup = site.back_up().await;
    assert!(
        backup.problem_count == 1 && backup.problems[0].starts_with("alice@example.org: INBOX, UID 3: "),
        "{backup:?}"
    );
    let report = site.elsewhere().await.restore(None, ALICE).await.unwrap();
    assert_eq!((report.total.same_content, report.problem_count), (2, 1), "{report:?}");

    site.process.client.clear_hook();
    assert!(site.back_up().await.is_good());
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_folder_keeps_its_last_listing_and_the_others_go_on() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..3, 100).await;
    site.back_up().await;
    let alice = site.account(ALICE);
    let other = alice.create_mailbox(&path("Other")).await.unwrap();
    alice.open(MailboxId::INBOX).copy_to(&[Uid(1)], other).await.unwrap();
    testing::checkpoint(&alice).await.unwrap();
    let whole = site.picture(ALICE).await;
    drop(alice);
    lose(&site, "mbox/1");
    let backup = site.back_up().await;
    assert!(backup.problem_count == 1 && backup.problems[0].ends_with("its earlier copy is kept"), "{backup:?}");
    let contents = |picture: Picture| {
        Vec::from_iter(picture.folders.into_values().flat_map(|(_, items)| items).map(|(item, hash)| (item.uid, hash)))
    };
    assert_eq!(contents(site.in_backup(None, ALICE).await), contents(whole));
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_has_lost_its_accounts_ages_no_backup_out() {
    let mut site = Site::new().await;
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    let empty = site.backups().begin().await.unwrap().finish(0, &CancellationToken::new()).await.unwrap();
    assert_eq!((empty.is_good(), site.numbers().await), (false, vec![2, 1]));
    assert_eq!(site.in_backup(Some(1), ALICE).await, site.picture(ALICE).await);
}

#[tokio::test(start_paused = true)]
async fn the_test_restore_finds_a_spoilt_pack_and_the_next_backup_replaces_it() {
    let mut site = Site::new().await;
    site.settings.sample = 1;
    site.deliver(ALICE, 0..5, 2000).await;
    assert_eq!(site.back_up().await.tested, [ALICE]);
    site.spoil(&site.objects("accounts").await[0].0, |pack| pack[1000] ^= 1).await;
    let report = site.elsewhere().await.restore(None, ALICE).await.unwrap();
    assert_eq!((report.total.same_content, report.problem_count), (4, 1), "{report:?}");

    let backup = site.back_up().await;
    assert_eq!((backup.is_good(), backup.suspect), (false, vec![ALICE.to_owned()]));
    assert!(site.back_up().await.is_good());
    assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
}

#[tokio::test(start_paused = true)]
async fn no_object_can_be_lost_or_cut_short_unnoticed() {
    for (object, is_lost) in (0..4).flat_map(|object| [(object, false), (object, true)]) {
        let site = Site::new().await;
        site.deliver(ALICE, 0..2, 2000).await;
        site.back_up().await;
        let (path, _) = &[site.objects("accounts").await, site.objects("catalog").await].concat()[object];
        match is_lost {
            true => site.repository.delete(path).await.unwrap(),
            false => site.spoil(path, |bytes| bytes.truncate(bytes.len() / 2)).await,
        }
        match site.elsewhere().await.restore(None, ALICE).await {
            Ok(report) => assert!(!report.is_clean(), "{path}"),
            Err(error) => assert!(matches!(error, Error::Damaged(_) | Error::NotFound(_)), "{path}: {error}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_account_does_not_hide_a_lost_one() {
    let (mut site, stop) = (Site::new().await, CancellationToken::new());
    site.settings.retention = ONLY_THE_LAST;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    site.deliver(BOB, 0..1, 100).await;
    let run = site.backups().begin().await.unwrap();
    run.save(&name(BOB), &stop).await.unwrap();
    assert_eq!((run.finish(1, &stop).await.unwrap().problem_count, site.numbers().await), (1, vec![2, 1]));
    assert_eq!(site.in_backup(Some(1), ALICE).await, site.picture(ALICE).await);
    assert!(site.back_up().await.is_good());
}

#[tokio::test(start_paused = true)]
async fn a_store_from_a_backup_that_lacks_accounts_is_not_whole_and_takes_nothing_over() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..2, 100).await;
    site.back_up().await;
    site.backups().begin().await.unwrap().finish(0, &CancellationToken::new()).await.unwrap();
    let heir = site.elsewhere().await;
    let snapshot = heir.backups().snapshot(None).await.unwrap();
    snapshot.begin_whole().await.unwrap();
    assert!(matches!(snapshot.end_whole(true).await, Err(Error::Damaged(_))));
    let restored = backup::status(&heir.process.store).await.unwrap().restored;
    assert_eq!(restored.unwrap().state, admin_api::RestoreState::Partial);
    assert!(matches!(heir.backups().take_over().await, Err(Error::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn what_the_repository_has_lost_of_an_unchanged_account_is_uploaded_again() {
    for object in 0..3 {
        let site = Site::new().await;
        site.deliver(ALICE, 0..2, 2000).await;
        site.back_up().await;
        site.repository.delete(&site.objects("accounts").await[object].0).await.unwrap();
        assert!(site.back_up().await.is_good());
        assert_eq!(site.in_backup(None, ALICE).await, site.picture(ALICE).await);
    }
}
