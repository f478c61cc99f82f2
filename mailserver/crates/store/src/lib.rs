//! Mail accounts on RADOS objects.
//!
//! ```text
//!  Store ── Account ── OpenMailbox ── MailboxView     typed operations, for the protocols
//!              │
//!           journal      one guarded write to the account's registry commits a change;
//!              │         checkpoints copy the records into the other index objects later
//!            blobs       written under an intent before the commit that names them
//! ```
//!
//! Any number of processes may use one account at once. They share nothing but the objects.
//!
//! Invariants:
//!
//! - A change that returned `Ok` is durable, and every read that starts later sees it.
//! - A commit takes effect whole or not at all, counts and quota included.
//! - What one call reads is of one moment.
//! - UIDs, MODSEQs, mailbox ids and message numbers only rise, and are never reused.
//! - No entry names a blob that is not completely written.
//! - Damage and outages are errors, never an empty answer.
//! - What a crash leaves is named by an intent, which the scrub settles.
//! - Only the sweep, a backfill and a scrub that is asked to list a pool.
//!
//! `docs/storage.md` gives the objects, the keys and the reasons.

mod account;
mod annotations;
mod batch;
mod blob;
mod cache;
mod compression;
mod context;
mod documents;
mod email;
mod error;
mod flags;
mod format;
mod fts;
#[doc(hidden)]
pub mod fuzzing;
mod housekeeping;
mod hub;
mod ids;
mod incoming;
mod journal;
mod layout;
mod learning;
mod mailbox;
mod metrics;
pub mod portable;
mod push;
mod queue;
mod quota_warning;
mod schema;
mod scrub;
mod settings;
mod sieve;
mod spelling;
mod store;
mod submissions;
mod system;
pub mod testing;
mod threads;
mod tombstones;
mod trash;
mod uploads;
pub mod utf7;

pub use account::{
    Account, Appended, Copied, Filed, Filing, MailboxRefusal, MailboxUpdate, Maildrop, NewMessage, OpenMailbox,
    Overview, Quota, Uidl, Updated, Usage, Watermark,
};
pub use annotations::{AnnotationChanges, Annotations};
pub use batch::Batch;
pub use blob::Body;
pub use context::off_thread;
pub use documents::{Collection, DocumentChanges, Documents};
pub use email::{
    Catalog, Changes, Counts, Email, EmailEdit, EmailRefusal, Guard, Listed, MailboxPatch, Scope, State, Step, Topic,
    Touch, Viewer,
};
pub use error::Error;
pub use flags::{FlagUpdate, Flags, Keyword, SystemFlag};
pub use fts::{Built, Proposals, Query, ReshardNeed, SearchSettings, Source};
pub use hub::Watcher;
pub use ids::{
    AccountName, InvalidName, MailboxId, MessageNumber, ModSeq, ObjectIds, StoreId, ThreadId, Uid, UidValidity,
    UploadNumber,
};
pub use incoming::{Incoming, IncomingBuilder};
pub use journal::AccountLock;
pub use learning::{LearningLimits, Lesson, Lessons, Verdict};
pub use mailbox::{
    Cursor, Difference, Entries, Entry, Grantee, GroupName, Identifier, InternalDate, Mailbox, MailboxPath,
    MailboxTree, MailboxView, Rights, RightsUpdate, SpecialUse,
};
pub use push::{
    PushCensus, PushKeys, PushMember, PushPartition, PushProgress, PushRecord, PushRevision, PushSnapshot,
    PushSubscription, PushSubscriptionId, PushTarget, Pushes,
};
pub use quota_warning::QuotaWarning;
pub use schema::{Migrated, SchemaStep};
pub use scrub::{Finding, FindingKind, ScrubOptions, ScrubReport, SweepReport};
pub use settings::{Backend, Bounds, Pools, Settings};
pub use sieve::{Delivery, Memory, ScriptEntry, ScriptError, ScriptName, Scripts, Vacation};
pub use spelling::Separator;
pub use store::Store;
pub use submissions::{
    Cancellation, Claim, EnqueueError, Enqueued, EnvelopeAddress, NewSubmission, Recipient, RecipientState,
    SendAttempt, SmtpReply, Submission, SubmissionId, SubmissionKind, SubmissionLimits, Submissions, WaitingSubmission,
};
pub use system::{
    AuthFlush, AuthFlushes, Broadcast, Broadcasts, Census, Due, DueQueue, Essentials, Index, IndexCursor, LastScrub,
    Mark, MarkRefusal, MovePhase, MoveRun, OpenError, QueuedContent, Records, Registration, Relocation, Revision,
    Whereabouts,
};
pub use trash::{Removed, Restored};
pub use uploads::UploadLimits;
