//! JMAP (RFC 8620, 8621, 8887 and 9425), on the accounts that IMAP sees.
//!
//! ```text
//! Connection ──▶ http ──┬─▶ session, upload, download
//!               (login) ├─▶ api ──▶ one module for each type ──▶ store
//!                       └─▶ event source, WebSocket ──▶ push
//! ```
//!
//! Invariants:
//!
//! - Every request is authenticated by itself, and nothing of it outlasts it but in the store.
//! - An account is reached only as a `Target`, whose viewer the store applies to each read and commit.
//! - A list of changes is right, or the answer is `cannotCalculateChanges`.
//! - What a request reads, its memory and that of its response are bounded, and blobs pass in pieces.
//! - A client's text stays text in a header, a snippet or a download's name.
//!
//! A method is a row in `api/methods.rs`, and a capability a variant in `capability.rs`.

mod api;
mod blob;
mod caller;
mod capability;
mod dates;
mod email;
mod http;
mod identity;
mod limits;
mod mailbox;
mod metrics;
mod push;
mod quota;
mod server;
mod session;
mod shelf;
mod submission;
mod subscription;
mod thread;
mod vacation;
mod veil;
mod work;

pub use server::{Server, Settings};
pub use subscription::PushOffer;
