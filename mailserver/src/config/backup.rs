//! The `backup` section.

use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use backup::{Location, Retention, Settings};
use serde::{Deserialize, Serialize};

use super::validate::within;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Backup {
    /// A folder that exists, and is the same for all processes.
    pub path: Option<PathBuf>,
    /// A bucket, in place of `backup.path`.
    pub s3: S3,
    /// Every backup is kept for so long.
    pub keep_days: u32,
    /// One of each week is kept for so long.
    pub keep_weeks: u32,
    /// Accounts that each backup restores as a test.
    pub sample: u32,
}

impl Default for Backup {
    fn default() -> Self {
        let Retention { days, weeks } = Retention::default();
        Self {
            path: None,
            s3: S3::default(),
            keep_days: days,
            keep_weeks: weeks,
            sample: Settings::USUAL_SAMPLE as u32,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct S3 {
    /// Such as `https://s3.example.org`. The bucket goes in the path.
    /// Default: Amazon's.
    pub endpoint: Option<String>,
    /// The region that requests are signed for.
    /// Default: `us-east-1`.
    pub region: Option<String>,
    /// A bucket that exists.
    pub bucket: Option<String>,
    /// The repository's place in it. Each store needs its own.
    pub prefix: String,
    /// Required. It is read for each request. No other source of credentials is asked.
    pub access_key_id_file: Option<PathBuf>,
    /// Likewise.
    pub secret_access_key_file: Option<PathBuf>,
    /// The authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Allows an `http://` endpoint.
    pub allow_unencrypted: bool,
}

impl Backup {
    pub(super) fn paths(&mut self) -> [Option<&mut PathBuf>; 4] {
        let S3 { access_key_id_file, secret_access_key_file, ca_file, .. } = &mut self.s3;
        [&mut self.path, access_key_id_file, secret_access_key_file, ca_file].map(Option::as_mut)
    }

    /// `None` without a repository. It reads no file.
    pub(crate) fn settings(&self) -> anyhow::Result<Option<Settings>> {
        within("backup.keep_days", self.keep_days.into(), 0..=3660)?;
        within("backup.keep_weeks", self.keep_weeks.into(), 0..=1040)?;
        within("backup.sample", self.sample.into(), 0..=100)?;
        let s3 = self.s3.clone();
        let location = match (&self.path, s3 == S3::default()) {
            (None, true) => return Ok(None),
            (Some(path), true) => Location::Folder(path.clone()),
            (Some(_), false) => bail!("set only one of backup.path and backup.s3"),
            (None, false) => Location::S3(backup::S3 {
                bucket: s3.bucket.context("backup.s3.bucket is missing")?,
                access_key_id_file: s3.access_key_id_file.context("backup.s3.access_key_id_file is missing")?,
                secret_access_key_file: s3
                    .secret_access_key_file
                    .context("backup.s3.secret_access_key_file is missing")?,
                region: s3.region.unwrap_or_else(|| "us-east-1".into()),
                endpoint: s3.endpoint,
                prefix: s3.prefix,
                ca_file: s3.ca_file,
                allow_unencrypted: s3.allow_unencrypted,
            }),
        };
        let retention = Retention { days: self.keep_days, weeks: self.keep_weeks };
        Ok(Some(Settings { retention, sample: self.sample as usize, ..Settings::new(location) }))
    }

    pub(crate) fn checked(&self) -> anyhow::Result<Option<Settings>> {
        let check = |settings: Settings| settings.location.check().map(|()| settings);
        self.settings()?.map(check).transpose().map_err(|why| anyhow!("backup.s3.{why}"))
    }
}
