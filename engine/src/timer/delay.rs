//! Tasks that start later.

use std::sync::Arc;
use std::time::Duration;

use super::clock::{Armed, Refusal, Ring, Setting, Time};
use crate::carried::Carried;
use crate::context::with_pool;
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::owed::{on_behalf_of_the_timer, schedule};
use crate::pool::PoolHandle;
use crate::raw::cell::{self, CellRef, Output, Work};
use crate::raw::closure::Closure;
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::task::Rejected;

impl PoolHandle {
    /// Runs `work` on the pool once `delay` has passed, even if the queue is full then. Until then
    /// it takes no place in the pool, and cancelling it frees it at once.
    ///
    /// A shutdown or an exit drops a task that is not due yet; its handle says that it was rejected.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("io").build()?;
    /// assert_eq!(pool.schedule(Duration::from_millis(5), || 42)?.get()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or the timer thread cannot be started.
    #[inline(always)]
    pub fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let pool = self.shared();
        if pool.id.propagates_span() {
            pool.schedule(delay, Carried::span_if(true).wrap(work))
        } else {
            pool.schedule(delay, work)
        }
    }
}

impl Shared {
    #[inline(always)]
    fn schedule<T: Send + 'static>(
        &self,
        delay: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let time = Time::now().plus(delay);
        match Setting::begin(Some(self)) {
            Ok(setting) => Ok(TaskHandle::new(self.start_at(
                setting,
                time,
                |cell| off_the_timer_thread(cell, schedule),
                work,
            ))),
            Err(refusal) => Err(self.refuse_timer(refusal, || drop(work()))),
        }
    }

    #[inline(always)]
    pub(super) fn start_at<T: Send + 'static>(
        &self,
        setting: Setting,
        time: Time,
        ring: Ring,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Output<T> {
        setting.set(time, ring, |armed| delayed(self, armed, work))
    }

    pub(super) fn refuse_timer(
        &self,
        (reason, cause): Refusal,
        work: impl FnOnce() + Send + 'static,
    ) -> Rejected {
        self.refuse(Entry::Call(Closure::new(work)), reason, cause)
    }
}

/// Calls `start`, on another thread if it could run a spawner or a naming function.
pub(super) fn off_the_timer_thread(cell: CellRef, start: fn(CellRef)) {
    let may_spawn = |pool: &Arc<Shared>| {
        pool.threads.runs_users_code() && !pool.closing.is_raised() && pool.lock().may_grow()
    };
    if with_pool(cell.pool(), |pool| pool.is_some_and(may_spawn)) {
        on_behalf_of_the_timer(move || start(cell))
    } else {
        start(cell)
    }
}

#[inline(always)]
pub(super) fn delayed<T: Send + 'static>(
    pool: &Shared,
    armed: Armed,
    work: impl FnOnce() -> T + Send + 'static,
) -> (CellRef, Output<T>) {
    cell::waiting(pool.id, Delayed { _armed: armed, work })
}

struct Delayed<F> {
    _armed: Armed,
    work: F,
}

impl<F: FnOnce() -> T + Send, T: Send> Work for Delayed<F> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        Ok((self.work)())
    }
}
