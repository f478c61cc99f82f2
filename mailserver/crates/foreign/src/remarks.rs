use std::fmt::Display;

use store::{Flags, MailboxPath};
use transfer::Remark;

const MAX_OF_A_KIND: usize = 1000;

#[derive(Default)]
pub struct Remarks {
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Remarks {
    pub fn note(&mut self, text: impl Display) {
        add(&mut self.notes, text);
    }

    pub fn problem(&mut self, text: impl Display) {
        add(&mut self.problems, text);
    }

    pub fn extend(&mut self, remarks: Vec<Remark>) {
        for remark in remarks {
            match remark {
                Remark::Note(text) => self.note(text),
                Remark::Problem(text) => self.problem(text),
            }
        }
    }

    pub fn take(&mut self) -> Vec<Remark> {
        self.problems.drain(..).map(Remark::Problem).chain(self.notes.drain(..).map(Remark::Note)).collect()
    }

    /// With those of the named flags that the store can hold.
    pub fn flags<'a>(&mut self, place: impl Display, mut flags: Flags, names: impl Iterator<Item = &'a [u8]>) -> Flags {
        for name in names.map(String::from_utf8_lossy) {
            match flags.clone().with_named(&name) {
                Ok(more) if more.check_size().is_ok() => flags = more,
                Ok(_) => self.problem(format_args!("{place}: a message has no room for the keyword {name:?}")),
                Err(why) => self.problem(format_args!("{place}: the flag {name:?} is left out: {why}")),
            }
        }
        flags
    }
}

fn add(all: &mut Vec<String>, text: impl Display) {
    if all.len() == MAX_OF_A_KIND - 1 {
        all.push("there are more, which are not listed".into());
    } else if all.len() < MAX_OF_A_KIND {
        // The text of another server ends up on a terminal.
        let text = text.to_string().replace(char::is_control, " ");
        if !all.contains(&text) {
            all.push(text);
        }
    }
}

pub fn shown(path: &MailboxPath) -> String {
    store::Separator::Slash.join(path)
}
