//! Model checks of the engine's own sources, through its public interface.
//!
//! A lost wake-up shows as a deadlock, because no timeout but zero ever passes under loom. Each
//! model explores every schedule with up to the given number of preemptions.

mod admission;
mod completion;
mod composition;
mod sleep;

mod prelude {
    pub use std::sync::Arc;
    pub use std::time::Duration;

    pub use loom::thread;
    pub use modelled_engine::*;

    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    pub fn model(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(preemptions);
        model.max_branches = 100_000;
        // A run that reaches either of these would count as a pass.
        (model.max_duration, model.max_permutations) = (None, None);
        model.check(scenario);
    }

    pub fn sized(core: usize, max: usize, capacity: usize) -> ThreadPoolBuilder {
        ThreadPool::builder("model").core_threads(core).max_threads(max).queue_capacity(capacity)
    }

    /// Builds the pool and starts its core threads, with the schedules of that left unexplored.
    pub fn started(builder: ThreadPoolBuilder) -> ThreadPool {
        unexplored(|| {
            let pool = builder.build().unwrap();
            pool.prestart_core_threads();
            pool.wait_idle(Duration::MAX);
            pool
        })
    }

    /// Spends no schedules on a set-up that other models cover.
    pub fn unexplored<R>(set_up: impl FnOnce() -> R) -> R {
        loom::stop_exploring();
        let result = set_up();
        loom::explore();
        result
    }

    /// Ends a model that is not about shutting down.
    pub fn finish(pool: ThreadPool) {
        loom::skip_branch();
        drop(pool);
    }

    /// A count that loom cannot see, so that it adds no ordering.
    #[derive(Clone, Default)]
    pub struct Counter(Arc<AtomicUsize>);

    impl Counter {
        pub fn task(&self) -> impl Fn() + Send + Sync + use<> {
            let counter = self.clone();
            move || _ = counter.0.fetch_add(1, Relaxed)
        }

        pub fn get(&self) -> usize {
            self.0.load(Relaxed)
        }
    }

    #[derive(Clone, Default)]
    pub struct Event(Arc<(loom::sync::Mutex<bool>, loom::sync::Condvar)>);

    impl Event {
        pub fn setter(&self) -> impl Fn() + Send + use<> {
            let event = self.clone();
            move || {
                *event.0.0.lock().unwrap() = true;
                event.0.1.notify_all();
            }
        }

        pub fn waiter(&self) -> impl Fn() + Send + use<> {
            let event = self.clone();
            move || {
                let mut is_set = event.0.0.lock().unwrap();
                while !*is_set {
                    is_set = event.0.1.wait(is_set).unwrap();
                }
            }
        }
    }

    /// Keeps one worker busy until the returned function is called.
    pub fn occupy(pool: &PoolHandle) -> impl Fn() + Send + use<> {
        let (arrived, open) = (Event::default(), Event::default());
        let (arrive, wait) = (arrived.setter(), open.waiter());
        unexplored(|| {
            pool.execute(move || {
                arrive();
                wait();
            })
            .unwrap();
            arrived.waiter()();
        });
        open.setter()
    }
}
