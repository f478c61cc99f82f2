use std::num::NonZeroU32;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use objects::Faults;
use store::portable::{Grant, Script};
use store::testing::{self, Process};
use store::{
    AccountName, FlagUpdate, Identifier, MailboxId, ModSeq, Rights, ScriptName, SpecialUse, Uid, UidValidity, Uidl,
};
use tokio::time::Instant;
use transfer::{Call, Content, Error, Import, Local, Pace, Target};

use crate::support::{ALICE, Other, account, append, clean, flags, listing, path, start, target, view};

fn script(name: &str, source: &'static str, is_active: bool) -> Script {
    Script { name: ScriptName::new(name).unwrap(), source: source.into(), is_active }
}

#[tokio::test(start_paused = true)]
async fn all_that_clients_remember_is_kept() {
    let ((_cluster, process), mut other) = (start(1).await, Other::new());
    for (uid, tag) in [(3, "a"), (299, "b"), (301, "c"), (4_000_000_000, "d"), (4_000_000_005, "gone")] {
        other.put("INBOX", uid, tag).0.flags = flags(r"\Seen $Label");
    }
    other.expunge("INBOX", 4_000_000_005);
    let item = &mut other.put("INBOX", 300, "pop").0;
    (item.uidl, item.pop3_order) = (Uidl::new("old-1").ok(), NonZeroU32::new(1));
    other.create("Old/Sent Items", u32::MAX);
    let guest = Identifier::parse("bob@example.org").unwrap();
    other.outline.folders[1].special_use = Some(SpecialUse::Sent);
    other.outline.folders[1].acl = Some(vec![Grant { to: guest.clone(), rights: Rights::READ }]);
    other.outline.subscriptions = Some([path("Old/Sent Items"), path("Missing")].into());
    other.outline.scripts = Some(vec![script("main", "keep;", true), script("other", "stop;", false)]);

    let total = other.last(&process).await.total;
    assert_eq!((total.in_source, total.in_account, total.same_uid, total.same_content), (5, 5, 5, 5));
    let alice = account(&process, ALICE);
    assert_eq!(listing(&alice, "INBOX").await, "3=a 299=b 300=pop 301=c 4000000000=d");
    let inbox = view(&alice, "INBOX").await;
    let numbers = (inbox.mailbox.uid_validity, inbox.mailbox.uid_next, inbox.mailbox.highest_modseq);
    assert_eq!(numbers, (UidValidity(1000), Uid(4_000_000_006), ModSeq(3001)));
    let (first, pop) = (inbox.entries.nth(0).unwrap(), inbox.entries.nth(2).unwrap());
    assert_eq!(
        (first.modseq(), first.flags(), first.received().offset.seconds()),
        (ModSeq(501), &flags(r"\Seen $Label"), 7200)
    );
    let uidls = alice.uidls(numbers.0, &[first, pop]).await.unwrap();
    assert_eq!((uidls[0].to_string(), uidls[1].to_string()), ("00000003000003e8".into(), "old-1".into()));
    assert_eq!(pop.pop3_order(), NonZeroU32::new(1));

    let open = alice.open(MailboxId::INBOX);
    assert_eq!(open.expunged_since(ModSeq(3000)).await.unwrap(), None, "it cannot know what the source expunged");
    assert_eq!(open.expunged_since(ModSeq(3001)).await.unwrap(), Some(Vec::new()));
    assert_eq!(open.first_recent().await.unwrap(), numbers.1);
    assert_eq!(append(&process, &alice, "INBOX", "new").await, numbers.1);
    assert!(view(&alice, "INBOX").await.entries.last().unwrap().modseq() > numbers.2);

    let tree = alice.mailboxes().await.unwrap();
    let names = Vec::from_iter(tree.iter().map(|(path, mailbox)| (path.leaves().join("/"), mailbox.selectable)));
    assert_eq!(names, [("INBOX".into(), true), ("Old".into(), false), ("Old/Sent Items".into(), true)]);
    assert_eq!(Vec::from_iter(tree.with_use(SpecialUse::Sent).unwrap().acl()), [(guest, Rights::READ)]);
    assert_eq!(Some(tree.subscriptions()), other.outline.subscriptions.as_ref());
    assert_eq!(alice.scripts().await.unwrap().active().unwrap().name.as_str(), "main");
    alice.create_mailbox(&path("New")).await.expect("the highest UIDVALIDITY uses none up");
    testing::check(&alice).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn later_passes_read_only_what_has_changed() {
    let ((_cluster, process), mut other) = (start(2).await, Other::new());
    (1..=1500).for_each(|uid| _ = other.put("INBOX", 3 * uid, &uid.to_string()));
    other.create("Renamed", 7);
    other.put("Renamed", 5, "r");
    other.create("Renumbered", 8);
    other.put("Renumbered", 9, "before");
    let before = process.meter.counts().total();
    assert_eq!(other.pre_copy(&process).await.total.copied, 1502);
    assert!(process.meter.counts().total() - before < 1502 * 9 / 4, "a write and a read each, and little else");

    other.put("INBOX", 3, "1").0.flags = flags(r"\Flagged");
    [6, 4500].into_iter().for_each(|uid| other.expunge("INBOX", uid));
    other.put("INBOX", 5000, "new");
    other.delete("Renamed");
    other.create("Moved", 7);
    other.put("Moved", 5, "r");
    other.create("Renumbered", 9);
    other.put("Renumbered", 1, "after");
    other.contents_read = 0;
    let total = other.pre_copy(&process).await.total;
    assert_eq!((other.contents_read, total.copied, total.updated, total.removed), (3, 3, 1, 4));
    assert_eq!((total.in_source, total.in_account, total.same_uid), (1501, 1501, 1501));

    let alice = account(&process, ALICE);
    assert_eq!(view(&alice, "INBOX").await.entries.nth(0).unwrap().flags(), &flags(r"\Flagged"));
    assert_eq!(view(&alice, "Moved").await.mailbox.uid_validity, UidValidity(7));
    assert_eq!(listing(&alice, "Renumbered").await, "1=after");
    assert!(alice.mailboxes().await.unwrap().find(&path("Renamed")).is_none());

    // Other bytes under a UID, as when Dovecot numbers new files in another order.
    other.folders.get_mut(&path("Moved")).unwrap().1.get_mut(&Uid(5)).unwrap().1 =
        Content::Whole(crate::support::mail("s"));
    let total = other.last(&process).await.total;
    assert_eq!((total.same_content, total.copied), (1501, 1));
    assert_eq!(listing(&alice, "Moved").await, "5=s");
    testing::check(&alice).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_pass_that_is_cut_short_is_resumed_and_mail_that_came_meanwhile_takes_no_uid_of_the_source() {
    let ((_cluster, process), mut other) = (start(3).await, Other::new());
    (1..=600).for_each(|uid| _ = other.put("INBOX", uid, &uid.to_string()));
    other.lasts_for = Some(300);
    assert!(matches!(other.pass(&process, true, true).await, Err(Error::Unavailable(_))));
    let alice = account(&process, ALICE);
    assert_eq!(append(&process, &alice, "INBOX", "here").await, Uid(601), "and the lock was given back");

    other.put("INBOX", 601, "there");
    (other.lasts_for, other.contents_read) = (None, 0);
    let report = other.pre_copy(&process).await;
    assert_eq!((other.contents_read, report.total.same_uid, report.notes.len()), (345, 600, 1));
    assert!(listing(&alice, "INBOX").await.ends_with("599=599 600=600 602=here 603=there"));
    let there = view(&alice, "INBOX").await.entries.last().unwrap().clone();
    assert_eq!(alice.uidls(UidValidity(1000), &[&there]).await.unwrap(), [Uidl::usual(UidValidity(1000), Uid(601))]);

    assert_eq!(other.last(&process).await.total.copied, 0);
    assert_eq!(view(&alice, "INBOX").await.entries.len(), 602);
    testing::check(&alice).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn after_the_final_pass_an_import_only_adds_what_is_new() {
    let ((_cluster, process), mut other) = (start(4).await, Other::new());
    [(1, "a"), (2, "b"), (3, "c")].into_iter().for_each(|(uid, tag)| _ = other.put("INBOX", uid, tag));
    other.create("Kept", 5);
    other.put("Kept", 1, "k");
    other.outline.scripts = Some(vec![script("main", "keep;", true)]);
    other.last(&process).await;

    let alice = account(&process, ALICE);
    let inbox = alice.open(MailboxId::INBOX);
    inbox.remove(Some(&[Uid(1)])).await.unwrap();
    inbox.update_flags(&[Uid(2)], &FlagUpdate::Add(flags("Mine"))).await.unwrap();
    alice.activate_script(None).await.unwrap();
    append(&process, &alice, "INBOX", "here").await;
    other.expunge("INBOX", 3);
    other.delete("Kept");
    other.put("INBOX", 4, "late");
    for _ in 0..2 {
        other.pre_copy(&process).await;
        assert_eq!(listing(&alice, "INBOX").await, "2=b 3=c 4=here 5=late");
    }
    assert_eq!(listing(&alice, "Kept").await, "1=k");
    assert_eq!(view(&alice, "INBOX").await.entries.nth(0).unwrap().flags(), &flags("Mine"));
    assert!(alice.scripts().await.unwrap().active().is_none());
}

#[tokio::test(start_paused = true)]
async fn an_account_in_use_keeps_its_mail_and_settings() {
    let ((_cluster, process), mut other) = (start(5).await, Other::new());
    let (alice, name) = (account(&process, ALICE), ScriptName::new("main").unwrap());
    append(&process, &alice, "INBOX", "twice").await;
    append(&process, &alice, "INBOX", "mine").await;
    alice.put_script(&name, "stop;".into()).await.unwrap();
    let validity = view(&alice, "INBOX").await.mailbox.uid_validity;
    // The same UIDVALIDITY, as accounts that are made in one second have.
    other.create("INBOX", validity.0);
    [(1, "twice"), (2, "twice"), (3, "theirs")].into_iter().for_each(|(uid, tag)| _ = other.put("INBOX", uid, tag));
    other.outline.scripts = Some(vec![script("main", "keep;", true)]);
    other.outline.subscriptions = Some([].into());
    for _ in 0..2 {
        other.pre_copy(&process).await;
        assert_eq!(listing(&alice, "INBOX").await, "1=twice 2=mine 3=twice 4=theirs");
    }
    let (scripts, tree) = (alice.scripts().await.unwrap(), alice.mailboxes().await.unwrap());
    assert_eq!(alice.script_source(scripts.get(&name).unwrap()).await.unwrap(), "stop;");
    assert!(scripts.active().is_none() && tree.iter().count() > 1 && !tree.subscriptions().is_empty());
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_imported_is_named_and_tried_again() {
    let ((_cluster, process), mut other) = (start(6).await, Other::new());
    other.put("INBOX", 1, "a");
    other.put("INBOX", 2, "b").1 = Content::Unreadable("bad sector".into());
    other.put("INBOX", 3, "c").1 = Content::Gone;
    other.put("INBOX", 4, "d").0.flags = flags(&Vec::from_iter((0..200).map(|n| format!("k{n}"))).join(" "));
    other.create("Broken", 1);
    other.folders.remove(&path("Broken"));
    other.create("Empty", 2);
    other.put("Empty", 1, "").1 = Content::Whole("".into());
    other.outline.scripts = Some(vec![script("main", "require \"nothing\";", true)]);
    let report = other.pass(&process, true, false).await.unwrap();
    let starts = [
        "the script \"main\" does not compile",
        "INBOX: UID 4 loses keywords",
        "INBOX: UID 2: it cannot be read: bad",
        "Broken: it",
    ];
    assert!(
        report.problems.len() == 4 && report.problems.iter().zip(starts).all(|(text, start)| text.starts_with(start)),
        "{report:#?}"
    );
    assert_eq!((report.total.in_source, report.total.in_account, report.total.differing), (4, 3, 1));

    other.put("INBOX", 2, "b");
    other.pass(&process, true, false).await.unwrap();
    assert_eq!(listing(&account(&process, ALICE), "INBOX").await, "1=a 4=d 5=b");
}

#[tokio::test(start_paused = true)]
async fn without_modseqs_those_here_are_above_any_that_a_client_has_seen() {
    let ((_cluster, process), mut other) = (start(7).await, Other::new());
    other.folders.get_mut(&path("INBOX")).unwrap().0.as_mut().unwrap().highest_modseq = None;
    other.put("INBOX", 7, "a");
    other.last(&process).await;
    assert!(view(&account(&process, ALICE), "INBOX").await.entries.nth(0).unwrap().modseq() > ModSeq(1 << 30));
}

#[tokio::test(start_paused = true)]
async fn only_the_final_pass_keeps_users_out_and_a_rate_holds() {
    let ((_cluster, process), mut other) = (start(8).await, Other::new());
    (1..=200).for_each(|uid| _ = other.put("INBOX", uid, "a"));
    for is_final in [false, true] {
        let (options, pace) =
            (Import { source: "other".into(), is_final, quick: false }, Pace::new(Some(2), None, Default::default()));
        let (started, target) = (Instant::now(), target(&process, ALICE));
        let look = async {
            // Longer than a lock lasts unless it is renewed.
            tokio::time::sleep(Duration::from_secs(80)).await;
            account(&process, ALICE).usage().await.err()
        };
        let (report, refusal) = tokio::join!(transfer::import(&mut other, &target, &options, &pace), look);
        assert_eq!((clean(report).total.same_content, refusal), (200, is_final.then_some(store::Error::Locked)));
        assert_eq!(started.elapsed().as_secs(), 99, "on the simulated clock");
    }
    account(&process, ALICE).usage().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn passes_on_a_faulty_store_end_with_each_message_once() {
    for seed in 0..8 {
        let ((_cluster, process), mut other) = (start(seed).await, Other::new());
        other.create("Plain", 1);
        other.folders.get_mut(&path("Plain")).unwrap().0 = None;
        for uid in 1..=40 {
            other.put("INBOX", 100 * uid, &uid.to_string());
            other.put("Plain", uid, &(uid / 2).to_string());
        }
        let (options, pace) = (
            Import { source: "other".into(), is_final: true, quick: true },
            Pace::new(Some(7), None, Default::default()),
        );
        process.client.set_faults(Faults { fail: 0.004, land_late: 0.004, lose_reply: 0.004, ..Faults::default() });
        let mut attempts = 0;
        while transfer::import(&mut other, &target(&process, ALICE), &options, &pace).await.is_err() {
            attempts += 1;
            assert!(attempts < 200, "seed {seed}");
            tokio::time::sleep(Duration::from_secs(120)).await;
        }
        process.client.set_faults(Default::default());
        let alice = account(&process, ALICE);
        assert_eq!(listing(&alice, "INBOX").await, Vec::from_iter((1..=40).map(|n| format!("{n}00={n}"))).join(" "));
        assert_eq!(view(&alice, "Plain").await.entries.len(), 40, "seed {seed}");
    }
}

/// Delivers a message before one of the calls.
struct Receiving<'a> {
    process: &'a Process,
    target: Local,
    calls_before: AtomicI32,
}

#[async_trait]
impl Target for Receiving<'_> {
    fn account(&self) -> &AccountName {
        self.target.account()
    }

    async fn answer(&self, call: Call) -> Result<serde_json::Value, Error> {
        if self.calls_before.fetch_sub(1, Ordering::Relaxed) == 0 {
            append(self.process, &account(self.process, ALICE), "INBOX", "here").await;
        }
        self.target.answer(call).await
    }
}

#[tokio::test(start_paused = true)]
async fn mail_that_arrives_while_a_renumbered_folder_is_emptied_stays() {
    for calls in 0.. {
        let ((_cluster, process), mut other) = (start(9).await, Other::new());
        other.put("INBOX", 1, "before");
        other.pre_copy(&process).await;
        other.create("INBOX", 2000);
        other.put("INBOX", 1, "after");
        let target = Receiving { process: &process, target: target(&process, ALICE), calls_before: calls.into() };
        let options = Import { source: "other".into(), is_final: false, quick: true };
        drop(transfer::import(&mut other, &target, &options, &Pace::default()).await);
        if target.calls_before.into_inner() >= 0 {
            break;
        }
        other.last(&process).await;
        let all = listing(&account(&process, ALICE), "INBOX").await;
        assert_eq!(["here", "after"].map(|tag| all.matches(tag).count()), [1, 1], "after {calls} calls: {all}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_after_a_purge_leaves_no_uid_free_that_the_account_has_given() {
    let ((_cluster, process), mut other) = (start(10).await, Other::new());
    other.put("INBOX", 1, "a");
    other.last(&process).await;
    let alice = account(&process, ALICE);
    let known = append(&process, &alice, "INBOX", "known").await;
    alice.purge("token").await.unwrap();
    other.pre_copy(&process).await;
    assert_eq!(other.last(&process).await.total.same_uid, 1);
    assert!(append(&process, &alice, "INBOX", "new").await > known);
}

#[tokio::test(start_paused = true)]
async fn scripts_that_the_final_pass_could_not_read_come_with_the_next() {
    let ((_cluster, process), mut other) = (start(11).await, Other::new());
    other.last(&process).await;
    other.outline.scripts = Some(vec![script("main", "keep;", true)]);
    assert!(other.last(&process).await.notes.iter().any(|note| note.ends_with("added inactive")));
    let scripts = account(&process, ALICE).scripts().await.unwrap();
    assert!(scripts.iter().count() == 1 && scripts.active().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_pre_copy_that_outlives_the_final_pass_changes_nothing_more() {
    let ((_cluster, process), mut other) = (start(20).await, Other::new());
    (1..=3).for_each(|uid| _ = other.put("INBOX", uid, "a"));
    let (mut slow, target, alice) = (other.clone(), target(&process, ALICE), account(&process, ALICE));
    let (options, pace) = (
        Import { source: "other".into(), is_final: false, quick: false },
        Pace::new(Some(1), None, Default::default()),
    );
    let overtake = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        other.last(&process).await;
        alice.open(MailboxId::INBOX).remove(Some(&[Uid(3)])).await.unwrap();
    };
    let (displaced, ()) = tokio::join!(transfer::import(&mut slow, &target, &options, &pace), overtake);
    assert!(displaced.unwrap_err().to_string().contains("has taken the account over"));
    assert_eq!(listing(&alice, "INBOX").await, "1=a 2=a");
}
