use std::time::Duration;

use objects::Faults;
use store::testing::{self, Process};
use store::{
    Account, Collection, FlagUpdate, Identifier, MailboxId, Quota, Rights, RightsUpdate, ScriptName, SpecialUse, Uid,
    Vacation,
};
use transfer::{Archive, Pace, Restore};

use crate::support::{
    ALICE, BOB, account, append, clean, everything, export, flags, listing, path, restore, start, target, view,
};

const REPLACE: Restore = Restore { folder: None, replace: true };

/// With something of every kind.
pub async fn furnished(process: &Process) -> Account {
    let (alice, script) = (account(process, ALICE), ScriptName::new("main").unwrap());
    let work = alice.create_mailbox(&path("Name/Work")).await.unwrap();
    alice.delete_mailbox(&path("Name")).await.unwrap();
    alice.delete_mailbox(&path("Drafts")).await.unwrap();
    for tag in ["a", "b", "c"] {
        append(process, &alice, "INBOX", tag).await;
    }
    append(process, &alice, "Name/Work", "w").await;
    let inbox = alice.open(MailboxId::INBOX);
    inbox.update_flags(&[Uid(3)], &FlagUpdate::Add(flags(r"\Seen Work"))).await.unwrap();
    inbox.copy_to(&[Uid(3)], work).await.unwrap();
    inbox.remove(Some(&[Uid(2)])).await.unwrap();
    alice.set_special_use(work, Some(SpecialUse::Sent)).await.unwrap();
    let rights = RightsUpdate::Set(Rights::READ | Rights::CREATE_BELOW);
    alice.update_rights(work, Identifier::parse("$staff").unwrap(), rights).await.unwrap();
    alice.annotate(Some(work), alice.name(), vec![("/private/comment".into(), Some("x".into()))]).await.unwrap();
    alice.annotate(None, alice.name(), vec![("/shared/comment".into(), Some("y".into()))]).await.unwrap();
    alice.put_script(&script, "keep;".into()).await.unwrap();
    alice.activate_script(Some(&script)).await.unwrap();
    alice
        .set_vacation(&Vacation::default(), Vacation { text: Some("away".into()), ..Vacation::default() })
        .await
        .unwrap();
    alice.put_documents(Collection::Identities, 0, [("1".into(), Some("{}".into()))].into()).await.unwrap();
    alice.set_quota(Some(Quota { messages: Some(100), bytes: None })).await.unwrap();
    alice
}

#[tokio::test(start_paused = true)]
async fn another_account_becomes_equal_and_stays_so() {
    let (_cluster, process) = start(1).await;
    let (alice, bob) = (furnished(&process).await, account(&process, BOB));
    let archive = export(&alice).await;
    for copied in [4, 0] {
        assert_eq!(clean(restore(&process, BOB, &archive, Restore::default()).await).total.copied, copied);
        assert_eq!(everything(&bob).await, everything(&alice).await);
    }
    let (inbox, work) = (view(&bob, "INBOX").await, view(&bob, "Name/Work").await);
    assert_eq!(inbox.entries.last().unwrap().message(), work.entries.last().unwrap().message(), "a copy stays one");
    testing::check(&bob).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn nothing_is_overwritten_without_being_told_to() {
    let (_cluster, process) = start(2).await;
    let alice = furnished(&process).await;
    let (archive, inbox) = (export(&alice).await, alice.open(MailboxId::INBOX));
    inbox.remove(Some(&[Uid(1)])).await.unwrap();
    inbox.update_flags(&[Uid(3)], &FlagUpdate::Set(flags("Later"))).await.unwrap();
    append(&process, &alice, "INBOX", "d").await;
    alice.create_mailbox(&path("New")).await.unwrap();
    append(&process, &alice, "New", "n").await;
    alice.activate_script(None).await.unwrap();

    clean(restore(&process, ALICE, &archive, Restore::default()).await);
    assert_eq!((listing(&alice, "INBOX").await, listing(&alice, "New").await), ("3=c 4=d 5=a".into(), "1=n".into()));
    assert_eq!(view(&alice, "INBOX").await.entries.nth(0).unwrap().flags(), &flags("Later"));
    assert!(alice.scripts().await.unwrap().active().is_none());

    let seen = view(&alice, "INBOX").await.mailbox.highest_modseq;
    assert_eq!(clean(restore(&process, ALICE, &archive, REPLACE).await).total.removed, 2);
    assert_eq!(listing(&alice, "INBOX").await, "3=c 5=a");
    let first = view(&alice, "INBOX").await.entries.nth(0).unwrap().clone();
    assert!(*first.flags() == flags(r"\Seen Work") && first.modseq() > seen, "clients hear of the change");
    assert!(alice.mailboxes().await.unwrap().find(&path("New")).is_none());
    assert!(alice.scripts().await.unwrap().active().is_some());
    let held = alice.removed(0, 100).await.unwrap();
    assert!(held.iter().any(|removed| removed.entry.is_some() && removed.path() == path("New")));
}

#[tokio::test(start_paused = true)]
async fn no_uid_that_a_lost_folder_has_given_is_given_again() {
    for loss in ["delete", "purge"] {
        let (_cluster, process) = start(3).await;
        let alice = furnished(&process).await;
        let archive = export(&alice).await;
        let later = append(&process, &alice, "Name/Work", "later").await;
        let before = view(&alice, "Name/Work").await.mailbox;
        match loss {
            "delete" => alice.delete_mailbox(&path("Name/Work")).await.unwrap(),
            _ => alice.purge("token").await.unwrap(),
        }
        let inbox = listing(&alice, "INBOX").await;
        clean(restore(&process, ALICE, &archive, Restore { folder: Some(path("Name")), replace: false }).await);
        let after = view(&alice, "Name/Work").await.mailbox;
        assert_eq!((listing(&alice, "Name/Work").await, after.uid_validity), ("1=w 2=c".into(), before.uid_validity));
        assert!(append(&process, &alice, "Name/Work", "new").await > later, "{loss}");
        assert_eq!(alice.open(after.id).expunged_since(before.highest_modseq).await.unwrap(), None, "{loss}");
        assert_eq!(listing(&alice, "INBOX").await, inbox);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_disaster_numbers_go_on_beyond_any_that_clients_may_know() {
    let ((_old, old), (_new, new)) = (start(4).await, start(5).await);
    let alice = furnished(&old).await;
    let archive = export(&alice).await;
    let lost = append(&old, &alice, "INBOX", "lost").await;
    let before = view(&alice, "INBOX").await.mailbox;

    clean(restore(&new, ALICE, &archive, Restore::default()).await);
    let again = account(&new, ALICE);
    let after = view(&again, "INBOX").await.mailbox;
    assert_eq!((listing(&again, "INBOX").await, after.uid_validity), ("1=a 3=c".into(), before.uid_validity));
    assert_eq!(again.open(after.id).expunged_since(before.highest_modseq).await.unwrap(), None);
    let first_new = append(&new, &again, "INBOX", "new").await;
    assert!(first_new > lost && after.highest_modseq > before.highest_modseq);

    // A second disaster, and the same archive.
    let (_third, third) = start(6).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    clean(restore(&third, ALICE, &archive, Restore::default()).await);
    assert!(append(&third, &account(&third, ALICE), "INBOX", "newer").await > first_new);
}

#[tokio::test(start_paused = true)]
async fn another_accounts_uids_do_not_come_under_a_uidvalidity_that_this_one_has_used() {
    let (_cluster, process) = start(7).await;
    let (alice, bob) = (furnished(&process).await, account(&process, BOB));
    append(&process, &bob, "INBOX", "bobs").await;
    let known = view(&bob, "INBOX").await.mailbox.uid_validity;
    assert_eq!(view(&alice, "INBOX").await.mailbox.uid_validity, known, "both were made in one second");
    bob.purge("token").await.unwrap();
    clean(restore(&process, BOB, &export(&alice).await, Restore::default()).await);
    assert_eq!(listing(&bob, "INBOX").await, "1=a 3=c");
    assert_ne!(view(&bob, "INBOX").await.mailbox.uid_validity, known);
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_dies_anywhere_is_finished_by_the_next() {
    for milliseconds in (0..1500).step_by(70) {
        let (_cluster, process) = start(8).await;
        let alice = furnished(&process).await;
        let archive = export(&alice).await;
        process
            .client
            .set_faults(Faults { latency: Duration::from_millis(5)..Duration::from_millis(25), ..Faults::default() });
        let (mut source, target) = (Archive::open(&archive[..]).await.unwrap(), target(&process, BOB));
        let (options, pace) = (Restore::default(), Pace::default());
        let first = transfer::restore(&mut source, &target, &options, &pace);
        drop(tokio::time::timeout(Duration::from_millis(milliseconds), first).await);
        tokio::time::sleep(Duration::from_secs(5)).await;
        clean(restore(&process, BOB, &archive, Restore::default()).await);
        let (mut found, wanted) = (everything(&account(&process, BOB)).await, everything(&alice).await);
        for (found, wanted) in found.1.iter_mut().zip(&wanted.1) {
            let (found, wanted) = (&mut found.0.as_mut().unwrap().highest_modseq, wanted.0.unwrap().highest_modseq);
            assert!(std::mem::replace(found, wanted) >= wanted, "HIGHESTMODSEQ may be higher, and never lower");
        }
        assert_eq!(found, wanted, "after {milliseconds} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_script_that_its_user_has_deleted_comes_back_inactive() {
    let ((_old, old), (_new, new)) = (start(9).await, start(10).await);
    let alice = furnished(&old).await;
    let archive = export(&alice).await;
    alice.activate_script(None).await.unwrap();
    alice.delete_script(&ScriptName::new("main").unwrap()).await.unwrap();
    clean(restore(&old, ALICE, &archive, Restore::default()).await);
    let scripts = alice.scripts().await.unwrap();
    assert!(scripts.iter().count() == 1 && scripts.active().is_none());

    // After a disaster, nobody has deleted it.
    let again = account(&new, ALICE);
    append(&new, &again, "INBOX", "early").await;
    clean(restore(&new, ALICE, &archive, Restore::default()).await);
    assert!(again.scripts().await.unwrap().active().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_client_that_looked_between_two_attempts_hears_of_the_rest() {
    let mut looks = 0;
    for milliseconds in (0..900).step_by(40) {
        let (_cluster, process) = start(8).await;
        let alice = furnished(&process).await;
        let archive = export(&alice).await;
        alice.delete_mailbox(&path("Name/Work")).await.unwrap();
        process
            .client
            .set_faults(Faults { latency: Duration::from_millis(5)..Duration::from_millis(25), ..Faults::default() });
        let first = restore(&process, ALICE, &archive, Restore::default());
        drop(tokio::time::timeout(Duration::from_millis(milliseconds), first).await);
        tokio::time::sleep(Duration::from_secs(60)).await;
        if alice.mailboxes().await.unwrap().find(&path("Name/Work")).is_none() {
            continue;
        }
        let seen = view(&alice, "Name/Work").await;
        clean(restore(&process, ALICE, &archive, Restore::default()).await);
        let after = view(&alice, "Name/Work").await;
        if seen.mailbox.uid_validity == after.mailbox.uid_validity {
            for entry in after.entries.iter().filter(|entry| seen.entries.get(entry.uid()).is_none()) {
                assert!(entry.modseq() > seen.mailbox.highest_modseq, "after {milliseconds} ms");
                looks += 1;
            }
        }
    }
    assert!(looks > 0);
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_was_renamed_keeps_its_uidvalidity_to_itself() {
    let (_cluster, process) = start(9).await;
    let alice = furnished(&process).await;
    let archive = export(&alice).await;
    alice.delete_mailbox(&path("Name/Work")).await.unwrap();
    clean(restore(&process, ALICE, &archive, Restore::default()).await);
    // At first it is as it was restored, and then it has had mail.
    for name in ["Elsewhere", "Further"] {
        alice.rename_mailbox(&path("Name/Work"), &path(name)).await.unwrap();
        clean(restore(&process, ALICE, &archive, Restore::default()).await);
        assert_eq!(listing(&alice, "Name/Work").await, "1=w 2=c");
        assert_ne!(
            view(&alice, "Name/Work").await.mailbox.uid_validity,
            view(&alice, "Elsewhere").await.mailbox.uid_validity
        );
        append(&process, &alice, "Elsewhere", "new").await;
    }
}

#[tokio::test(start_paused = true)]
async fn of_two_restores_at_once_the_later_displaces_the_earlier() {
    for milliseconds in (0..400).step_by(20) {
        let (_cluster, process) = start(10).await;
        let alice = furnished(&process).await;
        let archive = export(&alice).await;
        alice.open(MailboxId::INBOX).remove(None).await.unwrap();
        process
            .client
            .set_faults(Faults { latency: Duration::from_millis(5)..Duration::from_millis(25), ..Faults::default() });
        let after = async |milliseconds| {
            tokio::time::sleep(Duration::from_millis(milliseconds)).await;
            restore(&process, ALICE, &archive, Restore::default()).await
        };
        let (_, later) = tokio::join!(after(0), after(1 + milliseconds));
        clean(later);
        assert_eq!(listing(&alice, "INBOX").await, "4=a 5=c", "{milliseconds} ms apart");
    }
}
