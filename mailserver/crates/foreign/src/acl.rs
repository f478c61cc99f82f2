//! Access control lists, as IMAP (RFC 4314) and the file `dovecot-acl` spell them.

use std::fmt::Display;

use store::portable::Grant;
use store::{AccountName, Grantee, GroupName, Identifier, InvalidName, Rights};

use crate::remarks::Remarks;

const NAMED_RIGHTS: [(&str, Rights); 11] = [
    ("lookup", Rights::LOOKUP),
    ("read", Rights::READ),
    ("write", Rights::WRITE),
    ("write-seen", Rights::KEEP_SEEN),
    ("write-deleted", Rights::MARK_DELETED),
    ("insert", Rights::INSERT),
    ("post", Rights::POST),
    ("expunge", Rights::EXPUNGE),
    ("create", Rights::CREATE_BELOW),
    ("delete", Rights::DELETE_MAILBOX),
    ("admin", Rights::ADMINISTER),
];

/// `c` and `d` only sum up the others, where a server knows those (RFC 4314 §2.1.1).
fn rights(letters: &str) -> Rights {
    let is_modern = letters.contains(['k', 'x', 't', 'e']);
    let letters = letters.bytes().filter(|letter| !(is_modern && b"cd".contains(letter)));
    letters.filter_map(|letter| Rights::from_letters(&[letter])).fold(Rights::NONE, |all, one| all | one)
}

fn add(grants: &mut Vec<Grant>, to: Identifier, rights: Rights) {
    match grants.iter_mut().find(|grant| grant.to == to) {
        Some(grant) => grant.rights = grant.rights | rights,
        None if rights != Rights::NONE => grants.push(Grant { to, rights }),
        None => {}
    }
}

/// Dovecot's group override gives these rights and no others. So does a user's line that has none.
fn add_line(grants: &mut Vec<Grant>, to: Identifier, rights: Rights, overrides: bool) {
    let shuts_out = rights == Rights::NONE && matches!(to.grantee, Grantee::User(_));
    if (overrides || shuts_out) && !to.is_negative {
        add(grants, Identifier { is_negative: true, ..to.clone() }, Rights::ALL - rights);
    }
    add(grants, to, rights);
}

pub fn from_imap(place: impl Display, owner: &str, lines: &[(String, String)], remarks: &mut Remarks) -> Vec<Grant> {
    let mut grants = Vec::new();
    for (who, letters) in lines {
        let (sign, name) = who.strip_prefix('-').map_or(("", who.as_str()), |name| ("-", name));
        if name == "owner" || name.to_lowercase() == owner.to_lowercase() {
            continue;
        }
        if name.starts_with('#') {
            remarks.note(format_args!("{place}: the rights of {who:?} are the server's setting, and are left out"));
            continue;
        }
        let overriding = name.strip_prefix('!').map(|group| group.trim_start_matches('$'));
        let group = overriding.or(name.strip_prefix("group:"));
        match Identifier::parse(&group.map_or(who.clone(), |group| format!("{sign}${group}"))) {
            Ok(to) => add_line(&mut grants, to, rights(letters), overriding.is_some()),
            Err(why) => remarks.problem(format_args!("{place}: the rights of {who:?} are left out: {why}")),
        }
    }
    grants
}

pub fn from_file(place: impl Display, file: &[u8], remarks: &mut Remarks) -> Vec<Grant> {
    let mut grants = Vec::new();
    for line in crate::files::lines(file).map(String::from_utf8_lossy) {
        if let Err(why) = read_line(line.trim(), &mut grants) {
            remarks.problem(format_args!("{place}: the line {line:?} is left out: {why}"));
        }
    }
    grants
}

fn read_line(line: &str, grants: &mut Vec<Grant>) -> Result<(), InvalidName> {
    if line.is_empty() || line.starts_with('#') {
        return Ok(());
    }
    let (who, rest) = match line.strip_prefix('"').and_then(|quoted| quoted.rsplit_once('"')) {
        Some((who, rest)) => (who.replace("\\\"", "\"").replace(r"\\", r"\"), rest),
        None => line.split_once([' ', '\t']).map_or((line.into(), ""), |(who, rest)| (who.into(), rest)),
    };
    let name = who.strip_prefix('-').unwrap_or(&who);
    let (kind, value) = name.split_once('=').unwrap_or((name, ""));
    let grantee = match kind {
        "owner" => return Ok(()),
        "anyone" | "anonymous" | "authenticated" => Grantee::Anyone,
        "user" => Grantee::User(AccountName::new(&value.to_lowercase())?),
        "group" | "group-override" => Grantee::Group(GroupName::new(value)?),
        _ => return Err(InvalidName("it names no user, no group and not anyone")),
    };
    let (letters, named) = rest.split_once(':').unwrap_or((rest, ""));
    let named = NAMED_RIGHTS.iter().filter(|(name, _)| named.split([' ', ',']).any(|word| word == *name));
    let rights = named.fold(rights(letters), |all, (_, one)| all | *one);
    add_line(grants, Identifier { grantee, is_negative: name.len() < who.len() }, rights, kind == "group-override");
    Ok(())
}

pub fn to_file(grants: &[Grant]) -> String {
    let line = |grant: &Grant| {
        let sign = if grant.to.is_negative { "-" } else { "" };
        let mut who = match &grant.to.grantee {
            Grantee::User(name) => format!("{sign}user={name}"),
            Grantee::Group(name) => format!("{sign}group={}", name.as_str()),
            Grantee::Anyone => format!("{sign}anyone"),
        };
        if who.contains([' ', '"']) {
            who = format!("\"{}\"", who.replace('\\', r"\\").replace('"', "\\\""));
        }
        format!("{who} {}\n", grant.rights.exact_letters())
    };
    grants.iter().map(line).collect()
}
