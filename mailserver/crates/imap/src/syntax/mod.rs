//! The grammar of commands (RFC 3501 §9). It knows nothing of sessions or storage.
//!
//! A parser sees a whole command with its literals in place and without the last line end. The one
//! exception is APPEND, which it sees up to the announcement of the message.

mod command;
mod fetch;
mod primitive;
mod search;
mod sequence;
pub mod utf7;

pub use command::{Append, Flag, FlagChange, Numbering, Request, StatusItem, parse, parse_append, tag_of};
pub use fetch::{FetchItem, Partial, Section, SectionItem, SectionText};
pub use primitive::{Literal, is_atom};
pub use search::{DateTest, SearchKey};
pub use sequence::SequenceSet;
