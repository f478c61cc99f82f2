//! Who a client is, and whose an address is. Every protocol asks [`Users`].
//!
//! ```text
//!                                  ┌─▶ masters, token issuer
//!  a protocol ──▶ sasl ──▶ Users ──┤
//!                        (throttle)└─▶ cache ──▶ password file ──▶ LDAP ──▶ Nauthilus
//! ```
//!
//! Invariants:
//!
//! - Every name of a user gives the same account, and no name gives a reserved one.
//! - The first source that knows a name decides. One that cannot answer makes the whole answer
//!   [`Unavailable`], never "unknown user".
//! - A refusal looks the same and takes as long, whether or not the name exists.
//! - Only a yes is cached, and no answer that was asked for before a flush is kept after it.
//! - No password is kept, and no error or log line holds one or its hash.
//! - Passwords are hashed off the async threads, a bounded number at a time.

mod attributes;
mod backend;
mod cache;
mod chain;
#[doc(hidden)]
pub mod fuzzing;
mod ldap;
mod login;
mod metrics;
mod names;
mod nauthilus;
mod oidc;
mod passwd;
pub mod sasl;
mod secret_hash;
mod settings;
mod sharing;
mod throttle;
mod users;

pub use backend::{Answer, Backend, Origin, Purpose, Unavailable, User};
pub use ldap::Ldap;
pub use login::{Credentials, Login, Protocol, Refusal};
pub use nauthilus::Nauthilus;
pub use oidc::Oidc;
pub use passwd::{BadLine, Hasher, PasswdFile};
pub use remote::SetupError;
pub use settings::{LdapSettings, NauthilusSettings, OidcSettings, Settings};
pub use sharing::Sharing;
pub use users::{Sources, Users};
