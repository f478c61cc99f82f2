//! The store-wide state that a backup keeps. The rest follows from the accounts, belongs to
//! processes that a disaster has ended, or is a secret of another system.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use objects::{Namespace, ObjectId, WriteOp};
use serde::{Deserialize, Serialize};

use super::records::{VALUE, read_record};
use crate::system::ADMIN;
use crate::{Error, MarkRefusal, Store};

/// Only these records are read, and only these are written back, whatever a backup holds.
const RECORDS: [(&str, &str, &str); 2] =
    [("annotations", "~server", "metadata"), ("vapid", ADMIN, "kv.jmap/push/vapid")];

/// Not `Debug`, as it has the VAPID key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Essentials {
    marks: Vec<String>,
    /// As they are stored, in Base64.
    records: BTreeMap<String, String>,
}

impl Store {
    pub async fn essentials(&self) -> Result<Essentials, Error> {
        let mut records = BTreeMap::new();
        for (name, object) in self.essential_records() {
            match self.context.objects.read(&object, read_record()).await {
                Ok(reply) => records.extend(reply.values.get(VALUE).map(|value| (name.into(), STANDARD.encode(value)))),
                Err(objects::Error::NotFound) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Essentials { marks: self.marks().await?.iter().map(ToString::to_string).collect(), records })
    }

    /// Replaces the records and adds the marks that this release knows. It is for a store that serves nobody yet.
    pub async fn restore_essentials(&self, essentials: &Essentials) -> Result<(), MarkRefusal> {
        for mark in essentials.marks.iter().filter_map(|name| name.parse().ok()) {
            self.enable_mark(mark, self.servers().await?.len()).await?;
        }
        for (name, object) in self.essential_records() {
            let Some(text) = essentials.records.get(name) else { continue };
            let value = STANDARD.decode(text).map_err(|_| Error::Damaged(format!("the backup's record {name}")))?;
            let write = WriteOp::default().set_key(VALUE, Bytes::from(value));
            self.context.objects.write(&object, write).await.map_err(Error::from)?;
        }
        Ok(())
    }

    fn essential_records(&self) -> [(&'static str, ObjectId); 2] {
        let pool = self.context.pools.store_wide();
        RECORDS.map(|(name, namespace, object)| (name, ObjectId::new(pool, &Namespace::new(namespace), object)))
    }
}
