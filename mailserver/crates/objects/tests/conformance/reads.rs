use bytes::Bytes;
use objects::{Error, MAX_RANGE_KEYS, ReadOp, WriteStep};

use crate::fixture::{Fixture, op, range, set_xattr};

fn entries(keys: impl IntoIterator<Item = impl ToString>) -> Vec<(String, Bytes)> {
    keys.into_iter().map(|key| (key.to_string(), Bytes::from(key.to_string()))).collect()
}

pub async fn one_read_returns_every_part(f: Fixture) {
    assert_eq!(f.read("o", ReadOp::default()).await.unwrap_err(), Error::NotFound);
    let everything = || ReadOp::default().keys(["a", "b", "c"]).range(range("", "", 9)).data(0..99).xattrs().size();
    assert_eq!(f.read("o", everything()).await.unwrap_err(), Error::NotFound);

    let write = op().set_key("a", &b"\0\xff"[..]).set_key("b", "").write_full("data");
    let version = f.write("o", write.then(set_xattr("x", b"\0y")).then(set_xattr("empty", b""))).await.unwrap();
    let reply = f.read("o", everything()).await.unwrap();
    let stored = vec![("a".to_owned(), Bytes::from_static(b"\0\xff")), ("b".to_owned(), Bytes::new())];
    assert_eq!((reply.version, reply.size, &*reply.data), (version, Some(4), &b"data"[..]));
    assert_eq!(Vec::from_iter(reply.values), stored);
    assert_eq!((&reply.pages[0].entries, reply.pages[0].more), (&stored, false));
    assert_eq!(Vec::from_iter(reply.xattrs), [("empty".into(), Bytes::new()), ("x".into(), "\0y".into())]);

    let bare = f.read("o", ReadOp::default()).await.unwrap();
    assert_eq!((bare.version, bare.size), (version, None));
    assert!(bare.values.is_empty() && bare.data.is_empty() && bare.xattrs.is_empty());
}

pub async fn data_is_read_by_range(f: Fixture) {
    let data: Bytes = (0..300_000u32).map(|n| (n % 251) as u8).collect();
    for pool in [&f.pool, &f.erasure_coded_pool] {
        let id = objects::ObjectId::new(pool, &f.namespace, "o");
        f.objects.write(&id, op().write_full(data.clone())).await.unwrap();
        for (asked, given) in [
            (0..u64::MAX, 0..300_000),
            (65_000..140_000, 65_000..140_000),
            (65_472..130_944, 65_472..130_944),
            (299_999..400_000, 299_999..300_000),
            (7..7, 0..0),
            (0..0, 0..0),
            (300_000..300_001, 0..0),
            (u64::MAX - 1..u64::MAX, 0..0),
        ] {
            let reply = f.objects.read(&id, ReadOp::default().data(asked.clone())).await.unwrap();
            assert!(reply.data == data[given], "{asked:?} in {pool}");
        }
        for shorter in ["short", ""] {
            f.objects.write(&id, op().write_full(shorter)).await.unwrap();
            let reply = f.objects.read(&id, ReadOp::default().data(0..300_000).size()).await.unwrap();
            assert_eq!((reply.data, reply.size), (shorter.into(), Some(shorter.len() as u64)));
        }
    }
}

pub async fn each_range_stops_at_its_own_cap(f: Fixture) {
    let all = entries((0..2500).map(|n| format!("k{n:04}")));
    f.write("o", op().set_keys(all.clone())).await.unwrap();
    let read = ReadOp::default().keys(all.iter().map(|(key, _)| key));
    let read = read.range(range("", "", usize::MAX)).range(range("k", "k1023", 5000)).range(range("k", "k2047", 5000));
    let reply = f.read("o", read).await.unwrap();
    assert_eq!(reply.values.len(), 2500);
    let shape: Vec<_> = reply.pages.iter().map(|page| (page.entries.len(), page.more)).collect();
    assert_eq!(shape, [(MAX_RANGE_KEYS, true), (MAX_RANGE_KEYS, true), (452, false)]);
    assert!(reply.pages.into_iter().flat_map(|page| page.entries).eq(all));
}

pub async fn ranges_follow_prefix_and_start(f: Fixture) {
    f.write("o", op().set_keys(entries(["a", "b", "b:1", "b:2", "c", "é"]))).await.unwrap();
    for (asked, keys, more) in [
        (range("b", "", 9), &["b", "b:1", "b:2"][..], false),
        (range("b", "a", 9), &["b", "b:1", "b:2"], false),
        (range("b", "b", 9), &["b:1", "b:2"], false),
        (range("b", "", 3), &["b", "b:1", "b:2"], false),
        (range("b", "", 2), &["b", "b:1"], true),
        (range("b", "", 0), &[], true),
        (range("b", "c", 9), &[], false),
        (range("", "b:2", 9), &["c", "é"], false),
        (range("x", "", 9), &[], false),
    ] {
        let page = f.read("o", ReadOp::default().range(asked.clone())).await.unwrap().pages.remove(0);
        assert_eq!((page.entries, page.more), (entries(keys), more), "{asked:?}");
    }
}

pub async fn keys_are_changed_in_the_order_of_the_steps(f: Fixture) {
    let between = |start: &str, end: &str| WriteStep::RemoveKeyRange { start: start.into(), end: end.into() };
    f.write("neighbour", op().set_key("b", "")).await.unwrap();
    f.write("o", op().set_keys(entries(["a", "b", "c", "d", "e"]))).await.unwrap();
    f.write("o", op().then(between("b", "d")).then(between("e", "e"))).await.unwrap();
    assert_eq!(f.keys("o").await, ["a", "d", "e"]);
    f.write("o", op().set_key("f", "").remove_keys(vec!["a".into(), "f".into(), "none".into()])).await.unwrap();
    assert_eq!(f.keys("o").await, ["d", "e"]);
    f.write("o", op().set_key("g", "").then(WriteStep::ClearKeys).set_key("h", "")).await.unwrap();
    assert_eq!(f.keys("o").await, ["h"]);
    assert_eq!(f.keys("neighbour").await, ["b"]);
}

pub async fn a_removed_object_leaves_nothing(f: Fixture) {
    let before = f.write("o", op().set_key("k", "v").write_full("data").then(set_xattr("x", b"y"))).await.unwrap();
    f.write("o", op().then(WriteStep::Remove)).await.unwrap();
    assert_eq!(f.read("o", ReadOp::default()).await.unwrap_err(), Error::NotFound);
    assert!(f.write("o", op().create_exclusive()).await.unwrap() > before);
    let reply = f.read("o", ReadOp::default().keys(["k"]).data(0..9).xattrs()).await.unwrap();
    assert!(reply.values.is_empty() && reply.data.is_empty() && reply.xattrs.is_empty());
}
