use std::time::Duration;

use serde_json::{Value, json};
use store::{AccountName, Claim, RecipientState, SendAttempt, SmtpReply};

use crate::harness::{ALICE, Client, INBOX, Site, text};

/// Plays the sender for all mail that is due, and returns each envelope and message.
pub async fn relay(site: &Site) -> Vec<(Vec<String>, String)> {
    let (queue, mut sent) = (site.processes[1].store.submissions(), Vec::new());
    let (stop, claims) = (tokio_util::sync::CancellationToken::new(), parking_lot::Mutex::new(Vec::<Claim>::new()));
    let serving = queue.serve(
        &stop,
        |_| {},
        |_| Duration::from_hours(1),
        |claim| {
            claims.lock().push(claim);
            async { Ok(()) }
        },
    );
    tokio::join!(serving, async {
        tokio::time::sleep(Duration::from_secs(20)).await;
        stop.cancel();
    });
    for mut claim in claims.into_inner() {
        let (mail, mut bytes) = (claim.submission.clone(), Vec::new());
        for index in 0..claim.content.chunks() {
            bytes.extend_from_slice(&claim.content.chunk(index).await.unwrap());
        }
        let results = (0..mail.recipients.len())
            .map(|at| (at, RecipientState::Sent, SmtpReply::new(Some(250), "2.0.0 taken")))
            .collect();
        queue.record(&mut claim, &SendAttempt { results, is_uncertain: false }).await.unwrap();
        let envelope = mail.sender.iter().chain(mail.recipients.iter().map(|recipient| &recipient.address));
        sent.push((envelope.map(ToString::to_string).collect(), String::from_utf8(bytes).unwrap()));
    }
    sent
}

async fn submit(site: &Site, alice: &Client<'_>, header: &str, envelope: Value) -> Result<Value, String> {
    let id = site.deliver(INBOX, format!("{header}\r\n\r\nBcc: in the text\r\n")).await;
    alice.create("EmailSubmission", json!({ "identityId": "default", "emailId": id, "envelope": envelope })).await
}

fn envelope(from: &str, parameters: Value, to: &[&str]) -> Value {
    json!({ "mailFrom": { "email": from, "parameters": parameters }, "rcptTo": Vec::from_iter(to.iter().map(|email| json!({ "email": email }))) })
}

const PLAIN: &str = "From: alice@example.org\r\nTo: bob@example.org";

#[tokio::test(start_paused = true)]
async fn bcc_recipients_get_a_copy_that_does_not_name_them() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let header = "BCC : b@example.org,\r\n c@example.org\r\nFrom: Alice <alice+tag@example.org>\r\nTo: b@example.org\r\nResent-Bcc: x@example.org\r\nBcc: d@example.org";
    let id = text(&submit(&site, &alice, header, Value::Null).await.unwrap()["id"]);
    let state = alice.state("EmailSubmission").await;
    let envelope = [ALICE, "b@example.org", "c@example.org", "d@example.org"].map(String::from).to_vec();
    assert_eq!(
        relay(&site).await,
        [(envelope, "From: Alice <alice+tag@example.org>\r\nTo: b@example.org\r\n\r\nBcc: in the text\r\n".into())]
    );

    assert_eq!(alice.call("EmailSubmission/changes", json!({ "sinceState": state })).await["updated"], json!([id]));
    let record = alice.get("EmailSubmission", &id, &["undoStatus", "deliveryStatus"]).await;
    assert_eq!(
        (&record["undoStatus"], &record["deliveryStatus"]["c@example.org"]["smtpReply"]),
        (&json!("final"), &json!("250 2.0.0 taken"))
    );
    assert_eq!(alice.update("EmailSubmission", &id, json!({ "undoStatus": "canceled" })).await, "cannotUnsend");
    tokio::time::sleep(Duration::from_hours(8 * 24)).await;
    assert_eq!(alice.get("EmailSubmission", &id, &[]).await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_user_sends_only_as_themselves() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let to_bob = |from| envelope(from, Value::Null, &["bob@example.org"]);
    for (header, envelope, error) in [
        ("From: bob@example.org", to_bob(ALICE), "forbiddenFrom"),
        ("From: \"alice@example.org\" <bob@example.org>", to_bob(ALICE), "forbiddenFrom"),
        ("From: alice@example.org, bob@example.org", to_bob(ALICE), "forbiddenFrom"),
        ("From: alice@example.org\r\nSender: bob@example.org", to_bob(ALICE), "forbiddenFrom"),
        ("From: alice@example.org\r\nResent-From: bob@example.org", to_bob(ALICE), "forbiddenFrom"),
        ("From: alice@example.org\r\nFrom : bob@example.org", to_bob(ALICE), "invalidEmail"),
        ("From: alice@example.org\r\nX: y\rFrom: bob@example.org", to_bob(ALICE), "invalidEmail"),
        ("From: Group:;", to_bob(ALICE), "invalidEmail"),
        ("From: bob@example.org alice@example.org", to_bob(ALICE), "invalidEmail"),
        ("From: bob@example.org (Bob) <alice@example.org", to_bob(ALICE), "invalidEmail"),
        ("From: alice@example.org\r\nResent-From: bob@example.org <alice@example.org>", to_bob(ALICE), "invalidEmail"),
        ("From: alice@example.org\r\nResent-Sender: bob@example.org:;", to_bob(ALICE), "invalidEmail"),
        (PLAIN, to_bob("bob@example.org"), "forbiddenMailFrom"),
        (PLAIN, to_bob(""), "forbiddenMailFrom"),
        (PLAIN, envelope(ALICE, Value::Null, &[]), "noRecipients"),
        (PLAIN, envelope(ALICE, Value::Null, &["a@example.org>\r\nRCPT TO:<b@example.org"]), "invalidRecipients"),
        (PLAIN, envelope(ALICE, Value::Null, &["a@example.org"; 101]), "tooManyRecipients"),
        (PLAIN, envelope(ALICE, json!({ "HOLDFOR": "99999999" }), &["a@example.org"]), "invalidProperties"),
        (PLAIN, envelope(ALICE, json!({ "AUTH": "bob" }), &["a@example.org"]), "invalidProperties"),
    ] {
        assert_eq!(submit(&site, &alice, header, envelope).await.map(drop), Err(error.into()), "{header}");
    }
    assert_eq!(alice.create("Identity", json!({ "email": "bob@example.org" })).await.unwrap_err(), "forbiddenFrom");
    assert_eq!(alice.update("Identity", "default", json!({ "email": "bob@example.org" })).await, "invalidProperties");
    assert_eq!(site.processes[0].store.submissions().waiting(AccountName::new(ALICE).ok().as_ref()).await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn held_mail_goes_at_its_time_unless_it_is_cancelled() {
    let site = Site::new().await;
    let (alice, mut ids) = (site.alice().await, Vec::new());
    for to in ["kept@example.org", "cancelled@example.org"] {
        ids.push(text(
            &submit(&site, &alice, PLAIN, envelope(ALICE, json!({ "HOLDFOR": "3600" }), &[to])).await.unwrap()["id"],
        ));
    }
    assert_eq!(relay(&site).await, []);
    assert_eq!(
        site.log_in(1, ALICE).await.update("EmailSubmission", &ids[1], json!({ "undoStatus": "canceled" })).await,
        "ok"
    );
    assert_eq!(
        alice.call("EmailSubmission/query", json!({ "filter": { "undoStatus": "pending" } })).await["ids"],
        json!([ids[0]])
    );
    // Neither the record nor the Email is needed any more.
    let email = text(&alice.get("EmailSubmission", &ids[0], &["emailId"]).await["emailId"]);
    assert_eq!([alice.destroy("EmailSubmission", &ids[0]).await, alice.destroy("Email", &email).await], ["ok"; 2]);
    tokio::time::sleep(Duration::from_hours(1)).await;
    assert_eq!(
        Vec::from_iter(relay(&site).await.into_iter().map(|(envelope, _)| envelope)),
        [[ALICE, "kept@example.org"]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_leaves_no_record_and_no_change_to_the_email() {
    let site = Site::with(|_, store| store.submissions.iter_mut().for_each(|limits| limits.max_waiting = 1)).await;
    let (alice, id) = (site.alice().await, site.deliver(INBOX, format!("{PLAIN}\r\n\r\n")).await);
    let new = json!({ "identityId": "default", "emailId": id });
    let set = json!({ "create": { "a": new, "b": new }, "onSuccessUpdateEmail": { "#a": { "keywords/sent": true } }, "onSuccessDestroyEmail": ["#b"] });
    let responses = alice.request(json!([["EmailSubmission/set", set, "0"], ["EmailSubmission/get", {}, "1"]])).await;
    assert_eq!(
        (&responses[0][1]["notCreated"]["b"]["type"], &responses[1][1]["updated"]),
        (&json!("rateLimit"), &json!({ id: null }))
    );
    assert_eq!(responses[2][1]["list"].as_array().unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_patches_of_two_submissions_of_one_email_both_count() {
    let site = Site::new().await;
    let (alice, id) = (site.alice().await, site.deliver(INBOX, format!("{PLAIN}\r\n\r\n")).await);
    let new = json!({ "identityId": "default", "emailId": id });
    let send = async |patches: Value| {
        let set = json!({ "create": { "a": new, "b": new }, "onSuccessUpdateEmail": patches });
        alice.request(json!([["EmailSubmission/set", set, "0"]])).await[1][1].clone()
    };
    let applied = send(json!({ "#a": { "keywords/a": true }, "#b": { "keywords/b": true } })).await;
    assert_eq!(applied["updated"], json!({ &id: null }));
    let overlapping = send(json!({ "#a": { "keywords": {} }, "#b": { "keywords/c": true } })).await;
    assert_eq!(overlapping["notUpdated"][&id]["type"], "invalidPatch");
    assert_eq!(alice.get("Email", &id, &["keywords"]).await["keywords"], json!({ "a": true, "b": true }));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_is_named_in_two_ways_gets_both_patches() {
    let site = Site::new().await;
    let (alice, email) = (site.alice().await, site.deliver(INBOX, format!("{PLAIN}\r\n\r\n")).await);
    let (mailbox, identity) = (site.mailbox("Work").await.1, "default".to_owned());
    for (kind, id, patches, expected) in [
        (
            "Email",
            email,
            json!([{ "keywords/a": true }, { "keywords/b": true }]),
            json!({ "keywords": { "a": true, "b": true } }),
        ),
        (
            "Mailbox",
            mailbox,
            json!([{ "name": "Play", "sortOrder": 1 }, { "sortOrder": 2 }]),
            json!({ "name": "Play", "sortOrder": 2 }),
        ),
        (
            "Identity",
            identity,
            json!([{ "name": "Al" }, { "textSignature": "A." }]),
            json!({ "name": "Al", "textSignature": "A." }),
        ),
    ] {
        let set = json!({ "accountId": alice.account, "update": { "#it": patches[0], &id: patches[1] } });
        let using = ["core", "mail", "submission"].map(|name| format!("urn:ietf:params:jmap:{name}"));
        let request =
            json!({ "using": using, "createdIds": { "it": id }, "methodCalls": [[format!("{kind}/set"), set, "0"]] });
        let response = alice.send("POST /jmap/api", request.to_string()).await.json();
        assert_eq!(response["methodResponses"][0][1]["updated"], json!({ &id: null }), "{response}");
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(alice.get(kind, &id, &[name]).await[name], *value, "{kind}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn identities_tell_their_changes_a_page_at_a_time() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let (mut state, mut ids, mut pages) = (json!(alice.state("Identity").await), Vec::new(), Vec::new());
    for email in ["alice+a@example.org", "ALICE@example.org"] {
        ids.push(text(&alice.create("Identity", json!({ "email": email })).await.unwrap()["id"]));
    }
    for id in ["default", &ids[0]] {
        assert_eq!(alice.update("Identity", id, json!({ "name": "A" })).await, "ok");
    }
    assert_eq!(alice.destroy("Identity", "default").await, "forbidden");
    for _ in 0..4 {
        let page = alice.call("Identity/changes", json!({ "sinceState": state, "maxChanges": 1 })).await;
        state = page["newState"].clone();
        pages.push(json!([page["created"], page["updated"], page["hasMoreChanges"]]));
    }
    assert_eq!(
        json!(pages),
        json!([[[ids[0]], [], true], [[ids[1]], [], true], [[], ["default"], true], [[], [ids[0]], false]])
    );
}

#[tokio::test(start_paused = true)]
async fn the_vacation_response_is_the_one_that_delivery_reads() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let patch =
        json!({ "isEnabled": true, "toDate": "2030-01-01T00:00:00Z", "subject": "Away", "textBody": "Back soon" });
    assert_eq!(alice.update("VacationResponse", "singleton", patch).await, "ok");
    assert_eq!(
        alice.update("VacationResponse", "singleton", json!({ "subject": null, "toDate": "soon" })).await,
        "invalidProperties"
    );
    assert_eq!(
        alice.update("VacationResponse", "singleton", json!({ "htmlBody": "x".repeat(200 << 10) })).await,
        "tooLarge"
    );
    let expected = store::Vacation {
        is_enabled: true,
        from: None,
        until: Some(1_893_456_000),
        subject: Some("Away".into()),
        text: Some("Back soon".into()),
        html: None,
    };
    assert_eq!(site.account(ALICE).scripts().await.unwrap().vacation(), &expected);
}

#[tokio::test(start_paused = true)]
async fn an_account_sends_to_so_many_recipients_in_an_hour() {
    let site = Site::with(|settings, _| settings.sending_rate = access::SendingRate::new(3.try_into().unwrap())).await;
    let (alice, header) = (site.alice().await, "From: alice@example.org\r\nTo: a@example.net, b@example.net");
    submit(&site, &alice, header, Value::Null).await.unwrap();
    assert_eq!(submit(&site, &alice, header, Value::Null).await.unwrap_err(), "rateLimit");
    assert_eq!(relay(&site).await.len(), 1);
    tokio::time::sleep(Duration::from_mins(20)).await;
    submit(&site, &alice, header, Value::Null).await.unwrap();
}
