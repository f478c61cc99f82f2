use std::sync::mpsc::channel;

use crate::clients::{Client, inbox};
use crate::process::{Server, site};

#[test]
fn acknowledged_mail_survives_sigkill() {
    let site = site();
    let mut acknowledged = Vec::new();
    for round in 0..4 {
        let server = Server::start(&site);
        let (acknowledge, acknowledgements) = channel();
        for connection in 0..8 {
            let (mut client, acknowledge) = (Client::lmtp(&server), acknowledge.clone());
            std::thread::spawn(move || {
                let messages = (0..10_000).map(|n| format!("Subject: {round} {connection} {n}\r\n\r\n").into_bytes());
                for message in messages.take_while(|message| client.deliver(message).is_ok()) {
                    acknowledge.send(message).unwrap();
                }
            });
        }
        drop(acknowledge);
        acknowledged.extend(acknowledgements.iter().take(50 + 13 * round));
        drop(server);
        acknowledged.extend(acknowledgements);
    }

    let stored = inbox(&Server::start(&site));
    assert!(acknowledged.len() >= 200);
    for message in &acknowledged {
        assert_eq!(stored.iter().filter(|held| *held == message).count(), 1, "{}", String::from_utf8_lossy(message));
    }
}
