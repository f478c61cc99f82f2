//! GETACL, SETACL, DELETEACL, LISTRIGHTS and MYRIGHTS (RFC 4314 §3).

use store::{Error, Grantee, Identifier, Rights, RightsUpdate};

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
            let identifier = canonical(reach, &spelled).await?;
            out.text("* LISTRIGHTS ").astring(name).text(' ').astring(&spelled).text(' ');
            if is_owner(&identifier, &found) {
                out.rights(Rights::ALL);
            } else {
                let grantable = if is_closed(reach, &identifier) { Rights::NONE } else { Rights::ALL };
                out.rights(Rights::NONE);
                grantable.letters().chars().for_each(|letter| _ = out.text(' ').text(letter));
            }
            out.line("");
        }
        AclRequest::Set { identifier, rights } => {
            let (update, identifier) = (rights::parse_update(&rights)?, canonical(reach, &identifier).await?);
            let only_takes = matches!(update, RightsUpdate::Remove(_) | RightsUpdate::Set(Rights::NONE));
            if is_owner(&identifier, &found) {
                // Clients write back the whole list that they have read.
                let keeps_all =
                    matches!(update, RightsUpdate::Add(_) | RightsUpdate::Set(Rights::ALL)) && !identifier.is_negative;
                return if keeps_all { DONE } else { Err(Failure::no("CANNOT", "the owner always has every right")) };
            }
            if is_closed(reach, &identifier) && !only_takes {
                return Err(Failure::no("CANNOT", "this server does not allow sharing with all its users"));
            }
            found.account.update_rights(found.mailbox.id, identifier, update).await?;
        }
    }
    DONE
}

/// A guest is known by its account, so an alias has to become that. Any other name is kept as it is, whether or not
/// somebody has it: dropping a `+detail` would show of every user that they exist.
async fn canonical(reach: &Reach<'_>, spelled: &[u8]) -> Result<Identifier, Failure> {
    let mut identifier = rights::parse_identifier(spelled)?;
    if let Grantee::User(name) = &mut identifier.grantee
        && let Some((user, None)) = reach.server.users.lookup_with_detail(name.as_str()).await?
    {
        *name = user.account;
    }
    Ok(identifier)
}

fn is_owner(identifier: &Identifier, found: &Found) -> bool {
    matches!(&identifier.grantee, Grantee::User(name) if name == found.account.name())
}

fn is_closed(reach: &Reach<'_>, identifier: &Identifier) -> bool {
    identifier.grantee == Grantee::Anyone && !reach.server.settings.options.share_with_anyone
}
