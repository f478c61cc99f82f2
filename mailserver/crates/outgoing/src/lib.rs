//! The workers that take mail out of the store's two queues.
//!
//! ```text
//!  ix.submission ──▶ Sender ──SMTP──▶ the relay          ix.learning ──▶ Learner ──HTTP──▶ rspamd
//!                       └──▶ a bounce, into the account's INBOX
//! ```
//!
//! The store says what is due, holds the locks, and has put an item off before a worker sees it. So a
//! worker keeps no state, and one that dies has only delayed things.
//!
//! Invariants:
//!
//! - A recipient counts as sent only on the relay's 2xx for the whole message. If that answer is lost,
//!   the message is sent again.
//! - Only a 5xx about the message itself fails it before its lifetime ends. Trouble with the connection,
//!   TLS or the login never does.
//! - No content can end DATA early, and a message that was not read whole is never ended.
//! - Where TLS is configured, only EHLO and STARTTLS are sent without it. No password is logged.
//! - A message is held in memory a chunk at a time, but for a copy to learn, whose size is bounded.

mod bounce;
mod learner;
mod metrics;
mod relay;
mod schedule;
mod sender;

pub use learner::{Learner, Rspamd, RspamdSettings};
pub use metrics::Metrics;
#[doc(hidden)]
pub use relay::fuzzing;
pub use relay::{Login, Relay, RelaySettings, Security};
pub use schedule::Schedule;
pub use sender::Sender;
