//! Parsers that need no store.

use admin_api::{Passwords, Window};
use store::{AccountName, Identifier, Quota, Rights, Separator, State, SubmissionId, Uidl, utf7};

use crate::{Target, block_on};

pub const TARGETS: &[Target] = &[
    Target {
        name: "imap_command",
        run: |input| imap::fuzzing::parse(&[b"a ", input].concat()),
        seeds: &[
            b"UID FETCH 1:*,3 (FLAGS BODY.PEEK[1.HEADER.FIELDS (To)]<0.9> BINARY.SIZE[1]) (CHANGEDSINCE 1 VANISHED)",
            b"SEARCH RETURN (MIN PARTIAL 1:5) CHARSET UTF-8 OR (SINCE 1-Feb-2020 NOT SEEN) TEXT {1}\r\na",
            b"APPEND INBOX (\\Seen) \"01-Feb-2020 10:00:00 +0100\" CATENATE (URL \"/INBOX/;UID=1\" TEXT {1}\n)",
            b"LIST (SUBSCRIBED) \"\" (% a/*) RETURN (CHILDREN STATUS (MESSAGES))",
            b"NOTIFY SET (SELECTED (MessageNew (UID) MessageExpunge)) (SUBTREE a (MailboxName))",
            b"SELECT INBOX (QRESYNC (1 2 1:9))",
            b"SETMETADATA INBOX (/private/comment NIL)",
        ],
    },
    Target {
        name: "imap_url",
        run: imap::fuzzing::url,
        seeds: &[b"/a%2Fb;UIDVALIDITY=1/;UID=2/;SECTION=1.HEADER.FIELDS%20(To)/;PARTIAL=3.4"],
    },
    Target { name: "utf7", run: modified_utf7, seeds: &[b"Entw&APw-rfe &- &2D3eAA-"] },
    Target {
        name: "proxy",
        run: |input| block_on(access::fuzzing::proxy_header(input)),
        seeds: &[
            b"PROXY TCP6 2001:db8::1 2001:db8::2 1 143\r\na",
            b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x14\xc0\0\x02\x01\xc0\0\x02\x02\0\x01\0\x8f\x20\0\x05\x01\0\0\0\0a",
        ],
    },
    Target {
        name: "sasl",
        run: auth::fuzzing::sasl,
        seeds: &[b"a\0b\0c", b"n,a=a=2Cb,\x01auth=Bearer c\x01\x01", b"user=a\x01auth=Bearer b\x01\x01"],
    },
    Target {
        name: "passwd",
        run: |input| auth::PasswdFile::parse(&String::from_utf8_lossy(input), Quota::default()).is_ok(),
        seeds: &[
            b"# users\na@example.org:{PLAIN}b::::::userdb_quota_rule=*:storage=5G:messages=2 userdb_acl_groups=c,d nologin\n",
            b"a:{SSHA.HEX}00112233445566778899aabbccddeeff0011223344\nb:{PLAIN-MD5}00112233445566778899aabbccddeeff\n",
            b"a:{PBKDF2}$1$salt$5000$00112233445566778899aabbccddeeff00112233\nb:$1$salt$abcdefghijklmnopqrstu.\n",
            b"a:{SHA256-CRYPT}$5$rounds=1000$salt$abcdefghijklmnopqrstuvwxyzabcdefghijklmnop.\n",
            b"a:{ARGON2ID}$argon2id$v=19$m=64,t=1,p=1$c2FsdHNhbHQ$AAAAAAAAAAAAAAAAAAAAAA\n",
        ],
    },
    Target {
        name: "ldap_dn",
        run: |input| auth::fuzzing::group(&String::from_utf8_lossy(input)),
        seeds: &[br"CN=a\,b\c3\a4, ou=Groups"],
    },
    Target {
        name: "relay_reply",
        run: |input| block_on(outgoing::fuzzing::replies(input)) > 0,
        seeds: &[b"250-relay\r\n250 SIZE 9\r\n550 5.1.1 No such user\r\n354\r\n"],
    },
    Target {
        name: "config",
        run: config,
        seeds: &[b"\xef\xbb\xbfembedded: {path: a} # b\r\nauth:\n  cache: &c\n    ttl: 5m\nquota:\n  storage: '2G'\n  warn_at:\n  - 80\n"],
    },
    Target {
        name: "name",
        run: name,
        seeds: &[b"a@example.org", b"1f-2-3", b"-$group", b"20G", b"02:00-24:00", b"2001:db8::/32", b"INBOX/a.b"],
    },
];

fn config(input: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    mailserver::Config::load(file.path()).is_ok()
}

fn modified_utf7(input: &[u8]) -> bool {
    let name = String::from_utf8_lossy(input);
    assert_eq!(utf7::decode(utf7::encode(&name).as_bytes()).as_deref(), Some(&*name));
    utf7::decode(input).is_some()
}

/// Short texts of clients and administrators. Says only whether it is text.
fn name(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    if let Ok(name) = AccountName::new(text) {
        assert_eq!(AccountName::new(name.as_str()).ok(), Some(name));
    }
    if let Some(rights) = Rights::from_letters(input) {
        assert_eq!(Rights::from_letters(rights.exact_letters().as_bytes()), Some(rights));
    }
    for separator in [Separator::Slash, Separator::Dot] {
        if let Ok(path) = separator.split(text) {
            assert_eq!(separator.split(&separator.join(&path)).ok(), Some(path));
        }
    }
    let _ = (text.parse::<State>(), text.parse::<SubmissionId>(), Identifier::parse(text), Uidl::new(text));
    let _ = (access::parse_size(text), access::Networks::parse([text]), Passwords::each(text));
    let _ = Window { hours: text.into(), time_zone: "UTC".into() }.parse();
    true
}
