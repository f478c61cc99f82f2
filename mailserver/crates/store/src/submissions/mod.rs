//! The queue of outgoing mail. An id counts only within its account, so every call names both.
//!
//! Mail that is queued is sent at least once to each recipient, or fails for it, or is cancelled. Its
//! content stays until that is decided for all, and the bounces are stored.

mod address;
mod record;
mod sending;

use std::collections::BTreeSet;
use std::time::Duration;

pub use address::EnvelopeAddress;
use jiff::Timestamp;
pub use record::{Recipient, RecipientState, SmtpReply, Submission, SubmissionId, SubmissionKind};
pub use sending::{Attempt as SendAttempt, Claim};

use crate::context::off_thread;
use crate::system::{Backlog, Item, Shape, Tally, Ticket};
use crate::{AccountName, Error, Incoming, Store};

pub(crate) const SHAPE: Shape = Shape {
    name: "submission",
    namespace: "~admin",
    content_namespace: "~submission",
    partitions: 64,
    single_lock: None,
    look_interval: Duration::from_secs(2),
    bell: |wide| &wide.submission_bell,
};

/// Longer than an MTA keeps retrying.
const REMEMBER_FOR: Duration = Duration::from_hours(7 * 24);
/// Of one account. Each has two keys, and a partition must stay under Ceph's 200,000.
const MAX_REMEMBERED: u64 = 50_000;
const SCAN_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct SubmissionLimits {
    /// Of one account.
    pub max_waiting: u64,
    /// Likewise. One message alone may be larger.
    pub max_waiting_bytes: u64,
    pub max_recipients: usize,
    pub max_delay: Duration,
}

impl Default for SubmissionLimits {
    fn default() -> Self {
        let max_delay = Duration::from_hours(30 * 24);
        Self { max_waiting: 1000, max_waiting_bytes: 1 << 30, max_recipients: 100, max_delay }
    }
}

impl SubmissionLimits {
    /// Anybody can set a script off, so the last quarter is kept for the user's own mail.
    fn has_room(&self, tally: Tally, kind: SubmissionKind, size: u64) -> bool {
        let share = |most: u64| if kind == SubmissionKind::Submission { most } else { most - most / 4 };
        let fits = tally.waiting == 0 || tally.bytes + size <= share(self.max_waiting_bytes);
        fits && tally.waiting < share(self.max_waiting) && tally.items < share(MAX_REMEMBERED)
    }
}

#[derive(Clone)]
pub struct NewSubmission {
    pub id: SubmissionId,
    pub account: AccountName,
    pub kind: SubmissionKind,
    /// `None` is the null sender.
    pub sender: Option<EnvelopeAddress>,
    /// One that is repeated counts once.
    pub recipients: Vec<EnvelopeAddress>,
    /// Sent as it is, so it must have no Bcc.
    pub content: Incoming,
    /// Now, if not given.
    pub send_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enqueued {
    New,
    /// It waits already, or has ended within the last week.
    Known,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EnqueueError {
    /// Defer: there is room again when some of the account's mail has left.
    #[error("the account has too much outgoing mail")]
    Full,
    /// Refuse: it can never be sent. The text is for the user.
    #[error("{0}")]
    Refused(String),
    /// Defer. After `OutcomeUnknown` it may be queued, and is then sent.
    #[error(transparent)]
    Store(#[from] Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancellation {
    Cancelled,
    /// The relay may have it, or it has failed, or there is no such mail.
    TooLate,
}

/// Outgoing mail that still has its content.
#[derive(Clone, Debug)]
pub struct WaitingSubmission {
    pub account: AccountName,
    pub id: SubmissionId,
    /// Seconds since 1970.
    pub next_attempt: i64,
    pub submission: Submission,
}

/// Cheap to make and to clone.
#[derive(Clone)]
pub struct Submissions {
    store: Store,
    backlog: Backlog,
}

impl Store {
    pub fn submissions(&self) -> Submissions {
        Submissions { store: self.clone(), backlog: Backlog::new(&self.context, &SHAPE) }
    }
}

impl Submissions {
    /// `None` where no relay is configured, and all mail is refused.
    pub fn limits(&self) -> Option<SubmissionLimits> {
        self.backlog.context.settings.submissions
    }

    pub fn random_id(&self) -> SubmissionId {
        SubmissionId::random(&*self.backlog.context.random)
    }

    /// The mail is durable when this returns, and is sent when it is due.
    pub async fn enqueue(&self, new: NewSubmission) -> Result<Enqueued, EnqueueError> {
        let limits = self.limits().ok_or_else(|| EnqueueError::Refused("this server sends no mail".into()))?;
        let (ticket, mut submission) = (Ticket::new(&new.account, new.id), self.admit(&new, &limits)?);
        let judge = |item: &mut Option<Item<Submission>>, tally| match item {
            Some(known) => {
                known.state.holders += u32::from(known.state.holders > 0 && known.is_waiting());
                Ok(Enqueued::Known)
            }
            None if limits.has_room(tally, new.kind, new.content.size()) => Ok(Enqueued::New),
            None => Err(EnqueueError::Full),
        };
        // This only spares writing content that is sure to be turned away.
        if self.backlog.update(&ticket, judge).await?? == Enqueued::Known {
            return Ok(Enqueued::Known);
        }
        submission.is_eight_bit = is_eight_bit(&new.content).await?;
        let due = submission.send_at;
        let queued = self.backlog.update_with(&ticket, &new.content.content, |item, tally, blob| {
            let answer = judge(item, tally);
            if answer == Ok(Enqueued::New) {
                *item = Some(Item { due, since: due, content: Some(blob.clone()), state: submission.clone() });
            }
            answer
        });
        queued.await?
    }

    fn admit(&self, new: &NewSubmission, limits: &SubmissionLimits) -> Result<Submission, EnqueueError> {
        let (now, refuse) = (self.backlog.context.now(), |why| Err(EnqueueError::Refused(why)));
        let send_at = new.send_at.map_or(now, |time| time.as_second().max(now));
        let mut seen = BTreeSet::new();
        let distinct: Vec<_> = new.recipients.iter().filter(|address| seen.insert(*address)).collect();
        if !(1..=limits.max_recipients).contains(&distinct.len()) {
            return refuse(format!("mail must have from 1 to {} recipients", limits.max_recipients));
        }
        if let Some(address) = distinct.iter().find(|address| address.domain().is_none()) {
            return refuse(format!("the recipient {address} has no domain"));
        }
        if (send_at - now).cast_unsigned() > limits.max_delay.as_secs() {
            return refuse(format!("mail can be held for at most {} seconds", limits.max_delay.as_secs()));
        }
        let recipient = |address: &EnvelopeAddress| Recipient { address: address.clone(), ..Recipient::default() };
        Ok(Submission {
            kind: new.kind.into(),
            sender: new.sender.clone(),
            recipients: distinct.into_iter().map(recipient).collect(),
            size: new.content.size(),
            queued: now,
            send_at,
            holders: 1,
            ..Submission::default()
        })
    }

    /// Ends its delay, and after this nobody can withdraw it. If this fails, it is sent when it is due.
    pub async fn hurry(&self, account: &AccountName, id: SubmissionId) -> Result<(), Error> {
        let now = self.backlog.context.now();
        let hurry = |item: &mut Item<Submission>| {
            item.state.holders = 0;
            if item.state.send_at > now {
                (item.state.send_at, item.since, item.due) = (now, now, now);
            }
        };
        self.change(account, id, hurry).await.map(drop)
    }

    /// Undoes one `enqueue`, whether that said `New` or `Known`. With the last, the mail is forgotten, so
    /// that its id can be queued again, unless it was hurried or may have been sent. True if it is gone.
    pub async fn withdraw(&self, account: &AccountName, id: SubmissionId) -> Result<bool, Error> {
        let withdraw = |item: &mut Option<Item<Submission>>, _| {
            item.take_if(|item| item.state.holders == 1 && item.state.can_be_cancelled());
            if let Some(item) = item.as_mut().filter(|item| item.state.holders > 1) {
                item.state.holders -= 1;
            }
            item.is_none()
        };
        self.backlog.update(&Ticket::new(account, id), withdraw).await
    }

    /// After `Cancelled`, no recipient has got it or will.
    pub async fn cancel(&self, account: &AccountName, id: SubmissionId) -> Result<Cancellation, Error> {
        let cancel = |item: &mut Item<Submission>| {
            if item.state.can_be_cancelled() {
                item.state.decide_all(RecipientState::Cancelled, None);
            }
        };
        let is_cancelled = self.change(account, id, cancel).await?.is_some_and(|after| after.is_cancelled());
        Ok(if is_cancelled { Cancellation::Cancelled } else { Cancellation::TooLate })
    }

    /// `None` from a week after it has ended.
    pub async fn status(&self, account: &AccountName, id: SubmissionId) -> Result<Option<Submission>, Error> {
        Ok(self.backlog.get(&Ticket::new(account, id)).await?.map(|item| item.state))
    }

    /// The account's first mail after an id, ended or not, by id and at most 1,024. Empty only at the end.
    pub async fn of_account(
        &self,
        account: &AccountName,
        after: Option<SubmissionId>,
    ) -> Result<Vec<(SubmissionId, Submission)>, Error> {
        let items = self.backlog.of_account(account, &after.map(|id| id.to_string()).unwrap_or_default()).await?;
        Ok(items.into_iter().filter_map(|(id, item)| Some((id.parse().ok()?, item.state))).collect())
    }

    /// The names of all that waits, of one account or of all, the oldest first.
    pub async fn waiting(&self, account: Option<&AccountName>) -> Result<Vec<(AccountName, SubmissionId)>, Error> {
        let tickets = self.backlog.waiting(account).await?;
        Ok(tickets.into_iter().filter_map(|ticket| Some((ticket.account, ticket.id.parse().ok()?))).collect())
    }

    pub async fn inspect(&self, account: &AccountName, id: SubmissionId) -> Result<Option<WaitingSubmission>, Error> {
        let item = self.backlog.get(&Ticket::new(account, id)).await?.filter(Item::is_waiting);
        let account = account.clone();
        Ok(item.map(|item| WaitingSubmission { account, id, next_attempt: item.due, submission: item.state }))
    }

    /// Ends the pause after a failed attempt, but not a delay that its sender has asked for. False if there is none.
    pub async fn retry(&self, account: &AccountName, id: SubmissionId) -> Result<bool, Error> {
        let (now, mut is_retried) = (self.backlog.context.now(), false);
        let retry = |item: &mut Item<Submission>| {
            is_retried = item.state.send_at <= now;
            if is_retried {
                item.due = item.due.min(now);
            }
        };
        self.change(account, id, retry).await.map(|_| is_retried)
    }

    /// Fails it for all who still wait, with the usual bounce. False if nobody does.
    pub async fn give_up(&self, account: &AccountName, id: SubmissionId) -> Result<bool, Error> {
        let (now, mut was_pending) = (self.backlog.context.now(), false);
        let reply = SmtpReply::new(None, "5.0.0 an administrator has taken it out of the queue");
        let give_up = |item: &mut Item<Submission>| {
            was_pending = item.state.is_pending();
            item.state.decide_all(RecipientState::Failed, Some(&reply));
            item.due = item.due.min(now);
        };
        self.change(account, id, give_up).await.map(|_| was_pending)
    }

    /// Changes mail that waits, and finishes it if nothing is left to do. Returns it as it then is.
    async fn change(
        &self,
        account: &AccountName,
        id: SubmissionId,
        mut change: impl FnMut(&mut Item<Submission>),
    ) -> Result<Option<Submission>, Error> {
        let decide = |item: &mut Option<Item<Submission>>, _| {
            let item = item.as_mut()?;
            if item.is_waiting() {
                change(item);
            }
            if !item.state.is_pending() && !item.state.owes_bounce() {
                item.finish(self.backlog.context.now(), REMEMBER_FOR);
            }
            Some(item.state.clone())
        };
        self.backlog.update(&Ticket::new(account, id), decide).await
    }
}

async fn is_eight_bit(message: &Incoming) -> Result<bool, Error> {
    let content = message.content.clone();
    let scan = move || {
        for start in (0..content.size()).step_by(SCAN_BYTES as usize) {
            if !content.read(start..start + SCAN_BYTES)?.is_ascii() {
                return Ok(true);
            }
        }
        Ok(false)
    };
    if message.size() > SCAN_BYTES { off_thread(scan).await? } else { scan() }
}
