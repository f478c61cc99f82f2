//! mbox files, alone or in a tree. A file is scanned once for where its messages are, and never locked.

mod from_line;
mod header;
mod scan;
mod tree;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use store::portable::{Folder, Item, Numbers, Outline};
use store::{MailboxPath, Uid};
use transfer::{Content, Error, MAX_MESSAGE_BYTES};

use self::scan::{Index, Message};
use self::tree::Kind;
use crate::files::{Blocking, MAX_LIST_BYTES, Root, blocking_source};
use crate::remarks::Remarks;
use crate::{PAGE, names, no_such_folder, served};

pub struct Mbox(Blocking<Reader>);

impl Mbox {
    /// A file goes `into` that folder, by default the inbox. A tree goes below it, by default to the top.
    pub fn open(path: &Path, into: Option<MailboxPath>) -> Result<Self, Error> {
        let refused = |why: &dyn std::fmt::Display| Error::Refused(format!("{}: {why}", path.display()));
        let real = path.canonicalize().map_err(|why| refused(&why))?;
        let (root, single) = match real.parent().zip(real.file_name()).filter(|_| !real.is_dir()) {
            Some((parent, name)) => (Root::open(parent)?, Some(PathBuf::from(name))),
            None => (Root::open(path)?, None),
        };
        match &single {
            Some(file) => match tree::kind(&root, file).map_err(|why| refused(&why))? {
                Kind::Mbox => {}
                Kind::OtherMail(why) => return Err(refused(&why)),
                Kind::Stray => return Err(refused(&"it is no mbox file, as it does not begin with \"From \"")),
            },
            None if root.is_dir("cur") && root.is_dir("new") => return Err(refused(&"it is a Maildir")),
            None => {}
        }
        let remarks = Remarks::default();
        Ok(Self(Blocking::new(Reader { root, single, into, files: Vec::new(), open: None, remarks })))
    }
}

blocking_source!(Mbox);

struct Reader {
    root: Root,
    single: Option<PathBuf>,
    into: Option<MailboxPath>,
    /// Of each folder of the outline.
    files: Vec<PathBuf>,
    open: Option<OpenFile>,
    remarks: Remarks,
}

struct OpenFile {
    name: String,
    file: File,
    index: Index,
    /// Whether its last message may be only a beginning, which later passes would take for the whole.
    is_being_written: bool,
    listed: usize,
}

impl Reader {
    fn outline(&mut self) -> Result<Outline, Error> {
        let found = match &self.single {
            Some(file) => vec![(file.clone(), self.into.clone().unwrap_or_else(MailboxPath::inbox))],
            None => tree::walk(&self.root, self.into.as_ref(), &mut self.remarks),
        };
        if found.is_empty() {
            return Err(Error::Refused(format!("{} has no mbox file", self.root.show("."))));
        }
        let folders;
        (self.files, folders) = found.into_iter().map(|(file, path)| (file, Folder::named(path))).unzip();
        let mut subscriptions = None;
        if self.single.is_none() && self.into.is_none() {
            let file = self.root.read_if_there(tree::SUBSCRIPTIONS, MAX_LIST_BYTES);
            let file = file.map_err(|why| self.remarks.problem(why)).ok().filter(|file| !file.is_empty());
            subscriptions = file.map(|file| names::subscriptions(&file, b'/', &mut self.remarks));
        }
        Ok(Outline { folders, subscriptions, ..Outline::default() })
    }

    fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        self.open = None;
        let path = self.files.get(folder).ok_or_else(no_such_folder)?;
        let name = self.root.show(path);
        let failed = |why| Error::Folder(format!("{name}: {why}"));
        let file = self.root.file(path).map_err(failed)?;
        let is_locked = || self.root.metadata(path.with_added_extension("lock")).is_ok();
        let size = || file.metadata().map(|metadata| metadata.len()).map_err(failed);
        let (was_locked, size_before) = (is_locked(), size()?);
        let index = scan::index(&file, &name, &mut self.remarks).map_err(failed)?;
        let is_being_written = was_locked || is_locked() || size()? != size_before;
        Ok(self.open.insert(OpenFile { name, file, index, is_being_written, listed: 0 }).index.numbers)
    }

    fn items(&mut self) -> Result<Vec<Item>, Error> {
        let open = self.open.as_mut().ok_or_else(no_such_folder)?;
        let items: Vec<_> = open.index.messages[open.listed..].iter().take(PAGE).map(Message::item).collect();
        open.listed += items.len();
        Ok(items)
    }

    fn content(&mut self, uid: Uid) -> Result<Content, Error> {
        let open = self.open.as_ref().ok_or_else(no_such_folder)?;
        let Ok(at) = open.index.messages.binary_search_by_key(&uid, |it| it.uid) else { return Ok(Content::Gone) };
        let message = &open.index.messages[at];
        let unreadable = |why| Content::Unreadable(format!("{}, at byte {}: {why}", open.name, message.span.start));
        if open.is_being_written && at + 1 == open.index.messages.len() {
            let why = "the file is being written: run it again, or remove its .lock file if that is stale";
            return Ok(unreadable(io::Error::other(why)));
        }
        Ok(open.read(message).unwrap_or_else(unreadable))
    }
}

impl OpenFile {
    fn read(&self, message: &Message) -> io::Result<Content> {
        let size = message.span.end - message.span.start;
        if size > MAX_MESSAGE_BYTES {
            return Err(served::too_large(MAX_MESSAGE_BYTES));
        }
        let changed = || io::Error::other("the file was rewritten while it was read: run it again");
        let mut stored = vec![0; size as usize];
        match self.file.read_exact_at(&mut stored, message.span.start) {
            Err(why) if why.kind() == io::ErrorKind::UnexpectedEof => return Err(changed()),
            read => read?,
        }
        if blake3::hash(&stored) != message.hash {
            return Err(changed());
        }
        stored.truncate(stored.len() - message.padding);
        served::content(&header::as_sent(&stored, self.index.numbers.is_some(), message.is_quoted))
    }
}
