use std::io::{BufReader, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::{MAX_MESSAGE, Trial, await_full_spool};
use crate::clients::Client;

/// Returns the untagged responses.
fn run(client: &mut Client, command: &str, completion: &str) -> Vec<String> {
    client.send(format!("a {command}\r\n")).unwrap();
    let mut lines = vec![client.line().unwrap()];
    while !lines[lines.len() - 1].starts_with("a ") {
        lines.push(client.line().unwrap());
    }
    let last = lines.pop().unwrap();
    assert!(last[2..].starts_with(completion), "{last:?} for {command:.60}");
    lines
}

#[test]
fn imap_refuses_what_is_past_a_limit() {
    let trial = Trial::start();
    let new = || Client::imap(&trial.server);
    new().gets_sent_away("x".repeat(33_000), "* BYE [TOOBIG]");
    new().gets_sent_away("a LOGIN {33000+}\r\n", "* BYE [TOOBIG]");
    new().gets_sent_away("a NONSENSE\r\n".repeat(21), "* BYE");
    new().select_inbox().gets_sent_away("x".repeat(2 << 20), "* BYE [TOOBIG]");

    Client::lmtp(&trial.server).deliver(b"\r\nfirst").unwrap();
    let mut client = new().select_inbox();
    for (command, refusal) in [
        (format!("APPEND INBOX {{{}}}", MAX_MESSAGE + 1), "NO [TOOBIG]"),
        (format!("APPEND INBOX{}", " {1+}\r\nx".repeat(1001)), "NO [LIMIT]"),
        ("CREATE {1048577}".into(), "BAD [TOOBIG]"),
        (format!("CREATE {}a", "a/".repeat(64)), "NO [CANNOT]"),
        (format!("SEARCH {}ALL", "(".repeat(1_000_000)), "BAD"),
        (format!("SEARCH {}ALL", "NOT ".repeat(250_000)), "BAD"),
        (format!("FETCH 1 ({}UID)", "UID ".repeat(256)), "BAD"),
        (format!("STORE 1 FLAGS {}x", "x ".repeat(256)), "NO [LIMIT]"),
        (format!("LIST \"\" {}", "%x".repeat(1025)), "NO [LIMIT]"),
        (format!("SETMETADATA INBOX (/private/a {{65537+}}\r\n{})", "x".repeat(65_537)), "NO [METADATA MAXSIZE"),
    ] {
        run(&mut client, &command, refusal);
    }

    let mut uploading = new().select_inbox();
    uploading.say(format!("a APPEND INBOX {{{MAX_MESSAGE}}}\r\n"), "+");
    uploading.send("x".repeat(MAX_MESSAGE - 1)).unwrap();
    await_full_spool(|| new().select_inbox().answer_to("a APPEND INBOX {2000000}\r\n"), "a NO [UNAVAILABLE]");
    drop((client, uploading));
    trial.finish();
}

#[test]
fn wildcards_and_sequence_sets_cost_no_more_than_their_size() {
    let trial = Trial::start();
    let mut client = Client::imap(&trial.server).select_inbox();
    let long = vec!["a".repeat(250); 4].join("/");
    for number in 0..10 {
        client.command(&format!("CREATE {long}{number}"));
    }
    client.command(&format!("CREATE {}a", "a/".repeat(63)));
    for (pattern, found) in [("*a".repeat(1000) + "b", 0), ("%*".repeat(1000) + "7", 1), ("*a".repeat(1000) + "7", 1)] {
        assert_eq!(run(&mut client, &format!("LIST \"\" {pattern}"), "OK").len(), found);
    }

    client.command(&format!("APPEND INBOX{}", " {1+}\r\nx".repeat(8)));
    (0..10).for_each(|_| drop(client.command("COPY 1:* INBOX")));
    for set in ["1:4294967295,".repeat(80_000) + "1", "*:1,".repeat(250_000) + "1"] {
        assert_eq!(run(&mut client, &format!("UID FETCH {set} UID"), "OK").len(), 8192);
        let counted = run(&mut client, &format!("UID SEARCH RETURN (COUNT) UID {set}"), "OK");
        assert!(counted[0].ends_with("COUNT 8192\r\n"), "{counted:?}");
    }
    let odd = String::from_iter((0..130_000).rev().map(|number| format!("{},", 2 * number + 1)));
    assert_eq!(run(&mut client, &format!("UID FETCH {odd}1 UID"), "OK").len(), 4096);
    drop(client);
    trial.finish();
}

#[test]
fn a_compressed_line_of_gigabytes_is_not_unpacked() {
    let trial = Trial::start();
    let mut client = Client::imap(&trial.server).select_inbox();
    client.command("COMPRESS DEFLATE");
    let mut packer = DeflateEncoder::new(Vec::new(), Compression::best());
    packer.write_all(&vec![b'x'; 1 << 20]).and_then(|()| packer.flush()).unwrap();
    let unpacking = Client(BufReader::new(DeflateDecoder::new(client.0.into_inner())));
    unpacking.gets_sent_away(packer.get_ref().repeat(2048), "* BYE [TOOBIG]");
    trial.finish();
}

#[test]
fn no_depth_or_number_of_parts_keeps_a_message_out() {
    let trial = Trial::start();
    let multipart = |level| format!("Content-Type: multipart/mixed; boundary=b{level}x\r\n\r\n--b{level}x\r\n");
    let messages = [
        String::from_iter((0..39).map(multipart)) + "\r\nneedle",
        String::from_iter((0..20_000).map(multipart)),
        "Content-Type: message/rfc822\r\n\r\n".repeat(30_000),
        multipart(0) + &"\r\n\r\n--b0x\r\n".repeat(100_000),
        format!("To: {}\r\nCc: {}\r\n\r\n", "a@b,".repeat(100_000), "(".repeat(400_000)),
    ];
    let mut mta = Client::lmtp(&trial.server);
    messages.iter().for_each(|message| mta.deliver(message.as_bytes()).unwrap());

    let mut client = Client::imap(&trial.server).select_inbox();
    let described = run(&mut client, "FETCH 1:5 (BODYSTRUCTURE ENVELOPE)", "OK");
    let count = |at: usize, word| described[at].to_lowercase().matches(word).count();
    assert_eq!((count(0, "\"mixed\""), count(0, "octet-stream")), (39, 0));
    assert!(count(1, "\"mixed\"") <= 40 && count(2, "\"rfc822\"") <= 40);
    assert_eq!((count(1, "octet-stream"), count(2, "octet-stream")), (1, 1));
    assert!((3000..=4000).contains(&count(3, "\"plain\"")));
    assert_eq!(count(4, "\"a\" \"b\""), 1000);
    assert_eq!(run(&mut client, "SEARCH BODY needle", "OK"), ["* SEARCH 1\r\n"]);
    let stored = client.command("FETCH 1:5 BODY.PEEK[]");
    assert!(stored.len() == 5 && stored.iter().zip(&messages).all(|(stored, sent)| stored.ends_with(sent.as_bytes())));
    drop((client, mta));
    trial.finish();
}
