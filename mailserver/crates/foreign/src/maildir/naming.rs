//! File names for what an export writes. None has a slash, and none is `.` or `..`.

use store::{MailboxPath, ScriptName, utf7};

use crate::names::LOOKALIKES;

const MAX_NAME_BYTES: usize = 255;

/// With its levels joined by dots. A `number` above 1 tells it from another of the same name.
pub fn folder(path: &MailboxPath, number: usize) -> String {
    let plain = |leaf: &String| LOOKALIKES.iter().fold(leaf.clone(), |leaf, (meant, shown)| leaf.replace(meant, shown));
    let mut name = path.leaves().iter().map(plain).collect::<Vec<_>>().join(".");
    // Dovecot takes it for a home folder.
    if name.starts_with('~') {
        name.replace_range(..1, "\u{223c}");
    }
    fit(name, number, |name| format!(".{}", utf7::encode(name)))
}

/// Whether [`folder`] gave a name that Dovecot shows as this path.
pub fn is_faithful(path: &MailboxPath, name: &str) -> bool {
    let leaves = name.split('.').skip(1).map(|leaf| utf7::decode(leaf.as_bytes()));
    leaves.eq(path.leaves().iter().cloned().map(Some))
}

pub fn script(name: &ScriptName, number: usize) -> String {
    fit(name.to_string(), number, |name| format!("{name}.sieve"))
}

fn fit(mut name: String, number: usize, spell: impl Fn(&str) -> String) -> String {
    let suffix = if number > 1 { format!(" ({number})") } else { String::new() };
    loop {
        let spelled = spell(&format!("{name}{suffix}"));
        if spelled.len() <= MAX_NAME_BYTES {
            return spelled;
        }
        name.pop();
        // No level may be empty.
        if name.ends_with('.') {
            name.pop();
        }
    }
}
