//! The selected mailbox, twice: as the client knows it, and as it was last read. The untagged
//! responses are the difference between the two.

mod keywords;
mod recent;
mod report;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use store::{
    Account, Body, Difference, Entries, Entry, Mailbox, MailboxId, MailboxView, ModSeq, ObjectIds, OpenMailbox, Rights,
    Uid, Watermark,
};

use self::keywords::Keywords;
pub use self::report::{Expunges, Muted};
use crate::completion::{Failure, NO_RIGHT};
use crate::reach::{Found, Login};
use crate::response::Output;
use crate::syntax::{Numbering, SequenceSet};

/// Then the other connections of the thread get a turn.
const LISTED_AT_ONCE: usize = 16_384;

pub struct Selection {
    /// The owner's.
    pub account: Account,
    pub mailbox: OpenMailbox,
    pub ids: ObjectIds,
    /// A message that the client is fetching in slices, with the chunk that it has reached.
    pub half_read: Option<Box<(Uid, Body)>>,
    /// The UIDs that `$` stands for (RFC 5182), ascending.
    pub saved: Vec<RangeInclusive<u32>>,
    pub muted: Muted,
    /// Messages after it are still to be sent to a NOTIFY client.
    pub notified_through: u32,
    /// `None` in the user's own account.
    guest: Option<Arc<Login>>,
    /// As they were last read.
    rights: Rights,
    is_examined: bool,
    /// Gives the sequence numbers. It keeps an expunged message until the client has been told.
    known: Entries,
    /// The client has been told of every change up to this one.
    known_modseq: ModSeq,
    latest: Entries,
    /// Of the last read. `latest` can have later changes of this connection's own.
    latest_modseq: ModSeq,
    has_later_changes: bool,
    uid_next: Uid,
    /// Ascending. Each range holds a known message.
    recent: Vec<Range<Uid>>,
    keywords: Keywords,
}

impl Selection {
    /// Sends FLAGS, PERMANENTFLAGS, EXISTS and RECENT.
    pub async fn open(
        found: Found,
        watermark: Option<Watermark>,
        login: &Arc<Login>,
        is_examined: bool,
        out: &mut Output,
    ) -> Result<(Self, Mailbox), Failure> {
        let mailbox = found.account.open(found.mailbox.id);
        let view = mailbox.view_as_listed().await?;
        let mut selection = Self {
            ids: found.account.object_ids().await?,
            account: found.account,
            mailbox,
            half_read: None,
            saved: Vec::new(),
            muted: Muted::default(),
            notified_through: view.entries.last().map_or(0, |entry| entry.uid().0),
            guest: (!found.is_own).then(|| Arc::clone(login)),
            rights: found.rights,
            is_examined,
            known: view.entries.clone(),
            known_modseq: view.mailbox.highest_modseq,
            latest: view.entries.clone(),
            latest_modseq: view.mailbox.highest_modseq,
            has_later_changes: false,
            uid_next: view.mailbox.uid_next,
            recent: Vec::new(),
            keywords: Keywords::default(),
        };
        selection.rights = selection.rights_in(&view.mailbox).ok_or(NO_RIGHT)?;
        selection.keywords.learn(view.mailbox.keywords.iter().map(String::as_str));
        selection.keywords.learn(view.entries.keywords());
        selection.keywords.write(selection.rights(), out);
        selection.announce_exists(out);
        selection.claim_recent_from(Uid(1), watermark, out).await;
        Ok((selection, view.mailbox))
    }

    pub fn id(&self) -> MailboxId {
        self.mailbox.id()
    }

    pub fn is(&self, found: &Found) -> bool {
        self.id() == found.mailbox.id && self.account.name() == found.account.name()
    }

    pub fn is_shared(&self) -> bool {
        self.guest.is_some()
    }

    pub fn rights(&self) -> Rights {
        if self.is_examined { Rights::READ } else { self.rights }
    }

    /// RFC 4314 §5.2.
    pub fn is_read_only(&self) -> bool {
        !self.rights().has_any(Rights::ALL_FLAGS | Rights::INSERT | Rights::EXPUNGE)
    }

    pub fn require(&self, needed: Rights) -> Result<(), Failure> {
        if self.is_examined {
            return Err(Failure::no("READ-ONLY", "the mailbox was opened with EXAMINE"));
        }
        if self.rights.has(needed) { Ok(()) } else { Err(NO_RIGHT) }
    }

    /// `None` if the user may no longer read it.
    fn rights_in(&self, mailbox: &Mailbox) -> Option<Rights> {
        let rights = self.guest.as_ref().map_or(Rights::ALL, |login| mailbox.rights_of(&login.guest));
        rights.has(Rights::READ).then_some(rights)
    }

    pub fn known(&self) -> &Entries {
        &self.known
    }

    /// For `*` among UIDs that may have vanished.
    pub fn last_uid_ever(&self) -> u32 {
        self.uid_next.0 - 1
    }

    pub fn known_modseq(&self) -> ModSeq {
        self.known_modseq
    }

    /// The newest state of a known message, expunged or not.
    pub fn entry(&self, uid: Uid) -> Option<&Entry> {
        self.latest.get(uid).or_else(|| self.known.get(uid))
    }

    /// The same for all of them, each with whether it is expunged.
    pub fn entries(&self) -> impl Iterator<Item = (&Entry, bool)> {
        let mut latest = self.latest.iter().peekable();
        self.known.iter().map(move |known| {
            while latest.next_if(|entry| entry.uid() < known.uid()).is_some() {}
            latest.next_if(|entry| entry.uid() == known.uid()).map_or((known, true), |entry| (entry, false))
        })
    }

    /// The same for some, each with its sequence number.
    pub fn numbered<'a>(&'a self, uids: &'a [Uid]) -> impl Iterator<Item = (u32, &'a Entry)> {
        let (mut known, mut latest) = (self.known.cursor(), self.latest.cursor());
        uids.iter().filter_map(move |uid| {
            known.locate(*uid).map(|(position, told)| (position as u32 + 1, latest.get(*uid).unwrap_or(told)))
        })
    }

    pub fn is_all_told(&self) -> bool {
        self.known.is_shared_with(&self.latest)
    }

    pub fn is_expunged(&self, uid: Uid) -> bool {
        self.latest.get(uid).is_none()
    }

    pub fn sequence_number(&self, uid: Uid) -> u32 {
        let (Ok(position) | Err(position)) = self.known.position(uid);
        position as u32 + 1
    }

    pub fn number(&self, uid: Uid, numbering: Numbering) -> u32 {
        if numbering == Numbering::Uid { uid.0 } else { self.sequence_number(uid) }
    }

    pub fn last_uid(&self) -> u32 {
        self.known.last().map_or(0, |entry| entry.uid().0)
    }

    /// The messages in `set`, ascending. Expunged ones count only for sequence numbers.
    pub async fn resolve(&self, set: &SequenceSet, numbering: Numbering) -> Result<Vec<Uid>, Failure> {
        let (by_uid, mut uids) = (numbering == Numbering::Uid || set.is_saved(), Vec::new());
        for range in self.uid_ranges(set, numbering)? {
            let (mut low, high) = range.into_inner();
            while let Some(next) = self.list_a_slice(Uid(low), Uid(high), by_uid, &mut uids) {
                low = next.0;
                tokio::task::yield_now().await;
            }
        }
        Ok(uids)
    }

    /// Those of them whose newest state is later. It passes over the packs that have none.
    pub fn changed_in(&self, set: &SequenceSet, numbering: Numbering, since: ModSeq) -> Result<Vec<Uid>, Failure> {
        let (by_uid, ranges) = (numbering == Numbering::Uid || set.is_saved(), self.uid_ranges(set, numbering)?);
        let is_in_set = |uid: &Uid| {
            let first_not_below = ranges.partition_point(|range| *range.end() < uid.0);
            ranges.get(first_not_below).is_some_and(|range| range.contains(&uid.0))
        };
        let expunged = self.known.changed_since(since).filter(|entry| !by_uid && self.is_expunged(entry.uid()));
        let changed = self.latest.changed_since(since).chain(expunged).map(Entry::uid);
        let (mut changed, mut known) = (Vec::from_iter(changed.filter(is_in_set)), self.known.cursor());
        changed.sort_unstable();
        changed.retain(|&uid| known.get(uid).is_some());
        Ok(changed)
    }

    fn uid_ranges(&self, set: &SequenceSet, numbering: Numbering) -> Result<Vec<RangeInclusive<u32>>, Failure> {
        if set.is_saved() {
            return Ok(self.saved.clone());
        } else if numbering == Numbering::Uid {
            return Ok(set.ranges(self.last_uid()));
        }
        let uid_at = |number: u32| Some(self.known.nth(number.checked_sub(1)? as usize)?.uid().0);
        let as_uids = |range: RangeInclusive<u32>| Some(uid_at(*range.start())?..=uid_at(*range.end())?);
        let ranges = set.ranges(self.known.len() as u32).into_iter().map(as_uids);
        ranges.collect::<Option<_>>().ok_or(Failure::Bad("No such message"))
    }

    /// Returns where to go on.
    fn list_a_slice(&self, low: Uid, high: Uid, skips_expunged: bool, uids: &mut Vec<Uid>) -> Option<Uid> {
        let (Ok(start) | Err(start)) = self.known.position(low);
        let next = self.known.nth(start + LISTED_AT_ONCE).map(Entry::uid).filter(|next| *next <= high);
        let slice = self.known.range(low..=next.map_or(high, |next| Uid(next.0 - 1))).map(Entry::uid);
        let mut latest = self.latest.cursor();
        slice.filter(|&uid| !skips_expunged || latest.get(uid).is_some()).for_each(|uid| uids.push(uid));
        next
    }

    /// Reads the mailbox again, and the user's rights in it. It changes no sequence number.
    pub async fn refresh(&mut self, out: &mut Output) -> Result<(), Failure> {
        self.take(self.mailbox.view().await.map_err(Failure::in_selected)?, out)
    }

    /// Whether taking this view in would leave all messages and their numbers as they are.
    pub fn is_as_known(&self, view: &MailboxView) -> bool {
        let Difference { added, changed, removed } = view.entries.since(&self.latest);
        let is_announced = self.latest.last().is_none_or(|last| last.uid().0 <= self.last_uid());
        is_announced && added.is_empty() && changed.is_empty() && removed.is_empty()
    }

    fn take(&mut self, view: MailboxView, out: &mut Output) -> Result<(), Failure> {
        let rights =
            self.rights_in(&view.mailbox).ok_or(Failure::Bye("[NOPERM] The selected mailbox is no longer shared"))?;
        let difference = view.entries.since(&self.latest);
        let keywords =
            difference.added.into_iter().chain(difference.changed).flat_map(|entry| entry.flags().keywords());
        let has_new_keywords = self.keywords.learn(keywords.chain(view.mailbox.keywords.iter().map(String::as_str)));
        if std::mem::replace(&mut self.rights, rights) != rights || has_new_keywords {
            self.keywords.write(self.rights(), out);
        }
        (self.latest, self.latest_modseq, self.has_later_changes) = (view.entries, view.mailbox.highest_modseq, false);
        self.uid_next = view.mailbox.uid_next;
        Ok(())
    }

    /// Takes in what this connection has just written.
    pub fn note_changed<'a>(&mut self, entries: impl Iterator<Item = &'a Entry> + Clone, out: &mut Output) {
        self.announce_keywords(entries.clone().map(Entry::flags), out);
        self.has_later_changes |= entries.clone().any(|entry| entry.modseq() > self.latest_modseq);
        self.latest.update(entries.map(|entry| (entry.uid(), Some(entry))));
    }

    pub fn note_expunged(&mut self, uids: impl IntoIterator<Item = Uid>) {
        self.latest.update(uids.into_iter().map(|uid| (uid, None)));
    }

    /// The client has the present flags of these messages.
    pub fn note_flags_told(&mut self, uids: impl IntoIterator<Item = Uid>) {
        if self.is_all_told() {
            return;
        }
        let (mut known, mut latest) = (self.known.cursor(), self.latest.cursor());
        let entries = uids.into_iter().filter_map(|uid| latest.get(uid));
        let changed: Vec<_> = entries.filter(|&entry| known.get(entry.uid()) != Some(entry)).collect();
        self.known.update(changed.into_iter().map(|entry| (entry.uid(), Some(entry))));
    }

    /// The same if nothing else is untold. It spares a second copy of what has changed.
    pub fn note_all_told(&mut self) {
        self.known = self.latest.clone();
    }
}
