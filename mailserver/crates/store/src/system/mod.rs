//! State that belongs to the whole store, in namespaces whose names start with `~`.

mod directory;
mod index;
mod placement;

pub(crate) use directory::{list_accounts, open_directory, register_account};
pub(crate) use index::ShardedIndex;
pub use placement::OpenError;
pub(crate) use placement::Placement;
