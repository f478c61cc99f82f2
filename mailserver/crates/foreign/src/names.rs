//! From the folder names of others to paths.

use std::collections::BTreeSet;
use std::fmt::Display;

use store::{InvalidName, MailboxPath, utf7};

use crate::remarks::{Remarks, shown};

/// What the store shows for a separator within a name. A path that held one could not be selected.
pub const LOOKALIKES: [(&str, &str); 2] = [("/", "\u{2215}"), (".", "\u{2024}")];
/// What Dovecot's listescape plugin writes. The escape character comes last, so that it is undone once.
const ESCAPES: [(&str, &str); 4] = [(".", r"\2e"), ("/", r"\2f"), ("~", r"\7e"), (r"\", r"\5c")];

/// Modified UTF-7, or else UTF-8.
pub fn leaf(spelled: &[u8]) -> Result<String, InvalidName> {
    let text = utf7::decode(spelled).or_else(|| String::from_utf8(spelled.to_vec()).ok());
    let text = text.ok_or(InvalidName("its name is neither modified UTF-7 nor UTF-8"))?;
    Ok(undo(message::compose(&text), &LOOKALIKES))
}

pub fn leaf_on_disk(spelled: &[u8]) -> Result<String, InvalidName> {
    Ok(undo(leaf(spelled)?, &ESCAPES))
}

fn undo(text: String, spellings: &[(&str, &str)]) -> String {
    spellings.iter().fold(text, |text, (meant, spelled)| text.replace(spelled, meant))
}

pub fn path_on_disk(spelled: &[u8], separator: u8) -> Result<MailboxPath, InvalidName> {
    MailboxPath::new(spelled.split(|byte| *byte == separator).map(leaf_on_disk).collect::<Result<Vec<_>, _>>()?)
}

/// Dovecot's list: names with the layout's separator, or with tabs after a line `V 2`.
pub fn subscriptions(file: &[u8], separator: u8, remarks: &mut Remarks) -> BTreeSet<MailboxPath> {
    let mut lines = crate::files::lines(file).peekable();
    let separator = if lines.next_if(|line| line.trim_ascii() == b"V\t2").is_some() { b'\t' } else { separator };
    let path = |line: &[u8]| {
        let path = path_on_disk(line.strip_suffix(&[separator]).unwrap_or(line), separator);
        let name = String::from_utf8_lossy(line);
        path.map_err(|why| remarks.note(format_args!("the subscription to {name:?} is left out: {why}"))).ok()
    };
    lines.filter_map(path).collect()
}

/// The paths that are taken.
#[derive(Default)]
pub struct Paths(BTreeSet<MailboxPath>);

impl Paths {
    /// Two spellings of one name are two folders, so the second gets a number.
    pub fn claim(
        &mut self,
        origin: impl Display,
        wanted: Result<MailboxPath, InvalidName>,
        remarks: &mut Remarks,
    ) -> Option<MailboxPath> {
        let free = wanted.and_then(|wanted| {
            let (mut path, mut number) = (wanted.clone(), 1);
            while self.0.contains(&path) {
                number += 1;
                let above = wanted.parent().map(|parent| parent.leaves().to_vec()).unwrap_or_default();
                path = MailboxPath::new(above.into_iter().chain([format!("{} ({number})", wanted.leaf())]))?;
            }
            if path != wanted {
                remarks.note(format_args!("{origin} becomes {}, as another folder has its name", shown(&path)));
            }
            Ok(path)
        });
        let path = free.map_err(|why| remarks.problem(format_args!("{origin} is left out: {why}"))).ok()?;
        self.0.insert(path.clone());
        Some(path)
    }
}
