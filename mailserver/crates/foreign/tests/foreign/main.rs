//! Files, and servers that misbehave. What real Dovecot does is shown by `e2e/suite/scenarios/moving.py`.
#![allow(clippy::unwrap_used, clippy::panic)]

mod export;
mod maildir;
mod mbox;
mod mock;
mod remote;
mod support;
