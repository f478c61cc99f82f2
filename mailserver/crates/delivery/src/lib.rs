//! Mail coming in: LMTP (RFC 2033) from the site's MTA, and its delivery into accounts.
//!
//! ```text
//!  wire ──▶ command ──▶ conversation ──▶ Incoming (received and scanned once)
//!                                           └──▶ deliver, for each recipient ──▶ one reply each
//! ```
//!
//! Invariants:
//!
//! - `250` for a recipient means that the message is durable in that account.
//! - Only what is known to be final gets a `5xx`. Every fault and doubt gets a `4xx`, so the MTA
//!   keeps the message, and a delivery can repeat but never be lost.
//! - Below the trace headers, a message is stored as it came, whatever is in it.
//! - Message data is never read as commands, also when the message is refused.

mod deliver;
mod lmtp;
mod metrics;
mod trace;

pub use lmtp::{Server, Settings};
