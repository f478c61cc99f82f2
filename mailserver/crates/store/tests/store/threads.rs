use store::MessageNumber;

use crate::support::*;

fn message(id: &str, subject: &str, references: &str) -> Vec<u8> {
    format!("Message-ID: <{id}@example.org>\r\nSubject: {subject}\r\nReferences: <{references}@example.org>\r\n\r\n")
        .into()
}

#[tokio::test(start_paused = true)]
async fn a_thread_needs_a_shared_id_and_the_same_subject() {
    let (_, first, second) = two(small()).await;
    deliver(&first, &message("early-reply", "Re: lunch", "root")).await.unwrap();
    deliver(&second, &message("root", "lunch", "nothing")).await.unwrap();
    deliver(&first, &message("hijack", "something else", "root")).await.unwrap();
    deliver(&second, &message("stranger", "lunch", "unrelated")).await.unwrap();
    deliver(&first, &message("late-reply", "RE: Lunch", "early-reply")).await.unwrap();

    let entries = entries(&alice(&second), INBOX).await;
    assert_eq!(entries.iter().map(|entry| entry.thread().0).collect::<Vec<_>>(), [1, 1, 3, 4, 1]);
    assert_eq!(alice(&second).thread_members(entries[0].thread()).await.unwrap(), [1, 2, 5].map(MessageNumber));
}

#[tokio::test(start_paused = true)]
async fn threads_survive_the_splitting_of_their_objects() {
    let (cluster, first, second) = two(small()).await;
    for n in 0..400 {
        let (id, topic) = (format!("m{n}"), format!("topic{}", n % 5));
        deliver([&first, &second][n % 2], &message(&id, &topic, &format!("m{}", n.max(5) - 5))).await.unwrap();
    }
    for (n, entry) in entries(&alice(&first), INBOX).await.iter().enumerate() {
        assert_eq!(entry.thread().0, n as u64 % 5 + 1);
    }
    let members = alice(&second).thread_members(store::ThreadId(2)).await.unwrap();
    assert_eq!(members, (0..80).map(|n| MessageNumber(2 + 5 * n)).collect::<Vec<_>>());

    close(&cluster).await;
    let mut objects = objects_of_alice(&cluster, &cluster.pools.index).await;
    objects.retain(|object| object.name.starts_with("thr/"));
    assert!(objects.len() > 10);
    for object in objects {
        let all = objects::ReadOp::default().range(objects::KeyRange { max: 1000, ..Default::default() });
        let keys = objects::Objects::read(&cluster.simulated, &object, all).await.unwrap().pages[0].entries.len();
        assert!(keys <= 70, "{object} has {keys} keys");
    }
}
