//! The files in `new` and `cur`, which others rename while they are listed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;

use crate::files::Root;
use crate::{cut, number};

#[derive(Clone, PartialEq, Eq)]
pub struct FileName {
    folder: &'static str,
    name: Vec<u8>,
}

impl FileName {
    pub fn path(&self, place: &Path) -> PathBuf {
        place.join(self.folder).join(OsStr::from_bytes(&self.name))
    }

    /// The part that never changes.
    pub fn base(&self) -> &[u8] {
        cut(&self.name, b':').0
    }

    pub fn flag_letters(&self) -> &[u8] {
        cut(cut(&self.name, b':').1.strip_prefix(b"2,").unwrap_or_default(), b',').0
    }

    pub fn stated_size(&self) -> Option<u64> {
        let field = |key: &[u8]| self.base().split(|byte| *byte == b',').find_map(|it| number(it.strip_prefix(key)?));
        field(b"W=").or_else(|| field(b"S="))
    }

    /// Dovecot numbers new files by the seconds and microseconds in their names.
    pub fn arrival(&self) -> (u64, u64, Vec<u8>) {
        let leading = |text: &[u8]| number(&text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count()]);
        let unique = cut(cut(self.base(), b'.').1, b'.').0;
        (leading(&self.name).unwrap_or(0), leading(cut(unique, b'M').1).unwrap_or(0), self.name.clone())
    }
}

#[derive(Default)]
pub struct Listing {
    pub by_base: HashMap<Vec<u8>, FileName>,
    /// Other files with a base that is taken.
    pub doubles: Vec<FileName>,
}

impl Listing {
    /// Reads twice, as a file that is renamed during one reading may be missed by it.
    pub fn read(root: &Root, place: &Path) -> Result<Self, String> {
        root.metadata(place).map_err(|why| format!("{}: {why}", root.show(place)))?;
        let mut listing = Self::default();
        for folder in ["new", "cur", "new", "cur"] {
            let failed = |why| format!("{}: {why}", root.show(place.join(folder)));
            let names = match root.names(place.join(folder)) {
                Err(why) if why.kind() == ErrorKind::NotFound && !root.is_link(place.join(folder)) => continue,
                names => names.map_err(failed)?,
            };
            for name in names {
                listing.add(root, place, FileName { folder, name: name.map_err(failed)?.into_vec() });
            }
        }
        Ok(listing)
    }

    fn add(&mut self, root: &Root, place: &Path, mut file: FileName) {
        let known = match self.by_base.entry(file.base().to_vec()) {
            Entry::Vacant(vacant) => {
                vacant.insert(file);
                return;
            }
            Entry::Occupied(known) if *known.get() == file => return,
            Entry::Occupied(known) => known.into_mut(),
        };
        let inode = |file: &FileName| root.metadata(file.path(place)).ok().map(|metadata| metadata.ino());
        match (inode(known), inode(&file)) {
            (Some(one), Some(other)) if one != other => {
                // The same one keeps the UID, in whatever order they are listed.
                if (file.folder, &file.name) < (known.folder, &known.name) {
                    std::mem::swap(known, &mut file);
                }
                if !self.doubles.contains(&file) {
                    self.doubles.push(file);
                }
            }
            (Some(_), None) => {}
            _ => *known = file,
        }
    }
}
