//! LIST and LSUB (RFC 3501 §6.3.8, §6.3.9), with CHILDREN (RFC 3348) and SPECIAL-USE (RFC 6154).

use std::collections::BTreeSet;

use store::{Account, Mailbox, MailboxPath, MailboxTree, SpecialUse};

use crate::completion::{DONE, Failure, Outcome};
use crate::limits::MAX_LIST_PATTERN;
use crate::names::{self, SEPARATOR};
use crate::pattern::Pattern;
use crate::wire::Wire;

const NOSELECT: &str = r"\Noselect";

pub async fn list(account: &Account, wire: &mut Wire, reference: &[u8], pattern: &[u8], special_use: bool) -> Outcome {
    if pattern.is_empty() {
        return respond(wire, "LIST", &[NOSELECT], "").await.and(DONE);
    }
    let pattern = combine(reference, pattern)?;
    let tree = account.mailboxes().await?;
    for (path, mailbox) in tree.iter() {
        if (!special_use || mailbox.special_use().is_some()) && matches(&pattern, &path).await {
            respond(wire, "LIST", &attributes(&tree, mailbox), &names::spell(&path)).await?;
        }
    }
    DONE
}

pub async fn lsub(account: &Account, wire: &mut Wire, reference: &[u8], pattern: &[u8]) -> Outcome {
    let shows_levels = pattern.ends_with(b"%");
    let pattern = combine(reference, pattern)?;
    let tree = account.mailboxes().await?;
    let mut levels = BTreeSet::new();
    for path in tree.subscriptions() {
        if matches(&pattern, path).await {
            let role = tree.find(path).and_then(Mailbox::special_use).map(role_name);
            respond(wire, "LSUB", role.as_slice(), &names::spell(path)).await?;
        } else if shows_levels {
            // `%` shows the way to a subscribed name that lies deeper.
            for level in std::iter::successors(path.parent(), MailboxPath::parent) {
                if !tree.subscriptions().contains(&level) && matches(&pattern, &level).await {
                    levels.insert(level);
                }
            }
        }
    }
    for level in levels {
        respond(wire, "LSUB", &[NOSELECT], &names::spell(&level)).await?;
    }
    DONE
}

fn combine(reference: &[u8], pattern: &[u8]) -> Result<Pattern, Failure> {
    if reference.len() + pattern.len() > MAX_LIST_PATTERN {
        return Err(Failure::no("LIMIT", format!("a pattern can have at most {MAX_LIST_PATTERN} bytes")));
    }
    Ok(Pattern::new(&[reference, pattern].concat()))
}

async fn matches(pattern: &Pattern, path: &MailboxPath) -> bool {
    tokio::task::coop::consume_budget().await;
    let inbox = MailboxPath::inbox();
    pattern.matches(names::spell(path).as_bytes(), if path.starts_with(&inbox) { inbox.leaf().len() } else { 0 })
}

fn attributes(tree: &MailboxTree, mailbox: &Mailbox) -> Vec<&'static str> {
    let children = if tree.has_children(mailbox.id) { r"\HasChildren" } else { r"\HasNoChildren" };
    let all = [(!mailbox.selectable).then_some(NOSELECT), Some(children), mailbox.special_use().map(role_name)];
    all.into_iter().flatten().collect()
}

fn role_name(role: SpecialUse) -> &'static str {
    match role {
        SpecialUse::Archive => r"\Archive",
        SpecialUse::Drafts => r"\Drafts",
        SpecialUse::Junk => r"\Junk",
        SpecialUse::Sent => r"\Sent",
        SpecialUse::Trash => r"\Trash",
    }
}

async fn respond(wire: &mut Wire, kind: &str, attributes: &[&str], name: &str) -> Result<(), Failure> {
    wire.out.text(format_args!("* {kind} ")).atoms(attributes).text(format_args!(" \"{SEPARATOR}\" "));
    wire.out.astring(name.as_bytes()).line("");
    Ok(wire.pace().await?)
}
