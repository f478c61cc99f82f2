use objects::{Random, SeededRandom};

use crate::clients::{Client, inbox};
use crate::process::{Server, shardpost, site};

#[test]
fn any_bytes_come_back_but_nul() {
    let site = site();
    let server = Server::start(&site);
    let all_bytes: Vec<u8> = (0..=255).collect();
    let messages: [&[u8]; 5] =
        [b"", b"no header", b"A: b\n\nbare\nline\rends\n", b" folded: first\r\n\r\n.\r\n", &all_bytes];
    let mut client = Client::lmtp(&server);
    messages.iter().for_each(|message| client.deliver(message).unwrap());

    let stored = inbox(&server);
    assert_eq!(stored[..4], messages[..4]);
    assert!(stored[4][0] != 0 && stored[4][1..] == all_bytes[1..]);
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_size_of_a_message() {
    let site = site();
    let server = Server::spawn(shardpost(&["serve"], site.path()).env("SHARDPOST_SERVER__MAX_MESSAGE_SIZE", "1G"));
    let mut line = [0; 4096];
    SeededRandom::new(1).fill(&mut line);
    // It compresses well, so that the store's own cache stays out of the figure.
    let megabyte = line.map(|byte| b'a' + byte % 26).repeat(256);

    let peak_after = |uid: usize, megabytes: usize| {
        let mut client = Client::lmtp(&server);
        client.address_alice().unwrap();
        client.send(format!("BDAT {} LAST\r\n\r\n", 2 + (megabytes << 20))).unwrap();
        (0..megabytes).for_each(|_| client.send(&megabyte).unwrap());
        client.expect("250");
        let text = Client::imap(&server).select_inbox().command(&format!("UID FETCH {uid} BODY[TEXT]")).remove(0);
        assert!(text.len() == megabytes << 20 && text.chunks(1 << 20).all(|piece| piece == megabyte));

        let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        kibibytes.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
    };
    let (small, large) = (peak_after(1, 24), peak_after(2, 256));
    println!("peak memory: {small} MiB after 24 MiB, {large} MiB after 256 MiB");
    assert!(large < small + 100);
}
