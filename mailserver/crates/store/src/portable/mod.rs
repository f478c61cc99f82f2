//! An account in terms that hold outside this store, and the operations that read and write it in them.
//!
//! Only here does a message get a UID other than its mailbox's next. A mailbox must first be claimed
//! for a source, which sets its UIDNEXT. The UIDs below that are then the source's to give, so no
//! delivery can take one, however often the work is cut short.

mod arrivals;
mod claim;
mod furnish;
mod holdings;
mod model;
mod moment;
mod paging;
mod pass;
mod text;

pub use arrivals::Arrival;
pub use claim::{Claim, Conclusion, Numbering};
pub use furnish::Manner;
pub use holdings::{Holding, Holdings, ImportMark, Origin, Retired, SourceId};
pub use model::{Annotation, Document, Folder, Grant, Item, Numbers, Outline, Own, Script, Twin};
pub use moment::Moment;
pub use pass::PassToken;
