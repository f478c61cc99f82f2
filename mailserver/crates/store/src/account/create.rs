//! A new account's registry.

use bytes::Bytes;
use objects::WriteOp;

use crate::account::first_mailboxes;
use crate::account::folders::new_mailbox;
use crate::fts::Generation;
use crate::ids::{Guid, Seq};
use crate::journal::{Head, Journal, Position};
use crate::layout::{self, APPLIED, HEAD, JOURNAL_END, SEQ};
use crate::system::{DirectoryEntry, Placement, is_established, register_account};
use crate::threads::ThreadObjects;
use crate::{Error, MailboxPath, Mark, format};

/// Does nothing if another process has just done the same.
pub(crate) async fn create(journal: &Journal) -> Result<(), Error> {
    let context = &journal.context;
    // In a pool that was emptied under us, every account would look new.
    let verified = Placement::of(context).verify_pool(&context.pools.index, "index", context.id).await;
    verified.map_err(|error| Error::Unavailable(error.to_string()))?;
    // Nor is an account new that has lost its registry. The caller reads again, and reports that.
    if is_established(context, &journal.account).await? {
        return Ok(());
    }
    let is_listed = !journal.account.is_reserved();
    if is_listed {
        register_account(context, &journal.account, false).await?;
    }

    let position = Position { incarnation: Guid::random(&*context.random), seq: Seq(0) };
    // A MODSEQ is never 0 (RFC 7162, 7).
    let mut head = Head { modseq_offset: 1, threads: ThreadObjects::first(), ..Head::default() };
    if is_listed && context.marks().await?.contains(&Mark::FtsLayout3) {
        head.search.current = Some(Generation::empty(context, 0));
    }
    let (modseq, now) = (head.modseq(position.seq), context.now());
    // The inbox is first, which gives it its fixed id.
    let inbox = new_mailbox(&mut head, &context.settings, modseq, now)?;
    let mut keys = first_mailboxes::keys(&mut head, &context.settings, modseq, now)?;
    keys.push((layout::name(None, MailboxPath::inbox().leaf()), format::encode(&inbox.id)));
    keys.push((layout::header(inbox.id), format::encode(&inbox)));
    let mut keys: Vec<_> = keys.into_iter().map(|(key, value)| (key.name, value)).collect();
    keys.extend([SEQ, APPLIED].map(|key| (key.into(), position.encode())));
    keys.extend([(HEAD.into(), format::encode(&head)), (JOURNAL_END.into(), Bytes::new())]);
    match context.objects.write(&journal.registry(), WriteOp::default().create_exclusive().set_keys(keys)).await {
        Ok(_) | Err(objects::Error::Exists) => {}
        Err(error) => return Err(error.into()),
    }
    let entry = DirectoryEntry { created: context.now(), last_scrub: None, established: true };
    if is_listed { context.wide.directory.set(journal.account.as_str(), &entry).await } else { Ok(()) }
}
