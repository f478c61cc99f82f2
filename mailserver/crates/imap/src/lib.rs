//! The IMAP server: IMAP4rev1 (RFC 3501), IMAP4rev2 (RFC 9051) and their extensions, on the store's typed operations.
//!
//! ```text
//! wire ──▶ syntax ──▶ session ──▶ commands ──▶ store
//!   ▲                                │ selection: the mailbox as the client knows it
//!   └────────── response ◀───────────┘
//! ```
//!
//! A connection runs one command at a time, in the order sent.
//!
//! Invariants:
//!
//! - Sequence numbers count the messages that the client has been told of. Only an EXPUNGE
//!   response lowers one, and none is sent during FETCH, STORE or SEARCH (RFC 3501 §7.4.1).
//! - The bytes of a literal are never read as commands, nor is anything sent before a handshake.
//! - A storage fault is a NO, or ends the connection. It never looks like an empty answer.
//! - A command reaches a mailbox only through `reach`, which checks the rights that it names.
//! - Responses wait for the client, and messages pass through in pieces.

mod annotations;
mod commands;
mod completion;
mod deflate;
mod dialect;
mod flags;
#[doc(hidden)]
pub mod fuzzing;
mod limits;
mod listing;
mod loader;
mod metrics;
mod notifier;
mod order;
mod pattern;
mod reach;
mod response;
mod rights;
mod search;
mod section;
mod selection;
mod server;
mod session;
mod syntax;
mod wire;

pub use server::{Options, Server, Settings};
