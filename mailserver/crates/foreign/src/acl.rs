//! Access control lists, as IMAP (RFC 4314) and the file `dovecot-acl` spell them.

use std::collections::BTreeMap;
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

/// In Dovecot, the rights of a line that matches replace those of all lower ranks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Anyone,
    Authenticated,
    Group,
    User,
    GroupOverride,
}

struct Line {
    to: Identifier,
    rights: Rights,
    rank: Rank,
}

impl Line {
    fn new(to: Identifier, rights: Rights, is_authenticated: bool, overrides: bool) -> Self {
        let rank = match to.grantee {
            Grantee::Anyone if is_authenticated => Rank::Authenticated,
            Grantee::Anyone => Rank::Anyone,
            Grantee::Group(_) if overrides => Rank::GroupOverride,
            Grantee::Group(_) => Rank::Group,
            Grantee::User(_) => Rank::User,
        };
        Self { to, rights, rank }
    }
}

/// Here the lines add up, so a negative one takes away what a line would have replaced.
fn translate(place: impl Display, mut lines: Vec<Line>, remarks: &mut Remarks) -> Vec<Grant> {
    // Everyone who comes here has logged in.
    if lines.iter().any(|line| line.rank == Rank::Authenticated && !line.to.is_negative) {
        lines.retain(|line| line.rank != Rank::Anyone || line.to.is_negative);
    }
    let (mut by_rank, mut by_grantee) = (BTreeMap::new(), BTreeMap::new());
    for line in lines.iter().filter(|line| !line.to.is_negative) {
        let own = by_grantee.entry((line.rank, &line.to.grantee)).or_insert(Rights::NONE);
        let of_rank = by_rank.entry(line.rank).or_insert(Rights::NONE);
        (*own, *of_rank) = (*own | line.rights, *of_rank | line.rights);
    }
    let mut grants = Vec::new();
    for line in &lines {
        if let Some(&own) = by_grantee.get(&(line.rank, &line.to.grantee)).filter(|_| !line.to.is_negative) {
            let negative = Identifier { is_negative: true, ..line.to.clone() };
            let replaced = by_rank.range(..line.rank).fold(Rights::NONE, |all, (_, one)| all | *one) - own;
            if line.rank == Rank::GroupOverride || (line.rank == Rank::User && own == Rights::NONE) {
                add(&mut grants, negative, Rights::ALL - own);
            } else if replaced != Rights::NONE {
                let (who, what) = (negative.spell(), replaced.exact_letters());
                remarks.note(format_args!("{place}: the rights get the line {who} {what}, as here all lines add up"));
                add(&mut grants, negative, replaced);
            }
        }
        add(&mut grants, line.to.clone(), line.rights);
    }
    grants
}

pub fn from_imap(place: impl Display, owner: &str, lines: &[(String, String)], remarks: &mut Remarks) -> Vec<Grant> {
    let mut known = Vec::new();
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
            Ok(to) => known.push(Line::new(to, rights(letters), name == "authenticated", overriding.is_some())),
            Err(why) => remarks.problem(format_args!("{place}: the rights of {who:?} are left out: {why}")),
        }
    }
    translate(place, known, remarks)
}

pub fn from_file(place: impl Display, file: &[u8], remarks: &mut Remarks) -> Vec<Grant> {
    let mut known = Vec::new();
    for line in crate::files::lines(file).map(String::from_utf8_lossy) {
        match read_line(line.trim()) {
            Ok(read) => known.extend(read),
            Err(why) => remarks.problem(format_args!("{place}: the line {line:?} is left out: {why}")),
        }
    }
    translate(place, known, remarks)
}

fn read_line(line: &str) -> Result<Option<Line>, InvalidName> {
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (who, rest) = match line.strip_prefix('"').and_then(|quoted| quoted.rsplit_once('"')) {
        Some((who, rest)) => (who.replace("\\\"", "\"").replace(r"\\", r"\"), rest),
        None => line.split_once([' ', '\t']).map_or((line.into(), ""), |(who, rest)| (who.into(), rest)),
    };
    let name = who.strip_prefix('-').unwrap_or(&who);
    let (kind, value) = name.split_once('=').unwrap_or((name, ""));
    let grantee = match kind {
        "owner" => return Ok(None),
        "anyone" | "anonymous" | "authenticated" => Grantee::Anyone,
        "user" => Grantee::User(AccountName::new(&value.to_lowercase())?),
        "group" | "group-override" => Grantee::Group(GroupName::new(value)?),
        _ => return Err(InvalidName("it names no user, no group and not anyone")),
    };
    let (letters, named) = rest.split_once(':').unwrap_or((rest, ""));
    let named = NAMED_RIGHTS.iter().filter(|(name, _)| named.split([' ', ',']).any(|word| word == *name));
    let rights = named.fold(rights(letters), |all, (_, one)| all | *one);
    let to = Identifier { grantee, is_negative: name.len() < who.len() };
    Ok(Some(Line::new(to, rights, kind == "authenticated", kind == "group-override")))
}

/// In Dovecot a negative line replaces those of lower ranks, so it has to repeat them.
fn written_rights(grant: &Grant, all: &[Grant]) -> Rights {
    let rank = |grant: &Grant| Line::new(grant.to.clone(), grant.rights, false, false).rank;
    let replaced = all.iter().filter(|other| grant.to.is_negative && other.to.is_negative && rank(other) < rank(grant));
    replaced.fold(grant.rights, |all, other| all | other.rights)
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
        format!("{who} {}\n", written_rights(grant, grants).exact_letters())
    };
    grants.iter().map(line).collect()
}
