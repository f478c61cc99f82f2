//! Finishing what a dead process began.

use crate::blob::{self, BlobRef, Intent};
use crate::layout::{DELETED_MAILBOX_PREFIX, INTENT_PREFIX, REGISTRY, RELEASE_PREFIX};
use crate::scrub::{FindingKind, ScrubReport};
use crate::{Account, Error, format};

pub(super) async fn settle(account: &Account, report: &mut ScrubReport) -> Result<(), Error> {
    let (journal, context) = (&account.journal, &account.journal.context);
    if account.finish_any_purge().await? {
        report.repaired(account, FindingKind::UnfinishedRemoval, "a purge".into());
    }

    let (intents, _) = journal.read_all(REGISTRY, &[INTENT_PREFIX, RELEASE_PREFIX, DELETED_MAILBOX_PREFIX]).await?;
    if intents.iter().any(|(key, _)| key.starts_with(DELETED_MAILBOX_PREFIX)) {
        let count = account.empty_deleted_mailboxes().await?;
        report.repaired(account, FindingKind::UnfinishedRemoval, format!("{count} deleted mailboxes"));
    }
    let dead_before = context.now() - context.settings.intent_grace.as_secs().cast_signed();
    for (key, value) in intents {
        if key.starts_with(RELEASE_PREFIX) {
            blob::release(journal, &[format::decode::<BlobRef>(&value)?]).await?;
            report.repaired(account, FindingKind::UnfinishedRemoval, key);
        } else if key.starts_with(INTENT_PREFIX) {
            let intent: Intent = format::decode(&value)?;
            if intent.started > dead_before && !intent.condemned {
                report.young_intents += 1;
            } else if blob::settle(journal, &intent).await? {
                report.repaired(account, FindingKind::DeadIntent, key);
            }
        }
    }
    Ok(())
}
