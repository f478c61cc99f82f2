//! Undelete, the end of its period, the lock and the purge.

use std::time::Duration;

use objects::Fault;
use store::{Broadcast, Error, Quota, Restored, ScrubOptions, Settings, SpecialUse, SystemFlag, Usage, testing};
use tokio::time::sleep;

use crate::support::*;

const DAY: Duration = Duration::from_hours(24);

#[tokio::test(start_paused = true)]
async fn undelete_restores_flags_and_folders() {
    let (cluster, process, _) = two(small()).await;
    let account = alice(&process);
    let (work, old) =
        (account.create_mailbox(&path("Work")).await.unwrap(), account.create_mailbox(&path("a/old")).await.unwrap());
    let uids = fill(&process, work, 1).await;
    fill(&process, old, 2).await;
    for flag in [SystemFlag::Flagged, SystemFlag::Deleted] {
        account.open(work).update_flags(&uids, &add(flag)).await.unwrap();
    }
    account.open(work).expunge(None).await.unwrap();
    account.rename_mailbox(&path("Work"), &path("Job")).await.unwrap();
    account.delete_tree(account.mailboxes().await.unwrap().find(&path("a")).unwrap().id).await.unwrap();
    account.delete_mailbox(&path("Sent")).await.unwrap();

    let numbers: Vec<u64> = account.removed(0, 100).await.unwrap().iter().map(|removed| removed.number).collect();
    let restored = account.restore(&numbers).await.unwrap();
    assert_eq!((restored.messages, restored.mailboxes), (3, 3));
    assert_eq!(account.restore(&numbers).await.unwrap(), Restored::default());

    let (tree, back) = (account.mailboxes().await.unwrap(), entries(&account, work).await.remove(0));
    assert_eq!((back.uid().0, back.flags().system().collect::<Vec<_>>()), (2, vec![SystemFlag::Flagged]));
    assert_eq!(contents(&account, tree.find(&path("a/old")).unwrap().id).await, [mail(0), mail(1)]);
    assert_eq!(tree.find(&path("Sent")).unwrap().special_use(), Some(SpecialUse::Sent));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn space_comes_back_when_the_period_ends_on_an_idle_account() {
    let (cluster, first, second) = two(small()).await;
    let (uids, inbox) = (fill(&first, INBOX, 3).await, alice(&first).open(INBOX));
    inbox.copy_to(&uids[..1], INBOX).await.unwrap();
    let mut being_read = alice(&first).bodies(&[store::MessageNumber(2)]).await.unwrap().remove(0).unwrap();
    inbox.remove(Some(&uids[..2])).await.unwrap();
    sleep(5 * DAY).await;
    inbox.remove(Some(&uids[2..])).await.unwrap();

    // The first message has a copy left, so its blob stays.
    for (days, blobs) in [(8, 3), (2, 2), (3, 2), (2, 1)] {
        sleep(days * DAY).await;
        second.store.do_due_work().await.unwrap();
        assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await.len(), blobs);
    }
    assert_eq!(being_read.read(0..10).await, Err(Error::Expunged));
    assert_eq!(contents(&alice(&second), INBOX).await, [mail(0)]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn the_cap_pushes_out_the_oldest_and_a_period_of_zero_holds_nothing() {
    let capped = Settings { undelete_cap: Quota { bytes: None, messages: Some(2) }, ..small() };
    for (settings, kept) in [(capped, vec![4, 5]), (Settings { undelete_period: Duration::ZERO, ..small() }, vec![])] {
        let (cluster, process, _) = two(settings).await;
        for uid in fill(&process, INBOX, 5).await {
            alice(&process).open(INBOX).remove(Some(&[uid])).await.unwrap();
        }
        process.store.settle().await;
        let trash = alice(&process).removed(0, 10).await.unwrap();
        assert_eq!(trash.iter().map(|removed| removed.number).collect::<Vec<_>>(), kept);
        assert_eq!(alice(&process).release_removed(None).await.unwrap().messages, kept.len() as u64);
        assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn the_lock_keeps_users_out_until_it_is_released_or_expires() {
    let (_, first, second) = two(small()).await;
    let (uids, user) = (fill(&second, INBOX, 1).await, alice(&second));
    let (inbox, mut notices) = (user.open(INBOX), second.store.broadcasts().await.unwrap());
    inbox.view().await.unwrap();

    let holder = alice(&first).lock("job", "recount", DAY).await.unwrap();
    let Broadcast { topic, text, .. } = notices.next().await;
    assert_eq!((topic.as_str(), text.as_str()), (Broadcast::ACCOUNT_LOCKED, ALICE));
    assert_eq!(inbox.update_flags(&uids, &add(SystemFlag::Seen)).await, Err(Error::Locked));
    assert_eq!(deliver(&second, &mail("more")).await, Err(Error::Locked));
    assert_eq!(inbox.view().await.unwrap_err(), Error::Locked);
    assert_eq!(user.lock("other", "", DAY).await.err(), Some(Error::Locked));
    assert_eq!(user.overview().await.unwrap().lock.unwrap().reason, "recount");
    holder.create_mailbox(&path("by the holder")).await.unwrap();
    holder.unlock().await.unwrap();
    deliver(&second, &mail("more")).await.unwrap();

    let stalled = alice(&first).lock("job", "recount", DAY).await.unwrap();
    sleep(DAY).await;
    deliver(&second, &mail("later")).await.unwrap();
    user.lock("other", "", DAY).await.unwrap();
    stalled.unlock().await.unwrap();
    assert_eq!(stalled.create_mailbox(&path("too late")).await, Err(Error::Locked));
    assert_eq!(user.overview().await.unwrap().lock.unwrap().owner, "other");
}

#[tokio::test(start_paused = true)]
async fn a_purge_leaves_nothing_and_is_never_repeated() {
    let (cluster, first, second) = two(small()).await;
    let account = alice(&first);
    let secret = account.create_mailbox(&path("INBOX/secret")).await.unwrap();
    account.set_subscribed(&path("secret"), true).await.unwrap();
    account.set_quota(Some(Quota { bytes: None, messages: Some(80) })).await.unwrap();
    fill(&first, secret, 40).await;
    let uids = fill(&first, INBOX, 40).await;
    assert_eq!(deliver(&second, &mail("one too many")).await, Err(Error::OverQuota));
    account.open(INBOX).remove(Some(&uids[..5])).await.unwrap();
    let before = account.open(INBOX).view().await.unwrap().mailbox;

    // The first attempt dies when it comes to the blobs, and the scrub finishes it.
    first.client.set_hook(|call| (call.pool.as_str() == "data").then_some(Fault::Fail(objects::Error::TimedOut)));
    account.purge("token").await.unwrap_err();
    sleep(30 * DAY).await;
    assert_eq!(deliver(&second, &mail("during")).await, Err(Error::Locked));
    alice(&second).scrub(ScrubOptions::default()).await.unwrap();

    let overview = alice(&second).overview().await.unwrap();
    assert_eq!((overview.used, overview.held, overview.quota), (Usage::default(), Usage::default(), None));
    assert_eq!((overview.mailboxes.iter().count(), overview.mailboxes.subscriptions().len()), (5, 4));
    assert!(overview.mailboxes.get(INBOX).unwrap().uid_validity > before.uid_validity);
    sleep(9 * DAY).await;
    second.store.do_due_work().await.unwrap();
    assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await, []);
    let mut left = objects_of_alice(&cluster, &cluster.pools.index).await;
    left.sort();
    assert_eq!(left.iter().map(|object| &object.name).collect::<Vec<_>>(), ["account", "mailboxes"]);
    for object in left {
        let all = objects::ReadOp::default().range(objects::KeyRange { max: 1000, ..Default::default() });
        assert!(
            !format!("{:?}", objects::Objects::read(&cluster.simulated, &object, all).await.unwrap())
                .contains("secret")
        );
    }

    deliver(&second, &mail("a new life")).await.unwrap();
    alice(&second).purge("token").await.unwrap();
    assert_eq!(contents(&alice(&second), INBOX).await, [mail("a new life")]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_dump_shows_an_object_with_the_journal_laid_over_it() {
    let (_, process, _) = two(small()).await;
    fill(&process, INBOX, 1).await;
    testing::checkpoint(&alice(&process)).await.unwrap();
    fill(&process, INBOX, 1).await;
    let (keys, next) = alice(&process).dump("mbox/1", "", 100).await.unwrap();
    assert_eq!((keys.len(), keys[0].1.matches("uid:").count(), next), (1, 2, None));
    assert_eq!(alice(&process).dump("meta/0", "", 100).await.unwrap().0.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_purge_that_nobody_goes_on_with_is_finished_all_the_same() {
    let (_, first, second) = two(small()).await;
    fill(&first, INBOX, 2).await;
    first.client.set_hook(|call| (call.pool.as_str() == "data").then_some(Fault::Fail(objects::Error::TimedOut)));
    alice(&first).purge("token").await.unwrap_err();
    sleep(Duration::from_mins(5)).await;
    second.store.do_due_work().await.unwrap();
    assert_eq!(alice(&second).usage().await, Ok(Usage::default()));
}

#[tokio::test(start_paused = true)]
async fn a_process_with_a_shorter_period_does_not_cut_the_hold_short() {
    let (cluster, process, _) = two(small()).await;
    fill(&process, INBOX, 1).await;
    alice(&process).open(INBOX).remove(None).await.unwrap();
    let hasty = cluster.start(Settings { undelete_period: Duration::ZERO, ..small() }).await.unwrap();
    for (days, released) in [(13, 0), (1, 1)] {
        sleep(days * DAY).await;
        assert_eq!(alice(&hasty).scrub(ScrubOptions::default()).await.unwrap().released.messages, released);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_a_purge_overtakes_does_not_show_it_half_done() {
    let (_, purger, reader) = two(small()).await;
    fill(&purger, INBOX, 2).await;
    reader.client.set_hook(|call| {
        call.object.is_some_and(|object| object.name == "mbox/1").then_some(Fault::Delay(Duration::from_secs(10)))
    });
    purger.client.set_hook(|call| (call.pool.as_str() == "data").then_some(Fault::Fail(objects::Error::TimedOut)));
    let half_a_purge = async {
        sleep(Duration::from_secs(1)).await;
        alice(&purger).purge("token").await.unwrap_err();
        testing::checkpoint(&alice(&purger)).await.unwrap();
    };
    let inbox = alice(&reader).open(INBOX);
    assert_eq!(futures::join!(inbox.view(), half_a_purge).0.unwrap_err(), Error::Locked);
}
