//! Export, restore and import through `shardpostctl`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::admin::{ask, shardpostctl};
use crate::clients::{Client, connect, inbox};
use crate::process::{Server, shardpost, site};

const ALICE: &str = "alice@example.org";

/// Its inbox has the UIDs 1 and 3.
fn used_site() -> (TempDir, Server) {
    let site = site();
    let server = Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_POP3__ADDR", "127.0.0.1:0"));
    let large = [b"\r\n".to_vec(), b"0123456789\r\n".repeat(300_000)].concat();
    for message in [&b"\r\nfirst\r\n"[..], b"\r\nsecond\r\n", &large] {
        Client::lmtp(&server).deliver(message).unwrap();
    }
    let mut imap = Client::imap(&server).select_inbox();
    for command in ["CREATE Entw&APw-rfe/v1.2", "STORE 3 +FLAGS (Later)", "UID MOVE 2 Entw&APw-rfe/v1.2"] {
        imap.command(command);
    }
    (site, server)
}

fn answer(server: &Server, command: &str) -> String {
    Client::imap(server).select_inbox().answer(&format!("z {command}\r\n"), "z ")
}

fn remembered(server: &Server) -> String {
    // The first takes `\Recent` away.
    let commands = ["NOOP", "FETCH 1:* (UID FLAGS)", "STATUS Entw&APw-rfe/v1.2 (UIDVALIDITY MESSAGES)"];
    commands.map(|command| answer(server, command)).concat()
}

#[test]
fn an_archive_is_checked_without_a_server_and_restored_in_another_store() {
    let ((old_site, old), new_site) = (used_site(), site());
    let file = new_site.path().join("alice.archive");
    assert_eq!(ask(&old_site, &format!("export -o {} {ALICE}", file.display()))["messages"], 3);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(shardpostctl(old_site.path(), &format!("export -o {} nobody@example.org", file.display())).0, 4);
    assert_eq!(ask(&new_site, "archive verify alice.archive")["account"], ALICE);

    let (mut bytes, new) = (fs::read(&file).unwrap(), Server::start(&new_site));
    let near_end = bytes.len() - 5;
    bytes[near_end] ^= 1;
    fs::write(new_site.path().join("bad"), bytes).unwrap();
    for command in ["archive verify bad", "restore --account alice@example.org bad"] {
        let (status, text) = shardpostctl(new_site.path(), command);
        assert!(status == 1 && text.contains("a checksum fails"), "{text}");
    }
    assert_eq!(ask(&new_site, "account list"), serde_json::json!([]));
    assert_eq!(shardpostctl(new_site.path(), "restore --account Alice@example.org alice.archive").0, 2);

    let control = |site: &TempDir, arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shardpostctl"));
        command.arg("--socket").arg(site.path().join("admin.sock")).args(arguments).stderr(Stdio::null());
        command
    };
    let mut export = control(&old_site, &["export", "-o", "-", ALICE]).stdout(Stdio::piped()).spawn().unwrap();
    let restore =
        control(&new_site, &["restore", "--account", ALICE, "-"]).stdin(export.stdout.take().unwrap()).output();
    assert!(restore.unwrap().status.success() && export.wait().unwrap().success());
    assert_eq!((remembered(&new), inbox(&new)), (remembered(&old), inbox(&old)));
    assert_eq!(ask(&new_site, &format!("restore --account {ALICE} alice.archive"))["total"]["copied"], 0);
    assert_eq!(ask(&new_site, &format!("scrub --wait --verify --listing {ALICE}"))["totals"]["unrepaired"], 0);
}

#[test]
fn a_maildir_that_was_exported_is_imported_with_its_uids_and_the_order_of_pop3() {
    let ((old_site, old), new_site) = (used_site(), site());
    let new = Server::spawn(shardpost(&["serve"], new_site.path()).env("SHARDPOST_POP3__ADDR", "127.0.0.1:0"));
    ask(&old_site, &format!("export --maildir {} {ALICE}", new_site.path().join("Maildir").display()));
    let list = new_site.path().join("Maildir/dovecot-uidlist");
    fs::write(&list, fs::read_to_string(&list).unwrap().replace("\n3 ", "\n3 O1 Pkept ")).unwrap();
    assert_eq!(ask(&new_site, &format!("import maildir --account {ALICE} --final Maildir"))["total"]["same_uid"], 3);
    assert_eq!(
        (answer(&new, "FETCH 1:* (UID FLAGS)"), inbox(&new)),
        (remembered(&old).split_inclusive('\n').take(2).collect(), inbox(&old))
    );

    let mut pop3 = Client(std::io::BufReader::new(connect(new.address("pop3.addr"))));
    pop3.send("USER alice@example.org\r\nPASS secret\r\nUIDL 1\r\nUIDL 2\r\n").unwrap();
    ["+OK", "+OK", "+OK", "+OK 1 kept", "+OK 2 00000001"].into_iter().for_each(|start| pop3.expect(start));
}

#[test]
fn a_job_imports_from_another_server_and_shows_its_password_to_nobody() {
    let ((_old_site, old), new_site) = (used_site(), site());
    let mut new = Server::start(&new_site);
    fs::write(new_site.path().join("passwords"), "\u{feff}alice@example.org:secret\r\nbob@example.org:wr0ng\r\n")
        .unwrap();
    let (imap, pop3) = (old.address("imap.addr").port(), old.address("pop3.addr").port());
    let source = format!("--host 127.0.0.1 --security none --port {imap} --pop3-port {pop3} --sieve-port 0");
    let command = format!("--json import imap {source} --passwords passwords --final --wait {ALICE} bob@example.org");
    assert!(shardpostctl(new_site.path(), &format!("{command} carol@example.org")).1.contains("no password for"));

    let (status, text) = shardpostctl(new_site.path(), &command);
    let outcomes: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((status, &outcomes[0]["report"]["total"]["same_content"]), (1, &3.into()), "{text}");
    assert!(outcomes[1]["error"].is_string() && outcomes[1]["account"] == "bob@example.org", "{text}");
    assert_eq!((remembered(&new), inbox(&new)), (remembered(&old), inbox(&old)));
    assert_eq!(answer(&new, "FETCH 1:* (MODSEQ INTERNALDATE)"), answer(&old, "FETCH 1:* (MODSEQ INTERNALDATE)"));
    assert_eq!(ask(&new_site, "account list"), serde_json::json!([ALICE]));

    let shown = format!("{text} {} {:?}", ask(&new_site, "job list"), new.log_until("job_ended"));
    assert!(shown.contains("import_started") && !shown.contains("secret") && !shown.contains("wr0ng"), "{shown}");
}
