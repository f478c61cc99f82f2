//! EXISTS, and `\Recent`, which IMAP4rev2 does not have (RFC 3501 §2.3.2).

use std::ops::Range;

use store::{Rights, Uid, Watermark};

use super::Selection;
use crate::completion::log_fault;
use crate::response::Output;

impl Selection {
    pub fn is_recent(&self, uid: Uid) -> bool {
        self.recent.get(self.recent.partition_point(|range| range.end <= uid)).is_some_and(|range| range.contains(&uid))
    }

    pub(super) fn announce_exists(&self, out: &mut Output) {
        out.line(format_args!("* {} EXISTS", self.known.len()));
    }

    /// The known messages from `first` on are new to the client.
    pub(super) async fn claim_recent_from(&mut self, first: Uid, watermark: Option<Watermark>, out: &mut Output) {
        if !self.known.is_empty() && !out.dialect.rev2 {
            let end = Uid(self.last_uid().saturating_add(1));
            let claimed = match (self.rights().has(Rights::KEEP_SEEN), watermark) {
                (true, Some(watermark)) => self.mailbox.claim_recent_after(watermark, end).await,
                (true, None) => self.mailbox.claim_recent(end).await,
                (false, Some(watermark)) => Ok(watermark.first..end),
                (false, None) => self.mailbox.first_recent().await.map(|start| start..end),
            };
            match claimed {
                Ok(claimed) => self.recent.push(claimed.start.max(first)..claimed.end),
                // \Recent is a hint, and not worth failing a command for.
                Err(error) => log_fault(&error),
            }
        }
        self.announce_recent(out);
    }

    pub(super) fn announce_recent(&mut self, out: &mut Output) {
        let mut recent = std::mem::take(&mut self.recent);
        if out.dialect.rev2 {
            return;
        }
        let count = |uids: &Range<Uid>| self.sequence_number(uids.end).saturating_sub(self.sequence_number(uids.start));
        recent.retain(|uids| count(uids) > 0);
        recent.dedup_by(|next, previous| {
            let touches = previous.end >= next.start;
            if touches {
                previous.end = next.end;
            }
            touches
        });
        out.line(format_args!("* {} RECENT", recent.iter().map(count).sum::<u32>()));
        self.recent = recent;
    }
}
