use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{JobSpec, TransferReport};

/// One pass over some accounts of another server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportPass {
    pub server: ImapServer,
    /// By account, where its name at the source is another.
    #[serde(default)]
    pub source_users: BTreeMap<String, String>,
    /// Locks each account meanwhile. Afterwards it is its user's, and a pass only adds mail.
    pub is_final: bool,
    /// Does not read the mail of earlier passes again to compare it.
    #[serde(default)]
    pub quick: bool,
    /// At most, for all accounts together.
    pub messages_per_second: Option<u32>,
    pub bytes_per_second: Option<u64>,
}

impl ImportPass {
    pub fn user_of<'a>(&'a self, account: &'a str) -> &'a str {
        self.source_users.get(account).map_or(account, String::as_str)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartImport {
    pub spec: JobSpec,
    /// They are kept apart from the job until it ends, and are never shown or logged.
    pub passwords: Passwords,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Passwords {
    /// The master user's, or that of the only account.
    One(String),
    /// By the name at the source.
    Each(BTreeMap<String, String>),
}

impl fmt::Debug for Passwords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Passwords")
    }
}

impl Passwords {
    /// From a file that has one line.
    pub fn one(text: &str) -> Result<Self, String> {
        match Vec::from_iter(lines(text))[..] {
            [(_, password)] => Ok(Self::One(password.into())),
            _ => Err("it must have one line, with the password".into()),
        }
    }

    /// From lines of `USER:PASSWORD`.
    pub fn each(text: &str) -> Result<Self, String> {
        let mut all = BTreeMap::new();
        for (number, line) in lines(text).filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty()) {
            let (user, password) = line.split_once(':').ok_or(format!("line {number} is not USER:PASSWORD"))?;
            if all.insert(user.trim().into(), password.into()).is_some() {
                return Err(format!("line {number} names a user for the second time"));
            }
        }
        Ok(Self::Each(all))
    }

    pub fn of(&self, user: &str) -> Option<&str> {
        match self {
            Self::One(password) => Some(password),
            Self::Each(all) => all.get(user).map(String::as_str),
        }
    }
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, line)| !line.is_empty())
}

/// How an import job left one account. Neither is set until it is done with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ImportOutcome {
    pub account: String,
    /// Why the pass did not reach its end.
    pub error: Option<String>,
    pub report: Option<TransferReport>,
}

impl ImportOutcome {
    /// In one line.
    pub fn failure(&self) -> Option<String> {
        self.error.clone().or_else(|| {
            let report = self.report.as_ref()?;
            let first = report.problems.first()?;
            Some(if report.problem_count > 1 {
                format!("{first} (and {} more)", report.problem_count - 1)
            } else {
                first.clone()
            })
        })
    }
}

/// The server that accounts are imported from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImapServer {
    /// Its certificate must be for this name or address.
    pub host: String,
    pub imap: Endpoint,
    /// For the UIDLs and the order of POP3.
    pub pop3: Option<Endpoint>,
    /// ManageSieve, for the scripts.
    pub sieve: Option<Endpoint>,
    /// Certificates in PEM that are trusted in place of the system's.
    pub ca: Option<String>,
    /// Logs in as this user on behalf of each account (RFC 4616, 2).
    pub master_user: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub port: u16,
    pub security: Security,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Security {
    Tls,
    Starttls,
    /// Only to a loopback address.
    None,
}

impl ImapServer {
    /// On the usual ports. ManageSieve has none for implicit TLS (RFC 5804, 1.8).
    pub fn new(host: String, security: Security) -> Self {
        let ((imap, pop3), for_sieve) = match security {
            Security::Tls => ((993, 995), Security::Starttls),
            _ => ((143, 110), security),
        };
        Self {
            host,
            imap: Endpoint { port: imap, security },
            pop3: Some(Endpoint { port: pop3, security }),
            sieve: Some(Endpoint { port: 4190, security: for_sieve }),
            ca: None,
            master_user: None,
        }
    }

    /// `None` keeps a port, and 0 does without that protocol.
    pub fn on_ports(self, imap: Option<u16>, pop3: Option<u16>, sieve: Option<u16>) -> Self {
        let on = |port: Option<u16>, usual: Endpoint| Endpoint { port: port.unwrap_or(usual.port), ..usual };
        let unless_off = |port, usual: Option<Endpoint>| usual.map(|usual| on(port, usual)).filter(|it| it.port != 0);
        Self {
            imap: on(imap, self.imap),
            pop3: unless_off(pop3, self.pop3),
            sieve: unless_off(sieve, self.sieve),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn password_files_are_read_as_editors_save_them() {
        for text in [" s:e ", " s:e \n", "\u{feff} s:e \r\n\r\n"] {
            assert_eq!(Passwords::one(text).unwrap().of("anyone"), Some(" s:e "));
        }
        assert!(Passwords::one("a\nb").is_err() && Passwords::one("\n").is_err());
        let each = Passwords::each("\u{feff}a@x:1:2\r\n# note\r\n \r\n b@x :#3").unwrap();
        assert_eq!(["a@x", "b@x", "c@x"].map(|user| each.of(user)), [Some("1:2"), Some("#3"), None]);
        assert_eq!(Passwords::each("a:1\n\nsecret").unwrap_err(), "line 3 is not USER:PASSWORD");
    }
}
