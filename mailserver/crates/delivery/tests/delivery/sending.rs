use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use delivery::RedirectSender;
use objects::Fault;
use parking_lot::Mutex;
use store::{Claim, Quota, RecipientState, SendAttempt, SmtpReply, Vacation};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::mta::{CAROL, LETTER, Mta};

/// The envelope as `sender>recipients`, and the text.
type Sent = (String, String);

/// Plays the relay for so long.
async fn sent_within(mta: &Mta, seconds: u64) -> Vec<Sent> {
    let (queue, stop, sent) = (mta.process.store.submissions(), CancellationToken::new(), Mutex::new(Vec::new()));
    let relay = async |mut claim: Claim| {
        let text = String::from_utf8(claim.content.chunk(0).await?.into()).unwrap();
        let to: Vec<_> = claim.submission.recipients.iter().map(|to| to.address.to_string()).collect();
        let from = claim.submission.sender.as_ref().map(ToString::to_string).unwrap_or_default();
        sent.lock().push((format!("{from}>{}", to.join(",")), text));
        let results = (0..to.len()).map(|at| (at, RecipientState::Sent, SmtpReply::new(Some(250), "ok"))).collect();
        queue.record(&mut claim, &SendAttempt { results, is_uncertain: false }).await.map(drop)
    };
    let wait = async {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        stop.cancel();
    };
    tokio::join!(queue.serve(&stop, drop, |_| Duration::from_secs(60), relay), wait);
    let mut sent = sent.lock().clone();
    sent.sort();
    sent
}

async fn sent(mta: &Mta) -> Vec<Sent> {
    sent_within(mta, 20).await
}

async fn with_script(script: &str) -> Mta {
    let mta = Mta::with(|_, _| {}).await;
    mta.activate("alice", script).await;
    mta
}

fn fields(text: &str) -> Vec<&str> {
    text.split("\r\n\r\n").next().unwrap().split("\r\n").collect()
}

#[tokio::test(start_paused = true)]
async fn a_redirect_keeps_the_message_and_its_sender() {
    let mut mta = with_script(r#"addheader "X-A" "b"; redirect "dan@example.com";"#).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    mta.send("", "alice", LETTER, "250").await;
    let sent = sent(&mta).await;
    assert_eq!([&sent[0].0, &sent[1].0], [">dan@example.com", "carol@example.net>dan@example.com"]);
    let text = &sent[1].1;
    assert!(text.starts_with("X-Sieve-Redirected-From: ") && text.ends_with(LETTER), "{text}");
    assert_eq!(fields(text)[1..3], ["X-A: b", "Delivered-To: alice@example.org"]);
    assert!(mta.entries("alice").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn the_recipient_can_be_the_sender_of_all_but_a_bounce() {
    let mut mta = Mta::with(|settings, _| settings.sieve.redirect_sender = RedirectSender::Recipient).await;
    mta.activate("alice", r#"redirect "dan@example.com";"#).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    mta.send("", "alice", LETTER, "250").await;
    let envelopes: Vec<_> = sent(&mta).await.into_iter().map(|(envelope, _)| envelope).collect();
    assert_eq!(envelopes, [">dan@example.com", "alice@example.org>dan@example.com"]);
}

#[tokio::test(start_paused = true)]
async fn a_loop_ends_in_the_inbox_where_it_began() {
    let mut mta = with_script(r#"redirect "bob@example.org";"#).await;
    mta.activate("bob", r#"deleteheader "X-Sieve-Redirected-From"; redirect "alice@example.org";"#).await;
    let mut text = LETTER.to_owned();
    for user in ["alice", "bob"] {
        mta.send(CAROL, user, &text, "250").await;
        text = sent(&mta).await.remove(0).1;
    }
    mta.send(CAROL, "alice", &text, "250").await;
    assert_eq!(sent(&mta).await, []);
    assert!(mta.text("alice", 1).await.starts_with("X-Sieve-Error: not redirected to bob@example.org: it has been"));
}

#[tokio::test(start_paused = true)]
async fn the_bounce_of_a_redirect_is_kept_and_not_sent_after_it() {
    let mut mta = Mta::with(|settings, _| settings.sieve.redirect_sender = RedirectSender::Recipient).await;
    mta.activate("alice", r#"redirect "dan@example.com";"#).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    let bounce = format!("Subject: Undelivered\r\n\r\nNo such user.\r\n\r\n{}", sent(&mta).await[0].1);
    mta.send("", "alice", &bounce, "250").await;
    assert_eq!(sent(&mta).await, []);
    let text = mta.text("alice", 1).await;
    assert!(text.starts_with("X-Sieve-Error: not redirected to dan@example.com: it is the bounce"), "{text}");
    assert!(text.ends_with(LETTER));
}

#[tokio::test(start_paused = true)]
async fn a_long_line_in_a_mime_reply_is_encoded() {
    let html = "word ".repeat(300) + "end";
    let mut mta = with_script(&format!("vacation :mime \"Content-Type: text/html\r\n\r\n{html}\";")).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    let text = sent(&mta).await.remove(0).1;
    assert!(text.lines().all(|line| line.len() <= 998), "{text}");
    let reply = store::testing::incoming(&mta.process.store, text.as_bytes()).await.unwrap();
    let part = &reply.description().root;
    assert!(part.is("text", "html"));
    assert_eq!(
        message::BodyDecoder::new(part).decode(&text.as_bytes()[part.body().start as usize..], true).trim(),
        html
    );
}

#[tokio::test(start_paused = true)]
async fn without_a_relay_nothing_is_lost() {
    let mut mta = Mta::with(|_, store| store.submissions = None).await;
    mta.activate("alice", r#"vacation "away"; redirect "dan@example.com";"#).await;
    mta.activate("bob", r#"reject "no, thanks";"#).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    assert_eq!(mta.entries("alice").await, ["INBOX #1"]);
    mta.send(CAROL, "bob", LETTER, "550 5.7.1 no, thanks\r\n").await;
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_defers_a_redirect() {
    let mut mta = Mta::with(|_, store| store.submissions.as_mut().unwrap().max_waiting = 1).await;
    mta.activate("alice", r#"redirect :copy "dan@example.com";"#).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    mta.send(CAROL, "alice", "Subject: more\r\n", "451 4.4.5").await;
    assert_eq!(mta.entries("alice").await, ["INBOX #1"]);
}

#[tokio::test(start_paused = true)]
async fn a_redirect_beyond_the_accounts_rate_is_deferred_and_a_refused_one_does_not_count() {
    let mut mta = Mta::with(|settings, store| {
        settings.sending_rate = access::SendingRate::new(2.try_into().unwrap());
        store.submissions.as_mut().unwrap().max_waiting = 1;
    })
    .await;
    mta.activate("alice", r#"redirect "dan@example.com";"#).await;
    for (subject, reply, sent) in
        [(1, "250", None), (2, "451 4.4.5", Some(1)), (2, "250", Some(1)), (3, "451 4.4.5", Some(0))]
    {
        mta.send(CAROL, "alice", &format!("Subject: {subject}\r\n"), reply).await;
        if let Some(sent) = sent {
            assert_eq!(sent_within(&mta, 10).await.len(), sent);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_redirects_when_it_is_full_but_not_when_it_is_over() {
    let mut mta = Mta::with(|_, _| {}).await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    mta.activate("alice", r#"redirect "dan@example.com";"#).await;
    for (limit, reply) in [(1, "250"), (0, "552 5.2.2")] {
        mta.account("alice").set_quota(Some(Quota { bytes: None, messages: Some(limit) })).await.unwrap();
        mta.send(CAROL, "alice", &format!("Subject: {limit}\r\n"), reply).await;
    }
    assert_eq!(sent(&mta).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sender_is_answered_once_in_the_period() {
    let mut mta = with_script("vacation :seconds 600 :subject \"Fort${hex:0d 0a}Bcc: x@example.com\" \"Grüße\";").await;
    let mut other = mta.another().await;
    let second = LETTER.replace("Lunch", "Tea");
    tokio::join!(mta.send(CAROL, "alice", LETTER, "250"), other.send("Carol@example.net", "alice", &second, "250"));
    let [(envelope, text)] = &sent(&mta).await[..] else { panic!("not one reply") };
    assert_eq!(envelope.to_lowercase(), ">carol@example.net");
    for field in [
        "From: <alice@example.org>",
        "Subject: Fort Bcc: x@example.com",
        "Auto-Submitted: auto-replied",
        "In-Reply-To: <1@example.net>",
    ] {
        assert!(fields(text).contains(&field), "{field} in {text}");
    }
    mta.send(CAROL, "alice", &LETTER.replace("Lunch", "Third"), "250").await;
    assert_eq!(sent_within(&mta, 600).await, []);
    mta.send(CAROL, "alice", &LETTER.replace("Lunch", "Fourth"), "250").await;
    assert_eq!((sent(&mta).await.len(), mta.entries("alice").await.len()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn a_reply_comes_only_from_the_users_own_addresses() {
    for (wanted, shown) in
        [("Alice+away@example.org", "Alice+away@example.org"), ("bob@example.org", "alice@example.org")]
    {
        let mut mta = with_script(&format!(r#"vacation :from "Boss <{wanted}>" "away";"#)).await;
        mta.send(CAROL, "alice", LETTER, "250").await;
        assert!(fields(&sent(&mta).await[0].1).contains(&&*format!("From: \"Boss\" <{shown}>")));
    }
}

#[tokio::test(start_paused = true)]
async fn refused_mail_is_not_answered() {
    let mut mta = with_script(r#"vacation "away"; notify "mailto:dan@example.com";"#).await;
    mta.account("alice").set_quota(Some(Quota { bytes: Some(1), messages: None })).await.unwrap();
    mta.send(CAROL, "alice", LETTER, "552").await;
    assert_eq!(sent_within(&mta, 600).await, []);
    mta.account("alice").set_quota(None).await.unwrap();
    mta.send(CAROL, "alice", LETTER, "250").await;
    let sent = sent(&mta).await;
    assert_eq!([&sent[0].0, &sent[1].0], [">carol@example.net", ">dan@example.com"]);
    assert!(
        sent[1].1.contains("Auto-Submitted: auto-notified;") && sent[1].1.contains("\r\nFrom: carol@example.net\r\n")
    );
}

#[tokio::test(start_paused = true)]
async fn the_vacation_setting_answers_beside_a_script_within_its_dates() {
    let mut mta = with_script(r#"fileinto :create "A";"#).await;
    let (text, html) = (Some("\"Away\" \\ ${a}\0".into()), Some("<b>Away</b>".into()));
    let on = Vacation { is_enabled: true, text, html, ..Vacation::default() };
    let over = Vacation { until: Some(1), ..on.clone() };
    mta.account("alice").set_vacation(&Vacation::default(), over.clone()).await.unwrap();
    mta.send(CAROL, "alice", LETTER, "250").await;
    assert_eq!(sent(&mta).await, []);
    mta.account("alice").set_vacation(&over, on).await.unwrap();
    mta.send(CAROL, "alice", LETTER, "250").await;
    let text = sent(&mta).await.remove(0).1;
    let reply = store::testing::incoming(&mta.process.store, text.as_bytes()).await.unwrap();
    let parts: Vec<_> = reply.description().root.children.iter().map(|part| &part.subtype).collect();
    assert_eq!(parts, ["plain", "html"]);
    assert!(text.contains("\r\n\"Away\" \\ ${a}\r\n") && text.contains("Subject: Auto: Lunch\r\n"), "{text}");
    assert_eq!(mta.entries("alice").await, ["A #1", "A #2"]);
}

#[tokio::test(start_paused = true)]
async fn a_rejection_goes_by_mail_only_to_a_person() {
    let mut mta = with_script("reject \"Nein,\r\ndanke\";").await;
    mta.send(CAROL, "alice", LETTER, "250").await;
    mta.send(CAROL, "alice", &format!("List-Id: <a.example.net>\r\n{LETTER}"), "550 5.7.1 Nein, danke\r\n").await;
    mta.send("", "alice", LETTER, "550 5.7.1").await;
    let [(envelope, text)] = &sent(&mta).await[..] else { panic!("not one rejection") };
    assert_eq!(envelope, ">carol@example.net");
    assert!(
        ["Nein,\r\ndanke", "MDN-sent-automatically; deleted", "Subject: Lunch"].iter().all(|part| text.contains(part)),
        "{text}"
    );
    assert!(!text.contains("At noon"));

    mta.activate("alice", "ereject \"Schluß\";").await;
    mta.send(CAROL, "alice", LETTER, "550 5.7.1 Rejected by the recipient's filter\r\n").await;
    assert!(mta.entries("alice").await.is_empty());
}

/// From some operation on, the first server reaches nothing. The MTA then tries another, whatever it was told.
#[tokio::test(start_paused = true)]
async fn a_delivery_that_is_cut_off_at_any_step_and_repeated_sends_everything_once() {
    for (last, fault) in
        (0..).flat_map(|last| [(last, Fault::LoseReply), (last, Fault::LandLate(Duration::from_secs(5)))])
    {
        let script = r#"redirect :copy "dan@example.com"; vacation "away"; notify "mailto:eve@example.com";"#;
        let mut mta = with_script(script).await;
        let (mut other, calls) = (mta.another().await, AtomicUsize::new(0));
        let was_reached = std::sync::Arc::new(Mutex::new(false));
        let reached = was_reached.clone();
        mta.process.client.set_hook(move |_| match calls.fetch_add(1, Ordering::Relaxed).checked_sub(last)? {
            0 => {
                *reached.lock() = true;
                Some(fault.clone())
            }
            _ => Some(Fault::Fail(objects::Error::TimedOut)),
        });
        let transaction = format!("MAIL FROM:<{CAROL}>\r\nRCPT TO:<alice@example.org>\r\nDATA\r\n{LETTER}.\r\n");
        mta.stream.write_all(transaction.as_bytes()).await.unwrap();
        mta.expect(&["250", "250", "354"]).await;
        let mut first = String::new();
        mta.stream.read_line(&mut first).await.unwrap();
        assert!(first.starts_with("250") || first.starts_with("451"), "{first}");

        other.send(CAROL, "alice", LETTER, "250").await;
        let envelopes: Vec<_> = sent_within(&other, 400).await.into_iter().map(|(envelope, _)| envelope).collect();
        assert_eq!(
            envelopes,
            [">carol@example.net", ">eve@example.com", "carol@example.net>dan@example.com"],
            "{last}"
        );
        assert!((1..=2).contains(&other.entries("alice").await.len()));
        if !*was_reached.lock() {
            assert!(last > 15, "only {last} steps");
            break;
        }
    }
}
