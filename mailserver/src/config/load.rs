//! From a file and the environment to a [`Config`]. Every error names its key or its line.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use serde_yaml::{Mapping, Value};

use crate::config::{Admin, Auth, Ceph, Config, Embedded, proofread};

/// Variables without the double underscore are not ours: Kubernetes sets `SHARDPOST_PORT` and the
/// like for a Service of that name.
const PREFIX: &str = "SHARDPOST_";
const SEPARATOR: &str = "__";

impl Config {
    /// Relative paths in the file start from its folder.
    pub fn load(file: &Path) -> anyhow::Result<Self> {
        let load = || {
            let mut config = Self::read(&std::fs::read(file)?, environment())?;
            config.resolve_paths(file.parent().unwrap_or(Path::new("")));
            anyhow::Ok(config)
        };
        load().with_context(|| file.display().to_string())
    }

    pub(super) fn read(bytes: &[u8], environment: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let text = proofread::text(bytes)?;
        Self::parse(text, environment).map_err(|error| {
            let message = error.to_string();
            let is_in_file = Self::parse(text, []).is_err_and(|alone| alone.to_string() == message);
            // The key is the first word, or the first in backticks.
            let key = message.trim_start_matches("unknown key `").split(['`', ':', ' ', '[']).next();
            match key.filter(|_| is_in_file).and_then(|key| proofread::line_of(text, key)) {
                Some(line) => error.context(format!("line {line}")),
                None => error,
            }
        })
    }

    pub(crate) fn parse(text: &str, environment: impl IntoIterator<Item = (String, String)>) -> anyhow::Result<Self> {
        let known = KnownKeys::new()?;
        let mut document: Value = serde_yaml::from_str(text.strip_prefix('\u{feff}').unwrap_or(text))?;
        document.apply_merge()?;

        let mut given = Value::Mapping(Mapping::new());
        for (section, keys) in entries(document, "the file")? {
            known.check_section(&section, &keys)?;
            known.take_group(&section, keys, &mut given)?;
        }
        // The short name comes first, so that the long one wins.
        let (short, long): (Vec<_>, Vec<_>) =
            environment.into_iter().partition(|(variable, _)| variable == "WORKERS_RUN");
        for (variable, text) in short.into_iter().map(|(_, text)| ("SHARDPOST_WORKERS__RUN".into(), text)).chain(long) {
            let Some(name) = variable.strip_prefix(PREFIX).filter(|name| name.contains(SEPARATOR)) else { continue };
            let name = name.to_lowercase().replace(SEPARATOR, ".");
            let value = match known.default_of(&name).with_context(|| variable.clone())? {
                _ if text.is_empty() => Value::Null,
                Value::Bool(_) | Value::Number(_) | Value::Sequence(_) => {
                    serde_yaml::from_str(&text).with_context(|| variable.clone())?
                }
                _ => Value::String(text),
            };
            set(&mut given, &name, value);
        }
        serde_path_to_error::deserialize(given).map_err(|error| anyhow!("{error}"))
    }

    fn resolve_paths(&mut self, folder: &Path) {
        let mut paths = vec![Some(&mut self.server.spool_dir), self.embedded.as_mut().map(|store| &mut store.path)];
        paths.extend(self.tls.paths());
        paths.extend(self.auth.paths());
        paths.extend(self.sieve.paths());
        paths.extend(self.backup.paths());
        paths.push(self.jmap.push.ca_file.as_mut());
        let (outgoing, learning) = (&mut self.outgoing, &mut self.learning);
        let files =
            [&mut outgoing.ca_file, &mut outgoing.password_file, &mut learning.ca_file, &mut learning.password_file];
        paths.extend(files.map(Option::as_mut));
        let Admin { socket, cert_file, key_file, client_ca_file, .. } = &mut self.admin;
        paths.extend([socket, cert_file, key_file, client_ca_file].map(Option::as_mut));
        if let Some(Ceph { conf, mon_host_file, user_file, keyring, key_file, .. }) = &mut self.ceph {
            paths.extend([conf, mon_host_file, user_file, keyring, key_file].map(Option::as_mut));
        }
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
    }
}

pub(crate) fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
}

/// Makes the groups on the way to the dotted `name`. A key without a value has its default.
fn set(group: &mut Value, name: &str, value: Value) {
    let Value::Mapping(keys) = group else { return };
    match name.split_once('.') {
        Some((inner, rest)) => set(keys.entry(inner.into()).or_insert_with(|| Mapping::new().into()), rest, value),
        None if value.is_null() => drop(keys.remove(name)),
        None => drop(keys.insert(name.into(), value)),
    }
}

fn entries(value: Value, what: &str) -> anyhow::Result<Vec<(String, Value)>> {
    let named = |(key, value)| match key {
        Value::String(key) => Ok((key, value)),
        other => bail!("{what} has a key that is not a name: {other:?}"),
    };
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Mapping(mapping) => mapping.into_iter().map(named).collect(),
        _ => bail!("{what} must consist of `key: value` pairs, with a space after each colon"),
    }
}

/// Each `section.key` and `section.group.key` with its default, taken from the types so that the two cannot differ.
pub(super) struct KnownKeys(pub BTreeMap<String, Value>);

impl KnownKeys {
    pub fn new() -> anyhow::Result<Self> {
        let (embedded, ceph) = (Some(Embedded::default()), Some(Ceph::default()));
        let all = Config { embedded, ceph, auth: Auth::complete(), ..Config::default() };
        let (mut known, mut unread) = (BTreeMap::new(), entries(serde_yaml::to_value(all)?, "the defaults")?);
        while let Some((name, value)) = unread.pop() {
            if value.as_mapping().is_some_and(|keys| !keys.is_empty()) {
                unread.extend(entries(value, &name)?.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
            } else {
                known.insert(name, value);
            }
        }
        Ok(Self(known))
    }

    fn take_group(&self, group: &str, keys: Value, given: &mut Value) -> anyhow::Result<()> {
        // A group counts as given even if it has no keys.
        set(given, &format!("{group}."), Value::Null);
        for (key, value) in entries(keys, group)? {
            let name = format!("{group}.{key}");
            if self.0.keys().any(|known| known.strip_prefix(&name).is_some_and(|rest| rest.starts_with('.'))) {
                self.take_group(&name, value, given)?;
            } else {
                self.default_of(&name)?;
                set(given, &name, value);
            }
        }
        Ok(())
    }

    fn default_of(&self, key: &str) -> anyhow::Result<&Value> {
        self.0.get(key).ok_or_else(|| unknown(key, self.0.keys().map(String::as_str)))
    }

    fn check_section(&self, section: &str, content: &Value) -> anyhow::Result<()> {
        let sections = || self.0.keys().filter_map(|key| Some(key.split_once('.')?.0));
        match content {
            _ if sections().any(|known| known == section) => Ok(()),
            Value::Mapping(_) | Value::Null => Err(unknown(section, sections())),
            // Most likely a key that has lost its indentation.
            _ => Err(unknown(section, self.0.keys().map(String::as_str))),
        }
    }
}

/// The right name in the wrong section counts as one slip.
fn unknown<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let leaf = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let lower: String = key.to_lowercase().chars().take(100).collect();
    let distance = |other: &&str| {
        let whole = strsim::damerau_levenshtein(&lower, other);
        ((2 * whole).min(2 * strsim::damerau_levenshtein(&leaf(&lower), &leaf(other)) + 3), whole)
    };
    let nearest = known.min_by_key(distance).unwrap_or_default();
    anyhow!("unknown key `{}`; the nearest known key is `{nearest}`", key.escape_debug())
}
