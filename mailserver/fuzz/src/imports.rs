//! The sources of an import. Each target says whether a message has come through, with nothing lost.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use admin_api::{Endpoint, ImapServer, Security};
use foreign::{ImapSource, Maildir, Mbox};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use transfer::{Error, Source};

use crate::{Target, block_on, parts};

/// A server with one message, which is all that POP3 needs of it.
const IMAP: &[u8] = b"* OK\r\ns1 OK\r\ns2 OK\r\ns3 OK\r\n* LIST () \"/\" INBOX\r\ns4 OK\r\ns5 OK\r\n\
    * 1 EXISTS\r\n* OK [UIDVALIDITY 1]\r\ns6 OK\r\n* 1 FETCH (UID 1)\r\ns7 OK\r\n* 1 FETCH (UID 1 RFC822.SIZE 4)\r\ns8 OK\r\n\
    * 1 FETCH (UID 1 FLAGS () INTERNALDATE \"01-Feb-2020 10:00:00 +0100\")\r\ns9 OK\r\n\
    * 1 FETCH (UID 1 BODY[] {4}\r\na:\r\n)\r\ns10 OK\r\n";

pub const TARGETS: &[Target] = &[
    Target {
        name: "maildir",
        run: maildir,
        seeds: &[b"3 V1 N3 G0\n2 W4 Pabc O1 :1.M2P3.a,S=3\n\x0c0 $Label\n1 b\n\x0cuser=bob@example.org lrs\n-group=c w\n\x0c\
            V\t2\n\nINBOX\na\tb\n\x0c.a.&APw-\x0c1.M2P3.a,S=3:2,FSab\x0ca:\n"],
    },
    Target {
        name: "mbox",
        run: mbox,
        seeds: &[b"From a@example.org Sat Feb  1 10:00:00 2020\nX-IMAPbase: 1 3 a\nX-UID: 1\nStatus: RO\nX-Status: F\n\
            X-Keywords: a\nContent-Length: 8\n\n>From b\n\nFrom - Sat Feb 01 10:00:00 2020\nX-Mozilla-Status: 0001\n\
            X-UIDL: abc\nDate: 1 Feb 2020 10:00 +0100\n\nb\n"],
    },
    Target {
        name: "imap_source",
        run: |input| block_on(remote(input, None)),
        seeds: &[b"* OK\r\n* CAPABILITY AUTH=PLAIN\r\ns1 OK\r\n+ \r\ns2 OK\r\n\
            * CAPABILITY NAMESPACE ACL METADATA CONDSTORE SAVEDATE\r\ns3 OK\r\n\
            * NAMESPACE ((\"\" \".\")) ((\"o.\" \".\")) NIL\r\ns4 OK\r\n* LIST (\\Noselect) \".\" {7}\r\na.&APw-\r\n\
            * LIST (\\Sent) \".\" INBOX\r\ns5 OK\r\n\
            * ACL INBOX alice lrswa -bob lr\r\ns6 OK\r\n* METADATA INBOX (/private/comment \"b\")\r\ns7 OK\r\n\
            * LSUB () \".\" a\r\ns8 OK\r\ns9 OK\r\n\
            * 1 EXISTS\r\n* OK [UIDVALIDITY 1]\r\n* OK [UIDNEXT 2]\r\n* OK [HIGHESTMODSEQ 3]\r\ns10 OK\r\n\
            * 1 FETCH (UID 1)\r\ns11 OK\r\n* 1 FETCH (UID 1 FLAGS (\\Seen a) MODSEQ (3) RFC822.SIZE 4 SAVEDATE NIL \
            INTERNALDATE \"01-Feb-2020 10:00:00 +0100\")\r\ns12 OK\r\n* 1 FETCH (UID 1 BODY[] {4}\r\na:\r\n)\r\ns13 OK\r\n"],
    },
    Target {
        name: "pop3_and_sieve_source",
        run: |input| block_on(remote(IMAP, Some(parts(input)))),
        seeds: &[b"+OK\r\n+OK\r\n+OK\r\n+OK\r\nPIPELINING\r\n.\r\n+OK\r\n1 abc\r\n.\r\n+OK\r\n1 4\r\n.\r\n+OK\r\n\x0c\
            \"SASL\" \"PLAIN\"\r\nOK\r\nOK\r\n\"a\" ACTIVE\r\nOK\r\n{5}\r\nkeep;\r\nOK (A) \"b\"\r\nOK\r\n"],
    },
];

/// Writing an archive asks a source for all that it has.
async fn drain(source: Result<impl Source, Error>) -> bool {
    let Ok(mut source) = source else { return false };
    let summary = transfer::write_archive(&mut source, &mut tokio::io::sink()).await;
    summary.is_ok_and(|summary| summary.messages > 0 && summary.lost_count == 0)
}

fn maildir(input: &[u8]) -> bool {
    let [uidlist, keywords, acl, subscriptions, folder, file, message] = parts(input);
    // Only single names, so that nothing is written outside the root.
    if [folder, file].iter().any(|name| name.contains(&b'/') || *name == b"..") {
        return false;
    }
    let root = tempfile::tempdir().unwrap();
    let lay_out = || {
        for place in [root.path(), &root.path().join(OsStr::from_bytes(folder))] {
            ["cur", "new"].iter().try_for_each(|name| fs::create_dir_all(place.join(name)))?;
        }
        let names = ["dovecot-uidlist", "dovecot-keywords", "dovecot-acl", "subscriptions"];
        for (name, content) in names.into_iter().zip([uidlist, keywords, acl, subscriptions]) {
            fs::write(root.path().join(name), content)?;
        }
        fs::write(root.path().join("cur").join(OsStr::from_bytes(file)), message)
    };
    lay_out().is_ok() && block_on(drain(Maildir::open(root.path(), None)))
}

fn mbox(input: &[u8]) -> bool {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("inbox"), input).unwrap();
    block_on(drain(Mbox::open(&root.path().join("inbox"), None)))
}

async fn remote(imap: &[u8], others: Option<[&[u8]; 2]>) -> bool {
    let [pop3, sieve] = match others {
        Some([pop3, sieve]) => [Some(reciting(pop3).await), Some(reciting(sieve).await)],
        None => [None; 2],
    };
    let imap = reciting(imap).await;
    let server = ImapServer { host: "127.0.0.1".into(), imap, pop3, sieve, ca: None, master_user: None };
    // A paused clock would leap over the time that the kernel needs.
    tokio::time::resume();
    drain(ImapSource::connect(&server, "alice", "secret").await).await
}

/// A port on loopback that says `text` to every client, whatever it asks.
async fn reciting(text: &[u8]) -> Endpoint {
    let (listener, text) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), text.to_vec());
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut client, _)) = listener.accept().await {
            // Closing with unread questions resets it, so no port is left waiting.
            let _ = client.write_all(&text).await.and(client.shutdown().await);
            open.push(client);
        }
    });
    Endpoint { port, security: Security::None }
}
