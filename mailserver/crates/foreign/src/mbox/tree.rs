//! Which files of a tree are folders, in the layouts of Dovecot, Thunderbird and Apple Mail's export.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use store::MailboxPath;

use super::from_line;
use crate::files::{BOM, Root};
use crate::names::{self, Paths};
use crate::remarks::Remarks;
use crate::{MAX_FOLDERS, served};

pub const SUBSCRIPTIONS: &str = ".subscriptions";
const MAX_DEPTH: usize = 64;

pub enum Kind {
    Mbox,
    /// It seems to have mail, which cannot be read for this reason.
    OtherMail(String),
    Stray,
}

pub fn kind(root: &Root, path: &Path) -> io::Result<Kind> {
    let mut start = Vec::new();
    root.file(path)?.take(64 << 10).read_to_end(&mut start)?;
    let text = start.strip_prefix(BOM).unwrap_or(&start).trim_ascii_start();
    let has = |needle: &[u8]| memchr::memmem::find(text, needle).is_some();
    Ok(if text.starts_with(b"From ") && has(b"\r") && !has(b"\n") {
        Kind::OtherMail("its lines end with CR alone: convert them to LF".into())
    } else if text.is_empty() || text.starts_with(b"From ") {
        Kind::Mbox
    } else if let Some(packing) = served::packing(&start) {
        Kind::OtherMail(format!("it is {packing}: unpack it first"))
    } else if has(b"F\0r\0o\0m\0 ") {
        Kind::OtherMail("it is in UTF-16: convert it to UTF-8".into())
    } else if from_line::begins_header(text) || (has(b"\nFrom ") && has(b"\nFrom:")) {
        Kind::OtherMail("it has mail, but does not begin with \"From \" as an mbox file does".into())
    } else {
        Kind::Stray
    })
}

pub fn walk(root: &Root, into: Option<&MailboxPath>, remarks: &mut Remarks) -> Vec<(PathBuf, MailboxPath)> {
    let above = into.map(|path| path.leaves().to_vec()).unwrap_or_default();
    let mut walk = Walk { root, above, remarks, paths: Paths::default(), found: Vec::new() };
    walk.visit(Path::new("."));
    walk.found
}

struct Walk<'a> {
    root: &'a Root,
    above: Vec<String>,
    remarks: &'a mut Remarks,
    paths: Paths,
    found: Vec<(PathBuf, MailboxPath)>,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path) {
        if let Err(why) = self.try_visit(path) {
            self.remarks.problem(format_args!("{} is left out: {why}", self.root.show(path)));
        }
    }

    fn try_visit(&mut self, path: &Path) -> io::Result<()> {
        let (name, shown) = (path.file_name().unwrap_or_default().as_bytes(), self.root.show(path));
        if name == b".imap" || name == SUBSCRIPTIONS.as_bytes() || name.ends_with(b".msf") {
            return Ok(());
        }
        if path.components().count() > MAX_DEPTH || self.found.len() == MAX_FOLDERS {
            return Err(io::Error::other("the tree is too deep or too large"));
        }
        let metadata = self.root.metadata(path)?;
        if metadata.is_dir() && self.root.is_link(path) {
            self.remarks.note(format_args!("{shown} is a link to a folder that is read under its own name"));
        } else if metadata.is_dir() {
            self.root.sorted_names(path)?.iter().for_each(|name| self.visit(&path.join(name)));
        } else {
            let is_tools =
                name.starts_with(b".") || [".lock", ".dat", ".json"].iter().any(|it| name.ends_with(it.as_bytes()));
            let is_stray = !metadata.is_file() || (is_tools && metadata.len() == 0);
            match if is_stray { Kind::Stray } else { kind(self.root, path)? } {
                Kind::Mbox => self.add(path),
                Kind::OtherMail(why) => return Err(io::Error::other(why)),
                Kind::Stray => self.remarks.note(format_args!("{shown} is no mbox file")),
            }
        }
        Ok(())
    }

    fn add(&mut self, file: &Path) {
        let mut parts: Vec<_> = file.iter().skip(1).map(OsStrExt::as_bytes).collect();
        if matches!(parts.as_slice(), [.., folder, b"mbox"] if folder.ends_with(b".mbox")) {
            parts.pop();
        }
        let leaf = |part: &[u8]| {
            let bare = part.strip_suffix(b".sbd").or(part.strip_suffix(b".mbox")).filter(|bare| !bare.is_empty());
            names::leaf_on_disk(bare.unwrap_or(part))
        };
        let leaves: Result<Vec<_>, _> = self.above.iter().cloned().map(Ok).chain(parts.into_iter().map(leaf)).collect();
        let path = self.paths.claim(self.root.show(file), leaves.and_then(MailboxPath::new), self.remarks);
        self.found.extend(path.map(|path| (file.into(), path)));
    }
}
