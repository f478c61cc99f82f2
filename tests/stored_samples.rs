//! What earlier code has stored opens whole. Each sample is an embedded store, an archive of its
//! account, and what the server that wrote them answered.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::admin::ask;
use crate::clients::Client;
use crate::process::{Server, shardpost, site};

const ALICE: &str = "alice@example.org";
const FOLDER: &str = "Entw&APw-rfe/2027";
const SCRIPT: &str = "require \"fileinto\";\r\nif header :is \"subject\" \"spam\" { fileinto \"Junk\"; }\r\n";

fn start(site: &TempDir) -> Server {
    fs::write(site.path().join("users"), "alice@example.org:{PLAIN}secret\nbob@example.org:{PLAIN}secret\n").unwrap();
    Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_MANAGESIEVE__ADDR", "127.0.0.1:0"))
}

fn stop(mut server: Server) {
    server.terminate();
    assert!(server.wait().success());
}

fn managesieve(server: &Server, command: &str) -> String {
    Client::managesieve(server).answer(&format!("{command}\r\n"), "")
}

/// More than one block of the full-text index and one row of entries, and a message of several chunks.
fn fill(server: &Server) {
    let mut lmtp = Client::lmtp(server);
    for number in 0..270 {
        let header = format!("Subject: Note {}\r\nMessage-ID: <{number}@example.org>\r\n", number % 9);
        let reference = format!("References: <{}@example.org>\r\n", number % 9);
        lmtp.deliver(format!("{header}{reference}\r\nGrüße, word{number}x.\r\n").as_bytes()).unwrap();
    }
    lmtp.deliver(&[b"Subject: Large\r\n\r\n".to_vec(), b"0123456789\r\n".repeat(400_000)].concat()).unwrap();
    let mut imap = Client::imap(server).select_inbox();
    for command in [
        format!("CREATE {FOLDER}"),
        format!("SUBSCRIBE {FOLDER}"),
        format!("SETACL {FOLDER} bob@example.org lrs"),
        format!("SETMETADATA {FOLDER} (/private/comment \"kept\")"),
        r"STORE 2:40 +FLAGS (\Seen Later)".into(),
        format!("COPY 30:50 {FOLDER}"),
        format!("MOVE 5:7 {FOLDER}"),
        r"STORE 100:110 +FLAGS (\Deleted)".into(),
        "EXPUNGE".into(),
    ] {
        imap.command(&command);
    }
    managesieve(server, &format!("PUTSCRIPT \"main\" {{{}+}}\r\n{SCRIPT}", SCRIPT.len()));
    managesieve(server, "SETACTIVE \"main\"");
}

fn answers(server: &Server) -> String {
    let mut imap = Client::imap(server).select_inbox();
    let mut ask = |command: &str| imap.answer(&format!("z {command}\r\n"), "z ");
    let mut all = ask("LIST \"\" * RETURN (SUBSCRIBED SPECIAL-USE STATUS (MESSAGES UNSEEN UIDVALIDITY))");
    for mailbox in ["INBOX", FOLDER] {
        // The first takes `\Recent` away.
        for _ in 0..2 {
            ask(&format!("SELECT {mailbox}"));
        }
        all += &ask("UID FETCH 1:* (FLAGS INTERNALDATE ENVELOPE BODYSTRUCTURE BODY.PEEK[])");
        all += &ask("UID SEARCH OR BODY word33x BODY word269x");
        all += &ask("UID THREAD REFERENCES UTF-8 ALL");
        all += &ask(&format!("GETACL {mailbox}"));
    }
    all += &ask(&format!("GETMETADATA {FOLDER} /private/comment"));
    all + &managesieve(server, "LISTSCRIPTS") + &managesieve(server, "GETSCRIPT \"main\"")
}

fn tar(arguments: &[&str], sample: &Path, folder: &TempDir) {
    let mut command = Command::new("tar");
    command.arg("--gzip").arg("--file").arg(sample).arg("--directory").arg(folder.path()).args(arguments);
    assert!(command.status().unwrap().success());
}

fn assert_opens_whole(sample: &Path) {
    let (stored, restored) = (site(), site());
    tar(&["--extract"], sample, &stored);
    let expected = fs::read_to_string(stored.path().join("answers")).unwrap();
    let servers = [start(&stored), start(&restored)];
    ask(&restored, &format!("restore --account {ALICE} {}", stored.path().join("archive").display()));
    for (site, server) in [&stored, &restored].into_iter().zip(&servers) {
        let found = answers(server);
        let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert_eq!((difference, found.len()), (None, expected.len()), "{}", sample.display());
        assert_eq!(ask(site, &format!("scrub --wait --verify --listing {ALICE}"))["totals"]["unrepaired"], 0);
        Client::lmtp(server).deliver(b"Subject: Later\r\n\r\n").unwrap();
    }
}

#[test]
fn every_kept_sample_opens_whole() {
    let samples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored_samples")).unwrap();
    assert!(samples.map(|sample| assert_opens_whole(&sample.unwrap().path())).count() > 0);
}

#[test]
fn a_sample_of_this_code_opens_whole() {
    let site = site();
    let first = start(&site);
    fill(&first);
    stop(first);
    // A start settles the log, so the sample has both a database and a log to replay.
    let server = start(&site);
    Client::lmtp(&server).deliver(b"Subject: Last\r\n\r\n").unwrap();
    let answers = answers(&server);
    assert!(
        ["word269x", "* SEARCH 34 270", "bob@example.org lrs", "kept", SCRIPT]
            .iter()
            .all(|part| answers.contains(part))
    );
    fs::write(site.path().join("answers"), answers).unwrap();
    ask(&site, &format!("export -o archive {ALICE}"));
    stop(server);

    let sample = std::env::var_os("SHARDPOST_KEEP_SAMPLE").map_or(site.path().join("sample"), Into::into);
    tar(&["--create", "--owner=0", "--group=0", "data", "archive", "answers"], &sample, &site);
    assert_opens_whole(&sample);
}
