//! SORT and THREAD (RFC 5256), from entries and descriptions. No blob is read.

mod forest;
mod links;
mod sort;

use message::Description;
use store::{Account, Entry, Error};

use self::forest::{Forest, Message};
use self::links::Links;
pub use self::sort::sort;
use crate::loader;
use crate::syntax::Threading;

/// Work on more messages than this would hold up the other connections of a thread.
pub const AT_ONCE: usize = 4096;

async fn aside<T: Send + 'static>(messages: usize, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    if messages <= AT_ONCE { Ok(work()) } else { store::off_thread(work).await }
}

/// Stands for a subject or a Message-ID, so that long ones cost no more.
type Digest = [u8; 16];

fn digest(text: &str) -> Digest {
    blake3::hash(text.as_bytes()).as_bytes().first_chunk().copied().unwrap_or_default()
}

/// RFC 5256 §2.2.
fn sent_at(entry: &Entry, description: &Description) -> i64 {
    description.envelope().and_then(|envelope| envelope.sent_at).unwrap_or(entry.received().time.as_second())
}

/// A message that is no longer stored has an empty description.
async fn describe_each(
    account: &Account,
    mut entries: &[Entry],
    mut visit: impl FnMut(&Entry, &Description),
) -> Result<(), Error> {
    while let Some(batch) = entries.split_off(..loader::batch_len(entries.iter())) {
        for (entry, description) in batch.iter().zip(loader::descriptions(account, batch).await?) {
            visit(entry, &description.unwrap_or_default());
            tokio::task::coop::consume_budget().await;
        }
    }
    Ok(())
}

/// The lists of a THREAD response. `entries` must ascend.
pub async fn thread(
    account: &Account,
    entries: &[Entry],
    threading: Threading,
    number: impl Fn(&Entry) -> u32,
) -> Result<String, Error> {
    let (mut messages, mut links) = (Vec::new(), Links::default());
    let add = |entry: &Entry, description: &Description| {
        let subject = description.base_subject();
        messages.push(Message {
            number: number(entry),
            sent_at: sent_at(entry, description),
            subject: (!subject.text.is_empty()).then(|| digest(&subject.text)),
            is_reply: subject.is_reply,
        });
        if threading == Threading::References {
            let (id, ancestors) = description.lineage();
            links.add(id.as_deref().map(digest), ancestors.iter().map(|id| digest(id)));
        }
    };
    describe_each(account, entries, add).await?;
    let forest = move || match threading {
        Threading::OrderedSubject => Forest::by_subject(messages),
        Threading::References => Forest::by_references(messages, links.into_parents()),
    };
    aside(entries.len(), || forest().spell()).await
}
