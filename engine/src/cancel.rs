//! Cancelling a task from outside, and noticing it from inside.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::context::current_worker;
use crate::error::TaskError;
use crate::raw::cell::{CellRef, Intent, is_dropping_a_closure};
use crate::shared::Shared;
use crate::sync::Deadline;
use crate::wait::{Registration, Signal};

pub(crate) fn cancel(cell: &CellRef, pool: &Shared) -> bool {
    if let Some(claim) = cell.clone().claim(Intent::Abort) {
        if claim.is_placed() {
            pool.release_dead();
        }
        claim.fail(TaskError::Cancelled).publish();
        true
    } else if cell.is_aborted() {
        // The thread that won may still be dropping the closure. It may also be this thread, or be
        // waiting for this one.
        if !is_dropping_a_closure() {
            crate::block::until_done(cell, Deadline::NEVER);
        }
        true
    } else {
        cell.request_stop();
        false
    }
}

/// Cancels a task from any thread, also while another waits on its handle.
#[derive(Clone)]
pub struct Canceller {
    cell: CellRef,
    pool: Arc<Shared>,
}

impl Canceller {
    pub(crate) fn new(cell: CellRef, pool: Arc<Shared>) -> Self {
        Self { cell, pool }
    }

    /// The same as [`TaskHandle::cancel`](crate::TaskHandle::cancel).
    pub fn cancel(&self) -> bool {
        cancel(&self.cell, &self.pool)
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").field("pool", &self.pool.name).finish_non_exhaustive()
    }
}

/// Tells a running task that it has been asked to stop: by its handle, by
/// [`shutdown_now`](crate::PoolHandle::shutdown_now), or by a drop or an exit that gave up on it.
///
/// ```
/// # use std::{sync::mpsc, time::Duration};
/// # use threadpool_engine::{CancelToken, ThreadPool};
/// let pool = ThreadPool::builder("poll").build()?;
/// let (started, has_started) = mpsc::channel();
/// let task = pool.submit(move || {
///     started.send(()).unwrap();
///     let token = CancelToken::current();
///     while token.sleep(Duration::from_secs(30)).is_ok() {
///         // Poll something.
///     }
///     "stopped"
/// })?;
/// has_started.recv()?;
/// task.cancel();
/// assert_eq!(task.get()?, "stopped");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CancelToken {
    cell: Option<CellRef>,
    pool: Option<Arc<Shared>>,
}

impl CancelToken {
    /// The token of the task that is running on this thread. Outside a task it is never set.
    pub fn current() -> Self {
        Self {
            cell: CellRef::running(),
            pool: current_worker().map(|worker| Arc::clone(&worker.pool)),
        }
    }

    /// Whether the task has been asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cell.as_ref().is_some_and(CellRef::is_stop_requested)
            || self.pool.as_ref().is_some_and(|pool| pool.stop.is_requested())
    }

    /// Sleeps for `duration`, or until the task is asked to stop.
    ///
    /// # Errors
    ///
    /// [`TaskError::Cancelled`] if it is, or already was.
    pub fn sleep(&self, duration: Duration) -> Result<(), TaskError> {
        let deadline = Deadline::after(duration);
        loop {
            let (signal, waker) = Signal::with_waker();
            let _on_task = self
                .cell
                .as_ref()
                .map(|cell| Registration::new(cell.watchers(), cell.watch(waker.clone())));
            let _on_pool = self.pool.as_ref().map(|pool| pool.stop.watch(waker));
            if self.is_cancelled() {
                return Err(TaskError::Cancelled);
            }
            if deadline.has_passed() {
                return Ok(());
            }
            signal.wait(deadline);
        }
    }
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
