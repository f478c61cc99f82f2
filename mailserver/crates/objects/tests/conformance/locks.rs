use std::time::Duration;

use objects::LockMode::{Acquire, Renew};
use objects::{Error, Lock, ReadOp};

use crate::fixture::{Fixture, is_refused};

pub fn lock(cookie: &str) -> Lock {
    Lock { name: "worker".to_owned(), cookie: cookie.to_owned(), time_to_live: Duration::from_secs(600) }
}

pub async fn a_lock_has_one_holder(f: Fixture) {
    let (id, mine, theirs) = (f.id("o"), lock("mine"), lock("theirs"));
    assert_eq!(f.objects.lock(&id, &mine, Renew).await, Err(Error::LockLost));
    assert_eq!(f.objects.unlock(&id, &mine).await, Err(Error::LockLost));
    f.objects.lock(&id, &mine, Acquire).await.unwrap();
    for client in [f.objects.clone(), f.another_client().await] {
        assert_eq!(client.lock(&id, &mine, Acquire).await, Err(Error::LockBusy));
        assert_eq!(client.lock(&id, &theirs, Acquire).await, Err(Error::LockBusy));
        assert_eq!(client.lock(&id, &theirs, Renew).await, Err(Error::LockLost));
        assert_eq!(client.unlock(&id, &theirs).await, Err(Error::LockLost));
    }
    f.objects.lock(&id, &Lock { name: "other".to_owned(), ..lock("theirs") }, Acquire).await.unwrap();
    f.objects.lock(&id, &mine, Renew).await.unwrap();
    f.objects.unlock(&id, &mine).await.unwrap();
    f.objects.lock(&id, &theirs, Acquire).await.unwrap();
    assert!(is_refused(&f.objects.lock(&id, &Lock { time_to_live: Duration::ZERO, ..theirs }, Renew).await));
}

pub async fn an_expired_lock_cannot_be_renewed(f: Fixture) {
    let id = f.id("o");
    let brief = Lock { time_to_live: Duration::from_millis(100), ..lock("mine") };
    f.objects.lock(&id, &lock("mine"), Acquire).await.unwrap();
    f.objects.lock(&id, &brief, Renew).await.unwrap();
    tokio::time::sleep(brief.time_to_live * 2).await;
    assert_eq!(f.objects.lock(&id, &brief, Renew).await, Err(Error::LockLost));
    assert_eq!(f.objects.unlock(&id, &brief).await, Err(Error::LockLost));
    f.objects.lock(&id, &lock("theirs"), Acquire).await.unwrap();
}

pub async fn locks_change_the_version_and_watches_do_not(f: Fixture) {
    let id = f.id("o");
    let read = async || f.read("o", ReadOp::default().xattrs()).await.unwrap();
    f.objects.lock(&id, &lock("mine"), Acquire).await.unwrap();
    let locked = read().await;
    assert!(locked.xattrs.is_empty());
    let _watch = f.objects.watch(&id).await.unwrap();
    f.objects.notify(&id, "x".into()).await.unwrap();
    assert_eq!(read().await.version, locked.version);
    f.objects.lock(&id, &lock("mine"), Renew).await.unwrap();
    assert!(read().await.version > locked.version);
}
