//! Incremental backups of a whole store, in S3 or a folder.
//!
//! ```text
//!  owner                                 the store that may write here
//!  begun/<n>, ended/<n>                  backup n counts while both are there, and it was not abandoned
//!  catalog/<n>/<xx>/<account>  ──┐       an entry for each account
//!  accounts/<account>/<n>-<hash> └─▶ root ──▶ pages of items, packs of contents
//! ```
//!
//! `<account>` is a hash of the name, and `<n>` in an object's name is the backup that wrote it.
//!
//! Invariants:
//!
//! - Everything that is read is checked against a checksum, and an entry names its root by one.
//! - `begun`, `ended` and entries are created and never replaced, so a stalled runner changes no backup.
//! - A backup names only objects that it wrote itself, or that the entry which it builds on names.
//!   So what no backup up to `n` names is never named again, and deleting it is safe however late.
//! - An account that cannot be read keeps its last copy, and the backup is then not good.
//! - The newest backup and the last good one are never removed, and only the owner removes any.
//! - A restore never writes to the repository.
//! - An account takes the memory of one pack and one page, and a few bytes for each run of messages.
//!
//! `docs/backup.md` is the manual.

mod collect;
mod error;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod history;
mod location;
mod pack;
mod read;
mod repository;
mod restore;
mod run;
mod runs;
mod sample;
mod service;
mod write;

pub use collect::Retention;
pub use error::Error;
pub use location::{Location, S3};
pub use object_store;
pub use restore::{AccountPage, Snapshot};
pub use run::{Run, Saved};
pub use service::{Backups, Settings, status};
