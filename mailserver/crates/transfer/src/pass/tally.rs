//! The report of a pass, in bounded memory.

use admin_api::{Comparison, FolderReport, TransferReport};

use crate::Remark;

const MAX_NAMED: usize = 100;
const MAX_TEXT_BYTES: usize = 500;
const MAX_FOLDERS: usize = 1000;

#[derive(Default)]
pub(super) struct Tally(TransferReport);

fn keep(all: &mut Vec<String>, mut text: String) {
    if all.len() < MAX_NAMED {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        all.push(text);
    }
}

impl Tally {
    pub fn note(&mut self, text: String) {
        keep(&mut self.0.notes, text);
    }

    pub fn problem(&mut self, text: String) {
        self.0.problem_count += 1;
        keep(&mut self.0.problems, text);
    }

    pub fn remarks(&mut self, remarks: Vec<Remark>) {
        for remark in remarks {
            match remark {
                Remark::Note(text) => self.note(text),
                Remark::Problem(text) => self.problem(text),
            }
        }
    }

    pub fn is_clean(&self) -> bool {
        self.0.is_clean()
    }

    pub fn report(self, account: String, mut total: Comparison, mut folders: Vec<FolderReport>) -> TransferReport {
        folders.iter().for_each(|folder| total += folder.comparison);
        folders.sort_by_key(|folder| folder.comparison.differing == 0);
        folders.truncate(MAX_FOLDERS);
        TransferReport { account, total, folders, ..self.0 }
    }
}
