//! Maildir++ with Dovecot's files beside the mail. Its indexes are not read.

mod folder;
mod listing;
mod naming;
mod scripts;
mod uidlist;
mod write;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use store::portable::{Folder, Item, Numbers, Outline};
use store::{MailboxPath, SystemFlag, Uid};
use transfer::{Content, Error};

use self::folder::OpenFolder;
pub use self::scripts::SieveFiles;
pub use self::write::{MaildirWritten, write_maildir};
use crate::files::{Blocking, MAX_LIST_BYTES, Root, blocking_source};
use crate::names::{self, Paths};
use crate::remarks::Remarks;
use crate::{acl, no_such_folder};

/// In the order in which a file's name has them.
const FLAG_LETTERS: [(u8, SystemFlag); 5] = [
    (b'D', SystemFlag::Draft),
    (b'F', SystemFlag::Flagged),
    (b'R', SystemFlag::Answered),
    (b'S', SystemFlag::Seen),
    (b'T', SystemFlag::Deleted),
];
const ACL: &str = "dovecot-acl";
const KEYWORDS: &str = "dovecot-keywords";
const SUBSCRIPTIONS: &str = "subscriptions";
const UIDLIST: &str = "dovecot-uidlist";
/// Where an export puts the scripts. With a dot in front, they would be taken for folders.
const SCRIPTS: &str = "sieve";
const ACTIVE_SCRIPT: &str = "active.sieve";

pub struct Maildir(Blocking<Reader>);

impl Maildir {
    pub fn open(path: &Path, sieve: Option<SieveFiles>) -> Result<Self, Error> {
        let root = Root::open(path)?;
        // Dovecot makes the inbox's folders only when it is first used.
        let is_folder = |name: &OsStr| name.as_bytes().starts_with(b".") && has_mail_folders(&root, Path::new(name));
        let names = root.sorted_names(".").map_err(|why| Error::Refused(format!("{}: {why}", path.display())))?;
        if !has_mail_folders(&root, Path::new(".")) && !names.iter().any(|name| is_folder(name)) {
            let below = names.iter().find(|name| has_mail_folders(&root, Path::new(name)));
            let hint = below.map(|name| format!(", but {} has", root.show(name))).unwrap_or_default();
            return Err(Error::Refused(format!("{} is no Maildir: it has no folder cur or new{hint}", path.display())));
        }
        Ok(Self(Blocking::new(Reader { root, sieve, places: Vec::new(), open: None, remarks: Remarks::default() })))
    }
}

blocking_source!(Maildir);

fn has_mail_folders(root: &Root, place: &Path) -> bool {
    ["cur", "new"].iter().any(|name| root.is_dir(place.join(name)) || root.is_link(place.join(name)))
}

fn is_servers_own(name: &OsStr) -> bool {
    let known = ["cur", "new", "tmp", "maildirfolder", "maildirsize", SUBSCRIPTIONS, SCRIPTS, ACTIVE_SCRIPT];
    known.iter().any(|known| name == *known)
        || [b"dovecot", b"courier"].iter().any(|it| name.as_bytes().starts_with(*it))
}

struct Reader {
    root: Root,
    sieve: Option<SieveFiles>,
    /// Where each folder of the outline is.
    places: Vec<PathBuf>,
    open: Option<OpenFolder>,
    remarks: Remarks,
}

impl Reader {
    fn outline(&mut self) -> Result<Outline, Error> {
        let names = self.root.sorted_names(".");
        let names = names.map_err(|why| Error::Unavailable(format!("{}: {why}", self.root.show("."))))?;
        let mut found = vec![(PathBuf::from("."), Ok(MailboxPath::inbox()))];
        for name in names.iter().filter(|name| !is_servers_own(name)) {
            match name.as_bytes().strip_prefix(b".") {
                Some(spelled) if self.is_folder(name.as_ref()) => {
                    found.push((name.into(), names::path_on_disk(spelled, b'.')));
                    self.name_strays_in(name.as_ref());
                }
                _ => self.name_stray(name.as_ref()),
            }
        }
        let (mut paths, mut folders) = (Paths::default(), Vec::new());
        self.places.clear();
        for (place, path) in found {
            let Some(path) = paths.claim(self.root.show(&place), path, &mut self.remarks) else { continue };
            let file = place.join(ACL);
            let acl = self.list(&file).map(|lines| acl::from_file(self.root.show(&file), &lines, &mut self.remarks));
            folders.push(Folder { acl, ..Folder::named(path) });
            self.places.push(place);
        }
        let subscriptions = self.list(SUBSCRIPTIONS.as_ref());
        let subscriptions = subscriptions.map(|file| names::subscriptions(&file, b'.', &mut self.remarks));
        let scripts = self.sieve.as_ref().map(|files| files.read(&mut self.remarks)).transpose()?;
        if scripts.is_none() {
            self.remarks.note("Sieve scripts were not read, as no folder of them was given");
        }
        Ok(Outline { folders, is_whole: true, subscriptions, scripts, ..Outline::default() })
    }

    fn list(&mut self, file: &Path) -> Option<Vec<u8>> {
        self.root.read_if_there(file, MAX_LIST_BYTES).map_err(|why| self.remarks.problem(why)).ok()
    }

    /// Copying often drops empty folders such as `cur`. One that cannot be read fails when it is opened.
    fn is_folder(&self, place: &Path) -> bool {
        let is_bare = || self.root.sorted_names(place).map_or(true, |names| names.iter().all(|it| is_servers_own(it)));
        self.root.is_dir(place) && (has_mail_folders(&self.root, place) || is_bare())
    }

    fn name_strays_in(&mut self, place: &Path) {
        for name in self.root.sorted_names(place).unwrap_or_default().iter().filter(|name| !is_servers_own(name)) {
            self.name_stray(&place.join(name));
        }
    }

    fn name_stray(&mut self, path: &Path) {
        let shown = self.root.show(path);
        match self.root.metadata(path) {
            Err(why) => self.remarks.problem(format_args!("{shown} is left out: {why}")),
            Ok(_) if has_mail_folders(&self.root, path) => self.remarks.problem(format_args!(
                "{shown} is left out: it is a Maildir, but Maildir++ has its folders at the top, with a dot in front"
            )),
            Ok(_) => self.remarks.note(format_args!("{shown} is no part of a Maildir")),
        }
    }

    fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        self.open = None;
        let place = self.places.get(folder).ok_or_else(no_such_folder)?;
        let (open, numbers) = OpenFolder::read(&self.root, place, &mut self.remarks).map_err(Error::Folder)?;
        self.open = Some(open);
        Ok(numbers)
    }

    fn items(&mut self) -> Result<Vec<Item>, Error> {
        self.open.as_mut().ok_or_else(no_such_folder)?.page(&self.root, &mut self.remarks).map_err(Error::Folder)
    }

    fn content(&mut self, uid: Uid) -> Result<Content, Error> {
        self.open.as_mut().ok_or_else(no_such_folder)?.content(&self.root, uid).map_err(Error::Folder)
    }
}
