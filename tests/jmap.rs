use std::io::{BufReader, Read, Write};
use std::net::TcpListener;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{KeyPair, SigningKey};
use serde_json::{Value, json};

use crate::certificates::Authority;
use crate::clients::{Client, connect, http_get};
use crate::edge::{install, start};
use crate::process::site;

/// With Alice's login.
pub const HEAD: &str = "Host: mail.example.org\r\nAuthorization: Basic YWxpY2VAZXhhbXBsZS5vcmc6c2VjcmV0\r\n";

pub fn exchange(client: &mut Client<impl Read + Write>, line: &str, more: &str, body: &str) -> Value {
    let length = body.len();
    client
        .send(format!(
            "{line} HTTP/1.1\r\n{HEAD}{more}Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
        ))
        .unwrap();
    let head: Vec<_> = std::iter::repeat_with(|| client.line().unwrap()).take_while(|line| line != "\r\n").collect();
    let mut body =
        vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().trim().parse().unwrap()];
    client.0.read_exact(&mut body).unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn jmap_over_tls_has_the_ids_that_imap_shows() {
    let (site, authority) = (site(), Authority::new("ca"));
    install(&site, "a", &authority.issue("server", 2100));
    let server =
        start(&site, &[("TLS__CERT_FILE", "a.crt"), ("TLS__KEY_FILE", "a.key"), ("JMAP__TLS_ADDR", "127.0.0.1:0")]);
    Client::lmtp(&server).deliver(b"Subject: hello\r\n\r\n").unwrap();
    let mut client = authority.secure(connect(server.address("jmap.tls_addr")));
    let session = exchange(&mut client, "GET /.well-known/jmap", "", "");
    assert_eq!(session["apiUrl"], "https://mail.example.org/jmap/api");
    let account = &session["primaryAccounts"]["urn:ietf:params:jmap:mail"];
    let get = json!({ "using": ["urn:ietf:params:jmap:mail"], "methodCalls": [["Email/get", { "accountId": account }, "0"]] }).to_string();
    let email = exchange(&mut client, "POST /jmap/api", "", &get)["methodResponses"][0][1]["list"][0].take();

    let mut imap = Client::imap(&server).select_inbox();
    imap.command("MOVE 1 Trash");
    imap.command("SELECT Trash");
    imap.send("a FETCH 1 (EMAILID THREADID)\r\n").unwrap();
    imap.expect(&format!(
        "* 1 FETCH (EMAILID ({}) THREADID ({}))",
        email["id"].as_str().unwrap(),
        email["threadId"].as_str().unwrap()
    ));
    imap.expect("a OK");
    let moved = exchange(&mut client, "POST /jmap/api", "", &get)["methodResponses"][0][1]["list"][0].take();
    assert_eq!((&moved["id"], &moved["subject"]), (&email["id"], &json!("hello")));
    imap.send("a STATUS Trash (MAILBOXID)\r\n").unwrap();
    let status = imap.line().unwrap();
    assert!(
        moved["mailboxIds"].as_object().unwrap().keys().all(|id| status.contains(&format!("MAILBOXID ({id})"))),
        "{status}"
    );
    assert!(
        http_get(&server, "/metrics").1.contains("imapceph_jmap_calls_total{method=\"Email/get\",result=\"ok\"} 2")
    );
}

#[test]
fn behind_an_ingress_the_log_names_the_client_and_the_drain_ends_an_event_source() {
    let site = site();
    let mut file = std::fs::File::options().append(true).open(site.path().join("config.yaml")).unwrap();
    let jmap = "{addr: '127.0.0.1:0', forwarded_headers: true, public_url: 'https://example.net/'}";
    writeln!(file, "jmap: {jmap}\nedge: {{trusted_proxies: [127.0.0.1]}}").unwrap();
    let (mut server, forwarded) = (start(&site, &[]), "X-Forwarded-For: 192.0.2.7\r\nX-Forwarded-Proto: https\r\n");
    let mut client = Client(BufReader::new(connect(server.address("jmap.addr"))));
    assert_eq!(exchange(&mut client, "GET /jmap/session", forwarded, "")["apiUrl"], "https://example.net/jmap/api");
    assert_eq!(server.await_event("login")["peer"], "192.0.2.7:0");

    client.send(format!("GET /jmap/events HTTP/1.1\r\n{HEAD}{forwarded}\r\n")).unwrap();
    client.expect("HTTP/1.1 200");
    server.terminate();
    let mut rest = String::new();
    client.0.read_to_string(&mut rest).unwrap();
    assert!(rest.ends_with("\r\n0\r\n\r\n"), "{rest}");
    assert_eq!(server.await_event("stopped")["level"], "INFO");
}

#[test]
fn a_token_of_the_issuer_logs_in() {
    let (site, issuer) = (site(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, key) =
        (format!("http://{}", issuer.local_addr().unwrap()), KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap());
    let keys = json!({ "keys": [{ "kty": "OKP", "crv": "Ed25519", "kid": "1", "x": BASE64_URL_SAFE_NO_PAD.encode(key.public_key_raw()) }] }).to_string();
    std::thread::spawn(move || {
        for mut asker in issuer.incoming().map(|stream| Client(BufReader::new(stream.unwrap()))) {
            while asker.line().is_ok_and(|line| line != "\r\n") {}
            drop(
                asker.send(format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{keys}",
                    keys.len()
                )),
            );
        }
    });
    let keys_url = format!("{url}/keys");
    let oidc =
        [("AUTH__OIDC__ISSUER", &*url), ("AUTH__OIDC__JWKS_URL", &keys_url), ("AUTH__OIDC__AUDIENCES", "[mail]")];
    let server = start(&site, &[&oidc[..], &[("JMAP__ADDR", "127.0.0.1:0")]].concat());
    for (audience, status, answer) in
        [("mail", "200", "\"username\":\"alice@example.org\""), ("chat", "401", "www-authenticate: Bearer")]
    {
        let claims = json!({ "iss": url, "aud": audience, "exp": 4_000_000_000_u64, "email": "alice@example.org", "email_verified": true });
        let signed = [json!({ "alg": "EdDSA", "kid": "1" }), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(key.sign(signed.as_bytes()).unwrap()));
        let (mut stream, mut response) = (connect(server.address("jmap.addr")), String::new());
        write!(stream, "GET /jmap/session HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n")
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        assert!(response[9..].starts_with(status) && response.contains(answer), "{response}");
    }
}
