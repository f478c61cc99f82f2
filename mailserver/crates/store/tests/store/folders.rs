use objects::{Fault, OpKind};
use store::{Account, AccountName, Error, MailboxPath, SpecialUse, Uid, testing};

use crate::support::*;

async fn names(account: &Account) -> Vec<String> {
    let name = |(path, mailbox): (MailboxPath, &store::Mailbox)| {
        format!("{}{}", path.leaves().join("/"), if mailbox.selectable { "" } else { " (name only)" })
    };
    account.mailboxes().await.unwrap().iter().filter(|(_, mailbox)| mailbox.special_use().is_none()).map(name).collect()
}

#[tokio::test(start_paused = true)]
async fn a_new_account_has_its_mailboxes_and_is_in_the_directory() {
    let (_, first, second) = two(small()).await;
    let (here, there) = (alice(&first), alice(&second));
    let (tree, other) = futures::join!(here.mailboxes(), there.mailboxes());
    let (tree, other) = (tree.unwrap(), other.unwrap());
    assert_eq!(tree.find(&path("inbox")).unwrap().id, INBOX);
    assert_eq!(tree.get(INBOX), other.get(INBOX));
    assert_eq!(tree.find(&path("Sent")).unwrap().special_use(), Some(SpecialUse::Sent));

    for name in ["carol@example.org", "bob@example.org"] {
        account(&second, name).usage().await.unwrap();
    }
    let page = first.store.accounts(None, 2).await.unwrap();
    assert_eq!(page.iter().map(AccountName::as_str).collect::<Vec<_>>(), [ALICE, "bob@example.org"]);
    assert_eq!(first.store.accounts(page.last(), 2).await.unwrap(), [AccountName::new("carol@example.org").unwrap()]);
}

#[test]
fn no_account_name_reaches_a_reserved_namespace() {
    for name in ["", "~admin", "a\0b", "\u{1}", &"a".repeat(256)] {
        assert!(AccountName::new(name).is_err(), "{name:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rename_takes_the_subtree_and_the_messages_along() {
    let (cluster, first, second) = two(small()).await;
    let (account, other) = (alice(&first), alice(&second));
    let deep = account.create_mailbox(&path("a/b/c")).await.unwrap();
    fill(&first, deep, 2).await;
    assert_eq!(names(&other).await, ["INBOX", "a", "a/b", "a/b/c"]);

    assert_eq!(other.create_mailbox(&path("a/b")).await, Err(Error::MailboxExists));
    assert_eq!(account.rename_mailbox(&path("a/b"), &path("a")).await, Err(Error::MailboxExists));
    assert_eq!(account.rename_mailbox(&path("nothing"), &path("z")).await, Err(Error::NoSuchMailbox));
    assert!(matches!(account.rename_mailbox(&path("a"), &path("a/b/d")).await, Err(Error::Forbidden(_))));
    assert!(matches!(account.rename_mailbox(&path("a"), &path(&["z"; 63].join("/"))).await, Err(Error::Limit(_))));
    account.rename_mailbox(&path("a/b"), &path("x/y")).await.unwrap();

    assert_eq!(names(&other).await, ["INBOX", "a", "x", "x/y", "x/y/c"]);
    assert_eq!(other.mailboxes().await.unwrap().path(deep), Some(path("x/y/c")));
    assert_eq!(contents(&other, deep).await, [mail(0), mail(1)]);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn renaming_the_inbox_moves_its_messages_and_leaves_its_children() {
    let (cluster, process, _) = two(small()).await;
    let account = alice(&process);
    account.create_mailbox(&path("Inbox/child")).await.unwrap();
    fill(&process, INBOX, 2).await;
    account.rename_mailbox(&path("INBOX"), &path("old")).await.unwrap();

    assert_eq!(names(&account).await, ["INBOX", "INBOX/child", "old"]);
    assert_eq!(account.mailboxes().await.unwrap().find(&path("old")).unwrap().messages, 2);
    assert_eq!(deliver(&process, &mail("new")).await, Ok(Uid(3)));
    assert!(matches!(account.delete_mailbox(&path("inbox")).await, Err(Error::Forbidden(_))));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn deleting_a_parent_keeps_its_name_and_puts_its_mail_in_the_trash() {
    let (cluster, first, second) = two(small()).await;
    let (account, other) = (alice(&first), alice(&second));
    account.create_mailbox(&path("a/b")).await.unwrap();
    let old = account.mailboxes().await.unwrap().find(&path("a")).unwrap().clone();
    fill(&first, old.id, 600).await;
    let open_elsewhere = other.open(old.id);
    open_elsewhere.view().await.unwrap();

    account.delete_mailbox(&path("a")).await.unwrap();
    assert_eq!(names(&other).await, ["INBOX", "a (name only)", "a/b"]);
    assert_eq!(open_elsewhere.view().await.unwrap_err(), Error::NoSuchMailbox);
    assert_eq!(append(&second, &other, old.id, &mail("late")).await, Err(Error::NoSuchTarget));
    assert_eq!(other.delete_mailbox(&path("a")).await, Err(Error::HasChildren));
    assert_eq!(other.usage().await.unwrap().messages, 0);
    assert_eq!(other.removed(599, 10).await.unwrap()[0].path(), path("a"));

    let new = other.create_mailbox(&path("a")).await.unwrap();
    let view = account.open(new).view().await.unwrap();
    assert!(view.entries.is_empty() && view.mailbox.uid_validity > old.uid_validity);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn the_next_deletion_finishes_one_that_was_cut_short() {
    let (cluster, first, second) = two(small()).await;
    let doomed = alice(&first).create_mailbox(&path("doomed")).await.unwrap();
    fill(&first, doomed, 3).await;
    first.client.set_hook(|call| {
        let reads_entries =
            call.kind == OpKind::Read && call.object.is_some_and(|object| object.name.starts_with("mbox/"));
        reads_entries.then_some(Fault::Fail(objects::Error::TimedOut))
    });
    alice(&first).delete_mailbox(&path("doomed")).await.unwrap();
    assert_eq!(testing::intents(&alice(&second)).await.unwrap(), [format!("dm:{doomed}")]);

    alice(&second).delete_mailbox(&path("Junk")).await.unwrap();
    assert_eq!(testing::intents(&alice(&second)).await.unwrap(), [""; 0]);
    assert_eq!(alice(&second).removed(0, 10).await.unwrap().len(), 3 + 2);
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_subscription_needs_no_mailbox() {
    let (cluster, first, second) = two(small()).await;
    for (name, subscribed) in [("a/b", true), ("a/b", true), ("Sent", false), ("never", false)] {
        alice(&first).set_subscribed(&path(name), subscribed).await.unwrap();
    }
    let tree = alice(&second).mailboxes().await.unwrap();
    assert!(tree.subscriptions().iter().eq(&["Drafts", "Junk", "Trash", "a/b"].map(path)));
    close(&cluster).await;
}

#[tokio::test(start_paused = true)]
async fn a_usual_mailbox_that_is_made_anew_has_its_use_unless_another_does() {
    let (_, process, _) = two(small()).await;
    let account = alice(&process);
    account.delete_mailbox(&path("Trash")).await.unwrap();
    account.rename_mailbox(&path("Sent"), &path("Gesendet")).await.unwrap();
    for (name, special_use) in [("Trash", Some(SpecialUse::Trash)), ("Sent", None)] {
        let id = account.create_mailbox(&path(name)).await.unwrap();
        assert_eq!(account.mailboxes().await.unwrap().get(id).unwrap().special_use(), special_use);
    }
}
