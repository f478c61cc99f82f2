use bytes::Bytes;
use futures::future::join_all;
use objects::Comparison::{self, Equal, Greater, Less};
use objects::{Error, ReadOp, Version, WriteStep};

use crate::fixture::{Fixture, is_refused, op, set_xattr};

/// Against a stored `m\0m`.
const COMPARISONS: [(Comparison, &[u8], bool); 9] = [
    (Equal, b"m\0m", true),
    (Equal, b"m\0n", false),
    (Equal, b"m", false),
    (Less, b"m\0n", true),
    (Less, b"z", true),
    (Less, b"m\0m", false),
    (Greater, b"m", true),
    (Greater, b"m\0m", false),
    (Greater, b"n", false),
];

fn compare_xattr(name: &str, stored_is: Comparison, value: &'static [u8]) -> WriteStep {
    WriteStep::CompareXattr { name: name.to_owned(), stored_is, value: Bytes::from_static(value) }
}

fn first_guard(holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::GuardFailed { step: 0 }) }
}

pub async fn only_some_steps_create_an_object(f: Fixture) {
    for write in [
        op().then(WriteStep::AssertExists).set_key("k", "v"),
        op().compare_key("k", Equal, "").set_key("k", "v"),
        op().then(compare_xattr("x", Equal, b"")).set_key("k", "v"),
        op().remove_keys(vec!["k".into()]),
        op().then(WriteStep::RemoveKeyRange { start: "a".into(), end: "b".into() }),
        op().then(WriteStep::ClearKeys),
        op().then(WriteStep::RemoveXattr("x".into())),
        op().then(WriteStep::Remove),
    ] {
        assert_eq!(f.write("missing", write.clone()).await, Err(Error::NotFound), "{write:?}");
    }
    let creating = [op().create(), op().set_key("k", "v"), op().then(set_xattr("x", b"y")), op().write_full("")];
    for (name, write) in creating.into_iter().enumerate() {
        f.write(&name.to_string(), write).await.unwrap();
        assert_eq!(f.write(&name.to_string(), op().create_exclusive()).await, Err(Error::Exists));
        f.write(&name.to_string(), op().create().then(WriteStep::RemoveXattr("none".into()))).await.unwrap();
    }
}

pub async fn an_exclusive_create_has_one_winner(f: Fixture) {
    let outcomes = join_all((0..16u8).map(|n| f.write("o", op().create_exclusive().write_full(vec![n])))).await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(Error::Exists)).count(), 15);
    let winner = outcomes.iter().position(Result::is_ok).unwrap() as u8;
    assert_eq!(f.read("o", ReadOp::default().data(0..9)).await.unwrap().data, vec![winner]);
}

pub async fn versions_guard_a_write(f: Fixture) {
    let at = |version| op().create().then(WriteStep::AssertVersion(version)).set_key("k", "v");
    let failed = Err(Error::GuardFailed { step: 1 });
    assert_eq!(f.write("o", at(Version(1))).await, failed);
    let first = f.write("o", op().create()).await.unwrap();
    let second = f.write("o", at(first)).await.unwrap();
    assert!(second > first);
    assert_eq!(f.write("o", at(first)).await, failed);
    assert_eq!(f.write("o", at(Version(second.0 + 1))).await, failed);
    assert!(is_refused(&f.write("o", at(Version(0))).await));
    assert_eq!(f.read("o", ReadOp::default()).await.unwrap().version, second);
}

pub async fn keys_compare_bytewise(f: Fixture) {
    f.write("o", op().create().compare_key("k", Less, "a").set_key("k", "m\0m")).await.unwrap();
    for (stored_is, value, holds) in COMPARISONS {
        let outcome = f.write("o", op().compare_key("k", stored_is, value).set_key("other", "")).await;
        assert_eq!(outcome.map(drop), first_guard(holds), "{stored_is:?} {value:?}");
    }
    for (stored_is, holds) in [(Equal, true), (Greater, false), (Less, false)] {
        let outcome = f.write("o", op().compare_key("missing", stored_is, "").set_key("other", "")).await;
        assert_eq!(outcome.map(drop), first_guard(holds), "{stored_is:?}");
    }
}

pub async fn xattrs_compare_the_same_way(f: Fixture) {
    for pool in [&f.pool, &f.erasure_coded_pool] {
        let id = objects::ObjectId::new(pool, &f.namespace, "o");
        let guarded = async |guard| f.objects.write(&id, op().then(guard).write_full("x")).await.map(drop);
        assert_eq!(guarded(compare_xattr("x", Equal, b"")).await, Err(Error::NotFound));
        f.objects.write(&id, op().then(set_xattr("x", b"m\0m"))).await.unwrap();
        for (stored_is, value, holds) in COMPARISONS {
            let outcome = guarded(compare_xattr("x", stored_is, value)).await;
            assert_eq!(outcome, first_guard(holds), "{stored_is:?} {value:?} in {pool}");
        }
        assert_eq!(guarded(compare_xattr("missing", Equal, b"")).await, Ok(()));
    }
}

pub async fn the_failed_guard_is_named_and_nothing_is_written(f: Fixture) {
    let version = f.write("o", op().set_key("a", "1").set_key("b", "2").then(set_xattr("x", b"3"))).await.unwrap();
    for (a, x, b, step) in [("0", "3", "0", 1), ("1", "0", "2", 2), ("1", "3", "0", 3)] {
        let write = op().set_key("c", "").compare_key("a", Equal, a).then(compare_xattr("x", Equal, x.as_bytes()));
        let write = write.compare_key("b", Equal, b).write_full("data");
        assert_eq!(f.write("o", write).await, Err(Error::GuardFailed { step }));
    }
    let reply = f.read("o", ReadOp::default().keys(["c"]).size()).await.unwrap();
    assert_eq!((reply.version, reply.size, reply.values.len()), (version, Some(0), 0));
    assert!(f.write("new", op().create().compare_key("a", Equal, "1")).await.is_err());
    assert_eq!(f.read("new", ReadOp::default()).await.unwrap_err(), Error::NotFound);
}

pub async fn guards_see_the_object_before_the_write(f: Fixture) {
    f.write("o", op().set_key("k", "old")).await.unwrap();
    let late_guard = |value: &'static str| op().set_key("k", "new").compare_key("k", Equal, value);
    assert_eq!(f.write("o", late_guard("new")).await, Err(Error::GuardFailed { step: 1 }));
    f.write("o", late_guard("old")).await.unwrap();
}

pub async fn racing_swaps_lose_no_update(f: Fixture) {
    f.write("o", op().set_key("n", vec![0])).await.unwrap();
    let count = async || f.read("o", ReadOp::default().keys(["n"])).await.unwrap().values["n"][0];
    let add_one = async || {
        loop {
            let seen = count().await;
            match f.write("o", op().compare_key("n", Equal, vec![seen]).set_key("n", vec![seen + 1])).await {
                Ok(_) => return,
                Err(error) => assert_eq!(error, Error::GuardFailed { step: 0 }),
            }
        }
    };
    join_all((0..24).map(|_| add_one())).await;
    assert_eq!(count().await, 24);
}
