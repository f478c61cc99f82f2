//! What operations cost, in RADOS operations.

use store::testing::{self, Process};
use store::{Settings, SystemFlag};

use crate::support::*;

/// Operations of `work` and of all that it starts in the background. None may be a listing.
async fn cost(process: &Process, work: impl Future) -> u64 {
    process.store.settle().await;
    let before = process.meter.counts();
    work.await;
    process.store.settle().await;
    assert_eq!(process.meter.counts().listings, before.listings);
    process.meter.counts().total() - before.total()
}

#[tokio::test(start_paused = true)]
async fn a_cold_delivery_takes_at_most_seven_operations_with_checkpoints() {
    let (_, process, _) = two(Settings::default()).await;
    let accounts = ["a", "b", "c", "d", "e"];
    for name in accounts {
        account(&process, name).usage().await.unwrap();
    }
    let deliveries = async {
        for n in 0..1000 {
            testing::empty_caches(&process.store);
            append(&process, &account(&process, accounts[n % 5]), INBOX, &mail(n)).await.unwrap();
            process.store.settle().await;
        }
    };
    let total = cost(&process, deliveries).await;
    println!("{total} operations for 1,000 cold deliveries");
    assert!(total <= 7000);
}

#[tokio::test(start_paused = true)]
async fn sixteen_deliveries_at_once_take_at_most_three_operations_each() {
    let (_, process, _) = two(Settings::default()).await;
    alice(&process).usage().await.unwrap();
    process.client.set_faults(with_latency());
    let process = &process;
    let connections = (0..16).map(|connection| async move {
        for n in 0..64 {
            deliver(process, &mail(connection * 100 + n)).await.unwrap();
        }
    });
    let total = cost(process, futures::future::join_all(connections)).await;
    println!("{total} operations for 1,024 deliveries on 16 connections");
    assert!(total <= 3 * 1024);
}

#[tokio::test(start_paused = true)]
async fn many_mailboxes_do_not_slow_a_delivery() {
    let (_, process, _) = two(Settings::default()).await;
    for n in 0..1500 {
        alice(&process).create_mailbox(&path(&format!("folder{n}"))).await.unwrap();
    }
    testing::checkpoint(&alice(&process)).await.unwrap();
    testing::empty_caches(&process.store);
    assert_eq!(cost(&process, async { deliver(&process, &mail(1)).await.unwrap() }).await, 6);
    assert_eq!(alice(&process).mailboxes().await.unwrap().iter().count(), 1505);
}

#[tokio::test(start_paused = true)]
async fn looking_again_is_one_read_whatever_another_process_did() {
    let (_, writer, reader) = two(Settings::default()).await;
    let uids = fill(&writer, INBOX, 100).await;
    let (account, inbox) = (alice(&reader), alice(&reader).open(INBOX));
    assert_eq!(cost(&reader, inbox.view()).await, 2);
    account.mailboxes().await.unwrap();
    deliver(&writer, &mail("new")).await.unwrap();

    assert_eq!(cost(&reader, inbox.view()).await, 1);
    assert_eq!(cost(&reader, account.mailboxes()).await, 1);
    let numbers: Vec<_> = (1..=101).map(store::MessageNumber).collect();
    assert_eq!(cost(&reader, account.descriptions(&numbers)).await, 1);
    // The commit and its notify.
    assert_eq!(cost(&reader, inbox.update_flags(&uids, &add(SystemFlag::Seen))).await, 2);
}
