//! CONDSTORE, QRESYNC, OBJECTID, SAVEDATE, PREVIEW and IMAP4rev2.

use crate::harness::{Client, Site, TEXT_AND_IMAGE, numbered};

async fn resyncing(site: &Site) -> (Client, u32) {
    let mut client = site.log_in(0).await;
    assert_eq!(client.ok("ENABLE qresync X-OTHER").await, ["* ENABLED QRESYNC"]);
    (client, site.alice().mailboxes().await.unwrap().get(store::MailboxId::INBOX).unwrap().uid_validity.0)
}

async fn changes(client: &mut Client, command: &str) -> Vec<String> {
    client.ok(command).await.into_iter().filter(|line| line.contains("VANISHED") || line.contains("FETCH")).collect()
}

#[tokio::test(start_paused = true)]
async fn modseqs_are_fetched_searched_and_stored_under() {
    let script = r"
        C: a STORE 1 +FLAGS \Seen
        S: * 1 FETCH (UID 1 FLAGS (\Seen))
        S: a OK …
        C: b FETCH 1:* (UID) (CHANGEDSINCE 3)
        S: * OK [HIGHESTMODSEQ 4] …
        S: * 1 FETCH (UID 1 MODSEQ (5))
        S: * 3 FETCH (UID 3 MODSEQ (4))
        S: b OK …
        C: c STORE 1:3 (UNCHANGEDSINCE 3) +FLAGS.SILENT \Flagged
        S: * 1 FETCH (UID 1 FLAGS (\Seen) MODSEQ (5))
        S: * 2 FETCH (UID 2 MODSEQ (6))
        S: * 3 FETCH (UID 3 FLAGS () MODSEQ (4))
        S: c OK [MODIFIED 1,3] …
        C: d SEARCH MODSEQ 5
        S: * SEARCH 1 2 (MODSEQ 6)
        S: d OK …
        C: e SEARCH RETURN (MIN) MODSEQ 5
        S: * ESEARCH (TAG …) MIN 1 MODSEQ 5
        S: e OK …
        C: f FETCH 3 BODY[TEXT]<0.1>
        S: * 3 FETCH (UID 3 FLAGS (\Seen) MODSEQ (7) BODY[TEXT]<0> {1}
        S: b)
        S: f OK …
        C: g STATUS INBOX (HIGHESTMODSEQ)
        S: * STATUS INBOX (HIGHESTMODSEQ 7)
        S: g OK …
        C: h UID FETCH 1 FLAGS (CHANGEDSINCE 1 VANISHED)
        S: h BAD …";
    Site::new().await.inbox_with(&numbered(3)).await.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn changes_are_fetched_only_from_the_set_and_its_page() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&numbered(6)).await;
    for command in ["ENABLE CONDSTORE", r"STORE 1,3,4,6 +FLAGS \Seen", "SEARCH RETURN (SAVE) 2:3,6"] {
        client.ok(command).await;
    }
    for (command, expected) in [
        ("FETCH 6,1:2,4 UID (CHANGEDSINCE 7)", "1 4 6"),
        ("UID FETCH 2,5,7:9 UID (CHANGEDSINCE 7)", ""),
        ("FETCH $ UID (CHANGEDSINCE 7)", "3 6"),
        ("UID FETCH 2:* UID (CHANGEDSINCE 7 PARTIAL 1:2)", "3"),
    ] {
        let lines = changes(&mut client, command).await;
        assert_eq!(Vec::from_iter(lines.iter().filter_map(|line| line.split(' ').nth(1))).join(" "), expected);
    }
    client.refused("FETCH 7 UID (CHANGEDSINCE 7)", "BAD …").await;
}

#[tokio::test(start_paused = true)]
async fn a_client_that_comes_back_learns_what_it_missed() {
    let site = Site::new().await;
    let mut other = site.inbox_with(&numbered(6)).await;
    for command in ["UID MOVE 1 Trash", r"UID STORE 3 FLAGS \Seen", "UID MOVE 4,6 Trash"] {
        other.ok(command).await;
    }
    let (mut client, validity) = resyncing(&site).await;
    let flags = r"* 2 FETCH (UID 3 FLAGS (\Seen) MODSEQ (9))";
    for (known, expected) in [
        (format!("{validity} 8"), &["* VANISHED (EARLIER) 4,6", flags][..]),
        (format!("{validity} 7 1:2,6 (1 1)"), &["* VANISHED (EARLIER) 1,6"]),
        (format!("{validity} 10"), &[]),
        (format!("{} 1", validity + 1), &[]),
    ] {
        assert_eq!(changes(&mut client, &format!("SELECT INBOX (QRESYNC ({known}))")).await, expected, "{known}");
    }
    let fetched = client.ok("UID FETCH 1:* FLAGS (CHANGEDSINCE 8 VANISHED)").await;
    assert_eq!(fetched, ["* VANISHED (EARLIER) 4,6", flags]);
    other.refused("SELECT INBOX (QRESYNC (1 1))", "BAD …").await;
}

#[tokio::test(start_paused = true)]
async fn beyond_the_expunge_log_all_that_is_missing_has_vanished() {
    let bounds = store::Bounds { journal_slots: 2, checkpoint_records: 1, ..store::Bounds::default() };
    let site = Site::on_store(store::Settings { bounds, ..store::Settings::default() }, |_| {}).await;
    let mut other = site.inbox_with(&numbered(8)).await;
    for uid in [1, 3, 4, 8] {
        other.ok(&format!("UID MOVE {uid} Trash")).await;
    }
    let (mut client, validity) = resyncing(&site).await;
    let resumed = changes(&mut client, &format!("SELECT INBOX (QRESYNC ({validity} 10 1:4000))")).await;
    assert_eq!(resumed, ["* VANISHED (EARLIER) 1,3:4,8"]);
}

#[tokio::test(start_paused = true)]
async fn no_modseq_leads_a_client_past_what_it_has_not_heard() {
    let site = Site::new().await;
    let mut other = site.inbox_with(&numbered(3)).await;
    let (mut client, _) = resyncing(&site).await;
    client.ok("SELECT INBOX").await;
    other.ok(r"STORE 3 FLAGS \Draft").await;
    other.ok("MOVE 2 Trash").await;
    let script = r"
        C: a STORE 1 FLAGS \Deleted
        S: * 1 FETCH (UID 1 FLAGS (\Deleted) MODSEQ (7))
        S: * 3 FETCH (UID 3 FLAGS (\Draft) MODSEQ (5))
        S: * OK [HIGHESTMODSEQ 4] …
        S: a OK …
        C: b EXPUNGE
        S: * VANISHED 1:2
        S: b OK [HIGHESTMODSEQ 8] …";
    client.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn ids_outlast_moves_and_renames_and_differ_between_accounts() {
    let site = Site::new().await;
    let reply = "Subject: Re: A \"photo\"\r\nIn-Reply-To: <1@example.org>\r\n\r\nGrüße";
    let mut client = site.inbox_with(&[TEXT_AND_IMAGE, reply, "Subject: other\r\n\r\n"]).await;
    let ids = client.ok("FETCH 1:* (EMAILID THREADID)").await;
    let id = |line: usize, word: usize| ids[line].split(['(', ')']).nth(word).unwrap().to_owned();
    assert!(id(0, 2) != id(1, 2) && id(0, 4) == id(1, 4) && id(0, 4) != id(2, 4));
    assert_eq!(client.ok(&format!("SEARCH THREADID {}", id(0, 4))).await, ["* SEARCH 1 2"]);

    let (_, created) = client.run("CREATE a").await;
    for command in ["MOVE 2 a", "RENAME a b", "SELECT b"] {
        client.ok(command).await;
    }
    let mailbox_id = created.split(['[', ']']).nth(1).unwrap();
    assert_eq!(client.ok("STATUS b (MAILBOXID)").await, [format!("* STATUS b ({mailbox_id})")]);
    assert_eq!(client.ok(&format!("SEARCH EMAILID {}", id(1, 2))).await, ["* SEARCH 1"]);
    assert!(!site.log_in_as(0, "carol").await.run("CREATE a").await.1.contains(mailbox_id));
    let script = r#"
        C: a FETCH 1 (SAVEDATE PREVIEW (LAZY))
        S: * 1 FETCH (SAVEDATE "15-Jan-2027 08:00:… +0000" PREVIEW {7}
        S: Grüße)
        S: a OK …
        C: b SEARCH SAVEDATESUPPORTED SAVEDON 15-Jan-2027 NOT SAVEDBEFORE 15-Jan-2027 YOUNGER 60 NOT OLDER 60
        S: * SEARCH 1"#;
    client.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn imap4rev2_has_utf8_and_esearch_and_no_recent() {
    let site = Site::new().await;
    site.deliver("Subject: é\r\n\r\n").await;
    let script = r#"
        C: a ENABLE IMAP4rev2
        S: * ENABLED IMAP4rev2
        S: a OK …
        C: b CREATE "Entwürfe&Co"
        S: b OK …
        C: c SELECT inbox
        S: * FLAGS …
        S: * OK [PERMANENTFLAGS …
        S: * 1 EXISTS
        S: * LIST () "/" INBOX
        S: * OK [UIDVALIDITY …
        S: * OK [UIDNEXT 2] …
        S: * OK [HIGHESTMODSEQ …
        S: * OK [MAILBOXID …
        S: c OK [READ-WRITE] …
        C: d FETCH 1 (FLAGS ENVELOPE)
        S: * 1 FETCH (FLAGS () ENVELOPE (NIL "é" NIL …
        S: d OK …
        C: e UID SEARCH SUBJECT "É"
        S: * ESEARCH (TAG "e") UID ALL 1
        S: e OK …
        C: f LIST "" "Entw*"
        S: * LIST (\HasNoChildren) "/" "Entwürfe&Co"
        S: f OK …"#;
    let mut client = site.log_in(0).await;
    client.talk(script).await;
    client.refused("CREATE \"e\u{301}\"", "NO [CANNOT] …NFC…").await;
    let mut old = site.log_in(1).await;
    assert_eq!(old.ok(r#"LIST "" Entw*"#).await, [r#"* LIST (\HasNoChildren) "/" Entw&APw-rfe&-Co"#]);
    assert_eq!(old.ok("STATUS INBOX (RECENT)").await, ["* STATUS INBOX (RECENT 1)"]);
}

#[tokio::test(start_paused = true)]
async fn a_keyword_is_remembered_when_no_message_has_it() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&numbered(1)).await;
    client.ok("STORE 1 FLAGS Work").await;
    client.ok("STORE 1 FLAGS ()").await;
    assert!(site.log_in(1).await.ok("SELECT INBOX").await[0].ends_with(r"\Draft Work)"));
}
