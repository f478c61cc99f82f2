use std::collections::HashMap;
use std::sync::Arc;

use access::TlsDetails;
use auth::{Answer, Backend, Nauthilus, NauthilusSettings, Origin, Protocol, Purpose};
use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use parking_lot::Mutex;
use serde_json::{Value, json};
use store::Quota;
use tempfile::TempDir;

use crate::support::*;
use crate::web::{self, Identity};

const FIELDS: &str = "username password protocol method client_ip client_port local_ip local_port user_agent ssl ssl_protocol ssl_cipher";
/// `mail:backend`
const BASIC: &str = "Basic bWFpbDpiYWNrZW5k";

type Reply = (u16, Vec<(&'static str, &'static str)>, Value);

/// As strict as Nauthilus 3.
#[derive(Default)]
struct Double {
    requests: Vec<Value>,
    /// In place of its answer to a request that it understands.
    scripted: Option<Reply>,
}

impl Double {
    fn answer(&mut self, uri: &Uri, headers: &HeaderMap, body: &[u8]) -> Reply {
        let error = |status| (status, vec![], json!({"error": "refused"}));
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        match header("authorization") {
            Some(BASIC | "Bearer good") => {}
            Some("Bearer without-scope") => return error(403),
            _ => return error(401),
        }
        if header("content-type") != Some("application/json") {
            return error(415);
        }
        let Ok(fields) = serde_json::from_slice::<HashMap<String, String>>(body) else { return error(400) };
        let field = |name| fields.get(name).map_or("", String::as_str);
        let is_lookup = uri.query() == Some("mode=no-auth");
        let are_known = fields.keys().all(|name| FIELDS.split(' ').any(|known| known == name));
        if !are_known || field("username").is_empty() || field("password").is_empty() != is_lookup {
            return error(400);
        }
        self.requests.push(json!(fields));
        let is_right = field("username") == "sales@example.org" && (is_lookup || field("password") == "se\"crët");
        let attributes = json!({"mail": ["alice@example.org"], "quota": [1024], "groups": ["Staff", "sales"]});
        self.scripted.clone().unwrap_or(if is_right && !field("ssl").is_empty() {
            let body = json!({"ok": true, "account_field": "mail", "attributes": attributes});
            (200, vec![("Auth-Status", "OK"), ("Auth-User", "Alice@example.org")], body)
        } else {
            (403, vec![("Auth-Status", "Invalid login or password"), ("Auth-Wait", "3")], Value::Null)
        })
    }
}

struct Site {
    double: Arc<Mutex<Double>>,
    settings: NauthilusSettings,
    folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        let (double, folder) = (Arc::new(Mutex::new(Double::default())), tempfile::tempdir().unwrap());
        let shared = double.clone();
        let handle = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let (status, headers, body) = shared.lock().answer(&uri, &headers, &body);
            let response = headers.iter().fold(Response::builder(), |all, (name, value)| all.header(*name, *value));
            response.status(status).body(body.to_string()).unwrap()
        };
        let settings = NauthilusSettings {
            url: web::serve(axum::Router::new().route("/api/v1/auth/json", axum::routing::post(handle))).await,
            user: Some("mail".into()),
            password_file: web::write(folder.path(), "password", "\u{feff}backend\r\n"),
            quota_attribute: Some("quota".into()),
            groups_attribute: Some("groups".into()),
            timeout_seconds: 60,
            ..Default::default()
        };
        Self { double, settings, folder }
    }

    fn open(&self, adjust: impl FnOnce(&mut NauthilusSettings)) -> Result<Nauthilus, String> {
        let mut settings = self.settings.clone();
        adjust(&mut settings);
        Nauthilus::open(settings, Quota { bytes: Some(7), messages: Some(9) }).map_err(|error| error.to_string())
    }
}

fn over_tls() -> Origin {
    let tls = Some(TlsDetails { protocol: "TLSv1.3", cipher: "TLS_AES_256_GCM_SHA384" });
    let client = access::Client { local: "[2001:db8::1]:995".parse().ok(), tls, ..client(HOME) };
    Origin { client, protocol: Protocol::Pop3, method: "login" }
}

async fn lookup(nauthilus: &Nauthilus) -> String {
    account(nauthilus.ask("sales@example.org", Purpose::Lookup).await)
}

#[tokio::test]
async fn a_login_tells_of_the_client_and_gives_the_canonical_account() {
    let site = Site::new().await;
    let nauthilus = site.open(|_| {}).unwrap();
    let answer = nauthilus.ask("sales@example.org", Purpose::Password("se\"crët".as_bytes(), over_tls())).await;
    let user = answer.unwrap().user().unwrap();
    assert_eq!(
        (user.account.as_str(), user.quota),
        ("alice@example.org", Quota { bytes: Some(1024), messages: Some(9) })
    );
    assert_eq!(user.groups.iter().map(|group| group.as_str()).collect::<Vec<_>>(), ["staff", "sales"]);
    let mut expected = json!({
        "username": "sales@example.org", "password": "se\"crët", "protocol": "pop3", "method": "login",
        "client_ip": HOME, "client_port": "40000", "local_ip": "2001:db8::1", "local_port": "995",
        "ssl": "on", "ssl_protocol": "TLSv1.3", "ssl_cipher": "TLS_AES_256_GCM_SHA384",
    });
    assert_eq!(site.double.lock().requests.pop().unwrap(), expected);

    assert_eq!(account(nauthilus.ask("sales@example.org", Purpose::Token(over_tls())).await), "alice@example.org");
    expected.as_object_mut().unwrap().remove("password");
    assert_eq!(site.double.lock().requests.pop().unwrap(), expected);
    assert_eq!(lookup(&nauthilus).await, "alice@example.org");
    assert_eq!(site.double.lock().requests.pop().unwrap()["protocol"], "lmtp");
}

#[tokio::test]
async fn refusals() {
    let site = Site::new().await;
    let nauthilus = site.open(|settings| settings.url += "/api/v1/auth/json/").unwrap();
    for unusable in [&b""[..], b"\xff"] {
        assert_eq!(
            account(nauthilus.ask("sales@example.org", Purpose::Password(unusable, over_tls())).await),
            "refused"
        );
    }
    assert!(site.double.lock().requests.is_empty());
    let answer = nauthilus.ask("sales@example.org", Purpose::Password(b"wrong", over_tls())).await;
    assert!(matches!(answer, Ok(Answer::Refused { wait }) if wait == 3 * SECOND));
    assert_eq!(account(nauthilus.ask("sales@example.org", password("se\"crët")).await), "refused");
    assert!(auth::Users::of(Arc::new(nauthilus)).lookup("nobody@example.org").await.unwrap().is_none());
}

#[tokio::test]
async fn every_other_answer_is_a_temporary_failure() {
    let site = Site::new().await;
    let nauthilus = site.open(|_| {}).unwrap();
    let ok = |account| vec![("Auth-Status", "OK"), ("Auth-User", account)];
    let with = |attributes: Value| json!({"account_field": "mail", "attributes": attributes});
    site.double.lock().scripted = Some((200, ok(""), with(json!({"mail": ["Bob", "other"], "quota": null}))));
    assert_eq!(lookup(&nauthilus).await, "bob");

    let faults = [400, 401, 404, 415, 429, 500, 503].map(|status| (status, vec![("Auth-Status", "FAIL")], Value::Null));
    for reply in faults.into_iter().chain([
        (403, vec![], json!({"error": "missing required scope"})),
        (307, vec![("Location", "/api/v1/auth/json")], Value::Null),
        (200, vec![("Auth-User", "bob")], with(json!({"mail": ["bob"]}))),
        (200, ok(""), with(json!({"mail": []}))),
        (200, ok("bob"), json!("<html>")),
        (200, ok("bob"), with(json!({"quota": ["lots"]}))),
        (200, ok("bob"), with(json!({"quota": ["storage=5G:messages=9"]}))),
        (200, ok("bob"), with(json!({"photo": ["x".repeat(1 << 20)]}))),
        (200, ok("~admin"), with(json!({}))),
        (200, ok(""), with(json!({"mail": ["\u{212a}ate"]}))),
        (200, ok(""), with(json!({"mail": ["bob\r\n"]}))),
    ]) {
        let status = reply.0;
        *site.double.lock() = Double { scripted: Some(reply), requests: Vec::new() };
        let outcome = lookup(&nauthilus).await;
        assert!(outcome.starts_with("unavailable") && site.double.lock().requests.len() == 1, "{status}: {outcome}");
    }
}

#[tokio::test]
async fn too_many_groups_stop_the_login_and_not_the_mail() {
    let site = Site::new().await;
    let nauthilus = site.open(|_| {}).unwrap();
    let body = json!({"attributes": {"groups": (0..101).collect::<Vec<_>>()}});
    site.double.lock().scripted = Some((200, vec![("Auth-Status", "OK"), ("Auth-User", "bob")], body));
    assert_eq!(lookup(&nauthilus).await, "bob");
    assert_eq!(account(nauthilus.ask("bob", password("x")).await), "unavailable: bob is in more than 100 groups");
}

#[tokio::test(start_paused = true)]
async fn silence_is_a_temporary_failure() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let nauthilus =
        Site::new().await.open(|settings| settings.url = format!("http://{}", silent.local_addr().unwrap()));
    assert_eq!(lookup(&nauthilus.unwrap()).await, "unavailable: no answer within 60 seconds");
}

#[tokio::test]
async fn a_new_token_is_used_and_a_broken_one_is_not() {
    let site = Site::new().await;
    let write = |token| web::write(site.folder.path(), "token", token);
    let use_token = |settings: &mut NauthilusSettings| {
        (settings.user, settings.password_file, settings.token_file) = (None, None, write("without-scope\n"));
    };
    let nauthilus = site.open(use_token).unwrap();
    assert!(lookup(&nauthilus).await.contains("this server's own credentials: 403"));
    write("good\n");
    assert_eq!((lookup(&nauthilus).await.as_str(), nauthilus.has_broken_file().await), ("alice@example.org", false));
    write("\n");
    assert_eq!((lookup(&nauthilus).await.as_str(), nauthilus.has_broken_file().await), ("alice@example.org", true));
}

#[tokio::test]
async fn the_certificate_is_verified() {
    let (site, identity, misnamed) = (Site::new().await, Identity::of("127.0.0.1"), Identity::of("other.example.org"));
    let trust = |identity: &Identity| web::write(site.folder.path(), "ca", &identity.authority);
    let open = async |served| {
        let url = web::secure(&site.settings.url, served).await;
        site.open(|settings| (settings.url, settings.ca_file) = (url, trust(&misnamed))).unwrap()
    };
    assert!(lookup(&open(&misnamed).await).await.contains("not valid for name"));
    let nauthilus = open(&identity).await;
    assert!(lookup(&nauthilus).await.contains("invalid peer certificate"));
    assert!(site.double.lock().requests.is_empty());
    trust(&identity);
    assert_eq!(lookup(&nauthilus).await, "alice@example.org");
}

#[tokio::test]
async fn a_probe_tells_of_an_expired_certificate_without_the_time() {
    let (site, expired) = (Site::new().await, Identity::until(2001, "127.0.0.1"));
    let url = web::secure(&site.settings.url, &expired).await;
    let ca_file = web::write(site.folder.path(), "ca", &expired.authority);
    let users = auth::Users::of(Arc::new(site.open(|all| (all.url, all.ca_file) = (url, ca_file)).unwrap()));
    let why = users.probe("nobody", 60 * SECOND).await.unwrap_err();
    assert!(why.starts_with("nauthilus: ") && why.ends_with("certificate expired"), "{why}");
}

/// Opening connects to nothing.
#[tokio::test]
async fn settings_that_are_unsafe_or_incomplete_are_refused() {
    let site = Site::new().await;
    for (url, why) in [
        ("http://auth.example.org", "unencrypted"),
        ("http://127.0.0.1.example.org", "unencrypted"),
        ("https://mail:hunter2@auth.example.org", "cannot hold a user"),
        ("https://auth.example.org/?mode=no-auth", "query"),
        ("auth.example.org:9443", "starts with https://"),
    ] {
        let error = site.open(|settings| settings.url = url.into()).err().unwrap();
        assert!(
            error.starts_with("auth.nauthilus.url: ") && error.contains(why) && !error.contains("hunter2"),
            "{error}"
        );
    }
    assert!(site.open(|all| (all.url, all.allow_unencrypted) = ("http://auth.example.org".into(), true)).is_ok());
    assert!(site.open(|settings| settings.user = None).err().unwrap().contains("or token_file"));
    let error = site.open(|settings| settings.ca_file = settings.password_file.clone()).err().unwrap();
    assert!(
        error.starts_with("auth.nauthilus.ca_file: ")
            && error.ends_with("cannot read a certificate: it has none in PEM"),
        "{error}"
    );
}
