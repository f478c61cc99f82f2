//! NOTIFY, for changes made through another server.

use std::time::Duration;

use crate::harness::{Site, numbered};

#[tokio::test(start_paused = true)]
async fn the_selected_mailbox_is_reported_between_commands() {
    let site = Site::new().await;
    let (mut client, mut other) = (site.inbox_with(&numbered(1)).await, site.log_in(1).await);
    other.ok("ENABLE IMAP4rev2").await;
    other.ok("SELECT INBOX").await;
    client.ok("NOTIFY SET (selected (MessageNew (BODY[HEADER.FIELDS (Subject)]) MessageExpunge FlagChange))").await;
    site.deliver("Subject: new\r\n\r\n").await;
    client.talk("S: * 2 EXISTS\nS: * 1 RECENT\nS: * 2 FETCH (UID 2 BODY[…] {16}\nS: Subject: new\nS:\nS: )").await;
    other.ok(r"UID STORE 1 FLAGS \Deleted").await;
    client.talk(r"S: * 1 FETCH (UID 1 FLAGS (\Deleted))").await;
    other.ok("EXPUNGE").await;
    client.talk("S: * 1 EXPUNGE\nC: a SEARCH UNSEEN\nS: * SEARCH 1\nS: a OK …").await;

    client.ok("NOTIFY SET (selected-delayed (MessageNew MessageExpunge))").await;
    other.ok(r"UID STORE 2 FLAGS \Deleted").await;
    client.hears_nothing().await;
    other.ok("EXPUNGE").await;
    client.hears_nothing().await;
    client.talk("C: b IDLE\nS: + …\nS: * 1 EXPUNGE\nS: * 0 RECENT").await;
    site.deliver("x").await;
    client.talk("S: * 1 EXISTS\nS: * 1 RECENT\nC: DONE\nS: b OK …").await;

    client.ok("NOTIFY NONE").await;
    site.deliver("x").await;
    client.hears_nothing().await;
    assert!(client.ok("NOOP").await.is_empty());
    assert_eq!(client.ok("NOTIFY SET (personal NONE)").await, ["* 2 EXISTS", "* 2 RECENT"]);
}

#[tokio::test(start_paused = true)]
async fn other_mailboxes_are_reported_by_status_and_list() {
    let site = Site::new().await;
    let (mut client, mut other) = (site.log_in(0).await, site.log_in(1).await);
    let script = "
        C: a NOTIFY SET STATUS (subtree (Sent a b) (MessageNew MessageExpunge FlagChange)) \
           (personal (MailboxName SubscriptionChange MailboxMetadataChange ServerMetadataChange))
        S: * STATUS Sent (MESSAGES 0 UIDNEXT 1 UIDVALIDITY … HIGHESTMODSEQ 1)
        S: a OK …";
    client.talk(script).await;
    for (command, heard) in [
        ("APPEND Junk {1+}\r\nx", ""),
        ("APPEND Sent {1+}\r\nx", "S: * STATUS Sent (MESSAGES 1 UIDNEXT 2 UNSEEN 1)"),
        ("SELECT Sent", ""),
        (r"STORE 1 FLAGS \Seen", "S: * STATUS Sent (UNSEEN 0)"),
        ("CREATE a/x", "S: * LIST (\\HasChildren) \"/\" a\nS: * LIST (\\HasNoChildren) \"/\" a/x"),
        ("RENAME a b", r#"S: * LIST (\HasChildren) "/" b ("OLDNAME" (a))"#),
        ("SUBSCRIBE b/x", r#"S: * LIST (\HasNoChildren \Subscribed) "/" b/x"#),
        ("SETMETADATA b (/private/a \"1\" /shared/b \"2\")", "S: * METADATA b /private/a /shared/b"),
        ("SETMETADATA b (/private/a \"1\" /shared/b NIL)", "S: * METADATA b /shared/b"),
        ("SETMETADATA \"\" (/private/a \"1\")", "S: * METADATA \"\" /private/a"),
        ("DELETE b/x", "S: * LIST (\\HasNoChildren) \"/\" b\nS: * LIST (\\NonExistent \\Subscribed) \"/\" b/x"),
    ] {
        other.ok(command).await;
        client.talk(heard).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(client.ok("NOOP").await, [""; 0], "{command}");
    }
    client.refused("NOTIFY SET (personal (AnnotationChange))", "NO [BADEVENT (MessageNew …)] …").await;
    client.refused("NOTIFY SET (selected (MailboxName))", "BAD …").await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_wake_up_delays_an_event_by_a_minute_at_most() {
    let site = Site::new().await;
    let mut client = site.log_in(0).await;
    client.ok("NOTIFY SET (inboxes (MessageNew MessageExpunge))").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    site.processes[1].client.set_faults(objects::Faults { lose_notify: 1.0, ..objects::Faults::default() });
    site.deliver("x").await;
    client.hears_nothing().await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    client.talk("S: * STATUS INBOX (MESSAGES 1 UIDNEXT 2)").await;
}

#[tokio::test(start_paused = true)]
async fn a_share_comes_and_goes_like_a_mailbox() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.log_in(1).await, site.log_in_as(0, "carol").await);
    carol.ok(r#"NOTIFY SET (mailboxes "Other Users/alice/Sent" (MailboxName))"#).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    alice.ok("SETACL Sent $staff lr").await;
    tokio::time::sleep(Duration::from_secs(40)).await;
    carol.talk(r#"S: * LIST (\HasNoChildren) "/" "Other Users/alice/Sent""#).await;
    alice.ok("SETACL Sent $staff l").await;
    carol.talk(r"S: * LIST (\HasNoChildren \NoAccess) …").await;
    alice.ok("DELETEACL Sent $staff").await;
    carol.talk(r"S: * LIST (\NonExistent) …").await;
}

#[tokio::test(start_paused = true)]
async fn a_delayed_expunge_holds_the_clients_modseq_back() {
    let site = Site::new().await;
    let (mut client, mut other) = (site.inbox_with(&numbered(2)).await, site.select(1).await);
    client.ok("ENABLE QRESYNC").await;
    client.ok("NOTIFY SET (selected-delayed (MessageNew MessageExpunge FlagChange))").await;
    other.ok("MOVE 1 Trash").await;
    other.ok(r"STORE 1 FLAGS \Seen").await;
    client.talk("S: * 2 FETCH (… MODSEQ (5))\nC: a ID NIL\nS: * ID …\nS: * OK [HIGHESTMODSEQ 3] …\nS: a OK …").await;
}

#[tokio::test(start_paused = true)]
async fn a_uid_command_finds_a_message_that_was_not_announced() {
    let site = Site::new().await;
    let mut client = site.select(0).await;
    client.ok("NOTIFY NONE").await;
    site.deliver("x").await;
    assert!(client.ok("UID MOVE 1 Trash").await.contains(&"* 1 EXPUNGE".into()));
    client.refused("NOTIFY SET (selected (FlagChange))", "BAD …").await;
}

#[tokio::test(start_paused = true)]
async fn subtrees_can_lie_within_each_other() {
    let mut client = Site::new().await.log_in(0).await;
    for name in ["a/b", "a/c", "ab", "b/a/a", "b/b"] {
        client.ok(&format!("CREATE {name}")).await;
    }
    let lines = client.ok("NOTIFY SET STATUS (subtree (a/b a b/a) (MessageNew MessageExpunge))").await;
    let names = Vec::from_iter(lines.iter().filter_map(|line| line.split(' ').nth(2)));
    assert_eq!(names, ["a", "a/b", "a/c", "b/a", "b/a/a"]);
}
