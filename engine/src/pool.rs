//! The pool as its users hold it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use crate::control::Intake;
use crate::drain::{Drain, finish_together};
use crate::error::ConfigError;
use crate::handle::TaskHandle;
use crate::settings::Adjustment;
use crate::shared::Shared;
use crate::status::{PoolStatus, RunningTask};
use crate::sync::Deadline;
use crate::task::{Rejected, Task};
use crate::timing::TaskTiming;

/// A pool of threads for blocking work. It owns the threads, and derefs to a [`PoolHandle`], which
/// has the methods.
///
/// # What happens to a task
///
/// 1. Below the core size, it gets a new thread.
/// 2. Otherwise it goes to a free worker, or waits in the queue.
/// 3. If the queue is full, it gets a new thread, up to the maximum.
/// 4. Otherwise it meets the [`RejectionPolicy`](crate::RejectionPolicy).
///
/// [`Growth::ThreadsFirst`](crate::Growth) grows to the maximum before a task waits. A thread
/// beyond the core size leaves after the keep-alive.
///
/// # Dropping it
///
/// Dropping the pool shuts it down and waits for its tasks and threads; on one of its own workers
/// it does not wait. A pool that is still alive when `main` returns or `process::exit` is called
/// finishes its tasks first. Either wait ends early, with a line on stderr, once the backlog has
/// not shrunk for the [`shutdown_timeout`](crate::ThreadPoolBuilder::shutdown_timeout).
///
/// ```
/// # use threadpool_engine::ThreadPool;
/// let pool = ThreadPool::builder("io").core_threads(2).max_threads(4).queue_capacity(100).build()?;
/// pool.execute(|| println!("in the background"))?;
/// assert_eq!(pool.submit(|| 6 * 7)?.get()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct ThreadPool(PoolHandle);

impl ThreadPool {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(PoolHandle(shared))
    }

    /// A handle to share with other threads and with tasks. It does not keep the pool running.
    pub fn handle(&self) -> PoolHandle {
        self.0.clone()
    }
}

impl Deref for ThreadPool {
    type Target = PoolHandle;

    #[inline]
    fn deref(&self) -> &PoolHandle {
        &self.0
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        let pool = &self.0.0;
        if pool.is_in_forked_child() {
            // The tasks are the parent's, and so are their destructors.
            std::mem::forget(Arc::clone(pool));
        } else if pool.owns_current_thread() {
            self.shutdown();
        } else {
            Drain::new(std::slice::from_ref(pool)).terminate();
        }
    }
}

/// A shareable way to use and control a [`ThreadPool`].
#[derive(Clone)]
pub struct PoolHandle(Arc<Shared>);

impl PoolHandle {
    #[inline]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0
    }

    /// Runs `work` on the pool. A panic in it is logged. A closure of up to five words needs no
    /// allocation of its own.
    ///
    /// # Errors
    ///
    /// The task comes back if the pool is shut down, if it needs a thread and cannot start one, or
    /// if it is full and its policy says so.
    #[inline(always)]
    pub fn execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.0.execute(0, work)
    }

    /// Runs `work` on the pool, and returns a handle to its outcome.
    ///
    /// # Errors
    ///
    /// As for [`execute`](Self::execute).
    #[inline]
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.0.submit(0, work).map(TaskHandle::new)
    }

    /// As [`submit`](Self::submit) under `Abort`, whatever the policy: it never waits for room, runs
    /// the task here or drops any task.
    ///
    /// # Errors
    ///
    /// The task comes back if the pool is full or shut down, or cannot start a thread for it.
    pub fn try_submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (cell, output) = self.0.new_cell(work);
        self.0.accept_or_abort(cell).map(|()| TaskHandle::new(output))
    }

    /// Whether the caller is on one of this pool's threads, and so had better not wait for it.
    pub fn is_current_thread_a_worker(&self) -> bool {
        self.0.owns_current_thread()
    }

    /// The pool's settings, sizes and totals at this moment.
    pub fn status(&self) -> PoolStatus {
        self.0.lock().status()
    }

    /// The tasks that are running now. Comparing readings finds one that is stuck.
    pub fn running_tasks(&self) -> Vec<RunningTask> {
        self.0.lock().crew.running_tasks()
    }

    /// Has `observer` told how long a sample of the tasks waited and ran, in place of any earlier
    /// one: each thread's first 256 submits, and then one in 64. Stages and timers are left out.
    pub fn time_tasks(&self, observer: impl Fn(TaskTiming) + Send + Sync + 'static) {
        self.0.timing.set_observer(Some(Arc::new(observer)));
    }

    /// Undoes [`time_tasks`](Self::time_tasks).
    pub fn stop_timing_tasks(&self) {
        self.0.timing.set_observer(None);
    }

    /// Shuts several pools down together, as the process's exit does, and waits for them. Their
    /// tasks may go on submitting to each other meanwhile. False if it gave up on a backlog that had
    /// stopped shrinking.
    pub fn drain_together(pools: &[Self]) -> bool {
        let pools: Vec<_> = pools.iter().map(|pool| Arc::clone(&pool.0)).collect();
        finish_together(&pools) && Drain::new(&pools).terminate()
    }

    /// Changes settings while the pool runs.
    ///
    /// A larger core starts threads for the waiting tasks. A smaller maximum retires idle workers
    /// at once, and busy ones as their tasks end. A smaller queue keeps the tasks that it holds.
    ///
    /// ```
    /// # use threadpool_engine::{Adjustment, ThreadPool};
    /// let pool = ThreadPool::builder("io").core_threads(2).max_threads(4).build()?;
    /// pool.adjust(Adjustment::new().core_threads(8).max_threads(16))?;
    /// assert_eq!(pool.status().max_threads, 16);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the result would break a rule. Nothing has changed then.
    pub fn adjust(&self, change: Adjustment) -> Result<(), ConfigError> {
        self.0.adjust(&change)
    }

    /// Starts the core threads that are missing, and returns how many it started.
    pub fn prestart_core_threads(&self) -> usize {
        self.0.prestart_core_threads()
    }

    /// Waits until no task is running or waiting. False if `timeout` came first, and at once on
    /// one of the pool's own workers.
    pub fn wait_idle(&self, timeout: Duration) -> bool {
        self.0.wait_idle(Deadline::after(timeout))
    }

    /// Refuses new tasks, and lets the accepted ones finish. It does not wait.
    pub fn shutdown(&self) {
        self.0.restrict_intake(Intake::Nobody);
    }

    /// Shuts down, takes back every waiting task and sets the [`CancelToken`](crate::CancelToken)
    /// of the running ones. The handles of the tasks taken back say that they were rejected.
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.0.shutdown_now()
    }

    /// Waits until the pool has been shut down and its threads are gone. False if `timeout` came
    /// first, and at once on one of the pool's own workers.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        self.0.await_termination(Deadline::after(timeout))
    }
}

impl fmt::Debug for PoolHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolHandle").field("name", &self.0.name).finish_non_exhaustive()
    }
}
