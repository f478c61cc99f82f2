use std::collections::BTreeSet;

use futures::future::join_all;
use objects::{
    Comparison, ListCursor, MAX_NAMESPACE_BYTES, MAX_OBJECT_NAME_BYTES, MAX_WRITE_BYTES, MAX_XATTR_NAME_BYTES,
    Namespace, ObjectId, ReadOp, Version, WriteStep,
};

use crate::fixture::{Fixture, is_refused, op, range, set_xattr};

pub async fn namespaces_are_apart(f: Fixture) {
    let id = |n: usize| ObjectId::new(&f.pool, &Namespace::new(&format!("{}/{n}@é", f.namespace)), "o");
    let writers = (0..64).map(|n| {
        let (objects, id) = (f.objects.clone(), id(n));
        tokio::spawn(async move { objects.write(&id, op().create_exclusive().write_full(n.to_string())).await })
    });
    assert!(join_all(writers).await.into_iter().all(|outcome| outcome.unwrap().is_ok()));
    for n in 0..64 {
        assert_eq!(f.objects.read(&id(n), ReadOp::default().data(0..9)).await.unwrap().data, n.to_string());
    }
}

pub async fn limits_are_exact(f: Fixture) {
    for excess in [0, 1] {
        let namespace = Namespace::new(&format!("{:n<1$}", f.namespace.as_str(), MAX_NAMESPACE_BYTES + excess));
        for outcome in [
            f.write(&"o".repeat(MAX_OBJECT_NAME_BYTES + excess), op().create()).await,
            f.objects.write(&ObjectId::new(&f.pool, &namespace, "o"), op().create()).await,
            f.write("o", op().then(set_xattr(&"x".repeat(MAX_XATTR_NAME_BYTES + excess), b""))).await,
        ] {
            assert!(if excess == 0 { outcome.is_ok() } else { is_refused(&outcome) }, "{outcome:?}");
        }
    }
    assert!(is_refused(&f.write("o", op().write_full(vec![0; MAX_WRITE_BYTES + 1])).await));
}

pub async fn malformed_requests_are_refused(f: Fixture) {
    f.write("o", op().create()).await.unwrap();
    let version = || WriteStep::AssertVersion(Version(1));
    for write in [
        op(),
        op().set_key("", "v"),
        op().compare_key("k", Comparison::Less, vec![0x80]),
        op().set_key("a\0b", "v"),
        op().then(set_xattr("lock.x", b"")),
        op().then(version()).then(version()),
        op().then(WriteStep::RemoveKeyRange { start: "b".into(), end: "a".into() }),
    ] {
        assert!(is_refused(&f.write("o", write.clone()).await), "{write:?}");
    }
    assert!(is_refused(&f.read("o", ReadOp::default().range(range("", "a\0", 1))).await));
    assert!(is_refused(&f.read("o\0p", ReadOp::default()).await));
    assert!(is_refused(&f.read("", ReadOp::default()).await));
    assert!(is_refused(&f.objects.list(&f.pool, Some(&Namespace::new("\x01")), None, 1).await));
    assert!(is_refused(&f.objects.list(&f.pool, None, Some(ListCursor("junk".into())), 1).await));
}

pub async fn more_operations_than_the_throttle_admits_all_finish(f: Fixture) {
    f.write("o", op().create()).await.unwrap();
    let writes = join_all((0..3000).map(|n| f.write("o", op().set_key(n.to_string(), "")))).await;
    assert_eq!(writes.into_iter().map(Result::unwrap).collect::<BTreeSet<_>>().len(), 3000);
    let reply = f.read("o", ReadOp::default().keys((0..3000).map(|n| n.to_string()))).await.unwrap();
    assert_eq!(reply.values.len(), 3000);
}

pub async fn a_listing_pages_through_everything_once(f: Fixture) {
    let elsewhere = ["", &format!("{}x", f.namespace)].map(Namespace::new);
    let mut expected = Vec::new();
    for namespace in elsewhere.iter().chain([&f.namespace]) {
        // Names of every length modulo twelve, the block of Ceph's hash.
        expected
            .extend((0..40).map(|n| ObjectId::new(&f.pool, namespace, format!("{}é{}", f.namespace, "o".repeat(n)))));
    }
    for id in &expected {
        f.objects.write(id, op().create()).await.unwrap();
    }
    expected.sort();
    let clients = [f.objects.clone(), f.another_client().await];
    for (namespace, max) in [(Some(&f.namespace), 1), (Some(&elsewhere[0]), 3), (None, 7), (None, 100_000)] {
        let (mut listed, mut from) = (Vec::new(), None);
        for client in clients.iter().cycle().take(10_000) {
            let page = client.list(&f.pool, namespace, from, max).await.unwrap();
            assert!(page.objects.len() <= max);
            listed.extend(page.objects.into_iter().filter(|id| id.name.starts_with(f.namespace.as_str())));
            from = page.next;
            if from.is_none() {
                break;
            }
        }
        listed.sort();
        let wanted = expected.iter().filter(|id| namespace.is_none_or(|namespace| id.namespace == *namespace));
        assert_eq!(listed, wanted.cloned().collect::<Vec<_>>(), "{namespace:?} by {max}");
    }
}
