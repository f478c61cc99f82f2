//! Sieve scripts as Pigeonhole keeps them: `NAME.sieve` in a folder, and a link to the active one.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use store::ScriptName;
use store::portable::Script;
use transfer::Error;

use crate::files::Root;
use crate::remarks::Remarks;

const MAX_BYTES: u64 = 1 << 20;
const MAX_COUNT: usize = 1000;

#[derive(Clone, Debug)]
pub struct SieveFiles {
    pub folder: PathBuf,
    /// A link to one of the folder's scripts, or else a script.
    pub active: Option<PathBuf>,
}

impl SieveFiles {
    pub(super) fn read(&self, remarks: &mut Remarks) -> Result<Vec<Script>, Error> {
        let root = Root::open(&self.folder)?;
        let files = root.sorted_names(".").map_err(|why| Error::Refused(format!("{}: {why}", root.show("."))))?;
        let mut scripts = Vec::new();
        for file in files.iter().filter(|file| *file != "tmp" && !file.as_encoded_bytes().ends_with(b".svbin")) {
            if !file.as_encoded_bytes().ends_with(b".sieve") {
                remarks.note(format_args!("{} is no script", root.show(file)));
            } else if scripts.len() == MAX_COUNT {
                remarks.problem(format_args!("{} is left out: there are too many scripts", root.show(file)));
            } else if let Err(why) = name_of(file).and_then(|name| add(&mut scripts, name, &root, file)) {
                remarks.problem(format_args!("{} is left out: {why}", root.show(file)));
            }
        }
        if let Some(active) = &self.active
            && let Err(why) = activate(active, &mut scripts, remarks)
        {
            remarks.problem(format_args!("{}: no script is made active: {why}", active.display()));
        }
        Ok(scripts)
    }
}

fn name_of(file: &OsStr) -> io::Result<ScriptName> {
    let text = file.to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
    ScriptName::new(text.strip_suffix(".sieve").unwrap_or(text)).map_err(io::Error::other)
}

fn add(scripts: &mut Vec<Script>, name: ScriptName, root: &Root, file: &OsStr) -> io::Result<()> {
    if scripts.iter().any(|script| script.name == name) {
        return Err(io::Error::other(format!("another script is called {name}")));
    }
    scripts.push(Script { name, source: root.read(file, MAX_BYTES)?.into(), is_active: false });
    Ok(())
}

fn activate(active: &Path, scripts: &mut Vec<Script>, remarks: &mut Remarks) -> io::Result<()> {
    let name = match active.symlink_metadata() {
        Err(why) if why.kind() == ErrorKind::NotFound => {
            remarks.note(format_args!("no script is active, as there is no {}", active.display()));
            return Ok(());
        }
        Err(why) => return Err(why),
        // The link is never followed: only the name counts.
        Ok(metadata) if metadata.is_symlink() => name_of(active.read_link()?.file_name().unwrap_or_default())?,
        Ok(_) => {
            let folder = active.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
            let (root, file) = (Root::open(folder).map_err(io::Error::other)?, active.file_name().unwrap_or_default());
            let source = root.read(file, MAX_BYTES)?;
            match scripts.iter().find(|script| script.source == source) {
                Some(same) => same.name.clone(),
                None => {
                    // As Pigeonhole calls a script that it finds in the link's place.
                    let name = name_of("dovecot.orig".as_ref())?;
                    add(scripts, name.clone(), &root, file)?;
                    name
                }
            }
        }
    };
    let script = scripts.iter_mut().find(|script| script.name == name);
    script.ok_or_else(|| io::Error::other(format!("the folder has no script {name}")))?.is_active = true;
    Ok(())
}
