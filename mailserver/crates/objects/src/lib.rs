//! RADOS's object model as one trait.
//!
//! An object lives in a namespace of a pool, and holds data, xattrs and a sorted key-value map
//! (omap). There are three back ends: `Rados` (Ceph, with the feature `ceph`), [`Embedded`] (one
//! folder) and [`Simulated`] (memory, with faults). [`Metered`] wraps any of them.
//!
//! Invariants, the same on every back end:
//!
//! - One operation on one object is atomic. Nothing spans two objects.
//! - A write that returned `Ok` is durable, unless it is a [preparation](WriteOp::preparation).
//! - A write that failed with an error for which [`Error::may_have_landed`] holds, or whose future
//!   was dropped, can still be applied later. After any other error it never is.
//! - A notify can be lost.

mod ambient;
mod doorbell;
mod embedded;
mod error;
mod limits;
mod local;
mod metered;
mod model;
mod name;
#[cfg(feature = "ceph")]
mod rados;
mod read;
mod simulated;
mod write;

pub use ambient::{Clock, Random, SeededRandom, SimulatedClock, SystemClock, SystemRandom};
pub use embedded::Embedded;
#[doc(hidden)]
pub use embedded::fuzzing;
pub use error::Error;
pub use limits::{DEFAULT_TIMEOUT, MAX_NAMESPACE_BYTES, MAX_OBJECT_NAME_BYTES, MAX_WRITE_BYTES, MAX_XATTR_NAME_BYTES};
pub use metered::{Metered, OpCounts};
pub use model::{Health, ListCursor, ListPage, Lock, LockMode, Objects, OpKind, Watch};
pub use name::{Namespace, ObjectId, Pool, Version};
#[cfg(feature = "ceph")]
pub use rados::{Rados, RadosConfig};
pub use read::{KeyRange, MAX_RANGE_KEYS, Page, ReadOp, ReadReply};
pub use simulated::{Call, Fault, Faults, Simulated};
pub use write::{Comparison, WriteOp, WriteStep};
