//! A login by token, all the way through each protocol.

use access::{Connection, Sessions};
use base64::prelude::{BASE64_STANDARD, Engine};
use prometheus_client::registry::Registry;
use serde_json::json;
use store::testing::Cluster;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use crate::oidc::Issuer;

/// All that the server says to these commands, of which the last must end the session.
async fn transcript(commands: String, serve: impl AsyncFnOnce(Connection)) -> String {
    let ((mut client, server), mut said) = (tokio::io::duplex(1 << 16), String::new());
    client.write_all(commands.as_bytes()).await.unwrap();
    let connection = Connection::new(server, "127.0.0.1:40000".parse().unwrap());
    tokio::join!(serve(connection), client.read_to_string(&mut said)).1.unwrap();
    said
}

#[tokio::test]
async fn a_token_for_an_alias_opens_the_accounts_mail_over_imap_and_pop3() {
    let (issuer, process) = (Issuer::new().await, Cluster::new(1).start(Default::default()).await.unwrap());
    let (users, token, store) = (issuer.open(|_| {}).unwrap(), issuer.token(json!({})), &process.store);
    let (sessions, options, metrics) = (Sessions::default(), Default::default(), &mut Registry::default());
    let spool = Default::default();
    let settings =
        imap::Settings { tls: None, allow_plaintext: false, max_message_size: 1024, sessions, spool, options };
    let imap = imap::Server::new(store.clone(), users.clone(), settings, metrics);
    let pop3 = pop3::Server::new(store.clone(), users, Default::default(), metrics);

    let mut messages = 0;
    for (mechanism, start) in [("OAUTHBEARER", "n,,"), ("XOAUTH2", "user=sales@example.org")] {
        // As an initial response, and as the answer to a challenge.
        for separator in [" ", "\r\n"] {
            let response = BASE64_STANDARD.encode(format!("{start}\x01auth=Bearer {token}\x01\x01"));
            let login = format!("{mechanism}{separator}{response}\r\n");
            let commands = format!("a AUTHENTICATE {login}b APPEND INBOX {{4+}}\r\n\r\n\r\n\r\nc LOGOUT\r\n");
            let said = transcript(commands, async |client| imap.serve(client, CancellationToken::new()).await).await;
            assert!(said.contains("\na OK") && said.contains("\nb OK"), "{said}");
            messages += 1;

            let commands = format!("AUTH {login}STAT\r\nQUIT\r\n");
            let said = transcript(commands, async |client| pop3.serve(client, CancellationToken::new()).await).await;
            assert!(said.contains(&format!("\n+OK {messages} ")) && !said.contains("-ERR"), "{said}");
        }
    }
    let alice = store.account(&store::AccountName::new("alice@example.org").unwrap(), Default::default());
    assert_eq!(alice.usage().await.unwrap().messages, 4);
}
