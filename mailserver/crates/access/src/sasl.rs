//! The server's side of SASL (RFC 4422), without any protocol's framing.

/// The names that [`Exchange::start`] knows.
pub const MECHANISMS: [&str; 2] = ["PLAIN", "LOGIN"];

pub struct Credentials {
    pub name: String,
    pub password: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("The SASL response is malformed")]
    Malformed,
    #[error("Acting as another user is not allowed")]
    OtherIdentity,
}

pub enum Step {
    Continue(Exchange),
    Done(Credentials),
}

/// Send the challenge and pass the answer to `respond`, until it is done. An initial response
/// stands for the answer to the first challenge.
pub enum Exchange {
    Plain,
    LoginName,
    LoginPassword { name: String },
}

impl Exchange {
    pub fn start(mechanism: &str) -> Option<Self> {
        match mechanism.to_ascii_uppercase().as_str() {
            "PLAIN" => Some(Self::Plain),
            "LOGIN" => Some(Self::LoginName),
            _ => None,
        }
    }

    pub fn challenge(&self) -> &'static [u8] {
        match self {
            Self::Plain => b"",
            Self::LoginName => b"Username:",
            Self::LoginPassword { .. } => b"Password:",
        }
    }

    pub fn respond(self, response: &[u8]) -> Result<Step, Refusal> {
        match self {
            Self::Plain => plain(response).map(Step::Done),
            Self::LoginName => Ok(Step::Continue(Self::LoginPassword { name: text(response)? })),
            Self::LoginPassword { name } => Ok(Step::Done(Credentials { name, password: response.to_vec() })),
        }
    }
}

/// RFC 4616 §2.
fn plain(response: &[u8]) -> Result<Credentials, Refusal> {
    let fields: Vec<_> = response.splitn(4, |&byte| byte == 0).collect();
    let [act_as, name, password] = fields[..] else { return Err(Refusal::Malformed) };
    let (act_as, name) = (text(act_as)?, text(name)?);
    if !act_as.is_empty() && act_as.to_lowercase() != name.to_lowercase() {
        return Err(Refusal::OtherIdentity);
    }
    Ok(Credentials { name, password: password.to_vec() })
}

fn text(bytes: &[u8]) -> Result<String, Refusal> {
    String::from_utf8(bytes.to_vec()).map_err(|_| Refusal::Malformed)
}
