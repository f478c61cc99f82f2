//! Configuration and wiring: from a YAML file to a running server.
//!
//! ```text
//!  config ──▶ site (users, certificate) ──▶ backend ──▶ store ──▶ admin API, workers, LMTP, IMAP, POP3
//!                       /healthz from here ┘             /readyz from here ┘
//! ```
//!
//! Invariants:
//!
//! - What `config check` accepts, `serve` accepts: both load a [`Site`].
//! - No mail port is open before the store has been checked.
//! - On SIGTERM, what has been begun is finished, up to a deadline.

mod backend;
mod backups;
mod check;
mod config;
pub mod ctl;
mod dev;
mod duties;
mod global_scripts;
mod health;
mod http;
mod link;
mod listeners;
mod logging;
mod one_shot;
mod pushing;
mod reload;
mod serve;
mod site;
mod system_move;
mod users;

pub use config::Config;
pub use dev::dev;
pub use one_shot::OneShot;
pub use serve::serve;
pub use site::Site;
pub use system_move::SystemMove;
