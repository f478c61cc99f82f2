//! A fresh simulated store for each input, so that a finding can be replayed by itself.

use std::time::Duration;

use access::Connection;
use auth::Users;
use store::testing::{self, Cluster, Process};
use store::{Account, AccountName, Filing, MailboxId, MessageNumber, Quota};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Alice has one message.
pub struct Site {
    pub cluster: Cluster,
    pub process: Process,
    pub users: Users,
    pub alice: Account,
    pub message: MessageNumber,
}

impl Site {
    pub async fn with(message: &[u8]) -> Self {
        let cluster = Cluster::new(1);
        let settings = store::Settings { submissions: Some(Default::default()), ..Default::default() };
        let process = cluster.start(settings).await.unwrap();
        let alice = process.store.account(&AccountName::new("alice@example.org").unwrap(), Quota::default());
        let content = testing::incoming(&process.store, message).await.unwrap();
        let filing = Filing { content, targets: [(MailboxId::INBOX, Default::default())].into(), received: None };
        let message = alice.file(vec![filing]).await.unwrap()[0].message;
        Self { cluster, process, users: Users::from_passwd("alice@example.org:{PLAIN}secret").unwrap(), alice, message }
    }

    /// Sends `input` all at once and returns the answer. The account must be sound afterwards.
    pub async fn talk(&self, input: &[u8], serve: impl AsyncFnOnce(Connection)) -> String {
        let (ours, theirs) = tokio::io::duplex(64 << 10);
        let ((mut from, mut to), mut answer) = (tokio::io::split(ours), Vec::new());
        let serving = Box::pin(serve(Connection::new(theirs, ([127, 0, 0, 1], 1).into())));
        let all = async { tokio::join!(serving, to.write_all(input), from.read_to_end(&mut answer)) };
        // The server may wait for more.
        let _ = tokio::time::timeout(Duration::from_secs(5), all).await;
        self.process.store.settle().await;
        testing::check(&self.alice).await.unwrap();
        String::from_utf8_lossy(&answer).into()
    }
}
