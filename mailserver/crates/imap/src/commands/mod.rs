//! What commands do: one file to a family.

mod acl;
mod connection;
mod copy;
mod expunge;
mod fetch;
mod folders;
mod idle;
mod list;
mod login;
mod metadata;
mod notify;
mod quota;
mod search;
mod select;
pub mod status;
mod store_flags;
mod upload;

use store::{Entry, Error, Uid};

use crate::completion::{DONE, Failure, Outcome};
use crate::reach::Reach;
use crate::selection::{Expunges, Selection};
use crate::session::{Next, Session};
use crate::syntax::{Numbering, Request, SequenceSet};
use crate::wire::Wire;

const LOG_IN_FIRST: Failure = Failure::Bad("Log in first");
const SELECT_FIRST: Failure = Failure::Bad("Select a mailbox first");

/// What a command in the selected state works with.
struct Selected<'a> {
    reach: &'a Reach<'a>,
    selection: &'a mut Selection,
    wire: &'a mut Wire,
}

impl Session<'_> {
    /// Each step down takes the commands of one state (RFC 9051 §6).
    pub async fn execute(&mut self, tag: &str, request: Request) -> Outcome {
        match request {
            Request::Capability => {
                let capabilities = self.capabilities();
                self.wire.out.line(format_args!("* CAPABILITY {capabilities}"));
            }
            Request::Id => self.wire.out.line(r#"* ID ("name" "ShardPost")"#),
            Request::Noop => {
                if let Some(selection) = &mut self.selection {
                    selection.synchronise(&mut self.wire, Expunges::Report).await?;
                }
            }
            Request::Logout => {
                self.wire.out.line("* BYE Logging out");
                self.next = Next::Close;
            }
            request => {
                return match self.reach() {
                    None => self.execute_before_login(request).await,
                    Some(reach) => self.execute_logged_in(&reach, tag, request).await,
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

    async fn execute_logged_in(&mut self, reach: &Reach<'_>, tag: &str, request: Request) -> Outcome {
        if request.enables_condstore() {
            self.enable_condstore();
        }
        let wire = &mut self.wire;
        match request {
            Request::StartTls | Request::Login { .. } | Request::Authenticate { .. } => {
                Err(Failure::Bad("Already logged in"))
            }
            Request::Unauthenticate => self.unauthenticate(),
            Request::Compress => self.compress(),
            Request::Enable(names) => self.enable(&names),
            Request::Namespace => list::namespace(reach, &mut wire.out),
            Request::Select(request) => self.select(reach, request).await,
            Request::Close => self.close().await,
            Request::Unselect => self.deselect().and(DONE),
            Request::Create { mailbox, uses } => folders::create(reach, &mailbox, &uses).await,
            Request::Delete { mailbox } => self.delete(reach, &mailbox).await,
            Request::Rename { from, to } => folders::rename(reach, &from, &to).await,
            Request::Subscribe { mailbox, subscribed } => folders::subscribe(reach, &mailbox, subscribed).await,
            Request::Status { mailbox, items } => status::status(reach, &mut wire.out, &mailbox, &items).await,
            Request::List(request) => list::list(reach, wire, &request).await,
            Request::Lsub { reference, pattern } => list::lsub(reach, wire, &reference, &pattern).await,
            Request::Upload(upload) => self.upload(reach, upload).await,
            Request::Acl { mailbox, request } => acl::acl(reach, &mut wire.out, &mailbox, request).await,
            Request::Quota(request) => quota::quota(reach, &mut wire.out, request).await,
            Request::GetMetadata(request) => metadata::get(reach, wire, &request).await,
            Request::SetMetadata { mailbox, values } => metadata::set(reach, &mailbox, values).await,
            Request::Notify(request) => self.notify(reach, request).await,
            request => self.selected(reach).await?.execute(tag, request).await,
        }
    }

    /// In another user's mailbox, the rights are read anew for each command.
    async fn selected<'a>(&'a mut self, reach: &'a Reach<'a>) -> Result<Selected<'a>, Failure> {
        let selection = self.selection.as_mut().ok_or(SELECT_FIRST)?;
        if selection.is_shared() {
            selection.refresh(&mut self.wire.out).await?;
        }
        Ok(Selected { reach, selection, wire: &mut self.wire })
    }
}

impl Selected<'_> {
    async fn execute(mut self, tag: &str, request: Request) -> Outcome {
        match request {
            Request::Check => self.selection.synchronise(self.wire, Expunges::Report).await.and(DONE),
            Request::Expunge { uids } => self.expunge(uids.as_ref()).await,
            Request::Search(request) => self.search(tag, request).await,
            Request::Fetch(request) => self.fetch(request).await,
            Request::Store(request) => self.store(request).await,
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
        self.selection.resolve(set, numbering).await
    }

    fn entries(&self, uids: &[Uid]) -> Vec<Entry> {
        self.selection.numbered(uids).map(|(_, entry)| entry.clone()).collect()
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
