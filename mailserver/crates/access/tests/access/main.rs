#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod certificates;
mod drain;
mod limits;
mod listener;
mod networks;
mod proxy;
mod shares;
mod size;
mod support;
mod timeouts;
