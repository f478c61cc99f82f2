//! The folders of the personal namespace (RFC 2342), with what the server says of each.

use std::collections::{BTreeMap, BTreeSet};

use store::portable::{Annotation, Folder, Grant, Outline};
use store::{InvalidName, MailboxPath, SpecialUse};

use super::session::{Response, Session};
use super::values::Value;
use super::wire::{Fault, Login, quoted};
use crate::names::{self, Paths};
use crate::remarks::{Remarks, shown};
use crate::{MAX_FOLDERS, acl};

/// What a server works out itself, and no user has set.
const SERVERS_ENTRIES: [&str; 4] = ["/specialuse", "/vendor/vendor.dovecot/", "/vendor/cmu/", "/admin"];

/// A line of LIST or LSUB.
struct Listed<'a> {
    attributes: &'a [Value],
    separator: Option<u8>,
    name: &'a [u8],
}

impl<'a> Listed<'a> {
    fn all(answer: &'a [Response], kind: &str) -> Vec<Self> {
        let one = |response: &'a Response| {
            let [attributes, separator, name, ..] = response.data(kind)? else { return None };
            let separator = separator.text().and_then(|text| text.first().copied());
            Some(Self { attributes: attributes.list(), separator, name: name.bytes() })
        };
        let by_name: BTreeMap<_, _> = answer.iter().filter_map(one).map(|it| (it.name, it)).collect();
        by_name.into_values().collect()
    }

    fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|value| value.is(attribute))
    }

    fn is_inbox(&self) -> bool {
        self.name.eq_ignore_ascii_case(b"INBOX")
    }
}

/// Prefixes, each with whether it is personal. The first is the user's main one.
struct Namespaces(Vec<(Vec<u8>, bool)>);

impl Namespaces {
    async fn of(session: &mut Session) -> Result<Self, Fault> {
        let answer = if session.offers("NAMESPACE") { session.ask(b"NAMESPACE").await? } else { Vec::new() };
        let kinds = answer.iter().find_map(|response| response.data("NAMESPACE")).unwrap_or_default();
        let mut all = Vec::new();
        for (kind, namespaces) in kinds.iter().enumerate() {
            all.extend(
                namespaces.list().iter().filter_map(|it| Some((it.list().first()?.bytes().to_vec(), kind == 0))),
            );
        }
        if !all.first().is_some_and(|(_, is_personal)| *is_personal) {
            all.insert(0, (Vec::new(), true));
        }
        Ok(Self(all))
    }

    /// `None` for a folder that is not the user's own.
    fn path(&self, listed: &Listed) -> Option<Result<MailboxPath, InvalidName>> {
        if listed.is_inbox() {
            return Some(Ok(MailboxPath::inbox()));
        }
        let separator = listed.separator.as_slice();
        let name = listed.name.strip_suffix(separator).unwrap_or(listed.name);
        let with_separator = [name, separator].concat();
        let matching = self.0.iter().enumerate().rev().filter(|(_, (prefix, _))| with_separator.starts_with(prefix));
        let (at, (prefix, _)) = matching.max_by_key(|(_, (prefix, _))| prefix.len()).filter(|(_, (_, own))| *own)?;
        let name = if at == 0 { name.get(prefix.len()..).filter(|rest| !rest.is_empty())? } else { name };
        let leaves = name.split(|byte| Some(*byte) == listed.separator).map(names::leaf);
        Some(leaves.collect::<Result<Vec<_>, _>>().and_then(MailboxPath::new))
    }
}

/// Also each folder's name at the server.
pub async fn read(
    session: &mut Session,
    login: &Login,
    remarks: &mut Remarks,
) -> Result<(Outline, Vec<Vec<u8>>), Fault> {
    let namespaces = Namespaces::of(session).await?;
    let is_extended = session.offers("SPECIAL-USE") && session.offers("LIST-EXTENDED");
    let answer =
        session.ask(if is_extended { br#"LIST "" "*" RETURN (SPECIAL-USE)"# } else { br#"LIST "" "*""# }).await?;
    let mut all = Listed::all(&answer, "LIST");
    if all.len() > MAX_FOLDERS {
        return Err(Fault::Declined(format!("it lists more than {MAX_FOLDERS} folders")));
    }
    // A list that hides folders must not pass for the whole account.
    if !all.iter().any(Listed::is_inbox) {
        return Err(Fault::Declined("it does not list INBOX: check the rights of this login".into()));
    }
    all.sort_by_key(|listed| !listed.is_inbox());
    let (mut paths, mut folders, mut names) = (Paths::default(), Vec::<Folder>::new(), Vec::new());
    for listed in &all {
        let name = String::from_utf8_lossy(listed.name);
        let is_selectable = !listed.has(r"\Noselect") && !listed.has(r"\NonExistent");
        let Some(path) = namespaces.path(listed) else {
            if is_selectable {
                remarks.note(format_args!("{name} is left out, as it is not in the personal namespace"));
            }
            continue;
        };
        if listed.has(r"\All") && session.offers("X-GM-EXT-1") {
            remarks.problem(format_args!("{name} is left out, and with it any mail that has no label"));
        } else if listed.has(r"\All") || listed.has(r"\Flagged") {
            remarks.note(format_args!("{name} is left out, as it only shows the mail of other folders"));
        } else if let Some(path) = paths.claim(&name, path, remarks) {
            let role = listed.attributes.iter().find_map(|attribute| SpecialUse::from_attribute(attribute.bytes()));
            let special_use = role.filter(|role| folders.iter().all(|other| other.special_use != Some(*role)));
            if let Some(role) = role.filter(|_| special_use.is_none()) {
                remarks.note(format_args!("{name} is not made {}, as another folder is", role.attribute()));
            }
            let mut folder = Folder { is_selectable, special_use, ..Folder::named(path) };
            if is_selectable {
                let (title, name) = (shown(&folder.path), quoted(listed.name)?);
                folder.acl = grants(session, &title, &name, &login.user, remarks).await?;
                folder.annotations = annotations(session, &title, &name, "/private /shared", remarks).await?;
            }
            folders.push(folder);
            names.push(listed.name.to_vec());
        }
    }
    let subscriptions = optional(session, br#"LSUB "" "*""#, "the subscriptions", remarks).await?.map(|answer| {
        let path = |listed: &Listed| match names.iter().position(|name| name == listed.name) {
            Some(at) => Some(folders[at].path.clone()),
            None => namespaces.path(listed)?.ok(),
        };
        Listed::all(&answer, "LSUB").iter().filter_map(path).collect::<BTreeSet<_>>()
    });
    // Dovecot finds nothing below the server's /private, but gives an entry that is asked for by name.
    let annotations = annotations(session, "the account", b"\"\"", "/private /private/comment", remarks).await?;
    Ok((Outline { folders, is_whole: true, subscriptions, annotations, ..Outline::default() }, names))
}

async fn optional(
    session: &mut Session,
    command: &[u8],
    what: &str,
    remarks: &mut Remarks,
) -> Result<Option<Vec<Response>>, Fault> {
    match session.ask(command).await {
        Err(Fault::Declined(why)) => {
            remarks.problem(format_args!("{what} cannot be read: {why}"));
            Ok(None)
        }
        answer => answer.map(Some),
    }
}

async fn grants(
    session: &mut Session,
    title: &str,
    name: &[u8],
    owner: &str,
    remarks: &mut Remarks,
) -> Result<Option<Vec<Grant>>, Fault> {
    if !session.offers("ACL") {
        return Ok(None);
    }
    let answer = optional(session, &[b"GETACL ", name].concat(), &format!("{title}: its ACL"), remarks).await?;
    Ok(answer.map(|answer| {
        let text = |value: &Value| String::from_utf8_lossy(value.bytes()).into_owned();
        let lists = answer.iter().filter_map(|response| response.data("ACL")?.get(1..));
        let lines: Vec<_> =
            lists.flat_map(|list| list.as_chunks().0).map(|[who, what]| (text(who), text(what))).collect();
        acl::from_imap(title, owner, &lines, remarks)
    }))
}

/// RFC 5464 §4.2.
async fn annotations(
    session: &mut Session,
    title: &str,
    name: &[u8],
    entries: &str,
    remarks: &mut Remarks,
) -> Result<Option<Vec<Annotation>>, Fault> {
    if !(session.offers("METADATA") || (name == b"\"\"" && session.offers("METADATA-SERVER"))) {
        return Ok(None);
    }
    let command = [b"GETMETADATA (DEPTH infinity) ", name, b" (", entries.as_bytes(), b")"].concat();
    let answer = optional(session, &command, &format!("{title}: its annotations"), remarks).await?;
    Ok(answer.map(|answer| {
        let entry = |[name, value]: &[Value; 2]| {
            let name = String::from_utf8_lossy(name.bytes()).to_lowercase();
            let below =
                name.strip_prefix("/private").or(name.strip_prefix("/shared")).filter(|it| it.starts_with('/'))?;
            let is_servers = |own: &&str| below == *own || (own.ends_with('/') && below.starts_with(own));
            (!SERVERS_ENTRIES.iter().any(is_servers)).then_some(()).and(Some((name, value.text()?.clone())))
        };
        let lists = answer.iter().filter_map(|response| response.data("METADATA")?.get(1));
        let by_name: BTreeMap<_, _> = lists.flat_map(|list| list.list().as_chunks().0).filter_map(entry).collect();
        by_name.into_iter().map(|(name, value)| Annotation { name, guest: None, value }).collect()
    }))
}
