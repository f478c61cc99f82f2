use tempfile::TempDir;

use super::*;
use crate::{Comparison, KeyRange, Random, SeededRandom, Simulated, SystemClock, WriteStep};

fn open(dir: &Path, generation_bytes: u64) -> Result<Embedded, Error> {
    Embedded::with_generations_of(generation_bytes, dir, Arc::new(SystemClock))
}

fn id(name: impl ToString) -> ObjectId {
    ObjectId::new(&Pool::new("any"), &Namespace::new("n"), name.to_string())
}

async fn data(store: &Embedded, name: impl ToString) -> Result<Bytes, Error> {
    Ok(store.read(&id(name), ReadOp::default().data(0..1 << 20)).await?.data)
}

/// The folder as a crash would leave it. No generation may be settling.
fn copy_of(dir: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for name in ["objects.redb", "log.0", "log.1"] {
        std::fs::copy(dir.join(name), copy.path().join(name)).unwrap();
    }
    copy
}

fn any_write(random: &SeededRandom) -> WriteOp {
    let (below, mut op) = (|end: u64| random.next_u64() % end, WriteOp::default());
    let key = || format!("k{:02}", below(30));
    for _ in 0..=below(3) {
        op = match below(20) {
            0 => return op.then(WriteStep::Remove),
            1 => op.then(WriteStep::ClearKeys),
            2..=4 => op.then(WriteStep::RemoveKeyRange { start: key(), end: key() }),
            5..=7 => op.remove_keys(vec![key(), key()]),
            8..=9 => op.write_full(vec![below(256) as u8; below(100) as usize]),
            10 if op.steps.is_empty() => op.compare_key(key(), Comparison::Equal, ""),
            _ => op.set_keys((0..4).map(|_| (key(), vec![below(256) as u8; below(40) as usize].into())).collect()),
        };
    }
    op
}

#[tokio::test]
async fn it_agrees_with_the_simulation_through_generations_and_restarts() {
    let (dir, random) = (TempDir::new().unwrap(), SeededRandom::new(1));
    let model = Simulated::new(1);
    model.add_pool(&Pool::new("any"));
    let mut store = open(dir.path(), 4 << 10).unwrap();
    for round in 1..=1500 {
        let (object, op) = (id(random.next_u64() % 6), any_write(&random));
        let (ours, theirs) = (store.write(&object, op.clone()).await, model.write(&object, op).await);
        assert_eq!(ours.map(drop), theirs.map(drop), "round {round}");
        if round % 333 == 0 {
            drop(store);
            store = open(dir.path(), 4 << 10).unwrap();
        }

        let after = format!("k{:02}", random.next_u64() % 30);
        let range = KeyRange { prefix: "k".into(), after, max: 1 + random.next_u64() as usize % 12 };
        let read = ReadOp::default().keys((0..30).map(|key| format!("k{key:02}"))).range(range).data(3..200).size();
        let seen = async |objects: &dyn Objects| {
            let reply = objects.read(&object, read.clone()).await;
            let page = objects.list(&object.pool, None, Some(ListCursor::at(&object)), 2).await.unwrap();
            (reply.map(|reply| (reply.values, reply.pages, reply.data, reply.size)), page.objects, page.next)
        };
        assert_eq!(seen(&store).await, seen(&model).await, "round {round}");
    }
}

#[tokio::test]
async fn a_preparation_is_seen_and_durable_with_the_next_write() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path(), GENERATION_BYTES).unwrap();
    store.write(&id("blob"), WriteOp::preparation().write_full("mail")).await.unwrap();
    assert_eq!(data(&store, "blob").await, Err(Error::NotFound));

    store.write(&id("commit"), WriteOp::default().create()).await.unwrap();
    assert_eq!(data(&store, "blob").await.unwrap(), "mail");
    let crashed = copy_of(dir.path());
    assert_eq!(data(&open(crashed.path(), GENERATION_BYTES).unwrap(), "blob").await.unwrap(), "mail");
}

#[tokio::test]
async fn preparations_alone_do_not_fill_the_queue() {
    let dir = TempDir::new().unwrap();
    let (store, chunk) = (open(dir.path(), GENERATION_BYTES).unwrap(), Bytes::from(vec![7; 4 << 20]));
    for number in 0..=QUEUED_BYTES / chunk.len() {
        store.write(&id(number), WriteOp::preparation().write_full(chunk.clone())).await.unwrap();
    }
    assert_eq!(data(&store, 0).await.unwrap(), chunk[..1 << 20]);
}

fn refusal(dir: &Path) -> String {
    open(dir, GENERATION_BYTES).err().unwrap().to_string()
}

#[tokio::test]
async fn a_torn_last_frame_is_dropped_and_damage_before_it_is_refused() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path(), GENERATION_BYTES).unwrap();
    let mut ends = Vec::new();
    for name in ["first", "second", "third"] {
        store.write(&id(name), WriteOp::default().write_full(name)).await.unwrap();
        ends.push(dir.path().join("log.1").metadata().unwrap().len() as usize);
    }
    let with_a_flip_at = |at: usize| {
        let copy = copy_of(dir.path());
        let mut log = std::fs::read(copy.path().join("log.1")).unwrap();
        log[at] ^= 0x80;
        std::fs::write(copy.path().join("log.1"), log).unwrap();
        copy
    };
    let torn = with_a_flip_at(ends[2] - 1);
    let reopened = open(torn.path(), GENERATION_BYTES).unwrap();
    assert_eq!(data(&reopened, "second").await.unwrap(), "second");
    assert_eq!(data(&reopened, "third").await, Err(Error::NotFound));
    // Each field of the header, and the deltas.
    for at in (ends[0] + 7..ends[1]).step_by(8) {
        assert!(refusal(with_a_flip_at(at).path()).contains("fails its checksum"), "{at}");
    }
}

#[tokio::test]
async fn files_that_do_not_belong_together_are_refused() {
    let dir = TempDir::new().unwrap();
    drop(open(dir.path(), 1).unwrap());
    let (old, store) = (copy_of(dir.path()), open(dir.path(), 1).unwrap());
    let opened = copy_of(dir.path());
    for name in ["first", "second"] {
        store.write(&id(name), WriteOp::default().write_full(name)).await.unwrap();
    }
    drop(store);
    let changed = |change: &dyn Fn(&Path) -> std::io::Result<()>| {
        let copy = copy_of(dir.path());
        change(copy.path()).unwrap();
        refusal(copy.path())
    };
    let database_of =
        |from: &TempDir, to: &Path| std::fs::copy(from.path().join("objects.redb"), to.join("objects.redb"));
    assert!(changed(&|dir| std::fs::remove_file(dir.join("log.1"))).contains("log.1 is part of"));
    assert!(changed(&|dir| std::fs::remove_file(dir.join("objects.redb"))).contains("but not its objects.redb"));
    assert!(changed(&|dir| database_of(&old, dir).map(drop)).contains("newer than its database"));
    let cut = |dir: &Path| database_of(&opened, dir).and_then(|_| std::fs::write(dir.join("log.1"), ""));
    assert!(changed(&cut).contains("lacks its end"));
}

#[tokio::test]
async fn after_a_clean_stop_a_log_that_is_cut_anywhere_is_refused() {
    let dir = TempDir::new().unwrap();
    let store = open(dir.path(), GENERATION_BYTES).unwrap();
    for name in ["first", "second"] {
        store.write(&id(name), WriteOp::default().write_full(name)).await.unwrap();
    }
    drop(store);
    let log = std::fs::read(dir.path().join("log.1")).unwrap();
    for len in [0, log.len() / 2, log.len() - 1] {
        let copy = copy_of(dir.path());
        std::fs::write(copy.path().join("log.1"), &log[..len]).unwrap();
        assert!(refusal(copy.path()).contains("when the server stopped"), "{len}");
    }
    for _ in 0..2 {
        assert_eq!(data(&open(dir.path(), GENERATION_BYTES).unwrap(), "second").await.unwrap(), "second");
    }
}
