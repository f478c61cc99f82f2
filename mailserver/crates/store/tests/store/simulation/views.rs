//! What every view of a mailbox must agree with, whoever takes it and when.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use store::{Entry, Error, MailboxId, MailboxView, MessageNumber, ModSeq, OpenMailbox, SystemFlag, Uid, UidValidity};

use super::Checked;
use super::world::{ACCOUNTS, World};

#[derive(Default)]
struct History {
    newest: (ModSeq, Uid, UidValidity),
    states: BTreeMap<ModSeq, Vec<Entry>>,
    messages: BTreeMap<Uid, MessageNumber>,
}

#[derive(Default)]
pub struct Views(RefCell<BTreeMap<(String, MailboxId), History>>);

impl Views {
    /// A view that breaks an invariant is reported as damage.
    pub async fn take(&self, account: &str, mailbox: &OpenMailbox) -> Result<MailboxView, Error> {
        let key = (account.to_owned(), mailbox.id());
        let seen_before = self.0.borrow_mut().entry(key.clone()).or_default().newest;
        let view = mailbox.view().await?;
        check(self.0.borrow_mut().get_mut(&key).unwrap(), seen_before, &view).map_err(Error::Damaged)?;
        Ok(view)
    }
}

fn check(history: &mut History, seen_before: (ModSeq, Uid, UidValidity), view: &MailboxView) -> Checked<()> {
    let MailboxView { mailbox, entries } = view;
    let now = (mailbox.highest_modseq, mailbox.uid_next, mailbox.uid_validity);
    require!(
        now.0 >= seen_before.0 && now.1 >= seen_before.1 && now.2 >= seen_before.2,
        "{seen_before:?} went back to {now:?}"
    );
    history.newest = history.newest.max(now);

    let with = |flag| entries.iter().filter(|entry| entry.flags().has(flag)).count() as u32;
    let counted =
        (mailbox.messages - with(SystemFlag::Seen), with(SystemFlag::Deleted), entries.iter().map(Entry::size).sum());
    require!(counted == (mailbox.unseen, mailbox.deleted, mailbox.bytes), "{mailbox:?} does not count {counted:?}");
    for entry in entries.iter() {
        require!(entry.uid() < mailbox.uid_next && entry.modseq() <= now.0, "{entry:?} is ahead of {mailbox:?}");
        let first = *history.messages.entry(entry.uid()).or_insert(entry.message());
        require!(first == entry.message(), "UID {} was given twice", entry.uid());
    }
    let first = history.states.entry(now.0).or_insert_with(|| entries.iter().cloned().collect());
    require!(entries.iter().eq(first.iter()), "two views at MODSEQ {} differ", now.0);
    Ok(())
}

/// A client that idles on the inbox, so that its view is patched again and again and not read anew.
pub async fn watch(world: &World) -> Checked<()> {
    let idle = async |_: &_, account: store::Account| {
        let (inbox, mut watcher) = (account.open(MailboxId::INBOX), account.watch());
        while !world.stopping.is_cancelled() {
            world.views.take(ACCOUNTS[0], &inbox).await?;
            let dozing = tokio::time::sleep(Duration::from_millis(world.fate.pick(&[0, 100, 3000])));
            world.stopping.run_until_cancelled(futures::future::join(watcher.changed(MailboxId::INBOX), dozing)).await;
        }
        Ok(())
    };
    while world.attempt(ACCOUNTS[0], idle).await?.is_err() && !world.stopping.is_cancelled() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}
