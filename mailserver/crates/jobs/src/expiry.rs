//! Forgetting plans, and jobs that ended long ago.

use jiff::Timestamp;

use crate::record::{self, JOB_PREFIX, JobRecord, item};
use crate::{Error, Runner};

const ITEMS_PER_LOOK: usize = 256;

impl Runner {
    pub(crate) async fn expire_later(&self, record: &JobRecord) -> Result<(), Error> {
        let board = &self.board;
        board.after_end(&record.job).await?;
        board.list.insert(&record.list_key(), &record.job.id).await?;
        Ok(board.expiry.push(&item(self.expiry_of(record), &format!("{JOB_PREFIX}{}", record.job.id))).await?)
    }

    /// Returns how many items were due.
    pub(crate) async fn expire(&self) -> Result<usize, Error> {
        let (board, now) = (&self.board, self.board.store.now());
        let items = board.expiry.due::<()>(now.as_second(), ITEMS_PER_LOOK).await?;
        for due in &items {
            let mut keep = false;
            if let Some(id) = due.id.strip_prefix(JOB_PREFIX) {
                match board.record(id).await {
                    Ok(Some(record)) if record.job.state.has_ended() => {
                        board.list.remove(&record.list_key()).await?;
                        board.forget_outcomes(&record.job).await?;
                        keep = record.keyed;
                    }
                    // One that cannot be read must not block the queue.
                    Ok(_) | Err(Error::Store(store::Error::Damaged(_))) => keep = true,
                    Err(error) => return Err(error),
                }
            }
            if !keep {
                record::remove(&board.records, &due.id).await?;
            }
            board.expiry.remove(due).await?;
        }
        Ok(items.len())
    }

    fn expiry_of(&self, record: &JobRecord) -> Timestamp {
        record.job.ended.and_then(|ended| ended.checked_add(self.settings.retention).ok()).unwrap_or(Timestamp::MAX)
    }
}
