//! Requests whose bodies do not come.

use std::sync::Arc;
use std::time::Duration;

use admin::{Api, RollCall, SmokeTester, Socket};
use objects::{SeededRandom, SimulatedClock};
use store::testing::Cluster;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

#[tokio::test]
async fn a_stalled_body_is_given_up_and_large_steps_take_turns() {
    let (cluster, folder, random) = (Cluster::new(1), tempfile::tempdir().unwrap(), Arc::new(SeededRandom::new(1)));
    let (store, path) = (cluster.start(Default::default()).await.unwrap().store, folder.path().join("socket"));
    let board = jobs::Board::open(store.clone(), random.clone()).await.unwrap();
    let roll_call = RollCall::open(store.clone(), random.clone(), Default::default(), "host".into()).await.unwrap();
    let clock = Arc::new(SimulatedClock::starting_at(store.now()));
    let smoke_tester = SmokeTester::new(store.clone(), None, clock, random, "host".into());
    let api = Api::new(store, board, roll_call, smoke_tester);
    tokio::spawn(Socket::bind(&path).unwrap().serve(api, CancellationToken::new()));

    let announce = async |target: &str, length: u64| {
        let mut stream = BufReader::new(UnixStream::connect(&path).await.unwrap());
        let head = format!("Host: a\r\nExpect: 100-continue\r\nContent-Length: {length}");
        stream.write_all(format!("POST /v1/{target} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).await.unwrap();
        stream
    };
    let is_asked_for = async |stream: &mut BufReader<UnixStream>| {
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        assert_eq!(line, "HTTP/1.1 100 Continue\r\n");
    };
    let transfer = "account/transfer?account=alice";
    let mut first = announce(transfer, 2 << 30).await;
    is_asked_for(&mut first).await;
    let mut second = announce(transfer, 100 << 20).await;
    let mut small = [announce(transfer, 9).await, announce("jobs", 9).await, announce("imports", 9).await];
    for stream in &mut small {
        is_asked_for(stream).await;
    }

    // Only now, or the clock would run ahead of the sockets.
    tokio::time::pause();
    assert!(tokio::time::timeout(Duration::from_secs(1), second.fill_buf()).await.is_err());
    for mut stream in small.into_iter().chain([first]) {
        let mut rest = String::new();
        stream.read_to_string(&mut rest).await.unwrap();
        assert!(rest.starts_with("\r\nHTTP/1.1 408"), "{rest}");
    }
    is_asked_for(&mut second).await;
}
