//! The store on the simulated back end, with tokio's clock paused.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod blobs;
mod concurrency;
mod costs;
mod faults;
mod folders;
mod messages;
mod placement;
mod support;
mod threads;
mod wakeups;
