use std::num::NonZeroU32;

use objects::{Objects, Random, ReadOp, SeededRandom, WriteOp, WriteStep};
use store::{Error, Settings, testing};

use crate::support::*;

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    SeededRandom::new(len as u64).fill(&mut bytes);
    bytes
}

#[tokio::test(start_paused = true)]
async fn any_bytes_come_back_whatever_the_readers_chunk_size() {
    let (cluster, writer, _) = two(small()).await;
    let sent = [0, 1, 999, 1000, 1001, 3000].map(noise);
    for bytes in &sent {
        deliver(&writer, bytes).await.unwrap();
    }
    let reader = alice(&cluster.start(Settings::default()).await.unwrap());
    assert_eq!(contents(&reader, INBOX).await, sent);

    let mut body = reader.bodies(&[store::MessageNumber(6)]).await.unwrap().remove(0).unwrap();
    assert_eq!(body.read(990..1010).await.unwrap(), sent[5][990..1000]);
    assert_eq!(body.read(2990..u64::MAX).await.unwrap(), sent[5][2990..]);
    assert!(body.read(3000..3001).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_spooled_message_is_stored_below_its_trace_headers() {
    let (_, process, _) = two(Settings { chunk_size: NonZeroU32::new(700_000).unwrap(), ..small() }).await;
    let (account, sent) = (alice(&process), [&mail("large"), &noise(2_500_000)[..]].concat());
    let content = testing::incoming(&process.store, &sent).await.unwrap();
    let trace = b"Delivered-To: alice@example.org\r\n";
    account.append(INBOX, vec![content.below_trace_headers(trace).into(), content.into()]).await.unwrap();
    assert!(contents(&account, INBOX).await == [[trace, &sent[..]].concat(), sent]);
}

#[tokio::test(start_paused = true)]
async fn text_is_compressed_and_damage_is_an_error() {
    let (cluster, process, _) = two(Settings::default()).await;
    deliver(&process, &b"the same line again\r\n".repeat(1000)).await.unwrap();
    let chunk = objects_of_alice(&cluster, &cluster.pools.data).await.remove(0);
    let stored = cluster.simulated.read(&chunk, ReadOp::default().data(0..1 << 20)).await.unwrap().data;
    assert!(stored.len() < 200);

    let account = alice(&process);
    let read = || testing::read(&account, store::MessageNumber(1));
    let mut flipped = stored.to_vec();
    flipped[15] ^= 1;
    cluster.simulated.write(&chunk, WriteOp::default().write_full(flipped)).await.unwrap();
    assert!(matches!(read().await, Err(Error::Damaged(_))));
    cluster.simulated.write(&chunk, WriteOp::default().then(WriteStep::Remove)).await.unwrap();
    assert!(matches!(read().await, Err(Error::Damaged(_))));
}
