//! How clients reach the server. Every protocol shares it.
//!
//! ```text
//! Listener ──▶ Gate (PROXY header, limits, implicit TLS) ──▶ Connection (time-outs) ──▶ a protocol
//! ```
//!
//! Invariants:
//!
//! - Only a trusted proxy can name a client, and it must. No byte after its header is lost.
//! - Every wait for a client has an end, and nothing that it sends puts off the time to log in.
//! - Every connection counts against a limit from before its first byte is read.
//! - What a stranger can cause is logged at a bounded rate.

mod connection;
mod counted;
mod drain;
mod edge;
#[doc(hidden)]
pub mod fuzzing;
mod listener;
mod muffler;
mod networks;
mod pem;
mod proxy;
mod rate;
mod sessions;
mod size;
mod sni;
mod spool;
mod timers;
mod tls;
mod wire;

pub use connection::{Client, Connection, TlsDetails};
pub use counted::Counted;
pub use drain::{PacedDrain, Place};
pub use edge::{Callers, Edge, Gate, Limits, Port, Seat, TooManyConnections};
pub use listener::Listener;
pub use networks::{InvalidNetwork, Networks};
pub use pem::{InvalidPem, parse_pem};
pub use rate::SendingRate;
pub use sessions::{Ending, Presence, Session, Sessions};
pub use size::{InvalidSize, parse_size};
pub use spool::{Spool, SpoolClaim, SpoolFull};
pub use timers::Timeouts;
pub use tls::{Expiry, Tls, TlsError};
pub use wire::{Wire, WireError};
