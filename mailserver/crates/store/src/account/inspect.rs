//! An account as an administrator sees it, locked or not.

use bytes::Bytes;
use message::Description;
use objects::{KeyRange, MAX_RANGE_KEYS};

use crate::account::{DeletedMailbox, MessageRecord};
use crate::blob::{BlobRef, Intent};
use crate::fts::Generation;
use crate::journal::{AccountLock, Head, Held, Reader, Record};
use crate::layout::{self, LOG, REGISTRY};
use crate::mailbox::{ExpungeBatch, Pack, TreeSource};
use crate::system::DirectoryEntry;
use crate::threads::ThreadKey;
use crate::{
    Account, Error, LastScrub, Mailbox, MailboxId, MailboxTree, MessageNumber, Quota, Removed, Uid, Usage, format,
};

#[derive(Clone, Debug)]
pub struct Overview {
    pub used: Usage,
    /// In the trash. A deleted mailbox counts as a message without bytes.
    pub held: Usage,
    /// Set by an administrator, in place of the one that comes with the user.
    pub quota: Option<Quota>,
    pub lock: Option<AccountLock>,
    pub last_commit: u64,
    /// Commits that wait for a checkpoint.
    pub journal_records: usize,
    pub last_scrub: Option<LastScrub>,
    pub mailboxes: MailboxTree,
    /// The index objects that the account can have. Some may not be written yet, or be gone.
    pub objects: Vec<String>,
}

impl Account {
    pub async fn overview(&self) -> Result<Overview, Error> {
        let reader = self.journal.refresh(&[]).await?;
        let (snapshot, context) = (reader.snapshot.clone(), &self.journal.context);
        let held = &Held::default();
        let mailboxes = reader.consistently(|reader| async move { reader.project(&TreeSource, held).await }).await?;
        let mut objects = vec![REGISTRY.to_owned(), LOG.to_owned()];
        objects.extend(mailboxes.iter().flat_map(|(_, mailbox)| mailbox.objects()));
        objects.extend(snapshot.head.numbered_objects());
        objects.extend(snapshot.head.search.live().flat_map(Generation::objects));
        let entry = context.wide.directory.get::<DirectoryEntry>(self.name().as_str()).await?;
        Ok(Overview {
            used: snapshot.head.used,
            held: snapshot.head.held,
            quota: snapshot.head.quota,
            lock: snapshot.head.live_lock(context.now()).cloned(),
            last_commit: snapshot.seq().0,
            journal_records: snapshot.tail().len(),
            last_scrub: entry.and_then(|entry| entry.last_scrub),
            mailboxes,
            objects,
        })
    }

    /// A page of one of the overview's objects with the journal laid over it: each key with its value
    /// as text for people, and the key after which the next page starts.
    pub async fn dump(
        &self,
        object: &str,
        after: &str,
        max: usize,
    ) -> Result<(Vec<(String, String)>, Option<String>), Error> {
        let read = |reader: Reader| async move {
            let range = KeyRange { prefix: String::new(), after: after.into(), max: max.clamp(1, MAX_RANGE_KEYS) };
            let (mut values, next) = reader.scan(object, range).await?;
            let covered = |name: &String| name.as_str() > after && next.as_ref().is_none_or(|end| name <= end);
            for changes in reader.snapshot.tail().iter().flat_map(|record| &record.entries) {
                for (uid, entry) in changes.finals() {
                    let key = layout::pack(changes.mailbox, uid, changes.shard_size);
                    if key.object == object && covered(&key.name) {
                        let pack: Pack = values.get(&key.name).map(format::decode).transpose()?.unwrap_or_default();
                        values.insert(key.name, format::encode(&pack.with([(uid, entry)])));
                    }
                }
            }
            Ok((values.iter().map(|(key, value)| (key.clone(), describe(object, key, value))).collect(), next))
        };
        self.journal.refresh(&[]).await?.consistently(read).await
    }
}

fn describe(object: &str, key: &str, value: &Bytes) -> String {
    fn show<T: prost::Message + Default + std::fmt::Debug>(value: &Bytes) -> String {
        format::decode::<T>(value).map_or_else(|error| error.to_string(), |value| format!("{value:?}"))
    }
    let summary = |record: Record| format!("{:?} at {}, {} bytes", record.event(), record.time, record.size);
    match (object.split('/').next().unwrap_or_default(), key.split(':').next().unwrap_or_default()) {
        (REGISTRY, layout::HEAD) => show::<Head>(value),
        (REGISTRY, "h") => show::<Mailbox>(value),
        (REGISTRY, "n") => show::<MailboxId>(value),
        (REGISTRY, "w") => show::<Uid>(value),
        (REGISTRY, "s") => "subscribed".into(),
        (REGISTRY, "bi") => show::<Intent>(value),
        (REGISTRY, "r") => show::<BlobRef>(value),
        (REGISTRY, "dm") => show::<DeletedMailbox>(value),
        (REGISTRY, "p") | (LOG, _) => format::decode(value).map_or_else(|error| error.to_string(), summary),
        ("mbox", "m") => show::<Pack>(value),
        ("mbox", "x") => show::<ExpungeBatch>(value),
        ("meta", "m") => show::<MessageRecord>(value),
        ("meta", "d") => show::<Description>(value),
        ("thr", "i") => show::<ThreadKey>(value),
        ("thr", "t") => show::<MessageNumber>(value),
        (layout::ANNOTATIONS, "v") => show::<crate::Annotations>(value),
        (layout::SIEVE, "list") => show::<crate::Scripts>(value),
        (layout::DOCUMENTS, _) => show::<crate::documents::Document>(value),
        (layout::UPLOADS, _) => show::<crate::uploads::Upload>(value),
        ("trash", _) => show::<Removed>(value),
        _ => value.escape_ascii().to_string(),
    }
}
