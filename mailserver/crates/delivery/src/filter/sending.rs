//! The mail that scripts send.
//!
//! A redirect may be the only copy, so it is queued for good before the commit. A reply is about a
//! delivery that has happened: it is queued with a delay before the commit, and hurried or withdrawn
//! after it. A crash in between sends it late.

use std::time::Duration;

use sieve::{Address, Edits, Line, NamedAddress, Notification, Vacation};
use store::{EnqueueError, EnvelopeAddress, Error, Incoming, NewSubmission, SubmissionId, SubmissionKind, Submissions};

use super::Refusal;
use super::header::{self, Header};
use super::host::Host;
use crate::RedirectSender;
use crate::compose::Original;
use crate::lmtp::unquoted;

/// Longer than a commit can take.
const DELAY: Duration = Duration::from_mins(5);
/// Names each account that has passed the message on, as Dovecot's does.
const MARK: &str = "X-Sieve-Redirected-From";
const MAX_MARKS: usize = 10;
/// For loops through servers that drop the marks (RFC 5321 §6.3).
const MAX_HOPS: usize = 100;
/// A bounce quotes the header near its start.
const MAX_SEARCHED_BYTES: u64 = 256 << 10;
const MAX_QUOTED_HEADER_BYTES: usize = 32 << 10;

pub(super) struct Outbox<'a> {
    host: &'a Host<'a>,
    queue: Submissions,
    is_confirmed: bool,
    delayed: Vec<SubmissionId>,
}

impl<'a> Outbox<'a> {
    pub fn new(host: &'a Host<'a>) -> Self {
        Self { host, queue: host.case.server.store.submissions(), is_confirmed: false, delayed: Vec::new() }
    }

    /// The inner error is why it can never be sent.
    pub async fn redirect(&mut self, to: &Address, mut edits: Edits) -> Result<Result<(), String>, Refusal> {
        let (case, header) = (self.host.case, self.host.header().await?);
        // A hash, as the name of an account can be any text, and need not be known outside.
        let own_mark = format!("{:.32}", blake3::hash(case.account.name().as_str().as_bytes()).to_hex().as_str());
        let marks = header.fields(MARK);
        if marks.iter().any(|mark| mark.value.as_str() == own_mark) {
            return Ok(Err("it has been redirected from here before".into()));
        }
        // It would fail the same way, and then nobody would be told, as it has no sender.
        if case.arrival.trace.sender.is_empty() && mentions(&case.message, &own_mark).await? {
            return Ok(Err("it is the bounce of a message that was redirected from here".into()));
        }
        if marks.len() >= MAX_MARKS || header.fields("Received").len() > MAX_HOPS || !header.is_whole {
            return Ok(Err("it has been passed on too often".into()));
        }
        // Redirects that fail come back whatever the quota, and this is where that ends.
        let (quota, usage) = case.account.quota().await?;
        quota.check(usage)?;
        edits.removed.retain(|place| marks.iter().all(|mark| mark.place.start != place.start));
        edits.removed.extend(header.fields("Return-Path").into_iter().map(|field| field.place));
        edits.removed.sort_by_key(|place| place.start);
        edits.removed.dedup_by_key(|place| place.start);
        edits.front.insert_str(0, &format!("{MARK}: {own_mark}\r\n"));
        let content = header::edited(&case.server.store, &case.message, edits).await?;

        let original = str::from_utf8(case.arrival.trace.sender).ok().and_then(|text| EnvelopeAddress::new(text).ok());
        let sender = match case.server.settings.sieve.redirect_sender {
            RedirectSender::Recipient if original.is_some() => case.own_address().as_ref().and_then(envelope),
            _ => original,
        };
        let token = case.letterhead(&format!("redirect {to}")).await?.token;
        match self.enqueue(SubmissionKind::Redirect, &token, sender, [to], content).await {
            Ok(()) => Ok(Ok(())),
            Err(EnqueueError::Refused(why)) => Ok(Err(why)),
            Err(EnqueueError::Full) => Err(Refusal::QueueFull),
            Err(EnqueueError::Store(error)) => Err(error.into()),
        }
    }

    /// Whether the sender will be told by mail.
    pub async fn reject(&mut self, to: Option<&Address>, reason: &[Line]) -> Result<bool, Error> {
        let Some((to, owner)) = to.zip(self.host.case.own_address()) else { return Ok(false) };
        let letterhead = self.host.case.letterhead("rejection").await?;
        let text = letterhead.rejection(&owner, to, reason, &self.original().await?);
        self.send(SubmissionKind::Rejection, &letterhead.token, [to], &text).await
    }

    /// Whether it will be sent.
    pub async fn answer(&mut self, reply: &Vacation) -> Result<bool, Error> {
        let Some(owner) = self.host.case.own_address() else { return Ok(false) };
        let letterhead = self.host.case.letterhead("vacation").await?;
        let text = letterhead.vacation(&self.author(reply.from.as_ref(), &owner).await?, reply);
        self.send(SubmissionKind::Vacation, &letterhead.token, [&reply.to], &text).await
    }

    pub async fn notify(&mut self, notice: &Notification) -> Result<(), Error> {
        let Some(owner) = self.host.case.own_address() else { return Ok(()) };
        let to = || notice.to.iter().chain(&notice.cc);
        let names: String = to().map(|address| format!(" {address}")).collect();
        let letterhead = self.host.case.letterhead(&format!("notification{names}")).await?;
        let from = self.author(notice.from.as_ref(), &owner).await?;
        let text = letterhead.notification(&from, &owner, notice, &self.original().await?);
        self.send(SubmissionKind::Notification, &letterhead.token, to(), &text).await.map(drop)
    }

    /// A script chooses the name, but the address only among the user's own.
    async fn author(&self, wanted: Option<&NamedAddress>, owner: &Address) -> Result<NamedAddress, Error> {
        let Some(wanted) = wanted else { return Ok(NamedAddress { name: None, address: owner.clone() }) };
        let case = self.host.case;
        let user = case.server.users.lookup(&unquoted(&wanted.address.to_string())).await;
        let user = user.map_err(|error| Error::Unavailable(error.to_string()))?;
        let is_own = user.is_some_and(|user| user.account == *case.account.name());
        Ok(NamedAddress { name: wanted.name.clone(), address: if is_own { &wanted.address } else { owner }.clone() })
    }

    async fn original(&self) -> Result<Original, Error> {
        let header = Header::read(&self.host.case.arrival.message).await?;
        let field = |name| header.first(name).unwrap_or_else(|| Line::new(""));
        Ok(Original {
            from: field("From"),
            subject: field("Subject"),
            message_id: header.first("Message-ID"),
            header: header.start(MAX_QUOTED_HEADER_BYTES).into(),
        })
    }

    /// From the null sender, so that nothing comes back. No delivery waits for room for such mail.
    async fn send(
        &mut self,
        kind: SubmissionKind,
        token: &str,
        to: impl IntoIterator<Item = &Address>,
        text: &[u8],
    ) -> Result<bool, Error> {
        match self.enqueue(kind, token, None, to, self.host.case.receive(text).await?).await {
            Ok(()) => Ok(true),
            Err(EnqueueError::Store(error)) => Err(error),
            Err(error) => {
                let account = self.host.case.account.name().as_str();
                tracing::info!(event = "sieve_reply_withheld", account, ?kind, %error, "no automatic mail is sent");
                Ok(false)
            }
        }
    }

    async fn enqueue(
        &mut self,
        kind: SubmissionKind,
        token: &str,
        sender: Option<EnvelopeAddress>,
        to: impl IntoIterator<Item = &Address>,
        content: Incoming,
    ) -> Result<(), EnqueueError> {
        let (case, recipients) = (self.host.case, to.into_iter().filter_map(envelope).collect::<Vec<_>>());
        // Nothing leaves by a script that has been replaced, or from an account that is locked.
        if !std::mem::replace(&mut self.is_confirmed, true) {
            case.account.confirm_scripts(&self.host.scripts).await?;
        }
        let (id, account) = (SubmissionId::of(&[token.as_bytes()]), case.account.name().clone());
        let is_delayed = matches!(kind, SubmissionKind::Vacation | SubmissionKind::Notification);
        let send_at = is_delayed.then(|| case.server.store.now() + DELAY);
        let new = NewSubmission { id, account, kind, sender, recipients, content, send_at };
        case.server.settings.sending_rate.enqueue(&self.queue, new).await?;
        self.delayed.extend(is_delayed.then_some(id));
        Ok(())
    }

    /// After the commit. What fails here is sent when its delay is over.
    pub async fn settle(&self, refusal: Option<&Refusal>) {
        let account = self.host.case.account.name();
        for id in &self.delayed {
            match refusal {
                None => drop(self.queue.hurry(account, *id).await),
                Some(Refusal::Store(Error::OutcomeUnknown)) => {}
                Some(_) => drop(self.queue.withdraw(account, *id).await),
            }
        }
    }
}

async fn mentions(message: &Incoming, mark: &str) -> Result<bool, Error> {
    let start = message.read(0..message.size().min(MAX_SEARCHED_BYTES)).await?;
    Ok(memchr::memmem::find(&start, mark.as_bytes()).is_some())
}

fn envelope(address: &Address) -> Option<EnvelopeAddress> {
    EnvelopeAddress::new(&address.to_string()).ok()
}
