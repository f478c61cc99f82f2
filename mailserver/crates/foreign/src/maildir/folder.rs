//! The messages of one folder.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use jiff::tz::Offset;
use store::portable::{Item, Numbers};
use store::{Flags, InternalDate, Uid, UidValidity, Uidl};
use transfer::{Content, MAX_MESSAGE_BYTES};

use super::listing::{FileName, Listing};
use super::uidlist::{self, Record, Uidlist};
use super::{FLAG_LETTERS, KEYWORDS, UIDLIST};
use crate::files::{self, MAX_LIST_BYTES, Root};
use crate::remarks::Remarks;
use crate::{PAGE, cut, number, served};

const ATTEMPTS: usize = 5;

struct Message {
    record: Record,
    /// `None` once it is known to be gone.
    file: Option<FileName>,
    is_double: bool,
}

pub struct OpenFolder {
    place: PathBuf,
    validity: Option<UidValidity>,
    keywords: Vec<Vec<u8>>,
    messages: Vec<Message>,
    listed: usize,
}

impl OpenFolder {
    pub fn read(root: &Root, place: &Path, remarks: &mut Remarks) -> Result<(Self, Option<Numbers>), String> {
        let (file, listing, is_steady) = list_with_uids(root, place)?;
        let uidlist = Uidlist::parse(&file).unwrap_or_else(|why| {
            remarks.problem(format_args!("{}: the UIDs are not kept: {why}", root.show(place.join(UIDLIST))));
            None
        });
        let (mut numbers, mut records) = uidlist.map(|it| (Some(it.numbers), it.records)).unwrap_or_default();
        let mut messages = Vec::new();
        let mut unnumbered: Vec<_> = listing.doubles.into_iter().map(|file| (file, true)).collect();
        for (base, file) in listing.by_base {
            match records.remove(&base) {
                Some(record) => messages.push(Message { record, file: Some(file), is_double: false }),
                None => unnumbered.push((file, false)),
            }
        }
        // An expunge leaves `cur`, so this is a copy that was cut short, and must not pass for an emptied folder.
        if !records.is_empty() && !root.is_dir(place.join("cur")) {
            return Err(format!("{} is missing, though {UIDLIST} lists messages", root.show(place.join("cur"))));
        }
        messages.sort_by_key(|message| message.record.uid);
        unnumbered.sort_by_cached_key(|(file, _)| file.arrival());
        let mut next = numbers.map_or(1, |numbers| numbers.uid_next.0);
        for (file, is_double) in unnumbered {
            let path = file.path(place);
            if is_stray(root, &path, &file) {
                remarks.note(format_args!("{} is no message", root.show(path)));
            } else if is_steady {
                messages.push(Message {
                    record: Record { uid: Uid(next), ..Record::default() },
                    file: Some(file),
                    is_double,
                });
                next = next.checked_add(1).ok_or_else(|| format!("{}: its UIDs are used up", root.show(place)))?;
            } else {
                remarks
                    .problem(format_args!("{}: mail that is just arriving is left for the next run", root.show(place)));
            }
        }
        numbers.iter_mut().for_each(|numbers| numbers.uid_next = Uid(next));
        let validity = numbers.map(|numbers| numbers.uid_validity);
        Ok((Self { place: place.into(), validity, keywords: keywords(root, place)?, messages, listed: 0 }, numbers))
    }

    pub fn page(&mut self, root: &Root, remarks: &mut Remarks) -> Result<Vec<Item>, String> {
        let mut items = Vec::new();
        let place = root.show(&self.place);
        while items.len() < PAGE && self.listed < self.messages.len() {
            let at = self.listed;
            self.listed += 1;
            // One that cannot be read is listed, so that its content names the cause.
            let Some((file, metadata)) = self.follow(root, at, |path| root.metadata(path))? else { continue };
            let (record, metadata) = (&self.messages[at].record, metadata.ok());
            let time = metadata.as_ref().and_then(|metadata| Timestamp::from_second(metadata.mtime()).ok());
            let uidl = record.uidl.as_deref().map(String::from_utf8_lossy).and_then(|text| {
                let lost = |why| remarks.problem(format_args!("{place}: UID {} loses its UIDL: {why}", record.uid));
                Uidl::new(&text).map_err(lost).ok()
            });
            items.push(Item {
                uid: record.uid,
                flags: self.flags(&place, file.flag_letters(), remarks),
                received: time.map(|time| InternalDate { time, offset: Offset::UTC }),
                size: record.size.or(file.stated_size()).unwrap_or(0).max(metadata.map_or(0, |it| it.len())),
                uidl: uidl.filter(|uidl| self.validity.is_none_or(|it| *uidl != Uidl::usual(it, record.uid))),
                pop3_order: record.pop3_order,
                ..Item::default()
            });
        }
        Ok(items)
    }

    fn flags(&self, place: &str, letters: &[u8], remarks: &mut Remarks) -> Flags {
        let system = FLAG_LETTERS.iter().filter(|(letter, _)| letters.contains(letter));
        let keywords = (b'a'..).zip(&self.keywords).filter(|(letter, _)| letters.contains(letter));
        let flags = system.fold(Flags::default(), |flags, (_, flag)| flags.with(*flag));
        remarks.flags(place, flags, keywords.map(|(_, name)| name.as_slice()))
    }

    pub fn content(&mut self, root: &Root, uid: Uid) -> Result<Content, String> {
        let Ok(at) = self.messages.binary_search_by_key(&uid, |it| it.record.uid) else { return Ok(Content::Gone) };
        let read = |path: &Path| served::content(&served::unpack(root.read(path, MAX_MESSAGE_BYTES)?)?);
        Ok(match self.follow(root, at, read)? {
            None => Content::Gone,
            Some((_, Ok(content))) => content,
            Some((file, Err(why))) => Content::Unreadable(format!("{}: {why}", root.show(file.path(&self.place)))),
        })
    }

    /// Reads a message's file under whatever name it has by now. `None` if it is gone.
    fn follow<T>(
        &mut self,
        root: &Root,
        at: usize,
        read: impl Fn(&Path) -> io::Result<T>,
    ) -> Result<Option<(FileName, io::Result<T>)>, String> {
        let mut attempts = 1..ATTEMPTS;
        while let Some(file) = self.messages[at].file.clone() {
            let path = file.path(&self.place);
            match read(&path) {
                Err(why) if why.kind() == ErrorKind::NotFound && !root.is_link(&path) && attempts.next().is_some() => {
                    self.relist(root)?;
                }
                result => return Ok(Some((file, result))),
            }
        }
        Ok(None)
    }

    fn relist(&mut self, root: &Root) -> Result<(), String> {
        let mut listing = Listing::read(root, &self.place)?;
        for message in &mut self.messages {
            message.file = message.file.take().and_then(|file| match message.is_double {
                true => listing.doubles.iter().find(|double| double.base() == file.base()).cloned(),
                false => listing.by_base.remove(file.base()),
            });
        }
        self.keywords = keywords(root, &self.place)?;
        Ok(())
    }
}

/// Also whether the UIDs stayed the same meanwhile. Only then can the next ones be foreseen.
fn list_with_uids(root: &Root, place: &Path) -> Result<(Vec<u8>, Listing, bool), String> {
    let read = || match root.read_if_there(place.join(UIDLIST), uidlist::MAX_BYTES)? {
        // Courier's list is that of version 1.
        file if file.is_empty() => root.read_if_there(place.join("courierimapuiddb"), uidlist::MAX_BYTES),
        file => Ok(file),
    };
    let mut attempts = 1..ATTEMPTS;
    loop {
        let (file, listing) = (read()?, Listing::read(root, place)?);
        let is_steady = read()? == file;
        if is_steady || attempts.next().is_none() {
            return Ok((file, listing, is_steady));
        }
    }
}

/// For each letter. Dovecot makes up a name for one that its file lacks.
fn keywords(root: &Root, place: &Path) -> Result<Vec<Vec<u8>>, String> {
    let mut names: Vec<_> = (0..26).map(|index| format!("unknown-{index}").into_bytes()).collect();
    for (index, name) in
        files::lines(&root.read_if_there(place.join(KEYWORDS), MAX_LIST_BYTES)?).map(|it| cut(it, b' '))
    {
        if let Some(slot) = number(index).and_then(|index: usize| names.get_mut(index)) {
            *slot = name.trim_ascii().to_vec();
        }
    }
    Ok(names)
}

/// A hidden file, a folder, or what has neither the name nor the first line of a message.
fn is_stray(root: &Root, path: &Path, file: &FileName) -> bool {
    let lacks_header = || {
        let mut start = Vec::new();
        let is_read = root.file(path).and_then(|file| file.take(1000).read_to_end(&mut start)).is_ok();
        let line = files::lines(&start).next().unwrap_or_default();
        is_read
            && served::field_name(line).or(line.strip_prefix(b"From ")).is_none()
            && served::packing(&start).is_none()
    };
    file.base().starts_with(b".") || root.is_dir(path) || (file.arrival().0 == 0 && lacks_header())
}
