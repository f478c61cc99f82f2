//! JMAP from outside, on two servers of one simulated cluster.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod blobs;
mod changes;
mod costs;
mod drafts;
mod emails;
mod harness;
mod http;
mod lapse;
mod library;
mod mailboxes;
mod noise;
mod push;
mod requests;
mod search;
mod sending;
mod sharing;
mod work;
