//! The sections `sieve` and `quota`.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use delivery::{Globals, QuotaWarnings, SieveSettings, SpamScore};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sieve::NamedAddress;

use super::validate::within;
use super::{Config, Size};

const MAX_GLOBAL_SCRIPTS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Sieve {
    /// Up to 100 scripts that run before each user's, in this order.
    pub before: Vec<ScriptSource>,
    /// Likewise, after it.
    pub after: Vec<ScriptSource>,
    /// Likewise, for `include :global`. A file's name counts without `.sieve`.
    pub global: Vec<ScriptSource>,
    /// Treats every `fileinto` as if it had `:create`, like Dovecot's `lda_mailbox_autocreate`.
    pub create_mailboxes: bool,
    /// For one message, at most 32. With 0, a script that redirects fails.
    pub max_redirects: u32,
    /// The envelope sender of a redirect: the `original` one, or the `recipient`, which passes SPF.
    pub redirect_sender: RedirectSender,
    /// The field whose first number is the score for `spamtest`, such as `X-Spam-Status`. The filter must remove forged
    /// ones.
    pub spam_header: String,
    /// The score that counts as 100%.
    pub spam_certain_score: f64,
    /// For dates without `:zone`, such as `Europe/Berlin`.
    pub time_zone: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected the path of a file, or {name: …, script: …}")]
pub enum ScriptSource {
    File(PathBuf),
    Inline { name: String, script: String },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RedirectSender {
    Original,
    Recipient,
}

impl Default for Sieve {
    fn default() -> Self {
        Self {
            before: Vec::new(),
            after: Vec::new(),
            global: Vec::new(),
            create_mailboxes: false,
            max_redirects: sieve::Limits::default().redirects as u32,
            redirect_sender: RedirectSender::Original,
            spam_header: String::new(),
            // Where rspamd rejects.
            spam_certain_score: 15.0,
            time_zone: "UTC".into(),
        }
    }
}

impl Sieve {
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let all = self.before.iter().chain(&self.after).chain(&self.global);
        all.filter_map(|source| if let ScriptSource::File(path) = source { Some(path) } else { None })
    }

    pub(super) fn paths(&mut self) -> impl Iterator<Item = Option<&mut PathBuf>> {
        let all = self.before.iter_mut().chain(&mut self.after).chain(&mut self.global);
        all.map(|source| if let ScriptSource::File(path) = source { Some(path) } else { None })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    /// Bytes for each user whose entry sets no quota; 0 is no limit.
    pub storage: Size,
    /// Messages, likewise.
    pub messages: u64,
    /// The percentages at which a user gets a [warning](lmtp.md#quota-warnings), such as `[80, 95]`.
    pub warn_at: Vec<u32>,
    /// Its sender, with or without a name.
    /// Default: `postmaster@` the user's domain.
    pub warning_from: String,
    /// Its subject.
    pub warning_subject: String,
    /// Its text, also with `{percent}`.
    /// Default: two lines in English.
    pub warning_text: String,
}

impl Default for Quota {
    fn default() -> Self {
        Self {
            storage: Size(0),
            messages: 0,
            warn_at: Vec::new(),
            warning_from: String::new(),
            warning_subject: "Your mailbox is {percent}% full".into(),
            warning_text: "Your mailbox is more than {percent}% full. When it is full, new mail is returned to its\n\
                           sender. Delete what you no longer need, and then empty the trash.\n"
                .into(),
        }
    }
}

impl Quota {
    fn warnings(&self) -> anyhow::Result<QuotaWarnings> {
        self.warn_at.iter().try_for_each(|level| within("quota.warn_at", (*level).into(), 1..=99))?;
        let from = (!self.warning_from.is_empty()).then(|| NamedAddress::parse(&self.warning_from)).transpose();
        Ok(QuotaWarnings {
            levels: self.warn_at.clone(),
            from: from.map_err(|why| anyhow!("quota.warning_from: {why}"))?,
            subject: self.warning_subject.clone(),
            text: self.warning_text.clone(),
        })
    }
}

impl Config {
    pub(crate) fn delivery_settings(&self, globals: Globals) -> anyhow::Result<delivery::Settings> {
        Ok(delivery::Settings {
            hostname: self.server.hostname.clone(),
            max_message_size: self.server.max_message_size.0,
            detail_mailboxes: self.lmtp.detail_mailboxes,
            sieve: self.sieve_settings(globals)?,
            quota_warnings: self.quota.warnings()?,
            ..Default::default()
        })
    }

    fn sieve_settings(&self, globals: Globals) -> anyhow::Result<SieveSettings> {
        let (sieve, imap, separators) = (&self.sieve, self.imap.options()?, &self.lmtp.recipient_delimiter);
        for (key, scripts) in [("before", &sieve.before), ("after", &sieve.after), ("global", &sieve.global)] {
            ensure!(scripts.len() <= MAX_GLOBAL_SCRIPTS, "sieve.{key} can have at most {MAX_GLOBAL_SCRIPTS} scripts");
        }
        within("sieve.max_redirects", sieve.max_redirects.into(), 0..=32)?;
        let is_field = sieve.spam_header.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':');
        ensure!(is_field, "sieve.spam_header must be the name of a header field, without the colon");
        ensure!(sieve.spam_certain_score > 0.0, "sieve.spam_certain_score must be above 0");
        let is_punctuation = separators.chars().all(|c| "+-_=.#%".contains(c));
        ensure!(is_punctuation, "lmtp.recipient_delimiter can have only the characters +-_=.#%");
        Ok(SieveSettings {
            language: sieve::Settings {
                limits: sieve::Limits { redirects: sieve.max_redirects as usize, ..Default::default() },
                zone: TimeZone::get(&sieve.time_zone).context("sieve.time_zone")?,
                detail_separators: separators.clone(),
                hierarchy_separator: imap.separator.as_char(),
            },
            globals,
            separator: imap.separator,
            shared_prefix: imap.shared_prefix,
            create_mailboxes: sieve.create_mailboxes,
            redirect_sender: match sieve.redirect_sender {
                RedirectSender::Original => delivery::RedirectSender::Original,
                RedirectSender::Recipient => delivery::RedirectSender::Recipient,
            },
            spam_score: (!sieve.spam_header.is_empty())
                .then(|| SpamScore { field: sieve.spam_header.clone(), certain: sieve.spam_certain_score }),
        })
    }
}
