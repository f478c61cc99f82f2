//! CREATE, DELETE, RENAME, SUBSCRIBE, UNSUBSCRIBE and STATUS (RFC 3501 §6.3).

use store::{Account, Error, Mailbox, Uid};

use crate::completion::{DONE, Outcome};
use crate::names;
use crate::response::Output;
use crate::session::Session;
use crate::syntax::StatusItem;

pub async fn create(account: &Account, name: &[u8]) -> Outcome {
    account.create_mailbox(&names::path(name)?).await?;
    DONE
}

pub async fn rename(account: &Account, from: &[u8], to: &[u8]) -> Outcome {
    account.rename_mailbox(&names::path(from)?, &names::path(to)?).await?;
    DONE
}

pub async fn subscribe(account: &Account, name: &[u8], subscribed: bool) -> Outcome {
    account.set_subscribed(&names::path(name)?, subscribed).await?;
    DONE
}

impl Session<'_> {
    pub(super) async fn delete(&mut self, account: &Account, name: &[u8]) -> Outcome {
        account.delete_mailbox(&names::path(name)?).await?;
        if let Some(selection) = &self.selection
            && matches!(selection.mailbox.view().await, Err(Error::NoSuchMailbox))
        {
            self.selection = None;
            self.wire.out.line("* OK [CLOSED] The selected mailbox has been deleted");
        }
        DONE
    }
}

pub async fn status(account: &Account, out: &mut Output, name: &[u8], items: &[StatusItem]) -> Outcome {
    let mut mailbox = names::find(account, &names::path(name)?, Error::NoSuchMailbox).await?;
    let recent = if items.contains(&StatusItem::Recent) { count_recent(account, &mut mailbox).await? } else { 0 };
    // Clients look for the name as they spelled it.
    out.text("* STATUS ").astring(name).text(' ').list(items, |out, item| {
        let (name, value) = match item {
            StatusItem::Messages => ("MESSAGES", mailbox.messages),
            StatusItem::Recent => ("RECENT", recent),
            StatusItem::UidNext => ("UIDNEXT", mailbox.uid_next.0),
            StatusItem::UidValidity => ("UIDVALIDITY", mailbox.uid_validity.0),
            StatusItem::Unseen => ("UNSEEN", mailbox.unseen),
        };
        out.text(format_args!("{name} {value}"));
    });
    out.line("");
    DONE
}

/// Reads the entries only if the header cannot tell, and then updates `mailbox` to match them.
async fn count_recent(account: &Account, mailbox: &mut Mailbox) -> Result<u32, Error> {
    let open = account.open(mailbox.id);
    match open.first_recent().await? {
        first if first >= mailbox.uid_next => Ok(0),
        Uid(1) => Ok(mailbox.messages),
        first => {
            let view = open.view().await?;
            *mailbox = view.mailbox;
            Ok(view.entries.range(first..=Uid(u32::MAX)).count() as u32)
        }
    }
}
