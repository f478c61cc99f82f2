//! Mailboxes: their names, headers and entries, and how a commit changes them.

mod acl;
mod edit;
mod entries;
mod entry;
mod header;
mod node;
mod pack;
mod path;
mod tree;
mod view;

pub(crate) use acl::Grant;
pub use acl::{Grantee, GroupName, Identifier, Rights, RightsUpdate};
pub(crate) use edit::{ExpungeBatch, MailboxEdit};
pub use entries::{Cursor, Difference, Entries};
pub(crate) use entry::EntryChanges;
pub use entry::{Entry, InternalDate};
pub use header::{Mailbox, SpecialUse};
pub(crate) use pack::Pack;
pub use path::MailboxPath;
pub use tree::MailboxTree;
pub(crate) use tree::TreeSource;
pub use view::MailboxView;
