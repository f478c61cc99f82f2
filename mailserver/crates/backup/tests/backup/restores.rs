//! What comes back, where to, and what a test restore leaves.

use backup::S3;
use bytes::Bytes;
use store::{Grantee, Identifier, Mark, Rights, RightsUpdate, ScriptName, Vacation};

use super::*;

/// With a folder that is shared with Bob, a copy, a script and an annotation.
async fn furnish(site: &Site) {
    site.deliver(ALICE, 0..4, 100).await;
    let (alice, script) = (site.account(ALICE), ScriptName::new("main").unwrap());
    let shared = alice.create_mailbox(&path("Work/Shared")).await.unwrap();
    alice.open(MailboxId::INBOX).copy_to(&[Uid(2), Uid(3)], shared).await.unwrap();
    site.expunge(ALICE, 1..=1).await;
    let bob = Identifier { grantee: Grantee::User(name(BOB)), is_negative: false };
    alice.update_rights(shared, bob, RightsUpdate::Set(Rights::from_letters(b"lr").unwrap())).await.unwrap();
    alice.put_script(&script, "keep;\r\n".into()).await.unwrap();
    alice.activate_script(Some(&script)).await.unwrap();
    alice.annotate(Some(shared), &name(ALICE), vec![("/shared/comment".into(), Some("ours".into()))]).await.unwrap();
}

async fn sharing_with_bob(site: &Site) -> Vec<AccountName> {
    let sharers = site.process.store.shared_with(&[Grantee::User(name(BOB))]).await.unwrap();
    sharers.into_iter().map(|(account, _)| account).collect()
}

#[tokio::test(start_paused = true)]
async fn an_empty_store_gets_the_accounts_and_the_store_wide_state_but_no_secret() {
    let site = Site::new().await;
    furnish(&site).await;
    let store = &site.process.store;
    store.annotate(&name(ALICE), &vec![("/shared/admin".into(), Some(Bytes::from("mailto:a")))]).await.unwrap();
    store.enable_mark(Mark::BlobShared, 0).await.unwrap();
    for key in ["jmap/push/vapid", "secret/import"] {
        store.records().put(key, None, &key.to_owned()).await.unwrap();
    }
    site.back_up().await;

    let heir = site.elsewhere().await;
    heir.backups().snapshot(None).await.unwrap().begin_whole().await.unwrap();
    assert!(heir.restore(None, ALICE).await.unwrap().is_clean());
    assert_eq!(heir.picture(ALICE).await, site.picture(ALICE).await);
    assert_eq!(sharing_with_bob(&heir).await, [name(ALICE)]);
    let restored = &heir.process.store;
    assert_eq!(restored.annotations().await, store.annotations().await);
    assert_eq!(restored.marks().await, store.marks().await);
    assert_eq!(restored.records().get::<String>("jmap/push/vapid").await.unwrap().unwrap().0, "jmap/push/vapid");
    assert_eq!(restored.records().get::<String>("secret/import").await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn everything_is_restored_only_into_an_empty_store_that_serves_nobody() {
    let site = Site::new().await;
    site.deliver(ALICE, 0..1, 100).await;
    site.back_up().await;
    let begin = async |site: &Site| site.backups().snapshot(None).await.unwrap().begin_whole().await;
    assert!(matches!(begin(&site).await, Err(Error::Refused(_))));
    let heir = site.elsewhere().await;
    heir.process.store.register("host", "server", "1").await.unwrap();
    assert!(matches!(begin(&heir).await, Err(Error::Busy(_))));
    for site in [&site, &heir] {
        assert_eq!(backup::status(&site.process.store).await.unwrap().restored, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_test_restore_leaves_nothing() {
    let mut site = Site::new().await;
    site.settings.sample = 2;
    furnish(&site).await;
    site.deliver(BOB, 0..2, 100).await;
    for _ in 0..3 {
        let backup = site.back_up().await;
        assert_eq!((backup.is_good(), backup.tested.len(), backup.accounts), (true, 2, 2), "{backup:?}");
    }
    let scratch = site.process.store.account(&AccountName::restore_test(), Quota::default());
    let left = scratch.overview().await.unwrap();
    assert_eq!((left.used.messages, left.held.messages, left.lock), (0, 0, None));
    testing::check(&scratch).await.unwrap();
    assert_eq!(sharing_with_bob(&site).await, [name(ALICE)]);
    assert!(AccountName::new(scratch.name().as_str()).is_err());
}

#[tokio::test(start_paused = true)]
async fn one_folder_goes_into_another_account_which_shares_it_with_nobody() {
    let site = Site::new().await;
    furnish(&site).await;
    site.back_up().await;
    let (snapshot, options) =
        (site.backups().snapshot(None).await.unwrap(), Restore { folder: Some(path("Work")), replace: false });
    assert!(snapshot.restore(&name(ALICE), &name("carol"), &options, &Pace::default()).await.unwrap().is_clean());
    let folders = site.picture("carol").await.folders;
    assert_eq!((folders[&path("Work/Shared")].1.len(), folders[&MailboxPath::inbox()].1.len()), (2, 0));
    assert_eq!(sharing_with_bob(&site).await, [name(ALICE)]);
}

#[tokio::test]
async fn no_name_leaves_a_folder_and_a_missing_folder_is_not_created() {
    let (mut site, top) = (Site::new().await, tempfile::tempdir().unwrap());
    let (folder, names) = (top.path().join("a/repository"), ["../../up", "/etc/x", "..", "a/b#1", "owner", "ü %2e"]);
    (site.settings.location, site.settings.retention) = (Location::Folder(folder.clone()), ONLY_THE_LAST);
    assert!(matches!(site.backups().begin().await, Err(Error::Repository(_))));
    std::fs::create_dir_all(&folder).unwrap();
    for round in 0..2 {
        for account in names {
            site.deliver(account, round..round + 1, 100).await;
        }
        assert_eq!(site.back_up().await.messages, 6 * u64::from(round + 1));
    }
    let entries = |path: &std::path::Path| std::fs::read_dir(path).unwrap().count();
    assert_eq!([top.path(), &top.path().join("a"), &folder, &folder.join("accounts")].map(entries), [1, 1, 5, 6]);
    for account in names {
        assert_eq!(site.in_backup(None, account).await, site.picture(account).await);
    }
}

#[test]
fn s3_needs_its_keys_and_encryption_unless_told_otherwise() {
    let folder = tempfile::tempdir().unwrap();
    let [key, empty] = ["key", "empty"].map(|file| folder.path().join(file));
    std::fs::write(&key, "secret\n").and_then(|()| std::fs::write(&empty, "\n")).unwrap();
    let good = S3 {
        endpoint: Some("http://127.0.0.1:9000".into()),
        region: "here".into(),
        bucket: "mail".into(),
        prefix: "a/b".into(),
        access_key_id_file: key.clone(),
        secret_access_key_file: key.clone(),
        ca_file: None,
        allow_unencrypted: true,
    };
    assert_eq!(Location::S3(good.clone()).check(), Ok(()));
    for (s3, key) in [
        (S3 { allow_unencrypted: false, ..good.clone() }, "endpoint"),
        (S3 { endpoint: Some("https://user:secret@example.org".into()), ..good.clone() }, "endpoint"),
        (S3 { endpoint: Some("https://[::".into()), ..good.clone() }, "endpoint"),
        (S3 { bucket: "a/../b".into(), ..good.clone() }, "bucket"),
        (S3 { prefix: "../b".into(), ..good.clone() }, "prefix"),
        (S3 { access_key_id_file: empty, ..good.clone() }, "access_key_id_file"),
        (S3 { ca_file: Some(key), ..good }, "ca_file"),
    ] {
        let error = Location::S3(s3).check().unwrap_err();
        assert!(error.starts_with(key) && !error.contains("secret"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn another_account_neither_forwards_nor_answers_as_the_first_did() {
    let site = Site::new().await;
    furnish(&site).await;
    site.deliver(BOB, 0..1, 100).await;
    let away = Vacation { is_enabled: true, text: Some("away".into()), ..Vacation::default() };
    site.account(BOB).set_vacation(&Vacation::default(), away).await.unwrap();
    site.back_up().await;
    let (snapshot, options) = (site.backups().snapshot(None).await.unwrap(), Restore::default());
    for (from, into, count) in [(ALICE, "carol", 1), (BOB, "dave", 0)] {
        assert!(snapshot.restore(&name(from), &name(into), &options, &Pace::default()).await.unwrap().is_clean());
        let scripts = site.account(into).scripts().await.unwrap();
        assert_eq!((scripts.iter().count(), scripts.active(), scripts.vacation().is_enabled), (count, None, false));
    }
}
