//! The admin API's server.
//!
//! ```text
//!  Unix socket ─┐                      ┌─▶ store, jobs
//!               ├─▶ audit ──▶ routes ──┤
//!  mutual TLS ──┘                      └─▶ roll call ──▶ every process's connections
//! ```
//!
//! Invariants:
//!
//! - Whoever can open the socket, or has a certificate of the client CA, may do everything.
//! - Every request that can change something is logged with its caller, before and after.
//! - No request creates an account, but for the smoke test's own.
//! - The OpenAPI document is made from the routes, so neither has what the other lacks.

mod audit;
mod body;
mod failure;
mod listen;
mod roll_call;
mod routes;
mod smoke_test;

pub use listen::{ListenError, Socket, serve_tls};
pub use roll_call::RollCall;
pub use routes::{Api, openapi};
pub use smoke_test::{SmokeFailure, SmokeTester};
