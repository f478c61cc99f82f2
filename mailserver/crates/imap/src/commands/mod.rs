//! What commands do: one file to a family.

mod append;
mod copy;
mod expunge;
mod fetch;
mod folders;
mod idle;
mod list;
mod login;
mod search;
mod select;
mod store_flags;

use store::{Account, Entry, Error, Uid};

use crate::completion::{DONE, Failure, Outcome};
use crate::names::SEPARATOR;
use crate::selection::Selection;
use crate::session::{Next, Session};
use crate::syntax::{Numbering, Request, SequenceSet};
use crate::wire::Wire;

const LOG_IN_FIRST: Failure = Failure::Bad("Log in first");

/// What a command in the selected state works with.
struct Selected<'a> {
    account: &'a Account,
    selection: &'a mut Selection,
    wire: &'a mut Wire,
}

impl Session<'_> {
    /// Each step down takes the commands of one state (RFC 3501 §6).
    pub async fn execute(&mut self, request: Request) -> Outcome {
        match request {
            Request::Capability => {
                let capabilities = self.capabilities();
                self.wire.out.line(format_args!("* CAPABILITY {capabilities}"));
            }
            Request::Id => self.wire.out.line(r#"* ID ("name" "ShardPost")"#),
            Request::Noop => {
                if let Some(selection) = &mut self.selection {
                    selection.synchronise(&mut self.wire).await?;
                }
            }
            Request::Logout => {
                self.wire.out.line("* BYE Logging out");
                self.next = Next::Close;
            }
            request => {
                return match self.account.clone() {
                    None => self.execute_before_login(request).await,
                    Some(account) => self.execute_logged_in(&account, request).await,
                };
            }
        }
        DONE
    }

    async fn execute_before_login(&mut self, request: Request) -> Outcome {
        match request {
            Request::StartTls => self.start_tls(),
            Request::Login { name, password } => self.login(name, password).await,
            Request::Authenticate { mechanism, initial_response } => {
                self.authenticate(&mechanism, initial_response).await
            }
            _ => Err(LOG_IN_FIRST),
        }
    }

    async fn execute_logged_in(&mut self, account: &Account, request: Request) -> Outcome {
        match request {
            Request::StartTls | Request::Login { .. } | Request::Authenticate { .. } => {
                Err(Failure::Bad("Already logged in"))
            }
            // No extension that is offered needs enabling, and others are ignored (RFC 5161 §3.1).
            Request::Enable => {
                self.wire.out.line("* ENABLED");
                DONE
            }
            Request::Namespace => {
                self.wire.out.line(format_args!(r#"* NAMESPACE (("" "{SEPARATOR}")) NIL NIL"#));
                DONE
            }
            Request::Select { mailbox, read_only } => self.select(account, &mailbox, read_only).await,
            Request::Close => self.close().await,
            Request::Unselect => self.deselect().and(DONE),
            Request::Create { mailbox } => folders::create(account, &mailbox).await,
            Request::Delete { mailbox } => self.delete(account, &mailbox).await,
            Request::Rename { from, to } => folders::rename(account, &from, &to).await,
            Request::Subscribe { mailbox, subscribed } => folders::subscribe(account, &mailbox, subscribed).await,
            Request::Status { mailbox, items } => folders::status(account, &mut self.wire.out, &mailbox, &items).await,
            Request::List { reference, pattern, subscribed: true, .. } => {
                list::lsub(account, &mut self.wire, &reference, &pattern).await
            }
            Request::List { reference, pattern, special_use, .. } => {
                list::list(account, &mut self.wire, &reference, &pattern, special_use).await
            }
            Request::Append(append) => self.append(account, append).await,
            request => {
                let selection = self.selection.as_mut().ok_or(select::SELECT_FIRST)?;
                Selected { account, selection, wire: &mut self.wire }.execute(request).await
            }
        }
    }
}

impl Selected<'_> {
    async fn execute(mut self, request: Request) -> Outcome {
        match request {
            Request::Check => self.selection.synchronise(self.wire).await.and(DONE),
            Request::Expunge { uids } => self.expunge(uids.as_ref()).await,
            Request::Search { numbering, charset, key } => self.search(numbering, charset.as_deref(), key).await,
            Request::Fetch { numbering, set, items } => self.fetch(numbering, &set, items).await,
            Request::Store { numbering, set, change, silent, flags } => {
                self.store(numbering, &set, change, silent, &flags).await
            }
            Request::Copy { numbering, set, mailbox, moves } => self.copy(numbering, &set, &mailbox, moves).await,
            _ => Err(Failure::Bad("The command is not valid in this state")),
        }
    }

    /// The messages that a change is for. The store checks them again, so the mailbox is read
    /// first only if the set reaches past the last known UID.
    async fn targets(&mut self, numbering: Numbering, set: &SequenceSet) -> Result<Vec<Uid>, Failure> {
        let reaches_further = set.ranges(u32::MAX).last().is_some_and(|last| *last.end() > self.selection.last_uid());
        if numbering == Numbering::Uid && reaches_further {
            self.selection.refresh_for(numbering, &mut self.wire.out).await?;
        }
        self.selection.resolve(set, numbering)
    }

    /// For a message whose content is missing. If it is still in the mailbox, that is damage.
    async fn confirm_expunged(&self, entry: &Entry) -> Result<(), Error> {
        if self.selection.is_expunged(entry.uid())
            || self.selection.mailbox.view().await?.entries.get(entry.uid()).is_none()
        {
            return Ok(());
        }
        Err(Error::Damaged(format!("message {} has an entry but no content", entry.message())))
    }
}
