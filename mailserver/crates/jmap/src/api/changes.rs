//! `/changes` (RFC 8620 §5.2).

use std::num::NonZeroU64;

use serde_json::{Value, json};
use store::{Changes, MailboxId, MessageNumber, ObjectIds, ThreadId, Topic, Viewer};

use crate::api::{Arguments, MethodError};
use crate::caller::Target;
use crate::limits::MAX_IDS;

pub struct ChangesRequest {
    pub since: String,
    pub max: usize,
}

#[derive(Default)]
pub struct Delta {
    pub created: Vec<String>,
    pub updated: Vec<String>,
    pub destroyed: Vec<String>,
    pub state: String,
    pub has_more: bool,
}

impl Delta {
    /// With whether only the counts of mailboxes have changed.
    pub async fn from_log(target: &Target, topic: Topic, since: &str, max: usize) -> Result<(Self, bool), MethodError> {
        // Where a page starts or ends, and the order on it, would show the numbers behind the veil.
        let is_veiled = topic == Topic::Threads && matches!(target.viewer, Viewer::Guest(_));
        // A state has one spelling, which ends with the number after which its page starts.
        if is_veiled && !since.ends_with("-0") {
            return Err(MethodError::CANNOT_CALCULATE);
        }
        let since = since.parse().map_err(|_| MethodError::CANNOT_CALCULATE)?;
        let changes = target.account.changes(&target.viewer, topic, since, max).await?;
        let Changes { created, updated, destroyed, state, has_more, only_counts } =
            changes.ok_or(MethodError::CANNOT_CALCULATE)?;
        if is_veiled && has_more {
            return Err(MethodError::CANNOT_CALCULATE);
        }
        let ids: ObjectIds = target.account.object_ids().await?;
        let spell = |number| match topic {
            Topic::Emails => ids.email(MessageNumber(number)),
            Topic::Threads => ids.thread(target.veil.cover(ThreadId(number))),
            Topic::Mailboxes => ids.mailbox(MailboxId(number)),
        };
        let [created, updated, destroyed] = [created, updated, destroyed].map(|numbers| {
            let mut spelled: Vec<String> = numbers.into_iter().map(spell).collect();
            if is_veiled {
                spelled.sort_unstable();
            }
            spelled
        });
        Ok((Self { created, updated, destroyed, state: state.to_string(), has_more }, only_counts))
    }
}

impl ChangesRequest {
    pub fn new(arguments: &mut Arguments) -> Result<Self, MethodError> {
        let max = arguments.take::<Option<NonZeroU64>>("maxChanges")?.map_or(u64::MAX, NonZeroU64::get);
        Ok(Self { since: arguments.take("sinceState")?, max: max.min(MAX_IDS as u64) as usize })
    }

    pub async fn answer_from_log(self, target: &Target, topic: Topic) -> Result<Value, MethodError> {
        let (delta, _) = Delta::from_log(target, topic, &self.since, self.max).await?;
        Ok(self.respond(target, delta))
    }

    pub fn respond(self, target: &Target, delta: Delta) -> Value {
        json!({
            "accountId": target.id,
            "oldState": self.since,
            "newState": delta.state,
            "hasMoreChanges": delta.has_more,
            "created": delta.created,
            "updated": delta.updated,
            "destroyed": delta.destroyed,
        })
    }
}
