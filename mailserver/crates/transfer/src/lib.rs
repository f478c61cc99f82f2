//! Moving an account into and out of the store.

mod error;
mod source;

pub use error::Error;
pub use source::{Content, MAX_MESSAGE_BYTES, Remark, Source};
