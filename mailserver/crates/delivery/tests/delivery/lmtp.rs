use std::sync::Arc;
use std::time::Duration;

use auth::{Backend, Unavailable, Users};
use objects::Fault;
use tokio::io::{AsyncWriteExt, BufReader};

use crate::mta::Mta;

#[tokio::test(start_paused = true)]
async fn a_pipelined_message_gets_one_reply_for_each_accepted_recipient() {
    let mut mta = Mta::connect().await.greeted().await;
    let envelope = "MAIL FROM:<sender@example.net> SIZE=2000 BODY=8BITMIME\r\nRCPT TO:<Alice@Example.org>\r\n\
                    RCPT TO:<nobody@example.org>\r\nRCPT TO:<tiny@example.org>\r\nRCPT TO:<bob@example.org>\r\nDATA\r\n";
    mta.say(envelope, &["250 2.1.0", "250 2.1.5", "550 5.1.1", "250 2.1.5", "250 2.1.5", "354"]).await;
    let message = format!("Subject: hello\r\n\r\n{}\r\n", "x".repeat(1500));
    mta.say(format!("{message}.\r\nQUIT\r\n"), &["250 2.0.0", "552 5.2.2 Mailbox full", "250 2.0.0", "221", ""]).await;

    let trace = "Return-Path: <sender@example.net>\r\nDelivered-To: Alice@Example.org\r\n\
                 Received: from mx.example.org ([192.0.2.1])\r\n\tby mail.example.org (ShardPost) with LMTP\r\n\
                 \tfor <Alice@Example.org>; Wed, 02 Jan 2030 03:04:05 +0000\r\n";
    assert_eq!(mta.inbox("alice").await, [format!("{trace}{message}").into_bytes()]);
    assert_eq!(mta.received("bob").await, [message.into_bytes()]);
    assert!(mta.inbox("tiny").await.is_empty());

    let mut metrics = String::new();
    prometheus_client::encoding::text::encode(&mut metrics, &mta.metrics).unwrap();
    for (outcome, count) in [("delivered", 2), ("unknown_user", 1), ("over_quota", 1)] {
        assert!(metrics.contains(&format!("imapceph_lmtp_deliveries_total{{outcome=\"{outcome}\"}} {count}\n")));
    }
}

#[tokio::test(start_paused = true)]
async fn malformed_and_repeated_mail_is_stored_as_it_came() {
    let mut mta = Mta::connect().await.greeted().await;
    let repeated = b"Message-ID: <same@example.net>\r\n\r\n";
    let cases: [(&[u8], &[u8]); 6] = [
        (b"", b""),
        (b"no header\0\xff\r\n", b"no header\0\xff\r\n"),
        (b"..\r\n...dots\r\n", b".\r\n..dots\r\n"),
        (b"a\n.\nQUIT\r.\rb\n.\r\nRSET\r\n", b"a\n.\nQUIT\r.\rb\n.\r\nRSET\r\n"),
        (repeated, repeated),
        (repeated, repeated),
    ];
    for (sent, _) in cases {
        mta.address(&["alice"]).await;
        mta.say([b"DATA\r\n", sent, b".\r\n"].concat(), &["354", "250 2.0.0"]).await;
    }
    assert_eq!(mta.received("alice").await, cases.map(|(_, stored)| stored));
}

#[tokio::test(start_paused = true)]
async fn chunks_are_joined_untouched() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.address(&["alice", "alice"]).await;
    mta.say("BDAT 5\r\n\r\n.\r\nBDAT 0\r\n", &["250", "250"]).await;
    mta.say("DATA\r\nRCPT TO:<bob@example.org>\r\n", &["503", "503"]).await;
    mta.say("bdat 6 last\r\nno end", &["250 2.0.0", "250 2.0.0"]).await;
    mta.say("BDAT 6 LAST\r\nQUIT\r\nNOOP\r\n", &["503", "250"]).await;
    assert_eq!(mta.received("alice").await, [b"\r\n.\r\nno end"; 2]);
    mta.say("BDAT many\r\nNOOP\r\n", &["501", ""]).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_over_the_limit_is_refused_and_never_read_as_commands() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.say("MAIL FROM:<> SIZE=10001\r\nMAIL FROM:<> SIZE=99999999999999999999\r\n", &["552 5.3.4"; 2]).await;
    let large = "QUIT\r\n".repeat(2000);
    mta.address(&["alice", "bob"]).await;
    mta.say(format!("DATA\r\n{large}.\r\n"), &["354", "552 5.3.4", "552 5.3.4"]).await;
    mta.address(&["alice", "bob"]).await;
    mta.say(format!("BDAT 12000\r\n{large}BDAT 6 LAST\r\nQUIT\r\n"), &["552 5.3.4"; 3]).await;
    mta.address(&["alice"]).await;
    mta.say(format!("BDAT 10000 LAST\r\n{}", &large[..10_000]), &["250"]).await;
    assert_eq!(mta.received("alice").await, [&large.as_bytes()[..10_000]]);
}

#[tokio::test(start_paused = true)]
async fn international_and_odd_addresses_are_accepted() {
    let mut mta = Mta::connect().await.greeted().await;
    let envelope = "MAIL FROM:<jörg@example.net> SMTPUTF8\r\nRCPT TO:<дима@example.org>\r\nBDAT 0 LAST\r\n";
    mta.say(envelope, &["250", "250", "250"]).await;
    let stored = String::from_utf8(mta.inbox("дима").await.remove(0)).unwrap();
    assert!(stored.starts_with("Return-Path: <jörg@example.net>\r\n") && stored.contains("with UTF8LMTP"));

    for (given, kept) in
        [("", ""), ("MAILER-DAEMON", "MAILER-DAEMON"), ("@relay:a@b", "a@b"), (r#""a> \"b"@c"#, r#""a> \"b"@c"#)]
    {
        mta.say(format!("mail from: <{given}>\r\nRCPT TO:<bob@example.org>\r\nBDAT 0 LAST\r\n"), &["250"; 3]).await;
        assert!(mta.inbox("bob").await.pop().unwrap().starts_with(format!("Return-Path: <{kept}>\r\n").as_bytes()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_quoted_recipient_is_the_same_user() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.address(&[r#""alice""#, r#""al\ice""#, r#""alice+to \"do\"""#, r#""a..b.""#]).await;
    mta.say("RCPT TO:<\"ali\\\"ce\"@example.org>\r\n", &["550"]).await;
    mta.say("BDAT 0 LAST\r\n", &["250 2.0.0"; 4]).await;
    assert_eq!(mta.inbox("alice").await.len(), 3);
    let stored = String::from_utf8(mta.inbox("a..b.").await.remove(0)).unwrap();
    assert!(stored.contains("Delivered-To: \"a..b.\"@example.org\r\n"));
}

#[tokio::test(start_paused = true)]
async fn no_delivery_begins_once_the_mta_has_gone() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.address(&["bob"; 100]).await;
    mta.say("BDAT 1 LAST\r\nx", &[]).await;
    mta.stream = BufReader::new(tokio::io::duplex(1).0);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(mta.inbox("bob").await.len(), 8, "those that were under way");
}

#[tokio::test(start_paused = true)]
async fn bad_commands_are_refused_one_by_one() {
    let mut mta = Mta::connect().await;
    mta.say("EHLO a\r\nMAIL FROM:<>\r\nLHLO\r\n", &["500", "503", "501"]).await;
    let mut mta = mta.greeted().await;
    mta.say("RCPT TO:<alice@example.org>\r\nDATA\r\n", &["503", "503"]).await;
    mta.say("MAIL FROM:<a\rX-Added: b@c>\r\nMAIL FROM:a@b\r\nMAIL FROM:<> BODY=BINARYMIME\r\n", &["501", "501", "555"])
        .await;
    mta.say(format!("NOOP {}\r\nNOOP\r\n", "x".repeat(100_000)), &["500 5.5.2", "250"]).await;
    mta.address(&[]).await;
    mta.say("MAIL FROM:<>\r\nRCPT TO:<>\r\nRCPT TO:<~admin>\r\nDATA\r\nRSET\r\n", &["503", "501", "550", "503", "250"])
        .await;
    mta.address(&["bob"; 1000]).await;
    mta.say("RCPT TO:<alice@example.org>\r\n", &["452 4.5.3"]).await;
    mta.say("WHAT\r\n".repeat(11), &["500"; 10]).await;
    mta.expect(&["421", ""]).await;
}

#[tokio::test(start_paused = true)]
async fn a_storage_fault_defers_only_the_recipients_that_it_hits() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.process.client.set_hook(|call| {
        let is_alice = call.object.is_some_and(|object| object.namespace.as_str().starts_with("alice"));
        is_alice.then_some(Fault::Fail(objects::Error::TimedOut))
    });
    mta.address(&["alice", "bob"]).await;
    mta.say("DATA\r\nhello\r\n.\r\n", &["354", "451 4.3.0 Temporary storage failure", "250"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_lookup_is_not_an_unknown_user() {
    struct Down;
    #[async_trait::async_trait]
    impl Backend for Down {
        fn name(&self) -> &'static str {
            "down"
        }
        async fn ask(&self, _: &str, _: auth::Purpose<'_>) -> Result<auth::Answer, Unavailable> {
            Err(Unavailable("down".into()))
        }
    }
    let mut mta = Mta::connect_to(Users::of(Arc::new(Down))).await.greeted().await;
    mta.say("MAIL FROM:<>\r\nRCPT TO:<alice@example.org>\r\n", &["250", "451 4.3.0"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_cut_off_is_not_delivered() {
    for start in ["DATA\r\nhalf\r\n", "BDAT 10 LAST\r\nhalf"] {
        let mut mta = Mta::connect().await.greeted().await;
        mta.address(&["alice"]).await;
        mta.say(start, &[]).await;
        mta.stream.shutdown().await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(mta.inbox("alice").await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_drain_lets_the_transaction_finish_and_silence_ends_a_connection() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.address(&["alice"]).await;
    mta.shutdown.cancel();
    mta.say("DATA\r\nhello\r\n.\r\n", &["354", "250", "421 4.3.2", ""]).await;
    assert_eq!(mta.received("alice").await, [b"hello\r\n"]);

    Mta::connect().await.expect(&["421 4.4.2", ""]).await;
}

#[tokio::test(start_paused = true)]
async fn no_login_is_waited_for_but_a_message_must_not_trickle() {
    let mut mta = Mta::connect().await.greeted().await;
    tokio::time::sleep(Duration::from_secs(200)).await;
    mta.say("STARTTLS\r\n", &["500"]).await;
    mta.address(&["alice"]).await;
    mta.say("DATA\r\n", &["354"]).await;
    for _ in 0..3 {
        mta.say("x", &[]).await;
        tokio::time::sleep(Duration::from_secs(101)).await;
    }
    assert!(futures::FutureExt::now_or_never(mta.expect(&[""])).is_some());
    assert!(mta.inbox("alice").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_drain_waits_for_the_answer_to_a_commit_and_begins_no_other() {
    let mut mta = Mta::connect().await.greeted().await;
    mta.address(&["alice"]).await;
    mta.process.client.set_hook(|_| Some(objects::Fault::Delay(Duration::from_secs(2))));
    mta.say("DATA\r\nslow\r\n.\r\n", &["354"]).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    mta.server.stop_storing().await;
    assert!(futures::FutureExt::now_or_never(mta.expect(&["250"])).is_some());

    mta.address(&["alice"]).await;
    mta.say("DATA\r\nlate\r\n.\r\n", &["354", "451"]).await;
    assert_eq!(mta.received("alice").await, [b"slow\r\n"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_of_mistakes_ends_the_connection() {
    let long = format!("NOOP {}", "x".repeat(2048));
    for (command, reply, most) in [
        ("EHLO a", "500", 20),
        ("MAIL FROM:<>", "503", 20),
        ("RSET x", "501", 20),
        ("DATA", "503", 2000),
        (&long, "500", 2000),
    ] {
        let mut mta = Mta::connect().await;
        for (last, answers) in [("NOOP", &["250"][..]), (command, &["421 4.7.0", ""][..])] {
            for _ in 0..most {
                mta.say(format!("{command}\r\n"), &[reply]).await;
            }
            mta.say(format!("{last}\r\n"), answers).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn refused_senders_and_recipients_do_not_cost_an_mta_its_connection() {
    let mut mta = Mta::connect().await.greeted().await;
    for (size, answers) in [(99_999, ["552", "503"]), (1, ["250", "550"])].repeat(3) {
        mta.say(format!("MAIL FROM:<> SIZE={size}\r\n"), &answers[..1]).await;
        for _ in 0..1000 {
            mta.say("RCPT TO:<nobody@example.org>\r\n", &answers[1..]).await;
        }
        mta.say("DATA\r\nRSET\r\n", &["503", "250"]).await;
    }
    mta.address(&["alice"]).await;
    mta.say("BDAT 0 LAST\r\n", &["250 2.0.0"]).await;
}
