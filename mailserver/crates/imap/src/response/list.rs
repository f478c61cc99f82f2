//! LIST, and the rights in ACL responses (RFC 9051 §7.3.1, RFC 4314 §2.1).

use store::{MailboxPath, Rights, SpecialUse};

use super::Output;
use crate::reach::{Catalog, Found};

pub type Attribute = &'static str;

impl Catalog {
    /// Those that every LIST shows. A name that only leads to others is `\Noselect`.
    pub fn attributes(&self, path: &MailboxPath) -> Vec<Attribute> {
        let (found, has_children) = (self.mailboxes.get(path), self.has_children(path));
        if found.is_none() && !has_children {
            return vec![r"\NonExistent"];
        }
        let noselect = found.is_none_or(|found| !found.mailbox.selectable).then_some(r"\Noselect");
        let children = if has_children { r"\HasChildren" } else { r"\HasNoChildren" };
        [noselect, Some(children), found.and_then(Found::special_use).map(SpecialUse::attribute)]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Output {
    pub fn mailbox(&mut self, path: &MailboxPath) -> &mut Self {
        let name = self.dialect.spell(path);
        self.astring(name.as_bytes())
    }

    /// A LIST or LSUB response up to the name.
    pub fn listed(&mut self, kind: &str, attributes: &[Attribute]) -> &mut Self {
        let separator = self.dialect.separator.as_str();
        self.text(format_args!("* {kind} ")).atoms(attributes).text(format_args!(" \"{separator}\" "))
    }

    pub fn rights(&mut self, rights: Rights) -> &mut Self {
        self.astring(rights.letters().as_bytes())
    }
}
