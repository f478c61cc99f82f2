use foreign::Mbox;
use proptest::prelude::*;
use store::Uid;
use transfer::{Content, Error, Source};

use crate::support::{Account, Mail, assert_names, block_on, path, put, seeded, tree, whole};

const FROM: &str = "From a@example.org Wed Jan  1 00:00:00 2020\n";
const NEW_YEAR: i64 = 1_577_836_800;

async fn read(text: &str) -> Mail {
    let root = tree(&[("file", text)]);
    Account::read(Mbox::open(&root.path().join("file"), None).unwrap()).await.mail["INBOX"].clone()
}

#[tokio::test]
async fn a_file_that_dovecot_keeps_reads_as_dovecot_serves_it() {
    let body = format!("x\n\n{FROM}>From y\n");
    let mail = read(&format!(
        "{FROM}X-IMAP: 77 0000000020 k1 k2\n\nThis is no mail.\n\n\
         {FROM}A: b\nX-UIDL: abc\nX-UID: 5\nStatus: RO\nX-Status: AFTD\nX-Keywords: k1\n k2   \nContent-Length: {}\n\n{body}\n\
         {FROM}X-UID: 3\nX-Keywords: k1 forged\nX-UIDL: abc\n\n>From z\n\n\
         {FROM}X-UID: 9\n\nno empty line\n",
        body.len()
    ))
    .await;
    assert_eq!((mail.validity_and_next(), mail.uids()), (Some((77, 23)), vec![5, 21, 22]));
    assert_eq!(mail.flags(), [r"\Answered \Flagged \Deleted \Seen \Draft k1 k2", "", ""]);
    assert_eq!(mail.uidls(), ["abc", "", ""]);
    let texts = [&format!("A: b\nX-UIDL: abc\n\n{body}"), "X-UIDL: abc\n\n>From z\n", "\nno empty line"];
    assert_eq!(mail.contents, texts.map(|text| whole(&text.replace('\n', "\r\n"))));
}

#[tokio::test]
async fn odd_dates_are_read_or_taken_from_the_header() {
    let cases = [
        ("a Wed Jan  1 01:00:00 2020 +0100", "", Some(NEW_YEAR)),
        ("1@xxx Wed Jan 01 00:00:00 +0000 2020", "", Some(NEW_YEAR)),
        ("\"a b\"@c Tue Dec 31 19:00 EST 2019", "", Some(NEW_YEAR)),
        ("a Wed, 1 Jan 2020 00:00:01 +0000", "", Some(NEW_YEAR + 1)),
        ("-", "Date: 1 Jan 2020 00:00:09 +0000\nReceived: by a;\n 1 Jan 2020 00:00:02 +0000\n", Some(NEW_YEAR + 2)),
        ("a Mi 01.01.2020", "Date: 1 Jan 2020 00:00:03 +0000\n", Some(NEW_YEAR + 3)),
        ("", "", None),
    ];
    let message =
        |(line, fields, _): &(&str, &str, _)| format!("From {line}\nTo: b\n{fields}\nx\n\nFrom now on\nNote: y\n\n");
    let mail = read(&cases.iter().map(message).collect::<String>()).await;
    assert_eq!((mail.numbers, mail.dates()), (None, cases.map(|(.., date)| date).to_vec()));
}

#[tokio::test]
async fn a_wrong_content_length_is_ignored() {
    for length in ["0", "2", "12", "99999", "18446744073709551615", "-1"] {
        let mail = read(&format!("{FROM}Content-Length: {length}\n\none\ntwo\n\n{FROM}A: b\n\nthree\n\n")).await;
        assert_eq!(mail.contents, [whole("\r\none\r\ntwo\r\n"), whole("A: b\r\n\r\nthree\r\n")], "{length}");
    }
}

#[tokio::test]
async fn trees_of_several_programs_are_read() {
    let thunderbird = "From - Wed Jan 01 00:00:00 2020\nX-Mozilla-Status: 0009\n\ngone\n\n\
                       From - Wed Jan 01 00:00:00 2020\nX-Mozilla-Status: 1003\nX-Mozilla-Keys: $label1  \nA: b\n\nx\n\n";
    let root = tree(&[
        ("Inbox", thunderbird),
        ("Inbox.msf", "// <!-- <mdb:mork"),
        ("Inbox.sbd/Empty", ""),
        ("a/Entw&APw-rfe", FROM),
        ("a/.imap/x/dovecot.index", ""),
        ("Apple.mbox/mbox", FROM),
        (".subscriptions", "a/Entw&APw-rfe\n"),
        ("notes.txt", "to do"),
        ("one.eml", "Subject: a\n\nb\n"),
    ]);
    put(root.path(), "old.gz", b"\x1f\x8b\x08");
    std::os::unix::fs::symlink("..", root.path().join("up")).unwrap();
    std::os::unix::fs::symlink(".", root.path().join("a/again")).unwrap();
    let account = Account::read(Mbox::open(root.path(), None).unwrap()).await;
    assert_eq!(account.names(), ["Apple", "INBOX", "INBOX/Empty", "a/Entwürfe"]);
    assert_eq!(account.mail["INBOX"].contents, [whole("A: b\r\n\r\nx\r\n")]);
    assert_eq!(account.mail["INBOX"].flags(), [r"\Answered \Seen $Forwarded $label1"]);
    assert_eq!((account.outline.is_whole, &account.outline.subscriptions), (false, &Some([path("a/Entwürfe")].into())));
    assert_names(&account.notes, &["notes.txt", "again", "deleted in Thunderbird"]);
    assert_names(&account.problems, &["one.eml", "old.gz", "/up"]);

    let below = Account::read(Mbox::open(root.path(), Some(path("Old"))).unwrap()).await;
    assert_eq!(below.names(), ["Old/Apple", "Old/Inbox", "Old/Inbox/Empty", "Old/a/Entwürfe"]);
    let error = Mbox::open(&root.path().join("notes.txt"), None).err().unwrap();
    assert!(matches!(&error, Error::Refused(why) if why.contains("no mbox file")), "{error}");
}

#[tokio::test]
async fn a_file_that_is_rewritten_gives_no_wrong_mail() {
    let root = tree(&[("file", &format!("{FROM}\none\n\n{FROM}\ntwo\n\n"))]);
    let mut source = Mbox::open(&root.path().join("file"), None).unwrap();
    source.outline().await.unwrap();
    source.open(0).await.unwrap();
    assert_eq!(source.items().await.unwrap().len(), 2);
    put(root.path(), "file", format!("{FROM}\ntwo\n\n"));
    let contents = source.contents(&[Uid(1), Uid(2)]).await.unwrap();
    assert!(matches!(contents.as_slice(), [Content::Unreadable(_), Content::Unreadable(_)]), "{contents:?}");
}

#[tokio::test]
async fn many_messages_and_long_lines_come_whole() {
    let long = format!("A: b\n\n{}{FROM}", "x".repeat(64 << 10));
    let mail = read(&format!("{FROM}{long}\n{}", format!("{FROM}A: b\n\n").repeat(2000))).await;
    assert_eq!((mail.items.len(), &mail.contents[0]), (2001, &whole(&long.replace('\n', "\r\n"))));
}

fn lines() -> impl Strategy<Value = Vec<&'static str>> {
    let lines = vec![FROM, "\n", "text\n", "From x\n", ">From x\n", ">>From x\n", "To: b\n", "Status: R\n", ">\n"];
    prop::collection::vec(prop::sample::select(lines), 0..8)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_is_quoted_or_counted_comes_back(
        bodies in prop::collection::vec((lines(), any::<bool>()), 0..4),
        end in prop::sample::select(vec!["\n", "\r\n"]),
        start in prop::sample::select(vec!["", "\u{feff}", "\n"]),
    ) {
        let stored = |(lines, is_counted): &(Vec<&str>, bool)| {
            let needs_quote = |line: &str| !is_counted && line.trim_start_matches('>').starts_with("From ");
            let body: String = lines.iter().flat_map(|line| [if needs_quote(line) { ">" } else { "" }, line]).collect();
            let length = format!("Content-Length: {}\n", body.replace('\n', end).len());
            format!("{FROM}A: b\n{}\n{body}\n", if *is_counted { &length } else { "" }).replace('\n', end)
        };
        let mail = block_on(read(&format!("{start}{}", bodies.iter().map(stored).collect::<String>())));
        let sent = bodies.iter().map(|(lines, _)| whole(&format!("A: b\n\n{}", lines.concat()).replace('\n', "\r\n")));
        prop_assert_eq!(mail.contents, sent.collect::<Vec<_>>());
    }

    #[test]
    fn any_file_gives_whole_messages(pieces in prop::collection::vec(prop::sample::select(vec![
        FROM, "From ", "\n", "\n", "\r", " ", ">", "1", "9", "Content-Length: ", "X-IMAPbase: 1 ", "X-IMAP: 1 ", "X-UID: ",
    ]), 0..30)) {
        let mail = block_on(read(&format!("{FROM}{}", pieces.concat())));
        prop_assert!(mail.contents.iter().all(|content| matches!(content, Content::Whole(_))));
    }
}

#[tokio::test]
async fn a_sentence_with_a_date_does_not_split_a_message() {
    let text = "A: b\n\nhi\nFrom now to Fri Jan 3 10:00 2020 I am away\nbye\n";
    let mail = read(&format!("{FROM}{text}{FROM}C: d\n")).await;
    assert_eq!(mail.contents, [whole(&text.replace('\n', "\r\n")), whole("C: d\r\n")]);
}

#[tokio::test]
async fn the_last_message_of_a_locked_file_may_be_half_written() {
    let root = tree(&[("file", &format!("{FROM}A: b\n\nc\n\n{FROM}A: b\n\nhal")), ("file.lock", "")]);
    let account = Account::read(Mbox::open(&root.path().join("file"), None).unwrap()).await;
    let contents = &account.mail["INBOX"].contents;
    assert_eq!(contents[0], whole("A: b\r\n\r\nc\r\n"));
    assert!(matches!(&contents[1], Content::Unreadable(why) if why.contains("being written")), "{contents:?}");
}
