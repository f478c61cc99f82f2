//! A store together with its repository.

use std::sync::Arc;

use admin_api::{Backup, BackupStatus, RestoreState};
use store::Store;

use crate::format::{Owner, Plain};
use crate::history::History;
use crate::repository::{OWNER, Repository};
use crate::{Error, Location, Retention};

const STATUS_KEY: &str = "backup";

#[derive(Clone, Debug)]
pub struct Settings {
    pub location: Location,
    pub retention: Retention,
    /// Accounts that each backup restores as a test.
    pub sample: usize,
    /// A pack is closed at this size, before compression.
    pub pack_bytes: u64,
}

impl Settings {
    pub const USUAL_SAMPLE: usize = 3;

    pub fn new(location: Location) -> Self {
        Self { location, retention: Retention::default(), sample: Self::USUAL_SAMPLE, pack_bytes: 8 << 20 }
    }
}

/// Clones share it. It connects when it is used.
#[derive(Clone)]
pub struct Backups {
    pub(crate) store: Store,
    pub(crate) settings: Arc<Settings>,
}

fn decode(text: Option<&String>) -> Result<BackupStatus, store::Error> {
    let status = text.map(|text| serde_json::from_str(text)).transpose();
    Ok(status.map_err(|error| store::Error::Damaged(format!("kv.{STATUS_KEY}: {error}")))?.unwrap_or_default())
}

/// One read of the store.
pub async fn status(store: &Store) -> Result<BackupStatus, store::Error> {
    decode(store.records().get::<String>(STATUS_KEY).await?.map(|(text, _)| text).as_ref())
}

impl Backups {
    pub fn new(store: Store, settings: Settings) -> Self {
        Self { store, settings: Arc::new(settings) }
    }

    /// The complete ones, the newest first.
    pub async fn list(&self) -> Result<Vec<Backup>, Error> {
        Ok(self.repository()?.history().await?.complete().rev().cloned().collect())
    }

    /// Lets this store go on in the repository that it was restored from. The store that had it is refused from now on.
    pub async fn take_over(&self) -> Result<BackupStatus, Error> {
        let (repository, restored) = (self.repository()?, status(&self.store).await?.restored);
        if repository.require_owner(self.store.id()).await.is_err() {
            let history = repository.history().await?;
            let is_heir = restored.filter(|restored| restored.state == RestoreState::Whole).is_some_and(|restored| {
                history.complete().any(|backup| backup.number == restored.backup && backup.store == restored.store)
            });
            if !is_heir {
                return Err(Error::Refused(
                    "only a store that was restored whole from one of its backups can take a repository over".into(),
                ));
            }
            repository.put(&OWNER.into(), Plain::of(&Owner { store: self.store.id().to_string() })?.seal()?).await?;
            tracing::info!(event = "backup_taken_over", "the backup repository is now this store's");
        }
        self.remember(&repository.history().await?).await
    }

    pub(crate) fn repository(&self) -> Result<Repository, Error> {
        self.settings.location.open().map(Repository)
    }

    pub(crate) async fn remember(&self, history: &History) -> Result<BackupStatus, Error> {
        self.change_status(|status| {
            status.last = history.complete().next_back().cloned();
            status.last_good = history.complete().rfind(|backup| backup.is_good()).cloned();
        })
        .await
    }

    pub(crate) async fn change_status(&self, change: impl Fn(&mut BackupStatus)) -> Result<BackupStatus, Error> {
        let decide = |old: Option<&String>| {
            let mut status = decode(old).ok()?;
            change(&mut status);
            serde_json::to_string(&status).ok()
        };
        Ok(decode(self.store.records().update(STATUS_KEY, decide).await?.as_ref())?)
    }
}
