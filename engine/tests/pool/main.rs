//! The pool's promises, through its public interface.

#[path = "../support/mod.rs"]
mod support;

mod adjust;
mod admission;
mod blocking;
mod cancel;
mod chains;
mod groups;
mod handles;
mod lanes;
mod maps;
mod order;
mod panics;
mod policies;
mod priorities;
mod scopes;
mod sequential_model;
mod settings;
mod shutdown;
mod submit_async;
mod threads;
mod timers;

mod prelude {
    pub use std::sync::{Arc, Barrier, Mutex, mpsc};
    pub use std::thread;
    pub use std::time::Duration;

    pub use threadpool_engine::*;

    pub use crate::support::*;

    pub const POLICIES: [RejectionPolicy; 5] = [
        RejectionPolicy::Abort,
        RejectionPolicy::Discard,
        RejectionPolicy::DiscardOldest,
        RejectionPolicy::CallerRuns,
        RejectionPolicy::Block,
    ];

    pub fn sized(core: usize, max: usize, capacity: usize) -> ThreadPoolBuilder {
        ThreadPool::builder("test").core_threads(core).max_threads(max).queue_capacity(capacity)
    }

    pub fn pool(core: usize, max: usize, capacity: usize) -> ThreadPool {
        sized(core, max, capacity).build().unwrap()
    }

    /// Gives `workers` threads a gated task each, and waits until they have started.
    pub fn occupy(pool: &PoolHandle, workers: usize) -> Gate {
        let gate = Gate::default();
        (0..workers).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(workers);
        gate
    }

    /// Finishes only if `tasks` tasks run at the same time.
    pub fn meet(pool: &PoolHandle, tasks: usize) {
        let barrier = Arc::new(Barrier::new(tasks));
        let submit =
            |barrier: Arc<Barrier>| pool.submit(move || barrier.wait().is_leader()).unwrap();
        let handles: Vec<_> = std::iter::repeat_n(barrier, tasks).map(submit).collect();
        assert_eq!(
            handles.into_iter().map(|handle| usize::from(handle.get().unwrap())).sum::<usize>(),
            1
        );
    }

    /// The pool's size, active count and queue size.
    pub fn load(pool: &PoolHandle) -> (usize, usize, usize) {
        let status = pool.status();
        (status.pool_size, status.active_count, status.queue_size)
    }

    pub fn rejection<T>(handle: TaskHandle<T>) -> Option<RejectReason> {
        assert!(handle.is_done());
        match handle.get() {
            Err(TaskError::Rejected(reason)) => Some(reason),
            _ => None,
        }
    }

    pub fn failure<T>(handle: TaskHandle<T>) -> String {
        handle.get().err().expect("the task should have failed").to_string()
    }

    /// Runs `scenario` on the only worker of a new pool.
    pub fn on_the_only_worker<T: Send + 'static>(
        builder: ThreadPoolBuilder,
        scenario: impl FnOnce(PoolHandle) -> T + Send + 'static,
    ) -> T {
        let pool = builder.core_threads(1).max_threads(1).build().unwrap();
        let inner = pool.handle();
        pool.submit(|| scenario(inner)).unwrap().get().unwrap()
    }

    pub const HOUR: Duration = Duration::from_secs(3_600);

    pub fn block_on<F: Future>(future: F) -> F::Output {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(future)
    }

    pub fn thread_name() -> String {
        thread::current().name().unwrap().to_owned()
    }
}
