//! Which accounts, mailboxes and messages some work is about. A plan counts what a job then changes.

use jiff::Timestamp;
use store::{Account, AccountName, MailboxId, MailboxPath, Removed, Store, SystemFlag, Uid};

use crate::Error;

const TRASH_PAGE: usize = 1000;

pub async fn existing_account(store: &Store, name: &str) -> Result<Account, Error> {
    let parsed = AccountName::new(name).map_err(|why| Error::Invalid(format!("{name:?}: {why}")))?;
    store.existing_account(&parsed).await?.ok_or_else(|| {
        Error::NotFound(format!("there is no account {name:?}; an account exists from its first login or message"))
    })
}

pub fn parse_mailbox(name: &str) -> Result<MailboxPath, Error> {
    MailboxPath::new(name.split('/')).map_err(|why| Error::Invalid(format!("{name:?}: {why}")))
}

/// Records of the trash, by when and from where they were removed.
pub struct TrashSelection {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub below: Option<MailboxPath>,
}

impl TrashSelection {
    /// Those among the next records, and the number to go on after. The trash keeps whole seconds.
    pub async fn page(&self, account: &Account, after: u64) -> Result<(Vec<Removed>, Option<u64>), Error> {
        let mut records = account.removed(after, TRASH_PAGE).await?;
        let next = records.last().filter(|_| records.len() == TRASH_PAGE).map(|last| last.number);
        records.retain(|removed| {
            let time = removed.time().as_second();
            self.since.is_none_or(|since| time >= since.as_second())
                && self.until.is_none_or(|until| time <= until.as_second())
                && self.below.as_ref().is_none_or(|top| removed.path().starts_with(top))
        });
        Ok((records, next))
    }
}

/// The messages that an expunge removes from one mailbox, with their sizes.
pub(crate) struct Doomed {
    pub mailbox: MailboxId,
    pub messages: Vec<(Uid, u64)>,
}

/// Never reaches what was saved after `as_of`, when the job was decided on.
pub(crate) async fn to_expunge(
    account: &Account,
    mailbox: Option<&str>,
    saved_before: Option<Timestamp>,
    as_of: Timestamp,
    only_deleted: bool,
) -> Result<Vec<Doomed>, Error> {
    let cut_off = saved_before.map_or(as_of, |time| time.min(as_of));
    let (only, tree) = (mailbox.map(parse_mailbox).transpose()?, account.mailboxes().await?);
    let chosen =
        tree.iter().filter(|(path, header)| header.messages > 0 && only.as_ref().is_none_or(|only| only == path));
    let mut doomed = Vec::new();
    for mailbox in chosen.map(|(_, header)| header.id).collect::<Vec<_>>() {
        let entries = match account.open(mailbox).view().await {
            Err(store::Error::NoSuchMailbox) => continue,
            view => view?.entries,
        };
        // Entries keep whole seconds, so those of the limit's own second may be on either side, and stay.
        let old = entries.iter().filter(|entry| entry.saved().as_second() < cut_off.as_second());
        let chosen = old.filter(|entry| !only_deleted || entry.flags().has(SystemFlag::Deleted));
        doomed.push(Doomed { mailbox, messages: chosen.map(|entry| (entry.uid(), entry.size())).collect() });
    }
    Ok(doomed)
}

/// Of an account that need not exist yet.
pub fn account_to_fill(name: &str) -> Result<AccountName, Error> {
    if name != name.to_lowercase() || name != name.trim() {
        return Err(Error::Invalid(format!(
            "no user can reach {name:?}: give it in lower case, without spaces around it"
        )));
    }
    AccountName::new(name).map_err(|why| Error::Invalid(format!("{name:?}: {why}")))
}
