//! Tables for people, JSON for scripts.

use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde::Serialize;

pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn show<T: Serialize>(&self, value: &T, for_people: impl FnOnce(&T) -> String) -> io::Result<()> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { for_people(value) };
        writeln!(io::stdout(), "{text}")
    }

    pub fn failure(&self, message: &str) {
        if self.json {
            eprintln!("{}", serde_json::json!({ "error": message }));
        } else {
            eprintln!("shardpostctl: {}", harmless(message));
        }
    }
}

/// Subjects and names come from strangers, and must not steer the terminal.
pub fn harmless(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(steers, "\u{fffd}")
}

/// With empty headings, it is a list of facts.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if headings != [""; N] {
        table.set_header(headings);
    }
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| harmless(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}
