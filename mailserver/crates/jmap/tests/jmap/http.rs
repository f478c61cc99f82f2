use std::time::Duration;

use access::{Ending, Networks};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::{ALICE, BOB, Site, basic};

const SESSION: &str = "GET /.well-known/jmap";
const LOCAL: (usize, &str) = (0, "127.0.0.1:1");

#[tokio::test(start_paused = true)]
async fn every_endpoint_needs_a_login() {
    let site = Site::new().await;
    let account = site.alice().await.account;
    let (upload, download) = (format!("POST /jmap/upload/{account}"), format!("GET /jmap/download/{account}/B/x"));
    for line in [SESSION, "POST /jmap/api", &upload, &download, "GET /jmap/events", "GET /jmap/ws"] {
        for login in ["", "Basic", "Basic !", "Bearer x", &basic(ALICE, "wrong")] {
            let reply = site.send(LOCAL, line, &[("authorization", login)], "").await;
            assert_eq!(reply.status, 401, "{line} with {login}");
            assert!(reply.headers["www-authenticate"].as_bytes().starts_with(b"Basic "));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_password_needs_tls_that_a_trusted_proxy_reports() {
    let site = Site::with(|settings, _| settings.forwarding_proxies = Networks::parse(["10.0.0.0/24"]).unwrap()).await;
    let (login, client) = (basic(ALICE, "secret"), ("x-forwarded-for", "192.0.2.1"));
    for (peer, scheme, expected) in [
        ("10.0.0.1:1", "https", Some("https://mail.example.org/jmap/api")),
        ("10.0.0.1:1", "http", None),
        ("10.0.0.1:1", "https, http", None),
        ("192.0.2.9:1", "https", None),
        // A proxy that is not trusted must not make its clients local.
        ("127.0.0.1:1", "http", None),
    ] {
        let reply = site
            .send((0, peer), SESSION, &[("authorization", &login), client, ("x-forwarded-proto", scheme)], "")
            .await;
        assert_eq!(
            (reply.status, reply.json()["apiUrl"].as_str()),
            (if expected.is_some() { 200 } else { 403 }, expected),
            "{peer} {scheme}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_sources_of_users_hear_of_the_client_and_not_of_the_proxy() {
    struct Witness(parking_lot::Mutex<Vec<String>>);
    #[async_trait::async_trait]
    impl auth::Backend for Witness {
        fn name(&self) -> &'static str {
            "witness"
        }

        async fn ask(&self, _: &str, purpose: auth::Purpose<'_>) -> Result<auth::Answer, auth::Unavailable> {
            if let auth::Purpose::Password(_, origin) = purpose {
                self.0.lock().push(origin.client.peer.ip().to_string());
            }
            Ok(auth::Answer::REFUSED)
        }
    }
    let (witness, mut kept) = (std::sync::Arc::new(Witness(Default::default())), None);
    let mut site = Site::with(|settings, _| {
        (settings.forwarding_proxies, settings.allow_plaintext) = (Networks::parse(["10.0.0.0/24"]).unwrap(), true);
        kept = Some(settings.clone());
    })
    .await;
    site.servers[0] = jmap::Server::new(
        site.processes[0].store.clone(),
        auth::Users::of(witness.clone()),
        kept.unwrap(),
        &mut Default::default(),
    );
    for (peer, hops, expected) in [
        ("10.0.0.1:1", "192.0.2.1", "192.0.2.1"),
        ("10.0.0.1:1", "198.51.100.1, [2001:db8::1]:7, 10.0.0.2", "2001:db8::1"),
        ("10.0.0.1:1", "192.0.2.1, unknown", "10.0.0.1"),
        ("192.0.2.9:1", "192.0.2.1", "192.0.2.9"),
    ] {
        site.send((0, peer), SESSION, &[("authorization", &basic(ALICE, "guess")), ("x-forwarded-for", hops)], "")
            .await;
        assert_eq!(witness.0.lock().pop().unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_session_has_the_public_url_and_only_what_works() {
    let site = Site::with(|settings, store| {
        (settings.public_url, store.submissions) = (Some("https://example.net/mail".into()), None)
    })
    .await;
    let session = site.alice().await.session().await;
    for name in ["apiUrl", "uploadUrl", "downloadUrl", "eventSourceUrl"] {
        assert!(session[name].as_str().unwrap().starts_with("https://example.net/mail/jmap/"), "{name}");
    }
    assert_eq!(session["capabilities"]["urn:ietf:params:jmap:websocket"]["url"], "wss://example.net/mail/jmap/ws");
    let offered: Vec<_> =
        session["capabilities"].as_object().unwrap().keys().map(|uri| uri.rsplit(':').next().unwrap()).collect();
    assert_eq!(offered, ["core", "mail", "quota", "websocket"]);
    let other =
        site.log_in(1, ALICE).await.send("POST /jmap/api", json!({ "using": [], "methodCalls": [] }).to_string()).await;
    assert_eq!(other.json()["sessionState"], session["state"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_listed_origin_is_let_in() {
    let (login, webmail) = (basic(ALICE, "secret"), "https://webmail.example.org");
    for (listed, may_read, may_open_socket) in [
        (None, false, false),
        (Some("https://example.net"), false, false),
        (Some("*"), true, false),
        (Some(webmail), true, true),
    ] {
        let site = Site::with(|settings, _| settings.cors_origins = Vec::from_iter(listed.map(String::from))).await;
        for (line, login) in [("OPTIONS /jmap/api", ""), (SESSION, &login), (SESSION, "")] {
            let headers = site.send(LOCAL, line, &[("origin", webmail), ("authorization", login)], "").await.headers;
            assert_eq!(headers.get("access-control-allow-origin").is_some_and(|origin| origin == webmail), may_read);
            assert!(!headers.contains_key("access-control-allow-credentials"));
        }
        let socket = site.send(LOCAL, "GET /jmap/ws", &[("origin", webmail), ("authorization", &login)], "").await;
        assert_eq!(socket.status != 403, may_open_socket);
    }
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_listed_for_its_last_user_and_can_be_closed() {
    let site = Site::new().await;
    let mut stream = site.connect(0, LOCAL.1);
    for user in [ALICE, BOB] {
        let request = format!("{SESSION} HTTP/1.1\r\nHost: h\r\nAuthorization: {}\r\n\r\n", basic(user, "secret"));
        stream.write_all(request.as_bytes()).await.unwrap();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(
            Vec::from_iter(
                site.sessions.list(|_| true).iter().map(|session| (session.protocol, session.account.as_str()))
            ),
            [("jmap", user)]
        );
    }
    site.sessions.end(Ending::Administrator, |_| true);
    let mut heard = String::new();
    tokio::time::timeout(Duration::from_secs(5), stream.read_to_string(&mut heard)).await.unwrap().unwrap();
    assert_eq!(
        Vec::from_iter([ALICE, BOB].map(|user| heard.matches(&format!("\"username\":\"{user}\"")).count())),
        [1, 1]
    );
}

#[tokio::test(start_paused = true)]
async fn a_user_has_only_so_many_requests_and_uploads_under_way() {
    let site = Site::new().await;
    let alice = site.alice().await;
    let limits = alice.session().await["capabilities"]["urn:ietf:params:jmap:core"].clone();
    for (line, limit) in [
        ("POST /jmap/api".into(), "maxConcurrentRequests"),
        (format!("POST /jmap/upload/{}", alice.account), "maxConcurrentUpload"),
    ] {
        let head = format!(
            "{line} HTTP/1.1\r\nAuthorization: {}\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n",
            basic(ALICE, "secret")
        );
        let mut stalled = Vec::new();
        for _ in 0..limits[limit].as_u64().unwrap() {
            stalled.push(site.connect(0, LOCAL.1));
            stalled.last_mut().unwrap().write_all(head.as_bytes()).await.unwrap();
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(alice.send(&line, "{}").await.json()["limit"], limit);
        drop(stalled);
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(alice.send(&line, "{}").await.json()["limit"].is_null());
    }
}

#[tokio::test(start_paused = true)]
async fn a_locked_account_is_out_of_reach() {
    let site = Site::new().await;
    let alice = site.alice().await;
    site.account(ALICE).lock("job", "test", Duration::from_secs(60)).await.unwrap();
    assert_eq!(alice.send(SESSION, "").await.status, 503);
    assert_eq!(alice.send(&format!("POST /jmap/upload/{}", alice.account), "x").await.status, 503);
    assert_eq!(alice.try_call("Mailbox/get", json!({})).await.unwrap_err(), "serverUnavailable");
}

#[tokio::test(start_paused = true)]
async fn a_foreign_page_cannot_post_with_a_remembered_password() {
    let (password, page) = (basic(ALICE, "secret"), "https://webmail.example.org");
    for (listed, origin, login, media_type, status) in [
        (None, None, &*password, "text/plain", 201),
        (None, Some("https://mail.example.org"), &password, "text/plain", 201),
        (None, Some(page), &password, "text/plain", 403),
        (None, Some(page), &password, "application/json", 403),
        (None, Some("null"), &password, "text/plain", 403),
        (Some(page), Some(page), &password, "text/plain", 201),
        (Some("*"), Some(page), &password, "Text/Plain; charset=utf-8", 403),
        (Some("*"), Some(page), &password, "", 403),
        (Some("*"), Some(page), &password, "application/json", 201),
        // It gets as far as the login.
        (Some("*"), Some(page), "Bearer x", "text/plain", 401),
    ] {
        let site = Site::with(|settings, _| settings.cors_origins = Vec::from_iter(listed.map(String::from))).await;
        let mut headers = vec![("authorization", login), ("content-type", media_type)];
        headers.extend(origin.map(|origin| ("origin", origin)));
        let upload = format!("POST /jmap/upload/{}", site.alice().await.account);
        assert_eq!(site.send(LOCAL, &upload, &headers, "x").await.status, status, "{listed:?} {headers:?}");
        assert_eq!(site.send(LOCAL, "POST /jmap/api", &headers, "x").await.status == 403, status == 403);
    }
}

#[tokio::test(start_paused = true)]
async fn a_download_is_cached_for_its_login_alone() {
    for (listed, expected) in [(None, &["Authorization"][..]), (Some("*"), &["Authorization", "Origin"])] {
        let site = Site::with(|settings, _| settings.cors_origins = Vec::from_iter(listed.map(String::from))).await;
        let alice = site.alice().await;
        let headers = alice.download(&alice.upload("x").await).await.headers;
        assert_eq!(Vec::from_iter(headers.get_all("vary").iter().map(|name| name.to_str().unwrap())), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_bytes_that_have_arrived_take_room_in_the_spool() {
    let site = Site::with(|settings, _| {
        (settings.spool, settings.max_upload_size) = (access::Spool::new(12 << 20), 3 << 20);
        settings.uploads.max_bytes = 12 << 20;
    })
    .await;
    let alice = site.alice().await;
    let (line, mut slow) = (format!("POST /jmap/upload/{}", alice.account), site.connect(0, LOCAL.1));
    let head =
        format!("{line} HTTP/1.1\r\nAuthorization: {}\r\nContent-Length: 3000000\r\n\r\n", basic(ALICE, "secret"));
    slow.write_all(head.as_bytes()).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(alice.send(&line, vec![0; 2_000_000]).await.json()["size"], 2_000_000);
    slow.write_all(&vec![0; 2_000_000]).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(alice.send(&line, vec![0; 2_000_000]).await.status, 503);
}
