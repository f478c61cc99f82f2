use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::harness::{CHUNK, Site, numbered};

#[tokio::test(start_paused = true)]
async fn commands_take_few_operations() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&numbered(300)).await;
    store::testing::checkpoint(&site.alice()).await.unwrap();
    client.ok("NOOP").await;
    for (command, most) in [
        ("NOOP", 1),
        ("UID FETCH 1:* (FLAGS RFC822.SIZE)", 1),
        ("SEARCH UNSEEN", 1),
        ("STATUS INBOX (MESSAGES UNSEEN)", 1),
        ("LIST \"\" INBOX/*", 1),
        // The second looks for shared mailboxes.
        ("LIST \"\" * RETURN (STATUS (MESSAGES UNSEEN SIZE MAILBOXID))", 2),
        ("SORT (REVERSE ARRIVAL) UTF-8 ALL", 1),
        ("SORT (SUBJECT DISPLAYFROM DATE) UTF-8 ALL", 3),
        ("THREAD REFERENCES UTF-8 ALL", 3),
        ("FETCH 1:* (PREVIEW EMAILID)", 3),
        ("FETCH 1:* (ENVELOPE BODYSTRUCTURE)", 3),
        ("SEARCH SUBJECT 7", 3),
        ("FETCH 1 BODY.PEEK[]", 3),
        ("FETCH 2 (BODY.PEEK[HEADER] BODY.PEEK[TEXT])", 4),
        // Its bytes are in the cache by now.
        ("FETCH 2 BODY.PEEK[]", 2),
        ("SELECT INBOX", 1),
        ("STORE 1:* +FLAGS.SILENT \\Seen", 3),
        ("FETCH 1 BODY[]", 3),
    ] {
        let process = &site.processes[0];
        process.store.settle().await;
        let before = process.meter.counts().total();
        client.ok(command).await;
        let cost = process.meter.counts().total() - before;
        assert!(cost <= most, "{command} took {cost} operations");
    }
}

#[tokio::test(start_paused = true)]
async fn slices_of_a_message_share_the_read_of_their_chunk() {
    const SLICE: usize = CHUNK as usize / 16;
    let site = Site::new().await;
    let large = |name| (0..50_000).map(|line| format!("{name} {line:06}\r\n")).collect::<String>().into_bytes();
    let messages = [large('a'), large('b')];
    let mut client = site.inbox_with(&messages).await;
    let mut fetch = async |uid: usize, at: usize| {
        let before = site.processes[0].meter.counts().total();
        let bytes = client.literal(&format!("UID FETCH {uid} BODY.PEEK[]<{at}.{SLICE}>")).await;
        assert_eq!(Some(&bytes[..]), messages[uid - 1][at..].chunks(SLICE).next());
        site.processes[0].meter.counts().total() - before
    };
    fetch(1, SLICE).await;
    for slice in 2..=messages[0].len() / SLICE {
        // One operation looks for changes to the mailbox.
        assert_eq!(fetch(1, slice * SLICE).await, if slice == 16 { 2 } else { 1 }, "slice {slice}");
    }
    for uid in [1, 2, 1] {
        assert!(fetch(uid, SLICE).await > 1);
    }
}

#[tokio::test(start_paused = true)]
async fn metrics_name_only_known_commands() {
    let site = Site::new().await;
    let mut client = site.log_in(0).await;
    client.refused("MADEUP", "BAD …").await;
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &site.processes[0].metrics).unwrap();
    for line in [
        "imapceph_imap_connections 1",
        r#"imapceph_imap_logins_total{result="ok"} 1"#,
        r#"imapceph_imap_commands_total{command="invalid",result="BAD"} 1"#,
        r#"imapceph_imap_command_seconds_count{command="LOGIN"} 1"#,
    ] {
        assert!(text.contains(line), "{line}");
    }
    assert!(!text.contains("MADEUP"));
}

#[tokio::test(start_paused = true)]
async fn a_resynchronisation_after_a_few_changes_elsewhere_takes_three_operations_at_most() {
    assert_eq!((resynchronisation(false).await, resynchronisation(true).await), (2, 3));
}

/// Returns its operations, one of which claims the new message.
async fn resynchronisation(is_checkpointed: bool) -> u64 {
    let site = Site::new().await;
    drop(site.inbox_with(&numbered(300)).await);
    store::testing::checkpoint(&site.alice()).await.unwrap();
    let (mut phone, mut desk) = (site.log_in(0).await, site.select(1).await);
    phone.ok("ENABLE QRESYNC").await;
    phone.ok("SELECT INBOX").await;
    let inbox = site.alice().mailboxes().await.unwrap().get(store::MailboxId::INBOX).unwrap().clone();
    for command in [r"STORE 7 +FLAGS \Flagged", r"STORE 9 +FLAGS \Deleted", "CLOSE", "APPEND INBOX {3+}\r\nnew"] {
        desk.ok(command).await;
    }
    if is_checkpointed {
        store::testing::checkpoint(&site.alice()).await.unwrap();
    }
    site.processes[0].store.settle().await;

    let before = site.processes[0].meter.counts().total();
    let lines = phone.ok(&format!("SELECT INBOX (QRESYNC ({} {}))", inbox.uid_validity, inbox.highest_modseq)).await;
    let expected =
        ["* VANISHED (EARLIER) 9", r"* 7 FETCH (UID 7 FLAGS (\Flagged)", r"* 300 FETCH (UID 301 FLAGS (\Recent)"];
    assert!(lines[lines.len() - 3..].iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{lines:?}");
    site.processes[0].meter.counts().total() - before
}

#[tokio::test(start_paused = true)]
async fn a_store_of_several_commits_answers_once_for_each_message_and_in_order() {
    let site = Site::new().await;
    let mut client = site.doubled_inbox(5, 11).await;
    client.ok("SELECT INBOX").await;
    site.select(1).await.ok(r"STORE 5000 +FLAGS \Flagged").await;

    let flags = |number| if number == 5000 { r"\Flagged \Seen" } else { r"\Seen" };
    let expected = (1..=5 << 11).map(|number| format!("* {number} FETCH (UID {number} FLAGS ({}))", flags(number)));
    assert!(client.ok(r"STORE 1:* +FLAGS \Seen").await.into_iter().eq(expected));
    assert!(client.ok("NOOP").await.is_empty());
}

/// Counts the first server's reads of chunks from now on.
fn chunk_reads(site: &Site) -> Arc<AtomicUsize> {
    let reads = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&reads);
    site.processes[0].client.set_hook(move |call| {
        let is_chunk = call.write.is_none() && call.object.is_some_and(|object| object.name.starts_with("msg/"));
        counted.fetch_add(is_chunk.into(), Ordering::Relaxed);
        None
    });
    reads
}

#[tokio::test(start_paused = true)]
async fn what_comes_before_a_decoded_slice_is_read_once() {
    let site = Site::new().await;
    let message = format!("Content-Transfer-Encoding: base64\r\n\r\n{}eHl6", "YWJj".repeat(CHUNK as usize));
    let mut client = site.inbox_with(&[message]).await;
    let reads = chunk_reads(&site);
    assert_eq!(client.literal(&format!("FETCH 1 BINARY.PEEK[1]<{}.9>", 3 * CHUNK - 1)).await, b"cxyz");
    assert_eq!(reads.load(Ordering::Relaxed), 5);
}

#[tokio::test(start_paused = true)]
async fn urls_into_one_message_share_its_read() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&["ab".repeat(CHUNK as usize), "cd".into()]).await;
    let reads = chunk_reads(&site);
    let urls = "URL ;UID=1/;PARTIAL=1.1 TEXT {1+}\r\n- ".repeat(50);
    client.ok(&format!("APPEND INBOX CATENATE ({urls}URL ;UID=2)")).await;
    assert_eq!(reads.load(Ordering::Relaxed), 2);
    assert_eq!(client.literal("FETCH 3 BODY.PEEK[]").await, ("b-".repeat(50) + "cd").as_bytes());
}

#[tokio::test(start_paused = true)]
async fn a_set_of_several_slices_has_each_message_once() {
    let site = Site::new().await;
    let mut client = site.doubled_inbox(5, 12).await;
    for (set, numbers) in [("1:*", 1..=5 << 12), ("2:16385", 2..=16_385), ("2:16386", 2..=16_386)] {
        for command in ["FETCH", "UID FETCH"] {
            let expected = numbers.clone().map(|number| format!("* {number} FETCH (UID {number})"));
            assert!(client.ok(&format!("{command} {set} UID")).await.into_iter().eq(expected), "{command} {set}");
        }
    }
}
