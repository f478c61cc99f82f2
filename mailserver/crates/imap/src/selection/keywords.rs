//! The flags that the client has been told of (RFC 9051 §7.3.5).

use std::collections::BTreeMap;

use store::{Flags, Rights, SystemFlag};

use super::Selection;
use crate::limits::MAX_ANNOUNCED_KEYWORDS;
use crate::response::Output;

/// By their lower case.
#[derive(Default)]
pub struct Keywords(BTreeMap<String, String>);

impl Keywords {
    /// Returns whether any is new.
    pub fn learn<'a>(&mut self, keywords: impl IntoIterator<Item = &'a str>) -> bool {
        let before = self.0.len();
        for keyword in keywords {
            if self.0.len() < MAX_ANNOUNCED_KEYWORDS && !self.0.contains_key(keyword) {
                self.0.entry(keyword.to_ascii_lowercase()).or_insert_with(|| keyword.to_owned());
            }
        }
        self.0.len() > before
    }

    pub fn write(&self, rights: Rights, out: &mut Output) {
        let keywords = || self.0.values().map(String::as_str);
        out.text("* FLAGS ").atoms(SystemFlag::ALL.map(SystemFlag::name).into_iter().chain(keywords())).line("");
        let system = SystemFlag::ALL.into_iter().filter(|flag| rights.may_change(*flag)).map(SystemFlag::name);
        let permanent = system.chain(keywords().chain([r"\*"]).filter(|_| rights.has(Rights::WRITE)));
        out.text("* OK [PERMANENTFLAGS ").atoms(permanent).line("] Flags that can be changed");
    }
}

impl Selection {
    /// Sends FLAGS again if any of these keywords is new to the client.
    pub fn announce_keywords<'a>(&mut self, flags: impl IntoIterator<Item = &'a Flags>, out: &mut Output) {
        if self.keywords.learn(flags.into_iter().flat_map(Flags::keywords)) {
            self.keywords.write(self.rights(), out);
        }
    }
}
