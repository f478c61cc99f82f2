//! Users from a file in the format of Dovecot's passwd-file.

mod cost;
mod crypt;
mod hasher;
mod md5;
mod password;
mod table;

use std::path::Path;

use async_trait::async_trait;
use remote::{Followed, Version};
use store::Quota;

pub use self::hasher::Hasher;
pub use self::table::BadLine;
use self::table::Table;
use crate::{Answer, Backend, Purpose, SetupError, Unavailable};

const NO_USERS: &str = "it has no users";

pub struct PasswdFile {
    table: Followed<Table>,
    hasher: Hasher,
    has_masters: bool,
}

impl PasswdFile {
    /// The file is read again whenever it has changed.
    pub fn open(path: &Path, default_quota: Quota, hasher: Hasher) -> Result<Self, SetupError> {
        let table = Followed::open("auth.passwd_file", path, move |bytes, is_first| {
            let table = Table::parse(bytes, default_quota).map_err(|line| line.to_string())?;
            // An editor empties a file before it writes it.
            if table.is_empty() && !is_first { Err(NO_USERS.into()) } else { Ok(table) }
        })?;
        Ok(Self { table, hasher, has_masters: false })
    }

    /// It may be empty, and lets nobody in while it is broken.
    pub fn open_masters(path: &Path, hasher: Hasher) -> Result<Self, SetupError> {
        let parse = |bytes: &[u8], _| Table::parse(bytes, Quota::default()).map_err(|line| line.to_string());
        Ok(Self { table: Followed::open("auth.master_passwd_file", path, parse)?, hasher, has_masters: true })
    }

    pub fn parse(text: &str, default_quota: Quota) -> Result<Self, BadLine> {
        let table = Followed::fixed(Table::parse(text.as_bytes(), default_quota)?);
        Ok(Self { table, hasher: Hasher::default(), has_masters: false })
    }

    fn fault(&self, table: &Version<Table>) -> Option<Unavailable> {
        // Or a restart would turn the deferrals for an emptied file into bounces.
        let emptied = (table.value.is_empty() && !self.has_masters).then(|| NO_USERS.into());
        table.fault.as_ref().map(ToString::to_string).or(emptied).map(Unavailable)
    }

    async fn answer(&self, table: &Table, name: &str, purpose: Purpose<'_>) -> Result<Answer, Unavailable> {
        let Some(entry) = table.get(name) else { return Ok(Answer::Unknown) };
        let is_accepted = match (purpose, &entry.password) {
            (Purpose::Lookup, _) => true,
            (Purpose::Token(_), _) => entry.may_log_in,
            (Purpose::Password(given, _), Some(stored)) => self.hasher.verify(stored, given).await? && entry.may_log_in,
            (Purpose::Password(given, _), None) => self.feign(given).await.map(|()| false)?,
        };
        Ok(if is_accepted { Answer::Accepted(entry.user.clone()) } else { Answer::REFUSED })
    }
}

#[async_trait]
impl Backend for PasswdFile {
    fn name(&self) -> &'static str {
        if self.has_masters { "master_passwd" } else { "passwd" }
    }

    async fn ask(&self, name: &str, purpose: Purpose<'_>) -> Result<Answer, Unavailable> {
        let table = self.table.current().await;
        match (self.answer(&table.value, name, purpose).await?, self.fault(&table)) {
            // An outdated table may say yes to a user, but never no.
            (answer @ Answer::Accepted(_), _) if !self.has_masters => Ok(answer),
            (answer, fault) => fault.map_or(Ok(answer), Err),
        }
    }

    async fn feign(&self, password: &[u8]) -> Result<(), Unavailable> {
        match self.table.current().await.value.decoy() {
            Some(decoy) => self.hasher.verify(decoy, password).await.map(drop),
            None => Ok(()),
        }
    }

    async fn describes(&self, account: &store::AccountName) -> bool {
        self.table.current().await.value.get(account.as_str()).is_some()
    }

    async fn version(&self) -> u64 {
        self.table.current().await.number
    }

    async fn has_broken_file(&self) -> bool {
        self.fault(&self.table.current().await).is_some()
    }
}
