//! Cancelling a task from outside, and noticing it from inside.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::block;
use crate::context::{current_worker, with_pool};
use crate::error::{Abort, TaskError};
use crate::raw::cell::{CellRef, Claim, Intent, Ties, is_aborting, while_aborting};
use crate::shared::Shared;
use crate::sync::Deadline;
use crate::wait::{Registration, Signal};

pub(crate) fn cancel(cell: &CellRef) -> bool {
    if abort(cell, Abort::Cancelled) {
        return true;
    }
    // The thread that won may still be dropping the closure. It may also be this thread, or be
    // waiting for this one.
    if cell.is_aborted() && !is_aborting() {
        block::until_done(cell, Deadline::NEVER);
    }
    cell.is_aborted()
}

/// Ends a task that has not started for `reason`, and cancels all that it waits for. Otherwise it
/// asks the task to stop, and returns false.
#[inline(always)]
pub(crate) fn abort(cell: &CellRef, reason: Abort) -> bool {
    let mut behind = Vec::new();
    let Some(root) = claim_or_stop(cell, &mut behind) else { return false };
    if !behind.is_empty() {
        cancel_all(behind);
    }
    root.fail(reason).publish();
    true
}

fn cancel_all(mut cells: Vec<CellRef>) {
    // All are claimed before any ends, so none takes the end of its input for a failure to recover.
    let mut claims = Vec::new();
    while let Some(cell) = cells.pop() {
        claims.extend(claim_or_stop(&cell, &mut cells));
    }
    while_aborting(|| {
        claims.into_iter().for_each(|claim| drop(claim.fail(Abort::Cancelled).publish()))
    });
}

/// Cancels what a handle that is being dropped was tied to.
pub(crate) fn cancel_tied(cell: &CellRef) {
    let mut cells = vec![cell.clone()];
    while let Some(cell) = cells.pop() {
        match cell.ties() {
            Ties::WHOLE => drop(abort(&cell, Abort::Cancelled)),
            Ties::PARTS => cells.extend(cell.inputs()),
            _ => {}
        }
    }
}

#[inline(always)]
fn claim_or_stop(cell: &CellRef, inputs: &mut Vec<CellRef>) -> Option<Claim> {
    let Some(claim) = cell.claim_shared(Intent::Abort) else {
        cell.request_stop();
        return None;
    };
    claim.inputs(inputs);
    if claim.cell().is_placed() {
        with_pool(claim.cell().pool(), |pool| pool.inspect(|pool| pool.release_dead()).is_some());
    }
    Some(claim)
}

/// Cancels a task from any thread, also while another waits on its handle.
#[derive(Clone)]
pub struct Canceller(pub(crate) CellRef);

impl Canceller {
    /// The same as [`TaskHandle::cancel`](crate::TaskHandle::cancel).
    pub fn cancel(&self) -> bool {
        cancel(&self.0)
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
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
            || self.pool.as_ref().is_some_and(|pool| pool.stop.is_raised())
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
