//! JMAP. In an input, `$ACCOUNT`, `$INBOX` and `$EMAIL` stand for Alice's ids.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use store::MailboxId;
use tokio_util::sync::CancellationToken;

use crate::mime::LETTER;
use crate::site::Site;
use crate::{Target, block_on};

const HEADER: &str = "Host: mail\r\nAuthorization: Basic YWxpY2VAZXhhbXBsZS5vcmc6c2VjcmV0\r\nConnection: close\r\n";
const USING: &str = r#"["urn:ietf:params:jmap:core", "urn:ietf:params:jmap:mail", "urn:ietf:params:jmap:submission"]"#;
const READ_ALL: &str = r#"["Email/get", {"accountId": "$ACCOUNT", "ids": ["$EMAIL"], "fetchAllBodyValues": true,
    "maxBodyValueBytes": 9, "properties": ["from", "subject", "sentAt", "preview", "headers", "bodyStructure",
    "bodyValues", "textBody", "attachments", "header:X:asText", "header:X:asGroupedAddresses", "header:X:asDate",
    "header:X:asMessageIds:all", "header:X:asURLs"]}, "a"]"#;

pub const TARGETS: &[Target] = &[
    Target {
        name: "jmap_calls",
        run: |input| str::from_utf8(input).is_ok_and(|calls| call(LETTER, calls).is_some()),
        seeds: &[
            READ_ALL.as_bytes(),
            br##"["Email/query",{"accountId":"$ACCOUNT","position":-1,"limit":9,"sort":[{"property":"size"}],"filter":
            {"operator":"OR","conditions":[{"inMailbox":"$INBOX"},{"text":"a \"b c\"","before":"2030-01-01T00:00:00Z"}]}},"a"],
            ["Thread/get",{"accountId":"$ACCOUNT","ids":null},"b"],
            ["Email/get",{"accountId":"$ACCOUNT","#ids":{"resultOf":"b","name":"Thread/get","path":"/list/*/emailIds"}},"c"],
            ["Email/changes",{"accountId":"$ACCOUNT","#sinceState":{"resultOf":"c","name":"Email/get","path":"/state"}},"d"]"##,
            br##"["Mailbox/set",{"accountId":"$ACCOUNT","create":{"m":{"name":"b","parentId":"$INBOX"}}},"a"],
            ["Email/set",{"accountId":"$ACCOUNT","update":{"$EMAIL":{"keywords/a~1b":true}},"create":{"e":{"mailboxIds":
            {"#m":true},"to":[{"name":"b","email":"b@example.org"}],"sentAt":"2030-01-01T00:00:00+01:00",
            "header:X:asURLs":["mailto:a"],"textBody":[{"partId":"1"}],"bodyValues":{"1":{"value":"a"}}}}},"b"]"##,
        ],
    },
    Target {
        name: "jmap_email",
        run: |input| call(input, READ_ALL).is_some_and(|answer| answer.contains("bob@example.org")),
        seeds: &[LETTER],
    },
    Target {
        name: "jmap_http",
        run: |input| {
            let input = String::from_utf8_lossy(input).replacen('\n', &format!(" HTTP/1.1\r\n{HEADER}"), 1);
            block_on(send(LETTER, &input)).starts_with("HTTP/1.1 2")
        },
        seeds: &[
            b"GET /jmap/session\nOrigin: https://example.org\r\nX-Forwarded-For: 192.0.2.1, ::1\r\n\r\n",
            b"GET /jmap/download/$ACCOUNT/B$EMAIL/a%20b?type=text/plain\nRange: bytes=1-9\r\n\r\n",
            b"GET /jmap/events?types=Email,Mailbox&closeafter=state&ping=1\nLast-Event-ID: a\r\n\r\n",
            b"POST /jmap/upload/$ACCOUNT\nContent-Type: text/plain\r\nContent-Length: 1\r\n\r\na",
        ],
    },
];

/// `None` if the request or a call in it is refused.
fn call(message: &[u8], calls: &str) -> Option<String> {
    // The rest would only try serde_json, and slowly.
    serde_json::from_str::<Value>(&format!("[{calls}]")).ok()?;
    let head = format!("POST /jmap/api HTTP/1.1\r\n{HEADER}Content-Type: application/json\r\nContent-Length: $LENGTH");
    let answer = block_on(send(message, &format!("{head}\r\n\r\n{{\"using\": {USING}, \"methodCalls\": [{calls}]}}")));
    assert!(!answer.starts_with("HTTP/1.1 5"), "{answer}");
    let is_refused = [r#"["error""#, r#""notCreated":{"#, r#""notUpdated":{"#].iter().any(|it| answer.contains(it));
    (answer.starts_with("HTTP/1.1 200") && !is_refused).then_some(answer)
}

async fn send(message: &[u8], request: &str) -> String {
    static ACCOUNT: OnceLock<String> = OnceLock::new();
    let site = Site::with(message).await;
    let server = jmap::Server::new(site.process.store.clone(), site.users.clone(), settings(), &mut Default::default());
    let serve = async |client| server.serve(client, CancellationToken::new()).await;
    if ACCOUNT.get().is_none() {
        let answer = site.talk(format!("GET /jmap/session HTTP/1.1\r\n{HEADER}\r\n").as_bytes(), serve).await;
        let session: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        ACCOUNT.get_or_init(|| session["primaryAccounts"]["urn:ietf:params:jmap:mail"].as_str().unwrap().into());
    }
    let ids = site.alice.object_ids().await.unwrap();
    let request = (request.replace("$ACCOUNT", ACCOUNT.wait()))
        .replace("$INBOX", &ids.mailbox(MailboxId::INBOX))
        .replace("$EMAIL", &ids.email(site.message));
    let length = request.split_once("\r\n\r\n").map_or(0, |(_, body)| body.len());
    site.talk(request.replacen("$LENGTH", &length.to_string(), 1).as_bytes(), serve).await
}

fn settings() -> jmap::Settings {
    jmap::Settings {
        public_url: None,
        forwarding_proxies: access::Networks::parse(["127.0.0.1"]).unwrap(),
        cors_origins: vec!["https://example.org".into()],
        allow_plaintext: true,
        hostname: "mail".into(),
        max_message_size: 1 << 20,
        max_upload_size: 1 << 20,
        uploads: store::UploadLimits { lifetime: Duration::from_hours(1), max_bytes: 1 << 20 },
        shared_prefix: None,
        sharing: Default::default(),
        spool: Default::default(),
        sending_rate: Default::default(),
        max_request_reads: 1 << 30,
        sessions: Default::default(),
        random: Arc::new(objects::SeededRandom::new(1)),
    }
}
