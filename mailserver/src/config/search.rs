//! The keys of the full-text index.

use std::num::NonZeroU32;

use admin_api::Window;
use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use store::SearchSettings;

use super::validate::within;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Fts {
    /// Objects of each kind in a new generation, at least.
    pub shards_min: NonZeroU32,
    /// Posting objects of an account, at most, and as many header objects.
    pub shards_max: NonZeroU32,
    /// Dictionary objects, likewise.
    pub dict_shards_max: NonZeroU32,
    /// Keys in a posting or header object beyond which a reshard is due. A value counts as one key for each KiB.
    pub shard_target_keys: NonZeroU32,
    /// The same for a dictionary object.
    pub dict_target_keys: NonZeroU32,
    /// At this many times a target, the reshard does not wait.
    pub reshard_urgent_factor: f64,
    /// Such as `02:00-05:00`. Other reshards start only then, and batches of them run only then.
    /// Default: always.
    pub reshard_window: String,
    /// The window's time zone.
    pub reshard_window_tz: String,
    /// Reshards at a time that the worker runs in the whole store, beside at most four urgent ones.
    pub build_max_running: u32,
}

impl Default for Fts {
    fn default() -> Self {
        let search = SearchSettings::default();
        Self {
            shards_min: search.min_objects,
            shards_max: search.max_posting_objects,
            dict_shards_max: search.max_dictionary_objects,
            shard_target_keys: search.posting_target_keys,
            dict_target_keys: search.dictionary_target_keys,
            reshard_urgent_factor: search.urgent_factor,
            reshard_window: String::new(),
            reshard_window_tz: "UTC".to_owned(),
            build_max_running: jobs::Settings::default().max_reshards as u32,
        }
    }
}

impl Fts {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        within("fts.shards_max", self.shards_max.get().into(), 1..=256)?;
        within("fts.dict_shards_max", self.dict_shards_max.get().into(), 1..=256)?;
        within(
            "fts.shards_min",
            self.shards_min.get().into(),
            1..=self.shards_max.min(self.dict_shards_max).get().into(),
        )?;
        within("fts.build_max_running", self.build_max_running.into(), 1..=64)?;
        let urgent_at = f64::from(self.shard_target_keys.max(self.dict_target_keys).get()) * self.reshard_urgent_factor;
        ensure!(
            self.reshard_urgent_factor >= 1.0 && urgent_at < 200_000.0,
            "fts.reshard_urgent_factor must be at least 1, and times each target under Ceph's limit of 200000 keys"
        );
        self.window().map(|window| window.parse()).transpose().context("fts.reshard_window")?;
        Ok(())
    }

    pub(super) fn window(&self) -> Option<Window> {
        let window = Window { hours: self.reshard_window.clone(), time_zone: self.reshard_window_tz.clone() };
        (!window.hours.is_empty()).then_some(window)
    }

    pub(super) fn settings(&self) -> SearchSettings {
        SearchSettings {
            min_objects: self.shards_min,
            max_posting_objects: self.shards_max,
            max_dictionary_objects: self.dict_shards_max,
            posting_target_keys: self.shard_target_keys,
            dictionary_target_keys: self.dict_target_keys,
            urgent_factor: self.reshard_urgent_factor,
        }
    }
}
