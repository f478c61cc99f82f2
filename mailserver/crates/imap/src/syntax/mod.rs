//! The grammar of commands (RFC 9051 §9). It knows nothing of sessions or storage.
//!
//! A parser sees a whole command with its literals in place and without the last line end. The
//! exceptions are APPEND and REPLACE, which it sees a line at a time, without their messages.

mod command;
mod fetch;
mod flag;
mod list;
mod mailbox;
mod metadata;
mod notify;
mod primitive;
mod query;
mod search;
mod sequence;
mod upload;
mod url;

pub use command::{AclRequest, Numbering, QuotaRequest, Request, is_upload, parse, tag_of};
pub use fetch::{FetchItem, FetchRequest, Partial, Section, SectionForm, SectionItem, SectionText};
pub use flag::{Flag, FlagChange, StoreRequest};
pub use list::ListRequest;
pub use mailbox::{Resync, SelectRequest, StatusItem};
pub use metadata::GetMetadata;
pub use notify::{Events, MailboxFilter, NotifyRequest};
pub use primitive::{Literal, is_atom};
pub use query::{Order, Returns, SearchRequest, SortKey, Threading};
pub use search::{DateTest, SearchKey};
pub use sequence::{SequenceSet, runs};
pub use upload::{Step, Upload, UploadParser};
pub use url::Url;
