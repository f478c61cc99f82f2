//! Moving an account into and out of the store.
//!
//! ```text
//!  IMAP, Maildir, mbox ─┐                              ┌─ Local: a store
//!  Archive, a backup ───┼─ Source ─▶ pass ─▶ Target ───┤
//!  Stored: one moment ──┘     │                        └─ Remote: a store behind the admin API
//!                             └────▶ write_archive
//! ```
//!
//! A pass compares both sides page by page, copies what is missing, and reads that back.
//!
//! Invariants:
//!
//! - A pass keeps no state of its own. What is in the account says what is left to do, so one that
//!   was cut short is resumed by running it again.
//! - No UID ever stands for two messages under one UIDVALIDITY, once the account is its user's.
//! - Mail that did not come from the source is removed only by a restore that is told to replace,
//!   and whatever is removed can be undeleted.
//! - A pass holds some batches of messages, and of an account only its folders. Only where it must
//!   match by content does it hold the sizes and digests of one folder.

mod archive;
mod batches;
mod error;
mod pace;
mod pass;
mod source;
mod stored;
mod target;

pub use archive::{Archive, Summary, verify_archive, write_archive};
pub use batches::batches;
pub use error::Error;
pub use pace::Pace;
pub use pass::{Import, Restore, import, restore};
pub use source::{Content, MAX_MESSAGE_BYTES, Remark, Source};
pub use stored::Stored;
pub use target::{Call, Local, Remote, Target};
