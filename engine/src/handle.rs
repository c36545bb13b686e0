//! The handle of a submitted task.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::block;
use crate::cancel::{Canceller, cancel};
use crate::error::TaskError;
use crate::raw::cell::{Intent, Output};
use crate::shared::Shared;
use crate::sync::Deadline;
use crate::wait::Ticket;

/// The outcome of a submitted task: [`get`](Self::get) it, or `.await` it on any runtime.
///
/// Dropping the handle does not cancel the task.
///
/// ```
/// # use std::time::Duration;
/// # use threadpool_engine::ThreadPool;
/// let pool = ThreadPool::builder("io").build()?;
/// let task = pool.submit(|| 6 * 7)?;
/// if !task.wait_timeout(Duration::from_secs(60)) {
///     task.cancel();
/// }
/// assert_eq!(task.get()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the task runs anyway; use `execute` if its outcome does not matter"]
pub struct TaskHandle<T> {
    output: Output<T>,
    pool: Arc<Shared>,
    /// Where the waker of the last poll waits.
    polled: Option<Ticket>,
}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(output: Output<T>, pool: Arc<Shared>) -> Self {
        Self { output, pool, polled: None }
    }

    /// Waits for the task, and returns its value or why there is none.
    ///
    /// On a worker of the task's own pool, a task that has not started runs right here, like a
    /// function call. So a task may wait for its children even on a pool of one thread.
    #[inline]
    pub fn get(mut self) -> Result<T, TaskError> {
        if !self.is_done() {
            self.finish();
        }
        self.output.take().expect("the handle was already awaited to its end")
    }

    fn finish(&self) {
        let cell = self.output.cell();
        if self.pool.owns_current_thread()
            && !self.pool.is_in_forked_child()
            && cell.is_placed()
            && let Some(claim) = cell.clone().claim(Intent::Run)
        {
            self.pool.release_dead();
            self.pool.run_nested_claim(claim);
        }
        block::until_done(&cell, Deadline::NEVER);
    }

    /// Waits at most `timeout`, and returns whether the task is done. It never runs the task.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        block::until_done(&self.output.cell(), Deadline::after(timeout))
    }

    /// Whether [`get`](Self::get) would return at once.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.output.cell().is_done()
    }

    /// Returns true if the task will never start. Its closure has then been dropped and its place
    /// in the queue is free.
    ///
    /// A task that is running is asked to stop through its [`CancelToken`](crate::CancelToken). The
    /// handle still gets whatever it returns.
    pub fn cancel(&self) -> bool {
        cancel(&self.output.cell(), &self.pool)
    }

    /// A way to cancel the task while another thread has the handle.
    pub fn canceller(&self) -> Canceller {
        Canceller::new(self.output.cell().clone(), Arc::clone(&self.pool))
    }

    #[inline]
    fn forget_waker(&mut self) {
        if let Some(ticket) = self.polled.take() {
            let _dropped_after_the_lock = self.output.cell().watchers().lock().remove(ticket);
        }
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if !self.is_done() {
            self.forget_waker();
            let ticket = self.output.cell().watch(context.waker().clone());
            self.polled = Some(ticket);
            if !self.is_done() {
                return Poll::Pending;
            }
        }
        Poll::Ready(self.output.take().expect("the handle was already awaited to its end"))
    }
}

// The value lives in the cell, not in the handle.
impl<T> Unpin for TaskHandle<T> {}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        self.forget_waker();
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_done", &self.is_done()).finish_non_exhaustive()
    }
}
