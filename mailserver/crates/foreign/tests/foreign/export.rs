use std::fs;
use std::num::NonZeroU32;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use async_trait::async_trait;
use foreign::{Maildir, SieveFiles, write_maildir};
use jiff::Timestamp;
use jiff::tz::Offset;
use store::portable::{Folder, Grant, Item, Numbers, Outline, Script};
use store::{Flags, Identifier, InternalDate, MailboxPath, Rights, ScriptName, Uid, UidValidity, Uidl};
use transfer::{Content, Error, Remark, Source};

use crate::support::{Account, Mail, assert_names, path, tree, whole};

/// Every folder has the same mail.
struct Given {
    outline: Outline,
    mail: Mail,
    is_listed: bool,
}

#[async_trait]
impl Source for Given {
    async fn outline(&mut self) -> Result<Outline, Error> {
        Ok(self.outline.clone())
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        self.is_listed = false;
        let is_broken = self.outline.folders[folder].path == path("Broken");
        if is_broken { Err(Error::Folder("it is damaged".into())) } else { Ok(self.mail.numbers) }
    }

    async fn items(&mut self) -> Result<Vec<Item>, Error> {
        Ok(if std::mem::replace(&mut self.is_listed, true) { Vec::new() } else { self.mail.items.clone() })
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
        let all = self.mail.items.iter().zip(&self.mail.contents);
        Ok(all.filter(|(item, _)| uids.contains(&item.uid)).map(|(_, content)| content.clone()).collect())
    }
}

fn mail(flags: &[&[&str]]) -> Mail {
    let item = |(names, uid): (&&[&str], u32)| Item {
        uid: Uid(uid * 7),
        flags: names.iter().fold(Flags::default(), |flags, name| flags.with_named(name).unwrap()),
        received: Some(InternalDate {
            time: Timestamp::from_second(500 - i64::from(uid) * 300).unwrap(),
            offset: Offset::UTC,
        }),
        size: 6,
        ..Item::default()
    };
    Mail {
        numbers: Some(Numbers { uid_validity: UidValidity(9), uid_next: Uid(900), highest_modseq: None }),
        items: flags.iter().zip(1..).map(item).collect(),
        contents: (0..flags.len()).map(|at| whole(&format!("A: {at}\r\n"))).collect(),
    }
}

fn script(name: &str, is_active: bool) -> Script {
    Script { name: ScriptName::new(name).unwrap(), source: name.to_owned().into(), is_active }
}

/// The problems of the export, and what an import then finds.
async fn there_and_back(outline: Outline, mail: Mail) -> (Vec<String>, Account) {
    let top = tree(&[]);
    let root = top.path().join("out");
    let folder = root.join("sieve");
    let sieve = outline.scripts.as_ref().map(|_| SieveFiles { folder, active: Some(root.join("active.sieve")) });
    let written = write_maildir(&mut Given { outline, mail, is_listed: false }, &root).await.unwrap();
    assert_eq!(fs::read_dir(top.path()).unwrap().count(), 1);
    assert_private(&root);
    let account = Account::read(Maildir::open(&root, sieve).unwrap()).await;
    assert_names(&account.problems, &[]);
    assert_eq!(written.messages, account.mail.values().map(|mail| mail.items.len() as u64).sum::<u64>());
    let problem = |remark| if let Remark::Problem(text) = remark { Some(text) } else { None };
    (written.remarks.into_iter().filter_map(problem).collect(), account)
}

fn assert_private(path: &Path) {
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
}

#[tokio::test]
async fn an_export_reads_back_the_same() {
    let grant = |to| Grant { to: Identifier::parse(to).unwrap(), rights: Rights::READ | Rights::EXPUNGE };
    let acl = Some(["bob", "-$some \"group\"", "anyone"].map(grant).to_vec());
    let names = ["INBOX", "INBOX/v1.0", "Lists/Entwürfe", "a\u{2215}b"];
    let outline = Outline {
        folders: names.map(|name| Folder { acl: acl.clone(), ..Folder::named(path(name)) }).to_vec(),
        is_whole: true,
        subscriptions: Some(["INBOX", "INBOX/v1.0", "Gone/ü"].map(path).into()),
        scripts: Some(vec![script("a", false), script("b c", true)]),
        ..Outline::default()
    };
    let mut mail = mail(&[&[r"\Seen", r"\Draft", "work"], &[], &["$Junk", "work", r"\Deleted"]]);
    mail.items[1].uidl = Some(Uidl::new(":odd").unwrap());
    mail.items[2].pop3_order = NonZeroU32::new(1);
    let (problems, account) = there_and_back(outline.clone(), mail.clone()).await;
    assert_eq!(account.outline, outline);
    names.iter().for_each(|name| assert_eq!(account.mail[*name], mail));
    assert_names(&[problems, account.notes].concat(), &[]);
}

#[tokio::test]
async fn no_name_escapes_or_loses_mail() {
    let long = "é".repeat(127);
    let paths: [&[&str]; 12] = [
        &[".."],
        &["."],
        &["..", "..", "x"],
        &["/etc"],
        &["../x"],
        &["~"],
        &["\u{223c}"],
        &["cur"],
        &["a.b"],
        &["a\u{2024}b"],
        &[&long, "one"],
        &[&long, "two"],
    ];
    let folders = paths.map(|leaves| Folder::named(MailboxPath::new(leaves.iter().copied()).unwrap())).to_vec();
    let scripts = ["..", ".", &long, &format!("{long}x")].map(|name| script(name, name.ends_with('x'))).to_vec();
    let outline = Outline { folders, scripts: Some(scripts), ..Outline::default() };
    let (problems, account) = there_and_back(outline, mail(&[&[]])).await;
    assert_eq!(account.mail.values().filter(|mail| mail.uids() == [7]).count(), paths.len());
    let scripts = account.outline.scripts.unwrap();
    assert_eq!((scripts.len(), scripts.iter().find(|it| it.is_active).unwrap().source.last()), (4, Some(&b'x')));
    assert_names(&problems, &[]);
}

#[tokio::test]
async fn what_is_lost_is_named() {
    let keywords: Vec<_> = (10..37).map(|number| format!("k{number}")).collect();
    let mut mail = mail(&[&keywords.iter().map(String::as_str).collect::<Vec<_>>(), &[], &[]]);
    mail.contents[1..].clone_from_slice(&[Content::Gone, Content::Unreadable("bad".into())]);
    let folders = ["Broken", "INBOX"].map(|name| Folder::named(path(name))).to_vec();
    let (problems, account) = there_and_back(Outline { folders, ..Outline::default() }, mail).await;
    assert_eq!(account.mail["INBOX"].flags(), [keywords[..26].join(" ")]);
    assert_names(&problems, &["Broken: it is damaged", "k36", "UID 21"]);
}

#[tokio::test]
async fn a_folder_that_is_in_use_is_refused() {
    let root = tree(&[("mine", "")]);
    let mut source = Given { outline: Outline::default(), mail: Mail::default(), is_listed: false };
    let error = write_maildir(&mut source, root.path()).await.unwrap_err();
    assert!(matches!(&error, Error::Refused(why) if why.contains("not empty")), "{error}");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn negative_lines_are_repeated_where_dovecot_would_replace_them() {
    let grant = |(to, rights)| Grant { to: Identifier::parse(to).unwrap(), rights };
    let lines =
        [("anyone", Rights::ALL), ("-anyone", Rights::POST), ("-$g", Rights::READ), ("-bob", Rights::WRITE)].map(grant);
    let inbox = Folder { acl: Some(lines.to_vec()), ..Folder::named(path("INBOX")) };
    let (_, account) = there_and_back(Outline { folders: vec![inbox], ..Outline::default() }, mail(&[])).await;
    assert_eq!(account.acl("INBOX")[1..], ["-anyone p", "-$g rp", "-bob rwp"]);
}
