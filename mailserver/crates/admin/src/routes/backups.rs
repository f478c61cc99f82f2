use admin_api::{Backup, BackupStatus};
use axum::Json;
use axum::extract::State;

use super::Services;
use crate::failure::Answer;

/// The complete backups in the repository, newest first. Backups and restores are started as jobs.
#[utoipa::path(get, path = "/v1/backups", responses((status = OK, body = Vec<Backup>)))]
pub async fn backups(State(services): State<Services>) -> Answer<Vec<Backup>> {
    Ok(Json(services.board.backups()?.list().await.map_err(jobs::Error::from)?))
}

/// The last backup, the last good one, and the one that the store was restored from.
#[utoipa::path(get, path = "/v1/backups/status", responses((status = OK, body = BackupStatus)))]
pub async fn backup_status(State(services): State<Services>) -> Answer<BackupStatus> {
    Ok(Json(backup::status(&services.store).await?))
}

/// Lets a store that was restored whole back up into the same repository. The store that had it no longer can.
#[utoipa::path(post, path = "/v1/backups/take-over", responses((status = OK, body = BackupStatus)))]
pub async fn take_over(State(services): State<Services>) -> Answer<BackupStatus> {
    Ok(Json(services.board.backups()?.take_over().await.map_err(jobs::Error::from)?))
}
