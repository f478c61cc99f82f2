use access::{SendingRate, Spool};
use store::{MailboxPath, Separator};

use crate::Globals;

#[derive(Clone, Default)]
pub struct Settings {
    /// For the greeting and the `Received` line.
    pub hostname: String,
    /// Without the trace headers.
    pub max_message_size: u64,
    /// Mail for `user+detail` is kept in the mailbox `detail`, if there is one.
    pub detail_mailboxes: bool,
    pub spool: Spool,
    /// Of the recipients of the mail that scripts send.
    pub sending_rate: SendingRate,
    pub sieve: SieveSettings,
    pub quota_warnings: QuotaWarnings,
}

#[derive(Clone, Default)]
pub struct SieveSettings {
    pub language: sieve::Settings,
    pub globals: Globals,
    pub separator: Separator,
    /// Where IMAP shows other users' mailboxes, so that none can be made there.
    pub shared_prefix: Option<MailboxPath>,
    /// Every `fileinto` has `:create`.
    pub create_mailboxes: bool,
    pub redirect_sender: RedirectSender,
    pub spam_score: Option<SpamScore>,
}

/// Who gets the bounce of a redirected message. That of a bounce goes to nobody either way (RFC 5228 §4.2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RedirectSender {
    #[default]
    Original,
    Recipient,
}

/// Where `spamtest` finds the filter's verdict.
#[derive(Clone)]
pub struct SpamScore {
    /// Its first number counts.
    pub field: String,
    /// The score of certain spam.
    pub certain: f64,
}

#[derive(Clone, Default)]
pub struct QuotaWarnings {
    /// In per cent.
    pub levels: Vec<u32>,
    /// The postmaster of the recipient's domain, if not given.
    pub from: Option<sieve::NamedAddress>,
    /// In these two, `{percent}` stands for the level.
    pub subject: String,
    pub text: String,
}
