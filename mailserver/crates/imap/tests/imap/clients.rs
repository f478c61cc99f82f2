//! What real clients send, and other servers have got wrong.

use crate::harness::{MAX_MESSAGE, Site, TEXT_AND_IMAGE};
use crate::search::assert_finds;

#[tokio::test(start_paused = true)]
async fn done_and_further_commands_in_one_packet() {
    let script = "C: a IDLE\nS: + …\nC: done\nC: b NOOP\nC: c CHECK\nS: a OK …\nS: b OK …\nS: c OK …";
    Site::new().await.select(0).await.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn a_plain_list_shows_special_uses() {
    let script = r#"
        C: a LIST "" "*"
        S: * LIST (\HasNoChildren \Drafts) "/" Drafts
        S: * LIST (\HasNoChildren) "/" INBOX
        S: * LIST (\HasNoChildren \Junk) "/" Junk
        S: * LIST (\HasNoChildren \Sent) "/" Sent
        S: * LIST (\HasNoChildren \Trash) "/" Trash
        S: a OK …"#;
    Site::new().await.log_in(0).await.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn bodystructure_has_its_extension_fields() {
    let text = r#"("text" "plain" ("charset" "utf-8") NIL NIL "7bit" 6 1 NIL NIL ("en") NIL)"#;
    let image =
        r#"("image" "png" ("name" "a.png") "<a>" NIL "base64" 4 NIL ("attachment" ("filename" "a.png")) NIL NIL)"#;
    let expected = format!(r#"* 1 FETCH (BODYSTRUCTURE ({text}{image} "mixed" ("boundary" "b") NIL NIL NIL))"#);
    assert_eq!(Site::new().await.inbox_with(&[TEXT_AND_IMAGE]).await.ok("FETCH 1 BODYSTRUCTURE").await, [expected]);
}

#[tokio::test(start_paused = true)]
async fn searches_match_fragments_and_need_no_charset() {
    let japanese = "Subject: =?ISO-2022-JP?B?GyRCMnEwdxsoQg==?=\r\n\r\n本日は晴天なりと申します\r\n";
    let mut client = Site::new().await.inbox_with(&[TEXT_AND_IMAGE, japanese]).await;
    assert_eq!(client.ok(r#"UID SEARCH OR SUBJECT "会員" FROM "会員""#).await, ["* SEARCH 2"]);
    assert_finds(&mut client, &[(r#"TO "example""#, "1"), ("BODY {9+}\r\nは晴天", "2")]).await;
}

#[tokio::test(start_paused = true)]
async fn sixty_thousand_messages_stream_at_the_pace_of_the_client() {
    let site = Site::new().await;
    let mut client = site.doubled_inbox(15, 12).await;
    let meter = &site.processes[0].meter;
    site.processes[0].store.settle().await;
    let before = meter.counts().reads;
    client.talk("C: a UID FETCH 1:* (RFC822.SIZE ENVELOPE)\nS: * 1 FETCH …").await;
    tokio::time::sleep(std::time::Duration::from_secs(20)).await;
    assert!(meter.counts().reads - before < 10, "the server read on while the client did not");

    for number in 2..=15 << 12 {
        assert!(client.line().await.starts_with(&format!("* {number} FETCH (UID {number} ")));
    }
    client.talk("S: a OK …").await;
}

#[tokio::test(start_paused = true)]
async fn an_oversized_literal_is_refused_at_once_and_never_run() {
    let mut client = Site::new().await.log_in(0).await;
    let commands = "x DELETE Sent\r\n".repeat(MAX_MESSAGE as usize / 10);
    client.talk(&format!("C: a APPEND INBOX {{{}+}}\nS: a NO [TOOBIG] …", commands.len())).await;
    client.send(commands + "\r\n").await;
    assert_eq!(client.ok("STATUS Sent (MESSAGES)").await, ["* STATUS Sent (MESSAGES 0)"]);
}

#[tokio::test(start_paused = true)]
async fn headers_are_not_policed() {
    let mut client = Site::new().await.select(0).await;
    let message = "From: a@example.org\r\nSender: a@example.org\r\n\r\n";
    client.ok(&format!("APPEND INBOX {{{}+}}\r\n{message}", message.len())).await;
    assert_eq!(client.literal("FETCH 1 BODY.PEEK[]").await, message.as_bytes());
}
