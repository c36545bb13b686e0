//! Sorts a file's keys and the environment's into pools.

use std::collections::BTreeMap;
use std::path::Path;

use super::formats::{self, Value};
use super::keys::{KEYS, Key, all_keys};
use crate::managed::Overlay;
use crate::manager::plain;

const MOST_POOLS: usize = 256;

/// One key that was given a valid value.
pub(super) struct Given {
    /// The key or the variable, as it was written.
    pub(super) origin: String,
    overlay: Overlay,
    /// Which document it is from.
    layer: usize,
}

#[derive(Default)]
pub(super) struct Section {
    /// The pool's name, if the file has it. A variable alone builds no pool.
    pub(super) declared_as: Option<String>,
    /// By the name of the builder's method.
    pub(super) given: BTreeMap<&'static str, Given>,
}

impl Section {
    pub(super) fn overlay(&self) -> Overlay {
        self.given.values().fold(Overlay::default(), |all, given| all.and(given.overlay.clone()))
    }

    fn set(&mut self, key: &Key, origin: &str, value: &Value, layer: usize) -> Result<(), String> {
        let (overlay, shown) = match value {
            Value::Text(text) => ((key.parse)(text.trim()), format!("{text:?}")),
            Value::Nothing => (None, "empty".into()),
            Value::List => (None, "a list".into()),
        };
        let overlay = overlay
            .ok_or_else(|| format!("{origin} is {shown}, but it must be {}", key.allowed))?;
        let given = Given { origin: origin.to_owned(), overlay: overlay.clone(), layer };
        match self.given.insert(key.setting, given) {
            Some(earlier) if earlier.layer == layer && earlier.overlay != overlay => Err(format!(
                "{origin} is set twice, with different values; the other is {}",
                earlier.origin
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct Sections {
    pub(super) global: Section,
    /// By [`plain`] name.
    pub(super) named: BTreeMap<String, Section>,
    pub(super) keys_in_file: usize,
}

impl Sections {
    pub(super) fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let mut sections = Self::default();
        for (layer, document) in formats::parse(path, text)?.into_iter().enumerate() {
            if !document.is_conditional {
                sections.keys_in_file += document
                    .keys
                    .iter()
                    .filter(|(_, value)| matches!(value, Value::Text(_)))
                    .count();
                document
                    .keys
                    .iter()
                    .try_for_each(|(key, value)| sections.add_key(key, value, layer))?;
            } else if let Some((key, _)) = document.keys.first() {
                tracing::warn!(file = ?path, key, "thread pool settings that are tied to a Spring profile are not applied");
            }
        }
        for (name, value) in std::env::vars_os() {
            sections.add_variable(
                &name.to_string_lossy(),
                &Value::Text(value.to_string_lossy().into_owned()),
            )?;
        }
        Ok(sections)
    }

    fn add_key(&mut self, origin: &str, value: &Value, layer: usize) -> Result<(), String> {
        let parts: Vec<_> = origin.split('.').skip(2).collect();
        let plain_parts: Vec<_> = parts.iter().map(|part| plain(part)).collect();
        let is_empty = matches!(value, Value::Nothing);
        let (section, name) = match plain_parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["executor" | "executors"] | ["executor", "config"] if is_empty => return Ok(()),
            ["executors", _] if is_empty => return self.declare(parts[1]).map(drop),
            ["executor", "config", _] => (&mut self.global, parts[2]),
            ["executors", _, _] => (self.declare(parts[1])?, parts[2]),
            _ => {
                let shapes = "thread.pool.executor.config.KEY or thread.pool.executors.NAME.KEY";
                return Err(format!(
                    "{origin} is not a key: it must be {shapes}, where KEY is one of {}",
                    all_keys()
                ));
            }
        };
        section.set(Key::named(name).ok_or_else(|| unknown(origin))?, origin, value, layer)
    }

    fn declare(&mut self, name: &str) -> Result<&mut Section, String> {
        if plain(name).is_empty() || name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!(
                "a pool under thread.pool.executors is named {name:?}, but a name must be text in UTF-8"
            ));
        }
        if self.named.len() == MOST_POOLS && !self.named.contains_key(&plain(name)) {
            return Err(format!("thread.pool.executors has more than {MOST_POOLS} pools"));
        }
        let section = self.named.entry(plain(name)).or_default();
        match section.declared_as.get_or_insert_with(|| name.to_owned()) {
            other if other != name => Err(format!(
                "thread.pool.executors has both {other:?} and {name:?}; pools' names must differ in more than case, dashes and underscores"
            )),
            _ => Ok(section),
        }
    }

    fn add_variable(&mut self, variable: &str, value: &Value) -> Result<(), String> {
        let origin = format!("the environment variable {variable}");
        if let Some(name) = variable.strip_prefix("THREAD_POOL_EXECUTOR_CONFIG_") {
            self.global.set(
                Key::named(name).ok_or_else(|| unknown(&origin))?,
                &origin,
                value,
                usize::MAX,
            )
        } else if let Some(rest) = variable.strip_prefix("THREAD_POOL_EXECUTORS_").map(plain) {
            // Underscores stand for dots and dashes alike, so only the known keys can split it.
            let split = |key: &'static Key| {
                key.spellings()
                    .iter()
                    .find_map(|name| rest.strip_suffix(name))
                    .map(|pool| (pool, key))
            };
            let (pool, key) = KEYS
                .iter()
                .find_map(split)
                .filter(|(pool, _)| !pool.is_empty())
                .ok_or_else(|| unknown(&origin))?;
            self.named.entry(pool.to_owned()).or_default().set(key, &origin, value, usize::MAX)
        } else {
            Ok(())
        }
    }
}

fn unknown(origin: &str) -> String {
    format!("{origin} is not a key: it must end in one of {}", all_keys())
}
