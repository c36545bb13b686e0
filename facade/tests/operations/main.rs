//! The manager, files and HTTP. They share the process's pools, so each test has its own process.

#[path = "../../../engine/tests/support/mod.rs"]
mod support;

#[cfg(feature = "http")]
mod admin;
#[cfg(feature = "http")]
mod browser;
#[cfg(feature = "config")]
mod files;
mod manager;
#[cfg(feature = "http")]
mod metrics;
mod monitor;
#[path = "../outside/mod.rs"]
mod outside;
#[cfg(all(feature = "config", unix))]
mod reload;

mod prelude {
    pub use std::thread;
    pub use std::time::Duration;

    pub use threadpool_utils::*;

    pub use crate::outside::*;
    pub use crate::support::*;

    pub fn register(name: &str, core: usize, max: usize, capacity: usize) -> PoolHandle {
        let builder = ThreadPool::builder(name).core_threads(core).max_threads(max);
        ThreadPoolUtils::register(builder.queue_capacity(capacity)).unwrap()
    }

    pub fn manager() -> &'static Manager {
        ThreadPoolUtils::manager()
    }

    /// The core size, the maximum and the queue's capacity.
    pub fn sizes(name: &str) -> (usize, usize, Option<usize>) {
        let status = manager().status(name).unwrap();
        (status.core_threads, status.max_threads, status.queue_capacity)
    }

    /// Submits gated tasks until the pool refuses one.
    pub fn saturate(pool: &PoolHandle) -> Gate {
        let gate = Gate::default();
        while pool.execute(gate.task()).is_ok() {}
        gate
    }

    pub fn lines_with(log: &Journal<String>, text: &str) -> usize {
        log.entries().iter().filter(|line| line.contains(text)).count()
    }
}
