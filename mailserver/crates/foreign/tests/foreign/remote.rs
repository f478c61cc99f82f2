use std::sync::atomic::{AtomicU32, Ordering};

use admin_api::{ImapServer, Security};
use foreign::ImapSource;
use store::SpecialUse;
use transfer::{Content, Error, Source};

use crate::mock::{HANG_UP, Mock};
use crate::support::{Account, assert_names, path, whole};

const PASSWORD: &str = "s3cr\"et";
const OK: &str = "TAG OK done\n";

fn text(uid: u32) -> String {
    format!("Subject: {uid}\n\n{}\n", "x".repeat(uid as usize % 10))
}

fn size(uid: u32) -> usize {
    text(uid).len() + 3
}

/// A server whose folders all have these UIDs. `fault` may answer a command, or one UID of a FETCH.
async fn imap(
    security: Security,
    uids: Vec<u32>,
    fault: impl Fn(&str, u32) -> Option<String> + Send + Sync + 'static,
) -> Mock {
    Mock::start(security, "* OK ready\n", move |command| {
        if let Some(answer) = fault(command, 0) {
            return answer;
        }
        let mut answer = String::new();
        match command.split(' ').collect::<Vec<_>>().as_slice() {
            ["CAPABILITY"] => answer += "* CAPABILITY IMAP4rev1\n",
            ["LIST", ..] => answer += "* LIST () \"/\" INBOX\n",
            ["EXAMINE", ..] => answer += "* 1 EXISTS\n* OK [UIDVALIDITY 7] ok\n* OK [UIDNEXT 9000] ok (\"\n",
            ["UID", "FETCH", set, ..] => {
                let ranges = set.split(',').map(|range| range.split_once(':').unwrap_or((range, range)));
                let ranges = ranges.map(|(first, last)| first.parse().unwrap()..=last.parse().unwrap_or(u32::MAX));
                let asked: Vec<_> = ranges.collect();
                for uid in uids.iter().copied().filter(|uid| asked.iter().any(|range| range.contains(uid))) {
                    let body = |name| format!(" BODY[{name}] {{{}}}\n{}", size(uid), text(uid));
                    let data = match command.rsplit(' ').next().unwrap() {
                        "(UID)" => String::new(),
                        "BODY.PEEK[])" => body(""),
                        "BODY.PEEK[HEADER])" => body("HEADER"),
                        _ => format!(
                            r#" FLAGS (\Recent a) INTERNALDATE " 1-Jan-2020 01:00:00 +0100" RFC822.SIZE {}"#,
                            size(uid)
                        ),
                    };
                    answer += &fault(command, uid).unwrap_or_else(|| format!("* 1 FETCH (UID {uid}{data})\n"));
                    if answer.ends_with(HANG_UP) {
                        return answer;
                    }
                }
            }
            _ => {}
        }
        answer + OK
    })
    .await
}

fn server(mock: &Mock) -> ImapServer {
    let ca = Some(mock.ca.clone());
    ImapServer { host: "127.0.0.1".into(), imap: mock.endpoint, pop3: None, sieve: None, ca, master_user: None }
}

async fn connect(server: &ImapServer) -> Result<ImapSource, Error> {
    ImapSource::connect(server, "ann", PASSWORD).await
}

async fn read(server: &ImapServer) -> Account {
    Account::read(connect(server).await.unwrap()).await
}

fn served(uid: u32) -> Content {
    whole(&text(uid).replace('\n', "\r\n"))
}

#[tokio::test]
async fn sparse_uids_come_in_pages_without_those_that_arrive_later() {
    let uids: Vec<_> = (1..=2100).map(|number| number * 3).collect();
    let mock = imap(Security::None, [uids.clone(), vec![9000]].concat(), |_, _| None).await;
    let inbox = &read(&server(&mock)).await.mail["INBOX"];
    assert_eq!((inbox.validity_and_next(), inbox.uids()), (Some((7, 9000)), uids.clone()));
    assert_eq!(inbox.contents, uids.into_iter().map(served).collect::<Vec<_>>());
    let received = inbox.items[0].received.unwrap();
    assert_eq!(
        (inbox.flags()[0].as_str(), received.time.as_second(), received.offset.seconds()),
        ("a", 1_577_836_800, 3600)
    );
    assert_eq!(mock.count("UID FETCH"), 1 + 2 * 5);
}

#[tokio::test]
async fn only_the_personal_namespace_is_read() {
    let mock = imap(Security::None, vec![1], |command, _| {
        let answer = match command.split(' ').next().unwrap() {
            "CAPABILITY" => "* CAPABILITY IMAP4rev1 NAMESPACE ACL METADATA\n",
            "NAMESPACE" => "* NAMESPACE ((\"INBOX.\" \".\")) ((\"user.\" \".\")) ((\"\" \".\"))\n",
            "LIST" => concat!(
                "* LIST () \".\" INBOX\n* LIST (\\Noselect) \".\" INBOX.a/b\n* LIST (\\Drafts) \".\" {22}\nINBOX.a/b.Entw&APw-rfe\n",
                "* LIST (\\All) \".\" INBOX.All\n* LIST () \".\" user.bob\n* LIST () \".\" news\n* LIST () \".\" INBOX.[x]\n",
                "* LIST () \".\" \"INBOX.a..b\"\n* LIST () \".\" \"INBOX.Bad \\\"one\\\"\"\n",
            ),
            "LSUB" => "* LSUB () \".\" INBOX.Gone\n* LSUB () \".\" news\n",
            "GETACL" => "* ACL x Ann lrswipkxtea owner l bob lrkc1 old cd !$off l #global l\n",
            "GETMETADATA" => "* METADATA x (/Private/Comment \"hi\" /private/specialuse \"x\" /shared/none NIL)\n",
            "EXAMINE" if command.contains(r#"Bad \"one\""#) => return Some("TAG NO it is damaged\n".into()),
            _ => return None,
        };
        Some(format!("{answer}{OK}"))
    })
    .await;
    let account = read(&server(&mock)).await;
    assert_eq!(account.names(), ["INBOX", "[x]", "a\u{2215}b/Entwürfe"]);
    let drafts = account.outline.folders.last().unwrap();
    let annotations: Vec<_> = drafts.annotations.iter().flatten().map(|it| (it.name.as_str(), &it.value[..])).collect();
    assert_eq!((drafts.special_use, annotations), (Some(SpecialUse::Drafts), vec![("/private/comment", &b"hi"[..])]));
    assert_eq!(account.acl("INBOX"), ["bob lrk", "old kxte", "-$off rswipkxtea", "$off l"]);
    assert_eq!(account.outline.subscriptions, Some([path("Gone")].into()));
    assert_names(&account.problems, &["a..b", "it is damaged"]);
    for part in ["INBOX.All", "user.bob", "news", "#global", "UIDLs were not read", "scripts were not read"] {
        assert!(account.notes.iter().any(|note| note.contains(part)), "{part}");
    }
}

#[tokio::test]
async fn a_broken_or_expunged_message_does_not_stop_the_rest() {
    let hiccups = AtomicU32::new(0);
    let mock = imap(Security::None, (1..=9).collect(), move |command, uid| {
        let is_body = command.contains("BODY");
        Some(match uid {
            2 if is_body || command.contains("SIZE") => format!("* BYE it is corrupt\n{HANG_UP}"),
            3 if is_body => format!("* 3 FETCH (UID 3 BODY[] {{99}}\nshort{HANG_UP}"),
            4 if is_body && hiccups.fetch_add(1, Ordering::Relaxed) == 0 => HANG_UP.into(),
            5 if is_body => "* 5 FETCH (UID 5 BODY[] NIL)\n".into(),
            6 if is_body => "* 6 FETCH (UID 6 BODY[] \"\")\n".into(),
            7 if is_body => "* 7 FETCH (UID 7 BODY[] {99999999999}\n".into(),
            8 if is_body => format!("* 8 FETCH {}\n", "(".repeat(100_000)),
            5 | 6 if command.ends_with("(UID)") && !command.contains('*') => String::new(),
            _ => return None,
        })
    })
    .await;
    let inbox = &read(&server(&mock)).await.mail["INBOX"];
    let bad = |why: &str| Content::Unreadable(why.into());
    let expected = [
        served(1),
        bad("the server hung up: it is corrupt"),
        bad("early eof"),
        served(4),
        Content::Gone,
        Content::Gone,
        bad("the answer is too large"),
        bad("the answer is malformed"),
        served(9),
    ];
    assert_eq!(inbox.contents, expected);
}

#[tokio::test]
async fn reconnecting_has_a_bound_and_notices_a_new_uidvalidity() {
    for (is_renumbered, cause, logins) in [(false, "hung up 200 times", 201), (true, "UIDVALIDITY changed", 2)] {
        let validity = AtomicU32::new(1);
        let mock = imap(Security::None, (1..=300).collect(), move |command, _| {
            let step = u32::from(is_renumbered);
            let examined = || format!("* OK [UIDVALIDITY {}] ok\n{OK}", validity.fetch_add(step, Ordering::Relaxed));
            command.contains("BODY").then(|| HANG_UP.into()).or_else(|| command.starts_with("EXAMINE").then(examined))
        })
        .await;
        let mut source = connect(&server(&mock)).await.unwrap();
        source.outline().await.unwrap();
        assert_eq!(source.open(0).await.unwrap().unwrap().uid_next.0, 301);
        let uids: Vec<_> = source.items().await.unwrap().iter().map(|item| item.uid).collect();
        let error = source.contents(&uids).await.unwrap_err();
        assert!(matches!(&error, Error::Folder(why) if why.contains(cause)), "{error}");
        assert_eq!(mock.count("LOGIN"), logins);
    }
}

#[tokio::test]
async fn a_password_goes_only_to_a_verified_server() {
    for security in [Security::Tls, Security::Starttls] {
        let (mock, other) = (imap(security, vec![1], |_, _| None).await, imap(security, vec![], |_, _| None).await);
        let wrong_ca = ImapServer { ca: Some(other.ca), ..server(&mock) };
        for wrong in [wrong_ca, ImapServer { host: "localhost".into(), ..server(&mock) }] {
            let error = connect(&wrong).await.err().unwrap();
            assert!(matches!(&error, Error::Refused(why) if why.contains("certificate")), "{error}");
        }
        assert_eq!(mock.count("LOGIN"), 0);
        assert_eq!(read(&server(&mock)).await.mail["INBOX"].contents, [served(1)]);
        assert_eq!(mock.count(r#"LOGIN "ann" "s3cr\"et""#), 1);
    }
    for (greeting, answer) in [("* OK\n", "TAG OK go\n* OK early\n"), ("* OK\n", "TAG NO\n"), ("* PREAUTH\n", OK)] {
        let mock = Mock::start(Security::Starttls, greeting, move |_| answer.into()).await;
        assert!(matches!(connect(&server(&mock)).await, Err(Error::Refused(_))), "{greeting}{answer}");
        assert_eq!(mock.count(""), mock.count("STARTTLS"));
    }
}

#[tokio::test]
async fn a_failed_login_says_whether_to_try_again_and_shows_no_password() {
    for (verdict, is_lasting) in [("TAG NO", true), ("TAG NO [UNAVAILABLE]", false), ("* BYE", false)] {
        let echo = move |command: &str, _| command.starts_with("LOGIN").then(|| format!("{verdict} {command}\n"));
        let error = connect(&server(&imap(Security::None, vec![], echo).await)).await.err().unwrap();
        assert_eq!(matches!(error, Error::Refused(_)), is_lasting, "{error}");
        assert!(error.to_string().contains("login of ann") && !error.to_string().contains("s3cr"), "{error}");
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let mock = imap(Security::None, vec![], |command, _| command.starts_with("LIST").then(String::new)).await;
    let mut source = connect(&server(&mock)).await.unwrap();
    tokio::time::pause();
    assert!(matches!(source.outline().await, Err(Error::Unavailable(why)) if why.contains("no answer")));
}

/// Lists these UIDs of the inbox, in this order. It cannot read 32.
async fn pop3(uids: &'static [u32], uidl: fn(u32) -> String) -> Mock {
    Mock::start(Security::None, "+OK\n", move |command| {
        let list = |show: &dyn Fn(u32) -> String| {
            uids.iter().zip(1..).map(|(uid, number)| format!("{number} {}\n", show(*uid))).collect::<String>()
        };
        match command.split(' ').collect::<Vec<_>>().as_slice() {
            ["CAPA"] => "+OK\nPIPELINING\n.\n".into(),
            ["UIDL"] => format!("+OK\n{}.\n", list(&uidl)),
            ["LIST"] => format!("+OK\n{}.\n", list(&|uid| size(uid).to_string())),
            ["TOP", at, "0"] if uids[at.parse::<usize>().unwrap() - 1] == 32 => HANG_UP.into(),
            ["TOP", at, "0"] => format!("+OK\nStatus: RO\nSubject: {}\n\n.\n", uids[at.parse::<usize>().unwrap() - 1]),
            ["USER" | "PASS" | "QUIT", ..] => "+OK\n".into(),
            _ => panic!("{command}"),
        }
    })
    .await
}

#[tokio::test]
async fn pop3_is_matched_as_cheaply_as_is_sound() {
    // 12 and 22 have one size.
    let mock = imap(Security::None, vec![11, 12, 22, 23], |_, _| None).await;
    let usual: fn(u32) -> String = |uid| format!("{uid:08x}00000007");
    let other: fn(u32) -> String = |uid| format!("u{uid}");
    for (listed, uidl, uidls, orders, tops, problems) in [
        (&[11, 12, 22, 23, 44][..], usual, ",,,", [0; 4], 0, &[][..]),
        (&[23, 11, 12, 22], usual, ",,,", [0, 0, 0, 1], 0, &[]),
        (&[11, 22, 12, 23], other, "u11,u12,u22,u23", [1, 0, 2, 0], 2, &[]),
        (&[12, 11, 22, 23], other, "u11,u12,u22,u23", [0, 1, 0, 0], 4, &[]),
        (&[11, 12, 42, 23], other, "u11,u12,,u23", [0; 4], 2, &["UID 22"]),
        (&[11, 32, 22, 23], other, "u11,,u22,u23", [0; 4], 3, &["UID 12"]),
    ] {
        let pop3 = pop3(listed, uidl).await;
        let account = read(&ImapServer { pop3: Some(pop3.endpoint), ..server(&mock) }).await;
        let inbox = &account.mail["INBOX"];
        assert_eq!((inbox.uidls().join(","), inbox.orders(), pop3.count("TOP")), (uidls.into(), orders.to_vec(), tops));
        assert_names(&account.problems, problems);
    }
}

#[tokio::test]
async fn the_inbox_waits_for_pop3_unless_the_account_has_none() {
    let mock = imap(Security::None, vec![1], |_, _| None).await;
    let refusing = |text: &'static str| Mock::start(Security::None, "+OK\n", move |_| text.into());
    let account = read(&ImapServer { pop3: Some(refusing("-ERR no\n").await.endpoint), ..server(&mock) }).await;
    assert_eq!(account.mail["INBOX"].uids(), [1]);
    assert_names(&account.problems, &["UIDLs are not kept"]);

    let pop3 = Some(refusing("-ERR [SYS/TEMP] later\n").await.endpoint);
    let mut source = connect(&ImapServer { pop3, ..server(&mock) }).await.unwrap();
    source.outline().await.unwrap();
    assert!(matches!(source.open(0).await, Err(Error::Unavailable(why)) if why.contains("SYS/TEMP")));
}

#[tokio::test]
async fn a_users_rights_replace_those_of_anyone() {
    let mock = imap(Security::None, vec![1], |command, _| match command.split(' ').next().unwrap() {
        "CAPABILITY" => Some(format!("* CAPABILITY IMAP4rev1 ACL\n{OK}")),
        "GETACL" => Some(format!("* ACL INBOX anyone lrws authenticated lrw bob l\n{OK}")),
        _ => None,
    })
    .await;
    let account = read(&server(&mock)).await;
    assert_eq!(account.acl("INBOX"), ["anyone lrw", "-bob rw", "bob l"]);
    assert!(account.notes.iter().any(|note| note.contains("-bob")));
}

#[tokio::test]
async fn a_folder_that_lists_fewer_messages_than_it_has_is_not_taken_for_emptier() {
    // None is listed; one is missing; one is not below UIDNEXT.
    for uids in [vec![], vec![1], vec![1, 9000]] {
        let examined = format!("* 2 EXISTS\n* OK [UIDVALIDITY 7] ok\n* OK [UIDNEXT 9000] ok\n{OK}");
        let mock =
            imap(Security::None, uids, move |command, _| command.starts_with("EXAMINE").then(|| examined.clone()))
                .await;
        let account = read(&server(&mock)).await;
        assert!(account.mail.is_empty(), "{:?}", account.mail);
        assert_names(&account.problems, &["of its 2 messages"]);
    }
}

#[tokio::test]
async fn a_folder_that_shrinks_while_it_is_opened_is_opened_again() {
    let examines = AtomicU32::new(0);
    let mock = imap(Security::None, vec![1], move |command, _| {
        let is_first = command.starts_with("EXAMINE") && examines.fetch_add(1, Ordering::Relaxed) == 0;
        is_first.then(|| format!("* 2 EXISTS\n* OK [UIDVALIDITY 7] ok\n{OK}"))
    })
    .await;
    let account = read(&server(&mock)).await;
    assert_eq!((account.mail["INBOX"].uids(), account.problems), (vec![1], vec![]));
}

#[test]
fn without_tls_a_password_goes_only_to_loopback() {
    let check = |security, peer: &str| foreign::check_security(security, peer.parse().unwrap());
    for peer in ["127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"] {
        assert!(check(Security::None, peer).is_ok(), "{peer}");
    }
    for peer in ["192.0.2.1", "10.0.0.1", "0.0.0.0", "::", "2001:db8::1", "::ffff:192.0.2.1", "::127.0.0.1"] {
        assert!(matches!(check(Security::None, peer), Err(Error::Refused(_))), "{peer}");
        assert!(check(Security::Tls, peer).is_ok() && check(Security::Starttls, peer).is_ok(), "{peer}");
    }
}

#[tokio::test]
async fn a_server_that_understates_sizes_does_not_fill_the_memory() {
    const SIZE: usize = 129 << 20;
    let mock = imap(Security::None, vec![1, 2], |command, uid| {
        let is_large = uid == 1 && command.ends_with("BODY.PEEK[])");
        is_large.then(|| format!("* 1 FETCH (UID 1 BODY[] {{{SIZE}}}\n{})\n", "x".repeat(SIZE)))
    })
    .await;
    let contents = &read(&server(&mock)).await.mail["INBOX"].contents;
    assert!(matches!(contents.as_slice(), [Content::Whole(first), Content::Unreadable(_)] if first.len() == SIZE));
}
