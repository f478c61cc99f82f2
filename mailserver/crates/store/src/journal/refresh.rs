//! Reading the registry into a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use objects::{KeyRange, ReadOp};

use crate::error::{Attempt, Interrupted};
use crate::ids::Seq;
use crate::journal::reader::Fetched;
use crate::journal::{Journal, Position, Reader, Record, Snapshot};
use crate::layout::{APPLIED, HEAD, JOURNAL_PREFIX, Key, REGISTRY, SEQ};
use crate::{Error, account, format};

const MAX_READS: usize = 8;

impl Journal {
    /// A reader that sees every commit acknowledged so far, normally in one operation, which also
    /// fetches these registry keys. Creates the account if it is new.
    pub async fn refresh(self: &Arc<Self>, also: &[Key]) -> Result<Reader, Error> {
        let mut known = self.cached();
        for _ in 0..MAX_READS {
            match self.read_registry(known.take(), also).await {
                Ok(reader) => return Ok(reader),
                Err(Interrupted::Failed(error)) => return Err(error),
                Err(Interrupted::Stale) => {}
            }
        }
        Err(Error::Damaged(format!("the registry of {} is missing or lacks a journal record", self.account)))
    }

    /// A reader that sees all that this process has seen, and perhaps no more.
    pub async fn reader(self: &Arc<Self>) -> Result<Reader, Error> {
        match self.cached() {
            Some(snapshot) => Ok(Reader::new(self, snapshot)),
            None => self.refresh(&[]).await,
        }
    }

    /// Records asked for by key on top of a cached snapshot. Further behind, the whole ring is read.
    fn records_ahead(&self) -> u64 {
        match (self.has_rival(), self.context.objects.is_only_client() && !self.is_committing()) {
            (true, _) => 64,
            (false, false) => 16,
            (false, true) => 0,
        }
    }

    async fn read_registry(self: &Arc<Self>, known: Option<Arc<Snapshot>>, also: &[Key]) -> Attempt<Reader> {
        let op = ReadOp::default().keys([SEQ, APPLIED, HEAD]).keys(also.iter().map(|key| &key.name));
        let op = match &known {
            Some(known) => op.keys((1..=self.records_ahead()).map(|ahead| self.slot(Seq(known.seq().0 + ahead)))),
            None => op.range(KeyRange {
                prefix: JOURNAL_PREFIX.into(),
                max: self.bounds().journal_slots as usize,
                ..Default::default()
            }),
        };
        let reply = match self.context.objects.read(&self.registry(), op).await {
            Err(objects::Error::NotFound) => {
                account::create(self).await?;
                return Err(Interrupted::Stale);
            }
            reply => reply?,
        };
        let mut values = reply.values;
        values.extend(reply.pages.into_iter().flat_map(|page| page.entries));

        let snapshot = self.snapshot_from(&values, known).await?;
        let fetched = Fetched {
            object: REGISTRY.into(),
            oldest: snapshot.position,
            newest: snapshot.seq(),
            values: also.iter().map(|key| (key.name.clone(), values.get(&key.name).cloned())).collect(),
        };
        let mut reader = Reader::new(self, self.install(snapshot));
        reader.fetched.push(Arc::new(fetched));
        Ok(reader)
    }

    async fn snapshot_from(&self, values: &BTreeMap<String, Bytes>, known: Option<Arc<Snapshot>>) -> Attempt<Snapshot> {
        let value = |key: &str| values.get(key).cloned().unwrap_or_default();
        let position = Position::decode(&value(SEQ))?;
        let applied = Position::decode(&value(APPLIED))?.seq;
        let head = format::decode(&value(HEAD))?;

        let continued = known.filter(|known| {
            known.position.incarnation == position.incarnation && (applied..=position.seq).contains(&known.seq())
        });
        let (mut window, last) = continued.map_or((Vec::new(), applied), |known| (known.window.clone(), known.seq()));
        for seq in (last.0 + 1..=position.seq.0).map(Seq) {
            let record: Record = format::decode(values.get(&self.slot(seq)).ok_or(Interrupted::Stale)?)?;
            if record.seq != seq {
                return Err(Interrupted::Stale);
            }
            window.push(Arc::new(self.unspill(record).await?));
        }
        Ok(Snapshot { position, applied, head, window }.applied_to(applied, self.bounds()))
    }
}
