//! The settings that can change while a pool runs, and their rules.

use std::sync::Arc;
use std::time::Duration;

use crate::error::ConfigError;
use crate::status::PoolStatus;

/// When a pool starts threads beyond its core size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Growth {
    /// Only when the queue is full, as in Java.
    #[default]
    QueueFirst,
    /// Whenever no worker is free. Tasks queue only at the maximum size.
    ThreadsFirst,
}

/// What happens to a task when every thread is busy and the queue is full.
///
/// After a shutdown, every policy returns an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectionPolicy {
    /// Return [`Rejected`](crate::Rejected), with the task inside.
    #[default]
    Abort,
    /// Drop the task and return `Ok`. Its handle says that it was rejected.
    Discard,
    /// Drop the oldest waiting task to make room. With none waiting, drop the new one.
    DiscardOldest,
    /// Run the task on the submitting thread. This stalls an async runtime's thread.
    CallerRuns,
    /// Wait for room. This stalls an async runtime's thread. One of the pool's own workers runs
    /// the task instead of waiting.
    Block,
    /// Give the task to the pool's
    /// [`rejection_handler`](crate::ThreadPoolBuilder::rejection_handler).
    Custom,
}

/// The least stack that POSIX systems give a thread.
const SMALLEST_STACK: usize = 16 * 1024;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) core_threads: usize,
    pub(crate) max_threads: usize,
    pub(crate) queue_capacity: Option<usize>,
    pub(crate) keep_alive: Duration,
    pub(crate) allow_core_timeout: bool,
    pub(crate) growth: Growth,
    pub(crate) rejection: RejectionPolicy,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) thread_name_prefix: Arc<str>,
    pub(crate) stack_size: Option<usize>,
}

impl Settings {
    /// The defaults with `chosen` on top. A size that is unset yields to the one that is set.
    pub(crate) fn initial(
        name: &str,
        chosen: &Adjustment,
        has_handler: bool,
    ) -> Result<Self, ConfigError> {
        check_name("name", name)?;
        let usual_core = num_cpus::get() * 2;
        let defaults = Self {
            core_threads: usual_core.min(chosen.max_threads.unwrap_or(usize::MAX)),
            max_threads: (usual_core + 1).max(chosen.core_threads.unwrap_or(0)),
            queue_capacity: Some(20_000),
            keep_alive: Duration::from_secs(60),
            allow_core_timeout: false,
            growth: Growth::default(),
            rejection: RejectionPolicy::default(),
            shutdown_timeout: Duration::from_secs(60),
            thread_name_prefix: format!("{name}-").into(),
            stack_size: None,
        };
        defaults.adjusted(chosen, has_handler)
    }

    pub(crate) fn adjusted(
        &self,
        change: &Adjustment,
        has_handler: bool,
    ) -> Result<Self, ConfigError> {
        let next = Self {
            core_threads: change.core_threads.unwrap_or(self.core_threads),
            max_threads: change.max_threads.unwrap_or(self.max_threads),
            queue_capacity: change.queue_capacity.unwrap_or(self.queue_capacity),
            keep_alive: change.keep_alive.unwrap_or(self.keep_alive),
            allow_core_timeout: change.allow_core_timeout.unwrap_or(self.allow_core_timeout),
            growth: change.growth.unwrap_or(self.growth),
            rejection: change.rejection.unwrap_or(self.rejection),
            shutdown_timeout: change.shutdown_timeout.unwrap_or(self.shutdown_timeout),
            thread_name_prefix: change
                .thread_name_prefix
                .as_ref()
                .unwrap_or(&self.thread_name_prefix)
                .clone(),
            stack_size: change.stack_size.unwrap_or(self.stack_size),
        };
        check_name("thread_name_prefix", &next.thread_name_prefix)?;
        let Self { core_threads: core, max_threads: max, rejection, .. } = next;
        if max == 0 {
            Err(ConfigError::new("max_threads", max, "be at least 1"))
        } else if core > max && change.core_threads.is_some() {
            Err(ConfigError::new("core_threads", core, format!("be at most max_threads ({max})")))
        } else if core > max {
            Err(ConfigError::new("max_threads", max, format!("be at least core_threads ({core})")))
        } else if rejection == RejectionPolicy::Custom && !has_handler {
            Err(ConfigError::new(
                "rejection",
                rejection,
                "be another policy: the pool has no rejection_handler",
            ))
        } else if let Some(bytes @ ..SMALLEST_STACK) = next.stack_size {
            Err(ConfigError::new(
                "stack_size",
                bytes,
                format!("be at least {SMALLEST_STACK} bytes"),
            ))
        } else {
            Ok(next)
        }
    }

    /// Whether tasks must leave the queue in exactly the order in which they came.
    pub(crate) fn needs_exact_order(&self) -> bool {
        self.max_threads == 1 || self.rejection == RejectionPolicy::DiscardOldest
    }
}

pub(crate) fn check_name(setting: &'static str, name: &str) -> Result<(), ConfigError> {
    if name.contains('\0') {
        Err(ConfigError::new(setting, name, "not contain a NUL character"))
    } else {
        Ok(())
    }
}

/// A change to a running pool, for [`PoolHandle::adjust`](crate::PoolHandle::adjust). What it does
/// not set stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Adjustment {
    pub(crate) core_threads: Option<usize>,
    pub(crate) max_threads: Option<usize>,
    pub(crate) queue_capacity: Option<Option<usize>>,
    pub(crate) keep_alive: Option<Duration>,
    pub(crate) allow_core_timeout: Option<bool>,
    pub(crate) growth: Option<Growth>,
    pub(crate) rejection: Option<RejectionPolicy>,
    pub(crate) shutdown_timeout: Option<Duration>,
    pub(crate) thread_name_prefix: Option<Arc<str>>,
    pub(crate) stack_size: Option<Option<usize>>,
}

/// The setters that a builder and an adjustment share. Each has a method `chosen`.
macro_rules! setters {
    () => {
        $crate::settings::setters! {
            /// The number of threads that stay when there is no work. A new pool has twice the
            /// number of CPUs, or its maximum if that is less.
            core_threads(threads: usize) => core_threads = threads;
            /// The most threads that may run. A new pool has twice the number of CPUs plus one, or
            /// its core size if that is more.
            max_threads(threads: usize) => max_threads = threads;
            /// How many tasks may wait while every thread is busy; 20,000 in a new pool. Zero is a
            /// direct hand-off. Capacity that is not used takes no memory.
            queue_capacity(tasks: usize) => queue_capacity = Some(tasks);
            /// Lets any number of tasks wait. Under [`Growth::QueueFirst`](crate::Growth) the pool
            /// then stays at its core size.
            unbounded_queue() => queue_capacity = None;
            /// How long a thread beyond the core size stays without work; 60 s in a new pool.
            keep_alive(idle: std::time::Duration) => keep_alive = idle;
            /// Whether core threads also leave after the keep-alive; not in a new pool.
            allow_core_timeout(allow: bool) => allow_core_timeout = allow;
            /// When threads beyond the core size start; `QueueFirst` in a new pool.
            growth(growth: $crate::Growth) => growth = growth;
            /// What happens to a task when the pool is full; `Abort` in a new pool.
            rejection(policy: $crate::RejectionPolicy) => rejection = policy;
            /// How long dropping the pool, or leaving the process, waits for a backlog that has
            /// stopped shrinking; 60 s in a new pool.
            shutdown_timeout(patience: std::time::Duration) => shutdown_timeout = patience;
            /// What stands before the number in the name of each thread that starts from now on;
            /// the pool's name and a dash in a new pool. Linux shows only a name's first 15 bytes.
            thread_name_prefix(prefix: impl Into<String>) => thread_name_prefix = prefix.into().into();
            /// The stack of each thread that starts from now on, at least 16 KiB; `std`'s default
            /// in a new pool.
            stack_size(bytes: usize) => stack_size = Some(bytes);
        }
    };
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $kind:ty)?) => $field:ident = $value:expr;)+) => {$(
        $(#[$doc])*
        pub fn $name(mut self $(, $arg: $kind)?) -> Self {
            self.chosen().$field = Some($value);
            self
        }
    )+};
}
pub(crate) use setters;

impl Adjustment {
    /// An adjustment that changes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn chosen(&mut self) -> &mut Self {
        self
    }

    setters!();

    /// This adjustment, with what `later` sets on top.
    pub fn and(self, later: Self) -> Self {
        Self {
            core_threads: later.core_threads.or(self.core_threads),
            max_threads: later.max_threads.or(self.max_threads),
            queue_capacity: later.queue_capacity.or(self.queue_capacity),
            keep_alive: later.keep_alive.or(self.keep_alive),
            allow_core_timeout: later.allow_core_timeout.or(self.allow_core_timeout),
            growth: later.growth.or(self.growth),
            rejection: later.rejection.or(self.rejection),
            shutdown_timeout: later.shutdown_timeout.or(self.shutdown_timeout),
            thread_name_prefix: later.thread_name_prefix.or(self.thread_name_prefix),
            stack_size: later.stack_size.or(self.stack_size),
        }
    }
}

impl From<&PoolStatus> for Adjustment {
    /// The adjustment that gives a pool all these settings.
    fn from(status: &PoolStatus) -> Self {
        Self {
            core_threads: Some(status.core_threads),
            max_threads: Some(status.max_threads),
            queue_capacity: Some(status.queue_capacity),
            keep_alive: Some(status.keep_alive),
            allow_core_timeout: Some(status.allow_core_timeout),
            growth: Some(status.growth),
            rejection: Some(status.rejection),
            shutdown_timeout: Some(status.shutdown_timeout),
            stack_size: Some(status.stack_size),
            thread_name_prefix: Some(status.thread_name_prefix.as_str().into()),
        }
    }
}
