//! The full-text index.
//!
//! ```text
//!  append ──▶ the message's words, in `ftsmap` ──fold, a block at a time──▶ ftx/<generation>/p<i>, d<j>, h<k>
//!                                                              └──reshard──▶ a new generation
//! ```
//!
//! Invariants:
//!
//! - The commit that stores a message carries its words, so it can be found at once.
//! - A block is a fixed range of message numbers. What a generation holds of it is written once.
//! - Every key that a search reads must exist and has a checksum. So damage is noticed, and never
//!   reads as "no match".
//! - The index may propose too much, and never too little. A message that it does not know is proposed.
//!   It vouches for a match only if one of the message's words has the whole text in it.
//! - Nothing here can fail a delivery.

mod block;
mod build;
mod changes;
mod check;
mod copy;
mod documents;
mod due;
mod fold;
pub(crate) mod fuzzing;
mod lexicon;
mod objects;
mod query;
mod runs;
mod sealed;
mod search;
mod series;
mod state;
mod word_list;

pub use build::{Built, Source};
pub(crate) use documents::{MAX_LIST_BYTES_PER_COMMIT, SharedWords, words_of};
pub use due::ReshardNeed;
pub use query::{Proposals, Query};
pub use state::SearchSettings;
pub(crate) use state::{Generation, SearchState, forget_message, record_message};

use crate::Error;
use crate::context::off_thread;

/// More input than this would hold up the other tasks of a thread.
const HEAVY_BYTES: u64 = 256 << 10;

async fn compute<T: Send + 'static>(bytes: u64, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    if bytes > HEAVY_BYTES { off_thread(work).await } else { Ok(work()) }
}
