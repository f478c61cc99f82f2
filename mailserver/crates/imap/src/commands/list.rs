//! LIST, LSUB and NAMESPACE (RFC 9051 §6.3.9, §6.3.10, RFC 3501 §6.3.9, RFC 5819, RFC 8440).

use store::{Error, MailboxPath, Rights, SpecialUse};

use super::status;
use crate::completion::{DONE, Failure, Outcome};
use crate::listing::{Ancestors, branches};
use crate::pattern::Patterns;
use crate::reach::{Catalog, Found, Reach};
use crate::response::Output;
use crate::syntax::ListRequest;
use crate::wire::Wire;

const NOSELECT: &str = r"\Noselect";

pub fn namespace(reach: &Reach<'_>, out: &mut Output) -> Outcome {
    let separator = reach.dialect.separator.as_str();
    out.text(format_args!(r#"* NAMESPACE (("" "{separator}")) "#));
    match &reach.server.settings.options.shared_prefix {
        Some(prefix) => {
            out.text("((").string(reach.dialect.spell(prefix) + separator).text(' ').string(separator).text("))")
        }
        None => out.text("NIL"),
    };
    out.line(" NIL");
    DONE
}

pub async fn list(reach: &Reach<'_>, wire: &mut Wire, request: &ListRequest) -> Outcome {
    if !request.is_extended && request.patterns == [b""] {
        wire.out.listed("LIST", &[NOSELECT]).string("").line("");
        return DONE;
    }
    let patterns = Patterns::new(&request.reference, &request.patterns, reach.dialect)?;
    let shared_prefix = reach.server.settings.options.shared_prefix.as_ref();
    let catalog = reach.catalog(shared_prefix.is_some_and(|prefix| patterns.may_reach(prefix))).await?;
    if !catalog.unreadable.is_empty() {
        wire.out.line("* NO [UNAVAILABLE] Some shared mailboxes cannot be listed now");
    }
    let ancestors = match (request.recursive_match, request.only_subscribed || request.only_special_use) {
        (true, _) => Ancestors::OfUnmatched,
        (false, true) => Ancestors::None,
        // The way to a shared mailbox leads through names that are none, or that the user may not see.
        (false, false) => Ancestors::All,
    };
    for branch in branches(chosen(request, &catalog), &patterns).await {
        for row in branch.rows(ancestors) {
            respond(reach, &catalog, &row.path, request, request.recursive_match && row.is_above_unmatched, wire)
                .await?;
        }
    }
    DONE
}

/// The names that meet the selection options, in order.
fn chosen<'a>(request: &ListRequest, catalog: &'a Catalog) -> Vec<&'a MailboxPath> {
    let mut names: Vec<_> = match request.only_subscribed {
        true => catalog.subscriptions().iter().collect(),
        false => catalog.mailboxes.keys().collect(),
    };
    if request.only_special_use {
        names.retain(|&path| catalog.mailboxes.get(path).and_then(Found::special_use).is_some());
    }
    names
}

async fn respond(
    reach: &Reach<'_>,
    catalog: &Catalog,
    path: &MailboxPath,
    request: &ListRequest,
    has_chosen_below: bool,
    wire: &mut Wire,
) -> Result<(), Failure> {
    let found = catalog.mailboxes.get(path).filter(|found| found.mailbox.selectable);
    let readable = found.filter(|found| found.rights.has(Rights::READ));
    let (mut attributes, wants_status) = (catalog.attributes(path), !request.returns_status.is_empty());
    attributes.extend((wants_status && found.is_some() && readable.is_none()).then_some(NOSELECT));
    attributes.extend((request.returns_subscribed && catalog.subscriptions().contains(path)).then_some(r"\Subscribed"));
    let out = wire.out.listed("LIST", &attributes).mailbox(path);
    if has_chosen_below {
        let options = [(request.only_subscribed, "SUBSCRIBED"), (request.only_special_use, "SPECIAL-USE")];
        let met = options.into_iter().filter(|(is_set, _)| *is_set);
        out.text(r#" ("CHILDINFO" "#).list(met, |out, (_, name)| _ = out.string(name)).text(')');
    }
    out.line("");
    if let Some(found) = readable.filter(|_| wants_status) {
        match status::write(reach, found, reach.dialect.spell(path).as_bytes(), &request.returns_status, out).await {
            // It has been deleted meanwhile (RFC 5819 §2).
            Ok(()) | Err(Error::NoSuchMailbox) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if let Some(found) = found.filter(|_| request.returns_rights) {
        out.text("* MYRIGHTS ").mailbox(path).text(' ').rights(found.rights).line("");
    }
    Ok(wire.pace().await?)
}

pub async fn lsub(reach: &Reach<'_>, wire: &mut Wire, reference: &[u8], pattern: &[u8]) -> Outcome {
    let patterns = Patterns::new(reference, &[pattern.into()], reach.dialect)?;
    let tree = reach.login.account.mailboxes().await?;
    // `%` shows the way to a subscribed name that lies deeper.
    let ancestors = if pattern.ends_with(b"%") { Ancestors::OfUnmatched } else { Ancestors::None };
    for branch in branches(tree.subscriptions().iter().collect(), &patterns).await {
        for row in branch.rows(ancestors) {
            let attribute = match row.is_chosen {
                true => tree.find(&row.path).and_then(|mailbox| mailbox.special_use()).map(SpecialUse::attribute),
                false => Some(NOSELECT),
            };
            wire.out.listed("LSUB", attribute.as_slice()).mailbox(&row.path).line("");
            wire.pace().await?;
        }
    }
    DONE
}
