//! The one interface to a source of users.

use std::time::Duration;

use access::Client;
use async_trait::async_trait;
use store::{AccountName, GroupName, Quota};

use crate::Protocol;

const MAX_ERROR_CHARS: usize = 500;

#[derive(Clone, Debug)]
pub struct User {
    pub account: AccountName,
    pub quota: Quota,
    /// For the rights in other users' mailboxes.
    pub groups: Vec<GroupName>,
}

/// No answer can be given now. Tell the client to try again later.
#[derive(Clone, Debug, thiserror::Error)]
#[error("users cannot be looked up: {0}")]
pub struct Unavailable(pub String);

impl Unavailable {
    /// Part of `why` may be a remote server's, and it goes into the log and a cluster's status.
    pub(crate) fn of(source: &str, why: &str) -> Self {
        // rustls goes on with the present time, which would make one fault look like many.
        let why = why.split_once(": verification time").map_or(why, |(lasting, _)| lasting);
        let why: String = why.chars().take(MAX_ERROR_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        Self(format!("{source}: {why}"))
    }
}

/// Where a login comes from. A source may decide by it.
#[derive(Clone, Copy)]
pub struct Origin {
    pub client: Client,
    pub protocol: Protocol,
    /// The SASL mechanism, in lower case.
    pub method: &'static str,
}

/// Why a source is asked about a name.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Who has this name, whether or not they may log in?
    Lookup,
    /// May they log in with this password?
    Password(&'a [u8], Origin),
    /// May they log in, as a token has proved the name?
    Token(Origin),
}

#[derive(Debug)]
pub enum Answer {
    Accepted(User),
    /// No other source is asked. The client is to hear it no sooner than after `wait`.
    Refused {
        wait: Duration,
    },
    Unknown,
}

impl Answer {
    pub const REFUSED: Self = Self::Refused { wait: Duration::ZERO };

    pub fn user(self) -> Option<User> {
        if let Self::Accepted(user) = self { Some(user) } else { None }
    }
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// For metrics and the log.
    fn name(&self) -> &'static str;

    /// Whether it refuses the password of a name that it does not know, and never says `Unknown`.
    fn refuses_strangers(&self) -> bool {
        false
    }

    async fn ask(&self, name: &str, purpose: Purpose<'_>) -> Result<Answer, Unavailable>;

    /// Does the work that checking this password would have been, had the name been known.
    async fn feign(&self, _password: &[u8]) -> Result<(), Unavailable> {
        Ok(())
    }

    /// False for an account that it knows only through an alias.
    async fn describes(&self, _account: &AccountName) -> bool {
        true
    }

    /// Grows when the source knows that its users have changed, which outdates the cache.
    async fn version(&self) -> u64 {
        0
    }

    /// Whether the present version of one of its files is of no use.
    async fn has_broken_file(&self) -> bool {
        false
    }
}
