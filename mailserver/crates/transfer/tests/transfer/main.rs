//! Imports, archives and restores on the simulated store.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod archives;
mod imports;
mod restores;
mod support;
