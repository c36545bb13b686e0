//! Sets a pool up.

use std::sync::Arc;
use std::{fmt, io};

use crate::error::{ConfigError, Panic, RejectReason};
use crate::hooks::Hooks;
use crate::pool::ThreadPool;
use crate::settings::{Adjustment, RejectionPolicy, Settings, setters};
use crate::shared::Shared;
use crate::status::PoolStatus;
use crate::sync::thread;
use crate::task::{Rejected, Task};
use crate::threads::ThreadFactory;

impl ThreadPool {
    /// Begins a pool whose threads are called `name-0`, `name-1` and so on.
    pub fn builder(name: impl Into<String>) -> ThreadPoolBuilder {
        let name = name.into();
        ThreadPoolBuilder {
            threads: ThreadFactory::default(),
            name,
            chosen: Adjustment::new(),
            hooks: Hooks::default(),
            propagates_span: false,
        }
    }

    /// Java's `newFixedThreadPool`: `threads` threads and an unbounded queue.
    pub fn fixed(name: impl Into<String>, threads: usize) -> ThreadPoolBuilder {
        Self::builder(name).core_threads(threads).max_threads(threads).unbounded_queue()
    }

    /// Java's `newCachedThreadPool`: no queue, and a new thread whenever none is free.
    pub fn cached(name: impl Into<String>) -> ThreadPoolBuilder {
        Self::builder(name).core_threads(0).max_threads(i32::MAX as usize).queue_capacity(0)
    }

    /// Java's `newSingleThreadExecutor`: one thread, which runs tasks in order.
    pub fn single(name: impl Into<String>) -> ThreadPoolBuilder {
        Self::fixed(name, 1)
    }
}

/// The settings and hooks of a new pool, from [`ThreadPool::builder`] or a preset.
///
/// Each `on_…`, `before_…` and `after_…` method adds a hook to those that are there. A panic in a
/// hook is logged and has no other effect.
///
/// ```
/// # use std::time::Duration;
/// # use threadpool_engine::{Growth, RejectionPolicy, ThreadPool};
/// let pool = ThreadPool::builder("db")
///     .core_threads(4)
///     .max_threads(32)
///     .growth(Growth::ThreadsFirst)
///     .keep_alive(Duration::from_secs(10))
///     .rejection(RejectionPolicy::Block)
///     .on_panic(|panic| eprintln!("{panic}"))
///     .build()?;
/// assert_eq!(pool.status().pool_size, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ThreadPoolBuilder {
    name: String,
    chosen: Adjustment,
    hooks: Hooks,
    threads: ThreadFactory,
    propagates_span: bool,
}

impl ThreadPoolBuilder {
    fn chosen(&mut self) -> &mut Adjustment {
        &mut self.chosen
    }

    setters!();

    /// Sets all that `settings` sets.
    pub fn with(mut self, settings: Adjustment) -> Self {
        self.chosen = self.chosen.and(settings);
        self
    }

    /// The name that the pool will have.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names each thread from its number, in place of the prefix. A name with a NUL fails the spawn.
    pub fn thread_name(mut self, name: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        self.threads.namer = Some(Arc::new(name));
        self
    }

    /// Creates the threads, as Java's `ThreadFactory` does. It gets a builder with the name and the
    /// stack size set, and the body that the new thread must call. It must not submit to this pool,
    /// and termination waits without a limit for what the thread does once the body has returned.
    ///
    /// ```
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("io")
    ///     .spawner(|builder, body| {
    ///         builder.spawn(move || {
    ///             let _span = tracing::info_span!("worker").entered();
    ///             body();
    ///         })
    ///     })
    ///     .build()?;
    /// # pool.submit(|| ())?.get()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawner(
        mut self,
        spawn: impl Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.threads.spawner = Some(Arc::new(spawn));
        self
    }

    /// Whether each task runs in the `tracing` span that its submitter was in. Off by default.
    pub fn propagate_span(mut self, propagate: bool) -> Self {
        self.propagates_span = propagate;
        self
    }

    /// Runs on each new thread, before its first task.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.thread_start.add(Arc::new(hook));
        self
    }

    /// Runs on each thread that leaves, after its last task.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.thread_stop.add(Arc::new(hook));
        self
    }

    /// Runs on the worker before each task.
    pub fn before_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.before_task.add(Arc::new(hook));
        self
    }

    /// Runs on the worker after each task, also one that panicked, and before its handle is done.
    pub fn after_task(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.hooks.after_task.add(Arc::new(hook));
        self
    }

    /// Runs on the worker when a task has panicked.
    pub fn on_panic(mut self, hook: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        self.hooks.panic.add(Arc::new(hook));
        self
    }

    /// Runs on the submitting thread whenever `rejected_count` grows, with the reason and the
    /// status at that moment.
    pub fn on_rejection(
        mut self,
        hook: impl Fn(RejectReason, &PoolStatus) + Send + Sync + 'static,
    ) -> Self {
        self.hooks.rejection.add(Arc::new(hook));
        self
    }

    /// Sets the policy to [`RejectionPolicy::Custom`]: `handler` gets each task that does not fit,
    /// on the submitting thread, and its result or its panic goes to the submitter.
    ///
    /// The task's handle gets the outcome wherever the task runs, and says that it was rejected if
    /// the task is dropped.
    ///
    /// ```
    /// # use threadpool_engine::ThreadPool;
    /// let spare = ThreadPool::single("spare").build()?;
    /// let overflow = spare.handle();
    /// let pool = ThreadPool::builder("io")
    ///     .rejection_handler(move |task| overflow.execute(|| task.run()))
    ///     .build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rejection_handler(
        mut self,
        handler: impl Fn(Task) -> Result<(), Rejected> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.rejection_handler = Some(Arc::new(handler));
        self.rejection(RejectionPolicy::Custom)
    }

    /// Makes the pool. No thread starts until there is a task for it.
    ///
    /// # Errors
    ///
    /// If a setting breaks a rule. The error names the setting, its value and the rule.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let settings =
            Settings::initial(&self.name, &self.chosen, self.hooks.rejection_handler.is_some())?;
        let shared =
            Shared::new(&self.name, settings, self.hooks, self.threads, self.propagates_span);
        #[cfg(not(loom))]
        crate::exit::register(&shared);
        Ok(ThreadPool::new(shared))
    }
}

impl fmt::Debug for ThreadPoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("name", &self.name)
            .field("settings", &self.chosen)
            .finish_non_exhaustive()
    }
}
