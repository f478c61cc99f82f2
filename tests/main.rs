//! The `shardpost` binary from outside, on the embedded store.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod admin;
mod clients;
mod command_line;
mod durability;
mod mail;
mod process;
mod running;
