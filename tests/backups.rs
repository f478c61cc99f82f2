//! A backup into a folder, and a disaster, through the binaries.

use crate::admin::{ask, shardpostctl};
use crate::clients::{Client, http_get, inbox};
use crate::process::{Server, shardpost, site};

#[test]
fn a_new_store_is_restored_by_a_runner_and_then_serves() {
    let (lost, heir, repository) = (site(), site(), tempfile::tempdir().unwrap());
    let start = |site: &tempfile::TempDir, role: &str| {
        let mut command = shardpost(&["serve"], site.path());
        Server::spawn(command.env("SHARDPOST_BACKUP__PATH", repository.path()).env("SHARDPOST_SERVER__ROLE", role))
    };
    let stop = |mut server: Server| {
        server.terminate();
        assert!(server.wait().success());
    };
    let server = start(&lost, "server");
    Client::lmtp(&server).deliver(b"Subject: kept\r\n\r\n").unwrap();
    assert_eq!(ask(&lost, "backup run --wait")["totals"]["messages"], 1);
    let permissions = repository.path().join("accounts").metadata().unwrap().permissions();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&permissions) & 0o007, 0, "other users are kept out");
    let (_, listed) = shardpostctl(lost.path(), "backup list");
    assert!(listed.lines().nth(1).is_some_and(|row| row.starts_with('1') && row.contains("good")), "{listed}");
    let before = inbox(&server);

    let server = start(&heir, "server");
    let (status, refusal) = shardpostctl(heir.path(), "backup restore-all");
    assert!(status == 5 && refusal.contains("only runners"), "{refusal}");
    assert_eq!(shardpostctl(heir.path(), "backup take-over").0, 3);
    stop(server);
    let runner = start(&heir, "runner");
    assert_eq!(ask(&heir, "backup restore-all --wait")["totals"]["accounts"], 1);
    assert!(shardpostctl(heir.path(), "backup take-over").1.contains("restored whole from backup 1"));
    stop(runner);

    let server = start(&heir, "server");
    assert_eq!(inbox(&server), before);
    assert!(http_get(&server, "/metrics").1.contains("imapceph_backup_enabled 1"));
    ask(&heir, "backup run --wait");
    assert_eq!(shardpostctl(lost.path(), "backup run --wait").0, 1);
}
