//! GETACL, SETACL, DELETEACL, LISTRIGHTS and MYRIGHTS (RFC 4314 §3).

use store::{AccountName, Error, Grantee, Identifier, Rights, RightsUpdate};

use crate::completion::{DONE, Failure, Outcome};
use crate::reach::{Found, Reach};
use crate::response::Output;
use crate::rights;
use crate::syntax::AclRequest;

pub async fn acl(reach: &Reach<'_>, out: &mut Output, name: &[u8], request: AclRequest) -> Outcome {
    if reach.server.settings.options.shared_prefix.is_none() {
        return Err(Failure::Bad("ACL is not offered"));
    }
    let needed = if request == AclRequest::MyRights { Rights::NONE } else { Rights::ADMINISTER };
    let found = reach.find(name, needed, Error::NoSuchMailbox).await?;
    match request {
        AclRequest::MyRights => out.text("* MYRIGHTS ").astring(name).text(' ').rights(found.rights).line(""),
        AclRequest::Get => {
            let owner = Identifier { grantee: Grantee::User(found.account.name().clone()), is_negative: false };
            out.text("* ACL ").astring(name);
            for (identifier, rights) in [(owner, Rights::ALL)].into_iter().chain(found.mailbox.acl()) {
                out.text(' ').astring(identifier.spell().as_bytes()).text(' ').rights(rights);
            }
            out.line("");
        }
        AclRequest::ListRights { identifier: spelled } => {
            let identifier = resolve(reach, rights::parse_identifier(&spelled)?, &found).await?;
            out.text("* LISTRIGHTS ").astring(name).text(' ').astring(&spelled).text(' ');
            if is_owner(&identifier, &found) {
                out.rights(Rights::ALL);
            } else {
                let grantable =
                    if hindrance(reach, &identifier, &found).is_some() { Rights::NONE } else { Rights::ALL };
                out.rights(Rights::NONE);
                grantable.letters().chars().for_each(|letter| _ = out.text(' ').text(letter));
            }
            out.line("");
        }
        AclRequest::Set { identifier, rights } => {
            let (update, identifier) = (rights::parse_update(&rights)?, rights::parse_identifier(&identifier)?);
            let only_takes = matches!(update, RightsUpdate::Remove(_) | RightsUpdate::Set(Rights::NONE));
            // A line can be older than the alias that it names, and must still be removable.
            let is_literal = only_takes && found.mailbox.acl().any(|(listed, _)| listed == identifier);
            let identifier = if is_literal { identifier } else { resolve(reach, identifier, &found).await? };
            if is_owner(&identifier, &found) {
                // Clients write back the whole list that they have read.
                let keeps_all =
                    matches!(update, RightsUpdate::Add(_) | RightsUpdate::Set(Rights::ALL)) && !identifier.is_negative;
                return if keeps_all { DONE } else { Err(Failure::no("CANNOT", "the owner always has every right")) };
            }
            if let Some(why) = hindrance(reach, &identifier, &found).filter(|_| !only_takes) {
                return Err(Failure::no("CANNOT", why));
            }
            found.account.update_rights(found.mailbox.id, identifier, update).await?;
        }
    }
    DONE
}

/// A guest is known only by its account, as a login does not tell its aliases. So an alias has to become that.
async fn resolve(reach: &Reach<'_>, identifier: Identifier, found: &Found) -> Result<Identifier, Failure> {
    let Grantee::User(name) = &identifier.grantee else { return Ok(identifier) };
    let (users, sharing) = (&reach.server.users, reach.server.settings.options.sharing);
    // Those whom no right can reach are treated as unknown.
    let is_reached = |account: &AccountName| sharing.connects(found.account.name(), account);
    let account = match users.lookup_with_detail(name.as_str()).await?.filter(|(user, _)| is_reached(&user.account)) {
        Some((user, None)) => Some(user.account),
        _ if !identifier.is_negative => None,
        Some((user, Some(_))) => Some(user.account),
        // It loses its detail too, or the list would show who exists.
        None => users.without_detail(name.as_str()).and_then(|name| AccountName::new(&name).ok()),
    };
    Ok(match account {
        Some(account) => Identifier { grantee: Grantee::User(account), ..identifier },
        None => identifier,
    })
}

fn is_owner(identifier: &Identifier, found: &Found) -> bool {
    matches!(&identifier.grantee, Grantee::User(name) if name == found.account.name())
}

/// Why it can be given no rights.
fn hindrance(reach: &Reach<'_>, identifier: &Identifier, found: &Found) -> Option<&'static str> {
    let sharing = reach.server.settings.options.sharing;
    match &identifier.grantee {
        Grantee::Anyone if !sharing.with_anyone => Some("this server does not allow sharing with all its users"),
        Grantee::User(guest) if !identifier.is_negative && !sharing.connects(found.account.name(), guest) => {
            Some("this server allows sharing only within a domain")
        }
        _ => None,
    }
}
