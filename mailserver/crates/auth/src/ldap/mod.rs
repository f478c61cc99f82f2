//! Users from a directory: a search for the entry, then a bind as it.

pub(crate) mod entry;
mod pool;

use std::time::Duration;

use async_trait::async_trait;
use ldap3::{Scope, SearchOptions, SearchResult, ldap_escape};
use store::Quota;

use self::entry::Entry;
use self::pool::{Connection, Pool};
use crate::attributes::Attributes;
use crate::{Answer, Backend, LdapSettings, Purpose, SetupError, Unavailable, settings};

// Result codes, RFC 4511 §4.1.9.
const SUCCESS: u32 = 0;
const SIZE_LIMIT_EXCEEDED: u32 = 4;
const ADMIN_LIMIT_EXCEEDED: u32 = 11;
/// `invalidCredentials`, and what servers say of an entry without a password, or a locked one.
const REFUSALS: [u32; 4] = [49, 48, 19, 53];

pub struct Ldap {
    pool: Pool,
    settings: LdapSettings,
    default_quota: Quota,
    timeout: Duration,
}

enum Found {
    Nobody,
    Refused,
    Accepted(Entry),
    Several,
}

impl Ldap {
    /// Reads its files, and does not connect.
    pub fn open(mut settings: LdapSettings, default_quota: Quota) -> Result<Self, SetupError> {
        let pool = Pool::new(&settings)?;
        if !settings.base_dn.contains('=') {
            return Err(SetupError::new("auth.ldap.base_dn", "expected a DN such as ou=people,dc=example,dc=org"));
        }
        settings.filter = checked_filter("auth.ldap.filter", &settings.filter)?;
        if let Some(filter) = &mut settings.login_filter {
            *filter = checked_filter("auth.ldap.login_filter", filter)?;
        }
        check_attributes("auth.ldap.account_attribute", [&settings.account_attribute])?;
        check_attributes("auth.ldap.alias_attributes", &settings.alias_attributes)?;
        check_attributes("auth.ldap.quota_attribute", &settings.quota_attribute)?;
        check_attributes("auth.ldap.groups_attribute", &settings.groups_attribute)?;
        let timeout = settings::timeout("auth.ldap.timeout_seconds", settings.timeout_seconds)?;
        Ok(Self { pool, settings, default_quota, timeout })
    }

    async fn find(&self, name: &str, password: Option<&str>, is_login: bool) -> Result<Found, String> {
        let _place = self.pool.place().await?;
        // The server may have closed an idle connection, which is no outage.
        if let Some(connection) = self.pool.idle()
            && let Ok(found) = self.find_on(connection, name, password, is_login).await
        {
            return Ok(found);
        }
        self.find_on(self.pool.connect().await?, name, password, is_login).await
    }

    /// The connection goes back to the pool only if all went well.
    async fn find_on(
        &self,
        mut connection: Connection,
        name: &str,
        password: Option<&str>,
        is_login: bool,
    ) -> Result<Found, String> {
        self.pool.bind_for_search(&mut connection).await?;
        let LdapSettings { base_dn, filter, account_attribute, alias_attributes, .. } = &self.settings;
        // RFC 4515 §3.
        let is_named = |attribute| format!("({attribute}={})", ldap_escape(name));
        let names: String = [account_attribute].into_iter().chain(alias_attributes).map(is_named).collect();
        let mut entries =
            self.search(&mut connection, base_dn, Scope::Subtree, &format!("(&{filter}(|{names}))")).await?;
        let found = match entries.pop() {
            None => Found::Nobody,
            Some(_) if !entries.is_empty() => Found::Several,
            Some(entry) if !is_login || self.lets_in(&mut connection, &entry, password).await? => {
                Found::Accepted(entry)
            }
            Some(_) => Found::Refused,
        };
        // For a wrong password too, or the fault would tell who exists.
        if matches!(found, Found::Nobody | Found::Refused) {
            self.check_users_are_visible(&mut connection).await?;
        }
        self.pool.put_back(connection);
        Ok(found)
    }

    /// A wrong filter, attribute or subtree, or a lack of rights, gives no error but finds nobody,
    /// which would bounce everyone's mail.
    async fn check_users_are_visible(&self, on: &mut Connection) -> Result<(), String> {
        self.pool.bind_for_search(on).await?;
        let LdapSettings { base_dn, filter, account_attribute, alias_attributes, .. } = &self.settings;
        // Neither side is true of an attribute that is unknown or hidden (RFC 4511 §4.5.1.7).
        let aliases: String = alias_attributes.iter().map(|name| format!("(|({name}=*)(!({name}=*)))")).collect();
        let anyone = format!("(&{filter}({account_attribute}=*){aliases})");
        match self.search_at_most(1, on, base_dn, Scope::Subtree, &anyone).await? {
            // A server may refuse to go through many entries.
            SearchResult(entries, result) if !entries.is_empty() || result.rc == ADMIN_LIMIT_EXCEEDED => Ok(()),
            SearchResult(_, result) if result.rc == SUCCESS => Err(format!(
                "no user at all is visible below {base_dn}; \
                 check filter, account_attribute, alias_attributes and the rights of bind_dn"
            )),
            SearchResult(_, result) => Err(format!("the search below {base_dn} failed: {result}")),
        }
    }

    async fn lets_in(
        &self,
        connection: &mut Connection,
        entry: &Entry,
        password: Option<&str>,
    ) -> Result<bool, String> {
        if let Some(filter) = &self.settings.login_filter
            && self.search(connection, &entry.dn, Scope::Base, filter).await?.is_empty()
        {
            return Ok(false);
        }
        let Some(password) = password else { return Ok(true) };
        match connection.bind(&entry.dn, password).await? {
            result if result.rc == SUCCESS => Ok(true),
            result if REFUSALS.contains(&result.rc) => Ok(false),
            result => Err(format!("the user's bind failed: {result}")),
        }
    }

    /// At most two entries.
    async fn search(&self, on: &mut Connection, base: &str, scope: Scope, filter: &str) -> Result<Vec<Entry>, String> {
        let SearchResult(entries, result) = self.search_at_most(2, on, base, scope, filter).await?;
        // Even a base that does not exist is a fault, and not an unknown user.
        if result.rc != SUCCESS && !(result.rc == SIZE_LIMIT_EXCEEDED && entries.len() > 1) {
            return Err(format!("the search below {base} failed: {result}"));
        }
        entries.into_iter().map(|entry| Entry::parse(entry).ok_or_else(|| "an entry is malformed".into())).collect()
    }

    async fn search_at_most(
        &self,
        most: i32,
        on: &mut Connection,
        base: &str,
        scope: Scope,
        filter: &str,
    ) -> Result<SearchResult, String> {
        let LdapSettings { account_attribute, quota_attribute, groups_attribute, .. } = &self.settings;
        let wanted: Vec<_> = [account_attribute].into_iter().chain(quota_attribute).chain(groups_attribute).collect();
        let options = SearchOptions::new().sizelimit(most).timelimit(self.timeout.as_secs() as i32);
        on.ldap
            .with_search_options(options)
            .search(base, scope, filter, wanted)
            .await
            .map_err(|error| error.to_string())
    }

    fn answer(&self, name: &str, purpose: Purpose<'_>, found: Found) -> Result<Answer, String> {
        let LdapSettings { account_attribute, quota_attribute, groups_attribute, groups_base_dn, .. } = &self.settings;
        let entry = match found {
            Found::Nobody => return Ok(Answer::Unknown),
            Found::Refused => return Ok(Answer::REFUSED),
            Found::Several => return Err(format!("more than one entry has the name {name:?}")),
            Found::Accepted(entry) => entry,
        };
        // Values have no order (RFC 4511 §4.1.7), so the first of several could change.
        let [account] = entry.values(Some(account_attribute)) else {
            return Err(format!("{} must have exactly one readable value of {account_attribute}", entry.dn));
        };
        let groups = entry.values(groups_attribute.as_ref());
        let groups = match groups_base_dn {
            Some(base) => groups.iter().filter_map(|dn| entry::name_below(dn, base)).collect(),
            None => groups.to_vec(),
        };
        let quotas = entry.values(quota_attribute.as_ref()).to_vec();
        Attributes { account: account.clone(), quotas, groups }.user(purpose, self.default_quota).map(Answer::Accepted)
    }
}

fn checked_filter(key: &str, filter: &str) -> Result<String, SetupError> {
    let filter = if filter.trim().starts_with('(') { filter.trim().into() } else { format!("({})", filter.trim()) };
    // As plain text it would match nobody, and all mail would bounce.
    if ["%u", "%n", "%d", "%s", "%L", "%{"].iter().any(|placeholder| filter.contains(placeholder)) {
        let why = "a filter has no placeholders; the name is looked for in account_attribute and alias_attributes";
        return Err(SetupError::new(key, why));
    }
    ldap3::parse_filter(&filter)
        .map_err(|()| SetupError::new(key, "expected a filter such as (objectClass=person)"))?;
    Ok(filter)
}

/// RFC 4512 §1.4.
fn check_attributes<'a>(key: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), SetupError> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    match names.into_iter().find(|name| !is_name(name)) {
        Some(name) => Err(SetupError::new(key, format!("{name:?} is not the name of an attribute"))),
        None => Ok(()),
    }
}

#[async_trait]
impl Backend for Ldap {
    fn name(&self) -> &'static str {
        "ldap"
    }

    async fn ask(&self, name: &str, purpose: Purpose<'_>) -> Result<Answer, Unavailable> {
        let password = match purpose {
            Purpose::Lookup | Purpose::Token(_) => None,
            Purpose::Password(password, _) => match str::from_utf8(password) {
                // An empty one binds without any check (RFC 4513 §5.1.2).
                Ok("") | Err(_) => return Ok(Answer::REFUSED),
                Ok(password) => Some(password),
            },
        };
        let found = remote::within(self.timeout, self.find(name, password, !matches!(purpose, Purpose::Lookup)));
        found.await.and_then(|found| self.answer(name, purpose, found)).map_err(Unavailable)
    }

    async fn has_broken_file(&self) -> bool {
        self.pool.has_broken_file().await
    }
}
