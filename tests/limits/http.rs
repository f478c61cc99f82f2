//! JMAP, the admin API, and health and metrics.

use std::io::BufReader;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use super::{MAX_MESSAGE, Trial, await_full_spool};
use crate::admin::ask;
use crate::clients::{Client, PATIENCE, http_get};
use crate::jmap::{HEAD, exchange};

#[test]
fn jmap_refuses_what_is_past_a_limit() {
    let trial = Trial::start();
    let new = || trial.connect("jmap.addr");
    let session = exchange(&mut new(), "GET /jmap/session", "", "");
    let account = session["primaryAccounts"]["urn:ietf:params:jmap:mail"].as_str().unwrap();
    let announcement = |path: &str, length: usize| {
        let head = format!("{HEAD}Content-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: {length}");
        format!("POST /jmap/{path} HTTP/1.1\r\n{head}\r\n\r\n")
    };
    let upload = format!("upload/{account}");
    new().say(format!("GET /jmap/session HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(200_000)), "HTTP/1.1 431");
    new().say(announcement("api", (10 << 20) + 1), "HTTP/1.1 400");
    new().say(announcement(&upload, MAX_MESSAGE + 1), "HTTP/1.1 413");
    let message = format!("Subject: large\r\n\r\n{}", "x".repeat(3 << 20));
    let blob = exchange(&mut new(), &format!("POST /jmap/{upload}"), "", &message)["blobId"].take();
    let mut uploading = new();
    uploading.say(announcement(&upload, MAX_MESSAGE), "HTTP/1.1 100");
    uploading.send("x".repeat(MAX_MESSAGE - 1)).unwrap();
    await_full_spool(|| new().answer_to(announcement(&upload, 2 << 20)), "HTTP/1.1 503");

    let post = |body: &str| exchange(&mut new(), "POST /jmap/api", "", body);
    let calls = |calls: Vec<Value>| {
        post(
            &json!({ "using": ["urn:ietf:params:jmap:core", "urn:ietf:params:jmap:mail"], "methodCalls": calls })
                .to_string(),
        )
    };
    let call = |method: &str, mut arguments: Value| {
        arguments["accountId"] = account.into();
        json!([method, arguments, "0"])
    };
    assert_eq!(post(&"[".repeat(100_000))["type"], "urn:ietf:params:jmap:error:notJSON");
    assert_eq!(post(&format!("[{}0]", "{},".repeat(3_000_000)))["limit"], "maxSizeRequest");
    assert_eq!(calls(vec![call("Mailbox/get", json!({})); 65])["limit"], "maxCallsInRequest");

    let parse = call("Email/parse", json!({ "blobIds": [blob], "properties": ["subject"] }));
    let filter = json!({ "operator": "OR", "conditions": vec![json!({ "minSize": 1 }); 257] });
    // Each echoes the last one's arguments sixteen times.
    let echo = |number: usize| {
        let earlier = json!({ "resultOf": (number - 1).to_string(), "name": "Core/echo", "path": "" });
        json!([
            "Core/echo",
            Value::from_iter((0..16).map(|name| (format!("#{name}"), earlier.clone()))),
            number.to_string()
        ])
    };
    let growing = [json!(["Core/echo", { "a": "x".repeat(1000) }, "0"])].into_iter().chain((1..64).map(echo));
    for (request, refusal) in [
        (
            vec![call("Email/get", json!({ "ids": Vec::from_iter((0..1001).map(|id| format!("E{id}"))) }))],
            "requestTooLarge",
        ),
        (vec![call("Email/query", json!({ "filter": filter }))], "unsupportedFilter"),
        (vec![parse; 64], "requestTooLarge"),
        (growing.collect(), "requestTooLarge"),
    ] {
        let responses = calls(request)["methodResponses"].take();
        let first_error = responses.as_array().unwrap().iter().find(|response| response[0] == "error");
        assert_eq!(first_error.unwrap()[1]["type"], refusal);
    }
    drop(uploading);
    trial.finish();
}

#[test]
fn the_admin_api_refuses_what_is_past_a_limit() {
    let trial = Trial::start();
    let send = |target: &str, rest: &str, status: &str| {
        let stream = UnixStream::connect(trial.site.path().join("admin.sock")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!("POST /v1/{target} HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n");
        Client(BufReader::new(stream)).say(head + rest, &format!("HTTP/1.1 {status}"));
    };
    let stated = |length: u64| format!("Content-Length: {length}\r\n\r\n");
    let transfer = "account/transfer?account=alice@example.org";
    send("jobs", &stated((1 << 20) + 1), "413");
    send("jobs", &format!("Transfer-Encoding: chunked\r\n\r\n100001\r\n{}", " ".repeat(0x10_0001)), "413");
    send("jobs", &(stated(100_000) + &"[".repeat(100_000)), "4");
    send("imports", &stated((2 << 20) + 1), "413");
    send(transfer, &stated(3 << 30), "413");
    // Within the limit, but not within this server's memory.
    send(transfer, &stated(2 << 30), "503");
    assert_eq!(ask(&trial.site, "server list").as_array().unwrap().len(), 1);
    trial.finish();
}

#[test]
fn idle_connections_make_way_for_a_probe() {
    let trial = Trial::start();
    let mut idle = Vec::from_iter((0..300).map(|_| trial.connect("server.http_addr")));
    assert_eq!(http_get(&trial.server, "/healthz").0, 200);
    let probe = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";
    assert!(idle.remove(0).last_words(probe).is_empty());
    assert_eq!(idle.pop().unwrap().last_words(probe)[0], "HTTP/1.1 200 OK\r\n");
    drop(idle);
    trial.finish();
}
