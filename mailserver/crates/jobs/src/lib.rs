//! Long and dangerous work on the store.
//!
//! ```text
//!  spec ──▶ plan ──▶ apply ──▶ record ◀── lease, heartbeat, checkpoint ──▶ runner ──▶ work, account by account
//!    └────── submit ─────────────┘ ▲                                         │
//!                                  └──────── ix.jobs/claimable ◀─────────────┘
//! ```
//!
//! Invariants:
//!
//! - A job is its record. The queues only say when to look at it, and an item is removed only
//!   after the next one is pushed.
//! - Every change to a record is a compare-and-swap, and a runner's names the lease that it holds.
//! - A runner can die or stall anywhere, so all work can be repeated, and is bound to what the plan
//!   saw: it never reaches mail or mailboxes that came later.
//! - A plan starts one job, and so does an idempotency key.

mod backups;
mod batch;
mod board;
mod error;
mod expiry;
mod gate;
mod import;
mod lease;
mod metrics;
mod plan;
mod record;
mod reshards;
mod runner;
mod schema;
mod select;
mod silence;
mod work;

pub use board::Board;
pub use error::Error;
pub use runner::{Runner, Settings};
pub use select::{TrashSelection, account_to_fill, existing_account, parse_mailbox};
