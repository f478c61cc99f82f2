//! Connecting, reconnecting and outages.

use std::process::Command;
use std::time::Duration;

use objects::LockMode::{Acquire, Renew};
use objects::{Error, Lock, Namespace, ObjectId, Objects, Pool, Rados, RadosConfig, ReadOp};
use tempfile::NamedTempFile;

use crate::fixture::{SHORT_TIMEOUT, eventually, is_refused, next, op, unique};
use crate::lab::{Lab, run};
use crate::locks::lock;

fn new_object() -> ObjectId {
    ObjectId::new(&Pool::new("shardpost-index"), &Namespace::new(&unique("conformance")), "o")
}

/// As in a pod: no configuration file, and the key by itself.
fn bare_config(lab: &Lab, user: &str, key: &NamedTempFile) -> RadosConfig {
    let mon_host = run(Command::new("ceph-conf").arg("-c").arg(lab.dir.join("ceph.conf")).arg("mon_host"));
    let key_file = Some(key.path().to_owned());
    RadosConfig { mon_host: Some(mon_host), key_file, user: user.to_owned(), ..RadosConfig::default() }
}

fn issue_key(lab: &Lab, user: &str, file: &NamedTempFile) {
    let name = format!("client.{user}");
    let key =
        lab.ceph(&["auth", "get-or-create-key", &name, "mon", "allow r", "osd", "allow rwx pool=shardpost-index"]);
    std::fs::write(file, key).unwrap();
}

#[tokio::test]
#[ignore = "needs the Ceph lab"]
async fn a_failed_connect_says_why() {
    let (lab, key) = (Lab::enter().await, NamedTempFile::new().unwrap());
    let failure = async |config| Rados::connect(config).await.err().unwrap().to_string();
    std::fs::write(&key, run(Command::new("ceph-authtool").arg("--gen-print-key"))).unwrap();
    let wrong_key = bare_config(&lab, "shardpost", &key);
    assert!(failure(wrong_key.clone()).await.contains("rejected the key of client.shardpost"));

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mon_host = Some(format!("v2:{}", silent.local_addr().unwrap()));
    let absent = RadosConfig { mon_host, timeout: SHORT_TIMEOUT, ..wrong_key.clone() };
    assert!(failure(absent).await.contains("no Ceph monitor answered"));

    let secret = std::fs::read_to_string(&key).unwrap().trim().to_owned();
    let as_user = RadosConfig { user: secret.clone(), ..wrong_key.clone() };
    let as_monitor = RadosConfig { mon_host: Some(secret.clone()), ..wrong_key.clone() };
    for why in [failure(as_user).await, failure(as_monitor).await] {
        assert!(why.contains("swapped") && !why.contains(&secret), "{why}");
    }
    for text in ["not a key".to_owned(), format!("\"{secret}\""), format!("key = {secret}")] {
        std::fs::write(&key, text).unwrap();
        assert!(failure(wrong_key.clone()).await.contains("must hold only the key"));
    }
    let missing = RadosConfig { keyring: Some(lab.dir.join("absent")), ..lab.config() };
    assert!(failure(missing).await.contains("absent: No such file"));
    assert!(failure(RadosConfig::default()).await.contains("monitors' addresses"));
}

#[tokio::test]
#[ignore = "needs the Ceph lab"]
async fn a_new_key_takes_over_under_live_watches_and_locks() {
    let (lab, key, user, id) = (Lab::enter().await, NamedTempFile::new().unwrap(), unique("rotating"), new_object());
    issue_key(&lab, &user, &key);
    let client = Rados::connect(bare_config(&lab, &user, &key)).await.unwrap();
    let other = Rados::connect(lab.config()).await.unwrap();
    let forbidden = ObjectId { pool: Pool::new("shardpost-data"), ..id.clone() };
    assert!(is_refused(&client.read(&forbidden, ReadOp::default()).await));
    let never_renewed = Lock { name: "second".to_owned(), ..lock("mine") };
    client.lock(&id, &lock("mine"), Acquire).await.unwrap();
    client.lock(&id, &never_renewed, Acquire).await.unwrap();
    let mut watch = client.watch(&id).await.unwrap();

    for _ in 0..2 {
        lab.ceph(&["auth", "rm", &format!("client.{user}")]);
        assert!(is_refused(&client.reconnect().await));
        issue_key(&lab, &user, &key);
        let writes = futures::future::join_all((0..200).map(|n| client.write(&id, op().set_key(n.to_string(), ""))));
        let (writes, reconnected) = tokio::join!(writes, client.reconnect());
        assert!(reconnected.is_ok() && writes.iter().all(Result::is_ok));
        assert_eq!(next(&mut watch).await.unwrap(), "");
        assert_eq!(other.lock(&id, &lock("theirs"), Acquire).await, Err(Error::LockBusy));
        assert_eq!(client.lock(&id, &lock("mine"), Acquire).await, Err(Error::LockBusy));
        client.lock(&id, &lock("mine"), Renew).await.unwrap();
        assert_eq!(other.lock(&id, &lock("theirs"), Acquire).await, Err(Error::LockBusy));
    }

    eventually(async || watchers(&lab, &id) == 1).await;
    other.notify(&id, "moved".into()).await.unwrap();
    assert_eq!(next(&mut watch).await.unwrap(), "moved");
    for held in [lock("mine"), never_renewed] {
        client.unlock(&id, &held).await.unwrap();
        other.lock(&id, &Lock { cookie: "theirs".to_owned(), ..held }, Acquire).await.unwrap();
    }
    drop(watch);
    eventually(async || watchers(&lab, &id) == 0).await;
}

fn watchers(lab: &Lab, id: &ObjectId) -> usize {
    let arguments = ["-p", id.pool.as_str(), "-N", id.namespace.as_str(), "listwatchers", &id.name];
    run(Command::new("rados").arg("-c").arg(lab.dir.join("ceph.conf")).args(arguments)).lines().count()
}

#[tokio::test]
#[ignore = "needs the Ceph lab"]
async fn a_reconnect_revives_neither_a_lock_nor_a_pool() {
    let (lab, id, pool) = (Lab::enter().await, new_object(), Pool::new(&unique("doomed")));
    let client = Rados::connect(lab.admin_config()).await.unwrap();
    let in_pool = ObjectId { pool: pool.clone(), ..id.clone() };
    let brief = Lock { time_to_live: Duration::from_millis(100), ..lock("mine") };
    lab.ceph(&["osd", "pool", "create", pool.as_str(), "2", "2"]);
    client.write(&in_pool, op().create()).await.unwrap();
    client.lock(&id, &brief, Acquire).await.unwrap();
    tokio::time::sleep(brief.time_to_live * 2).await;
    lab.delete_pool(&pool);
    lab.ceph(&["osd", "pool", "create", pool.as_str(), "2", "2"]);

    client.reconnect().await.unwrap();
    assert_eq!(client.lock(&id, &brief, Renew).await, Err(Error::LockLost));
    assert_eq!(client.read(&in_pool, ReadOp::default()).await.err(), Some(Error::NoSuchPool(pool.clone())));
    lab.delete_pool(&pool);
}

#[tokio::test]
#[ignore = "needs the Ceph lab"]
async fn a_watch_outlives_a_restart_of_its_osd() {
    let (lab, id) = (Lab::enter().await, new_object());
    let client = Rados::connect(lab.config()).await.unwrap();
    client.write(&id, op().create()).await.unwrap();
    let mut watch = client.watch(&id).await.unwrap();
    let (script, osd) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../../e2e/lab/ceph"), lab.primary(&id));
    for verb in ["stop-osd", "start-osd"] {
        run(Command::new(script).arg(verb).arg(&lab.dir).arg(&osd));
    }
    client.write(&id, op().set_key("k", "v")).await.unwrap();
    client.notify(&id, "still there".into()).await.unwrap();
    assert_eq!(next(&mut watch).await.unwrap(), "still there");
}

#[test]
#[ignore = "needs the Ceph lab"]
fn a_dead_watcher_does_not_fail_a_notify() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let id = new_object();
    // The runtime ends under the watch, so nothing removes it from the OSD.
    let (lab, _watch) = runtime().block_on(async {
        let lab = Lab::enter().await;
        let client = Rados::connect(lab.config()).await.unwrap();
        client.write(&id, op().create()).await.unwrap();
        (lab, client.watch(&id).await.unwrap())
    });
    assert_eq!(watchers(&lab, &id), 1);
    runtime().block_on(async {
        let client = Rados::connect(lab.config()).await.unwrap();
        let mut alive = client.watch(&id).await.unwrap();
        assert_eq!(client.notify(&id, "x".into()).await, Ok(()));
        assert_eq!(next(&mut alive).await.unwrap(), "x");
    });
}
