use bytes::Bytes;
use objects::{Error, WriteStep};

use crate::fixture::{Fixture, next, op};

pub async fn every_watcher_hears_a_notify(f: Fixture) {
    let (id, other) = (f.id("o"), f.another_client().await);
    f.write("o", op().create()).await.unwrap();
    f.write("unrelated", op().create()).await.unwrap();
    f.objects.notify(&id, "unheard".into()).await.unwrap();
    let mut own = f.objects.watch(&id).await.unwrap();
    let mut far = other.watch(&id).await.unwrap();
    f.objects.notify(&f.id("unrelated"), "elsewhere".into()).await.unwrap();
    f.objects.notify(&id, "\0first".into()).await.unwrap();
    assert_eq!(next(&mut own).await.unwrap(), "\0first");
    assert_eq!(next(&mut far).await.unwrap(), "\0first");
    drop(own);
    f.objects.notify(&id, "second".into()).await.unwrap();
    assert_eq!(next(&mut far).await.unwrap(), "second");
}

pub async fn a_watch_needs_its_object(f: Fixture) {
    let id = f.id("o");
    assert_eq!(f.objects.watch(&id).await.err(), Some(Error::NotFound));
    assert_eq!(f.objects.notify(&id, "x".into()).await, Err(Error::NotFound));
    f.write("o", op().create()).await.unwrap();
    let mut lost = f.objects.watch(&id).await.unwrap();
    f.write("o", op().then(WriteStep::Remove)).await.unwrap();
    assert_eq!(next(&mut lost).await, None);

    f.write("o", op().create()).await.unwrap();
    let mut again = f.objects.watch(&id).await.unwrap();
    f.objects.notify(&id, "x".into()).await.unwrap();
    assert_eq!((next(&mut again).await, next(&mut lost).await), (Some("x".into()), None));
}

pub async fn a_slow_watcher_learns_that_it_missed_some(f: Fixture) {
    const SENT: usize = 400;
    f.write("o", op().create()).await.unwrap();
    let mut watch = f.objects.watch(&f.id("o")).await.unwrap();
    for _ in 0..SENT {
        f.objects.notify(&f.id("o"), "x".into()).await.unwrap();
    }
    let mut heard = 0;
    while next(&mut watch).await.unwrap() != Bytes::new() {
        heard += 1;
    }
    assert!((1..SENT).contains(&heard));
    f.objects.notify(&f.id("o"), "later".into()).await.unwrap();
    assert_eq!(next(&mut watch).await.unwrap(), "later");
}
