//! The lines of a password file: `name:password:uid:gid:gecos:home:shell:extra fields`.

use std::collections::HashMap;

use store::{AccountName, GroupName, Quota};

use super::password::Password;
use crate::User;
use crate::attributes::{MAX_GROUPS, apply_quota_rule};

const NOT_UTF8: &str = "it holds a control character or is not UTF-8; save the file as UTF-8 with LF or CRLF line ends";
const BAD_GROUPS: &str = "expected userdb_acl_groups=a,b once, with at most 100 names and no spaces, quotes, $ or ;";
const BAD_QUOTA: &str = "expected a quota rule like *:storage=1G or *:storage=500M:messages=10000";
const BAD_ACCOUNT: &str = "expected user=account once, with no variables or quotes, and no ~ at its start";
/// With those that a word processor makes of them.
const QUOTES: [char; 7] = ['"', '\'', '“', '”', '„', '‘', '’'];

/// Never quotes the line: a misplaced colon can put a password anywhere in it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {number}: {problem}")]
pub struct BadLine {
    pub number: usize,
    pub problem: &'static str,
}

pub(super) struct Entry {
    pub user: User,
    /// `None` if no password matches. A token still does.
    pub password: Option<Password>,
    pub may_log_in: bool,
}

#[derive(Default)]
pub(super) struct Table {
    entries: HashMap<String, Entry>,
    decoy: Option<Password>,
}

impl Table {
    pub fn parse(bytes: &[u8], default_quota: Quota) -> Result<Self, BadLine> {
        let (mut table, mut aliases) = (Self::default(), Vec::new());
        // Another encoding does no harm in a comment, or in a column that is not read.
        for (line, number) in String::from_utf8_lossy(bytes).lines().zip(1..) {
            // Files joined end to end have a byte order mark in the middle.
            let line = line.trim_start_matches('\u{feff}').trim();
            // With CR as the line end, a comment would hide all that follows.
            if line.is_empty() || (line.starts_with('#') && !line.contains('\r')) {
                continue;
            }
            let (name, entry) = parse_line(line, default_quota).map_err(|problem| BadLine { number, problem })?;
            if entry.user.account.as_str() != name {
                aliases.push((number, name.clone(), entry.user.account.clone()));
            }
            if !table.decoy.as_ref().is_some_and(Password::is_slow) && entry.password.is_some() {
                table.decoy.clone_from(&entry.password);
            }
            if table.entries.insert(name, entry).is_some() {
                return Err(BadLine { number, problem: "an earlier line has the same name" });
            }
        }
        for (number, name, account) in aliases {
            // An account has one quota and one set of groups, by whichever name it is reached.
            if let [Some(alias), Some(owner)] = table.entries.get_disjoint_mut([name.as_str(), account.as_str()]) {
                if owner.user.account != account {
                    return Err(BadLine { number, problem: "user= must name an account, and not another alias" });
                }
                (alias.user, alias.may_log_in) = (owner.user.clone(), alias.may_log_in && owner.may_log_in);
            }
        }
        Ok(table)
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.entries.get(&name.to_lowercase())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A password that takes as long to check as a real one.
    pub fn decoy(&self) -> Option<&Password> {
        self.decoy.as_ref()
    }
}

fn parse_line(line: &str, quota: Quota) -> Result<(String, Entry), &'static str> {
    if line.contains(|c: char| c.is_control() && c != '\t') {
        return Err(NOT_UTF8);
    }
    let fields: Vec<_> = line.splitn(8, ':').collect();
    let [name, password, rest @ ..] = &fields[..] else { return Err("expected name:{SCHEME}password") };
    let extra = rest.get(5).unwrap_or(&"");
    if [name, password, extra].iter().any(|field| field.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(NOT_UTF8);
    }
    let is_extra = |word: &str| word.starts_with("userdb_") || word.starts_with("user=") || key_of(word) == "nologin";
    if rest.iter().take(5).flat_map(|field| field.split_whitespace()).any(is_extra) {
        return Err("extra fields belong in the eighth column, after six colons that follow the password");
    }
    let name = name.trim().to_lowercase();
    // A spreadsheet puts the whole line in quotes. Only an address's local part may have its own.
    if name.starts_with(QUOTES) && !name.contains("\"@") {
        return Err("write the name and the line without quotes");
    }
    let account = AccountName::new(&name).map_err(|_| "the name is empty, too long or starts with ~")?;
    let user = User { account, quota, groups: Vec::new() };
    let mut entry = Entry { user, password: Password::parse(password.trim_start())?, may_log_in: true };
    apply_extra_fields(extra, &mut entry)?;
    Ok((name, entry))
}

fn key_of(field: &str) -> &str {
    field.split_once('=').map_or(field, |(key, _)| key)
}

fn apply_extra_fields(fields: &str, entry: &mut Entry) -> Result<(), &'static str> {
    let (mut account, mut groups, quota) = (None, None, &mut entry.user.quota);
    for field in fields.split_whitespace() {
        let (key, value) = field.split_once('=').unwrap_or((field, ""));
        match key.to_ascii_lowercase().as_str() {
            "nologin" | "fail" => entry.may_log_in = false,
            // Ignoring these would let in someone whom the file keeps out, or into the wrong account.
            "allow_nets" | "allow_real_nets" | "username" | "domain" => {
                return Err("the extra fields allow_nets, username and domain are not supported");
            }
            "user" | "userdb_user" => {
                let named = AccountName::new(&value.to_lowercase())
                    .ok()
                    .filter(|_| !value.contains('%') && !value.contains(QUOTES));
                if named.is_none() || account.is_some_and(|earlier| Some(earlier) != named) {
                    return Err(BAD_ACCOUNT);
                }
                account = named;
            }
            key if key.starts_with("userdb_quota_rule") => apply_quota_rule(value, quota).ok_or(BAD_QUOTA)?,
            "userdb_quota_storage_size" => {
                apply_quota_rule(&format!("*:bytes={value}"), quota).ok_or("expected a size such as 5G")?;
            }
            "userdb_quota_message_count" => {
                apply_quota_rule(&format!("*:messages={value}"), quota).ok_or("expected a number of messages")?;
            }
            "userdb_acl_groups" if groups.is_none() => groups = Some(parse_groups(value).ok_or(BAD_GROUPS)?),
            "userdb_acl_groups" => return Err(BAD_GROUPS),
            // It would be the rest of a group's name, or of the list.
            _ if groups.is_some() && !field.contains('=') => return Err(BAD_GROUPS),
            _ => {}
        }
    }
    entry.user.groups = groups.unwrap_or_default();
    entry.user.account = account.unwrap_or_else(|| entry.user.account.clone());
    Ok(())
}

fn parse_groups(names: &str) -> Option<Vec<GroupName>> {
    let names: Vec<_> = if names.is_empty() { Vec::new() } else { names.split(',').collect() };
    let is_plain = |name: &&str| !name.starts_with('$') && !name.contains(';') && !name.contains(QUOTES);
    (names.len() <= MAX_GROUPS && names.iter().all(is_plain)).then_some(())?;
    names.into_iter().map(|name| GroupName::new(name).ok()).collect()
}
