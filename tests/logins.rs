//! Sources of users, masters and the flush, through the binaries.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;
use tempfile::TempDir;

use crate::admin::{ask, shardpostctl};
use crate::clients::{Client, http_get};
use crate::process::{Server, shardpost, site};

fn site_with(auth: &str) -> TempDir {
    let site = site();
    let config = site.path().join("config.yaml");
    let text = std::fs::read_to_string(&config).unwrap().replace("passwd_file: users", auth);
    std::fs::write(config, text).unwrap();
    std::fs::write(site.path().join("token"), "ours\n").unwrap();
    site
}

/// Takes everybody for Bob, and answers with the status that it is told to.
fn nauthilus(status: Arc<AtomicU16>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            let is_ours = head.iter().any(|line| line == "authorization: Bearer ours");
            let status = if is_ours { status.load(Ordering::SeqCst) } else { 401 };
            let verdict = if status == 200 { "OK" } else { "FAIL" };
            let headers = format!("Auth-Status: {verdict}\r\nAuth-User: bob@example.org\r\nContent-Length: 0");
            write!(stream.get_mut(), "HTTP/1.1 {status} X\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        }
    });
    url
}

fn log_in(server: &Server, arguments: &str, expected: &str) {
    let mut imap = Client::imap(server);
    imap.send(format!("a LOGIN {arguments}\r\n")).unwrap();
    imap.expect(expected);
}

fn address(server: &Server, recipient: &str, expected: &str) {
    let mut lmtp = Client::lmtp(server);
    lmtp.send(format!("MAIL FROM:<>\r\nRCPT TO:<{recipient}>\r\n")).unwrap();
    lmtp.expect("250");
    lmtp.expect(expected);
}

#[test]
fn a_flush_ends_a_cached_login_and_an_outage_bounces_nothing() {
    let status = Arc::new(AtomicU16::new(200));
    let nauthilus = format!("{{url: '{}', token_file: token, timeout_seconds: 60}}", nauthilus(status.clone()));
    let site = site_with(&format!("passwd_file: users, nauthilus: {nauthilus}, cache: {{ttl: 1h, lookup_ttl: 3600}}"));
    let mut server = Server::start(&site);
    log_in(&server, "robert@example.org secret", "a OK");
    assert_eq!(server.await_event("login")["account"], "bob@example.org");
    address(&server, "robert@example.org", "250");

    status.store(503, Ordering::SeqCst);
    log_in(&server, "robert@example.org secret", "a OK");
    address(&server, "alice@example.org", "250");
    address(&server, "nobody@example.org", "451");
    assert_eq!(ask(&site, "auth flush Bob@example.org"), json!({"account": "Bob@example.org", "all": false}));
    server.await_event("auth_flushed");
    log_in(&server, "robert@example.org secret", "a NO [UNAVAILABLE]");
    address(&server, "robert@example.org", "451");

    status.store(403, Ordering::SeqCst);
    address(&server, "robert@example.org", "550 5.1.1");
    log_in(&server, "hunter2 robert@example.org", "a NO [AUTHENTICATIONFAILED]");
    assert_eq!(server.await_event("login_failed").get("name"), None, "Nauthilus refuses unknown names too");
    assert_eq!(ask(&site, "auth flush --all")["all"], true);
    server.await_event("auth_flushed");
    assert_eq!(["auth flush", "auth flush ~admin"].map(|command| shardpostctl(site.path(), command).0), [2, 3]);

    let (_, metrics) = http_get(&server, "/metrics");
    for series in [
        r#"imapceph_auth_logins_total{protocol="imap",method="plain",result="ok"} 2"#,
        r#"imapceph_auth_cache_requests_total{kind="login",result="hit"} 1"#,
        r#"imapceph_auth_backend_requests_total{backend="nauthilus",result="unavailable"} 3"#,
        "imapceph_auth_cache_flushes_total 2",
    ] {
        assert!(metrics.lines().any(|line| line == series), "no {series} in {metrics}");
    }
}

#[test]
fn a_master_is_audited_and_the_log_has_only_known_names_and_no_password() {
    let site = site_with("passwd_file: users, master_passwd_file: masters");
    std::fs::write(site.path().join("masters"), "root:{PLAIN}hunter2\n").unwrap();
    let mut server = Server::start(&site);
    log_in(&server, "{4+}\r\nx\r\n\" hunter2", "a NO [AUTHENTICATIONFAILED]");
    assert_eq!(server.await_event("login_failed").get("name"), None);
    for (typed, logged) in [
        ("hunter2@home.example", None),
        ("\"hunter2*alice@example.org\"", Some("alice@example.org")),
        ("\"alice@example.org*root\"", Some("root")),
    ] {
        log_in(&server, &format!("{typed} wrong"), "a NO [AUTHENTICATIONFAILED]");
        let record = server.await_event("login_failed");
        assert!(record["name"].as_str() == logged && !record.to_string().contains("hunter2"), "{record}");
    }
    log_in(&server, "\"alice@example.org*root\" hunter2", "a OK");
    let log = server.log_until("master_login");
    let audit = log.last().unwrap();
    assert_eq!((&audit["master"], &audit["account"]), (&json!("root"), &json!("alice@example.org")));
    assert!(audit["peer"].as_str().unwrap().starts_with("127.0.0.1:") && !json!(log).to_string().contains("hunter2"));
}

#[test]
fn a_bad_token_gets_its_error_as_a_challenge() {
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let oidc = format!("{{issuer: 'http://{}', audiences: [mail]}}", issuer.local_addr().unwrap());
    let site = site_with(&format!("passwd_file: users, oidc: {oidc}"));
    let server = Server::start(&site);
    let mut imap = Client::imap(&server);
    imap.send("a CAPABILITY\r\n").unwrap();
    assert!(imap.line().unwrap().contains("AUTH=OAUTHBEARER AUTH=XOAUTH2"));
    imap.expect("a OK");
    // n,,^Aauth=Bearer x^A^A
    imap.send("b AUTHENTICATE OAUTHBEARER biwsAWF1dGg9QmVhcmVyIHgBAQ==\r\n").unwrap();
    // {"status":"invalid_token"}
    imap.expect("+ eyJzdGF0dXMiOiJpbnZhbGlkX3Rva2VuIn0=");
    imap.send("AQ==\r\n").unwrap();
    imap.expect("b NO [AUTHENTICATIONFAILED]");
}

#[test]
fn config_check_names_what_is_wrong_with_a_source() {
    for (auth, expected) in [
        ("allow_plaintext: true", "set auth.passwd_file, auth.ldap or auth.nauthilus"),
        ("ldap: {}", "auth.ldap.url: expected one URL"),
        ("ldap: {uri: x}", "unknown key `auth.ldap.uri`; the nearest known key is `auth.ldap.url`"),
        ("nauthilus: {url: 'http://auth.example.org', token_file: token}", "set allow_unencrypted"),
        ("nauthilus: {url: 'http://localhost', token_file: none}", "auth.nauthilus.token_file: cannot read"),
        ("passwd_file: users, oidc: {issuer: 'http://localhost'}", "auth.oidc.audiences: "),
        ("passwd_file: users, master_passwd_file: token", "token, line 1: "),
        ("passwd_file: users, cache: {ttl: soon}", "auth.cache.ttl: expected whole seconds"),
        ("passwd_file: users, cache: {lookup_ttl: 2h}", "auth.cache.lookup_ttl is 7200"),
        ("passwd_file: users, shared_networks: [webmail]", "auth.shared_networks: "),
    ] {
        let output = shardpost(&["config", "check"], site_with(auth).path()).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(expected), "{auth}: {error}");
    }
    let site = site_with("passwd_file: users");
    let overridden = shardpost(&["config", "check"], site.path()).env("SHARDPOST_AUTH__CACHE__TTL", "2h").output();
    assert!(String::from_utf8(overridden.unwrap().stderr).unwrap().contains("auth.cache.ttl is 7200"));
}

#[test]
fn dev_offers_its_public_passwords_by_pop3_on_loopback_only() {
    for key in ["SHARDPOST_POP3__ADDR", "SHARDPOST_POP3__TLS_ADDR"] {
        let (folder, mut dev) = (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_shardpost")));
        let output = dev.arg("dev").current_dir(&folder).env(key, "192.0.2.1:0").output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains("loopback only"), "{key}: {error}");
    }
}

#[test]
fn the_smoke_test_asks_the_sources_past_the_cache_and_the_order() {
    let status = Arc::new(AtomicU16::new(200));
    let nauthilus = format!("{{url: '{}', token_file: token, timeout_seconds: 60}}", nauthilus(status.clone()));
    let site = site_with(&format!("passwd_file: users, nauthilus: {nauthilus}, cache: {{lookup_ttl: 1h}}"));
    std::fs::write(site.path().join("users"), "smoke-test@shardpost.invalid:*\n").unwrap();
    let server = Server::start(&site);
    for answer in [200, 403] {
        status.store(answer, Ordering::SeqCst);
        ask(&site, "smoke-test");
    }
    std::fs::write(site.path().join("token"), "hunter2\n").unwrap();
    let expected = "the smoke test could not ask the sources of users: \
                    nauthilus: it does not accept this server's own credentials: 401 Unauthorized";
    for _ in 0..2 {
        let (exit_status, said) = shardpostctl(site.path(), "smoke-test");
        assert!(exit_status == 5 && said.contains(expected) && !said.contains("hunter2"), "{said}");
    }
    drop(server);
    let _runner = Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_SERVER__ROLE", "runner"));
    ask(&site, "smoke-test");
}
