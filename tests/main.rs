//! The `shardpost` binary from outside, on the embedded store. What needs faults or the passing of
//! days runs on the simulated one.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod admin;
mod backups;
mod certificates;
mod clients;
mod command_line;
mod durability;
mod edge;
#[path = "benchmark/generator/tests.rs"]
mod generated_mail;
#[path = "benchmark/generator/mod.rs"]
mod generator;
mod jmap;
mod job_keys;
mod limits;
mod logins;
mod mail;
mod moving;
mod outgoing;
mod pop3;
mod process;
mod push;
mod reloads;
mod running;
mod search;
mod sieve_check;
mod smoke_test;
mod store_check;
mod stored_samples;
