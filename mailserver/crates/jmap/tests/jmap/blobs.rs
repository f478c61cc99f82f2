use std::time::Duration;

use serde_json::json;
use store::ScrubOptions;

use crate::harness::{ALICE, BOB, INBOX, MAX_UPLOAD, Site, text};

/// A scrub that lists the pools would find any chunk that nothing names.
async fn assert_no_orphans(site: &Site) {
    site.processes[0].store.settle().await;
    let options = ScrubOptions { listing: true, one_of_many: true, ..Default::default() };
    assert!(site.account(ALICE).scrub(options).await.unwrap().findings.is_empty());
}

async fn stored_uploads(site: &Site) -> usize {
    site.account(ALICE).dump("uploads", "", 100).await.unwrap().0.len()
}

#[tokio::test(start_paused = true)]
async fn an_upload_is_on_every_server_for_its_uploader_until_it_expires() {
    let site = Site::new().await;
    let (here, there, bob) = (site.alice().await, site.log_in(1, ALICE).await, site.log_in(0, BOB).await);
    let bytes: Vec<u8> = (0..200_000_u32).map(|at| (at % 251) as u8).collect();
    let (blob, empty) = (here.upload(bytes.clone()).await, here.upload("").await);
    assert_no_orphans(&site).await;
    assert_eq!(there.download(&blob).await.body, bytes);
    assert_eq!(there.download(&empty).await.status, 200);
    site.share(INBOX, store::Rights::ALL).await;
    assert_eq!((bob.download(&blob).await.status, bob.visiting(&here).download(&blob).await.status), (404, 404));

    tokio::time::sleep(Duration::from_hours(3)).await;
    assert_eq!((there.download(&blob).await.status, stored_uploads(&site).await), (404, 2));
    assert_eq!(site.processes[1].store.do_due_work().await.unwrap(), 1);
    assert_eq!(stored_uploads(&site).await, 0);
    assert_no_orphans(&site).await;
}

#[tokio::test(start_paused = true)]
async fn uploads_are_bounded_and_the_oldest_make_room() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let refused = alice.send(&format!("POST /jmap/upload/{}", alice.account), vec![0; MAX_UPLOAD + 1]).await;
    assert_eq!((refused.status, &refused.json()["limit"]), (413, &json!("maxSizeUpload")));
    let blobs =
        [alice.upload(vec![1; MAX_UPLOAD]).await, alice.upload("small").await, alice.upload(vec![2; MAX_UPLOAD]).await];
    for (blob, status) in blobs.iter().zip([404, 200, 200]) {
        assert_eq!(alice.download(blob).await.status, status);
    }
    assert_no_orphans(&site).await;
}

#[tokio::test(start_paused = true)]
async fn a_purge_takes_uploads_and_identities() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let (blob, states) = (alice.upload("private").await, [alice.state("Identity").await, alice.state("Mailbox").await]);
    assert_eq!(alice.update("Identity", "default", json!({ "name": "Alice" })).await, "ok");
    site.account(ALICE).purge("job").await.unwrap();
    assert_eq!((alice.download(&blob).await.status, stored_uploads(&site).await), (404, 0));
    assert_eq!(site.account(ALICE).dump("documents", "", 100).await.unwrap().0, []);
    for (method, state) in ["Identity/changes", "Mailbox/changes"].into_iter().zip(states) {
        assert_eq!(alice.try_call(method, json!({ "sinceState": state })).await.unwrap_err(), "cannotCalculateChanges");
    }
    assert_no_orphans(&site).await;
}

#[tokio::test(start_paused = true)]
async fn a_download_cannot_run_as_a_page_or_add_a_header() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let path = format!("GET /jmap/download/{}/{}", alice.account, alice.upload("<script></script>").await);
    let headers = alice.send(&format!("{path}/%22%0D%0AX:%20%C3%A4.svg?type=image/svg+xml"), "").await.headers;
    assert_eq!(
        (&headers["content-type"], &headers["x-content-type-options"]),
        (&"image/svg+xml".parse().unwrap(), &"nosniff".parse().unwrap())
    );
    assert_eq!(
        headers["content-disposition"],
        "attachment; filename=\"___X: _.svg\"; filename*=UTF-8''%22%0D%0AX%3A%20%C3%A4%2Esvg"
    );
    assert!(headers["content-security-policy"].as_bytes().starts_with(b"sandbox;"));
    assert_eq!(
        alice.send(&format!("{path}/x?type=text/html%0D%0AX:1"), "").await.headers["content-type"],
        "application/octet-stream"
    );
}

#[tokio::test(start_paused = true)]
async fn the_parts_of_an_attached_message_can_be_downloaded() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let message = "Content-Type: multipart/mixed; boundary=a\r\n\r\n--a\r\n\r\nouter\r\n--a\r\nContent-Type: message/rfc822\r\n\r\n\
        Subject: inner\r\nContent-Type: image/png\r\nContent-Disposition: attachment\r\nContent-Transfer-Encoding: base64\r\n\r\nAAEC\r\n--a--\r\n";
    let attached = text(
        &alice.get("Email", &site.deliver(INBOX, message).await, &["attachments"]).await["attachments"][0]["blobId"],
    );
    let inner = alice.call("Email/parse", json!({ "blobIds": [attached] })).await["parsed"][&attached].clone();
    assert_eq!((&inner["subject"], &inner["attachments"][0]["size"]), (&json!("inner"), &json!(3)));
    assert_eq!(alice.download(&text(&inner["attachments"][0]["blobId"])).await.body, [0, 1, 2][..]);
    assert_eq!(alice.download(&format!("{attached}_2")).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn a_blob_that_is_too_large_is_read_no_further_than_it_takes_to_tell() {
    let site = Site::new().await;
    site.share(INBOX, store::Rights::ALL).await;
    let (alice, bob) = (site.alice().await, site.log_in(0, BOB).await);
    // In 49 chunks.
    let message = format!("Content-Transfer-Encoding: base64\r\n\r\n{}", "YWJj".repeat(3 << 18));
    let (id, (_, inbox)) = (site.deliver(INBOX, message).await, site.mailbox("INBOX").await);
    for (blob, most) in [(format!("B{id}"), 10), (format!("B{id}_1"), 32)] {
        let copy = json!({ "fromAccountId": alice.account, "blobIds": [blob, blob, blob] });
        let (response, cost) = site.cost(bob.call("Blob/copy", copy)).await;
        assert!(response["notCopied"][&blob]["type"] == "tooLarge" && cost <= most, "{response} took {cost}");
        let import = json!({ "emails": { "x": { "blobId": blob, "mailboxIds": { &inbox: true } } } });
        let (response, cost) = site.cost(alice.call("Email/import", import)).await;
        assert!(response["notCreated"]["x"]["type"] == "tooLarge" && cost <= most, "{response} took {cost}");
    }
}
