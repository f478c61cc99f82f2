use serde_json::json;

use crate::harness::{INBOX, Site, mail};

#[tokio::test(start_paused = true)]
async fn a_request_reads_only_so_much_and_the_next_starts_anew() {
    let site = Site::with(|settings, _| settings.max_request_reads = 500_000).await;
    let (alice, (_, inbox)) = (site.alice().await, site.mailbox("INBOX").await);
    let blob = format!("B{}", site.deliver(INBOX, mail(1, &"x".repeat(200_000))).await);
    let parse = json!(["Email/parse", { "blobIds": [blob], "properties": ["subject"] }, "0"]);
    let responses = alice.request(json!([parse, parse, parse, ["Mailbox/get", {}, "1"]])).await;
    assert_eq!(responses[1][1]["parsed"][&blob]["subject"], "about 1");
    assert_eq!((&responses[2][1]["type"], &responses[3][0]), (&json!("requestTooLarge"), &json!("Mailbox/get")));

    let copy = json!({ "blobId": blob, "mailboxIds": { inbox: true } });
    let imported = alice.call("Email/import", json!({ "emails": { "a": copy, "b": copy, "c": copy } })).await;
    assert_eq!(imported["created"].as_object().unwrap().len(), 2);
    assert_eq!(imported["notCreated"]["c"]["type"], "rateLimit");
}
