use serde_json::{Value, json};
use store::{FlagUpdate, Flags, Grantee, Identifier, Keyword, MailboxPath, Rights, RightsUpdate, SystemFlag, Uid};

use crate::harness::{ABROAD, ALICE, BOB, CAROL, INBOX, Site, mail, strings, text};

#[tokio::test(start_paused = true)]
async fn nothing_shows_of_a_mailbox_that_is_not_shared() {
    let site = Site::new().await;
    let (alice, account) = (site.alice().await, site.account(ALICE));
    let [(open, open_id), (listed, listed_id), (_, inbox)] =
        [site.mailbox("Secret/Open").await, site.mailbox("Listed").await, site.mailbox("INBOX").await];
    let bob = site.log_in(0, BOB).await.visiting(&alice);
    assert_eq!(bob.try_call("Mailbox/get", json!({})).await.unwrap_err(), "accountNotFound");
    site.share(open, Rights::ALL).await;
    site.share(listed, Rights::LOOKUP).await;
    let [both, hidden, unreadable] = [
        site.deliver(INBOX, mail(1, "word")).await,
        site.deliver(INBOX, mail(1, "word")).await,
        site.deliver(listed, mail(1, "word")).await,
    ];
    account.open(INBOX).copy_to(&[Uid(1)], open).await.unwrap();
    assert_eq!(bob.session().await["accounts"][&alice.account]["isPersonal"], false);

    let states = async || [bob.state("Email").await, bob.state("Thread").await, bob.state("Mailbox").await];
    let before = states().await;
    let private = Flags::default().with(SystemFlag::Seen).with_keyword(Keyword::new("private").unwrap());
    account.open(INBOX).update_flags(&[Uid(1)], &FlagUpdate::Add(private)).await.unwrap();
    site.deliver(site.mailbox("New").await.0, mail(1, "word")).await;
    assert_eq!(states().await, before);

    let mailboxes = bob.call("Mailbox/get", json!({ "properties": ["parentId", "totalEmails", "unreadEmails"] })).await;
    let shown = |id: &str, count| json!({ "id": id, "parentId": null, "totalEmails": count, "unreadEmails": count });
    assert_eq!(mailboxes["list"], json!([shown(&open_id, 1), shown(&listed_id, 0)]));
    let email = bob.get("Email", &both, &["mailboxIds", "keywords", "threadId"]).await;
    assert_eq!((&email["mailboxIds"], &email["keywords"]), (&json!({ &open_id: true }), &json!({})));
    assert_eq!(bob.get("Thread", &text(&email["threadId"]), &["emailIds"]).await["emailIds"], json!([both]));
    assert_eq!(bob.find(json!({ "text": "word" })).await, [&*both]);
    for filter in [
        json!({ "inMailbox": inbox }),
        json!({ "inMailboxOtherThan": [open_id] }),
        json!({ "someInThreadHaveKeyword": "private" }),
    ] {
        assert_eq!(bob.find(filter).await, [""; 0]);
    }

    let own = site.log_in(0, BOB).await;
    let own_inbox = text(&own.call("Mailbox/query", json!({ "filter": { "role": "inbox" } })).await["ids"][0]);
    for id in [&hidden, &unreadable] {
        let (blob, place) = (format!("B{id}"), json!({ &open_id: true }));
        assert_eq!(bob.get("Email", id, &["size"]).await, Value::Null);
        assert_eq!(
            [
                bob.download(&blob).await.status,
                bob.download(&format!("{blob}_1")).await.status,
                own.download(&blob).await.status
            ],
            [404; 3]
        );
        assert_eq!(
            [bob.update("Email", id, json!({ "mailboxIds": place })).await, bob.destroy("Email", id).await],
            ["notFound"; 2]
        );
        assert_eq!(
            bob.create("Email", json!({ "mailboxIds": place, "attachments": [{ "blobId": blob }] })).await.unwrap_err(),
            "blobNotFound"
        );
        let responses = bob
            .request(json!([
                ["Email/parse", { "blobIds": [blob] }, "0"],
                ["SearchSnippet/get", { "emailIds": [id], "filter": { "text": "word" } }, "1"],
                ["Email/import", { "emails": { "x": { "blobId": blob, "mailboxIds": place } } }, "2"],
                ["Email/copy", { "fromAccountId": alice.account, "accountId": own.account, "create": { "x": { "id": id, "mailboxIds": { &own_inbox: true } } } }, "3"],
                ["Blob/copy", { "fromAccountId": alice.account, "accountId": own.account, "blobIds": [blob] }, "4"],
            ]))
            .await;
        for (response, refused) in
            responses.iter().zip(["notFound", "notFound", "notCreated", "notCreated", "notCopied"])
        {
            assert!(!response[1][refused].is_null(), "{response}");
        }
    }
    for method in ["Identity/get", "EmailSubmission/get", "VacationResponse/get", "Quota/get"] {
        assert_eq!(bob.try_call(method, json!({})).await.unwrap_err(), "accountNotSupportedByMethod");
    }
    assert_eq!(site.log_in(0, CAROL).await.visiting(&alice).download(&format!("B{both}")).await.status, 404);

    // What a guest destroys stays where the guest cannot see it.
    assert_eq!(bob.destroy("Email", &both).await, "ok");
    assert_eq!(alice.get("Email", &both, &["mailboxIds"]).await["mailboxIds"], json!({ &inbox: true }));
    site.share(open, Rights::NONE).await;
    assert_eq!(
        bob.try_call("Email/changes", json!({ "sinceState": before[0] })).await.unwrap_err(),
        "cannotCalculateChanges"
    );
    site.share(listed, Rights::NONE).await;
    assert_eq!(bob.try_call("Mailbox/get", json!({})).await.unwrap_err(), "accountNotFound");
    site.check().await;
}

#[tokio::test(start_paused = true)]
async fn each_change_takes_its_right() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let (bob, (work, work_id)) = (site.log_in(0, BOB).await.visiting(&alice), site.mailbox("Work").await);
    let (id, (child, child_id)) = (site.deliver(work, mail(1, "")).await, site.mailbox("Work/Child").await);
    let new = |record: Value| json!({ "create": { "x": record } });
    for (right, method, arguments) in [
        (Rights::KEEP_SEEN, "Email/set", json!({ "update": { &id: { "keywords/$seen": true } } })),
        (Rights::WRITE, "Email/set", json!({ "update": { &id: { "keywords/todo": true } } })),
        (Rights::INSERT, "Email/set", new(json!({ "mailboxIds": { &work_id: true } }))),
        (Rights::INSERT, "Email/set", json!({ "update": { &id: { format!("mailboxIds/{child_id}"): true } } })),
        (Rights::EXPUNGE, "Email/set", json!({ "update": { &id: { format!("mailboxIds/{child_id}"): null } } })),
        (Rights::MARK_DELETED, "Email/set", json!({ "destroy": [id] })),
        (Rights::CREATE_BELOW, "Mailbox/set", new(json!({ "name": "New", "parentId": work_id }))),
        (Rights::DELETE_MAILBOX, "Mailbox/set", json!({ "update": { &child_id: { "name": "Renamed" } } })),
        (Rights::DELETE_MAILBOX, "Mailbox/set", json!({ "destroy": [child_id] })),
    ] {
        for (rights, is_allowed) in [(Rights::ALL - right, false), (Rights::ALL, true)] {
            site.share(work, rights).await;
            site.share(child, rights).await;
            let response = bob.call(method, arguments.clone()).await;
            let errors = ["notCreated", "notUpdated", "notDestroyed"]
                .into_iter()
                .filter_map(|list| response[list].as_object())
                .flatten();
            assert_eq!(
                Vec::from_iter(errors.map(|(_, error)| text(&error["type"]))),
                Vec::from_iter((!is_allowed).then_some("forbidden")),
                "{arguments}"
            );
        }
    }
    assert_eq!(bob.create("Mailbox", json!({ "name": "Top" })).await.unwrap_err(), "forbidden");
    assert_eq!(bob.update("Mailbox", &work_id, json!({ "role": "archive" })).await, "forbidden");
    site.check().await;
}

#[tokio::test(start_paused = true)]
async fn a_guest_has_its_own_subscriptions_and_can_move_mail_to_its_account() {
    let site = Site::new().await;
    let (alice, own, (work, work_id)) = (site.alice().await, site.log_in(0, BOB).await, site.mailbox("Work").await);
    let (bob, id) = (own.visiting(&alice), site.deliver(work, mail(1, "text")).await);
    site.share(work, Rights::ALL).await;
    let state = bob.state("Mailbox").await;
    assert_eq!(bob.update("Mailbox", &work_id, json!({ "isSubscribed": true })).await, "ok");
    assert!(
        site.account(BOB)
            .mailboxes()
            .await
            .unwrap()
            .subscriptions()
            .contains(&MailboxPath::new(["Other Users", ALICE, "Work"]).unwrap())
    );
    assert_ne!(bob.state("Mailbox").await, state);
    assert_eq!(alice.get("Mailbox", &work_id, &["isSubscribed"]).await["isSubscribed"], false);

    let inbox = text(&own.call("Mailbox/query", json!({ "filter": { "role": "inbox" } })).await["ids"][0]);
    let copy = json!({ "fromAccountId": alice.account, "create": { "x": { "id": id, "mailboxIds": { inbox: true } } }, "onSuccessDestroyOriginal": true });
    let responses = own.request(json!([["Email/copy", copy, "0"]])).await;
    assert_eq!((&responses[1][0], &responses[1][1]["destroyed"]), (&json!("Email/set"), &json!([id])));
    assert_eq!(own.download(&text(&responses[0][1]["created"]["x"]["blobId"])).await.body, mail(1, "text"));
}

#[tokio::test(start_paused = true)]
async fn a_stranger_does_not_hear_that_an_account_is_locked() {
    let site = Site::new().await;
    site.share(INBOX, Rights::ALL).await;
    let carol = site.log_in(0, CAROL).await.visiting(&site.alice().await);
    let blob = format!("B{}", site.deliver(INBOX, mail(1, "")).await);
    let _holder = site.account(ALICE).lock("job", "test", std::time::Duration::from_secs(60)).await.unwrap();
    assert_eq!(carol.try_call("Mailbox/get", json!({})).await.unwrap_err(), "accountNotFound");
    assert_eq!(carol.download(&blob).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn no_right_reaches_another_domain_unless_the_site_allows_it() {
    for (across_domains, expected) in [(false, Err("accountNotFound".into())), (true, Ok(()))] {
        let site =
            Site::with(|settings, _| settings.sharing = auth::Sharing { with_anyone: true, across_domains }).await;
        let anyone = Identifier { grantee: Grantee::Anyone, is_negative: false };
        site.account(ALICE).update_rights(INBOX, anyone, RightsUpdate::Set(Rights::ALL)).await.unwrap();
        let alice = site.alice().await;
        site.log_in(0, BOB).await.visiting(&alice).call("Mailbox/get", json!({})).await;
        let dave = site.log_in(0, ABROAD).await.visiting(&alice);
        assert_eq!(dave.try_call("Mailbox/get", json!({})).await.map(drop), expected);
        assert_eq!(dave.session().await["accounts"].get(&alice.account).is_some(), across_domains);
    }
}

#[tokio::test(start_paused = true)]
async fn a_guests_thread_ids_take_more_than_the_stores_id() {
    let site = Site::new().await;
    let (alice, (open, _)) = (site.alice().await, site.mailbox("Open").await);
    site.share(open, Rights::ALL).await;
    let email = site.deliver(open, mail("merger", "")).await;
    let thread = async |server| {
        let bob = site.log_in(server, BOB).await.visiting(&alice);
        text(&bob.get("Email", &email, &["threadId"]).await["threadId"])
    };
    let without_a_key = thread(0).await;
    for (seed, (server, process)) in (1..).zip(site.servers.iter().zip(&site.processes)) {
        let (store, random) = (process.store.clone(), std::sync::Arc::new(objects::SeededRandom::new(seed)));
        let vapid = push::Vapid::open(&store, &*random).await.unwrap().into();
        let limits = push::Limits { per_account: 1, lifetime: std::time::Duration::from_hours(1) };
        let subscriptions = push::Subscriptions { store, guard: Default::default(), limits, random };
        server.offer_push(jmap::PushOffer { subscriptions, vapid });
    }
    assert_ne!(thread(0).await, without_a_key);
    assert_eq!(thread(0).await, thread(1).await);
}

#[tokio::test(start_paused = true)]
async fn a_threads_id_does_not_tell_a_guest_of_a_hidden_message() {
    let site = Site::new().await;
    let (alice, (open, open_id)) = (site.alice().await, site.mailbox("Open").await);
    site.share(open, Rights::ALL).await;
    let hidden = site.deliver(INBOX, mail("merger", "")).await;
    let bob = site.log_in(0, BOB).await.visiting(&alice);
    let (state, mut threads) = (bob.state("Thread").await, Vec::new());
    for topic in ["merger", "lunch", "merger"] {
        let probe = json!({ "blobId": bob.upload(mail(topic, "")).await, "mailboxIds": { &open_id: true } });
        let made = bob.call("Email/import", json!({ "emails": { "x": probe } })).await["created"]["x"].take();
        let (id, thread) = (text(&made["id"]), text(&made["threadId"]));
        let elsewhere = site.log_in(1, BOB).await.visiting(&alice);
        assert_eq!(elsewhere.get("Email", &id, &["threadId"]).await["threadId"], thread);
        assert!(strings(&bob.get("Thread", &thread, &["emailIds"]).await["emailIds"]).contains(&id));
        assert!(thread.rsplit('-').next().unwrap().parse::<u64>().unwrap() > 4, "{thread} is a message's number");
        threads.push(thread);
    }
    assert!(threads[0] == threads[2] && threads[0] != threads[1]);
    let real = text(&alice.get("Email", &hidden, &["threadId"]).await["threadId"]);
    assert_eq!(bob.get("Thread", &real, &["emailIds"]).await, Value::Null);

    threads.pop();
    threads.sort();
    assert_eq!(strings(&bob.call("Thread/changes", json!({ "sinceState": state })).await["created"]), threads);
    let paged = bob.try_call("Thread/changes", json!({ "sinceState": state, "maxChanges": 1 })).await;
    assert_eq!(paged.unwrap_err(), "cannotCalculateChanges");
    for through in [1, 2, 10] {
        let forged = format!("{}-{through}", state.strip_suffix("-0").unwrap());
        let probed = bob.try_call("Thread/changes", json!({ "sinceState": forged })).await;
        assert_eq!(probed.unwrap_err(), "cannotCalculateChanges");
    }
}
