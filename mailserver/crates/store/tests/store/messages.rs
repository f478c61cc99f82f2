use store::{AccountName, Error, FlagUpdate, Flags, Keyword, ModSeq, Quota, Settings, SystemFlag, Uid, Usage, testing};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn mail_from_one_process_is_read_by_another_across_checkpoints_and_shards() {
    let (cluster, writer, reader) = two(small()).await;
    let inbox = alice(&reader).open(INBOX);
    for count in 1..=300 {
        assert_eq!(deliver(&writer, &mail(count)).await, Ok(Uid(count)));
        // Gaps within the journal, within the log, and beyond the log.
        if [1, 2, 20, 90, 300].contains(&count) {
            assert_eq!(inbox.view().await.unwrap().entries.len(), count as usize);
        }
    }
    assert_eq!(contents(&alice(&reader), INBOX).await, (1..=300).map(mail).collect::<Vec<_>>());
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn only_a_real_change_of_flags_raises_the_modseq() {
    let (cluster, first, second) = two(small()).await;
    let uids = fill(&first, INBOX, 2).await;
    let keyword = |text| Flags::default().with_keyword(Keyword::new(text).unwrap());
    let (here, there) = (alice(&first).open(INBOX), alice(&second).open(INBOX));

    let set = here.update_flags(&[uids[1], Uid(99)], &FlagUpdate::Add(keyword("$Work"))).await.unwrap();
    assert_eq!(set.len(), 1);
    assert!(set[0].entry.modseq() > set[0].previous_modseq);
    let again = there.update_flags(&uids[1..], &FlagUpdate::Set(keyword("$WORK"))).await.unwrap();
    assert_eq!(again[0].entry, set[0].entry);

    // The first process has cached that the keyword is there, and must not answer from that.
    there.update_flags(&uids, &FlagUpdate::Remove(keyword("$work"))).await.unwrap();
    here.update_flags(&uids[1..], &FlagUpdate::Add(keyword("$Work"))).await.unwrap();
    assert!(entries(&alice(&second), INBOX).await[1].flags().has_keyword("$work"));

    let many =
        (0..100).fold(Flags::default(), |flags, n| flags.with_keyword(Keyword::new(&format!("label{n}")).unwrap()));
    assert!(matches!(here.update_flags(&uids, &FlagUpdate::Add(many)).await, Err(Error::Limit(_))));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn an_expunge_gives_the_quota_back_and_keeps_the_message_in_the_trash() {
    let (cluster, first, second) = two(small()).await;
    let work = alice(&first).create_mailbox(&path("Work/Old")).await.unwrap();
    let uids = fill(&first, work, 3).await;
    let mailbox = alice(&first).open(work);
    mailbox.update_flags(&uids[..2], &add(SystemFlag::Deleted)).await.unwrap();
    let before = mailbox.view().await.unwrap().mailbox.highest_modseq;

    assert_eq!(mailbox.expunge(Some(&uids[1..])).await.unwrap(), [uids[1]]);
    assert_eq!(mailbox.expunge(None).await.unwrap(), [uids[0]]);

    let account = alice(&second);
    assert_eq!(account.usage().await.unwrap(), Usage { bytes: mail(2).len() as u64, messages: 1 });
    assert_eq!(account.open(work).expunged_since(before).await.unwrap().unwrap(), uids[..2]);
    let trash = account.removed(0, 10).await.unwrap();
    assert_eq!((trash.len(), trash[0].path(), trash[0].entry.as_ref().unwrap().uid()), (2, path("Work/Old"), uids[1]));
    assert_eq!(testing::read(&account, trash[0].entry.as_ref().unwrap().message()).await.unwrap(), mail(1));
    assert_eq!(append(&second, &account, work, &mail("next")).await, Ok(Uid(4)));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn the_expunge_log_says_when_it_has_forgotten() {
    let (_, process, _) = two(small()).await;
    let (uids, inbox) = (fill(&process, INBOX, 260).await, alice(&process).open(INBOX));
    inbox.update_flags(&uids, &add(SystemFlag::Deleted)).await.unwrap();
    let mut modseqs = Vec::new();
    for uid in &uids {
        inbox.expunge(Some(&[*uid])).await.unwrap();
        modseqs.push(inbox.view().await.unwrap().mailbox.highest_modseq);
    }
    assert_eq!(inbox.expunged_since(ModSeq(1)).await.unwrap(), None);
    assert_eq!(inbox.expunged_since(modseqs[9]).await.unwrap().unwrap(), uids[10..]);
}

#[tokio::test(start_paused = true)]
async fn copy_is_all_or_nothing_and_move_keeps_the_message() {
    let (cluster, process, _) = two(small()).await;
    let (account, uids) = (alice(&process), fill(&process, INBOX, 3).await);
    let (inbox, target) = (account.open(INBOX), account.create_mailbox(&path("Target")).await.unwrap());
    let before = entries(&account, INBOX).await;

    assert_eq!(inbox.copy_to(&[uids[0], Uid(9)], target).await, Err(Error::Expunged));
    assert_eq!(inbox.move_to(&uids, store::MailboxId(99)).await, Err(Error::NoSuchTarget));
    assert_eq!(inbox.copy_to(&uids[2..], target).await.unwrap().uids, [(Uid(3), Uid(1))]);
    assert_eq!(inbox.move_to(&[Uid(9), uids[0]], target).await.unwrap().uids, [(Uid(1), Uid(2))]);
    assert_eq!(inbox.move_to(&[uids[1]], INBOX).await.unwrap().uids, [(Uid(2), Uid(4))]);

    assert_eq!(contents(&account, INBOX).await, [mail(2), mail(1)]);
    assert_eq!(entries(&account, target).await[1].message(), before[0].message());
    assert_eq!(account.usage().await.unwrap().messages, 4);
    assert_eq!(account.removed(0, 10).await.unwrap(), []);
    assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await.len(), 3);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_too_large_for_the_registry_is_still_one_commit() {
    let (cluster, first, second) = two(Settings::default()).await;
    let account = alice(&first);
    for _ in 0..8 {
        let content = testing::incoming(&first.store, b"\r\n").await.unwrap();
        account.append(INBOX, vec![content.into(); 1000]).await.unwrap();
    }
    let target = account.create_mailbox(&path("Target")).await.unwrap();
    let watched = alice(&second).open(target);
    watched.view().await.unwrap();
    first.store.settle().await;

    // With checkpoints failing, the other process has to follow the pointer.
    first.client.set_hook(|call| {
        let is_checkpoint = call.write.is_some() && call.object.is_some_and(|object| object.name.starts_with("meta/"));
        is_checkpoint.then_some(objects::Fault::Fail(objects::Error::TimedOut))
    });
    let (uids, before) = ((1..=8000).map(Uid).collect::<Vec<_>>(), cluster_blobs(&cluster).await);
    account.open(INBOX).copy_to(&uids, target).await.unwrap();
    first.store.settle().await;
    assert_eq!(cluster_blobs(&cluster).await, before + 1);
    let copies = watched.view().await.unwrap().entries;
    assert_eq!((copies.len(), copies.nth(0).unwrap().modseq()), (8000, copies.last().unwrap().modseq()));

    testing::checkpoint(&alice(&second)).await.unwrap();
    assert_eq!(cluster_blobs(&cluster).await, before);
    assert_eq!(testing::intents(&account).await.unwrap(), [""; 0]);
    testing::check(&account).await.unwrap();
}

async fn cluster_blobs(cluster: &testing::Cluster) -> usize {
    use objects::Objects;
    let (mut count, mut cursor) = (0, None);
    loop {
        let page = cluster.simulated.list(&cluster.pools.data, None, cursor, 1000).await.unwrap();
        count += page.objects.len();
        let Some(next) = page.next else { return count };
        cursor = Some(next);
    }
}

#[tokio::test(start_paused = true)]
async fn the_quota_is_exact_when_two_processes_race_for_the_last_of_it() {
    let (cluster, first, second) = two(small()).await;
    let quota = Quota { bytes: Some(5 * mail(0).len() as u64), messages: None };
    let limited = |process: &testing::Process| process.store.account(&AccountName::new(ALICE).unwrap(), quota);
    let deliveries = (0..10).map(|n| {
        let process = [&first, &second][n % 2];
        process.client.set_faults(with_latency());
        async move { append(process, &limited(process), INBOX, &mail(n)).await }
    });
    let results = futures::future::join_all(deliveries).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 5);
    assert_eq!(results.iter().filter(|result| **result == Err(Error::OverQuota)).count(), 5);
    assert_eq!(append(&first, &limited(&first), INBOX, &mail(0)).await, Err(Error::OverQuota));

    let (inbox, other) = (limited(&first).open(INBOX), alice(&first).create_mailbox(&path("Other")).await.unwrap());
    assert_eq!(inbox.copy_to(&[Uid(1)], other).await, Err(Error::OverQuota));
    inbox.move_to(&[Uid(1)], other).await.unwrap();

    futures::join!(first.store.settle(), second.store.settle());
    assert_eq!(objects_of_alice(&cluster, &cluster.pools.data).await.len(), 5);
    assert_eq!(testing::intents(&alice(&first)).await.unwrap(), [""; 0]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn each_message_is_recent_for_one_claimant() {
    let (_, first, second) = two(small()).await;
    fill(&first, INBOX, 3).await;
    let (here, there) = (alice(&first).open(INBOX), alice(&second).open(INBOX));
    assert_eq!(here.first_recent().await, Ok(Uid(1)));
    let (a, b) = futures::join!(here.claim_recent(Uid(4)), there.claim_recent(Uid(4)));
    let claims: Vec<_> = [a.unwrap(), b.unwrap()].into_iter().filter(|claim| !claim.is_empty()).collect();
    assert_eq!(claims, std::slice::from_ref(&(Uid(1)..Uid(4))));
    assert_eq!(there.first_recent().await, Ok(Uid(4)));
}

#[tokio::test(start_paused = true)]
async fn any_range_of_entries_is_that_part_of_the_view() {
    use objects::{Random, SeededRandom};
    use store::portable::{Arrival, Claim, Item, Numbering, SourceId};

    let ((cluster, process, _), random, source) = (two(small()).await, SeededRandom::new(1), SourceId(1));
    let (alice, any) = (alice(&process), |below: u32| Uid((random.next_u64() % u64::from(below)) as u32));
    let inbox = alice.open(INBOX);
    inbox.claim(Claim { source, numbering: Numbering::Own, uid_next: Uid(3000), highest_modseq: None }).await.unwrap();
    let content = testing::incoming(&process.store, b"x").await.unwrap();
    for round in 0..40 {
        let (before, start) = (inbox.view().await.unwrap().entries, any(2700).0 + 1);
        let free = (start..start + any(300).0).step_by(1 + round % 9).filter(|uid| before.get(Uid(*uid)).is_none());
        let arrival = |uid| Arrival { item: Item { uid: Uid(uid), ..Item::default() }, content: content.clone() };
        inbox.take_in(Some(source), free.map(arrival).collect()).await.unwrap();
        inbox.remove(Some(&[any(3000), any(3000), Uid(start)])).await.unwrap();
        let view = inbox.view().await.unwrap().entries;
        for _ in 0..10 {
            let (uids, max) = (any(3100)..any(3100).max(any(3100)), 1 + any(900).0 as usize);
            let wanted = view.iter().filter(|entry| uids.contains(&entry.uid())).take(max);
            assert!(inbox.entries_in(uids.clone(), max).await.unwrap().iter().eq(wanted), "{uids:?} {max}");
        }
    }
    let taken = Item { uid: inbox.view().await.unwrap().entries.last().unwrap().uid(), ..Item::default() };
    assert_eq!(inbox.take_in(Some(source), vec![Arrival { item: taken, content }]).await, Err(Error::Outdated));
    close(&cluster).await;
}
