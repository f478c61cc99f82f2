//! What only a back end with pools and a network can show.

use std::time::Duration;

use objects::{Error, LockMode, ObjectId, Pool, ReadOp, WriteStep};

use crate::fixture::{Fixture, eventually, is_refused, next, op, range, set_xattr, unique};
use crate::locks::lock;

pub async fn an_erasure_coded_pool_holds_data_and_xattrs_but_no_keys(f: Fixture) {
    let id = ObjectId::new(&f.erasure_coded_pool, &f.namespace, "o");
    f.objects.write(&id, op().create_exclusive().write_full("data")).await.unwrap();
    for write in [op().set_key("k", "v"), op().remove_keys(vec!["k".into()]), op().then(WriteStep::ClearKeys)] {
        assert!(is_refused(&f.objects.write(&id, write).await));
    }
    f.objects.write(&id, op().then(WriteStep::Remove)).await.unwrap();
    f.objects.write(&id, op().then(set_xattr("x", b"revived"))).await.unwrap();
    let reply = f.objects.read(&id, ReadOp::default().xattrs().size().range(range("", "", 9))).await.unwrap();
    assert_eq!((&*reply.xattrs["x"], reply.size, reply.pages[0].entries.len()), (&b"revived"[..], Some(0), 0));
}

pub async fn a_full_cluster_refuses_growth_and_allows_removal(f: Fixture) {
    f.write("old", op().write_full(vec![0; 4 << 20])).await.unwrap();
    f.write("ballast", op().write_full(vec![0; 4 << 20])).await.unwrap();
    let create = async || f.write(&unique("new"), op().write_full("data")).await;
    f.backend.set_full(true);
    eventually(async || create().await == Err(Error::Full)).await;
    let read = f.read("old", ReadOp::default().size()).await;
    let key_set = f.write("old", op().set_key("k", "v")).await;
    let record = f.write("record", op().create_exclusive().set_key("k", "v")).await;
    let tombstone = f.write("tombstone", op().create().write_full("")).await;
    let removed = f.write("old", op().then(WriteStep::Remove)).await;
    f.backend.set_full(false);
    eventually(async || create().await.is_ok()).await;
    assert_eq!((read.unwrap().size, key_set.err(), removed.err()), (Some(4 << 20), None, None));
    assert_eq!((record.err(), tombstone.err()), (None, None));
}

pub async fn a_deleted_pool_never_looks_empty(f: Fixture) {
    let (pool, client) = (Pool::new(&unique("doomed")), f.another_client().await);
    let (id, gone) = (ObjectId::new(&pool, &f.namespace, "o"), Some(Error::NoSuchPool(pool.clone())));
    assert_eq!(client.read(&id, ReadOp::default()).await.err(), gone);
    f.backend.add_pool(&pool);
    client.lock(&id, &lock("mine"), LockMode::Acquire).await.unwrap();
    let mut watch = client.watch(&id).await.unwrap();
    f.backend.delete_pool(&pool);
    for made_again in [false, true] {
        if made_again {
            f.backend.add_pool(&pool);
        }
        eventually(async || client.read(&id, ReadOp::default()).await.is_err()).await;
        assert_eq!(client.read(&id, ReadOp::default().keys(["k"])).await.err(), gone);
        assert_eq!(client.write(&id, op().create()).await.err(), gone);
        assert_eq!(client.watch(&id).await.err(), gone);
        assert_eq!(client.notify(&id, "x".into()).await.err(), gone);
        assert_eq!(client.lock(&id, &lock("mine"), LockMode::Renew).await.err(), gone);
        assert_eq!(client.list(&pool, None, None, 9).await.err(), gone);
    }
    assert_eq!(next(&mut watch).await, None);
    assert_eq!(f.another_client().await.read(&id, ReadOp::default()).await.err(), Some(Error::NotFound));
    f.backend.delete_pool(&pool);
}

pub async fn a_write_can_land_after_its_time_out(f: Fixture) {
    let id = f.id("o");
    f.write("o", op().set_key("before", "")).await.unwrap();
    let (client, stall) = f.backend.stalling_client(&id).await;
    stall(true);
    let dropped = client.write(&id, op().set_key("dropped", ""));
    let dropped = tokio::time::timeout(Duration::from_millis(500), dropped).await;
    let read = ReadOp::default().keys(["before"]).range(range("", "", 9)).data(0..9).xattrs();
    let (read, written) = tokio::join!(client.read(&id, read), client.write(&id, op().set_key("timed out", "")));
    stall(false);
    assert!(dropped.is_err());
    assert_eq!((read.err(), written.err()), (Some(Error::TimedOut), Some(Error::TimedOut)));
    eventually(async || f.keys("o").await == ["before", "dropped", "timed out"]).await;
}
