use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures::future::join_all;
use objects::{
    Comparison, Embedded, Error, LockMode, Namespace, ObjectId, Objects, Pool, ReadOp, SystemClock, WriteStep,
};
use tempfile::TempDir;

use crate::fixture::op;
use crate::locks::lock;

fn open(dir: &Path) -> Result<Embedded, Error> {
    Embedded::open(dir, Arc::new(SystemClock))
}

fn id(name: &str) -> ObjectId {
    ObjectId::new(&Pool::new("any"), &Namespace::new("n"), name)
}

#[tokio::test]
async fn objects_locks_and_versions_outlive_a_restart() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path()).unwrap();
    store.write(&id("kept"), op().set_key("k", "v").write_full("data")).await.unwrap();
    store.lock(&id("kept"), &lock("mine"), LockMode::Acquire).await.unwrap();
    let last = store.write(&id("gone"), op().create()).await.unwrap();
    store.write(&id("gone"), op().then(WriteStep::Remove)).await.unwrap();
    drop(store);

    let store = open(dir.path()).unwrap();
    let reply = store.read(&id("kept"), ReadOp::default().keys(["k"]).data(0..9)).await.unwrap();
    assert_eq!((&*reply.values["k"], &*reply.data), (&b"v"[..], &b"data"[..]));
    assert_eq!(store.lock(&id("kept"), &lock("theirs"), LockMode::Acquire).await, Err(Error::LockBusy));
    assert!(store.write(&id("gone"), op().create_exclusive()).await.unwrap() > last);
}

#[tokio::test]
async fn a_failed_guard_does_not_harm_its_group() {
    let dir = TempDir::new().unwrap();
    let (store, id) = (open(dir.path()).unwrap(), id("o"));
    let writes = (0..200).map(|n| {
        let expected = if n % 2 == 0 { "" } else { "never" };
        store.write(&id, op().set_key(n.to_string(), "").compare_key("guard", Comparison::Equal, expected))
    });
    let outcomes = join_all(writes).await;
    let stored = store.read(&id, ReadOp::default().keys((0..200).map(|n| n.to_string()))).await.unwrap().values;
    for (n, outcome) in outcomes.iter().enumerate() {
        assert_eq!((outcome.is_ok(), stored.contains_key(&n.to_string())), (n % 2 == 0, n % 2 == 0));
    }
}

#[test]
fn the_folder_is_private() {
    let parent = TempDir::new().unwrap();
    let dir = parent.path().join("a/store");
    let _store = open(&dir).unwrap();
    for path in std::fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_file_of_something_else_is_refused_and_left_alone() {
    let dir = TempDir::new().unwrap();
    let (file, content) = (dir.path().join("objects.redb"), "something else\n".repeat(1000));
    std::fs::write(&file, &content).unwrap();
    assert!(open(dir.path()).err().unwrap().to_string().contains("objects.redb"));
    assert_eq!(std::fs::read_to_string(file).unwrap(), content);
}

/// Runs itself as the process that is killed.
#[tokio::test]
async fn a_killed_process_keeps_others_out_until_then_and_loses_nothing() {
    const CHILD_DIR: &str = "SHARDPOST_TEST_CHILD_DIR";
    if let Some(dir) = std::env::var_os(CHILD_DIR) {
        let store = open(dir.as_ref()).unwrap();
        for n in 0..100_000 {
            store.write(&id(&n.to_string()), op().write_full(n.to_string())).await.unwrap();
            eprintln!("{n}");
        }
        return;
    }
    let dir = TempDir::new().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "a_killed_process_keeps_others_out"]).env(CHILD_DIR, dir.path());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let acknowledged: Vec<_> = lines.by_ref().take(50).collect();
    let second = open(dir.path());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(second.err().unwrap().to_string().contains("another process is using"));

    let store = open(dir.path()).unwrap();
    assert_eq!(acknowledged.len(), 50);
    for name in acknowledged {
        assert_eq!(store.read(&id(&name), ReadOp::default().data(0..9)).await.unwrap().data, name);
    }
}
