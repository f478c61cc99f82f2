//! The sections `imap` and `mailboxes`.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use auth::Sharing;
use imap::Options;
use serde::{Deserialize, Serialize};
use store::{AccountName, MailboxPath, Separator, SpecialUse};

const MAX_FIRST_MAILBOXES: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Imap {
    /// [IMAP](imap.md), with STARTTLS if there is a certificate.
    pub addr: Option<SocketAddr>,
    /// IMAP with implicit TLS.
    pub tls_addr: Option<SocketAddr>,
    /// The trusted proxies must send a PROXY header, on both ports.
    pub proxy_protocol: bool,
    /// Of silence, or of one IDLE. RFC 9051 asks for at least 1800.
    pub idle_timeout_seconds: u64,
    /// Between the levels of a mailbox's name: `/` or `.`. Clients fetch their folders anew when it changes.
    pub separator: String,
    /// Where [shared mailboxes](sharing.md) appear. `""` turns sharing off.
    pub shared_prefix: String,
    /// Lets a user share with `anyone`, which is all users at once.
    pub share_with_anyone: bool,
    /// Lets rights reach users of other domains, also those given to a group or to `anyone`.
    pub share_across_domains: bool,
    /// Lets a connection log out and in again, as proxies do.
    pub unauthenticate: bool,
    /// Accounts that may set the server's `/shared` [annotations](imap.md#annotations).
    pub metadata_admins: Vec<String>,
}

impl Default for Imap {
    fn default() -> Self {
        let Options { separator, sharing, unauthenticate, .. } = Options::default();
        Self {
            addr: None,
            tls_addr: None,
            proxy_protocol: false,
            idle_timeout_seconds: access::Timeouts::default().idle.as_secs(),
            separator: separator.as_str().into(),
            shared_prefix: Options::SHARED_PREFIX.into(),
            share_with_anyone: sharing.with_anyone,
            share_across_domains: sharing.across_domains,
            unauthenticate,
            metadata_admins: Vec::new(),
        }
    }
}

impl Imap {
    pub(crate) fn options(&self) -> anyhow::Result<Options> {
        let separator = match self.separator.as_str() {
            "/" => Separator::Slash,
            "." => Separator::Dot,
            other => bail!(r#"imap.separator is {other:?}, but must be "/" or ".""#),
        };
        let shared_prefix = path("imap.shared_prefix", &self.shared_prefix, separator)?;
        let is_one_name = |prefix: &MailboxPath| prefix.parent().is_none() && !prefix.is_inbox();
        ensure!(
            shared_prefix.iter().all(is_one_name),
            "imap.shared_prefix must be one name other than INBOX, with no levels"
        );
        let admins = self.metadata_admins.iter().map(|name| AccountName::new(&name.trim().to_lowercase()));
        let metadata_admins = admins.collect::<Result<_, _>>().context("imap.metadata_admins")?;
        let sharing = Sharing { with_anyone: self.share_with_anyone, across_domains: self.share_across_domains };
        Ok(Options { separator, shared_prefix, sharing, unauthenticate: self.unauthenticate, metadata_admins })
    }
}

/// What a new account has. Each is empty for none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Mailboxes {
    /// The mailbox that a new account has for this use, written with `imap.separator`. `""` is none.
    pub archive: String,
    /// Likewise.
    pub drafts: String,
    /// Likewise.
    pub junk: String,
    /// Likewise.
    pub sent: String,
    /// Likewise.
    pub trash: String,
    /// Up to 100 more for a new account. All of these are subscribed.
    pub others: Vec<String>,
}

impl Default for Mailboxes {
    fn default() -> Self {
        let [archive, drafts, junk, sent, trash] = ["", "Drafts", "Junk", "Sent", "Trash"].map(String::from);
        Self { archive, drafts, junk, sent, trash, others: Vec::new() }
    }
}

impl Mailboxes {
    pub(super) fn paths(&self, imap: &Options) -> anyhow::Result<BTreeMap<MailboxPath, Option<SpecialUse>>> {
        ensure!(
            self.others.len() <= MAX_FIRST_MAILBOXES,
            "mailboxes.others can have at most {MAX_FIRST_MAILBOXES} names"
        );
        let special = [
            ("mailboxes.archive", &self.archive, Some(SpecialUse::Archive)),
            ("mailboxes.drafts", &self.drafts, Some(SpecialUse::Drafts)),
            ("mailboxes.junk", &self.junk, Some(SpecialUse::Junk)),
            ("mailboxes.sent", &self.sent, Some(SpecialUse::Sent)),
            ("mailboxes.trash", &self.trash, Some(SpecialUse::Trash)),
        ];
        let mut paths = BTreeMap::new();
        for (key, name, role) in
            special.into_iter().chain(self.others.iter().map(|name| ("mailboxes.others", name, None)))
        {
            let Some(path) = path(key, name, imap.separator)? else { continue };
            ensure!(
                !imap.shared_prefix.iter().any(|prefix| path.starts_with(prefix)),
                "{key}: {name:?} is within imap.shared_prefix"
            );
            ensure!(!path.is_inbox() && paths.insert(path, role).is_none(), "{key}: an account has {name:?} already");
        }
        Ok(paths)
    }
}

fn path(key: &str, name: &str, separator: Separator) -> anyhow::Result<Option<MailboxPath>> {
    // Text that is pasted on a Mac can be decomposed.
    let name = &message::compose(name.trim());
    (!name.is_empty()).then(|| separator.split(name)).transpose().with_context(|| format!("{key}: {name:?}"))
}
