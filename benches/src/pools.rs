//! This pool and its Rust peers behind one interface.

use std::sync::Once;
use std::time::Duration;

use threadpool_utils::{PoolHandle, ThreadPool, ThreadPoolBuilder, ThreadPoolUtils};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

/// Room for the largest workload. The peers' queues have no bound.
pub const CAPACITY: usize = 1 << 24;

/// What the workloads need from a pool.
pub trait Pool: Sync + Sized + 'static {
    /// The pool's column in the table.
    const NAME: &str;

    /// A pool of exactly `threads` threads, with its other settings at their defaults.
    fn with_threads(threads: usize) -> Self;

    /// Runs a task and forgets it.
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Starts a task, and returns the way to wait for its value. A pool with no handles of its own
    /// gets a one-shot channel.
    fn submit(&'static self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let (sender, receiver) = oneshot::channel();
        self.execute(move || sender.send(task()).unwrap());
        || receiver.blocking_recv().unwrap()
    }
}

/// This project's pool, with only its sizes set.
pub fn sized(threads: usize) -> ThreadPoolBuilder {
    named("bench", threads)
}

/// The same, with a name.
pub fn named(name: &str, threads: usize) -> ThreadPoolBuilder {
    ThreadPool::builder(name).core_threads(threads).max_threads(threads).queue_capacity(CAPACITY)
}

impl Pool for PoolHandle {
    const NAME: &str = "ours";

    fn with_threads(threads: usize) -> Self {
        Box::leak(Box::new(sized(threads).build().unwrap())).handle()
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task).unwrap();
    }

    #[inline(always)]
    fn submit(&'static self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = Self::submit(self, task).unwrap();
        || handle.get().unwrap()
    }
}

/// The global pool, through its static functions. There can be only one.
pub struct Global;

impl Pool for Global {
    const NAME: &str = "ours, global";

    fn with_threads(threads: usize) -> Self {
        static SIZED: Once = Once::new();
        SIZED.call_once(|| ThreadPoolUtils::init(sized(threads)).map(drop).unwrap());
        Self
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        ThreadPoolUtils::execute(task).unwrap();
    }

    #[inline(always)]
    fn submit(&'static self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = ThreadPoolUtils::submit(task).unwrap();
        || handle.get().unwrap()
    }
}

impl Pool for rayon::ThreadPool {
    const NAME: &str = "rayon";

    fn with_threads(threads: usize) -> Self {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Pool for threadpool::ThreadPool {
    const NAME: &str = "threadpool";

    fn with_threads(threads: usize) -> Self {
        Self::new(threads)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

impl Pool for rusty_pool::ThreadPool {
    const NAME: &str = "rusty_pool";

    fn with_threads(threads: usize) -> Self {
        Self::new(threads, threads, Duration::from_secs(60))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }

    fn submit(&'static self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.evaluate(task);
        || handle.await_complete()
    }
}

impl Pool for Runtime {
    const NAME: &str = "tokio";

    fn with_threads(threads: usize) -> Self {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .max_blocking_threads(threads)
            .build()
            .unwrap()
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        drop(self.spawn_blocking(task));
    }

    fn submit(&'static self, task: impl FnOnce() -> u64 + Send + 'static) -> impl FnOnce() -> u64 {
        let handle = self.spawn_blocking(task);
        || self.block_on(handle).unwrap()
    }
}

/// A pool that lives until the process ends, so that its tasks can refer to it for free.
pub fn leak<P: Pool>(threads: usize) -> &'static P {
    Box::leak(Box::new(P::with_threads(threads)))
}
