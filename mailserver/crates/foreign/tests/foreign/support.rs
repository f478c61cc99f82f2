use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proptest::test_runner::{Config, RngSeed};
use store::portable::{Item, Numbers, Outline};
use store::{MailboxPath, Separator};
use tempfile::TempDir;
use transfer::{Content, Remark, Source};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
}

pub fn path(name: &str) -> MailboxPath {
    Separator::Slash.split(name).unwrap()
}

pub fn put(root: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let file = root.join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, bytes).unwrap();
}

pub fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| put(root.path(), name, text));
    root
}

pub fn whole(text: &str) -> Content {
    Content::Whole(text.to_owned().into())
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mail {
    pub numbers: Option<Numbers>,
    pub items: Vec<Item>,
    pub contents: Vec<Content>,
}

impl Mail {
    pub fn uids(&self) -> Vec<u32> {
        self.items.iter().map(|item| item.uid.0).collect()
    }

    pub fn flags(&self) -> Vec<String> {
        self.items.iter().map(|item| item.flags.names().collect::<Vec<_>>().join(" ")).collect()
    }

    pub fn dates(&self) -> Vec<Option<i64>> {
        self.items.iter().map(|item| item.received.map(|date| date.time.as_second())).collect()
    }

    pub fn uidls(&self) -> Vec<String> {
        self.items.iter().map(|item| item.uidl.as_ref().map(ToString::to_string).unwrap_or_default()).collect()
    }

    pub fn orders(&self) -> Vec<u32> {
        self.items.iter().map(|item| item.pop3_order.map_or(0, Into::into)).collect()
    }

    pub fn validity_and_next(&self) -> Option<(u32, u32)> {
        self.numbers.map(|numbers| (numbers.uid_validity.0, numbers.uid_next.0))
    }
}

/// All that a source gives. A folder that fails counts as a problem.
#[derive(Debug, Default)]
pub struct Account {
    pub outline: Outline,
    pub mail: BTreeMap<String, Mail>,
    pub notes: Vec<String>,
    pub problems: Vec<String>,
}

impl Account {
    pub async fn read(mut source: impl Source) -> Self {
        let mut account = Self { outline: source.outline().await.unwrap(), ..Self::default() };
        for (at, folder) in account.outline.folders.iter().enumerate().filter(|(_, folder)| folder.is_selectable) {
            let mut mail = match source.open(at).await {
                Ok(numbers) => Mail { numbers, ..Mail::default() },
                Err(transfer::Error::Folder(why)) => {
                    account.problems.push(why);
                    continue;
                }
                Err(other) => panic!("{other}"),
            };
            loop {
                let page = source.items().await.unwrap();
                assert!(page.len() <= 1000);
                if page.is_empty() {
                    break;
                }
                mail.contents.extend(source.contents(&page.iter().map(|it| it.uid).collect::<Vec<_>>()).await.unwrap());
                mail.items.extend(page);
            }
            assert!(mail.uids().is_sorted_by(|a, b| a < b) && mail.items.len() == mail.contents.len());
            assert!(mail.numbers.is_none_or(|numbers| mail.items.iter().all(|item| item.uid < numbers.uid_next)));
            assert!(account.mail.insert(Separator::Slash.join(&folder.path), mail).is_none());
        }
        for remark in source.take_remarks() {
            match remark {
                Remark::Note(text) => account.notes.push(text),
                Remark::Problem(text) => account.problems.push(text),
            }
        }
        account
    }

    pub fn names(&self) -> Vec<&str> {
        self.mail.keys().map(String::as_str).collect()
    }

    pub fn acl(&self, name: &str) -> Vec<String> {
        let folder = self.outline.folders.iter().find(|folder| folder.path == path(name)).unwrap();
        let grants = folder.acl.iter().flatten();
        grants.map(|grant| format!("{} {}", grant.to.spell(), grant.rights.exact_letters())).collect()
    }
}

/// There are as many texts as parts, and each part is in one.
#[track_caller]
pub fn assert_names(texts: &[String], parts: &[&str]) {
    let all_found = parts.iter().all(|part| texts.iter().any(|text| text.contains(part)));
    assert!(all_found && texts.len() == parts.len(), "{texts:#?}");
}
