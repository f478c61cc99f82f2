//! The way out: a Maildir++ that Dovecot opens with the same UIDs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use store::portable::{Folder, Item, Numbers, Outline, Script};
use store::{Flags, MailboxPath, Uidl};
use transfer::{Content, Error, Remark, Source};

use super::{ACL, ACTIVE_SCRIPT, FLAG_LETTERS, KEYWORDS, SCRIPTS, SUBSCRIPTIONS, UIDLIST, naming, uidlist};
use crate::files::Blocking;
use crate::remarks::{Remarks, shown};
use crate::{acl, served};

const BATCH_BYTES: u64 = 8 << 20;
/// Files are synced after all of a batch are written, so that one commit of the file system serves many.
const BATCH_FILES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MaildirWritten {
    pub folders: u64,
    pub messages: u64,
    pub bytes: u64,
    pub remarks: Vec<Remark>,
}

/// Into a folder that is new or empty. All is on disk when it returns.
pub async fn write_maildir(source: &mut dyn Source, path: &Path) -> Result<MaildirWritten, Error> {
    let writer = Blocking::new(Writer { root: path.into(), ..Writer::default() });
    on_disk(&writer, Writer::begin).await?;
    let outline = source.outline().await?;
    for (index, folder) in outline.folders.iter().enumerate().filter(|(_, folder)| folder.is_selectable) {
        let mut remarks = Vec::new();
        match copy_folder(source, &writer, index, folder).await {
            Err(Error::Folder(why)) => remarks.push(Remark::Problem(format!("{}: {why}", shown(&folder.path)))),
            copied => copied?,
        }
        remarks.extend(source.take_remarks());
        on_disk(&writer, move |writer| writer.end_folder(remarks)).await?;
    }
    let remarks = source.take_remarks();
    on_disk(&writer, move |writer| writer.end(&outline, remarks)).await
}

async fn on_disk<R: Send + 'static>(
    writer: &Blocking<Writer>,
    work: impl FnOnce(&mut Writer) -> io::Result<R> + Send + 'static,
) -> Result<R, Error> {
    writer.run(|writer| work(writer).map_err(|why| Error::Refused(format!("{}: {why}", writer.root.display())))).await
}

async fn copy_folder(
    source: &mut dyn Source,
    writer: &Blocking<Writer>,
    index: usize,
    folder: &Folder,
) -> Result<(), Error> {
    let (numbers, folder) = (source.open(index).await?, folder.clone());
    on_disk(writer, move |writer| writer.begin_folder(&folder, numbers)).await?;
    loop {
        let mut items = source.items().await?.into_iter().peekable();
        if items.peek().is_none() {
            return Ok(());
        }
        while items.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0u64);
            while let Some(item) = items.next_if(|_| bytes < BATCH_BYTES && batch.len() < BATCH_FILES) {
                bytes = bytes.saturating_add(item.size);
                batch.push(item);
            }
            let contents = source.contents(&batch.iter().map(|item| item.uid).collect::<Vec<_>>()).await?;
            on_disk(writer, move |writer| writer.add(&batch, contents)).await?;
        }
    }
}

#[derive(Default)]
struct Writer {
    root: PathBuf,
    names: BTreeMap<MailboxPath, String>,
    open: Option<OpenFolder>,
    written: MaildirWritten,
    remarks: Remarks,
}

struct OpenFolder {
    path: MailboxPath,
    place: PathBuf,
    uidlist: Option<(Numbers, File)>,
    keywords: Vec<String>,
}

impl Writer {
    fn begin(&mut self) -> io::Result<()> {
        let root = std::path::absolute(&self.root)?;
        let missing = root.ancestors().take_while(|path| !path.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
        root.ancestors().skip(1).take(missing).try_for_each(sync)?;
        if fs::read_dir(&self.root)?.next().is_some() {
            return Err(io::Error::other("it is not empty: give a new folder"));
        }
        fs::set_permissions(&self.root, fs::Permissions::from_mode(0o700))?;
        make_mail_folders(&self.root)
    }

    fn begin_folder(&mut self, folder: &Folder, numbers: Option<Numbers>) -> io::Result<()> {
        let (mut place, title) = (self.root.clone(), shown(&folder.path));
        if !folder.path.is_inbox() {
            let name =
                first_free(|number| naming::folder(&folder.path, number), |name| make_folder(&place.join(name)))?;
            if !naming::is_faithful(&folder.path, &name) {
                self.remarks.note(format_args!("{title} is written as {name}, as a Maildir cannot have its name"));
            }
            place.push(&name);
            make_mail_folders(&place)?;
            write_file(&place.join("maildirfolder"), b"")?;
            self.names.insert(folder.path.clone(), name);
        }
        if let Some(grants) = folder.acl.as_ref().filter(|grants| !grants.is_empty()) {
            write_file(&place.join(ACL), acl::to_file(grants).as_bytes())?;
        }
        if let Some(role) = folder.special_use {
            self.remarks.note(format_args!("{title} is {}, which Dovecot takes from its settings", role.attribute()));
        }
        if folder.annotations.as_ref().is_some_and(|all| !all.is_empty()) {
            self.remarks.problem(format_args!("{title}: a Maildir has no place for its annotations"));
        }
        let start_list =
            |numbers| create(&place.join(UIDLIST), uidlist::header(numbers).as_bytes()).map(|it| (numbers, it));
        let uidlist = numbers.map(start_list).transpose()?;
        self.open = Some(OpenFolder { path: folder.path.clone(), place, uidlist, keywords: Vec::new() });
        self.written.folders += 1;
        Ok(())
    }

    fn add(&mut self, items: &[Item], contents: Vec<Content>) -> io::Result<()> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let (mut files, mut lines) = (Vec::new(), String::new());
        for (item, content) in items.iter().zip(contents) {
            let bytes = match content {
                Content::Whole(bytes) => bytes,
                Content::Gone => continue,
                Content::Unreadable(why) => {
                    self.remarks.problem(format_args!("{}: UID {} is left out: {why}", shown(&open.path), item.uid));
                    continue;
                }
            };
            let validity = open.uidlist.as_ref().map(|(numbers, _)| numbers.uid_validity);
            // Without a list, the names alone give the order.
            let time = validity.and(item.received).map_or(item.uid.0.into(), |date| date.time.as_second().max(0));
            // Dovecot keeps the name when it moves a message, so it is unique in the account.
            let unique = format!("F{}U{}", self.written.folders, item.uid);
            let base = format!("{time}.{unique}.shardpost,S={},W={}", bytes.len(), served::size(&bytes));
            let name = format!("{base}:2,{}", open.letters(&item.flags, &mut self.remarks));
            let file = create(&open.place.join("cur").join(name), &bytes)?;
            if let Some(date) = item.received {
                file.set_modified(system_time(date.time.as_second()))?;
            }
            files.push(file);
            // Even the usual one is written, so that it holds whatever `pop3_uidl_format` is.
            let usual = validity.filter(|_| open.path.is_inbox()).map(|validity| Uidl::usual(validity, item.uid));
            lines += &uidlist::line(item, item.uidl.as_ref().or(usual.as_ref()), &base);
            self.written.messages += 1;
            self.written.bytes += bytes.len() as u64;
        }
        files.iter().try_for_each(File::sync_all)?;
        open.uidlist.iter_mut().try_for_each(|(_, file)| file.write_all(lines.as_bytes()))
    }

    fn end_folder(&mut self, remarks: Vec<Remark>) -> io::Result<()> {
        self.remarks.extend(remarks);
        let Some(open) = self.open.take() else { return Ok(()) };
        if !open.keywords.is_empty() {
            let lines: String = open.keywords.iter().enumerate().map(|(at, name)| format!("{at} {name}\n")).collect();
            write_file(&open.place.join(KEYWORDS), lines.as_bytes())?;
        }
        open.uidlist.iter().try_for_each(|(_, file)| file.sync_all())?;
        sync(&open.place.join("cur"))?;
        sync(&open.place)
    }

    fn end(&mut self, outline: &Outline, remarks: Vec<Remark>) -> io::Result<MaildirWritten> {
        self.remarks.extend(remarks);
        if let Some(paths) = &outline.subscriptions {
            self.write_subscriptions(paths)?;
        }
        if let Some(scripts) = outline.scripts.as_ref().filter(|scripts| !scripts.is_empty()) {
            self.write_scripts(scripts)?;
        }
        if outline.annotations.as_ref().is_some_and(|all| !all.is_empty()) {
            self.remarks.problem("a Maildir has no place for the account's annotations");
        }
        if outline.own.is_some() {
            self.remarks.note("a Maildir has no place for MODSEQs, the quota and JMAP's settings");
        }
        sync(&self.root)?;
        Ok(MaildirWritten { remarks: self.remarks.take(), ..self.written.clone() })
    }

    fn write_subscriptions(&self, paths: &BTreeSet<MailboxPath>) -> io::Result<()> {
        let mut lines = String::from("V\t2\n\n");
        for path in paths {
            let name = self.names.get(path).cloned().unwrap_or_else(|| naming::folder(path, 1));
            lines += &(name.trim_start_matches('.').replace('.', "\t") + "\n");
        }
        write_file(&self.root.join(SUBSCRIPTIONS), lines.as_bytes())
    }

    fn write_scripts(&mut self, scripts: &[Script]) -> io::Result<()> {
        let folder = self.root.join(SCRIPTS);
        make_folder(&folder)?;
        let mut active = None;
        for script in scripts {
            let write = |name: &str| write_file(&folder.join(name), &script.source);
            let name = first_free(|number| naming::script(&script.name, number), write)?;
            if name.strip_suffix(".sieve") != Some(script.name.as_str()) {
                self.remarks.note(format_args!("the script {} is written as {name}", script.name));
            }
            active = active.or(script.is_active.then_some(name));
        }
        if let Some(name) = active {
            std::os::unix::fs::symlink(Path::new(SCRIPTS).join(name), self.root.join(ACTIVE_SCRIPT))?;
        }
        sync(&folder)
    }
}

impl OpenFolder {
    fn letters(&mut self, flags: &Flags, remarks: &mut Remarks) -> String {
        let mut letters: Vec<_> = FLAG_LETTERS.iter().filter(|(_, flag)| flags.has(*flag)).map(|it| it.0).collect();
        for keyword in flags.keywords() {
            let known = self.keywords.iter().position(|known| known.eq_ignore_ascii_case(keyword));
            match (b'a'..=b'z').nth(known.unwrap_or(self.keywords.len())) {
                Some(letter) => {
                    letters.push(letter);
                    self.keywords.extend(known.is_none().then(|| keyword.to_owned()));
                }
                None => remarks.problem(format_args!(
                    "{}: the keyword {keyword} is left out, as a folder of a Maildir has at most 26",
                    shown(&self.path)
                )),
            }
        }
        letters.sort_unstable();
        letters.into_iter().map(char::from).collect()
    }
}

/// The file system says which names collide, as it may ignore letter case.
fn first_free(name: impl Fn(usize) -> String, make: impl Fn(&str) -> io::Result<()>) -> io::Result<String> {
    for name in (1..=crate::MAX_FOLDERS).map(name) {
        match make(&name) {
            Err(why) if why.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| name),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

fn system_time(seconds: i64) -> SystemTime {
    let distance = Duration::from_secs(seconds.unsigned_abs());
    if seconds < 0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

fn make_mail_folders(place: &Path) -> io::Result<()> {
    ["cur", "new", "tmp"].iter().try_for_each(|name| make_folder(&place.join(name)))
}

fn create(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    Ok(file)
}

fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create(path, bytes)?.sync_all()
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
