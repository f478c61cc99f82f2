use std::time::Duration;

use objects::Faults;
use store::{MailboxId, Watcher};
use tokio::time::{sleep, timeout};

use crate::support::*;

async fn wakes_within(watcher: &mut Watcher, mailbox: MailboxId, seconds: u64) -> bool {
    timeout(Duration::from_secs(seconds), watcher.changed(mailbox)).await.is_ok()
}

async fn quiet(watcher: &mut Watcher) {
    while wakes_within(watcher, INBOX, 1).await {}
}

#[tokio::test(start_paused = true)]
async fn watchers_share_one_watch_and_wake_only_for_their_mailbox() {
    let (_, writer, reader) = two(small()).await;
    let other = alice(&writer).create_mailbox(&path("Other")).await.unwrap();
    let mut watchers: Vec<Watcher> = (0..3).map(|_| alice(&reader).watch()).collect();
    watchers.push(alice(&writer).watch());
    for watcher in &mut watchers {
        quiet(watcher).await;
    }
    assert_eq!(reader.meter.counts().watches, 1);

    fill(&writer, other, 1).await;
    for watcher in &mut watchers {
        assert!(!wakes_within(watcher, INBOX, 1).await);
    }
    fill(&writer, INBOX, 1).await;
    for watcher in &mut watchers {
        assert!(wakes_within(watcher, INBOX, 1).await);
        assert!(!wakes_within(watcher, INBOX, 1).await);
    }

    let watches = || {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &reader.metrics).unwrap();
        text.lines()
            .find_map(|line| line.strip_prefix("imapceph_imap_watches{object=\"registry\"} "))
            .unwrap()
            .to_owned()
    };
    assert_eq!(watches(), "1");
    drop(watchers);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(watches(), "0");
}

#[tokio::test(start_paused = true)]
async fn a_lost_watch_is_set_again_and_a_lost_notify_only_delays() {
    let (cluster, writer, reader) = two(small()).await;
    alice(&reader).usage().await.unwrap();
    let mut watcher = alice(&reader).watch();
    quiet(&mut watcher).await;

    cluster.simulated.break_watches();
    assert!(wakes_within(&mut watcher, INBOX, 1).await);
    fill(&writer, INBOX, 1).await;
    assert!(wakes_within(&mut watcher, INBOX, 1).await);

    writer.client.set_faults(Faults { lose_notify: 1.0, ..Faults::default() });
    fill(&writer, INBOX, 1).await;
    assert!(!wakes_within(&mut watcher, INBOX, 30).await);
    assert!(wakes_within(&mut watcher, INBOX, 31).await);
}
