use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use foreign::{Maildir, SieveFiles};
use store::Uid;
use transfer::{Content, Error, Source};

use crate::support::{Account, assert_names, path, put, tree, whole};

async fn read(root: &Path) -> Account {
    Account::read(Maildir::open(root, None).unwrap()).await
}

#[tokio::test]
async fn dovecots_files_give_numbers_flags_and_uidls_with_either_line_end() {
    for (start, end) in [("", "\n"), ("\u{feff}", "\r\n  \r\n")] {
        let root = tree(&[]);
        for (name, text) in [
            ("dovecot-uidlist", "3 V77 N5 Gab\n3 W9 Pa:b O2 :9.a:2,\n4 :expunged\n8 P000000080000004d O1 :1.b,S=4\n"),
            ("dovecot-keywords", "0 $Junk\n2 work\n"),
            ("subscriptions", "V\t2\n\nINBOX\nLists\tEntw&APw-rfe\n"),
            (".Old/dovecot-uidlist", "1 5 20\n7 1.x:2,S\n"),
        ] {
            put(root.path(), name, format!("{start}{}", text.replace('\n', end)));
        }
        for name in
            ["cur/9.a:2,FSac", "cur/1.b,S=4:2,DRTb", "new/20.M9P1.h", "new/20.M10P1.h", "cur/3.c:2,", ".Old/new/1.x"]
        {
            put(root.path(), name, format!("A: {name}{}", end.split(' ').next().unwrap()));
        }
        let file = fs::File::open(root.path().join("cur/9.a:2,FSac")).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(1_000_500)).unwrap();

        let account = read(root.path()).await;
        let inbox = &account.mail["INBOX"];
        assert_eq!((inbox.validity_and_next(), inbox.uids()), (Some((77, 12)), vec![3, 8, 9, 10, 11]));
        assert_eq!(inbox.flags()[..2], [r"\Flagged \Seen $Junk work", r"\Answered \Deleted \Draft unknown-1"]);
        assert_eq!((inbox.uidls()[..2].join("|"), &inbox.orders()[..3]), ("a:b|".into(), &[2, 1, 0][..]));
        assert_eq!(inbox.dates()[0], Some(1000));
        let later = ["cur/3.c:2,", "new/20.M9P1.h", "new/20.M10P1.h"].map(|name| whole(&format!("A: {name}\r\n")));
        assert_eq!(inbox.contents[2..], later);
        assert_eq!((account.mail["Old"].validity_and_next(), account.mail["Old"].uids()), (Some((5, 20)), vec![7]));
        assert_eq!(account.outline.subscriptions, Some([path("INBOX"), path("Lists/Entwürfe")].into()));
        assert_names(&account.problems, &[]);
    }
}

#[tokio::test]
async fn odd_folders_and_stray_files_are_named() {
    let root = tree(&[
        ("cur/Thumbs.db", "\u{1}\u{2}"),
        ("cur/.nfs01", "A: b\n"),
        ("cur/1.a:2,S", "A: first\n"),
        ("new/1.a", "A: second\n"),
        (".DS_Store", ""),
        (".Entw&APw-rfe/cur/1", "A: b\n"),
        (".Entwürfe/cur/1", "A: c\n"),
        (r".v1\2e0.R&D/maildirfolder", ""),
        (".a..b/cur/1", "A: b\n"),
        (".Damaged/cur/1.a", "A: b\n"),
        (".Damaged/dovecot-uidlist", "3 V1 N9\n5 :1.a\n4 :1.b\n"),
        ("Plain/cur/1", "A: b\n"),
        ("subscriptions", "Lists.Rust\n"),
    ]);
    let account = read(root.path()).await;
    assert_eq!(account.names(), ["Damaged", "Entwürfe", "Entwürfe (2)", "INBOX", "v1.0/R&D"]);
    assert_eq!(account.mail["INBOX"].contents, [whole("A: second\r\n"), whole("A: first\r\n")]);
    assert_eq!((account.mail["Damaged"].numbers, account.mail["Damaged"].uids()), (None, vec![1]));
    assert_eq!(account.outline.subscriptions, Some([path("Lists/Rust")].into()));
    assert_names(&account.notes, &["Thumbs.db", ".nfs01", ".DS_Store", "Entwürfe (2)", "Sieve"]);
    assert_names(&account.problems, &[".a..b", "after UID 5", "Plain"]);
}

#[tokio::test]
async fn rights_are_translated() {
    let lines = "owner lr\n# a comment\nanyone l\nauthenticated r\n\"user=A b\" lrkc\n-user=eve w :admin\n\
                 group-override=off l\nuser=out\nwho=knows l\n";
    let account = read(tree(&[("cur/1", "A: b\n"), ("dovecot-acl", lines)]).path()).await;
    let expected = ["anyone r", "a b lrk", "-eve wa", "-$off rswipkxtea", "$off l", "-out lrswipkxtea"];
    assert_eq!(account.acl("INBOX"), expected);
    assert_names(&account.problems, &["who=knows"]);
}

#[tokio::test]
async fn compressed_files_are_unpacked_or_named() {
    let (root, text) = (tree(&[]), b"A: b\n\nc\r\n\0");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text).unwrap();
    let gzip = gzip.finish().unwrap();
    put(root.path(), "cur/1", &gzip);
    put(root.path(), "cur/2", zstd::encode_all(&text[..], 1).unwrap());
    put(root.path(), "cur/3", &gzip[..gzip.len() - 6]);
    put(root.path(), "cur/4", "BZh91AY&SY");
    put(root.path(), "cur/5", zstd::encode_all(gzip.as_slice(), 1).unwrap());
    let contents = read(root.path()).await.mail["INBOX"].contents.clone();
    assert_eq!(contents[..2], [(); 2].map(|()| Content::Whole(b"A: b\r\n\r\nc\r\n\x80"[..].into())));
    for (content, name) in contents[2..].iter().zip(["cur/3", "cur/4", "cur/5"]) {
        assert!(matches!(content, Content::Unreadable(why) if why.contains(name)), "{content:?}");
    }
}

#[tokio::test]
async fn files_are_followed_through_renames() {
    let root =
        tree(&[("new/1.a", "A: 1\n"), ("cur/2.b:2,", "A: 2\n"), ("cur/3.c:2,", "A: 3\n"), ("cur/4.d:2,", "A: 4\n")]);
    let at = |name| root.path().join(name);
    let mut source = Maildir::open(root.path(), None).unwrap();
    source.outline().await.unwrap();
    source.open(0).await.unwrap();
    put(root.path(), "dovecot-keywords", "0 late\n");
    fs::rename(at("new/1.a"), at("cur/1.a:2,a")).unwrap();
    fs::remove_file(at("cur/2.b:2,")).unwrap();
    let items = source.items().await.unwrap();
    assert_eq!(items.iter().map(|item| item.uid.0).collect::<Vec<_>>(), [1, 3, 4]);
    assert!(items[0].flags.has_keyword("late"));
    fs::rename(at("cur/3.c:2,"), at("cur/3.c:2,S")).unwrap();
    fs::remove_file(at("cur/4.d:2,")).unwrap();
    let contents = source.contents(&[Uid(1), Uid(3), Uid(4)]).await.unwrap();
    assert_eq!(contents, [whole("A: 1\r\n"), whole("A: 3\r\n"), Content::Gone]);
}

#[tokio::test]
async fn no_link_leads_outside() {
    let top = tree(&[("other/cur/1", "A: private\n"), ("mine/cur/1", "A: b\n"), ("mine/.Half/maildirfolder", "")]);
    let root = top.path().join("mine");
    symlink("../../other/cur/1", root.join("cur/2")).unwrap();
    symlink(top.path().join("other/cur/1"), root.join("cur/3")).unwrap();
    symlink("1", root.join("cur/4")).unwrap();
    symlink("../other", root.join(".Out")).unwrap();
    symlink("../../other/cur", root.join(".Half/cur")).unwrap();
    symlink("../other/cur/1", root.join("subscriptions")).unwrap();
    let account = read(&root).await;
    assert_eq!(account.names(), ["INBOX"]);
    let contents = account.mail["INBOX"].contents.as_slice();
    assert!(matches!(contents, [one, Content::Unreadable(_), Content::Unreadable(_), other] if one == other));
    assert_names(&account.problems, &[".Out", ".Half/cur", "subscriptions"]);
    assert!(!format!("{account:?}").contains("private"));
}

#[tokio::test]
async fn a_file_in_the_place_of_the_link_is_the_active_script() {
    let home = tree(&[("m/cur/1", "A: b\n"), ("s/a.sieve", "stop;"), ("s/a.svbin", ""), (".dovecot.sieve", "keep;")]);
    let files = SieveFiles { folder: home.path().join("s"), active: Some(home.path().join(".dovecot.sieve")) };
    let account = Account::read(Maildir::open(&home.path().join("m"), Some(files)).unwrap()).await;
    let scripts = account.outline.scripts.unwrap();
    let scripts: Vec<_> = scripts.iter().map(|it| (it.name.as_str(), &it.source[..], it.is_active)).collect();
    assert_eq!(scripts, [("a", &b"stop;"[..], false), ("dovecot.orig", b"keep;", true)]);
    assert_names(&account.notes, &[]);
}

#[test]
fn what_is_no_maildir_is_refused_with_the_cause() {
    let home = tree(&[("Maildir/cur/1", ""), ("file", "")]);
    for (name, cause) in [(".", "Maildir has"), ("file", "Not a directory"), ("missing", "No such file")] {
        let error = Maildir::open(&home.path().join(name), None).err().unwrap();
        assert!(matches!(&error, Error::Refused(why) if why.contains(cause)), "{error}");
    }
}

#[tokio::test]
async fn a_narrower_line_gives_no_more_than_in_dovecot() {
    let cases: [(&str, &[&str]); 7] = [
        ("user=bob l\nanyone lrw", &["-bob rw", "bob l", "anyone lrw"]),
        ("anyone lrw\ngroup=g l", &["anyone lrw", "-$g rw", "$g l"]),
        ("group=g lrw\nuser=bob ls", &["$g lrw", "-bob rw", "bob ls"]),
        ("anyone lr\ngroup=g", &["anyone lr", "-$g lr"]),
        ("anyone lr\nauthenticated", &[]),
        ("group=g lr\ngroup=h lw", &["$g lr", "$h lw"]),
        ("anyone lr\nuser=bob l\nuser=bob rw\n-user=eve r", &["anyone lr", "bob lrw", "-eve r"]),
    ];
    for (lines, expected) in cases {
        let account = read(tree(&[("cur/1", "A: b\n"), ("dovecot-acl", lines)]).path()).await;
        assert_eq!(account.acl("INBOX"), expected, "{lines}");
    }
}

#[tokio::test]
async fn files_that_unpack_to_far_more_than_their_size_do_not_fill_the_memory() {
    let root = tree(&[("cur/2", "A: b\n")]);
    put(root.path(), "cur/1", zstd::encode_all(vec![b'a'; 1 << 20].as_slice(), 1).unwrap().repeat(129));
    let mut source = Maildir::open(root.path(), None).unwrap();
    source.outline().await.unwrap();
    source.open(0).await.unwrap();
    let contents = source.contents(&[Uid(1), Uid(2)]).await.unwrap();
    assert!(matches!(contents.as_slice(), [Content::Whole(first), Content::Unreadable(_)] if first.len() == 129 << 20));
    assert_eq!(source.contents(&[Uid(2)]).await.unwrap(), [whole("A: b\r\n")]);
}

#[tokio::test]
async fn a_folder_that_has_lost_its_mail_does_not_pass_for_an_empty_one() {
    let root = tree(&[("dovecot-uidlist", "3 V77 N5\n3 :9.a\n"), ("new/20.b", "A: b\n")]);
    let mut source = Maildir::open(root.path(), None).unwrap();
    source.outline().await.unwrap();
    assert!(matches!(source.open(0).await, Err(Error::Folder(why)) if why.contains("cur is missing")));
}
