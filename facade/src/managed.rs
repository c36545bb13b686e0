//! One pool under the manager.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use threadpool_engine::{Adjustment, ConfigError, PoolStatus, ThreadPool, ThreadPoolBuilder};

use crate::monitor::Watch;
use crate::rejection_log::with_rejection_log;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a configuration file says about one pool.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Overlay {
    pub(crate) settings: Adjustment,
    pub(crate) propagate_span: Option<bool>,
}

impl Overlay {
    pub(crate) fn and(self, later: Self) -> Self {
        Self {
            settings: self.settings.and(later.settings),
            propagate_span: later.propagate_span.or(self.propagate_span),
        }
    }

    pub(crate) fn build(&self, builder: &ThreadPoolBuilder) -> Result<ThreadPool, ConfigError> {
        let builder = builder.clone().with(self.settings.clone());
        with_rejection_log(
            self.propagate_span.into_iter().fold(builder, ThreadPoolBuilder::propagate_span),
        )
        .build()
    }
}

pub(crate) struct Managed {
    pub(crate) pool: ThreadPool,
    /// As the code gave it, without the file's values.
    #[cfg_attr(not(feature = "config"), expect(dead_code))]
    pub(crate) builder: ThreadPoolBuilder,
    /// Until then, code may still register a pool that only a file has named. `Relaxed` is enough
    /// for it: it changes only under the manager's lock.
    pub(crate) in_use: AtomicBool,
    pub(crate) tuning: Mutex<Tuning>,
}

pub(crate) struct Tuning {
    /// What a reset goes back to.
    pub(crate) baseline: Adjustment,
    pub(crate) watch: Watch,
}

impl Managed {
    pub(crate) fn new(builder: ThreadPoolBuilder, pool: ThreadPool, in_use: bool) -> Arc<Self> {
        let tuning = Mutex::new(Tuning {
            baseline: Adjustment::from(&pool.status()),
            watch: Watch::default(),
        });
        Arc::new(Self { pool, builder, in_use: in_use.into(), tuning })
    }

    /// Adjusts the pool, and logs what has changed. The caller holds `tuning`.
    pub(crate) fn apply(&self, change: Adjustment, cause: &str) -> Result<PoolStatus, ConfigError> {
        let old = self.pool.status();
        self.pool.adjust(change)?;
        let new = self.pool.status();
        let mut changes = Vec::new();
        macro_rules! compare {
            ($($setting:ident),+) => {$(
                if old.$setting != new.$setting {
                    changes.push(format!("{}: {:?} -> {:?}", stringify!($setting), old.$setting, new.$setting));
                }
            )+};
        }
        compare!(core_threads, max_threads, queue_capacity, keep_alive, allow_core_timeout);
        compare!(growth, rejection, shutdown_timeout, thread_name_prefix, stack_size);
        if !changes.is_empty() {
            tracing::info!(pool = new.name, cause, "pool changed: {}", changes.join(", "));
        }
        Ok(new)
    }
}
