//! A pack is messages, each compressed by itself, and then a table of them. So one can be read alone,
//! and damage to one spares the others.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use store::off_thread;
use transfer::{Content, MAX_MESSAGE_BYTES};

use crate::Error;
use crate::format::{Checksum, LEVEL, ObjectId, Pack, Plain, expand, unseal};
use crate::repository::{AccountKey, Repository};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Row {
    start: u64,
    end: u64,
    checksum: Checksum,
}

impl Row {
    /// As much of it as a message of that size can take.
    fn range(&self, size: u64) -> (u64, u64) {
        let most = zstd::zstd_safe::compress_bound(size as usize) as u64;
        (self.start, self.end.min(self.start.saturating_add(most)))
    }
}

/// By message number.
pub(crate) type Table = BTreeMap<u64, Row>;

pub(crate) async fn build(backup: u64, messages: Vec<(u64, Bytes)>) -> Result<(Pack, Bytes), Error> {
    let build = move || {
        let failed = |error: std::io::Error| Error::Refused(error.to_string());
        let mut compressor = zstd::bulk::Compressor::new(LEVEL).map_err(failed)?;
        let (mut body, mut table, mut bytes) = (Vec::new(), Table::new(), 0);
        for (number, content) in messages {
            let start = body.len() as u64;
            body.append(&mut compressor.compress(&content).map_err(failed)?);
            table.insert(number, Row { start, end: body.len() as u64, checksum: Checksum::of(&content) });
            bytes += content.len() as u64;
        }
        let (table, start) = (Plain::of(&table)?, body.len() as u64);
        body.extend_from_slice(&table.seal()?);
        let id = ObjectId { backup, checksum: table.checksum };
        let pack = Pack { id, table: (start, body.len() as u64), bytes, used_bytes: bytes, messages: Vec::new() };
        Ok((pack, body.into()))
    };
    off_thread(build).await?
}

impl Repository {
    pub async fn table(&self, account: &AccountKey, pack: &Pack) -> Result<Table, Error> {
        let path = account.object(pack.id);
        let parts = self.parts(account, pack, &[pack.table]).await?;
        unseal(path.as_ref(), &parts.concat(), Some(pack.id.checksum))
    }

    /// Each row comes with its message's listed size. Batches are made by those, so no more is read or expanded.
    pub async fn contents(
        &self,
        account: &AccountKey,
        pack: &Pack,
        rows: Vec<(Row, u64)>,
    ) -> Result<Vec<Content>, Error> {
        let rows = Vec::from_iter(rows.into_iter().map(|(row, size)| (row, size.min(MAX_MESSAGE_BYTES))));
        let ranges: Vec<_> = rows.iter().map(|(row, size)| row.range(*size)).collect();
        let (parts, path) = (self.parts(account, pack, &ranges).await?, account.object(pack.id));
        let content = move |((row, size), packed): ((Row, u64), Bytes)| match expand(&packed, size, row.checksum) {
            Some(bytes) => Content::Whole(bytes.into()),
            None => Content::Unreadable(format!("it fails its checksum in {path}")),
        };
        Ok(off_thread(move || rows.into_iter().zip(parts).map(content).collect()).await?)
    }

    async fn parts(&self, account: &AccountKey, pack: &Pack, ranges: &[(u64, u64)]) -> Result<Vec<Bytes>, Error> {
        let path = account.object(pack.id);
        let damaged = || Error::Damaged(format!("{path} is missing or cut short"));
        if ranges.iter().any(|(start, end)| start >= end || *end > pack.table.1) {
            return Err(damaged());
        }
        let ranges: Vec<_> = ranges.iter().map(|(start, end)| *start..*end).collect();
        match self.0.get_ranges(&path, &ranges).await {
            // A range beyond the end is an error like any other.
            Err(_) if self.size(&path).await? != Some(pack.table.1) => Err(damaged()),
            parts => Ok(parts?),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;
    use store::AccountName;

    use super::*;

    #[tokio::test]
    async fn a_row_gives_no_more_than_its_listed_size() {
        let repository = Repository(Arc::new(InMemory::new()));
        let (account, message) = (AccountKey::of(&AccountName::new("alice").unwrap()), Bytes::from(vec![0; 1 << 20]));
        let (pack, bytes) = build(1, vec![(7, message.clone())]).await.unwrap();
        repository.0.put(&account.object(pack.id), bytes.into()).await.unwrap();
        let row = repository.table(&account, &pack).await.unwrap()[&7];
        let rows = [1 << 20, u64::MAX, (1 << 20) - 1, 0].map(|size| (row, size));
        let contents = repository.contents(&account, &pack, rows.into()).await.unwrap();
        let whole = Vec::from_iter(contents.iter().map(|content| *content == Content::Whole(message.clone())));
        assert_eq!(whole, [true, true, false, false]);
        assert!(Row { start: 0, end: u64::MAX, ..row }.range(1000).1 < 1100);
    }
}
