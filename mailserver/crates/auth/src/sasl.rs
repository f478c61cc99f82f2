//! The server's side of SASL (RFC 4422), without any protocol's framing.

use access::Client;

use crate::login::Proof;
use crate::{Credentials, Login, Protocol, Refusal, Users};

/// RFC 7628 §3.2.2.
const OAUTHBEARER_ERROR: &[u8] = br#"{"status":"invalid_token"}"#;
const XOAUTH2_ERROR: &[u8] = br#"{"status":"401","schemes":"bearer"}"#;

/// Send the challenge and pass the answer to `respond`, until it is done. An initial response
/// stands for the answer to the first challenge.
pub struct Exchange {
    users: Users,
    client: Client,
    protocol: Protocol,
    state: State,
}

pub enum Step {
    Continue(Exchange),
    Done(Result<Login, Refusal>),
}

enum State {
    Plain,
    LoginName,
    LoginPassword(Vec<u8>),
    OAuthBearer,
    XOAuth2,
    /// The client must answer the error before it hears the outcome (RFC 7628 §3.2.3).
    Refused(&'static [u8], Refusal),
}

impl Users {
    /// `None` if the mechanism, in any letter case, is not one of [`Self::mechanisms`].
    pub fn sasl(&self, mechanism: &str, client: &Client, protocol: Protocol) -> Option<Exchange> {
        let state = match *self.mechanisms().iter().find(|name| name.eq_ignore_ascii_case(mechanism))? {
            "PLAIN" => State::Plain,
            "LOGIN" => State::LoginName,
            "OAUTHBEARER" => State::OAuthBearer,
            "XOAUTH2" => State::XOAuth2,
            _ => return None,
        };
        Some(Exchange { users: self.clone(), client: *client, protocol, state })
    }
}

impl Exchange {
    pub fn challenge(&self) -> &[u8] {
        match self.state {
            State::Plain | State::OAuthBearer | State::XOAuth2 => b"",
            State::LoginName => b"Username:",
            State::LoginPassword(_) => b"Password:",
            State::Refused(error, _) => error,
        }
    }

    /// `response` is without its base64.
    pub async fn respond(self, response: &[u8]) -> Step {
        let (method, claim, error) = match &self.state {
            State::Plain => ("plain", plain(response), None),
            State::LoginName => return Step::Continue(Self { state: State::LoginPassword(response.into()), ..self }),
            State::LoginPassword(name) => ("login", password(b"", name, response), None),
            State::OAuthBearer => ("oauthbearer", oauthbearer(response), Some(OAUTHBEARER_ERROR)),
            State::XOAuth2 => ("xoauth2", xoauth2(response), Some(XOAUTH2_ERROR)),
            State::Refused(_, refusal) => return Step::Done(Err(*refusal)),
        };
        let (act_as, proof) = claim.unwrap_or((String::new(), Proof::Malformed));
        let credentials = Credentials { method, act_as: Some(act_as).filter(|name| !name.is_empty()), proof };
        match (self.users.login(&self.client, self.protocol, credentials).await, error) {
            // Not for an outage, or the client would throw a good token away.
            (Err(refusal @ (Refusal::Denied | Refusal::Forbidden)), Some(error)) => {
                Step::Continue(Self { state: State::Refused(error, refusal), ..self })
            }
            (outcome, _) => Step::Done(outcome),
        }
    }
}

/// Whom the client wants to be, or nothing, and its proof.
type Claim = (String, Proof);

/// RFC 4616 §2.
pub(crate) fn plain(response: &[u8]) -> Option<Claim> {
    let fields: Vec<_> = response.splitn(4, |&byte| byte == 0).collect();
    let [act_as, name, secret] = fields[..] else { return None };
    password(act_as, name, secret)
}

fn password(act_as: &[u8], name: &[u8], password: &[u8]) -> Option<Claim> {
    let (act_as, name) = (str::from_utf8(act_as).ok()?, str::from_utf8(name).ok()?);
    Some((act_as.into(), Proof::Password { name: name.into(), password: password.into() }))
}

/// RFC 7628 §3.1, after the header of RFC 5801 §4.
pub(crate) fn oauthbearer(response: &[u8]) -> Option<Claim> {
    let (header, pairs) = str::from_utf8(response).ok()?.split_once('\x01')?;
    let act_as = match header.split(',').collect::<Vec<_>>()[..] {
        ["n" | "y", "", ""] => "",
        ["n" | "y", name, ""] => name.strip_prefix("a=")?,
        _ => return None,
    };
    Some((act_as.replace("=2C", ",").replace("=3D", "="), bearer(pairs)?))
}

/// The same pairs, with the name among them.
pub(crate) fn xoauth2(response: &[u8]) -> Option<Claim> {
    let pairs = str::from_utf8(response).ok()?;
    Some((value_of("user", pairs)?.into(), bearer(pairs)?))
}

fn bearer(pairs: &str) -> Option<Proof> {
    let (scheme, token) = value_of("auth", pairs)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| Proof::Token(token.trim().into()))
}

fn value_of<'a>(key: &str, pairs: &'a str) -> Option<&'a str> {
    pairs.split('\x01').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}
