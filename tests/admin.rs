//! The admin API through `shardpostctl`, and the one-shot commands.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::certificates::Authority;
use crate::clients::{Client, inbox};
use crate::process::{Server, shardpost, site};

const ALICE: &str = "alice@example.org";

pub fn shardpostctl(site: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shardpostctl"));
    let output =
        command.current_dir(site).env("SHARDPOSTCTL_SOCKET", "admin.sock").args(arguments.split(' ')).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn ask(site: &TempDir, arguments: &str) -> Value {
    let (status, text) = shardpostctl(site.path(), &format!("--json {arguments}"));
    assert_eq!(status, 0, "{arguments}: {text}");
    serde_json::from_str(&text).unwrap()
}

fn plan_and_apply(site: &TempDir, arguments: &str) -> Value {
    ask(site, &format!("apply --wait {}", ask(site, &format!("plan {arguments}"))["id"].as_str().unwrap()))
}

#[test]
fn expunged_mail_and_a_deleted_folder_can_be_previewed_and_undeleted() {
    let site = site();
    let server = Server::start(&site);
    let message = b"From: bob@example.org\r\nSubject: =?utf-8?q?=1B[2J_hi?=\r\n\r\nThe text.\r\n";
    Client::lmtp(&server).deliver(message).unwrap();
    let mut imap = Client::imap(&server).select_inbox();
    for command in ["CREATE Work", "COPY 1 Work", "DELETE Work", "STORE 1 +FLAGS (\\Deleted \\Flagged)", "EXPUNGE"] {
        imap.command(command);
    }

    let (_, listed) = shardpostctl(site.path(), &format!("trash --preview {ALICE}"));
    assert!(
        listed.contains("[2J hi | The text.") && listed.contains("(the mailbox itself)") && !listed.contains('\x1b'),
        "{listed}"
    );
    assert_eq!(
        ask(&site, &format!("undelete --since 1h --mailbox Work --dry-run {ALICE}")).as_array().unwrap().len(),
        2
    );
    assert_eq!(ask(&site, &format!("undelete --since 2000-01-01 --until 1h {ALICE}"))["totals"]["messages"], 0);
    assert_eq!(ask(&site, &format!("undelete --since 1h {ALICE}"))["totals"]["messages"], 2);
    assert_eq!(inbox(&server), [message]);
    assert_eq!(ask(&site, &format!("account show {ALICE}"))["used"]["messages"], 2);
    assert!(shardpostctl(site.path(), &format!("account object {ALICE} mbox/1")).1.contains("uid: 2"));
    assert_eq!(ask(&site, &format!("scrub --wait --verify --listing {ALICE}"))["totals"]["unrepaired"], 0);
}

#[test]
fn a_purge_closes_connections_and_is_audited() {
    let site = site();
    let mut server = Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_STORE__INITIAL_MARKS", "[]"));
    Client::lmtp(&server).deliver(b"hello").unwrap();
    let mut open = Client::imap(&server).select_inbox();
    assert!(shardpostctl(site.path(), &format!("plan purge {ALICE}")).1.contains("A purge is final"));
    assert_eq!(inbox(&server).len(), 1);

    assert_eq!(plan_and_apply(&site, &format!("purge {ALICE}"))["totals"]["messages"], 1);
    open.expect("* BYE [UNAVAILABLE] Mailbox maintenance in progress");
    assert!(inbox(&server).is_empty());
    assert_eq!(ask(&site, "job list --state done")[0]["spec"]["work"]["kind"], "purge");
    assert!(server.await_event("admin_request")["body"].as_str().unwrap().contains(ALICE));
    let audit = server.await_event("admin_audit");
    assert!(
        audit["caller"].as_str().unwrap().starts_with("uid ")
            && audit["action"] == "POST /v1/plans"
            && audit["status"] == 200
    );

    assert_eq!(shardpostctl(site.path(), "mark enable quota/online --pods 2").0, 3);
    assert_eq!(ask(&site, "mark enable quota/online --pods 1")["enabled"], true);
    assert_eq!(
        ask(&site, "mark status")[4],
        json!({"name": "mailbox/lock", "enabled": false, "registered": 1, "lacking": []})
    );
}

#[test]
fn a_look_at_mail_is_audited_and_a_body_for_a_mistyped_path_is_not() {
    let site = site();
    let mut server = Server::start(&site);
    Client::lmtp(&server).deliver(b"hello").unwrap();
    let mut socket = std::os::unix::net::UnixStream::connect(site.path().join("admin.sock")).unwrap();
    socket.write_all(b"POST /v1/import HTTP/1.0\r\nContent-Length: 6\r\n\r\nsecret").unwrap();
    assert!(std::io::read_to_string(socket).unwrap().starts_with("HTTP/1.0 404"));

    assert_eq!(shardpostctl(site.path(), &format!("account object {ALICE} mbox/1")).0, 0);
    let first = server.await_event("admin_request");
    assert!(first["action"].as_str().unwrap().starts_with("GET /v1/account/object?"), "{first}");
}

#[test]
fn quotas_are_set_and_connections_are_listed_and_ended() {
    let site = site();
    let server = Server::start(&site);
    let mut open = Client::imap(&server).select_inbox();
    assert_eq!(
        ask(&site, &format!("quota set {ALICE} --storage 1k"))["quota"],
        json!({"bytes": 1024, "messages": null})
    );
    let mut lmtp = Client::lmtp(&server);
    lmtp.address_alice().unwrap();
    lmtp.send(format!("BDAT 2000 LAST\r\n{}", "x".repeat(2000))).unwrap();
    lmtp.expect("552 5.2.2");
    ask(&site, &format!("quota clear {ALICE}"));
    lmtp.deliver(&[b'x'; 2000]).unwrap();

    let listed = ask(&site, "connection list");
    assert_eq!((&listed["connections"][0]["account"], &listed["silent"]), (&json!(ALICE), &json!([])));
    ask(&site, &format!("connection end --id {}", listed["connections"][0]["id"].as_str().unwrap()));
    open.expect("* BYE The administrator");
}

#[test]
fn the_exit_status_says_what_went_wrong() {
    let site = site();
    let status = |arguments: &str| shardpostctl(site.path(), arguments).0;
    assert_eq!(status("server list"), 5);
    let mut server = Server::spawn(shardpost(&["serve"], site.path()).env("WORKERS_RUN", "false"));
    Client::lmtp(&server).deliver(b"hello").unwrap();
    assert_eq!(std::fs::metadata(site.path().join("admin.sock")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!([status("scrub"), status("undelete --since soon x")], [2, 2]);
    assert_eq!(
        [status("account show ~admin"), status("plan purge --all"), status("scrub --all --window 1-5")],
        [3, 3, 3]
    );
    assert_eq!([status("scrub bob@example.org"), status("job show ../marks"), status("apply 0123")], [4, 4, 4]);
    assert_eq!(ask(&site, "account list"), json!([ALICE]));

    let id = ask(&site, &format!("scrub {ALICE}"))["id"].as_str().unwrap().to_owned();
    assert_eq!(ask(&site, &format!("job cancel {id}"))["started"], Value::Null);
    assert_eq!(status(&format!("job show --wait {id}")), 1);

    let (mut socket, mut answer) =
        (std::os::unix::net::UnixStream::connect(site.path().join("admin.sock")).unwrap(), String::new());
    socket.write_all(b"GET /v1/account HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.0 400") && answer.contains(r#"{"error":"#), "{answer}");

    // The next process finds only itself registered.
    server.terminate();
    assert!(server.wait().success());
    let _runner = Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_SERVER__ROLE", "runner"));
    assert_eq!(
        ask(&site, "server list").as_array().unwrap().iter().map(|one| &one["role"]).collect::<Vec<_>>(),
        ["runner"]
    );
}

#[test]
fn over_tls_only_certificates_of_the_client_ca_get_in() {
    let site = site();
    let write = |name: &str, pem: String| std::fs::write(site.path().join(name), pem).unwrap();
    let [ours, theirs] = ["ca", "other-ca"].map(Authority::new);
    write("ca", ours.pem());
    for (name, authority) in [("server", &ours), ("operator", &ours), ("stranger", &theirs)] {
        let issued = authority.issue(name, 2100);
        write(&format!("{name}.crt"), issued.certificate);
        write(&format!("{name}.key"), issued.key);
    }
    let settings =
        [("ADDR", "127.0.0.1:0"), ("CERT_FILE", "server.crt"), ("KEY_FILE", "server.key"), ("CLIENT_CA_FILE", "ca")];
    let mut server = Server::spawn(
        shardpost(&["serve"], site.path())
            .envs(settings.map(|(key, value)| (format!("SHARDPOST_ADMIN__{key}"), value))),
    );

    let url = format!("https://{}", server.address("admin.addr"));
    let scrub_as = |name: &str| {
        shardpostctl(site.path(), &format!("--url {url} --ca ca --cert {name}.crt --key {name}.key scrub --all --wait"))
    };
    assert_eq!(scrub_as("stranger").0, 5);
    server.await_event("admin_refused");
    assert_eq!(scrub_as("operator").0, 0);
    assert!(server.await_event("admin_audit")["caller"].as_str().unwrap().starts_with("CN=operator at "));
}

#[test]
fn only_system_init_initialises_and_the_nightly_scrub_is_submitted_once() {
    let site = site();
    let run = |arguments: &[&str]| {
        let output = shardpost(arguments, site.path()).output().unwrap();
        output.status.success().then(|| serde_json::from_slice::<Value>(&output.stdout).unwrap())
    };
    assert_eq!(run(&["sweep"]), None);
    assert_eq!(run(&["system", "init"]).unwrap(), run(&["system", "init"]).unwrap());
    let nightly = run(&["scrub", "--batch"]).unwrap();
    assert_eq!(run(&["scrub", "--batch"]).unwrap()["id"], nightly["id"]);

    let server = Server::start(&site);
    assert_eq!(ask(&site, &format!("job show --wait {}", nightly["id"].as_str().unwrap()))["state"], "done");
    Client::lmtp(&server).deliver(b"hello").unwrap();
    drop(server);
    assert_eq!(run(&["sweep"]).unwrap()["accounts"], 1);
    assert_eq!(run(&["index", "backfill"]).unwrap(), json!({"accounts": 1, "jobs": 1}));
}

#[test]
fn the_tool_describes_itself_and_the_api() {
    let site = site();
    assert!(shardpostctl(site.path(), "completions bash").1.contains("undelete"));
    assert_eq!(shardpostctl(site.path(), "man pages").0, 0);
    assert!(
        std::fs::read_to_string(site.path().join("pages/shardpostctl-job-cancel.1")).unwrap().contains("Stop a job")
    );

    let (_, text) = shardpostctl(site.path(), "openapi");
    let document: Value = serde_json::from_str(&text).unwrap();
    assert!(document["paths"]["/v1/plans/{id}/apply"]["post"].is_object());
    for reference in text.split("\"$ref\": \"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference} is not defined");
    }
}
