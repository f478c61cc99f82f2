//! Several processes on one account at once, with random faults. A seed replays its run.

use std::collections::BTreeMap;
use std::time::Duration;

use objects::{Faults, Random, SeededRandom};
use store::testing::{self, Cluster, Process};
use store::{Error, MailboxId, SystemFlag, Uid};

use crate::support::*;

type Deliveries = Vec<(Vec<u8>, Result<Uid, Error>)>;

async fn connection(process: &Process, name: String, seed: u64, mailboxes: [MailboxId; 2]) -> Deliveries {
    let random = SeededRandom::new(seed);
    let account = alice(process);
    let open = mailboxes.map(|id| account.open(id));
    let mut newest = [Default::default(); 2];
    let mut deliveries = Vec::new();
    for step in 0..40 {
        let side = random.next_u64() as usize % 2;
        let view = match open[side].view().await {
            Err(Error::Unavailable(_)) => continue,
            view => view.unwrap(),
        };
        let now = (view.mailbox.highest_modseq, view.mailbox.uid_next);
        assert!(
            now.0 >= newest[side] && view.entries.iter().all(|entry| entry.modseq() <= now.0 && entry.uid() < now.1)
        );
        let unseen = view.entries.iter().filter(|entry| !entry.flags().has(SystemFlag::Seen)).count();
        assert_eq!(unseen, view.mailbox.unseen as usize, "a view is of one moment");
        newest[side] = now.0;

        let some: Vec<Uid> =
            view.entries.iter().map(|entry| entry.uid()).filter(|_| random.next_u64().is_multiple_of(8)).collect();
        let result = match random.next_u64() % 10 {
            0 => open[side].update_flags(&some, &add(SystemFlag::Seen)).await.map(drop),
            1 => open[side].update_flags(&some, &add(SystemFlag::Deleted)).await.map(drop),
            2 => open[side].expunge(None).await.map(drop),
            3 => open[side].move_to(&some, mailboxes[1 - side]).await.map(drop),
            4 => {
                testing::empty_caches(&process.store);
                account.mailboxes().await.map(drop)
            }
            _ => {
                let bytes = mail(format!("{name}-{step}"));
                let result = deliver(process, &bytes).await;
                deliveries.push((bytes, result.clone()));
                result.map(drop)
            }
        };
        assert!(matches!(result, Ok(()) | Err(Error::Unavailable(_) | Error::OutcomeUnknown)), "{result:?}");
    }
    deliveries
}

async fn run(seed: u64, faults: Faults) -> Deliveries {
    let cluster = Cluster::new(seed);
    let mut processes = Vec::new();
    for _ in 0..3 {
        processes.push(cluster.start(small()).await.unwrap());
    }
    let mailboxes = [INBOX, alice(&processes[0]).create_mailbox(&path("Other")).await.unwrap()];
    for process in &processes {
        process.client.set_faults(faults.clone());
        // Short, so that others are still at work when a late write lands.
        process.client.set_timeout(Duration::from_millis(300));
    }
    let connections = (0..9).map(|n| connection(&processes[n % 3], format!("c{n}"), seed * 100 + n as u64, mailboxes));
    let deliveries = futures::future::join_all(connections).await.concat();
    tokio::time::sleep(Duration::from_secs(600)).await;

    let account = alice(&cluster.start(small()).await.unwrap());
    let mut stored = [contents(&account, mailboxes[0]).await, contents(&account, mailboxes[1]).await].concat();
    for removed in account.removed(0, usize::MAX).await.unwrap() {
        stored.push(testing::read(&account, removed.entry.message()).await.unwrap());
    }
    let mut owners = BTreeMap::new();
    for (bytes, result) in &deliveries {
        let copies = stored.iter().filter(|held| *held == bytes).count();
        match result {
            Ok(uid) => assert!(copies == 1 && owners.insert(*uid, bytes).is_none(), "{uid:?}: {copies} copies"),
            Err(Error::OutcomeUnknown) => assert!(copies <= 1),
            Err(_) => assert_eq!(copies, 0),
        }
    }
    close(&cluster).await;
    deliveries
}

fn unreliable() -> Faults {
    Faults { fail: 0.02, land_late: 0.02, lose_reply: 0.02, lose_notify: 0.2, ..with_latency() }
}

#[tokio::test(start_paused = true)]
async fn contention_alone_fails_no_delivery() {
    assert!(run(1, with_latency()).await.iter().all(|(_, result)| result.is_ok()));
}

#[tokio::test(start_paused = true)]
async fn nothing_acknowledged_is_lost_or_doubled() {
    let seeds = std::env::var("SHARDPOST_TEST_SEEDS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let deliveries = run(seed, unreliable()).await;
        assert!(deliveries.iter().filter(|(_, result)| result.is_ok()).count() > 100);
    }
}
