//! All that a client sends on one connection. Each target says whether the server has taken every command.

use store::testing::Process;
use tokio_util::sync::CancellationToken;

use crate::site::Site;
use crate::{Target, block_on};

/// Small, as every input has it stored first.
const MESSAGE: &[u8] = b"Subject: a\r\n\r\n.b\r\n";

pub const TARGETS: &[Target] = &[
    Target {
        name: "lmtp",
        run: |input| block_on(lmtp(input)),
        seeds: &[
            b"LHLO a\r\nMAIL FROM:<@r:b@example.org> SIZE=9 BODY=8BITMIME SMTPUTF8\r\nRCPT TO:<\"alice\"@example.org>\r\n\
            DATA\r\nSubject: a\r\n\r\n..b\r\n.\r\nQUIT\r\n",
            b"LHLO a\r\nMAIL FROM:<>\r\nRCPT TO:<alice+x@example.org>\r\nBDAT 2\r\na:BDAT 2 LAST\r\n\r\nRSET\r\nNOOP\r\nQUIT\r\n",
        ],
    },
    Target {
        name: "policy",
        run: |input| block_on(policy(input)),
        seeds: &[b"request=smtpd_access_policy\nrecipient=\"alice\"@example.org\nsize=1000\n\n"],
    },
    Target {
        name: "pop3",
        run: |input| block_on(pop3(input)),
        seeds: &[
            b"CAPA\r\nUSER alice@example.org\r\nPASS secret\r\nSTAT\r\nLIST\r\nUIDL 1\r\nTOP 1 0\r\nRETR 1\r\nQUIT\r\n",
            b"AUTH PLAIN\r\nAGFsaWNlQGV4YW1wbGUub3JnAHNlY3JldA==\r\nDELE 1\r\nRSET\r\nDELE 1\r\nQUIT\r\n",
        ],
    },
    Target {
        name: "managesieve",
        run: |input| block_on(managesieve(input)),
        seeds: &[b"AUTHENTICATE \"PLAIN\" \"AGFsaWNlQGV4YW1wbGUub3JnAHNlY3JldA==\"\r\nHAVESPACE \"a\" 5\r\n\
            PUTSCRIPT \"a\" {5+}\r\nkeep;\r\nSETACTIVE \"a\"\r\nRENAMESCRIPT \"a\" \"\\\"b\"\r\nLISTSCRIPTS\r\n\
            GETSCRIPT {2}\r\n\"b\r\nCHECKSCRIPT \"stop;\"\r\nLOGOUT\r\n"],
    },
    Target {
        name: "imap",
        run: |input| block_on(imap(input)),
        seeds: &[
            b"a FETCH 1 (ENVELOPE BODYSTRUCTURE BODY[TEXT]<1.2> BINARY[1])\r\na SORT (DATE) UTF-8 LARGER 1 BODY b\r\n",
            b"a CREATE a/b\r\na APPEND a/b CATENATE (URL \"/INBOX/;UID=1/;PARTIAL=1.20\" TEXT {1+}\r\nx)\r\na LIST \"\" %/*\r\n",
            b"a STORE 1 +FLAGS (\\Deleted a)\r\na COPY 1:* INBOX\r\na IDLE\r\nDONE\r\na EXPUNGE\r\n",
        ],
    },
];

fn has_line(answer: &str, starts: &[&str]) -> bool {
    answer.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
}

fn delivery(site: &mut Site) -> delivery::Server {
    let Process { store, meter, metrics, .. } = &mut site.process;
    let settings = delivery::Settings { hostname: "mail".into(), max_message_size: 1 << 20, ..Default::default() };
    delivery::Server::new(
        store.clone(),
        site.users.clone(),
        site.cluster.backend(meter.clone()).clock,
        settings,
        metrics,
    )
}

async fn lmtp(input: &[u8]) -> bool {
    let mut site = Site::with(MESSAGE).await;
    let server = delivery(&mut site);
    let answer = site.talk(input, async |client| server.serve(client, CancellationToken::new()).await).await;
    assert!(answer.lines().all(|line| line.len() > 3 && line.bytes().take(3).all(|byte| byte.is_ascii_digit())));
    has_line(&answer, &["221"]) && !has_line(&answer, &["4", "5"])
}

async fn policy(input: &[u8]) -> bool {
    let mut site = Site::with(MESSAGE).await;
    let server = delivery(&mut site);
    let answer = site.talk(input, async |client| server.serve_policy(client, CancellationToken::new()).await).await;
    assert!(answer.split_terminator("\n\n").all(|action| action.starts_with("action=") && !action.contains('\n')));
    answer == "action=DUNNO\n\n"
}

async fn pop3(input: &[u8]) -> bool {
    let site = Site::with(MESSAGE).await;
    let server =
        pop3::Server::new(site.process.store.clone(), site.users.clone(), Default::default(), &mut Default::default());
    let answer = site.talk(input, async |client| server.serve(client, CancellationToken::new()).await).await;
    answer.lines().count() > 1 && !has_line(&answer, &["-ERR"])
}

async fn managesieve(input: &[u8]) -> bool {
    let site = Site::with(MESSAGE).await;
    let (store, users) = (site.process.store.clone(), site.users.clone());
    let server = managesieve::Server::new(store, users, Default::default(), &mut Default::default());
    let answer = site.talk(input, async |client| server.serve(client, CancellationToken::new()).await).await;
    answer.contains("ACTIVE") && !has_line(&answer, &["NO", "BYE"])
}

/// With INBOX selected.
async fn imap(input: &[u8]) -> bool {
    let site = Site::with(MESSAGE).await;
    let settings = imap::Settings {
        tls: None,
        allow_plaintext: false,
        max_message_size: 1 << 20,
        sessions: Default::default(),
        spool: Default::default(),
        options: Default::default(),
    };
    let server = imap::Server::new(site.process.store.clone(), site.users.clone(), settings, &mut Default::default());
    let input = [b"b LOGIN alice@example.org secret\r\nb SELECT INBOX\r\n", input].concat();
    let answer = site.talk(&input, async |client| server.serve(client, CancellationToken::new()).await).await;
    has_line(&answer, &["a OK"]) && !has_line(&answer, &["a NO", "a BAD"])
}
