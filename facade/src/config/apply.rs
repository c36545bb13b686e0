//! Brings the pools in line with a file: all of them, or none.

use std::sync::atomic::Ordering::Relaxed;

use threadpool_engine::{Adjustment, ThreadPool, ThreadPoolBuilder};

use super::keys::KEYS;
use super::sections::Sections;
use crate::managed::{Managed, lock};
use crate::manager::{GLOBAL_NAME, Manager, Overlays, plain};

impl Manager {
    pub(super) fn apply(&self, sections: Sections) -> Result<(), String> {
        let mut current = lock(&self.overlays);
        let named = sections.named.iter().map(|(name, section)| {
            (name.clone(), (section.declared_as.clone(), section.overlay()))
        });
        let next = Overlays { global: Some(sections.global.overlay()), named: named.collect() };
        let global_name =
            self.global.get().map_or_else(|| GLOBAL_NAME.to_owned(), |pool| pool.status().name);

        // A pool starts no thread until it has a task, so building one is a cheap way to check it.
        let build = |builder: &ThreadPoolBuilder| {
            let (name, is_global) = (builder.name(), builder.name() == global_name);
            next.of(name, is_global)
                .build(builder)
                .map_err(|error| sections.blame(name, is_global, &error.to_string()))
        };
        if self.global.get().is_none() {
            build(&ThreadPool::builder(GLOBAL_NAME))?;
        }
        let (mut added, mut changed) = (Vec::new(), Vec::new());
        for name in sections.named.values().filter_map(|section| section.declared_as.as_ref()) {
            if *name != global_name && self.get(name).is_none() {
                let builder = ThreadPool::builder(name);
                added.push((build(&builder)?, builder));
            }
        }
        for managed in self.all() {
            let (name, is_global) = (managed.builder.name(), managed.builder.name() == global_name);
            // What was adjusted by hand stays, unless the file has something new to say.
            if next.of(name, is_global) == current.of(name, is_global) {
                continue;
            }
            let fresh = build(&managed.builder)?;
            let wanted = fresh.status();
            if wanted.propagates_span == managed.pool.status().propagates_span {
                changed.push((managed, Adjustment::from(&wanted)));
            } else if managed.in_use.load(Relaxed) {
                return Err(sections.blame(
                    name,
                    is_global,
                    "propagate_span cannot change once the pool is in use",
                ));
            } else {
                added.push((fresh, managed.builder.clone()));
            }
        }

        for (pool, builder) in added {
            let _replaced = lock(&self.pools)
                .insert(builder.name().to_owned(), Managed::new(builder, pool, false));
        }
        *current = next;
        for (managed, settings) in changed {
            let mut tuning = lock(&managed.tuning);
            let status = managed
                .apply(settings.clone(), "file")
                .expect("a pool was built with these settings");
            tuning.baseline = settings;
            if tuning.watch.is_autoscaling() {
                tuning.watch.resume_autoscaling(status.core_threads);
            }
        }
        Ok(())
    }
}

impl Sections {
    /// Rewrites a message about a builder's settings in terms of the keys that gave them.
    fn blame(&self, pool: &str, is_global: bool, message: &str) -> String {
        let sections = [self.named.get(&plain(pool)), Some(&self.global).filter(|_| is_global)];
        let as_key = |word: &str| {
            let key = KEYS.iter().find(|key| key.setting == word)?;
            let given =
                sections.iter().flatten().find_map(|section| section.given.get(key.setting));
            Some(given.map_or(key.name, |given| &given.origin).to_owned())
        };
        let words: Vec<_> = message
            .split(' ')
            .map(|word| as_key(word).unwrap_or_else(|| word.to_owned()))
            .collect();
        format!("pool {pool:?}: {}", words.join(" "))
    }
}
