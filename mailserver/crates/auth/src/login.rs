//! What a protocol hands over for a login, and what it gets back.

use std::time::Duration;

use store::AccountName;

use crate::{Unavailable, User};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    Imap,
    Pop3,
    ManageSieve,
    Jmap,
}

impl Protocol {
    /// As Dovecot calls its services, which is what a site's rules know.
    pub fn name(self) -> &'static str {
        match self {
            Self::Imap => "imap",
            Self::Pop3 => "pop3",
            Self::ManageSieve => "sieve",
            Self::Jmap => "jmap",
        }
    }
}

/// Not `Debug`, so that it cannot be logged.
pub struct Credentials {
    /// The SASL mechanism, in lower case.
    pub(crate) method: &'static str,
    /// Whom the client wants to be, if it said so (RFC 4422 §3.4.1).
    pub(crate) act_as: Option<String>,
    pub(crate) proof: Proof,
}

pub(crate) enum Proof {
    Password { name: String, password: Vec<u8> },
    Token(String),
    Malformed,
}

impl Credentials {
    /// From IMAP's LOGIN, POP3's USER and PASS, or HTTP's Basic.
    pub fn password(name: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        Self { method: "plain", act_as: None, proof: Proof::Password { name: name.into(), password: password.into() } }
    }

    /// From HTTP's Bearer (RFC 6750 §2.1).
    pub fn token(token: impl Into<String>) -> Self {
        Self { method: "oauthbearer", act_as: None, proof: Proof::Token(token.into()) }
    }

    /// The name and the password, if there are any.
    pub(crate) fn guess(&self) -> Option<(&str, &[u8])> {
        if let Proof::Password { name, password } = &self.proof { Some((name, password)) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Login {
    pub user: User,
    /// Who really logged in, if that is not the user.
    pub master: Option<AccountName>,
}

/// It has been logged and delayed already. Its text is for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// IMAP's `AUTHENTICATIONFAILED`, POP3's `AUTH`, HTTP's 401.
    #[error("wrong name or password")]
    Denied,
    /// The client has proved who it is, but asked to be another. IMAP's `AUTHORIZATIONFAILED`, POP3's `AUTH`.
    #[error("acting as that user is not allowed")]
    Forbidden,
    /// IMAP's `UNAVAILABLE`, POP3's `SYS/TEMP`, ManageSieve's `TRYLATER`, HTTP's 503.
    #[error("logins cannot be checked now; try again later")]
    Unavailable,
}

/// A refusal as the log tells it, with what the client must not learn.
pub(crate) enum Failure {
    /// `is_known` if a source has the name for certain.
    Denied {
        why: &'static str,
        wait: Duration,
        is_known: bool,
    },
    Forbidden,
    Throttled,
    Unavailable(Unavailable),
}

impl Failure {
    pub fn denied(why: &'static str) -> Self {
        Self::Denied { why, wait: Duration::ZERO, is_known: false }
    }
}

impl From<Unavailable> for Failure {
    fn from(error: Unavailable) -> Self {
        Self::Unavailable(error)
    }
}
