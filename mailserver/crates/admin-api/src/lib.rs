//! The admin API as its callers see it: JSON over HTTP, on a Unix socket or mutual TLS.
//!
//! Invariants:
//!
//! - Any server answers for the whole store.
//! - What destroys mail is planned first, and a plan is applied at most once.
//! - Job records are stored in these types, so a field may be added with a default, but never
//!   renamed or given another meaning.
//! - A mailbox is named by its path, with `/` between the levels.

mod account;
mod backup;
mod client;
mod cluster;
mod import;
mod job;
mod push;
mod queue;
mod search;
mod transfer;
mod window;

pub use account::*;
pub use backup::*;
pub use client::{Client, ClientError, Download};
pub use cluster::*;
pub use import::*;
pub use job::*;
pub use push::*;
pub use queue::*;
pub use search::*;
pub use transfer::*;
pub use window::{DailyHours, InvalidWindow, Opening};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of every answer that is not a success.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub error: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Give this as `after` for the next page. Absent on the last.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    pub after: Option<String>,
    /// 100 by default, and at most 1,000.
    pub limit: Option<usize>,
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, 1000)
    }
}
