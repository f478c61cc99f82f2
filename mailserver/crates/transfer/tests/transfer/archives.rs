use objects::{Namespace, Objects, WriteOp};
use store::{FlagUpdate, MailboxId, Uid};
use transfer::{Content, Error, Restore, Stored, verify_archive, write_archive};

use crate::restores::furnished;
use crate::support::{ALICE, BOB, Other, account, append, clean, export, flags, listing, restore, start, view};

#[tokio::test(start_paused = true)]
async fn every_changed_missing_or_added_byte_is_noticed() {
    let (_cluster, process) = start(1).await;
    let archive = export(&furnished(&process).await).await;
    let summary = verify_archive(&archive[..]).await.unwrap();
    assert_eq!((summary.account.as_str(), summary.messages, summary.lost_count), (ALICE, 4, 0));
    let is_refused = async |bytes: &[u8]| matches!(verify_archive(bytes).await, Err(Error::Refused(_)));
    for at in 0..archive.len() {
        let mut changed = archive.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(is_refused(&changed).await && is_refused(&archive[..at]).await, "byte {at}");
    }
    assert!(is_refused(&[&archive[..], b"\n"].concat()).await);
    let newer = [b"ShardPost archive\n\0\x02", &archive[20..]].concat();
    assert_eq!(
        verify_archive(&newer[..]).await.unwrap_err().to_string(),
        "the archive has version 2, and this release reads 1"
    );
}

#[tokio::test(start_paused = true)]
async fn an_archive_is_of_the_moment_at_which_it_began() {
    let (_cluster, process) = start(2).await;
    let alice = furnished(&process).await;
    let (mut source, mut archive) = (Stored::open(alice.clone()).await.unwrap(), Vec::new());
    let inbox = alice.open(MailboxId::INBOX);
    inbox.move_to(&[Uid(1)], view(&alice, "Name/Work").await.mailbox.id).await.unwrap();
    inbox.update_flags(&[Uid(3)], &FlagUpdate::Set(flags("Later"))).await.unwrap();
    inbox.remove(None).await.unwrap();
    append(&process, &alice, "INBOX", "later").await;
    write_archive(&mut source, &mut archive).await.unwrap();

    clean(restore(&process, BOB, &archive, Restore::default()).await);
    let bob = account(&process, BOB);
    assert_eq!((listing(&bob, "INBOX").await, listing(&bob, "Name/Work").await), ("1=a 3=c".into(), "1=w 2=c".into()));
    assert_eq!(view(&bob, "INBOX").await.entries.last().unwrap().flags(), &flags(r"\Seen Work"));
}

#[tokio::test(start_paused = true)]
async fn mail_that_is_released_meanwhile_fails_the_export_and_leaves_no_archive() {
    let (_cluster, process) = start(3).await;
    let alice = furnished(&process).await;
    let (mut source, mut archive) = (Stored::open(alice.clone()).await.unwrap(), Vec::new());
    alice.open(MailboxId::INBOX).remove(None).await.unwrap();
    alice.release_removed(None).await.unwrap();
    assert!(matches!(write_archive(&mut source, &mut archive).await, Err(Error::Unavailable(_))));
    assert!(verify_archive(&archive[..]).await.unwrap_err().to_string().contains("released meanwhile"));
}

#[tokio::test(start_paused = true)]
async fn a_damaged_message_is_named_and_does_not_cost_its_good_copy() {
    let (cluster, process) = start(4).await;
    let alice = account(&process, ALICE);
    append(&process, &alice, "INBOX", "a").await;
    clean(restore(&process, BOB, &export(&alice).await, Restore::default()).await);
    let blobs = cluster.simulated.list(&cluster.pools.data, Some(&Namespace::new(ALICE)), None, 10).await.unwrap();
    cluster.simulated.write(&blobs.objects[0], WriteOp::default().write_full("junk")).await.unwrap();
    append(&process, &alice, "INBOX", "b").await;

    let archive = export(&alice).await;
    let summary = verify_archive(&archive[..]).await.unwrap();
    assert!(summary.messages == 1 && summary.lost.len() == 1 && summary.lost[0].starts_with("INBOX: UID 1: "));
    let report = restore(&process, BOB, &archive, Restore { folder: None, replace: true }).await.unwrap();
    assert_eq!((report.problem_count, listing(&account(&process, BOB), "INBOX").await), (1, "1=a 2=b".into()));
}

#[tokio::test]
async fn a_batch_holds_no_more_than_its_page_lists() {
    let verify = async |content: Content| {
        let (mut other, mut archive) = (Other::new(), Vec::new());
        other.put("INBOX", 1, "a").1 = content;
        write_archive(&mut other, &mut archive).await.unwrap();
        verify_archive(&archive[..]).await
    };
    let refusal = verify(Content::Whole(vec![0; 1 << 20].into())).await.unwrap_err();
    assert!(refusal.to_string().ends_with("a message is larger than listed"));
    let summary = verify(Content::Unreadable("x".repeat(1 << 20))).await.unwrap();
    assert_eq!(summary.lost, [format!("INBOX: UID 1: {}", "x".repeat(1000))]);
}
